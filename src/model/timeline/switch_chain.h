/*
 * What ran on each CPU, as an unbroken chain of switches, which is what viewers expect. Time that
 * the trace's switches do not account for goes to a thread named "unknown".
 */
#ifndef SPUR_MODEL_TIMELINE_SWITCH_CHAIN_H
#define SPUR_MODEL_TIMELINE_SWITCH_CHAIN_H

#include "model/meaning.h"
#include "model/timeline/rows.h"

/* What a switch or a wake-up tells. Any track may be NULL. */
struct scheduling {
    const struct track *cpu;
    const struct track *before;
    const struct track *next; /* or the one that was woken */
    uint64_t held_ns;
    int32_t before_priority, next_priority;
    int32_t target_cpu;
    enum leaving leaving;
    bool is_wakeup;
    bool is_held; /* else the next thread is not known to have run for any time */
    bool has_idle_threads;
};

/* A thread, as a scheduler sees it. */
struct runner {
    const struct row *row; /* NULL for a CPU's idle thread */
    int32_t priority;
};

struct cpu_switch {
    const struct row *cpu;
    uint32_t cpu_number; /* the trace's own, unless another trace has taken it */
    uint64_t time_ns;
    struct runner before, next;
    enum leaving leaving;
    bool is_held;
    uint64_t held_ns;
};

struct wakeup {
    uint32_t cpu_number;
    uint64_t time_ns;
    struct runner waker, woken;
    int32_t target_cpu;
};

/* A zeroed one is empty and ready. */
struct switch_chain {
    struct table by_track;
    struct table taken_numbers;
    uint32_t next_spare_number;
    VECTOR(struct scheduled_cpu *) cpus;
};

struct timeline;

/* Takes a switch's or a wake-up's frame. For any thread. False without memory. */
bool scheduling_of(struct track_finder *finder, const struct meaning *meaning,
                   struct place cpu_place, const struct event *event,
                   const struct spur_value *frame, struct scheduling *scheduling);

/* `own` is the row of the event. False as for rows. */
bool switch_chain_take(struct timeline *timeline, const struct scheduling *scheduling,
                       const struct row *own, uint64_t time_ns);
void switch_chain_finish(struct timeline *timeline);
void switch_chain_free(struct switch_chain *chain);

#endif
