/* A hash map from byte strings to pointers. A zeroed table is empty and ready. */
#ifndef SPUR_BASE_TABLE_H
#define SPUR_BASE_TABLE_H

#include "base/arena.h"

enum {
    /* A key of up to this size lies in its entry, and so takes no memory once it is removed. */
    TABLE_SHORT_KEY_BYTES = 16
};

struct table_entry {
    union {
        uint64_t words[2]; /* filled up with zeroes */
        const void *long_key;
    };
    uint32_t size;
    uint32_t hash; /* 0 in a free entry */
    void *value;
};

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
 * Returns where the key's value is kept, until the next key is added or removed. A new key is
 * copied, and its value starts as NULL. Returns NULL when memory runs out.
 */
void **table_slot(struct table *table, const void *key, size_t size);

/* Adds or replaces. False when memory runs out. */
bool table_put(struct table *table, const void *key, size_t size, void *value);

/* Removes the key whose value is kept there. */
void table_remove(struct table *table, void **slot);

/* Gives each value in turn, in no order, from an *at of 0. NULL at the end. */
void **table_next(const struct table *table, size_t *at);

/* Leaves the table empty and ready. The values are the caller's to free. */
void table_free(struct table *table);

/* Keys of two words, for hot loops. They are the same keys as those 16 bytes. */

static inline uint64_t hash_word(uint64_t word)
{
    uint128_t product = (uint128_t)word * UINT64_C(0x9E3779B97F4A7C15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Its address varies from run to run, so that input cannot be made to collide. */
extern const char hash_seed;

static inline uint32_t table_hash_pair(uint64_t first, uint64_t second)
{
    return (uint32_t)hash_word(hash_word(first ^ (uintptr_t)&hash_seed) ^ second) | 1u << 31;
}

/* Returns where the value is kept, or NULL if the key is absent. */
static inline void **table_find_pair(const struct table *table, uint64_t first, uint64_t second)
{
    uint32_t hash = table_hash_pair(first, second);
    for (size_t at = hash; table->count; at++) {
        struct table_entry *entry = &table->entries[at & (table->capacity - 1)];
        if (entry->hash == hash && entry->words[0] == first && entry->words[1] == second &&
            entry->size == TABLE_SHORT_KEY_BYTES)
            return &entry->value;
        if (!entry->hash)
            break;
    }
    return NULL;
}

void **table_slot_pair(struct table *table, uint64_t first, uint64_t second);

#endif
