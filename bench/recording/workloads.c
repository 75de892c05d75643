/* usage: workloads COUNT threads|paced|stalled. Prints the nanoseconds that each event took. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include <spur/tracer.h>

#include "timing.h"

SPUR_EVENT(bench, pair, SPUR_INFO, SPUR_U32(small), SPUR_U64(large));

enum {
    PACE_NS = 50,
    PACED_BATCH = 1000,
    BUFFER_EVENTS = 1 << 20, /* more than a default buffer holds */
};

static uint64_t count;

static inline void emit(uint32_t small, uint64_t large)
{
    SPUR_EMIT(bench, pair, small, large);
}

static void *time_thread(void *cost_ns)
{
    *(double *)cost_ns = time_all(count, emit);
    return NULL;
}

static double time_two_threads(void)
{
    double costs_ns[2];
    pthread_t other;
    if (pthread_create(&other, NULL, time_thread, &costs_ns[0]) != 0)
        exit(1);
    time_thread(&costs_ns[1]);
    pthread_join(other, NULL);
    return (costs_ns[0] + costs_ns[1]) / 2;
}

static double time_paced(void)
{
    double start_ns = now_ns();
    for (uint64_t i = 0; i < count; i++) {
        while (i % PACED_BATCH == 0 && now_ns() < start_ns + (double)i * PACE_NS)
            continue;
        emit((uint32_t)i, i * 3);
    }
    return (now_ns() - start_ns) / (double)count;
}

/* The recorder is the parent. */
static double time_stalled(void)
{
    kill(getppid(), SIGSTOP);
    time_all(BUFFER_EVENTS, emit);
    double cost_ns = time_all(count, emit);
    kill(getppid(), SIGCONT);
    return cost_ns;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    count = strtoull(argv[1], NULL, 10);
    printf("%.4f\n", strcmp(argv[2], "threads") == 0 ? time_two_threads()
                     : strcmp(argv[2], "paced") == 0 ? time_paced()
                                                     : time_stalled());
    return 0;
}
