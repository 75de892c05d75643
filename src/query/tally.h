/* Walks every selected event and counts. Order does not matter, so parts go to any thread. */
#ifndef SPUR_QUERY_TALLY_H
#define SPUR_QUERY_TALLY_H

#include "query/selection.h"

struct tally {
    uint64_t events;
    uint64_t lost_events;
    uint64_t lost_packets;
};

/*
 * Adds notices in the order of streams and offsets, whatever the number of threads. Where a part
 * has many of one topic, the last one kept stands for the rest. False without memory.
 */
bool tally_events(const struct selection *selection, unsigned threads, struct tally *tally,
                  struct notices *notices);

/* The same on one thread, with notices in merged order. It also gives the earliest and the latest
 * time of an event, which are SPUR_NO_TIME if none has one. */
bool tally_in_order(const struct selection *selection, struct tally *tally,
                    struct time_range *times, struct notices *notices);

#endif
