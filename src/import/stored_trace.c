#include "import/stored_trace.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/file.h"
#include "model/formless.h"
#include "model/unstamped.h"
#include "tracer/metadata/crc32c.h"

/* No clock that counts from a boot gets this far: it is in the year 2001. */
#define FIRST_DATE_NS INT64_C(1000000000000000000)

struct store_file *store_file_new(int fd)
{
    struct store_file *file = malloc(sizeof *file);
    if (file)
        *file = (struct store_file){fd, 1, NULL};
    else
        close(fd);
    return file;
}

void store_file_release(struct store_file *file)
{
    if (!file || --file->user_count)
        return;
    close(file->fd);
    free(file->cache_path);
    free(file);
}

bool store_read_contents(int fd, const uint8_t *stamp, struct buffer *contents)
{
    struct stat status;
    struct store_footer footer;
    if (fstat(fd, &status) < 0 || (uint64_t)status.st_size < sizeof footer)
        return false;
    uint64_t end = (uint64_t)status.st_size - sizeof footer;
    contents->size = 0;
    if (file_read_at(fd, &footer, sizeof footer, end) != sizeof footer ||
        footer.magic != STORE_MAGIC || memcmp(footer.stamp, stamp, STAMP_BYTES) != 0 ||
        footer.contents_bytes > end || footer.contents_offset != end - footer.contents_bytes ||
        !buffer_reserve(contents, footer.contents_bytes))
        return false;
    contents->size = footer.contents_bytes;
    return file_read_at(fd, contents->data, contents->size, footer.contents_offset) ==
               (ssize_t)contents->size &&
           spur_crc32c(0, contents->data, contents->size) == footer.contents_crc;
}

/* The contents, in the order that they were written */

static uint64_t take_number(const char **at)
{
    uint64_t number;
    memcpy(&number, *at, sizeof number);
    *at += sizeof number;
    return number;
}

static struct literal take_sized(const char **at)
{
    size_t size = take_number(at);
    *at += size;
    return (struct literal){*at - size, size};
}

static bool take_environment(struct stored_trace *trace, const char **at)
{
    size_t count = take_number(at);
    struct environment_entry *entries = ARENA_ARRAY(&trace->arena, struct environment_entry, count);
    for (size_t i = 0; entries && i < count; i++) {
        entries[i].name = take_sized(at).text;
        entries[i].text = take_sized(at).text;
        entries[i].is_integer = take_number(at);
    }
    trace->trace.environment = (struct environment){entries, count};
    return entries;
}

static void take_notices(struct stored_trace *trace, const char **at, struct notices *notices)
{
    /* Only their addresses tell topics apart. */
    static const char topics[16][sizeof "faults"] = {[0 ... 15] = "faults"};
    for (size_t i = 0, count = take_number(at), topic_count = 0, first = notices->list.count;
         i < count; i++) {
        struct notice notice = {
            .shown = {(int)take_number(at), .begin_ns = SPUR_NO_TIME, .end_ns = SPUR_NO_TIME},
            .trace = &trace->trace};
        notice.code = (int)take_number(at);
        notice.shown.count = take_number(at);
        notice.repeats = take_number(at);
        notice.spares_events = take_number(at);
        size_t like = take_number(at);
        notice.topic = like == i || notices->failed ? topics[topic_count++ % COUNT_OF(topics)]
                                                    : notices->list.items[first + like].topic;
        notice.shown.message = take_sized(at).text;
        notices_add(notices, &notice);
        if (notice.code && !trace->trace.known_damage)
            trace->trace.known_damage = notice.shown.message;
    }
}

static int compare_notes(const void *a, const void *b)
{
    return COMPARE(((const struct thread_note *)a)->thread,
                   ((const struct thread_note *)b)->thread);
}

