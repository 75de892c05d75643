/* What events mean that go by their names: LTTng's, perf's, ftrace's, Zephyr's and FreeRTOS's. */
#ifndef SPUR_MODEL_MEANING_H
#define SPUR_MODEL_MEANING_H

#include "model/place.h"
#include "tracer/core/classes.h"

enum meaning_kind {
    MEANS_NOTHING,
    MEANS_SWITCH,    /* from the other thread to the thread */
    MEANS_SWITCH_IN, /* an RTOS tells the two halves apart */
    MEANS_SWITCH_OUT,
    MEANS_WAKEUP,
    MEANS_FORK, /* the other thread has made the thread */
    MEANS_EXEC, /* the other thread goes on as the thread, whose number is its process's */
    MEANS_EXIT, /* the thread still runs until its last switch */
    MEANS_NAME, /* it tells only of the thread's name, and perhaps of its process */
    MEANS_CALL_ENTRY,
    MEANS_CALL_EXIT,
    MEANS_FUNCTION_ENTRY,
    MEANS_FUNCTION_EXIT,
    MEANS_FREE, /* nothing is left of the thread */
    MEANS_IRQ_ENTRY,
    MEANS_IRQ_EXIT,
    MEANS_SOFTIRQ_ENTRY,
    MEANS_SOFTIRQ_EXIT,
    MEANS_INTERRUPT_ENTRY, /* of another kind, or a timer's handler within one */
    MEANS_INTERRUPT_EXIT,
    MEANS_MIGRATION,
    MEANS_CLONE, /* it comes before the fork, and has the flags as its number */
    MEANS_DISK_DONE,
};

/* The fields that such an event may have. */
enum meaning_part {
    PART_THREAD,
    PART_THREAD_NAME,
    PART_PROCESS,
    PART_PRIORITY,
    PART_OTHER_THREAD,
    PART_OTHER_NAME,
    PART_OTHER_PRIORITY,
    PART_OTHER_STATE, /* Linux's bits, as the tracer gives them */
    PART_CPU,         /* where a thread that was woken or moved is to run */
    PART_HANDLER,     /* the name of an interrupt's */
    PART_MODE,        /* in which a wake-up was made: an execution_mode, */
    PART_FLAGS,       /* or ftrace's flags */
    PART_NUMBER,      /* of an interrupt, or a system call with no name; a function's address */
    MEANING_PARTS,
};

struct meaning {
    enum meaning_kind kind;
    const char *call; /* the name of a system call that is entered; it lasts as long as the class */
    size_t call_size;
    struct place parts[MEANING_PARTS];
    bool is_of_rtos; /* which may end a thread that is not running */
    bool is_early;   /* of a wake-up: it comes from the waker, and a second one may follow */
    bool is_of_timer;
    size_t family_size; /* or 0: all names that start with this much of the class's mean the same */
};

struct meaning meaning_of(const struct event_class *class);

/* Some names mean something only in a kernel's trace. */
bool meaning_is_of_kernel(const struct trace *trace);

static inline bool meaning_is_switch(enum meaning_kind kind)
{
    return kind >= MEANS_SWITCH && kind <= MEANS_SWITCH_OUT;
}

/* An interrupt may itself have interrupted one of a lower kind, whose flag is then set too. */
static inline enum execution_mode mode_of_flags(uint64_t flags)
{
    enum {
        IN_HARDIRQ = 0x08,
        IN_SOFTIRQ = 0x10,
        IN_NMI = 0x40
    };
    return flags & IN_NMI       ? EXECUTION_NMI
           : flags & IN_HARDIRQ ? EXECUTION_HARDIRQ
           : flags & IN_SOFTIRQ ? EXECUTION_SOFTIRQ
                                : EXECUTION_THREAD;
}

/* How a thread leaves its CPU. */
enum leaving {
    LEAVES_UNTOLD,
    LEAVES_RUNNABLE,
    LEAVES_TO_SLEEP,
    LEAVES_UNINTERRUPTIBLE, /* no signal can wake it, as while it waits for a disk */
    LEAVES_DEAD,
};

/* By Linux's state of the thread, which is INT64_MIN if the event has none. */
static inline enum leaving leaving_of(int64_t state)
{
    enum {
        /* Kernels mark a thread that was preempted with a bit above all states, whose place has
         * varied. */
        ANY = 0xFF,
        /* The bits of a zombie and of a dead task have swapped places, but have been these two. */
        DEAD = 0x30,
        UNINTERRUPTIBLE = 0x2,
        /* An idle thread of the kernel has that bit too, and this one. */
        NO_LOAD = 0x400,
    };
    return state == INT64_MIN                                         ? LEAVES_UNTOLD
           : !(state & ANY)                                           ? LEAVES_RUNNABLE
           : state & DEAD                                             ? LEAVES_DEAD
           : (state & (UNINTERRUPTIBLE | NO_LOAD)) == UNINTERRUPTIBLE ? LEAVES_UNINTERRUPTIBLE
                                                                      : LEAVES_TO_SLEEP;
}

#endif
