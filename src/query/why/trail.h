/*
 * What a thread or a CPU has done lately, so that a wait can be traced to others once it has ended.
 * All trails share a budget. Past it the oldest pieces go, and their time is unknown.
 */
#ifndef SPUR_QUERY_WHY_TRAIL_H
#define SPUR_QUERY_WHY_TRAIL_H

#include "query/schedule/interval.h"

/* An interval of a thread, a time for which a span was its innermost or an interrupt had its CPU,
 * or a turn on a CPU. */
struct piece {
    struct time_range times;
    int64_t woken_ns; /* when the other thread ended a wait */
    const char *handler;
    uint32_t other; /* the track of that thread, of the CPU that was waited for, or of the CPU's
                       thread */
    uint32_t path;
    uint8_t state, kind;
    bool is_interrupt, is_unsure;
};

typedef VECTOR(struct piece) trail;

/* The first that ends after that time, or the end of them all. */
const struct piece *trail_find(const trail *pieces, int64_t time_ns);

/* For one that is full. Nothing before needed_ns is of use. It keeps *all_bytes up to date. */
bool trail_make_room(trail *pieces, int64_t needed_ns, size_t *all_bytes);

#endif
