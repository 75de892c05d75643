#include "query/spans/span_index.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"

enum {
    PAGE_BYTES = PAGE_ENTRIES * sizeof(struct index_entry),
    MOST_HELD_PAGES = (32 << 20) / PAGE_BYTES,
    MOST_HELD_DETAILS_BYTES = 32 << 20,
    PAGE_FILE = 0,
    DETAILS_FILE = 1,
};

struct held_page {
    size_t stream;
    size_t page;
};

bool span_index_init(struct span_index *index, size_t stream_count)
{
    index->streams = calloc(stream_count + 1, sizeof *index->streams);
    index->stream_count = index->streams ? stream_count : 0;
    return index->streams != NULL;
}

void span_index_free(struct span_index *index)
{
    for (struct indexed_stream *stream = index->streams;
         index->streams && stream < index->streams + index->stream_count; stream++) {
        for (size_t i = 0; i < stream->pages.count; i++)
            free(stream->pages.items[i].entries);
        VECTOR_FREE(&stream->pages);
        VECTOR_FREE(&stream->part_starts);
    }
    free(index->streams);
    VECTOR_FREE(&index->held);
    buffer_free(&index->details);
    for (size_t i = 0; i < COUNT_OF(index->fds); i++)
        if (index->fds[i])
            close(index->fds[i] - 1);
    *index = (struct span_index){0};
}

/* Writing */

static bool write_at(struct span_index *index, int file, const void *data, size_t size,
                     uint64_t offset, struct spur_error *error)
{
    if (!index->fds[file] && !(index->fds[file] = file_open_temporary(error) + 1))
        return false;
    errno = ENOSPC; /* the cause of a short write */
    return pwrite(index->fds[file] - 1, data, size, (off_t)offset) == (ssize_t)size ||
           fail_errno(error,
                      "cannot keep the spans in a temporary file; set TMPDIR to a place with room");
}

bool span_index_begin_part(struct span_index *index, size_t stream, size_t part)
{
    struct indexed_stream *list = &index->streams[stream];
    list->first_part = list->part_starts.count ? list->first_part : part;
    return VECTOR_PUSH(&list->part_starts, list->count);
}

/* The page that has been full for longest is the least likely to have a span that is still open. */
static bool hold_full_page(struct span_index *index, struct held_page full,
                           struct spur_error *error)
{
    if (index->held.count < MOST_HELD_PAGES)
        return VECTOR_PUSH(&index->held, full) || fail_memory(error);
    struct held_page *oldest = &index->held.items[index->oldest++ % MOST_HELD_PAGES];
    struct index_page *page = &index->streams[oldest->stream].pages.items[oldest->page];
    page->offset = index->file_pages++ * PAGE_BYTES;
    if (!write_at(index, PAGE_FILE, page->entries, PAGE_BYTES, page->offset, error))
        return false;
    free(page->entries);
    page->entries = NULL;
    *oldest = full;
    return true;
}

bool span_index_start_page(struct span_index *index, size_t stream, struct spur_error *error)
{
    struct indexed_stream *list = &index->streams[stream];
    if (list->pages.count &&
        !hold_full_page(index, (struct held_page){stream, list->pages.count - 1}, error))
        return false;
    struct index_page page = {malloc(PAGE_BYTES), 0};
    if (page.entries && VECTOR_PUSH(&list->pages, page))
        return true;
    free(page.entries);
    return fail_memory(error);
}

bool span_index_amend_in_file(struct span_index *index, const struct index_page *page,
                              uint64_t position, struct index_entry entry, struct spur_error *error)
{
    return write_at(index, PAGE_FILE, &entry, sizeof entry,
                    page->offset + position % PAGE_ENTRIES * sizeof entry, error);
}

uint64_t span_index_add_details(struct span_index *index, const struct span_details *details,
                                const void *values, struct spur_error *error)
{
    struct buffer *held = &index->details;
    if (held->size >= MOST_HELD_DETAILS_BYTES) {
        if (!write_at(index, DETAILS_FILE, held->data, held->size, index->details_in_file, error))
            return 0;
        index->details_in_file += held->size;
        held->size = 0;
    }
    uint64_t place = 1 + index->details_in_file + held->size;
    buffer_append(held, details, sizeof *details);
    if (details->size_bytes)
        buffer_append(held, values, details->size_bytes);
    return !held->failed || fail_memory(error) ? place : 0;
}

/* Reading */

bool span_index_seek(const struct span_index *index, struct index_cursor *cursor, size_t stream,
                     size_t part)
{
    *cursor = (struct index_cursor){.stream = stream, .loaded = cursor->loaded};
    const struct indexed_stream *list =
        stream < index->stream_count ? &index->streams[stream] : NULL;
    if (!list || part - list->first_part >= list->part_starts.count)
        return false;
    size_t at = part - list->first_part;
    cursor->position = list->part_starts.items[at];
    cursor->end = at + 1 < list->part_starts.count ? list->part_starts.items[at + 1] : list->count;
    return true;
}

bool span_index_turn_page(const struct span_index *index, struct index_cursor *cursor)
{
    const struct index_page *page =
        &index->streams[cursor->stream].pages.items[cursor->position / PAGE_ENTRIES];
    if ((cursor->page = page->entries))
        return true;
    if (!cursor->loaded && !(cursor->loaded = malloc(PAGE_BYTES)))
        return false;
    cursor->page = cursor->loaded;
    return file_read_at(index->fds[PAGE_FILE] - 1, cursor->loaded, PAGE_BYTES, page->offset) ==
           PAGE_BYTES;
}

static bool read_details(const struct span_index *index, uint64_t offset, void *out, size_t size)
{
    if (offset < index->details_in_file)
        return file_read_at(index->fds[DETAILS_FILE] - 1, out, size, offset) == (ssize_t)size;
    memcpy(out, index->details.data + (offset - index->details_in_file), size);
    return true;
}

struct span_details *span_index_details(const struct span_index *index, uint64_t place,
                                        struct arena *arena)
{
    struct span_details head;
    if (!read_details(index, place - 1, &head, sizeof head))
        return NULL;
    size_t size = sizeof head + head.size_bytes;
    struct span_details *details = arena_take(arena, size + READ_SLACK_BYTES);
    return details && read_details(index, place - 1, details, size) ? details : NULL;
}

void index_cursor_free(struct index_cursor *cursor)
{
    free(cursor->loaded);
    cursor->loaded = NULL;
}
