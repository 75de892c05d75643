/* Reads a Heph file's events in start order. */
#include <inttypes.h>

#include "base/bits.h"
#include "base/block_cache.h"
#include "base/unicode.h"
#include "formats/heph/trace.h"
#include "model/formless.h"
#include "model/place.h"

enum {
    CACHED_BLOCKS = 256,
    STEP_ITEMS = 3, /* an event and its warnings */
};

struct heph_scanner {
    struct scanner scanner;
    struct heph_trace *trace;
    struct time_range range;
    struct sort_cursor keys;
    struct block_cache cache;
    struct shape shape;
    VECTOR(struct spur_value) values;
    bool has_ended;
    bool failed; /* memory ran out */

    /* The packet being read. */
    struct batch *batch;
    struct heph_key key;
    int64_t time_ns;
    const uint8_t *next;
    const uint8_t *end;
    bool has_bad_text;
};

static const enum spur_kind kinds[] = {
    [HEPH_UNSIGNED] = SPUR_KIND_UNSIGNED,
    [HEPH_SIGNED] = SPUR_KIND_SIGNED,
    [HEPH_FLOAT] = SPUR_KIND_FLOAT,
    [HEPH_STRING] = SPUR_KIND_STRING,
};

static const struct member elements[] = {
    [HEPH_UNSIGNED] = {NULL, &plain_types[SPUR_KIND_UNSIGNED]},
    [HEPH_SIGNED] = {NULL, &plain_types[SPUR_KIND_SIGNED]},
    [HEPH_FLOAT] = {NULL, &plain_types[SPUR_KIND_FLOAT]},
    [HEPH_STRING] = {NULL, &plain_types[SPUR_KIND_STRING]},
};

static const struct spur_type array_types[] = {
    [HEPH_UNSIGNED] = {.kind = SPUR_KIND_ARRAY,
                       .member_count = 1,
                       .members = &elements[HEPH_UNSIGNED]},
    [HEPH_SIGNED] = {.kind = SPUR_KIND_ARRAY, .member_count = 1, .members = &elements[HEPH_SIGNED]},
    [HEPH_FLOAT] = {.kind = SPUR_KIND_ARRAY, .member_count = 1, .members = &elements[HEPH_FLOAT]},
    [HEPH_STRING] = {.kind = SPUR_KIND_ARRAY, .member_count = 1, .members = &elements[HEPH_STRING]},
};

static void add_notice(struct heph_scanner *s, struct notice notice)
{
    notice.stream = &s->trace->file.stream;
    s->failed |= notice.code == SPUR_ENOMEM || !batch_add_notice(s->batch, s->time_ns, &notice);
}

/* A code of 0 makes a warning. */
static COLD void report(struct heph_scanner *s, int code, const char *cause)
{
    struct spur_error line;
    error_set(&line, code, "%s: byte %" PRIu64 ": %s%s", s->trace->file.trace.path, s->key.offset,
              cause, code ? "; skipped the event" : "");
    add_notice(s, notice_of_line(&line, cause));
}

static int128_t time_of(const struct heph_scanner *s, uint64_t relative_ns)
{
    return (int128_t)s->trace->epoch_ns + relative_ns + s->trace->file.clock.shift_ns;
}

static COLD void report_told_loss(struct heph_scanner *s)
{
    struct spur_error line;
    uint8_t packet[HEPH_LOSS_BYTES];
    if (!block_cache_read(&s->cache, s->key.offset, packet, sizeof packet, &line)) {
        add_notice(s, notice_of_line(&line, "a failed read"));
        return;
    }
    unsigned flags = packet[HEPH_AT_LOSS_FLAGS];
    bool has_times = !(flags & HEPH_LOSS_UNTIMED);
    int64_t end_ns = (int64_t)MAX(MIN(time_of(s, s->key.end), INT64_MAX - 1), s->time_ns);
    add_notice(s, notice_of_told_loss(
                      &line, s->trace->file.trace.path, flags & HEPH_LOSS_OF_PACKETS,
                      load_be64(packet + HEPH_AT_LOSS_COUNT), has_times ? s->time_ns : SPUR_NO_TIME,
                      has_times ? end_ns : SPUR_NO_TIME));
}

