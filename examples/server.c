/*
 * A server with a few slow requests. Those for /price need a lock, which another thread holds while
 * it waits for new prices. With -DFIXED, that thread takes the lock only after its wait.
 *
 *     cc -O2 server.c $(pkg-config --cflags --libs spur-tracer) -pthread -o server
 *     spur record -o trace -- ./server
 *     spur why trace
 */
#define _GNU_SOURCE 1
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include <spur/tracer.h>

/* How many rows a query reads. A build with more stands for a change that slows the server. */
#ifndef ROWS
#define ROWS 20000
#endif

SPUR_SPAN_EVENT(shop, request, SPUR_INFO, SPUR_U32(id), SPUR_STR(path));
SPUR_SPAN_EVENT(db, query, SPUR_DEBUG, SPUR_U32(rows));
SPUR_SPAN_EVENT(prices, lookup, SPUR_DEBUG);
SPUR_SPAN_EVENT(prices, refresh, SPUR_INFO);

enum {
    REQUESTS = 400,
    REQUESTS_PER_REFRESH = 100,
    REFRESH_US = 30000,
    IDLE_US = 100,
};

static pthread_mutex_t prices_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool prices_are_stale, closing;

/* It stands for a call to another service. */
static void fetch_prices(void)
{
    usleep(REFRESH_US);
}

static void refresh_prices(void)
{
    SPUR_SPAN(prices, refresh);
#ifdef FIXED
    fetch_prices();
    pthread_mutex_lock(&prices_lock);
#else
    pthread_mutex_lock(&prices_lock);
    fetch_prices();
#endif
    pthread_mutex_unlock(&prices_lock);
}

static void *keep_prices_fresh(void *unused)
{
    pthread_setname_np(pthread_self(), "refresher");
    while (!closing) {
        if (atomic_exchange(&prices_are_stale, false))
            refresh_prices();
        usleep(10 * IDLE_US);
    }
    return unused;
}

static void look_up_price(void)
{
    SPUR_SPAN(prices, lookup);
    pthread_mutex_lock(&prices_lock);
    pthread_mutex_unlock(&prices_lock);
}

static void query(unsigned rows)
{
    SPUR_SPAN(db, query, rows);
    for (volatile unsigned row = 0; row < rows; row++)
        continue;
}

static void serve(unsigned id)
{
    static const char *const paths[] = {"/price", "/", "/cart", "/search"};
    SPUR_SPAN(shop, request, id, paths[id % 4]);
    query(ROWS);
    if (id % 4 == 0)
        look_up_price();
}

int main(void)
{
    pthread_t refresher;
    if (pthread_create(&refresher, NULL, keep_prices_fresh, NULL) != 0) {
        fputs("server: cannot start a thread\n", stderr);
        return 1;
    }
    for (unsigned id = 0; id < REQUESTS; id++) {
        if (id % REQUESTS_PER_REFRESH == REQUESTS_PER_REFRESH / 2)
            prices_are_stale = true;
        serve(id);
        usleep(IDLE_US);
    }
    closing = true;
    pthread_join(refresher, NULL);
    return 0;
}
