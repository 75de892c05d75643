/*
 * A summary in the cache: the pages of its spans, then all else, then an ending. It is in this
 * machine's own layout, and the stamp includes the version, so no other release reads it.
 */
#include <sys/stat.h>
#include <zlib.h>

#include "base/file.h"
#include "query/state/journal.h"
#include "viewer/summary.h"

enum {
    FLUSH_BYTES = 1 << 20
};

struct ending {
    uint8_t stamp[STAMP_BYTES];
    uint64_t spans_bytes;
    uint64_t checksum; /* of what lies between the spans and the ending */
};

struct contents {
    struct summary_totals totals;
    struct time_range range;
    uint64_t shift, grid_pages, lanes, rows, names, span_pages, open_spans, gaps, streams;
};

struct transfer {
    int fd;
    struct buffer held;
    uint64_t offset;
    uLong checksum;
    bool failed;
};

static void put(struct transfer *out, const void *data, size_t size)
{
    if (size)
        buffer_append(&out->held, data, size);
    out->failed |= out->held.failed;
    if (out->failed || (data && out->held.size < FLUSH_BYTES))
        return;
    out->checksum = crc32_z(out->checksum, (const Bytef *)out->held.data, out->held.size);
    out->failed = !file_write_all(out->fd, out->held.data, out->held.size);
    out->held.size = 0;
}

static void put_lane(struct transfer *out, const struct grid *grid, const struct grid_lane *lane)
{
    uint8_t flags[MOST_CELLS / PAGE_CELLS];
    for (size_t page = 0; page < grid->page_count; page++)
        flags[page] = lane->pages[page] != NULL;
    put(out, flags, grid->page_count);
    for (size_t page = 0; page < grid->page_count; page++)
        if (lane->pages[page])
            put(out, lane->pages[page], PAGE_CELLS * sizeof **lane->pages);
}

bool summary_save(struct trace_summary *summary, const uint8_t *stamp, struct spur_error *error)
{
    const struct roster *roster = &summary->roster;
    const struct grid *grid = &summary->grid;
    struct contents contents = {summary->totals,
                                grid->range,
                                grid->shift,
                                grid->page_count,
                                grid->lanes.count,
                                roster->row_count,
                                roster->name_count,
                                summary->spans.pages.count,
                                summary->open_spans.count,
                                summary->gaps.count,
                                summary->stream_keys.count};
    struct transfer out = {.fd = summary->spans.fd};
    put(&out, &contents, sizeof contents);
    for (size_t i = 0; i < contents.lanes; i++)
        put_lane(&out, grid, &grid->lanes.items[i]);
    put(&out, roster->rows, contents.rows * sizeof *roster->rows);
    for (size_t i = 0; i < contents.names; i++) {
        uint16_t size = (uint16_t)strlen(roster->names[i]);
        put(&out, &size, sizeof size);
        put(&out, roster->names[i], size);
    }
    for (size_t i = 0; i < contents.span_pages; i++)
        put(&out, &summary->spans.pages.items[i], sizeof(struct span_page));
    for (size_t i = 0; i < contents.open_spans; i++)
        put(&out, &summary->open_spans.items[i], sizeof(struct stored_span));
    for (size_t i = 0; i < contents.gaps; i++)
        put(&out, &summary->gaps.items[i], sizeof(struct gap));
    for (size_t i = 0; i < contents.streams; i++)
        put(&out, &summary->stream_keys.items[i], sizeof(uint64_t));
    if (out.held.size)
        put(&out, NULL, 0);
    buffer_free(&out.held);
    struct ending ending = {.spans_bytes = summary->spans.size_bytes, .checksum = out.checksum};
    memcpy(ending.stamp, stamp, STAMP_BYTES);
    return (!out.failed && file_write_all(out.fd, &ending, sizeof ending)) ||
           fail_errno(error, "%s", summary->spans.name);
}