static COLD void report_loss(struct heph_scanner *s)
{
    struct spur_error line;
    uint8_t id[8];
    if (!block_cache_read(&s->cache, s->key.offset + HEPH_AT_STREAM, id, sizeof id, &line)) {
        add_notice(s, notice_of_line(&line, "a failed read"));
        return;
    }
    error_set(&line, 0,
              "%s: byte %" PRIu64 ": the counter of stream %" PRIu32 " skips %" PRIu32 " event%s",
              s->trace->file.trace.path, s->key.offset, load_be32(id), s->key.lost,
              s->key.lost == 1 ? "" : "s");
    struct notice loss = notice_of_line(&line, "events");
    loss.stream_id_end = (uint64_t)load_be32(id) + 1;
    loss.shown.kind = SPUR_NOTICE_LOST_EVENTS;
    loss.shown.count = s->key.lost;
    loss.shown.begin_ns = s->time_ns;
    int128_t end_ns = time_of(s, s->key.end);
    loss.shown.end_ns = end_ns <= INT64_MAX ? (int64_t)end_ns : s->time_ns;
    add_notice(s, loss);
}

static ALWAYS_INLINE bool take_count(struct heph_scanner *s, uint32_t *count)
{
    *count = load_be32(s->next) >> 16;
    s->next += 2;
    return s->next <= s->end;
}

static ALWAYS_INLINE bool take_string(struct heph_scanner *s, struct spur_value *value)
{
    *value = plain_value(SPUR_KIND_STRING);
    if (!take_count(s, &value->count) || value->count > s->end - s->next)
        return false;
    value->as.bytes = s->next;
    s->next += value->count;
    s->has_bad_text |= !utf8_is_valid(value->as.text, value->count);
    return true;
}

static ALWAYS_INLINE bool take_value(struct heph_scanner *s, enum heph_type type,
                                     struct spur_value *value)
{
    if (type == HEPH_STRING)
        return take_string(s, value);
    *value = plain_value(kinds[type]);
    value->as.u64 = load_be64(s->next);
    s->next += 8;
    return s->next <= s->end;
}

static bool take_array(struct heph_scanner *s, enum heph_type type, struct spur_value *value)
{
    *value = (struct spur_value){.kind = SPUR_KIND_ARRAY, .type = &array_types[type]};
    if (!take_count(s, &value->count) || 2 * value->count > s->end - s->next)
        return false;
    struct spur_value *items = arena_take(&s->batch->arena, value->count * sizeof *items);
    s->failed |= !items;
    value->as.items = items;
    for (uint32_t i = 0; items && i < value->count; i++)
        if (!take_value(s, type, &items[i]))
            return false;
    return true;
}

static void add_number(struct heph_scanner *s, uint64_t number)
{
    struct spur_value value = plain_value(SPUR_KIND_UNSIGNED);
    value.as.u64 = number;
    s->failed |= !VECTOR_PUSH(&s->values, value);
}

static bool is_text(const struct spur_value *value, const char *text)
{
    return value->count == strlen(text) && memcmp(value->as.text, text, value->count) == 0;
}

/* Takes the next attribute only if it has that name and type. */
static bool take_own_attribute(struct heph_scanner *s, const char *wanted, enum heph_type type,
                               struct spur_value *value)
{
    const uint8_t *start = s->next;
    struct spur_value name;
    if (take_string(s, &name) && is_text(&name, wanted) && s->next < s->end && *s->next++ == type &&
        take_value(s, type, value))
        return true;
    s->next = start;
    return false;
}

static void take_own_context(struct heph_scanner *s, const char *attribute)
{
    const char *name = attribute + strlen(CONTEXT_PREFIX);
    struct spur_value value;
    if (!take_own_attribute(s, attribute, HEPH_UNSIGNED, &value))
        return;
    shape_add_context(&s->shape, name, strlen(name), value.type);
    add_number(s, value.as.u64);
}

