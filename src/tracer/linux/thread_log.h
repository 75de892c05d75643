/*
 * How the names of threads reach the recorder, outside the events: a log in the session's header.
 *
 * A member adds a note at a thread's first event, when the thread exits, and for all its threads
 * when it exits itself. It takes the next number, zeroes that place's `sequence`, fills the place,
 * and stores the number plus 1 there. It never waits: the oldest note is overwritten, and a killed
 * writer leaves a place that the recorder passes over. It rings the doorbell if `is_awaited`, and
 * whenever an eighth of the log has been filled.
 *
 * All of this is safe in signal handlers, and may change errno.
 */
#ifndef SPUR_TRACER_LINUX_THREAD_LOG_H
#define SPUR_TRACER_LINUX_THREAD_LOG_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    THREAD_NAME_BYTES = 16,
    THREAD_LOG_FEWEST_NOTES = 64,
    THREAD_LOG_NOTES = 4096,
};

enum sighting_kind {
    SIGHTING_FROM_OUTSIDE, /* in /proc, where the thread may have no events */
    SIGHTING_AT_EVENT,
    SIGHTING_AT_EXIT,
};

struct thread_sighting {
    int64_t since_ns; /* from the Unix epoch: just before its very first event; or 0 */
    uint32_t process_instance;
    uint32_t thread_id : 24;
    uint32_t kind : 6;
    uint32_t copies : 2; /* of the tracer that have met it, as bits; 0 if that is not known */
    char name[THREAD_NAME_BYTES];
};

struct thread_log {
    _Atomic uint32_t count;
    _Atomic uint8_t is_awaited;
    uint32_t capacity; /* a power of two; no more places than that have memory behind them */
    struct thread_log_place {
        _Atomic uint32_t sequence;
        struct thread_sighting note;
    } places[THREAD_LOG_NOTES];
};

static inline uint32_t thread_log_capacity(const struct thread_log *log)
{
    return (log->capacity - 1) % THREAD_LOG_NOTES + 1;
}

/* Returns whether to ring the doorbell. */
bool spur_thread_log_add(struct thread_log *log, const struct thread_sighting *note);

/* False if the note of that number is unfinished or overwritten. */
bool spur_thread_log_read(const struct thread_log *log, uint32_t number,
                          struct thread_sighting *note);

/*
 * Gives the ID and name of each thread of a process until `visit` returns false. It gives none
 * unless /proc is that of the caller's PID namespace.
 */
void spur_threads_list(int32_t process_id,
                       bool (*visit)(struct thread_sighting *thread, void *context), void *context);

#endif
