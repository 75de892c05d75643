/*
 * Lets the recorder sleep for as long as the kernel has nothing for it. The recorder waits on a
 * futex and the kernel signals descriptors, so a thread waits for those, and rings the doorbell.
 *
 * It is posted only after a pause with no events. While they flow, the recorder fetches them by the
 * clock, since a wake-up for each would cost the traced threads an interrupt.
 */
#ifndef SPUR_RECORD_KERNEL_LOOKOUT_H
#define SPUR_RECORD_KERNEL_LOOKOUT_H

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>

#include "record/kernel/pump.h"

/* Zero it first. */
struct lookout {
    const struct session *session;
    struct pollfd *sources; /* the end, the kernel's news of modules, and the CPUs */
    size_t source_count;
    pthread_t thread;
    sem_t orders;
    bool has_thread;
    _Atomic bool is_posted;
    _Atomic bool is_dismissed;
};

/* False if it cannot be, and the recorder must go on looking by itself. */
bool lookout_post(struct lookout *lookout, const struct pump *pump);

/* Before the pump and the session go. */
void lookout_dismiss(struct lookout *lookout);

#endif
