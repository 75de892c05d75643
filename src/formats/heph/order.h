/*
 * Heph writes a span when it ends, so a file is not in start order. Small keys are sorted instead
 * of the events, in memory a million at a time, and through a temporary file beyond that.
 */
#ifndef SPUR_FORMATS_HEPH_ORDER_H
#define SPUR_FORMATS_HEPH_ORDER_H

#include "base/buffer.h"
#include "base/error.h"

struct heph_key {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint32_t size_bytes; /* of the packet, or 0 for a loss */
    uint32_t lost;       /* by a counter; 0 for a loss that an option tells */
};

/* Zero it first. */
struct key_store {
    VECTOR(struct heph_key) keys; /* the last run; all before it are full, and in the file */
    size_t spilled_runs;
    int fd;
};

bool key_store_add(struct key_store *store, struct heph_key key, struct spur_error *error);
bool key_store_finish(struct key_store *store, struct spur_error *error);
void key_store_free(struct key_store *store);

/* Gives the keys by start; on a tie, the longer first; then in file order. */
struct key_cursor {
    const struct key_store *store;
    struct key_run *runs; /* a heap */
    size_t run_count;
    struct heph_key *buffers;
    bool is_started;
};

/* False without memory. Close it all the same. */
bool key_cursor_open(struct key_cursor *cursor, const struct key_store *store);

/* Returns 1, 0 at the end, or -1 with errno. */
int key_cursor_next(struct key_cursor *cursor, struct heph_key *key);
void key_cursor_close(struct key_cursor *cursor);

#endif
