/*
 * What became of each record of a span, stream by stream and in each stream's own order. One pass
 * writes it and later ones read it, part by part and on any thread. So a span can be shown at its
 * start, however long it lasts. What does not fit a fixed budget of memory goes to a temporary
 * file.
 */
#ifndef SPUR_QUERY_SPANS_SPAN_INDEX_H
#define SPUR_QUERY_SPANS_SPAN_INDEX_H

#include "model/derivation.h"
#include "model/source.h"

struct index_entry {
    /* The duration, or the doubt. With has_details, the place of the latest of those. */
    uint64_t value;
    uint32_t track;
    uint32_t end_track : 27;
    uint32_t fate : 3;
    uint32_t has_details : 1;
    uint32_t nests : 1;
};

/* For a span that keeps values of its end, or one of several that have the same begin. */
struct span_details {
    uint64_t duration_ns;
    uint64_t earlier; /* the place of another span's, or 0 */
    uint32_t end_track;
    uint32_t size_bytes; /* of the end's values, which follow */
};

enum {
    PAGE_ENTRIES = 1024
};

struct index_page {
    struct index_entry *entries; /* NULL once it is in the file */
    uint64_t offset;
};

struct indexed_stream {
    VECTOR(struct index_page) pages;
    uint64_t count;
    size_t first_part;
    VECTOR(uint64_t) part_starts;
};

/* Zero it first. */
struct span_index {
    struct indexed_stream *streams;
    size_t stream_count;
    VECTOR(struct held_page) held; /* a ring, once it is full */
    size_t oldest;
    struct buffer details; /* those that are not in the file yet */
    uint64_t details_in_file;
    uint64_t file_pages;
    int fds[2]; /* of pages and of details; each 1 more than it is, or 0 */
};

bool span_index_init(struct span_index *index, size_t stream_count);
void span_index_free(struct span_index *index);

/* Writing, on one thread at a time */

/* The entries that follow are that part's. Parts come in order. False without memory. */
bool span_index_begin_part(struct span_index *index, size_t stream, size_t part);

bool span_index_start_page(struct span_index *index, size_t stream, struct spur_error *error);
bool span_index_amend_in_file(struct span_index *index, const struct index_page *page,
                              uint64_t position, struct index_entry entry,
                              struct spur_error *error);

static ALWAYS_INLINE bool span_index_add(struct span_index *index, size_t stream,
                                         struct index_entry entry, uint64_t *position,
                                         struct spur_error *error)
{
    struct indexed_stream *list = &index->streams[stream];
    if (UNLIKELY(list->count % PAGE_ENTRIES == 0) && !span_index_start_page(index, stream, error))
        return false;
    uint64_t at = *position = list->count++;
    list->pages.items[at / PAGE_ENTRIES].entries[at % PAGE_ENTRIES] = entry;
    return true;
}

static ALWAYS_INLINE bool span_index_amend(struct span_index *index, size_t stream,
                                           uint64_t position, struct index_entry entry,
                                           struct spur_error *error)
{
    const struct index_page *page = &index->streams[stream].pages.items[position / PAGE_ENTRIES];
    if (UNLIKELY(!page->entries))
        return span_index_amend_in_file(index, page, position, entry, error);
    page->entries[position % PAGE_ENTRIES] = entry;
    return true;
}

/* Returns their place, or 0. */
uint64_t span_index_add_details(struct span_index *index, const struct span_details *details,
                                const void *values, struct spur_error *error);

/* Reading */

/* For one thread. Zero it first. */
struct index_cursor {
    size_t stream;
    uint64_t position;
    uint64_t end;
    const struct index_entry *page; /* or NULL */
    struct index_entry *loaded;
};

/* Returns whether the index has the part. If not, all its entries read as zeroes. */
bool span_index_seek(const struct span_index *index, struct index_cursor *cursor, size_t stream,
                     size_t part);

/* These three fail for want of memory, or if the temporary file does. */
bool span_index_turn_page(const struct span_index *index, struct index_cursor *cursor);

static ALWAYS_INLINE bool span_index_next(const struct span_index *index,
                                          struct index_cursor *cursor, struct index_entry *entry)
{
    bool has_more = cursor->position != cursor->end;
    if (UNLIKELY(!cursor->page || cursor->position % PAGE_ENTRIES == 0) && has_more &&
        !span_index_turn_page(index, cursor))
        return false;
    *entry = has_more ? cursor->page[cursor->position++ % PAGE_ENTRIES] : (struct index_entry){0};
    return true;
}

/* The details are copied into the arena, with their values. */
struct span_details *span_index_details(const struct span_index *index, uint64_t place,
                                        struct arena *arena);

void index_cursor_free(struct index_cursor *cursor);

#endif
