/* Sorts records of any size in bounded memory: runs of them go to a temporary file, to be merged.
 */
#ifndef SPUR_BASE_SORTER_H
#define SPUR_BASE_SORTER_H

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
    VECTOR(struct sort_key) keys; /* until they are sorted, a size is the record's offset */
    struct buffer records;        /* each after its size */
    VECTOR(uint64_t) run_ends;
    int fd; /* if there are runs */
};

/* Returns where to put a record of key.size bytes, or NULL. */
void *sorter_add(struct sorter *sorter, struct sort_key key, struct spur_error *error);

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
