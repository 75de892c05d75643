/* The spans that have begun and not ended: a stack for each key. An empty stack takes no memory. */
#ifndef SPUR_QUERY_SPANS_STACKS_H
#define SPUR_QUERY_SPANS_STACKS_H

#include "query/spans/ledger.h"

struct open_begin {
    struct open_begin *next; /* the top of another stack in the same bucket */
    struct open_begin *below;
    uint64_t hash;
    uint64_t name; /* a hash of the span's */
    int64_t time_ns;
    int64_t thread;
    uint64_t position; /* in the ledger */
    uint64_t losses_before;
    uint32_t stream;
    uint32_t key_size;
    char key[];
};

/* A zeroed one is empty and ready. */
struct stacks {
    struct open_begin **buckets;
    size_t bucket_count;
    size_t count; /* of stacks */
};

/* Returns the link to the top of the key's stack, which is NULL if that is empty. It lasts until
 * the next call. NULL without memory. */
struct open_begin **stacks_find(struct stacks *stacks, const struct buffer *key);

/* Returns the new top for the caller to fill, or NULL. */
struct open_begin *stacks_push(struct stacks *stacks, struct open_begin **link,
                               const struct buffer *key);

/* Frees the top. False if that emptied the stack, and the link now leads to another. */
bool stacks_pop(struct stacks *stacks, struct open_begin **link);

/* Returns how many of the begins that were left lay between the two times. */
uint64_t stacks_free(struct stacks *stacks, int64_t from_ns, int64_t to_ns);

#endif
