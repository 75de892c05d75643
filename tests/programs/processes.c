/* Scenarios of a process's life and death. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "scenario.h"

static void await_children(void)
{
    for (int status; wait(&status) > 0;)
        REQUIRE(status == 0);
}

static void count(long events, long unused)
{
    (void)unused;
    emit_counts(getpid(), 0, events);
}

/* The children run four at a time, while the parent goes on. */
static void fork_with(pid_t (*make_child)(void), long children, long events)
{
    emit_counts(getpid(), 0, 1);
    for (long i = 0; i < children; i++) {
        pid_t child = make_child();
        REQUIRE(child >= 0);
        if (child == 0) {
            count(events, 0);
            _exit(0);
        }
        if (i % 4 == 3)
            await_children();
    }
    emit_counts(getpid(), 1, events);
    await_children();
}

static void fork_children(long children, long events)
{
    fork_with(fork, children, events);
}

static pid_t fork_without_handlers(void)
{
    return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void clone_children(long children, long events)
{
    fork_with(fork_without_handlers, children, events);
}

static void exec_self(long events, long unused)
{
    (void)unused;
    emit_counts(0, 0, events);
    REQUIRE(chdir("/") == 0);
    execl("/proc/self/exe", "processes", "count", "5", NULL);
    REQUIRE(0);
}

static void exec_later(long unused, long also_unused)
{
    (void)unused;
    (void)also_unused;
    meet_test();
    emit_counts(0, 0, 1);
    execlp("sleep", "sleep", "0.5", NULL);
    REQUIRE(0);
}

/* The child closes its descriptors, and emits when the test has answered. */
static void become_daemon(long events, long unused)
{
    (void)unused;
    emit_counts(0, 0, 1);
    if (fork() > 0)
        return;
    setsid();
    for (int fd = STDERR_FILENO; fd < 1024; fd++)
        close(fd);
    meet_test();
    emit_counts(0, 1, events);
}

/* The daemon is no member while a shell stands between it and the next program. */
static void exec_in_daemon(long pause_ms, long unused)
{
    (void)unused;
    char self[PATH_MAX];
    REQUIRE(realpath("/proc/self/exe", self) && daemon(1, 1) == 0);
    usleep(pause_ms * 1000);
    emit_counts(0, 0, 1);
    execl("/bin/sh", "sh", "-c", "sleep 0.2; exec \"$0\" count 5", self, NULL);
    REQUIRE(0);
}

static void count_without(int resource, long events)
{
    struct rlimit limit;
    REQUIRE(getrlimit(resource, &limit) == 0);
    REQUIRE(setrlimit(resource, &(struct rlimit){0, limit.rlim_max}) == 0);
    count(events, 0);
    REQUIRE(setrlimit(resource, &limit) == 0);
}

/* Like a change of user or root, this stops the tracer from opening its file. */
static void lose_access(long events, long unused)
{
    (void)unused;
    count_without(RLIMIT_NOFILE, events);
}

static void lose_memory(long events, long unused)
{
    (void)unused;
    count_without(RLIMIT_AS, events);
}

/* Kills children in the middle of emitting, and prints each one's ID and count of events. */
static void kill_children(long children, long events)
{
    volatile long *emitted =
        mmap(NULL, sizeof *emitted, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(emitted != MAP_FAILED);
    for (long i = 0; i < children; i++) {
        *emitted = 0;
        pid_t child = fork();
        REQUIRE(child >= 0);
        if (child == 0) {
            for (uint32_t source = getpid(); *emitted < 4 * events; ++*emitted)
                SPUR_EMIT(test, count, source, *emitted);
            pause();
        }
        while (*emitted < events + i * 7)
            continue;
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        printf("%d %ld\n", child, *emitted);
    }
}

static void map_shared(long unused, long also_unused)
{
    (void)unused;
    (void)also_unused;
    REQUIRE(mmap(NULL, 4096, PROT_READ, MAP_SHARED, open("shared", O_RDWR), 0) != MAP_FAILED);
    count(3, 0);
    meet_test();
}

static void die(long events, long signal_number)
{
    count(events, 0);
    raise(signal_number);
}

/* Overwrites some bytes at the start of each of the session's mappings. */
static void scribble(long seed, long stride)
{
    /* The longer reach takes in the event classes. */
    const size_t reach_bytes = seed % 2 ? 96 << 10 : 416 << 10;
    count(2000, 0);
    srand(seed);
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps != NULL);
    for (char line[512]; fgets(line, sizeof line, maps);) {
        char *rest;
        char *begin = (char *)strtoul(line, &rest, 16);
        char *end = (char *)strtoul(rest + 1, NULL, 16);
        if (strstr(line, "rw-s") && strstr(line, "/dev/shm/spur-"))
            for (char *at = begin; at < end && at < begin + reach_bytes; at += 1 + rand() % stride)
                *at = (char)rand();
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"count", count},
        {"fork", fork_children},
        {"clone", clone_children},
        {"exec", exec_self},
        {"exec-later", exec_later},
        {"daemon", become_daemon},
        {"daemon-exec", exec_in_daemon},
        {"lose-access", lose_access},
        {"lose-memory", lose_memory},
        {"kill-children", kill_children},
        {"map-shared", map_shared},
        {"die", die},
        {"scribble", scribble},
        {NULL, NULL},
    };
    return run_scenario(scenarios, argc, argv);
}