static bool get(struct transfer *in, void *data, size_t size)
{
    in->offset += size;
    return file_read_at(in->fd, data, size, in->offset - size) == (ssize_t)size;
}

static bool has_checksum(struct transfer in, uint64_t end, uint64_t checksum)
{
    uint8_t chunk[64 << 10];
    for (size_t size; (size = (size_t)MIN(end - in.offset, sizeof chunk));) {
        if (!get(&in, chunk, size))
            return false;
        in.checksum = crc32_z(in.checksum, chunk, size);
    }
    return in.checksum == checksum;
}

static bool get_lane(struct transfer *in, struct grid *grid)
{
    uint8_t flags[MOST_CELLS / PAGE_CELLS];
    uint32_t number = get(in, flags, grid->page_count) ? grid_add_lane(grid) : 0;
    for (size_t page = 0; number && page < grid->page_count; page++) {
        struct grid_cell *cells =
            flags[page] ? grid_add_page(grid, &grid->lanes.items[number - 1], page) : NULL;
        if (flags[page] && (!cells || !get(in, cells, PAGE_CELLS * sizeof *cells)))
            return false;
    }
    return number != 0;
}

static bool get_roster(struct transfer *in, struct roster *roster, const struct contents *contents)
{
    for (int32_t i = 0; i < (int64_t)contents->rows; i++) {
        struct row row;
        if (!get(in, &row, sizeof row) || roster_row(roster, &row.facts) != i)
            return false;
        roster->rows[i] = row;
    }
    for (int32_t i = 0; i < (int64_t)contents->names; i++) {
        char name[LONGEST_NAME];
        uint16_t size;
        if (!get(in, &size, sizeof size) || size > sizeof name || !get(in, name, size) ||
            roster_name(roster, name, size) != i)
            return false;
    }
    return true;
}

bool summary_load(struct trace_summary *summary, const uint8_t *stamp)
{
    struct transfer in = {.fd = summary->spans.fd};
    struct stat status;
    struct ending ending;
    struct contents contents;
    if (fstat(in.fd, &status) < 0 || (size_t)status.st_size < sizeof ending)
        return false;
    uint64_t end = in.offset = (uint64_t)status.st_size - sizeof ending;
    if (!get(&in, &ending, sizeof ending) || memcmp(ending.stamp, stamp, STAMP_BYTES) != 0 ||
        (in.offset = ending.spans_bytes) > end || !has_checksum(in, end, ending.checksum) ||
        !get(&in, &contents, sizeof contents) || contents.grid_pages > MOST_CELLS / PAGE_CELLS)
        return false;
    summary->totals = contents.totals;
    summary->grid = (struct grid){.range = contents.range,
                                  .shift = (unsigned)contents.shift,
                                  .page_count = contents.grid_pages};
    bool is_loaded = true;
    for (size_t i = 0; i < contents.lanes && is_loaded; i++)
        is_loaded = get_lane(&in, &summary->grid);
    is_loaded = is_loaded && get_roster(&in, &summary->roster, &contents);
    struct span_page page;
    for (size_t i = 0; i < contents.span_pages && is_loaded; i++)
        is_loaded = get(&in, &page, sizeof page) && page.count <= PAGE_SPANS &&
                    VECTOR_PUSH(&summary->spans.pages, page);
    struct stored_span span;
    for (size_t i = 0; i < contents.open_spans && is_loaded; i++)
        is_loaded = get(&in, &span, sizeof span) && VECTOR_PUSH(&summary->open_spans, span);
    struct gap gap;
    for (size_t i = 0; i < contents.gaps && is_loaded; i++)
        is_loaded = get(&in, &gap, sizeof gap) && VECTOR_PUSH(&summary->gaps, gap);
    uint64_t key;
    for (size_t i = 0; i < contents.streams && is_loaded; i++)
        is_loaded = get(&in, &key, sizeof key) && VECTOR_PUSH(&summary->stream_keys, key);
    return is_loaded;
}
