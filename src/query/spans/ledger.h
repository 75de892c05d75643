/*
 * What became of each record of a span, stream by stream and in each stream's own order. One pass
 * writes it and later ones read it, so that a span can be shown at its start however long it lasts.
 * What does not fit a fixed budget of memory goes to a temporary file.
 */
#ifndef SPUR_QUERY_SPANS_LEDGER_H
#define SPUR_QUERY_SPANS_LEDGER_H

#include "base/buffer.h"
#include "base/error.h"

#define NOT_PAIRED UINT64_MAX

struct ledger_entry {
    uint64_t duration_ns; /* or NOT_PAIRED */
    int64_t thread;       /* where only the scheduler's events tell it; else -1 */
};

/* Zero it first. */
struct ledger {
    struct ledger_stream *streams;
    size_t stream_count;
    size_t held_pages;
    uint64_t file_pages;
    int fd; /* open if file_pages is not 0 */
};

/* For one stream, on one thread. Set the stream and zero the rest. */
struct ledger_cursor {
    size_t stream;
    uint64_t position;
    const struct ledger_entry *page;
    struct ledger_entry *loaded;
};

bool ledger_init(struct ledger *ledger, size_t stream_count);
void ledger_free(struct ledger *ledger);

bool ledger_add(struct ledger *ledger, size_t stream, struct ledger_entry entry, uint64_t *position,
                struct spur_error *error);
bool ledger_amend(struct ledger *ledger, size_t stream, uint64_t position,
                  struct ledger_entry entry, struct spur_error *error);

uint64_t ledger_count(const struct ledger *ledger, size_t stream);

/* Past the end, as for a file that has grown, nothing is paired. */
bool ledger_next(const struct ledger *ledger, struct ledger_cursor *cursor,
                 struct ledger_entry *entry, struct spur_error *error);
void ledger_cursor_free(struct ledger_cursor *cursor);

#endif
