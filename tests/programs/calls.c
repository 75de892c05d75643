/*
 * usage: calls (between | within | flood | threads) COUNT
 * Makes writes that fail at once, whose sizes count from 0, and prints how many nanoseconds they
 * took. With "between", each has an event before it and one after it. With "within", one span
 * lies around them all. With "threads", once the standard input ends, the main thread, an old one
 * and a new one each make them, with events.
 */
#include <pthread.h>
#include <spur/tracer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    CLOSED_FD = 99
};

SPUR_EVENT(calls, before, SPUR_INFO, SPUR_U64(count));
SPUR_EVENT(calls, after, SPUR_INFO, SPUR_U64(count));
SPUR_SPAN_EVENT(calls, all, SPUR_INFO, SPUR_U64(count));

/* Recent kernels copy the start of it into the event. */
static char data[4096];

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void make_writes(long count, int emits)
{
    for (long i = 0; i < count; i++) {
        if (emits)
            SPUR_EMIT(calls, before, i);
        syscall(SYS_write, (long)CLOSED_FD, data, i);
        if (emits)
            SPUR_EMIT(calls, after, i);
    }
}

static void *write_after_input(void *count)
{
    while (read(STDIN_FILENO, &(char){0}, 1) > 0)
        continue;
    make_writes(*(long *)count, 1);
    return NULL;
}

static void write_from_threads(long count)
{
    pthread_t old, new;
    pthread_create(&old, NULL, write_after_input, &count);
    write_after_input(&count);
    pthread_create(&new, NULL, write_after_input, &count);
    pthread_join(old, NULL);
    pthread_join(new, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long count = strtol(argv[2], NULL, 10);
    long long start_ns = now_ns();
    if (strcmp(argv[1], "within") == 0) {
        SPUR_SPAN(calls, all, count);
        make_writes(count, 0);
    } else if (strcmp(argv[1], "threads") == 0) {
        write_from_threads(count);
    } else {
        make_writes(count, strcmp(argv[1], "between") == 0);
    }
    printf("%lld\n", now_ns() - start_ns);
    return 0;
}
