/*
 * --libc locks. A lock is tried first, so that only a wait is a span. The try goes to the next
 * library, since a ThreadSanitizer that is ahead of this one would see the lock taken twice.
 */
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "preload/callers.h"
#include "preload/claims.h"
#include "preload/sanitizers.h"

enum {
    NOT_TRIED = -1
};

static const struct spur_site_field fields[] = {{.name = "lock", .scalar = SPUR_SCALAR_X64},
                                                CALLER_FIELD};

#define WAIT_CLASSES(name)                                                       \
    {                                                                            \
        {"libc:" name "_begin", fields, 2, LOWEST_LEVEL, SPUR_ROLE_BEGIN, NULL}, \
        {                                                                        \
            "libc:" name "_end", NULL, 0, LOWEST_LEVEL, SPUR_ROLE_END, NULL      \
        }                                                                        \
    }

static const struct spur_site_class mutex_wait[] = WAIT_CLASSES("mutex_wait");
static const struct spur_site_class read_wait[] = WAIT_CLASSES("read_lock_wait");
static const struct spur_site_class write_wait[] = WAIT_CLASSES("write_lock_wait");
static const struct spur_site_class condition_wait[] = WAIT_CLASSES("condition_wait");

/* The tracer has locks of its own. */
static THREAD_OWN bool is_busy;

static struct spur_span begin_wait(const struct spur_site_class *classes, const void *lock,
                                   const void *caller)
{
    struct spur_span span = {0};
    if (is_busy)
        return span;
    is_busy = true;
    sanitizers_look_away();
    struct place *place = callers_find(caller, classes);
    if (place) {
        uint64_t words[] = {0, (uintptr_t)lock, 0};
        memcpy(&words[2], &place->offset, sizeof place->offset);
        span.end = &place->sites[1];
        span.sessions = spur_tracer_begin_span(place->sites, words,
                                               2 * sizeof *words + sizeof place->offset, NULL, 0);
    }
    sanitizers_look_back();
    is_busy = false;
    return span;
}

static void end_wait(void *span)
{
    sanitizers_look_away();
    spur_dynamic_end(span);
    sanitizers_look_back();
}

/* Trying a robust mutex that is past recovery leaves it locked, so such a one is only looked at. */
static int try_mutex(pthread_mutex_t *mutex)
{
#ifdef __GLIBC__
    const int robust = 16;
    if (mutex->__data.__kind & robust)
        return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) ? EBUSY : NOT_TRIED;
#endif
    return NEXT(pthread_mutex_trylock)(mutex);
}

/* The real function may refuse any other before it looks at the lock. */
static bool is_deadline(clockid_t clock, const struct timespec *time)
{
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && time &&
           (uint64_t)time->tv_nsec < 1000000000;
}

#define LOCK(name, attempt, classes, is_usual, parameters, ...)            \
    CLAIM(name, .may_follow_sanitizer = true);                             \
    EXPORTED int name parameters                                           \
    {                                                                      \
        int result = (is_usual) ? attempt(lock) : NOT_TRIED;               \
        if (result != EBUSY)                                               \
            return result == NOT_TRIED ? NEXT(name)(__VA_ARGS__) : result; \
        struct spur_span span = begin_wait(classes, lock, CALLER());       \
        result = NEXT(name)(__VA_ARGS__);                                  \
        end_wait(&span);                                                   \
        return result;                                                     \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot have them. */
#define LOCKS(type, plain, timed, clocked, attempt, classes)                                 \
    LOCK(plain, attempt, classes, true, (type * lock), lock)                                 \
    LOCK(timed, attempt, classes, is_deadline(CLOCK_REALTIME, time),                         \
         (type *restrict lock, const struct timespec *restrict time), lock, time)            \
    LOCK(clocked, attempt, classes, is_deadline(clock, time),                                \
         (type *restrict lock, clockid_t clock, const struct timespec *restrict time), lock, \
         clock, time)
/* NOLINTEND(bugprone-macro-parentheses) */

/* NOLINTBEGIN(bugprone-macro-parentheses): a type takes none */
LOCKS(pthread_mutex_t, pthread_mutex_lock, pthread_mutex_timedlock, pthread_mutex_clocklock,
      try_mutex, mutex_wait)
LOCKS(pthread_rwlock_t, pthread_rwlock_rdlock, pthread_rwlock_timedrdlock,
      pthread_rwlock_clockrdlock, NEXT(pthread_rwlock_tryrdlock), read_wait)
LOCKS(pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_timedwrlock,
      pthread_rwlock_clockwrlock, NEXT(pthread_rwlock_trywrlock), write_wait)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Some releases of dlsym() would give the version that is kept for programs from before 2003. */
#define CURRENT "GLIBC_2.3.2"

/* A thread may be cancelled while it waits. A sanitizer asks for that version, and so skips ours.
 */
#define WAIT(name, version, parameters, ...)                                     \
    CLAIM(name);                                                                 \
    EXPORTED int name parameters                                                 \
    {                                                                            \
        __typeof__(name) *found = NEXT_AS(__typeof__(name) *, #name, version);   \
        struct spur_span span = begin_wait(condition_wait, condition, CALLER()); \
        volatile int result;                                                     \
        pthread_cleanup_push(end_wait, &span);                                   \
        result = found(__VA_ARGS__);                                             \
        pthread_cleanup_pop(1);                                                  \
        return result;                                                           \
    }

#define CONDITION pthread_cond_t *restrict condition, pthread_mutex_t *restrict mutex

WAIT(pthread_cond_wait, CURRENT, (CONDITION), condition, mutex)
WAIT(pthread_cond_timedwait, CURRENT, (CONDITION, const struct timespec *restrict time), condition,
     mutex, time)
WAIT(pthread_cond_clockwait, NULL,
     (CONDITION, clockid_t clock, const struct timespec *restrict time), condition, mutex, clock,
     time)
