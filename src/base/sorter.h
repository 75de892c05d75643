/* Sorts records of any size in bounded memory: runs of them go to a temporary file, to be merged.
 */
#ifndef SPUR_BASE_SORTER_H
#define SPUR_BASE_SORTER_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

/* They compare member by member. */
struct sort_key {
    uint32_t group;
    uint32_t size; /* of the record; no part of the order */
    int64_t time;
    uint64_t rank;
    uint64_t order;
};

/* A zeroed one is empty and ready. */
struct sorter {
    bool may_use_thread; /* to sort and write one run while the next is added */
    struct spilling *spilling;
    VECTOR(struct sort_key) keys; /* until they are sorted, a size is the record's offset */
    struct buffer records;        /* each after its size */
    VECTOR(uint64_t) run_ends;
    int fd; /* if there are runs */
};

enum {
    SORTER_RUN_BYTES = 8 << 20,
    SORTER_RUN_KEYS = 1 << 18,
};

bool sorter_make_room(struct sorter *sorter, size_t size, struct spur_error *error);

/* Returns where to put a record of key.size bytes, or NULL. */
static ALWAYS_INLINE void *sorter_add(struct sorter *sorter, struct sort_key key,
                                      struct spur_error *error)
{
    struct buffer *records = &sorter->records;
    uint32_t size = key.size;
    size_t room = sizeof size + size + READ_SLACK_BYTES;
    if (UNLIKELY(sorter->keys.count >= MIN(sorter->keys.capacity, (size_t)SORTER_RUN_KEYS) ||
                 records->size + room > MIN(records->capacity, (size_t)SORTER_RUN_BYTES)) &&
        !sorter_make_room(sorter, room, error))
        return NULL;
    key.size = (uint32_t)records->size;
    sorter->keys.items[sorter->keys.count++] = key;
    records->size += sizeof size + size;
    return mempcpy(records->data + key.size, &size, sizeof size);
}

/* After the last record. */
bool sorter_finish(struct sorter *sorter, struct spur_error *error);

void sorter_free(struct sorter *sorter);

/* Any number may read one finished sorter. */
struct sort_cursor {
    const struct sorter *sorter;
    struct sort_run *runs;
    struct sort_run **heap;
    size_t heap_count;
    bool has_begun;
};

/* False without memory. Close it all the same. */
bool sort_cursor_open(struct sort_cursor *cursor, const struct sorter *sorter);

/*
 * Returns 1, 0 at the end, or -1. The record lasts until the next call, is not aligned, and is
 * followed by READ_SLACK_BYTES.
 */
int sort_cursor_next(struct sort_cursor *cursor, struct sort_key *key, const char **record,
                     struct spur_error *error);

void sort_cursor_close(struct sort_cursor *cursor);

#endif
