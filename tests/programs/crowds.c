/* Scenarios that press on the room in /dev/shm, and on the clock. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "scenario.h"

SPUR_EVENT(test, large, SPUR_INFO, SPUR_BYTES(data));

static void await_children(void)
{
    for (int status; wait(&status) > 0;)
        REQUIRE(status == 0);
}

/* Prints the KiB of /dev/shm that are in use, and the KiB that this process has in memory. */
static void print_use(void)
{
    struct statvfs space;
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(statvfs("/dev/shm", &space) == 0 && file && fgets(text, sizeof text, file));
    fclose(file);
    dprintf(STDOUT_FILENO, "%lu %ld\n", (space.f_blocks - space.f_bfree) * space.f_frsize >> 10,
            strtol(strchr(text, ' '), NULL, 10) * getpagesize() >> 10);
}

static void visit_cpus(uint32_t source, long events)
{
    cpu_set_t allowed;
    REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (int cpu = 0, visits = 0; visits < 2; cpu = (cpu + 1) % CPU_SETSIZE) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
        emit_counts(source, visits * events / 2, (visits + 1) * events / 2);
        visits++;
    }
    REQUIRE(sched_setaffinity(0, sizeof allowed, &allowed) == 0);
}

/* Each child emits on two CPUs in its turn, and all stay until the last has. */
static void live_together(long children, long events)
{
    int done[2];
    int release[2];
    char byte = 0;
    REQUIRE(pipe(done) == 0 && pipe(release) == 0);
    for (long i = 0; i < children; i++) {
        if (fork() == 0) {
            close(release[1]);
            visit_cpus(i, events);
            REQUIRE(write(done[1], &byte, 1) == 1 && read(release[0], &byte, 1) == 0);
            _exit(0);
        }
        REQUIRE(read(done[0], &byte, 1) == 1);
    }
    print_use();
    close(release[1]);
    await_children();
}

/* In an empty root it can open neither the buffers nor /proc. */
static void serve_confined(long children, long events)
{
    REQUIRE(mkdir("jail", 0700) == 0 && chroot("jail") == 0);
    for (long i = 0; i < children; i++) {
        if (fork() == 0) {
            emit_counts(i, 0, events);
            _exit(0);
        }
        await_children();
    }
}

/* The first child is still there, so its ring is not for the second. */
static void keep_confined_apart(long events, long unused)
{
    (void)unused;
    REQUIRE(mkdir("jail", 0700) == 0 && chroot("jail") == 0);
    for (uint32_t source = 0; source < 4; source++) {
        if (fork() == 0) {
            for (long i = 0; i < events; i += 100, usleep(1000))
                emit_counts(source, i, i + 100);
            _exit(0);
        }
    }
    await_children();
}

static pthread_barrier_t barrier;

static void *emit_once(void *source)
{
    emit_counts((uintptr_t)source, 0, 1);
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void start_threads(long count, long unused)
{
    (void)unused;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (long i = 0; i < count; i++)
        REQUIRE(pthread_create(&(pthread_t){0}, &attributes, emit_once, (void *)i) == 0);
    pthread_barrier_wait(&barrier);
    print_use();
}

enum lock_order {
    LOCK_FIRST,
    LOCK_LATER,
    LOCK_WITHOUT_FILES,
};

static void lock_memory(long order, long events)
{
    struct rlimit files;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    if (order == LOCK_LATER)
        visit_cpus(1, 2);
    REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    if (order == LOCK_WITHOUT_FILES)
        REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max}) == 0);
    visit_cpus(0, events);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
    print_use();
}

/* Takes what is left of /dev/shm after the first event, and then emits at an easy pace. */
static void fill_the_room(long events, long unused)
{
    static const char data[100000];
    (void)unused;
    emit_counts(0, 0, 1);
    int fd = open("/dev/shm/other", O_WRONLY | O_CREAT, 0600);
    while (write(fd, data, sizeof data) > 0)
        continue;
    SPUR_EMIT(test, large, data, sizeof data);
    emit_counts(0, 1, events);
}

/* Emits, enters the time namespace that the descriptor 3 stands for, and emits again. */
static void enter_time_namespace(long unused, long also_unused)
{
    (void)unused;
    (void)also_unused;
    emit_counts(0, 0, 1);
    REQUIRE(setns(3, 0) == 0);
    usleep(1000);
    emit_counts(0, 1, 2);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"live-together", live_together},
        {"serve-confined", serve_confined},
        {"keep-confined-apart", keep_confined_apart},
        {"threads", start_threads},
        {"lock-memory", lock_memory},
        {"fill-the-room", fill_the_room},
        {"enter-time-namespace", enter_time_namespace},
        {NULL, NULL},
    };
    return run_scenario(scenarios, argc, argv);
}
