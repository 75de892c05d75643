#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"

enum {
    FIRST_CAPACITY = 16
};

const char hash_seed;

uint64_t hash_bytes(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t hash = hash_word((uintptr_t)&hash_seed + size);
    for (; size > 8; bytes += 8, size -= 8)
        hash = hash_word(hash ^ load_le64(bytes));
    uint64_t tail = 0;
    if (size >= 4)
        tail = (uint64_t)load_le32(bytes) << 32 | load_le32(bytes + size - 4);
    else if (size)
        tail = (uint64_t)bytes[0] << 16 | (uint64_t)bytes[size / 2] << 8 | bytes[size - 1];
    return hash_word(hash_word(hash ^ tail));
}

/* Fewer than 8 bytes, as a little-endian number. */
static ALWAYS_INLINE uint64_t load_few(const uint8_t *bytes, size_t size)
{
    if (size >= 4)
        return load_le32(bytes) | (uint64_t)load_le32(bytes + size - 4) << 8 * (size - 4);
    return size ? bytes[0] | (uint64_t)bytes[size / 2] << 8 * (size / 2) |
                      (uint64_t)bytes[size - 1] << 8 * (size - 1)
                : 0;
}

/* The entry that the key would have, but that a long one is not copied yet. */
static ALWAYS_INLINE struct table_entry entry_for(const void *key, size_t size)
{
    struct table_entry entry = {.size = (uint32_t)size};
    if (size > TABLE_SHORT_KEY_BYTES) {
        entry.long_key = key;
        entry.hash = (uint32_t)hash_bytes(key, size) | 1u << 31;
        return entry;
    }
    /* A copy of any size would make the loads after it wait. */
    const uint8_t *bytes = key;
    entry.words[0] = htole64(size >= 8 ? load_le64(bytes) : load_few(bytes, size));
    entry.words[1] = size > 8 ? htole64(load_le64(bytes + size - 8) >> 8 * (16 - size)) : 0;
    entry.hash = table_hash_pair(entry.words[0], entry.words[1]);
    return entry;
}

static ALWAYS_INLINE bool has_same_key(const struct table_entry *a, const struct table_entry *b)
{
    return a->hash == b->hash && a->size == b->size &&
           (a->size > TABLE_SHORT_KEY_BYTES
                ? memcmp(a->long_key, b->long_key, a->size) == 0
                : a->words[0] == b->words[0] && a->words[1] == b->words[1]);
}

/* Returns the key's entry, or the free one where it belongs. */
static ALWAYS_INLINE struct table_entry *probe(const struct table *table,
                                               const struct table_entry *wanted)
{
    for (size_t at = wanted->hash;; at++) {
        struct table_entry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->hash || has_same_key(entry, wanted))
            return entry;
    }
}

static NOINLINE bool grow(struct table *table)
{
    struct table larger = *table;
    larger.capacity = table->capacity ? table->capacity * 2 : FIRST_CAPACITY;
    larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].hash)
            *probe(&larger, &table->entries[i]) = table->entries[i];
    free(table->entries);
    *table = larger;
    return true;
}

void *table_get(const struct table *table, const void *key, size_t size)
{
    struct table_entry wanted = entry_for(key, size);
    return table->count ? probe(table, &wanted)->value : NULL;
}

static ALWAYS_INLINE void **find_or_add(struct table *table, struct table_entry wanted)
{
    if (!table->capacity && !grow(table))
        return NULL;
    struct table_entry *entry = probe(table, &wanted);
    if (entry->hash)
        return &entry->value;
    if (table->count >= table->capacity / 4 * 3) {
        if (!grow(table))
            return NULL;
        entry = probe(table, &wanted);
    }
    if (wanted.size > TABLE_SHORT_KEY_BYTES &&
        !(wanted.long_key = arena_copy(&table->keys, wanted.long_key, wanted.size)))
        return NULL;
    *entry = wanted;
    table->count++;
    return &entry->value;
}

void **table_slot(struct table *table, const void *key, size_t size)
{
    return size <= UINT32_MAX ? find_or_add(table, entry_for(key, size)) : NULL;
}

void **table_slot_pair(struct table *table, uint64_t first, uint64_t second)
{
    return find_or_add(table, (struct table_entry){.words = {first, second},
                                                   .size = TABLE_SHORT_KEY_BYTES,
                                                   .hash = table_hash_pair(first, second)});
}

bool table_put(struct table *table, const void *key, size_t size, void *value)
{
    void **slot = table_slot(table, key, size);
    if (slot)
        *slot = value;
    return slot != NULL;
}

/* Each later entry of the run moves into the gap, unless that lies before its own place. */
void table_remove(struct table *table, void **slot)
{
    const size_t mask = table->capacity - 1;
    struct table_entry *entries = table->entries;
    size_t gap = (size_t)((char *)slot - (char *)entries) / sizeof *entries;
    for (size_t at = (gap + 1) & mask; entries[at].hash; at = (at + 1) & mask) {
        if (((at - entries[at].hash) & mask) >= ((at - gap) & mask)) {
            entries[gap] = entries[at];
            gap = at;
        }
    }
    entries[gap] = (struct table_entry){0};
    table->count--;
}

void **table_next(const struct table *table, size_t *at)
{
    for (; *at < table->capacity; ++*at)
        if (table->entries[*at].hash)
            return &table->entries[(*at)++].value;
    return NULL;
}

void table_free(struct table *table)
{
    free(table->entries);
    arena_free(&table->keys);
    *table = (struct table){0};
}
