/* Running work on several threads. */
#ifndef SPUR_BASE_THREADS_H
#define SPUR_BASE_THREADS_H

#include <pthread.h>

#include "base/compiler.h"

enum {
    MOST_THREADS = 64
};

/* Turns a wish into a count from 1 to MOST_THREADS. 0 asks for one a usable CPU, up to 16. */
unsigned threads_resolve(uint64_t wanted);

/* Starts a thread that leaves the program's signals to the program's own threads. */
bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument);

/*
 * Calls work on up to count threads, the caller's among them, and waits. Fewer run if the system
 * refuses more, so the work must be shared out on demand. Workers are numbered from 0.
 */
void threads_run(unsigned count, void (*work)(void *context, unsigned worker), void *context);

/* Calls work once for each item from 0 to item_count - 1, on up to thread_count threads. */
void threads_for_each(unsigned thread_count, size_t item_count,
                      void (*work)(void *context, size_t item, unsigned worker), void *context);

/* Locks a mutex that is held only briefly: a sleep and a wake-up would cost more than the wait. */
void lock_eagerly(pthread_mutex_t *mutex);

/* The same, but gives up after a fraction of a millisecond, when there may be other work again. */
bool lock_briefly(pthread_mutex_t *mutex);

/* For waiting, and not for time stamps. */
int64_t monotonic_ns(void);

static inline void spin_pause(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif
