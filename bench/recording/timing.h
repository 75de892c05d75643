/* The loop that every program here times. */
#ifndef SPUR_BENCH_RECORDING_TIMING_H
#define SPUR_BENCH_RECORDING_TIMING_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Emits as many events as the first argument says, and prints the nanoseconds that each took. */
static inline __attribute__((always_inline)) int time_events(int argc, char **argv,
                                                             void (*emit)(uint32_t, uint64_t))
{
    uint64_t count = argc == 2 ? strtoull(argv[1], NULL, 10) : 0;
    if (!count) {
        fprintf(stderr, "usage: %s COUNT\n", argv[0]);
        return 2;
    }
    double start_ns = now_ns();
    for (uint64_t i = 0; i < count; i++)
        emit((uint32_t)i, i * 3);
    printf("%.4f\n", (now_ns() - start_ns) / (double)count);
    return 0;
}

#endif
