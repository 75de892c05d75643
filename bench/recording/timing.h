/* The loop that every program here times. */
#ifndef SPUR_BENCH_RECORDING_TIMING_H
#define SPUR_BENCH_RECORDING_TIMING_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#if defined(__x86_64__) && __has_include(<sys/rseq.h>)
#include "counting.h"
#else
#define count_instructions(emit) 0L
#endif

static inline double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline uint64_t read_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return (uint64_t)now_ns();
#endif
}

static inline int compare_costs(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static inline void emit_nothing(uint32_t small, uint64_t large)
{
    (void)small;
    (void)large;
}

static inline __attribute__((always_inline)) void sort_costs(float *costs_ns, uint64_t count,
                                                             void (*emit)(uint32_t, uint64_t))
{
    for (uint64_t i = 0; i < count; i++) {
        double start_ns = now_ns();
        emit((uint32_t)i, i * 3);
        costs_ns[i] = (float)(now_ns() - start_ns);
    }
    qsort(costs_ns, count, sizeof *costs_ns, compare_costs);
}

/* Prints the median, the 99.9th percentile and the maximum, less the cost of timing itself. */
static inline __attribute__((always_inline)) int time_each(uint64_t count,
                                                           void (*emit)(uint32_t, uint64_t))
{
    float *costs_ns = calloc(count, sizeof *costs_ns);
    if (!costs_ns)
        return 1;
    sort_costs(costs_ns, count, emit_nothing);
    float own_ns = costs_ns[count / 2];
    sort_costs(costs_ns, count, emit);
    printf("%.0f %.0f %.0f\n", costs_ns[count / 2] - own_ns, costs_ns[count * 999 / 1000] - own_ns,
           costs_ns[count - 1] - own_ns);
    free(costs_ns);
    return 0;
}

static inline __attribute__((always_inline)) double time_all(uint64_t count,
                                                             void (*emit)(uint32_t, uint64_t))
{
    double start_ns = now_ns();
    for (uint64_t i = 0; i < count; i++)
        emit((uint32_t)i, i * 3);
    return (now_ns() - start_ns) / (double)count;
}

/* Emits as many events as the first argument says, and prints the nanoseconds that each took. */
static inline __attribute__((always_inline)) int time_events(int argc, char **argv,
                                                             void (*emit)(uint32_t, uint64_t))
{
    uint64_t count = argc >= 2 ? strtoull(argv[1], NULL, 10) : 0;
    if (!count) {
        fprintf(stderr, "usage: %s COUNT [each|instructions]\n", argv[0]);
        return 2;
    }
    if (argc > 2 && strcmp(argv[2], "instructions") == 0)
        return printf("%ld\n", count_instructions(emit)) < 0;
    if (argc > 2)
        return time_each(count, emit);
    printf("%.4f\n", time_all(count, emit));
    return 0;
}

#endif
