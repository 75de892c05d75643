/*
 * Follows the scheduler's switches, forks and names for a pairing, so that each record gets the
 * thread that it had at its time.
 */
#ifndef SPUR_QUERY_SPANS_THREADS_H
#define SPUR_QUERY_SPANS_THREADS_H

#include "query/spans/pairing.h"

/* NULL for an index of 0. */
static inline struct track *threads_track_at(const struct pairing *pairing, uint32_t index,
                                             int64_t time_ns)
{
    return index ? track_at(tracks_get(&pairing->request->folding->tracks, index), time_ns) : NULL;
}

/* These two give NULL without memory. Where it is not known what runs on a CPU, that stands for the
 * thread. */
struct track *threads_find_running(struct pairing *pairing, const struct span_record *record);

static inline struct track *threads_find(struct pairing *pairing, const struct span_record *record)
{
    return record->is_inferred ? threads_find_running(pairing, record)
                               : threads_track_at(pairing, record->track, record->time_ns);
}

/*
 * For a numbered end that has no begin in its process. If no begin of that process can be missing,
 * the span was its parent's, and came along with fork().
 */
static inline bool threads_inherited_span(const struct track *thread, int64_t time_ns,
                                          const struct gap_set *gaps)
{
    return thread->may_inherit &&
           !gap_set_meets(gaps, (struct time_range){thread->process_start_ns, time_ns});
}

/* These fail with the pairing's error. */
bool threads_take_switch(struct pairing *pairing, size_t stream, const struct span_record *record);
bool threads_take_event(struct pairing *pairing, size_t stream, const struct span_record *record);

/* For a span's record whose track is a stand-in. */
bool threads_take_claim(struct pairing *pairing, const struct span_record *record);

/* For a name, a fork or a process. */
bool threads_take_news(struct pairing *pairing, const struct span_record *record);

#endif
