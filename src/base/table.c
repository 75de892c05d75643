#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"

enum {
    FIRST_CAPACITY = 16
};

struct table_entry {
    const void *key; /* NULL in a free entry */
    size_t size;
    uint64_t hash;
    void *value;
};

static uint64_t mix(uint64_t word)
{
    uint128_t product = (uint128_t)word * UINT64_C(0x9E3779B97F4A7C15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    /* An address that varies from run to run, so that input cannot be made to collide. */
    static const char seed;
    uint64_t hash = mix((uintptr_t)&seed + size);
    for (; size > 8; bytes += 8, size -= 8)
        hash = mix(hash ^ load_le64(bytes));
    uint64_t tail = 0;
    if (size >= 4)
        tail = (uint64_t)load_le32(bytes) << 32 | load_le32(bytes + size - 4);
    else if (size)
        tail = (uint64_t)bytes[0] << 16 | (uint64_t)bytes[size / 2] << 8 | bytes[size - 1];
    return mix(mix(hash ^ tail));
}

/* Returns the key's entry, or the free one where it belongs. */
static struct table_entry *probe(const struct table *table, const void *key, size_t size,
                                 uint64_t hash)
{
    for (size_t at = hash;; at++) {
        struct table_entry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->size == size &&
                            (size == 0 || memcmp(entry->key, key, size) == 0)))
            return entry;
    }
}

static bool grow(struct table *table)
{
    struct table larger = *table;
    larger.capacity = table->capacity ? table->capacity * 2 : FIRST_CAPACITY;
    larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < table->capacity; i++) {
        const struct table_entry *entry = &table->entries[i];
        if (entry->key)
            *probe(&larger, entry->key, entry->size, entry->hash) = *entry;
    }
    free(table->entries);
    *table = larger;
    return true;
}

void *table_get(const struct table *table, const void *key, size_t size)
{
    return table->count ? probe(table, key, size, hash_bytes(key, size))->value : NULL;
}

void **table_slot(struct table *table, const void *key, size_t size)
{
    if (!table->capacity && !grow(table))
        return NULL;
    uint64_t hash = hash_bytes(key, size);
    struct table_entry *entry = probe(table, key, size, hash);
    if (entry->key)
        return &entry->value;
    if (table->count >= table->capacity / 4 * 3) {
        if (!grow(table))
            return NULL;
        entry = probe(table, key, size, hash);
    }
    const void *copy = arena_copy(&table->keys, key, size);
    if (!copy)
        return NULL;
    *entry = (struct table_entry){copy, size, hash, NULL};
    table->count++;
    return &entry->value;
}

bool table_put(struct table *table, const void *key, size_t size, void *value)
{
    void **slot = table_slot(table, key, size);
    if (slot)
        *slot = value;
    return slot != NULL;
}

void table_free(struct table *table)
{
    free(table->entries);
    arena_free(&table->keys);
    *table = (struct table){0};
}
