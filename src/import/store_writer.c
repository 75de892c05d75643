#include "import/store.h"

#include <unistd.h>

#include "base/file.h"
#include "tracer/metadata/crc32c.h"

enum {
    PART_BYTES = 1 << 20,
};

struct store_writer {
    struct import *import;
    int fd;
    bool has_crcs;
    uint64_t offset;
    struct buffer part_bytes;
    struct store_part part;
    VECTOR(struct store_part) parts;
    struct store_stream *streams;
    uint32_t stream;
    bool has_own_classes;
};

static bool write_out(const struct store_writer *writer, const void *bytes, size_t size)
{
    return file_write_all(writer->fd, bytes, size) ||
           fail_errno(&writer->import->error,
                      "%s: cannot keep its events in a temporary file (TMPDIR says where)",
                      writer->import->path);
}

static bool end_part(struct store_writer *writer)
{
    struct buffer *bytes = &writer->part_bytes;
    struct store_part *part = &writer->part;
    if (!bytes->size)
        return true;
    part->offset = writer->offset;
    writer->offset += part->size_bytes = bytes->size;
    part->crc = writer->has_crcs ? spur_crc32c(0, bytes->data, bytes->size) : 0;
    bytes->size = 0;
    writer->streams[writer->stream].part_count++;
    return (VECTOR_PUSH(&writer->parts, *part) || fail_memory(&writer->import->error)) &&
           write_out(writer, bytes->data, part->size_bytes);
}

static void count_loss(struct store_writer *writer, const struct packed_loss *loss)
{
    struct store_stream *stream = &writer->streams[writer->stream];
    int64_t end_ns = (int64_t)((uint64_t)loss->head.time_ns + loss->head.duration_ns);
    writer->part.has_gap = true;
    writer->part.times.end_ns = MAX(writer->part.times.end_ns, end_ns);
    *(loss->of_packets ? &stream->lost_packets : &stream->lost_events) += loss->count;
    stream->uncounted_losses += !loss->count;
}

static bool add_event(struct store_writer *writer, uint32_t stream, const struct packed_head *head)
{
    struct buffer *bytes = &writer->part_bytes;
    if (UNLIKELY(stream != writer->stream || bytes->size >= PART_BYTES) && !end_part(writer))
        return false;
    writer->stream = stream;
    if (!bytes->size)
        writer->part = (struct store_part){.times = {head->time_ns, head->time_ns}};
    writer->part.times.end_ns = MAX(writer->part.times.end_ns, head->time_ns);
    struct time_range *range = &writer->streams[stream].range;
    range->begin_ns = range->begin_ns == SPUR_NO_TIME ? head->time_ns : range->begin_ns;
    range->end_ns = head->time_ns;
    if (UNLIKELY(head->class == CLASS_OF_LOSS)) {
        count_loss(writer, (const struct packed_loss *)head);
    } else {
        *(head->class == CLASS_IN_EVENT ? &writer->has_own_classes
                                        : &writer->import->classes.items[head->class].is_used) =
            true;
    }
    char *out = pack_room(bytes, head->size);
    return out ? output_finish(bytes, mempcpy(out, head, head->size))
               : fail_memory(&writer->import->error);
}

static bool write_events(struct store_writer *writer)
{
    struct import *import = writer->import;
    struct sort_cursor cursor;
    struct sort_key key;
    const char *record;
    bool sound = sort_cursor_open(&cursor, &import->events) || fail_memory(&import->error);
    for (int status; sound && (status = sort_cursor_next(&cursor, &key, &record, &import->error));)
        sound = status > 0 && add_event(writer, key.group, (const struct packed_head *)record);
    sort_cursor_close(&cursor);
    return sound && end_part(writer);
}

/* The contents */

static void put_number(struct buffer *out, uint64_t number)
{
    buffer_append(out, &number, sizeof number);
}

static void put_sized(struct buffer *out, const void *bytes, size_t size)
{
    put_number(out, size);
    buffer_append(out, bytes, size);
}

static void put_text(struct buffer *out, const char *text)
{
    put_sized(out, text, strlen(text) + 1);
}

static void put_notices(struct buffer *out, const struct notices *notices)
{
    put_number(out, notices->list.count);
    for (size_t i = 0; i < notices->list.count; i++) {
        const struct notice *notice = &notices->list.items[i], *first = notices->list.items;
        size_t topic = 0;
        while (first[topic].topic != notice->topic)
            topic++;
        const uint64_t numbers[] = {notice->shown.kind, (uint64_t)notice->code, notice->shown.count,
                                    notice->repeats,    notice->spares_events,  topic};
        buffer_append(out, numbers, sizeof numbers);
        put_text(out, notice->shown.message);
    }
}

static void put_contents(const struct store_writer *writer, struct buffer *out)
{
    const struct import *import = writer->import;
    put_number(out, (uint64_t)import->origin_ns);
    put_number(out, writer->has_own_classes);
    put_number(out, import->environment.count);
    for (size_t i = 0; i < import->environment.count; i++) {
        put_text(out, import->environment.items[i].name);
        put_text(out, import->environment.items[i].text);
        put_number(out, import->environment.items[i].is_integer);
    }
    put_notices(out, &import->notices);
    put_number(out, import->threads.count);
    for (size_t i = 0; i < import->threads.count; i++) {
        put_number(out, (uint64_t)import->threads.items[i].process);
        put_number(out, (uint64_t)import->threads.items[i].thread);
        put_text(out, import->threads.items[i].name);
    }
    put_sized(out, import->enumerations.entries.data, import->enumerations.entries.size);
    put_number(out, import->classes.count);
    for (size_t i = 0; i < import->classes.count; i++) {
        const struct imported_class *class = &import->classes.items[i];
        put_sized(out, class->key.text, class->is_used ? class->key.size : 0);
    }
    put_number(out, import->streams.count);
    for (size_t i = 0, part = 0; i < import->streams.count; i++) {
        put_text(out, import->streams.items[i].name);
        buffer_append(out, &writer->streams[i], sizeof *writer->streams);
        for (size_t j = 0; j < writer->streams[i].part_count && part < writer->parts.count; j++)
            buffer_append(out, &writer->parts.items[part++], sizeof *writer->parts.items);
    }
}

bool store_write(struct import *import, int fd, const uint8_t *stamp, struct buffer *contents)
{
    struct store_writer writer = {import, fd, stamp != NULL, (uint64_t)lseek(fd, 0, SEEK_END),
                                  .streams = calloc(import->streams.count, sizeof *writer.streams)};
    for (size_t i = 0; writer.streams && i < import->streams.count; i++)
        writer.streams[i] = (struct store_stream){import->streams.items[i].instance,
                                                  import->streams.items[i].has_clock,
                                                  .range = {SPUR_NO_TIME, SPUR_NO_TIME}};
    bool sound = (writer.streams || fail_memory(&import->error)) && write_events(&writer);
    contents->size = 0;
    if (sound)
        put_contents(&writer, contents);
    sound = sound && (!contents->failed || fail_memory(&import->error));
    if (sound && stamp) {
        struct store_footer footer = {STORE_MAGIC, writer.offset, contents->size,
                                      .contents_crc =
                                          spur_crc32c(0, contents->data, contents->size)};
        memcpy(footer.stamp, stamp, sizeof footer.stamp);
        sound = write_out(&writer, contents->data, contents->size) &&
                write_out(&writer, &footer, sizeof footer);
    }
    buffer_free(&writer.part_bytes);
    VECTOR_FREE(&writer.parts);
    free(writer.streams);
    return sound;
}
