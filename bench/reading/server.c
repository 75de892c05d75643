/*
 * usage: server mixed|small EVENTS THREADS
 * Each thread keeps to one CPU, and so to one stream. Mixed events come in a random order, which is
 * the hard case for a reader's branch prediction.
 */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "provider.h"

enum {
    MOST_THREADS = 8
};

static int is_mixed;
static uint64_t events_a_thread;

static void keep_to_cpu(int wanted)
{
    cpu_set_t usable, one;
    sched_getaffinity(0, sizeof usable, &usable);
    wanted %= CPU_COUNT(&usable);
    int cpu = 0;
    while (!CPU_ISSET(cpu, &usable) || wanted-- > 0)
        cpu++;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void emit_mixed(uint64_t random)
{
    static const char *const paths[] = {"/", "/api/v1/orders", "/static/logo.png",
                                        "/api/v1/users/profile"};
    /* Replies answer the thread's requests in order. One with none to answer gets an odd number. */
    static _Thread_local uint64_t asked, answered;
    if (!asked)
        asked = answered = (uint64_t)gettid() << 32;
    uint16_t values[8];
    uint32_t part = (uint32_t)(random >> 16);
    switch (random >> 62) {
    case 0:
        lttng_ust_tracepoint(server, request, asked += 2, paths[random >> 60 & 3], part % 65536);
        break;
    case 1:
        lttng_ust_tracepoint(server, reply, answered < asked ? answered += 2 : 1,
                             (int)(random >> 60 & 3), part / 1e7);
        break;
    case 2:
        for (int i = 0; i < 8; i++)
            values[i] = (uint16_t)(random >> (16 + 4 * i)) % 4096;
        lttng_ust_tracepoint(server, samples, values, 1 + (random >> 59 & 7));
        break;
    default:
        lttng_ust_tracepoint(server, allocation, 0x7F0000000000 + part, (int32_t)part % 4096);
    }
}

static void *serve(void *argument)
{
    keep_to_cpu((int)(intptr_t)argument);
    uint64_t random = (uintptr_t)argument;
    for (uint64_t id = 0; id < events_a_thread; id++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        if (is_mixed)
            emit_mixed(random);
        else
            lttng_ust_tracepoint(server, tick, (uint32_t)id, random >> 40);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    intptr_t count = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    if (count < 1 || count > MOST_THREADS)
        return 2;
    is_mixed = strcmp(argv[1], "mixed") == 0;
    events_a_thread = strtoull(argv[2], NULL, 10) / (uint64_t)count;
    pthread_t threads[MOST_THREADS];
    for (intptr_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, serve, (void *)i) != 0)
            return 1;
    for (intptr_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
