#include "query/spans/ledger.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"

enum {
    PAGE_ENTRIES = 256,
    PAGE_BYTES = PAGE_ENTRIES * sizeof(struct ledger_entry),
    MOST_HELD_PAGES = (32 << 20) / PAGE_BYTES,
};

struct page {
    struct ledger_entry *entries; /* NULL once it is in the file */
    uint64_t offset;
};

struct ledger_stream {
    VECTOR(struct page) pages;
    uint64_t count;
};

bool ledger_init(struct ledger *ledger, size_t stream_count)
{
    ledger->streams = calloc(stream_count + 1, sizeof *ledger->streams);
    ledger->stream_count = ledger->streams ? stream_count : 0;
    return ledger->streams != NULL;
}

void ledger_free(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->stream_count; i++) {
        for (size_t j = 0; j < ledger->streams[i].pages.count; j++)
            free(ledger->streams[i].pages.items[j].entries);
        VECTOR_FREE(&ledger->streams[i].pages);
    }
    free(ledger->streams);
    if (ledger->file_pages)
        close(ledger->fd);
}

static bool write_at(const struct ledger *ledger, const void *data, size_t size, uint64_t offset,
                     struct spur_error *error)
{
    errno = ENOSPC; /* the cause of a short write */
    return pwrite(ledger->fd, data, size, (off_t)offset) == (ssize_t)size ||
           fail_errno(error,
                      "cannot keep the spans in a temporary file; set TMPDIR to a place with room");
}

static bool start_page(struct ledger *ledger, struct ledger_stream *stream,
                       struct spur_error *error)
{
    if (stream->pages.count && ledger->held_pages >= MOST_HELD_PAGES) {
        struct page *full = &stream->pages.items[stream->pages.count - 1];
        if (ledger->file_pages == 0 && (ledger->fd = file_open_temporary(error)) < 0)
            return false;
        full->offset = ledger->file_pages++ * PAGE_BYTES;
        if (!write_at(ledger, full->entries, PAGE_BYTES, full->offset, error))
            return false;
        free(full->entries);
        full->entries = NULL;
        ledger->held_pages--;
    }
    struct page page = {malloc(PAGE_BYTES), 0};
    ledger->held_pages++;
    if (page.entries && VECTOR_PUSH(&stream->pages, page))
        return true;
    free(page.entries);
    return fail_memory(error);
}

bool ledger_add(struct ledger *ledger, size_t stream, struct ledger_entry entry, uint64_t *position,
                struct spur_error *error)
{
    struct ledger_stream *list = &ledger->streams[stream];
    if (list->count % PAGE_ENTRIES == 0 && !start_page(ledger, list, error))
        return false;
    *position = list->count++;
    list->pages.items[*position / PAGE_ENTRIES].entries[*position % PAGE_ENTRIES] = entry;
    return true;
}

bool ledger_amend(struct ledger *ledger, size_t stream, uint64_t position,
                  struct ledger_entry entry, struct spur_error *error)
{
    const struct page *page = &ledger->streams[stream].pages.items[position / PAGE_ENTRIES];
    if (!page->entries)
        return write_at(ledger, &entry, sizeof entry,
                        page->offset + position % PAGE_ENTRIES * sizeof entry, error);
    page->entries[position % PAGE_ENTRIES] = entry;
    return true;
}

uint64_t ledger_count(const struct ledger *ledger, size_t stream)
{
    return ledger->streams[stream].count;
}

static bool turn_page(const struct ledger *ledger, struct ledger_cursor *cursor,
                      struct spur_error *error)
{
    const struct page *page =
        &ledger->streams[cursor->stream].pages.items[cursor->position / PAGE_ENTRIES];
    if ((cursor->page = page->entries))
        return true;
    if (!cursor->loaded && !(cursor->loaded = malloc(PAGE_BYTES)))
        return fail_memory(error);
    cursor->page = cursor->loaded;
    return file_read_at(ledger->fd, cursor->loaded, PAGE_BYTES, page->offset) == PAGE_BYTES ||
           fail_errno(error, "cannot read the spans back from their temporary file");
}

bool ledger_next(const struct ledger *ledger, struct ledger_cursor *cursor,
                 struct ledger_entry *entry, struct spur_error *error)
{
    *entry = (struct ledger_entry){NOT_PAIRED, -1};
    if (cursor->position == ledger_count(ledger, cursor->stream))
        return true;
    if (cursor->position % PAGE_ENTRIES == 0 && !turn_page(ledger, cursor, error))
        return false;
    *entry = cursor->page[cursor->position++ % PAGE_ENTRIES];
    return true;
}

void ledger_cursor_free(struct ledger_cursor *cursor)
{
    free(cursor->loaded);
    cursor->loaded = NULL;
}
