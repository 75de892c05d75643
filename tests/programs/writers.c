/* Scenarios within one process. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#include "scenario.h"

SPUR_EVENT(test, text, SPUR_INFO, SPUR_U32(source), SPUR_U64(number), SPUR_STR(text),
           SPUR_TEXT(tail));
SPUR_EVENT(test, clock, SPUR_INFO, SPUR_U64(before_ns));

enum {
    MOST_THREADS = 64,
    LONGEST_TEXT = 1 << 20,
    MARKED_ERRNO = 1234,
};

static long events_each;
static pthread_barrier_t barrier;
static char letters[LONGEST_TEXT + 1];

static void emit_text(uint32_t source, long number, size_t size)
{
    SPUR_EMIT(test, text, source, number, letters + LONGEST_TEXT - size, "abcd", 3);
}

/* Every eighth event has a text. It is never empty: Babeltrace 2.0 would print an older one. */
static void emit_mixed(uint32_t source, long number)
{
    errno = MARKED_ERRNO;
    if (number % 8 == 7)
        emit_text(source, number, 1 + number / 8 % 700);
    else
        SPUR_EMIT(test, count, source, number);
    REQUIRE(errno == MARKED_ERRNO);
}

static void *flood_from_thread(void *unused)
{
    uint32_t source = gettid();
    pthread_barrier_wait(&barrier);
    for (long number = 0; number < events_each; number++)
        emit_mixed(source, number);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void flood(long thread_count, long events)
{
    pthread_t threads[MOST_THREADS];
    REQUIRE(thread_count <= MOST_THREADS);
    events_each = events;
    pthread_barrier_init(&barrier, NULL, thread_count);
    for (long i = 0; i < thread_count; i++)
        REQUIRE(pthread_create(&threads[i], NULL, flood_from_thread, NULL) == 0);
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
}

static void churn(long rounds, long thread_count)
{
    for (long i = 0; i < rounds; i++)
        flood(thread_count, 1);
}

/* Lets the test act before each burst, and after the last. */
static void bursts(long burst_count, long events)
{
    for (long burst = 0; burst < burst_count; burst++) {
        meet_test();
        emit_counts(0, burst * events, (burst + 1) * events);
    }
    meet_test();
}

static atomic_long handled;

static void emit_from_handler(int number)
{
    (void)number;
    int saved_errno = errno;
    emit_mixed(1, handled++);
    errno = saved_errno;
}

/* Prints how many events each source emitted. */
static void interrupt(long least_signals, long most_events)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = emit_from_handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    long number = 0;
    while (handled < least_signals && number < most_events)
        emit_mixed(0, number++);
    while (!handled)
        pause();
    signal(SIGALRM, SIG_IGN);
    printf("%ld %ld\n", number, (long)handled);
}

static void sizes(long first, long last)
{
    for (long size = first; size <= last; size++)
        emit_text(0, size, size);
    SPUR_EMIT(test, text, 0, last + 1, "", letters, SIZE_MAX);
    emit_text(0, last + 2, 1);
}

static void emit_clock(long events)
{
    for (long i = 0; i < events; i++) {
        struct timespec now;
        clock_gettime(CLOCK_BOOTTIME, &now);
        SPUR_EMIT(test, clock, now.tv_sec * 1000000000ULL + now.tv_nsec);
    }
}

/* The pauses lie on both sides of what a short timestamp can span. */
static void clocks(long events, long unused)
{
    static const int pauses_ms[] = {0, 1, 20, 130, 140, 280};
    (void)unused;
    for (size_t i = 0; i < sizeof pauses_ms / sizeof *pauses_ms; i++) {
        usleep(pauses_ms[i] * 1000);
        emit_clock(events);
    }
}

static void install_filter(struct sock_filter *rules, unsigned short count)
{
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, rules}) == 0);
}

#define ALLOW(call)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* After the first event, a system call is fatal. Some machines need one to read the clock. */
static void forbid_system_calls(long events, long unused)
{
    (void)unused;
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    REQUIRE(sched_setaffinity(0, sizeof here, &here) == 0);
    emit_mixed(0, 0);
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)), ALLOW(exit_group),
        ALLOW(clock_gettime), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    install_filter(rules, sizeof rules / sizeof *rules);
    for (long number = 1; number < events; number++)
        emit_mixed(0, number);
    syscall(SYS_exit_group, 0);
}

/* Runs flood_twice() where madvise() knows as little as before Linux 4.14. */
static void on_old_kernel(long thread_count, long events)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, MADV_WIPEONFORK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    install_filter(rules, sizeof rules / sizeof *rules);
    REQUIRE(madvise(NULL, 0, MADV_WIPEONFORK) != 0);
    char numbers[2][24];
    snprintf(numbers[0], sizeof numbers[0], "%ld", thread_count);
    snprintf(numbers[1], sizeof numbers[1], "%ld", events);
    execl("/proc/self/exe", "writers", "flood-twice", numbers[0], numbers[1], NULL);
    REQUIRE(0);
}

/* In the process, and then in a child. */
static void flood_twice(long thread_count, long events)
{
    int status = 0;
    flood(thread_count, events);
    if (fork() == 0)
        flood(thread_count, events);
    else
        REQUIRE(wait(&status) > 0 && status == 0);
}

/* Declares more classes than a short header can number, as the macros would. */
static void many_classes(long class_count, long unused)
{
    enum {
        MOST_CLASSES = 40000
    };
    static const struct spur_site_field field = {"number", .scalar = SPUR_SCALAR_U64};
    static char names[MOST_CLASSES][32];
    static struct spur_site_class classes[MOST_CLASSES];
    static struct spur_site sites[MOST_CLASSES];
    (void)unused;
    REQUIRE(class_count <= MOST_CLASSES);
    for (long i = 0; i < class_count; i++) {
        snprintf(names[i], sizeof names[i], "many:e%ld", i);
        classes[i] =
            (struct spur_site_class){names[i], &field, 1, SPUR_INFO, SPUR_ROLE_EVENT, NULL};
        sites[i].declaration = &classes[i];
    }
    spur_tracer_register(&spur_module_gate, sites, sites + class_count, NULL, NULL);
    for (long i = 0; i < class_count; i++)
        spur_tracer_emit(&sites[i], (uint64_t[SPUR_FEWEST_WORDS]){i}, sizeof(uint64_t));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"flood", flood},
        {"flood-twice", flood_twice},
        {"old-kernel", on_old_kernel},
        {"churn", churn},
        {"bursts", bursts},
        {"interrupt", interrupt},
        {"sizes", sizes},
        {"clocks", clocks},
        {"forbid-system-calls", forbid_system_calls},
        {"many-classes", many_classes},
        {NULL, NULL},
    };
    memset(letters, 'x', LONGEST_TEXT);
    return run_scenario(scenarios, argc, argv);
}
