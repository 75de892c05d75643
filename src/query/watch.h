/* How far a reading has come, and a way to stop it. Any thread, or a signal handler, may use it. */
#ifndef SPUR_QUERY_WATCH_H
#define SPUR_QUERY_WATCH_H

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"

struct watch {
    _Atomic uint64_t read_bytes;  /* of the streams' size_bytes, again for each pass */
    _Atomic uint64_t total_bytes; /* of all passes that are known to come */
    atomic_bool is_stopped;       /* every reading then fails, as if memory had run out */
};

enum {
    WATCH_PAUSE_MS = 2
};

/* Takes a mutex that another may hold for a whole pass. Fails once the watch is stopped. */
static inline bool watch_lock(const struct watch *watch, pthread_mutex_t *mutex,
                              struct spur_error *error)
{
    while (pthread_mutex_trylock(mutex) != 0) {
        if (watch->is_stopped)
            return fail(error, SPUR_EIO, "the request was given up");
        poll(NULL, 0, WATCH_PAUSE_MS);
    }
    return true;
}

#endif
