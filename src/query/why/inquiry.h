/*
 * Finds where the time of some spans went, in one sweep of the inputs.
 *
 * A span's time is that of its thread, or of the thread that ended it. Each of that thread's
 * intervals is entered in the span's account as it ends. A wait leads to the trail of the CPU
 * that was waited for, or of the thread that ended it, and so on along the chain of wakers.
 */
#ifndef SPUR_QUERY_WHY_INQUIRY_H
#define SPUR_QUERY_WHY_INQUIRY_H

#include "query/schedule/schedule.h"
#include "query/why/account.h"

struct inquiry {
    struct span span;
    struct account *account; /* several may share one, if they are not thorough */
    bool is_thorough;        /* else its causes have only their kinds */
    bool has_moved; /* it is a task that was on several threads, so no thread's time is its own */
    bool ends_in_interrupt; /* which came to another thread, so likewise */
    bool has_cpu;
    int64_t cpu; /* on which its program says that it began */
    bool has_base;
    uint32_t base; /* the path of the span itself, or 0 if it is on no stack */
};

static inline uint32_t inquiry_thread(const struct inquiry *inquiry)
{
    return inquiry->span.end_track && !inquiry->span.substream ? inquiry->span.end_track
                                                               : inquiry->span.track;
}

/* Zero it, and add the inquiries. */
struct inquiries {
    VECTOR(struct inquiry) list;
    span_paths paths;
    struct schedule schedule;
    uint32_t mistaken_thread; /* one whose spans the kernel's events contradict, or 0 */
};

/* The selection is the one that gave the spans. It closes the accounts. */
bool inquiries_run(struct inquiries *inquiries, const struct selection *selection, unsigned threads,
                   struct spur_error *error);

void inquiries_free(struct inquiries *inquiries);

#endif
