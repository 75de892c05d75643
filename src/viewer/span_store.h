/*
 * All spans of a trace, in pages of a file. A page holds spans of like duration, so a wide view
 * finds the long ones without reading the short, and a narrow view finds those that began long
 * before it.
 */
#ifndef SPUR_VIEWER_SPAN_STORE_H
#define SPUR_VIEWER_SPAN_STORE_H

#include "model/source.h"

enum {
    PAGE_SPANS = 1024,
    NO_ROW = UINT16_MAX,
    SPAN_TIERS = 22, /* each for durations 8 times those of the one before */
};

struct __attribute__((packed, aligned(4))) stored_span {
    int64_t begin_ns;
    uint64_t duration_ns;
    uint32_t name; /* in the roster */
    uint16_t row;
    /*
     * The rows of the threads that began and ended it, or NO_ROW. A CPU's stay has the thread that
     * ran, and a wait was ended by the thread that woke it.
     */
    uint16_t begin_row, end_row;
    uint8_t lane;
    bool is_open : 1;    /* it has no end, and lasts until it was seen to be left */
    bool is_minor : 1;   /* see why_passes_over() */
    bool is_in_grid : 1; /* since it is short */
};

/* Stays and the states of threads are kept apart, since no figure needs them. */
enum stored_kinds {
    STORED_SPANS = 1,
    STORED_STATES = 2,
    STORED_ALL = 3,
};

struct span_page {
    struct time_range times;
    uint64_t longest_ns; /* UINT64_MAX if some span is not in the grid */
    uint64_t offset;
    uint32_t count;
    uint32_t kind;
};

/* Set the first two members and zero the rest. */
struct span_store {
    int fd;
    const char *name; /* for messages */
    uint64_t size_bytes;
    VECTOR(struct span_page) pages;
    VECTOR(struct stored_span) open_pages[2 * SPAN_TIERS];
};

static inline int64_t span_end(const struct stored_span *span)
{
    return (int64_t)MIN((int128_t)span->begin_ns + span->duration_ns, (int128_t)INT64_MAX);
}

bool span_store_add(struct span_store *store, const struct stored_span *span,
                    struct spur_error *error);
bool span_store_flush(struct span_store *store, struct spur_error *error);
void span_store_free(struct span_store *store);

/* What a reading needs of the store, so that this can grow meanwhile. Zero it first. */
struct span_extract {
    int fd;
    VECTOR(struct span_page) pages;
    VECTOR(struct stored_span) spans;
    uint64_t most_count; /* of spans in those */
    bool failed;
};

struct span_wish {
    struct time_range range;
    uint64_t least_ns; /* those that are not in the grid come whatever their length */
    enum stored_kinds kinds;
};

/* Takes at least the spans that touch the range and are as wished. */
void span_store_extract(const struct span_store *store, struct span_wish wish,
                        struct span_extract *extract);

/* Gives them in no order, and frees the extract. It stops when `take` is false. */
bool span_extract_read(struct span_extract *extract,
                       bool (*take)(void *context, const struct stored_span *spans, size_t count),
                       void *context);
void span_extract_free(struct span_extract *extract);

#endif
