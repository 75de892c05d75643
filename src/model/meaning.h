/* What events mean that go by their names: LTTng's, perf's, ftrace's, Zephyr's and FreeRTOS's. */
#ifndef SPUR_MODEL_MEANING_H
#define SPUR_MODEL_MEANING_H

#include "model/place.h"

enum meaning_kind {
    MEANS_NOTHING,
    MEANS_SWITCH,    /* from the other thread to the thread */
    MEANS_SWITCH_IN, /* an RTOS tells the two halves apart */
    MEANS_SWITCH_OUT,
    MEANS_WAKEUP,
    MEANS_FORK, /* the other thread has made the thread */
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
    PART_CPU,         /* where a thread that was woken is to run */
    PART_NUMBER,      /* of an interrupt, or a system call with no name; a function's address */
    MEANING_PARTS,
};

struct meaning {
    enum meaning_kind kind;
    const char *call; /* the name of a system call that is entered; it lasts as long as the class */
    size_t call_size;
    struct place parts[MEANING_PARTS];
    bool is_of_rtos;    /* which may end a thread that is not running */
    size_t family_size; /* or 0: all names that start with this much of the class's mean the same */
};

struct meaning meaning_of(const struct event_class *class);

static inline bool meaning_is_switch(enum meaning_kind kind)
{
    return kind >= MEANS_SWITCH && kind <= MEANS_SWITCH_OUT;
}

/* Whether Linux's state of a thread that is switched out says that it could go on running. */
bool state_is_runnable(int64_t state);
/* Whether it says that the thread will never run again. */
bool state_is_dead(int64_t state);
/* Whether it says that the thread waits where no signal can wake it, as for a disk. */
bool state_is_uninterruptible(int64_t state);

#endif
