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
    SPAN_TIERS = 22, /* each for durations 8 times those of the one before */
};

struct stored_span {
    int64_t begin_ns;
    uint64_t duration_ns;
    uint32_t name;
    uint16_t row;
    uint8_t level;
    bool is_open; /* then it lasts until the end of the trace */
};

struct span_page {
    struct time_range times;
    uint64_t longest_ns;
    uint64_t offset;
    uint64_t count;
};

/* Set the first two members and zero the rest. */
struct span_store {
    int fd;
    const char *name; /* for messages */
    uint64_t size_bytes;
    uint64_t span_count;
    VECTOR(struct span_page) pages;
    VECTOR(struct stored_span) open_pages[SPAN_TIERS];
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

/* Takes at least the spans that touch the range and are no shorter than least_ns. */
void span_store_extract(const struct span_store *store, struct time_range range, uint64_t least_ns,
                        struct span_extract *extract);

/* Gives them in no order, and frees the extract. It stops when `take` is false. */
bool span_extract_read(struct span_extract *extract,
                       bool (*take)(void *context, const struct stored_span *spans, size_t count),
                       void *context);
void span_extract_free(struct span_extract *extract);

#endif
