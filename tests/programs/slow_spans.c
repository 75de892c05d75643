/* Requests, of which some are slow. */
#include <pthread.h>

#include "scenario.h"

SPUR_SPAN_EVENT(web, request, SPUR_INFO, SPUR_U32(id), SPUR_STR(path));

enum {
    SLOW_US = 300 * 1000,
    SLOW_ID = 5000,
};

static void serve_fast(uint32_t from, uint32_t to)
{
    for (uint32_t id = from; id < to; id++) {
        SPUR_SPAN(web, request, id, "/fast");
    }
}

/* So many events come during the slow one. It stops after each, so that the test can look. */
static void slow(long events_within, long slow_count)
{
    serve_fast(0, 100);
    for (long i = 0; i < slow_count; i++) {
        char path[] = "/slow";
        {
            SPUR_SPAN(web, request, SLOW_ID + i, path);
            path[1] = 'X';
            emit_counts(0, 0, events_within / 2);
            meet_test();
            emit_counts(0, 0, events_within / 2);
            usleep(SLOW_US);
        }
        meet_test();
    }
    serve_fast(100, 200);
}

static void *end_elsewhere(void *span)
{
    usleep(SLOW_US);
    SPUR_SPAN_END(*(struct spur_span *)span);
    return NULL;
}

/* So many spans never end, and the slow one ends on another thread. */
static void crowded(long open_count, long unused)
{
    (void)unused;
    for (long i = 0; i < open_count; i++)
        (void)SPUR_SPAN_BEGIN(web, request, 1 + i, i, "/never");
    struct spur_span span = SPUR_SPAN_BEGIN(web, request, UINT32_MAX, SLOW_ID, "/slow");
    emit_counts(0, 0, 50000);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, end_elsewhere, &span) == 0);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"slow", slow}, {"crowded", crowded}, {0}};
    return run_scenario(scenarios, argc, argv);
}