/* Returns the extras of its shape. */
static unsigned take_phase(struct heph_scanner *s)
{
    const uint8_t *start = s->next;
    struct spur_value phase;
    if (s->key.start == s->key.end && take_own_attribute(s, PHASE_ARGUMENT, HEPH_STRING, &phase)) {
        if (is_text(&phase, phase_name(PHASE_BEGIN)))
            return AS_BEGIN;
        if (is_text(&phase, phase_name(PHASE_END)))
            return AS_END;
        if (is_text(&phase, HEPH_INSTANT))
            return 0;
    }
    s->next = start;
    return WITH_DURATION;
}

/* Up to the end. Returns what is wrong with them, or NULL. */
static ALWAYS_INLINE const char *take_attributes(struct heph_scanner *s, bool are_context)
{
    const size_t prefix_bytes = strlen(CONTEXT_PREFIX);
    struct spur_value name, value;
    while (s->next < s->end) {
        if (!take_string(s, &name) || s->next == s->end)
            return "an attribute's name runs past its packet";
        uint8_t code = *s->next++, type = code & ~HEPH_ARRAY;
        if (type < HEPH_UNSIGNED || type > HEPH_STRING)
            return code == HEPH_ARRAY ? "an array has no type" : "an attribute has an unknown type";
        if (!(code == type ? take_value(s, type, &value) : take_array(s, type, &value)))
            return "an attribute's value runs past its packet";
        if (!are_context)
            shape_add_field(&s->shape, name.as.text, name.count, value.type);
        else if (name.count >= prefix_bytes &&
                 memcmp(name.as.text, CONTEXT_PREFIX, prefix_bytes) == 0)
            shape_add_context(&s->shape, name.as.text + prefix_bytes, name.count - prefix_bytes,
                              value.type);
        else
            return "an attribute among the context is not named " CONTEXT_PREFIX "*";
        s->failed |= !VECTOR_PUSH(&s->values, value);
    }
    return NULL;
}

/* It is at the packet's end. Afterwards only the fields are left. */
static NOINLINE const char *take_context(struct heph_scanner *s)
{
    const uint8_t *fields = s->next;
    uint32_t size_bytes = load_be32(s->end - sizeof size_bytes);
    s->end -= HEPH_CONTEXT_SIZE_BYTES;
    if (s->end < fields || size_bytes > (uint64_t)(s->end - fields))
        return "a context is larger than its packet";
    const uint8_t *context = s->next = s->end - size_bytes;
    const char *fault = take_attributes(s, true);
    s->next = fields;
    s->end = context;
    return fault;
}

/* Fills the shape and the values. Returns what is wrong with the packet, or NULL. */
static const char *parse_event(struct heph_scanner *s, const uint8_t *packet)
{
    struct spur_value name;
    s->next = packet + HEPH_AT_DESCRIPTION;
    s->end = packet + s->key.size_bytes;
    s->values.count = 0;
    s->has_bad_text = false;
    if (!take_string(s, &name))
        return "a description runs past its packet";
    unsigned extras = take_phase(s);
    shape_start(&s->shape, name.as.text, name.count, NO_LEVEL, extras);
    bool has_context = UNLIKELY(s->trace->file.trace.has_switches) &&
                       s->end - s->next >= HEPH_CONTEXT_SIZE_BYTES &&
                       heph_is_context_size(s->end - HEPH_CONTEXT_SIZE_BYTES);
    /* It would pass for the thread, which there the context or the switches tell. */
    if (!has_context) {
        shape_add_context(&s->shape, "stream_id", sizeof "stream_id" - 1,
                          &plain_types[SPUR_KIND_UNSIGNED]);
        add_number(s, load_be32(packet + HEPH_AT_STREAM));
    }
    shape_add_context(&s->shape, "substream_id", sizeof "substream_id" - 1,
                      &plain_types[SPUR_KIND_UNSIGNED]);
    add_number(s, load_be64(packet + HEPH_AT_SUBSTREAM));
    if (extras & (AS_BEGIN | AS_END)) {
        take_own_context(s, CONTEXT_PREFIX SPAN_ID_CONTEXT);
        take_own_context(s, CONTEXT_PREFIX SPAN_DOUBT_CONTEXT);
    }
    take_own_context(s, CONTEXT_PREFIX SPAN_CALL_CONTEXT);
    const char *fault = has_context ? take_context(s) : NULL;
    if (fault || (fault = take_attributes(s, false)))
        return fault;
    if (extras & WITH_DURATION)
        add_number(s, MAX(s->key.end, s->key.start) - s->key.start);
    return NULL;
}

