/* The threads that an export has met. Each printer keeps its own list, and those are joined. */
#ifndef SPUR_COLUMNS_THREADS_H
#define SPUR_COLUMNS_THREADS_H

#include "model/standing.h"

struct met_thread {
    const struct track *track; /* NULL if it was not met */
    /* Events have the odd numbers, in merged order, and a span's end has the next. */
    uint64_t first_event;
    uint64_t naming_event; /* the latest that told its name, or 0 */
    struct time_range times;
    char told_name[LONGEST_THREAD_NAME + 1];
};

typedef VECTOR(struct met_thread) met_threads; /* by the tracks' indexes, until sorted */

/* These fail without memory. */
bool met_threads_start(met_threads *threads, const struct track *track, uint64_t event_number);

/* Events may come in any order. */
static ALWAYS_INLINE struct met_thread *met_threads_add(met_threads *threads,
                                                        const struct track *track,
                                                        uint64_t event_number, int64_t time_ns)
{
    if (UNLIKELY(track->index >= threads->count || !threads->items[track->index].track) &&
        !met_threads_start(threads, track, event_number))
        return NULL;
    struct met_thread *thread = &threads->items[track->index];
    thread->first_event = MIN(thread->first_event, event_number);
    thread->times.begin_ns = MIN(thread->times.begin_ns, time_ns);
    thread->times.end_ns = MAX(thread->times.end_ns, time_ns);
    return thread;
}

bool met_threads_join(met_threads *all, const met_threads *more);

/* Leaves only those that were met, in the order of their first events. */
void met_threads_sort(met_threads *threads);

#endif
