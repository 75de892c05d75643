/* Opens MODMED files, and keeps what stands beside their events. */
#include "formats/modmed/trace.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

#include "formats/modmed/modmed.h"
#include "model/message.h"

enum {
    MOST_SIDE_BYTES = 4 << 20
};

static const char *const format_names[] = {"modmed-json", "modmed-tsv", "modmed-xml",
                                           "modmed-cbor"};

enum modmed_encoding modmed_encoding_named(const char *format)
{
    enum modmed_encoding encoding = MODMED_JSON;
    while (encoding < MODMED_ENCODING_COUNT && strcmp(format, format_names[encoding]) != 0)
        encoding++;
    return encoding;
}

static bool has_room(struct side_items *side, size_t weight)
{
    weight += sizeof(struct item);
    bool fits = side->weight + weight <= MOST_SIDE_BYTES;
    side->weight += fits ? weight : 0;
    side->is_incomplete |= !fits;
    return fits;
}

bool side_items_add(struct side_items *side, const struct item *item)
{
    struct item copy = *item;
    return item->value.kind == SPUR_KIND_NULL ||
           !has_room(side, item->name_size + value_weight(&item->value)) ||
           (item_move(&copy, &side->arena) && VECTOR_PUSH(&side->items, copy));
}

bool side_items_add_comment(struct side_items *side, const char *text, size_t size)
{
    if (!has_room(side, size))
        return true;
    const char *copy = arena_copy(&side->arena, text, size);
    return copy && VECTOR_PUSH(&side->comments, text_value(copy, size));
}

bool side_items_gather_comments(struct side_items *side, const char *name)
{
    struct spur_value all = sequence_value(side->comments.items, side->comments.count);
    return all.count == 0 || VECTOR_PUSH(&side->items, item_named(name, all));
}

void side_items_free(struct side_items *side)
{
    VECTOR_FREE(&side->items);
    VECTOR_FREE(&side->comments);
    arena_free(&side->arena);
}

/* Of items that share a name, the first is shown. */
static bool fill_environment(struct modmed_trace *trace)
{
    const item_list *items = &trace->first_items.items;
    struct arena *arena = &trace->file.arena;
    struct environment_entry *entries = ARENA_ARRAY(arena, struct environment_entry, items->count);
    struct namesakes namesakes = {0};
    struct buffer text = {0};
    size_t count = 0;
    bool sound = entries && namesakes_find(&namesakes, items->items, items->count);
    for (size_t i = 0; i < items->count && sound; i++, text.size = 0) {
        const struct spur_value *value = &items->items[i].value;
        if (namesakes.first[i] != i)
            continue;
        value_put_text(&text, value);
        entries[count] = (struct environment_entry){
            items->items[i].name, arena_string(arena, text.data, text.size),
            value->kind == SPUR_KIND_UNSIGNED || value->kind == SPUR_KIND_SIGNED};
        sound = entries[count++].text && !text.failed;
    }
    trace->file.trace.environment = (struct environment){entries, count};
    free(namesakes.first);
    buffer_free(&text);
    return sound;
}

static void close_trace(struct trace *base)
{
    struct modmed_trace *trace = (struct modmed_trace *)base;
    struct side_items *later = trace->later_items;
    if (later)
        side_items_free(later);
    free(later);
    side_items_free(&trace->first_items);
    file_trace_free(&trace->file);
    free(trace);
}

/* A line that is still being written may pass for a whole one. */
static void leave_out_open_line(struct data_file *file)
{
    int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    char bytes[4096];
    for (const char *line_end = NULL; !line_end && file->size_bytes;) {
        size_t size = (size_t)MIN(file->size_bytes, sizeof bytes);
        ssize_t got = file_read_at(fd, bytes, size, file->size_bytes -= size);
        line_end = got > 0 ? memrchr(bytes, '\n', (size_t)got) : NULL;
        file->size_bytes += line_end ? (size_t)(line_end - bytes) + 1 : 0;
    }
    if (fd >= 0)
        close(fd);
}

static bool open_trace(const struct location *location, trace_list *traces)
{
    struct modmed_trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        return false;
    bool failed = false;
    enum modmed_encoding encoding = location->format ? modmed_encoding_named(location->format)
                                                     : modmed_recognise(location, &failed);
    /* A file that has changed since it was claimed fails like any other that is not JSON. */
    trace->encoding = encoding == MODMED_ENCODING_COUNT ? MODMED_JSON : encoding;
    bool opened = file_trace_init(&trace->file, format_names[trace->encoding], location);
    trace->file.trace.is_loose = true;
    const struct extent *extent = trace->file.data.extent;
    if (extent && extent->may_grow && trace->encoding == MODMED_TSV)
        leave_out_open_line(&trace->file.data);
    trace->file.stream.open = modmed_scanner_open;
    trace->file.shapes.decode = modmed_decode;
    trace->file.trace.close = close_trace;
    if (opened && !failed && modmed_survey(trace) && fill_environment(trace) &&
        VECTOR_PUSH(traces, &trace->file.trace))
        return true;
    close_trace(&trace->file.trace);
    return false;
}

static bool open_traces(const struct location *locations, size_t count, unsigned threads,
                        trace_list *traces, struct notices *notices)
{
    (void)threads, (void)notices;
    size_t done = 0;
    while (done < count && open_trace(&locations[done], traces))
        done++;
    return done == count;
}

static bool claims(const struct location *location, bool *failed)
{
    enum modmed_encoding encoding = modmed_recognise(location, failed);
    return location->format ? encoding == modmed_encoding_named(location->format)
                            : encoding != MODMED_ENCODING_COUNT;
}

const struct source_format modmed_source = {true, claims, open_traces, NULL, false};
