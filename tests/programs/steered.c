/* Scenarios for flight recorders, filters, contexts and sessions that come and go. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include <spur/control.h>

#include "scenario.h"

enum status {
    OK,
    RETRY = -5,
    FAIL = 9
};

SPUR_LABELS(status, OK, RETRY, FAIL);
SPUR_EVENT(init, ready, SPUR_NOTICE, SPUR_U32(source), SPUR_U64(number));
SPUR_EVENT(test, detail, SPUR_DEBUG, SPUR_U32(source), SPUR_U64(number));
SPUR_EVENT(test, varied, SPUR_WARNING, SPUR_I8(small), SPUR_STR(path), SPUR_U64(number),
           SPUR_ENUM(status, status), SPUR_F32(load), SPUR_TEXT(tail), SPUR_SEQUENCE(I16, samples),
           SPUR_BOOL(odd), SPUR_ARRAY(U8, address, 2));

enum {
    THREADS = 3,
    MOST_KILLED_EVENTS = 1500,
};

static void varied(long events, long unused)
{
    static const char *const paths[] = {"/api/cart", "/", "/api/x"};
    static const int16_t samples[] = {-3, 4, 500, -7, 1, 2};
    static const enum status statuses[] = {OK, RETRY, FAIL, 3};
    (void)unused;
    prctl(PR_SET_NAME, "first");
    for (long i = 0; i < events; i++) {
        if (i == events / 2)
            prctl(PR_SET_NAME, "second");
        errno = EDOM;
        SPUR_EMIT(test, varied, 3 - i % 7, paths[i % 3], i, statuses[i % 4], 0.1f * (i % 5),
                  "ab\0d", 1 + i % 4, samples + i % 3, i % 4, i % 2, ((uint8_t[]){127, i}));
        SPUR_EMIT(test, count, 0, i);
        SPUR_LOG(SPUR_ERROR, "%s took %ld", paths[i % 3], i);
        REQUIRE(errno == EDOM);
    }
}

/* A start-up event, a flood, and then that signal if it is not 0. */
static void flood(long events, long signal_number)
{
    SPUR_EMIT(init, ready, 1, 0);
    emit_counts(0, 0, events);
    if (signal_number)
        raise(signal_number);
}

/* One event of each level for each line that the test sends. */
static void rounds(long with_children, long unused)
{
    (void)unused;
    char line;
    for (long round = 0;
         dprintf(STDOUT_FILENO, "%d\n", getpid()) && read(STDIN_FILENO, &line, 1) == 1; round++) {
        pid_t child = with_children ? fork() : 0;
        if (child > 0) {
            waitpid(child, NULL, 0);
            continue;
        }
        SPUR_EMIT(init, ready, 0, round);
        SPUR_EMIT(test, count, 1, round);
        SPUR_EMIT(test, detail, 2, round);
        if (with_children)
            _exit(0);
    }
}

static void close_everything(long unused, long unused_too)
{
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
    rounds(unused, unused_too);
}

/* Twice loads logs.c, whose main() has been renamed, runs it and unloads it. */
static void load(long unused, long unused_too)
{
    (void)unused;
    (void)unused_too;
    meet_test();
    for (int i = 0; i < 2; i++) {
        void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
        REQUIRE(plugin != NULL);
        void *in_c = dlsym(plugin, "visit");
        int (*visit)(int, char **) = in_c ? in_c : dlsym(plugin, "_Z5visitiPPc");
        REQUIRE(visit(0, NULL) == 0 && dlclose(plugin) == 0);
    }
}

static atomic_bool is_over;

static void *count_until_over(void *source)
{
    for (long number = 0; !is_over; number++) {
        SPUR_EMIT(test, count, (uintptr_t)source, number);
        if (number % 512 == 0)
            sched_yield();
    }
    return NULL;
}

/* Threads emit until the test answers. */
static void busy(long unused, long unused_too)
{
    (void)unused;
    (void)unused_too;
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, count_until_over, (void *)i) == 0);
    meet_test();
    is_over = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Goes from CPU to CPU, and from one group's events to another's. */
static void wander(long events, long unused)
{
    (void)unused;
    cpu_set_t allowed;
    REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (long number = 0, cpu = 0; number < events; number += 2) {
        if (number % 500 == 0) {
            while (!CPU_ISSET(cpu = (cpu + 1) % CPU_SETSIZE, &allowed))
                continue;
            cpu_set_t one;
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
            REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
        }
        SPUR_EMIT(test, count, 0, number);
        SPUR_EMIT(test, detail, 0, number + 1);
    }
}

