/*
 * Two clerks serve a few customers.
 *
 *     cc shop.c $(pkg-config --cflags --libs spur-tracer) -pthread -o shop
 *     spur record -o trace -- ./shop
 *     spur trace
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include <spur/tracer.h>

enum outcome {
    SOLD,
    OUT_OF_STOCK
};

SPUR_LABELS(outcome, SOLD, OUT_OF_STOCK);

SPUR_EVENT(shop, open, SPUR_NOTICE, SPUR_U8(clerks));
SPUR_EVENT(shop, order, SPUR_INFO, SPUR_U32(id), SPUR_STR(item), SPUR_U8(amount));
SPUR_EVENT(shop, stock, SPUR_DEBUG, SPUR_STR(item), SPUR_I32(left));
SPUR_EVENT(shop, reply, SPUR_INFO, SPUR_U32(id), SPUR_ENUM(outcome, outcome), SPUR_F64(price));
SPUR_EVENT(shop, close, SPUR_NOTICE);
SPUR_SPAN_EVENT(shop, fetch, SPUR_DEBUG, SPUR_STR(item));

enum {
    CLERKS = 2,
    ORDERS = 10,
    ITEMS = 3,
};

static struct item {
    const char *name;
    double price;
    atomic_int stock;
} items[ITEMS] = {{"apple", 0.5, 20}, {"bread", 2.25, 4}, {"cheese", 6, 9}};

static atomic_uint orders_taken;

static void fetch(const struct item *item, int amount)
{
    SPUR_SPAN(shop, fetch, item->name);
    usleep(200 * amount);
}

static void serve(unsigned id)
{
    struct item *item = &items[id % ITEMS];
    int amount = 1 + (int)id % 4;
    SPUR_EMIT(shop, order, id, item->name, amount);
    fetch(item, amount);

    int stock = item->stock;
    while (stock >= amount && !atomic_compare_exchange_weak(&item->stock, &stock, stock - amount))
        continue;
    if (stock < amount) {
        SPUR_LOG(SPUR_WARNING, "only %d of %s left", stock, item->name);
        SPUR_EMIT(shop, reply, id, OUT_OF_STOCK, 0);
        return;
    }
    SPUR_EMIT(shop, stock, item->name, stock - amount);
    SPUR_EMIT(shop, reply, id, SOLD, amount * item->price);
}

static void *work(void *unused)
{
    for (unsigned id; (id = ++orders_taken) <= ORDERS;)
        serve(id);
    return unused;
}

int main(void)
{
    SPUR_EMIT(shop, open, CLERKS);
    pthread_t clerks[CLERKS];
    for (int i = 0; i < CLERKS; i++) {
        if (pthread_create(&clerks[i], NULL, work, NULL) != 0) {
            fputs("shop: cannot start a thread\n", stderr);
            return 1;
        }
    }
    for (int i = 0; i < CLERKS; i++)
        pthread_join(clerks[i], NULL);
    SPUR_EMIT(shop, close);
    return 0;
}
