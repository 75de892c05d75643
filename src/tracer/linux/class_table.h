/*
 * Event classes in shared memory. Equal classes get the same ID, whoever adds them.
 *
 * It takes no lock, so it is safe in signal handlers and a process may stop or die at any step:
 *
 *   1. Search the class's bucket. If the class is there, go to 4.
 *   2. Take an ID and some of `data`, and write the entry.
 *   3. Link it into the bucket by compare-and-swap. If another came first, go to 1.
 *   4. Store its offset in `offsets`, which is where readers find it. Only now is the ID used.
 *
 * So some IDs never get a class. Nothing in the table is taken on trust.
 */
#ifndef SPUR_TRACER_LINUX_CLASS_TABLE_H
#define SPUR_TRACER_LINUX_CLASS_TABLE_H

#include "tracer/core/classes.h"
#include "tracer/linux/memory.h"
#include "tracer/linux/system.h"

enum {
    NO_CLASS = 0,
    CLASS_TABLE_IDS = 1 << 16,
    CLASS_TABLE_BUCKETS = 2048,
    CLASS_TABLE_BYTES = 8 << 20,
    /* A mapping may hide this much at the end of `data`. It is shown as it comes into use. */
    CLASS_TABLE_HIDDEN_BYTES = CLASS_TABLE_BYTES - (128 << 10),
};

/* It is followed by what spur_class_encode() wrote. */
struct class_entry {
    uint32_t size_bytes; /* of what follows */
    uint32_t id;
    uint32_t next;               /* an offset, or 0 */
    _Atomic uint32_t conditions; /* see conditions.h */
};

/* A zeroed one is empty. All but `data` must have memory behind it. */
struct class_table {
    _Atomic uint32_t last_id;
    _Atomic uint32_t used_bytes;
    _Atomic uint32_t populated_bytes; /* CLASS_TABLE_BYTES where memory cannot run out */
    _Atomic uint32_t buckets[CLASS_TABLE_BUCKETS];
    _Atomic uint32_t offsets[CLASS_TABLE_IDS];
    _Alignas(8) char data[CLASS_TABLE_BYTES];
};

/* Returns the offset in `data` of new space, aligned to 8 bytes, or 0. May change errno. */
uint32_t spur_class_table_allocate(struct class_table *table, size_t size_bytes);

/* Returns how much of `data` may be read: all that is in use. May change errno. */
uint32_t spur_class_table_reach(struct class_table *table);

/* Returns NO_CLASS if there is no room. May change errno. */
uint32_t spur_class_table_add(struct class_table *table, const char *data, size_t size_bytes);

/* For the recorder: readers get this class from now on, and adders still find the old one. */
bool spur_class_table_replace(struct class_table *table, uint32_t id,
                              const struct class_description *class);

/*
 * Returns NULL if that ID has no class yet. *size_bytes has been checked, and may be 0. May change
 * errno.
 */
struct class_entry *spur_class_table_find(struct class_table *table, uint32_t id,
                                          size_t *size_bytes);

static inline uint32_t class_table_last_id(const struct class_table *table)
{
    uint32_t id = table->last_id;
    return id < CLASS_TABLE_IDS ? id : CLASS_TABLE_IDS - 1;
}

/*
 * Decodes a copy, which cannot change once it is checked, and returns it for the caller to free.
 * Fails with ENOENT if there is no such class yet, EPROTO for damage, or ENOMEM.
 */
char *spur_class_table_read(struct class_table *table, uint32_t id,
                            struct class_description *class);

#endif