/*
 * Each child is killed by a timer of its own, so at any instruction, however busy the machine is.
 * Prints its ID and how many of its events had returned.
 */
static void kill_at_moments(long children, long seed)
{
    volatile long *emitted =
        mmap(NULL, sizeof *emitted, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(emitted != MAP_FAILED);
    srand(seed);
    for (long i = 0; i < children; i++) {
        long head_start = rand() % 3;
        struct itimerspec moment = {.it_value.tv_nsec = 1 + rand() % 25000};
        *emitted = 0;
        pid_t child = fork();
        REQUIRE(child >= 0);
        if (child == 0) {
            timer_t timer;
            REQUIRE(timer_create(
                        CLOCK_MONOTONIC,
                        &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL},
                        &timer) == 0);
            for (; *emitted < MOST_KILLED_EVENTS; ++*emitted) {
                if (*emitted == head_start)
                    timer_settime(timer, 0, &moment, NULL);
                SPUR_EMIT(test, count, i, *emitted);
            }
            pause();
        }
        waitpid(child, NULL, 0);
        printf("%ld %ld\n", i, *emitted);
    }
}

/* Steers its own recording, whose directory is the current one's "trace". */
static void steer(long unused, long unused_too)
{
    (void)unused;
    (void)unused_too;
    REQUIRE(!spur_session_open("no such session") && errno == ENOENT);
    struct spur_session *session = spur_session_open("trace");
    REQUIRE(session != NULL);
    emit_counts(0, 0, 3);
    REQUIRE(spur_session_disable(session, "test:*", SPUR_EMERGENCY) == 0);
    emit_counts(0, 3, 6);
    REQUIRE(spur_session_filter(session, "number >") != 0 && errno == EINVAL);
    REQUIRE(spur_session_filter(session, "number != 7") == 0);
    REQUIRE(spur_session_enable(session, "test:count", SPUR_INFO) == 0);
    emit_counts(0, 6, 9);
    const struct spur_session_status *status = spur_session_status(session);
    uint64_t written = 0;
    for (size_t i = 0; i < status->buffer_count; i++)
        written += status->buffers[i]->written;
    REQUIRE(written == 5);
    REQUIRE(spur_session_snapshot(session) == 0);
    puts(spur_session_message(session));
    emit_counts(0, 9, 10);
    REQUIRE(spur_session_stop(session) == 0);
    emit_counts(0, 10, 12);
    REQUIRE(spur_session_snapshot(session) != 0 && errno == ESRCH);
    spur_session_close(session);
}

/* Records that process, or with 0 itself, into "trace". Prints a refusal, and the report. */
static void start(long process_id, long unused)
{
    (void)unused;
    char reason[200];
    struct spur_session_options options = {.directory = "trace", .pid = process_id};
    REQUIRE(!spur_session_start(&options, NULL, 0) && errno == EINVAL);
    options.size = sizeof options;
    options.reserved = 1;
    REQUIRE(!spur_session_start(&options, NULL, 0) && errno == EINVAL);
    options.reserved = 0;
    options.program = "/no/such/spur";
    REQUIRE(!spur_session_start(&options, reason, sizeof reason) && errno == EIO);
    REQUIRE(strstr(reason, "cannot run /no/such/spur") != NULL);
    options.program = NULL;
    options.arguments = (const char *[]){"--event=test:count", "--where=number != 3", NULL};
    emit_counts(0, 0, 2);
    struct spur_session *session = spur_session_start(&options, reason, sizeof reason);
    REQUIRE(session != NULL && wait(NULL) < 0);
    emit_counts(0, 2, 5);
    REQUIRE(!spur_session_start(&options, reason, sizeof reason) && errno == EIO);
    meet_test();
    REQUIRE(spur_session_stop(session) == 0);
    emit_counts(0, 5, 7);
    fprintf(stderr, "%s\nspur: %s\n", reason, spur_session_message(session));
    spur_session_close(session);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"varied", varied}, {"flood", flood},
        {"rounds", rounds}, {"close-everything", close_everything},
        {"load", load},     {"busy", busy},
        {"wander", wander}, {"kill-at-moments", kill_at_moments},
        {"steer", steer},   {"start", start},
        {NULL, NULL},
    };
    return run_scenario(scenarios, argc, argv);
}
