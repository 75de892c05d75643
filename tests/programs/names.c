/* Threads that get their names in several ways. Each emits with its number as the source. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "scenario.h"

static pthread_barrier_t step;

static void name_self(const char *prefix, long number)
{
    char name[32];
    snprintf(name, sizeof name, "%s%ld", prefix, number);
    REQUIRE(prctl(PR_SET_NAME, name) == 0);
}

static pthread_t start(void *(*run)(void *), long number)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, (void *)number) == 0);
    return thread;
}

static void *name_late(void *number)
{
    emit_counts((long)number, 0, 1);
    name_self("late-", (long)number);
    emit_counts((long)number, 1, 2);
    return NULL;
}

static void *stay(void *number)
{
    emit_counts((long)number, 0, 2);
    pthread_barrier_wait(&step);
    for (;;)
        pause();
    return NULL;
}

/* The last two are named by this thread, and still run when the process ends. */
static void various(long meets, long is_killed)
{
    pthread_barrier_init(&step, NULL, 2);
    emit_counts(0, 0, 2);
    pthread_join(start(name_late, 1), NULL);
    const char *names[] = {"by parent", "\"*/}%41\\\n\xc3\xa9"};
    for (long i = 0; i < 2; i++) {
        pthread_t thread = start(stay, 2 + i);
        pthread_barrier_wait(&step);
        REQUIRE(pthread_setname_np(thread, names[i]) == 0);
    }
    name_self("main-", 0);
    if (meets)
        meet_test();
    if (is_killed)
        raise(SIGKILL);
}

static void many(long count, long unused)
{
    (void)unused;
    for (long i = 0; i < count; i++)
        pthread_join(start(name_late, i), NULL);
}

/* In a PID namespace of its own, the next thread or process then has the number 100. */
static void set_next_number(void)
{
    int fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
    REQUIRE(getpid() == 1 && write(fd, "99", 2) == 2 && close(fd) == 0);
}

/* Two threads, and then two processes, all with one number. */
static void reuse(long first, long second)
{
    (void)first, (void)second;
    for (long i = 0; i < 4; i++) {
        set_next_number();
        if (i < 2) {
            pthread_join(start(name_late, i), NULL);
        } else if (fork() == 0) {
            name_late((void *)i);
            exit(0);
        } else {
            REQUIRE(wait(NULL) > 0);
        }
        /* A thread that has been joined keeps its number for a moment. */
        while (syscall(SYS_tkill, 100, 0) == 0)
            usleep(100);
        usleep(1000);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"various", various}, {"many", many}, {"reuse", reuse}, {0}};
    return run_scenario(scenarios, argc, argv);
}
