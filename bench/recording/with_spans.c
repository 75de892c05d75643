/*
 * usage: with_spans THREADS SPANS [SECONDS]
 * Serves requests of five spans each. With SECONDS it then goes on for that long, at 100 a second.
 */
#include <pthread.h>
#include <spur/tracer.h>
#include <stdlib.h>
#include <unistd.h>

SPUR_SPAN_EVENT(server, request, SPUR_INFO, SPUR_U64(id));
SPUR_SPAN_EVENT(server, query, SPUR_INFO);
SPUR_SPAN_EVENT(server, lock, SPUR_INFO);

enum {
    MOST_THREADS = 64,
    SPANS_A_REQUEST = 5,
};

static void serve(uint64_t id)
{
    SPUR_SPAN(server, request, id);
    for (int i = 0; i < 2; i++) {
        SPUR_SPAN(server, query);
        {
            SPUR_SPAN(server, lock);
        }
    }
}

static void *work(void *count)
{
    for (uint64_t id = 0; id < *(const uint64_t *)count; id++)
        serve(id);
    return NULL;
}

int main(int argc, char **argv)
{
    long thread_count = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > MOST_THREADS)
        return 2;
    uint64_t count = strtoull(argv[2], NULL, 10) / SPANS_A_REQUEST / (uint64_t)thread_count;
    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < thread_count; i++)
        if (pthread_create(&threads[i], NULL, work, &count) != 0)
            return 1;
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    for (long left = argc > 3 ? 100 * strtol(argv[3], NULL, 10) : 0; left > 0; left--) {
        serve(count++);
        usleep(10000);
    }
    return 0;
}
