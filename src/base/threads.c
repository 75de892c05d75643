#include "base/threads.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum {
    MOST_DEFAULT_THREADS = 16,
    SPINS_BEFORE_SLEEP = 2000,
    BRIEF_SLEEP_NS = 300000,
};

unsigned threads_resolve(uint64_t wanted)
{
    if (wanted)
        return (unsigned)MIN(wanted, MOST_THREADS);
    cpu_set_t usable;
    /* This fails only where there are more CPUs than the set can hold. */
    if (sched_getaffinity(0, sizeof usable, &usable) != 0)
        return MOST_DEFAULT_THREADS;
    return (unsigned)MIN(CPU_COUNT(&usable), MOST_DEFAULT_THREADS);
}

bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    /* These go to the thread that caused them, and must keep their effect. */
    static const int own[] = {SIGPIPE, SIGXFSZ, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTTOU};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        sigdelset(&blocked, own[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool started = pthread_create(thread, NULL, work, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

struct worker {
    pthread_t thread;
    void (*work)(void *context, unsigned worker);
    void *context;
    unsigned number;
};

static void *run_worker(void *argument)
{
    const struct worker *worker = argument;
    worker->work(worker->context, worker->number);
    return NULL;
}

void threads_run(unsigned count, void (*work)(void *context, unsigned worker), void *context)
{
    struct worker workers[MOST_THREADS];
    unsigned started = 1;
    for (; started < MIN(count, MOST_THREADS); started++) {
        workers[started] = (struct worker){.work = work, .context = context, .number = started};
        if (!thread_start(&workers[started].thread, run_worker, &workers[started]))
            break;
    }
    work(context, 0);
    for (unsigned i = 1; i < started; i++)
        pthread_join(workers[i].thread, NULL);
}

struct loop {
    atomic_size_t next;
    size_t count;
    void (*work)(void *context, size_t item, unsigned worker);
    void *context;
};

static void run_loop(void *context, unsigned worker)
{
    struct loop *loop = context;
    for (size_t item; (item = atomic_fetch_add(&loop->next, 1)) < loop->count;)
        loop->work(loop->context, item, worker);
}

void threads_for_each(unsigned thread_count, size_t item_count,
                      void (*work)(void *context, size_t item, unsigned worker), void *context)
{
    struct loop loop = {.count = item_count, .work = work, .context = context};
    threads_run((unsigned)MIN(thread_count, item_count), run_loop, &loop);
}

static bool spin_for(pthread_mutex_t *mutex)
{
    for (int i = 0; i < SPINS_BEFORE_SLEEP; i++) {
        if (pthread_mutex_trylock(mutex) == 0)
            return true;
        spin_pause();
    }
    return false;
}

void lock_eagerly(pthread_mutex_t *mutex)
{
    if (!spin_for(mutex))
        pthread_mutex_lock(mutex);
}

bool lock_briefly(pthread_mutex_t *mutex)
{
    if (spin_for(mutex))
        return true;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += BRIEF_SLEEP_NS;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    return pthread_mutex_timedlock(mutex, &until) == 0;
}

int64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
