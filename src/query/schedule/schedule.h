/*
 * When each thread was running, runnable or blocked, from the records of a pass.
 *
 * An interval counts only once the next sighting of its thread has borne it out. One that the
 * sighting contradicts is unknown, and so is any from where events are missing. An interval that
 * nothing ends lasts until the last event.
 */
#ifndef SPUR_QUERY_SCHEDULE_SCHEDULE_H
#define SPUR_QUERY_SCHEDULE_SCHEDULE_H

#include "query/schedule/wakers.h"
#include "query/stats/distribution.h"

enum last_seen {
    SEEN_NOT, /* also once it is lost from sight */
    SEEN_RUNNING,
    SEEN_RUNNABLE,
    SEEN_BLOCKED,
    SEEN_AWAY, /* the switch did not tell which of those two */
    SEEN_GONE,
};

struct scheduled_thread {
    enum last_seen seen;
    uint32_t cpu; /* the track of the one that it has or waits for, or 0 */
    int64_t since_ns;
    int64_t woken_ns; /* while it is runnable after a wake-up; else SPUR_NO_TIME */
    const struct paired_stream *stream; /* that told of it last */
    int32_t urgency;
    bool is_uninterruptible, is_exiting, is_idle, clones_thread;
    bool shares_number; /* with an earlier or later one; for whoever lists them to set */
    bool is_waking;     /* `source` is of a wake-up that is under way */
    /* With PREEMPT_RT it may leave its CPU within a soft interrupt. This is that one's kind. */
    bool is_in_softirq;
    enum cause_kind softirq;
    int64_t suspended_ns;
    struct wake_source source;

    /* The answer. The times are those in the range. */
    const struct trace *trace; /* NULL if the scheduler has not told of it */
    struct time_range life;
    int64_t process; /* if only its forks tell it; else 0 */
    uint64_t times_ns[THREAD_STATES];
    uint64_t switch_count, preemption_count;
    struct distribution latencies;
};

struct scheduled_cpu {
    uint32_t thread;        /* a track, or 0 */
    int64_t since_ns;       /* when that one came */
    int64_t interrupted_ns; /* when the outermost interrupt began */
    struct cpu_context context;

    const struct trace *trace; /* NULL if it has had no switch */
    uint64_t busy_ns, idle_ns, unknown_ns, switch_count;
};

struct schedule_listener {
    /* Gets each thread's known intervals in order, and an idle thread's too. False without memory.
     */
    bool (*take)(struct schedule_listener *listener, const struct pairing *pairing,
                 const struct interval *interval);
    /* May be NULL. Gets each time for which interrupts had a thread's CPU, as it ends, with the
     * kind of the outermost. False without memory. */
    bool (*take_interrupt)(struct schedule_listener *listener, uint32_t thread,
                           struct time_range times, enum cause_kind kind);
};

/* Set the first three, and zero the rest. */
struct schedule {
    struct time_range range;
    bool keeps_latencies;
    struct schedule_listener *listener; /* or NULL */

    /* Both are by track. */
    VECTOR(struct scheduled_thread) threads;
    VECTOR(struct scheduled_cpu) cpus;
    struct wakers wakers;
    struct time_range times; /* from the scheduler's first event, if there is one */
    bool has_switches, has_wakeups, has_clones;
    uint64_t mismatch_count; /* of switches that no loss explains */
};

/* For the pass. They fail with the pairing's error. */

bool schedule_take_switch(struct schedule *schedule, struct pairing *pairing, size_t stream,
                          const struct span_record *record, const struct track *before,
                          const struct track *next);
bool schedule_take_fork(struct schedule *schedule, struct pairing *pairing,
                        const struct span_record *record, const struct track *child);
bool schedule_take(struct schedule *schedule, struct pairing *pairing, size_t stream,
                   const struct span_record *record);
bool schedule_finish(struct schedule *schedule, struct pairing *pairing);

/* The interval of a thread that is running, up to now or to where events are missing. False if it
 * is not running. */
bool schedule_peek(const struct schedule *schedule, uint32_t thread, int64_t now_ns,
                   struct interval *interval);

/* The same for the thread that has a CPU. */
bool schedule_peek_cpu(const struct schedule *schedule, uint32_t cpu, int64_t now_ns,
                       struct interval *interval);

/* After the pass */

/* Whose switches the trace has. */
enum coverage schedule_coverage(const struct folding *folding, const struct trace *trace);

/* Whether the intervals that the thread was given can be trusted. */
bool schedule_covers(const struct schedule *schedule, const struct folding *folding,
                     uint32_t thread);

/* Says what the scheduler's events lack. Returns whether they are all there. */
bool schedule_review(const struct schedule *schedule, const struct folding *folding,
                     struct notices *warnings);

void schedule_free(struct schedule *schedule);

#endif
