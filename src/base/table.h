/* A hash map from byte strings to pointers. A zeroed table is empty and ready. */
#ifndef SPUR_BASE_TABLE_H
#define SPUR_BASE_TABLE_H

#include "base/arena.h"

struct table {
    struct table_entry *entries;
    size_t capacity; /* a power of two, or 0 */
    size_t count;
    struct arena keys;
};

/* It differs from run to run. */
uint64_t hash_bytes(const void *data, size_t size);

/* Returns NULL if the key is absent. */
void *table_get(const struct table *table, const void *key, size_t size);

/*
 * Returns where the key's value is kept, until the next key is added. A new key is copied, and its
 * value starts as NULL. Returns NULL when memory runs out.
 */
void **table_slot(struct table *table, const void *key, size_t size);

/* Adds or replaces. False when memory runs out. */
bool table_put(struct table *table, const void *key, size_t size, void *value);

/* Leaves the table empty and ready. The values are the caller's to free. */
void table_free(struct table *table);

#endif
