/* Walks every selected event and counts. Order does not matter, so parts go to any thread. */
#ifndef SPUR_QUERY_TALLY_H
#define SPUR_QUERY_TALLY_H

#include "query/selection.h"

/* The records of spans that are in no span. */
struct pairing_counts {
    uint64_t unmatched_begins;
    uint64_t unmatched_ends;
    uint64_t doubtful; /* pairs, with a loss between their two records */
    bool meets_loss;   /* events are missing where the spans lie, perhaps outside the selection */
    bool passed_namesake; /* an end took its own thread's begin, and not its task's latest */
    bool has_moving_task;
};

/* An end's own thread tells nothing once tasks are seen to move. */
static inline bool pairing_was_guessed(const struct pairing_counts *counts)
{
    return counts->passed_namesake && counts->has_moving_task;
}

/* What was read, and what an answer from it is missing. */
struct tally {
    uint64_t events;
    uint64_t read_events; /* of those streams and about that time, whether selected or not */
    uint64_t lost_events;
    uint64_t lost_packets;
    uint64_t uncounted_losses; /* of an unknown size */
    uint64_t damaged_places;
    bool is_of_spans;
    struct pairing_counts pairing; /* if so */
    bool lacks_switches;           /* that the answer needs, though no loss tells of them */
};

/* Whether more events are missing than lost_events counts. */
static inline bool tally_misses_uncounted(const struct tally *tally)
{
    return tally->lost_packets || tally->uncounted_losses || tally->damaged_places;
}

static inline bool tally_misses_events(const struct tally *tally)
{
    return tally->lost_events || tally_misses_uncounted(tally);
}

/* The member "complete", and the counts of what is missing. */
void put_json_losses(struct buffer *out, const struct tally *tally);

static inline bool tally_is_complete(const struct tally *tally)
{
    return !tally_misses_events(tally) && !tally->pairing.meets_loss &&
           !pairing_was_guessed(&tally->pairing) && !tally->lacks_switches;
}

/* Adds the counts of what was read and missed. */
void tally_add(struct tally *tally, const struct tally *more);

/* Counts it, and adds it to the list as tally_events does. */
void tally_notice(struct tally *tally, struct notices *notices, const struct notice *notice);

struct visitor {
    /* Events with no class are notices, to be passed over. Faults go to the list. False without
     * memory. Workers are numbered from 0. */
    bool (*visit)(void *context, unsigned worker, const struct event *events, size_t count,
                  struct notices *faults);
    void *context;
};

/*
 * Adds notices in the order of streams and offsets, whatever the number of threads. Where a part
 * has many of one topic, the last one kept stands for the rest. The visitor may be NULL. False
 * without memory.
 */
bool tally_events(const struct selection *selection, unsigned threads,
                  const struct visitor *visitor, struct tally *tally, struct notices *notices);

/* With no schema, classes appear only as their events are read. False without memory. */
bool tally_meet_classes(struct inputs *inputs, unsigned threads);

/* As tally_events, but the events and notices come in merged order, and all to worker 0. */
bool tally_in_order(const struct selection *selection, unsigned threads,
                    const struct visitor *visitor, struct tally *tally, struct notices *notices);

/* Takes the visitor's context. False without memory. */
typedef bool notice_listener(void *context, const struct notice *notice, int64_t time_ns);

/* As tally_in_order, and gives each notice to the listener at its place among the events. */
bool tally_listening(const struct selection *selection, unsigned threads,
                     const struct visitor *visitor, notice_listener *listener, struct tally *tally,
                     struct notices *notices);

#endif
