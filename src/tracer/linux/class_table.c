#include "tracer/linux/class_table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Keeps an offset from being 0. */
    FIRST_OFFSET = 8,
    POPULATING_STEP_BYTES = 64 << 10,
    SHOWN_BYTES = CLASS_TABLE_BYTES - CLASS_TABLE_HIDDEN_BYTES,
};

/* Showing the same again costs a system call, which spares each process a record of its own. */
static bool show_to(struct class_table *table, uint32_t end_bytes)
{
    return end_bytes <= SHOWN_BYTES || spur_show(table->data, end_bytes);
}

uint32_t spur_class_table_reach(struct class_table *table)
{
    uint64_t end_bytes = (uint64_t)FIRST_OFFSET + table->used_bytes;
    return end_bytes > SHOWN_BYTES && end_bytes <= CLASS_TABLE_BYTES && show_to(table, end_bytes)
               ? end_bytes
               : SHOWN_BYTES;
}

static bool populate_to(struct class_table *table, uint32_t end_bytes)
{
    uint32_t begin_bytes = table->populated_bytes;
    end_bytes += -end_bytes % POPULATING_STEP_BYTES;
    if (!show_to(table, end_bytes))
        return false;
    if (end_bytes <= begin_bytes)
        return true;
    if (!spur_populate(table->data + begin_bytes, end_bytes - begin_bytes))
        return false;
    atomic_compare_exchange_strong(&table->populated_bytes, &begin_bytes, end_bytes);
    return true;
}

uint32_t spur_class_table_allocate(struct class_table *table, size_t size_bytes)
{
    uint32_t used_bytes = table->used_bytes;
    size_bytes += -size_bytes % 8;
    do {
        uint64_t end_bytes = (uint64_t)FIRST_OFFSET + used_bytes + size_bytes;
        if (used_bytes % 8 || end_bytes > CLASS_TABLE_BYTES || !populate_to(table, end_bytes))
            return 0;
    } while (
        !atomic_compare_exchange_weak(&table->used_bytes, &used_bytes, used_bytes + size_bytes));
    return FIRST_OFFSET + used_bytes;
}

static struct class_entry *entry_at(struct class_table *table, uint32_t offset)
{
    return (struct class_entry *)(table->data + offset);
}

/* Whether an entry and that much after it lie within reach. */
static bool fits(uint32_t offset, size_t size_bytes, uint32_t reach_bytes)
{
    return offset && offset % 8 == 0 &&
           (uint64_t)offset + sizeof(struct class_entry) + size_bytes <= reach_bytes;
}

static uint32_t search(struct class_table *table, uint32_t offset, const char *data,
                       size_t size_bytes)
{
    uint32_t reach_bytes = spur_class_table_reach(table);
    for (int left = CLASS_TABLE_IDS; left && fits(offset, 0, reach_bytes); left--) {
        const struct class_entry *entry = entry_at(table, offset);
        if (entry->size_bytes == size_bytes && fits(offset, size_bytes, reach_bytes) &&
            memcmp(entry + 1, data, size_bytes) == 0)
            return offset;
        offset = entry->next;
    }
    return 0;
}

static uint32_t write_entry(struct class_table *table, const char *data, size_t size_bytes)
{
    uint32_t offset =
        table->last_id < CLASS_TABLE_IDS - 1
            ? spur_class_table_allocate(table, sizeof(struct class_entry) + size_bytes)
            : 0;
    if (offset) {
        struct class_entry *entry = entry_at(table, offset);
        entry->size_bytes = size_bytes;
        entry->id = ++table->last_id;
        memcpy(entry + 1, data, size_bytes);
    }
    return offset;
}

static uint32_t publish(struct class_table *table, uint32_t offset)
{
    uint32_t id = entry_at(table, offset)->id;
    if (id >= CLASS_TABLE_IDS)
        return NO_CLASS;
    /* Pairs with the load in spur_class_table_find(). */
    atomic_compare_exchange_strong(&table->offsets[id], &(uint32_t){0}, offset);
    return id;
}

uint32_t spur_class_table_add(struct class_table *table, const char *data, size_t size_bytes)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < size_bytes; i++)
        hash = hash * 31 + (unsigned char)data[i];
    _Atomic uint32_t *bucket = &table->buckets[(hash ^ hash >> 16) % CLASS_TABLE_BUCKETS];
    for (uint32_t first = *bucket, own = 0;;) {
        uint32_t known = search(table, first, data, size_bytes);
        if (known)
            return publish(table, known);
        if (!own && !(own = write_entry(table, data, size_bytes)))
            return NO_CLASS;
        entry_at(table, own)->next = first;
        if (atomic_compare_exchange_strong(bucket, &first, own))
            return publish(table, own);
    }
}

bool spur_class_table_replace(struct class_table *table, uint32_t id,
                              const struct class_description *class)
{
    size_t size_bytes = spur_class_encode(class, NULL);
    uint32_t offset = spur_class_table_allocate(table, sizeof(struct class_entry) + size_bytes);
    if (!offset)
        return false;
    struct class_entry *entry = entry_at(table, offset);
    *entry = (struct class_entry){.size_bytes = size_bytes, .id = id};
    spur_class_encode(class, (char *)(entry + 1));
    table->offsets[id] = offset;
    spur_futex_wake_all(&table->offsets[id]);
    return true;
}

struct class_entry *spur_class_table_find(struct class_table *table, uint32_t id,
                                          size_t *size_bytes)
{
    uint32_t offset = id != NO_CLASS && id < CLASS_TABLE_IDS ? table->offsets[id] : 0;
    if (!offset)
        return NULL;
    uint32_t reach_bytes = spur_class_table_reach(table);
    if (fits(offset, 0, reach_bytes)) {
        *size_bytes = *(volatile uint32_t *)&entry_at(table, offset)->size_bytes;
        if (fits(offset, *size_bytes, reach_bytes))
            return entry_at(table, offset);
    }
    *size_bytes = 0;
    return entry_at(table, FIRST_OFFSET);
}

char *spur_class_table_read(struct class_table *table, uint32_t id, struct class_description *class)
{
    size_t size_bytes = 0;
    const struct class_entry *entry = spur_class_table_find(table, id, &size_bytes);
    errno = ENOENT;
    size_t fields_offset = size_bytes + -size_bytes % _Alignof(struct spur_site_field);
    char *copy = entry ? malloc(fields_offset + CLASS_MOST_FIELDS * sizeof *class->fields) : NULL;
    if (!copy)
        return NULL;
    class->fields = (struct spur_site_field *)(copy + fields_offset);
    if (spur_class_decode(memcpy(copy, entry + 1, size_bytes), size_bytes, class))
        return copy;
    free(copy);
    errno = EPROTO;
    return NULL;
}