static void read_event(struct heph_scanner *s)
{
    struct batch *batch = s->batch;
    struct spur_error error;
    uint8_t *packet = arena_take(&batch->arena, s->key.size_bytes);
    if (!packet || !block_cache_read(&s->cache, s->key.offset, packet, s->key.size_bytes, &error)) {
        if (packet)
            add_notice(s, notice_of_line(&error, "a failed read"));
        s->failed |= !packet;
        return;
    }
    const char *fault = parse_event(s, packet);
    if (fault) {
        report(s, SPUR_EINVALID, fault);
        return;
    }
    if (s->has_bad_text)
        report(s, 0, "a string is not valid UTF-8");
    if (s->key.end < s->key.start)
        report(s, 0, "an event ends before it starts; its duration is taken as 0");
    struct event event = {
        .time_ns = s->time_ns,
        .ticks = s->key.start,
        .class = shapes_find(&s->trace->file.shapes, &s->shape, &batch->arena),
        .packet = &s->trace->file.packet,
        .values =
            arena_copy(&batch->arena, s->values.items, s->values.count * sizeof *event.values),
    };
    s->failed |= !event.class || !event.values;
    batch->events[batch->count++] = event;
}

static void read_key(struct heph_scanner *s)
{
    int128_t time_ns = time_of(s, s->key.start);
    int64_t nearest_ns = (int64_t)MAX(MIN(time_ns, INT64_MAX), INT64_MIN + 1);
    /* A time that cannot be true would take the notice of it to the end of all time. */
    if (time_ns <= INT64_MAX)
        s->time_ns = nearest_ns;
    if (nearest_ns > s->range.end_ns)
        s->has_ended = true;
    else if (s->key.size_bytes == 0)
        (s->key.lost ? report_loss : report_told_loss)(s);
    else if (time_ns != s->time_ns || time_of(s, s->key.end) > INT64_MAX)
        report(s, SPUR_ELIMIT, "an event's time does not fit 64 bits of nanoseconds");
    else if (s->time_ns >= s->range.begin_ns)
        read_event(s);
}

static enum scan_status read_batch(struct scanner *scanner, struct batch *batch)
{
    struct heph_scanner *s = (struct heph_scanner *)scanner;
    struct spur_error error;
    if (s->has_ended)
        return SCAN_END;
    s->batch = batch;
    if (!s->cache.path &&
        !block_cache_open(&s->cache, s->trace->file.trace.path, CACHED_BLOCKS, &error)) {
        add_notice(s, notice_of_line(&error, "a failed read"));
        s->has_ended = true;
    }
    /* Values take several times the room of the bytes that they come from. */
    for (; !s->has_ended && !s->failed && batch->input_bytes < batch->window_bytes / 2 &&
           batch->count + STEP_ITEMS <= batch->capacity;
         batch->input_bytes += s->key.size_bytes) {
        int status = order_next(&s->keys, &s->key, &error);
        s->has_ended = status <= 0;
        if (status > 0)
            read_key(s);
        s->failed |= status < 0 && error.code == SPUR_ENOMEM;
        if (status < 0)
            add_notice(s, notice_of_line(&error, "a failed read"));
    }
    return s->failed ? SCAN_FAILED : SCAN_BATCH;
}

static void close_scanner(struct scanner *scanner)
{
    struct heph_scanner *s = (struct heph_scanner *)scanner;
    sort_cursor_close(&s->keys);
    block_cache_close(&s->cache);
    buffer_free(&s->shape.key);
    VECTOR_FREE(&s->values);
    free(s);
}

struct scanner *heph_scanner_open(const struct stream *stream, const struct scan_request *request)
{
    struct heph_scanner *s = calloc(1, sizeof *s);
    if (!s)
        return NULL;
    s->scanner = (struct scanner){read_batch, close_scanner};
    s->trace = (struct heph_trace *)stream->trace;
    s->range = request->range;
    s->has_ended = request->first_part == request->end_part;
    if (sort_cursor_open(&s->keys, &s->trace->order))
        return &s->scanner;
    close_scanner(&s->scanner);
    return NULL;
}
