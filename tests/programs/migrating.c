/*
 * usage: migrating THREADS EVENTS
 * Threads emit events of every form while another moves them between CPUs and signals them. It
 * prints how many came from handlers, and how often the tracer read the clock. Link it with the
 * tracer's objects and --wrap=clock_gettime.
 */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "scenario.h"

SPUR_EVENT(test, words, SPUR_INFO, SPUR_U32(source), SPUR_U64(number), SPUR_U64(before_ns));
SPUR_EVENT(test, text, SPUR_INFO, SPUR_U32(source), SPUR_U64(number), SPUR_STR(text));
SPUR_SPAN_EVENT(test, job, SPUR_INFO, SPUR_U32(source), SPUR_U64(number));

enum {
    MOST_THREADS = 8,
    HANDLER_SOURCES = 100,
    LONGEST_TEXT = 400,
};

static long events_each;
static char letters[LONGEST_TEXT + 1];
static atomic_long readings, handled, finished;
static _Thread_local uint32_t own_source;
static _Thread_local long own_handled;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    readings += own_source != 0;
    return __real_clock_gettime(clock, now);
}

static uint64_t now_ns(void)
{
    struct timespec now;
    __real_clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void emit_any(uint32_t source, long number)
{
    if (number % 8 == 1) {
        SPUR_EMIT(test, words, source, number, now_ns());
    } else if (number % 8 == 3) {
        SPUR_EMIT(test, text, source, number, letters + number / 8 % LONGEST_TEXT);
    } else if (number % 8 == 5) {
        SPUR_SPAN(test, job, source, number);
    } else {
        SPUR_EMIT(test, count, source, number);
    }
}

static void emit_from_handler(int number)
{
    (void)number;
    if (own_source) {
        emit_any(HANDLER_SOURCES + own_source, own_handled++);
        handled++;
    }
}

static void *emit_all(void *source)
{
    own_source = *(uint32_t *)source;
    for (long number = 0; number < events_each; number++) {
        emit_any(own_source, number);
        if (number % 256 == 0)
            sched_yield();
    }
    /* Each is sure to have been interrupted, however the machine shares out its time. */
    while (own_handled < 2)
        usleep(100);
    own_source = 0;
    finished++;
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    long thread_count = strtol(argv[1], NULL, 10);
    events_each = strtol(argv[2], NULL, 10);
    memset(letters, 'x', LONGEST_TEXT);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = emit_from_handler}, NULL);
    cpu_set_t allowed, one;
    REQUIRE(thread_count <= MOST_THREADS && sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    pthread_t threads[MOST_THREADS] = {0};
    uint32_t sources[MOST_THREADS];
    for (long i = 0; i < thread_count; i++) {
        sources[i] = i + 1;
        REQUIRE(pthread_create(&threads[i], NULL, emit_all, &sources[i]) == 0);
    }
    for (long turn = 0, cpu = 0; finished < thread_count; turn++) {
        do
            cpu = (cpu + 1) % CPU_SETSIZE;
        while (!CPU_ISSET(cpu, &allowed));
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        pthread_setaffinity_np(threads[turn % thread_count], sizeof one, &one);
        for (long i = 0; i < thread_count; i++)
            pthread_kill(threads[i], SIGUSR1);
        usleep(50);
    }
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    printf("%ld %ld\n", (long)handled, (long)readings);
    return 0;
}
