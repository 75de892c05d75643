#include "preload/lttng/tracepoints.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "preload/claims.h"

/* The call sites of one module. */
struct sites {
    struct sites *next;
    struct lttng_ust_tracepoint *const *items;
    int count;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct sites *all_sites;
static struct offer *offers;
static int runs_destructors = 1;

static bool is_for(const struct offer *offer, const struct lttng_ust_tracepoint *site)
{
    return strcmp(offer->event_name, site->event_name) == 0 &&
           strcmp(offer->provider_name, site->provider_name) == 0;
}

/* A probe that takes other arguments would crash. */
static void join(struct lttng_ust_tracepoint *site, struct offer *offer)
{
    if (!site || site->state || !is_for(offer, site))
        return;
    if (strcmp(offer->signature, site->signature) != 0) {
        char reason[256];
        snprintf(reason, sizeof reason,
                 "--lttng: %s:%s is called with other arguments than its provider takes, and is "
                 "left out",
                 site->provider_name, site->event_name);
        spur_hooks_note_missing(reason);
        return;
    }
    __atomic_store_n(&site->probes, offer->probes, __ATOMIC_RELEASE);
    __atomic_store_n(&site->state, 1, __ATOMIC_RELEASE);
}

static void join_all(struct lttng_ust_tracepoint *site)
{
    for (struct offer *offer = offers; offer; offer = offer->next)
        join(site, offer);
}

void spur_lttng_offer(struct offer *offer)
{
    pthread_mutex_lock(&mutex);
    offer->next = offers;
    offers = offer;
    for (const struct sites *sites = all_sites; sites; sites = sites->next)
        for (int i = 0; i < sites->count; i++)
            join(sites->items[i], offer);
    pthread_mutex_unlock(&mutex);
}

/* Another copy of the provider may take over. */
static void part(const struct offer *offer)
{
    for (const struct sites *sites = all_sites; sites; sites = sites->next) {
        for (int i = 0; i < sites->count; i++) {
            struct lttng_ust_tracepoint *site = sites->items[i];
            if (!site || site->probes != offer->probes)
                continue;
            __atomic_store_n(&site->state, 0, __ATOMIC_RELEASE);
            __atomic_store_n(&site->probes, NULL, __ATOMIC_RELEASE);
            join_all(site);
        }
    }
}

void spur_lttng_withdraw(const void *owner)
{
    pthread_mutex_lock(&mutex);
    for (struct offer **link = &offers, *offer; (offer = *link);) {
        if (offer->owner != owner) {
            link = &offer->next;
            continue;
        }
        *link = offer->next;
        part(offer);
    }
    pthread_mutex_unlock(&mutex);
}

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

/* What <lttng/tracepoint.h> looks up */

CLAIM(lttng_ust_tracepoint_module_register);

#define LOOKED_UP(type, name, parameters) \
    EXPORTED type name parameters;        \
    type name parameters

LOOKED_UP(int, lttng_ust_tracepoint_module_register,
          (struct lttng_ust_tracepoint *const *items, int count))
{
    struct sites *sites = malloc(sizeof *sites);
    if (!sites)
        return -1;
    lock();
    *sites = (struct sites){all_sites, items, count};
    all_sites = sites;
    for (int i = 0; i < count; i++)
        join_all(items[i]);
    unlock();
    return 0;
}

LOOKED_UP(int, lttng_ust_tracepoint_module_unregister, (struct lttng_ust_tracepoint *const *items))
{
    lock();
    struct sites **link = &all_sites;
    while (*link && (*link)->items != items)
        link = &(*link)->next;
    struct sites *found = *link;
    if (found)
        *link = found->next;
    unlock();
    free(found);
    return 0;
}

/* No list of probes is ever freed, so readers have nothing to lock. */

LOOKED_UP(void, lttng_ust_tp_rcu_read_lock, (void))
{
}

LOOKED_UP(void, lttng_ust_tp_rcu_read_unlock, (void))
{
}

LOOKED_UP(void *, lttng_ust_tp_rcu_dereference_sym, (void *pointer))
{
    atomic_thread_fence(memory_order_acquire);
    return pointer;
}

LOOKED_UP(void, lttng_ust_tp_disable_destructors, (void))
{
    runs_destructors = 0;
}

LOOKED_UP(int, lttng_ust_tp_get_destructors_state, (void))
{
    return runs_destructors;
}