/* A kernel's events tell later names, so what its file says of a thread is only the first. */
static bool take_threads(struct stored_trace *trace, const char **at)
{
    size_t count = take_number(at);
    struct thread_note *notes = ARENA_ARRAY(&trace->arena, struct thread_note, count);
    if (!notes || !(trace->threads = arena_zeroed(&trace->arena, count, sizeof *trace->threads)))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct spur_value *row = trace->threads[i];
        row[0] = row[1] = plain_value(SPUR_KIND_SIGNED);
        row[2] = plain_value(SPUR_KIND_STRING);
        row[0].as.u64 = take_number(at);
        row[1].as.u64 = take_number(at);
        row[2].as.text = take_sized(at).text;
        row[2].count = (uint32_t)strlen(row[2].as.text);
        if (row[2].count && row[0].as.i64 == NOT_TOLD)
            notes[trace->trace.thread_note_count++] =
                (struct thread_note){0, row[1].as.i64, INT64_MIN + 1, true, row[2].as.text};
        else
            trace->names_threads |= row[2].count > 0;
    }
    qsort(notes, trace->trace.thread_note_count, sizeof *notes, compare_notes);
    trace->trace.thread_notes = notes;
    return true;
}

static bool take_classes(struct stored_trace *trace, const char **at)
{
    size_t count = take_number(at);
    if (!(trace->classes = ARENA_ARRAY(&trace->arena, const struct event_class *, count)) ||
        !(trace->trace.classes = ARENA_ARRAY(&trace->arena, struct event_class *, count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct literal key = take_sized(at);
        if (!key.size)
            continue;
        struct event_class *class = stored_class_new(trace, key, &trace->arena);
        if (!class)
            return false;
        class->id = trace->trace.class_count;
        trace->classes[i] = trace->trace.classes[trace->trace.class_count++] = class;
    }
    return true;
}

static struct time_range stored_range(const struct stored_trace *trace, struct time_range range)
{
    return range.begin_ns == SPUR_NO_TIME ? range
                                          : (struct time_range){stored_time(trace, range.begin_ns),
                                                                stored_time(trace, range.end_ns)};
}

static struct part_place place_part(const struct stream *stream, size_t part)
{
    const struct stored_trace *trace = (const struct stored_trace *)stream->trace;
    const struct store_part *place = &((const struct stored_stream *)stream)->parts[part];
    return (struct part_place){&trace->data, place->offset, stored_range(trace, place->times),
                               place->size_bytes, .has_loss = place->has_gap};
}

static int compare_streams(const void *a, const void *b)
{
    const struct stored_stream *left = *(struct stored_stream *const *)a,
                               *right = *(struct stored_stream *const *)b;
    int order = COMPARE(left->packet.process_instance, right->packet.process_instance);
    order = order ? order : strverscmp(left->stream.name, right->stream.name);
    return order ? order : COMPARE(left->stream.id, right->stream.id);
}

static bool take_streams(struct stored_trace *trace, const char **at)
{
    struct arena *arena = &trace->arena;
    size_t count = take_number(at);
    struct stream **streams = trace->trace.streams = ARENA_ARRAY(arena, struct stream *, count);
    for (size_t i = 0; streams && i < count; i++) {
        const char *name = take_sized(at).text;
        struct store_stream facts;
        memcpy(&facts, *at, sizeof facts);
        const char *parts = *at + sizeof facts;
        *at = parts + facts.part_count * sizeof(struct store_part);
        if (!facts.part_count)
            continue;
        struct stored_stream *own = ARENA_NEW(arena, struct stored_stream);
        if (!own || !(own->parts = arena_copy(arena, parts, (size_t)(*at - parts))) ||
            !(own->is_checked = ARENA_ARRAY(arena, atomic_bool, facts.part_count)))
            return false;
        const struct store_part *last = &own->parts[facts.part_count - 1];
        own->packet = (struct packet){&own->stream, .process_instance = facts.instance};
        own->stream = (struct stream){
            .trace = &trace->trace,
            .name = name,
            .path = trace->trace.path,
            .id = i,
            .clock = facts.has_clock ? &trace->clock : NULL,
            .range = facts.has_clock ? stored_range(trace, facts.range)
                                     : (struct time_range){SPUR_NO_TIME, SPUR_NO_TIME},
            .part_count = facts.part_count,
            .size_bytes = last->offset + last->size_bytes - own->parts->offset,
            .lost_events = facts.lost_events,
            .lost_packets = facts.lost_packets,
            .uncounted_losses = facts.uncounted_losses,
            .may_begin_early = own->parts->has_gap,
            .open = stored_scanner_open,
            .place_part = place_part};
        trace->trace.has_process_instances |= facts.instance != 0;
        streams[trace->trace.stream_count++] = &own->stream;
    }
    if (!streams)
        return false;
    qsort((void *)streams, trace->trace.stream_count, sizeof *streams, compare_streams);
    for (size_t i = 0; i < trace->trace.stream_count; i++)
        streams[i]->id = i;
    return true;
}

static bool begins_at_zero(const struct stream *stream)
{
    return stream->clock && !stream->clock->offset_s &&
           stream->range.begin_ns == stream->clock->shift_ns;
}

/* Ticks cannot be negative, so the clock starts early enough. */
static void set_clock(struct stored_trace *trace, int64_t shift_ns)
{
    int128_t first_ns = INT64_MAX;
    for (size_t i = 0; i < trace->trace.stream_count; i++) {
        const struct stored_stream *own = (const struct stored_stream *)trace->trace.streams[i];
        if (own->stream.clock)
            first_ns =
                MIN(first_ns, (int128_t)stored_time(trace, own->parts->times.begin_ns) - shift_ns);
    }
    trace->trace.clock_count = first_ns != INT64_MAX;
    trace->clock =
        (struct clock){.frequency_hz = NS_PER_S,
                       .offset_s = first_ns < 0 ? (int64_t)((first_ns + 1) / NS_PER_S) - 1 : 0,
                       .from_epoch = first_ns >= FIRST_DATE_NS,
                       .shift_ns = shift_ns};
    trace->tick_zero_ns =
        (int64_t)((uint64_t)trace->clock.offset_s * NS_PER_S + (uint64_t)shift_ns);
}

static void close_trace(struct trace *base)
{
    struct stored_trace *trace = (struct stored_trace *)base;
    enumerations_free(&trace->enumerations);
    store_file_release(trace->file);
    arena_free(&trace->arena);
    free(trace);
}

bool store_open_trace(struct store_file *file, const struct buffer *contents, const char *format,
                      const struct location *location, uint64_t size_bytes, trace_list *traces,
                      struct notices *notices)
{
    struct stored_trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        return false;
    (trace->file = file)->user_count++;
    const char *path = arena_printf(&trace->arena, "%s", location->path);
    const char *at = arena_copy(&trace->arena, contents->data, contents->size);
    if (!path || !at || !VECTOR_PUSH(traces, &trace->trace)) {
        close_trace(&trace->trace);
        return false;
    }
    trace->data = (struct data_file){path, path_name(path), size_bytes, NULL};
    trace->clocks[0] = &trace->clock;
    trace->trace = (struct trace){.format = format,
                                  .path = path,
                                  .title = path_name(path),
                                  .identity.name = path,
                                  .files = &trace->data,
                                  .file_count = 1,
                                  .clocks = trace->clocks,
                                  .is_formless = true,
                                  .close = close_trace};
    trace->origin_ns = location->shift_ns;
    trace->origin_ns = stored_time(trace, (int64_t)take_number(&at));
    trace->trace.classes_to_come = take_number(&at);
    if (!take_environment(trace, &at))
        return false;
    take_notices(trace, &at, notices);
    if (!take_threads(trace, &at) || !enumerations_restore(&trace->enumerations, take_sized(&at)) ||
        !take_classes(trace, &at) || !take_streams(trace, &at))
        return false;
    set_clock(trace, location->shift_ns);
    return unstamped_find(&trace->trace, begins_at_zero);
}
