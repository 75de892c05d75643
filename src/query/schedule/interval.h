/* A time for which a thread was in one state. */
#ifndef SPUR_QUERY_SCHEDULE_INTERVAL_H
#define SPUR_QUERY_SCHEDULE_INTERVAL_H

#include "model/source.h"

enum thread_state {
    THREAD_RUNNING,
    THREAD_RUNNABLE,
    THREAD_BLOCKED,
    THREAD_UNKNOWN,
    THREAD_STATES,
};

enum cause_kind {
    CAUSE_RUNNING,
    CAUSE_PREEMPTED,
    CAUSE_THREAD,
    CAUSE_DISK,
    CAUSE_TIMER,
    CAUSE_NETWORK,
    CAUSE_OTHER,
    CAUSE_UNKNOWN,
    CAUSE_KINDS,
};

/* The words that JSON has for them. */
extern const char *const thread_state_names[THREAD_STATES];
extern const char *const cause_kind_names[CAUSE_KINDS];

/* What ended a wait. */
struct wake_source {
    int64_t time_ns;
    const char *handler; /* the name of an interrupt's, or NULL */
    /* The waker. For the network, the thread that had the CPU, if no device has interrupted it
     * since calm_ns. Else 0. */
    uint32_t thread;
    int64_t calm_ns;
    enum cause_kind kind;
    bool is_interrupt;
    bool is_sure; /* else the thread may only have been interrupted */
};

struct interval {
    struct time_range times;
    uint32_t thread; /* these are tracks */
    uint32_t cpu;    /* that it had, or waited for; or 0 */
    enum thread_state state;
    bool is_uninterruptible;
    const struct wake_source *source; /* of one that is blocked; NULL if it is not known */
};

#endif
