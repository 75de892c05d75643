/* Writes Heph's format. Attributes are flat, so nested values are spelt out in their names. */
#include <inttypes.h>

#include "base/digits.h"
#include "base/file.h"
#include "base/unicode.h"
#include "formats/heph/open_tasks.h"
#include "formats/heph/trace.h"
#include "model/formless.h"
#include "model/limits.h"
#include "model/place.h"

enum {
    MOST_COUNT = UINT16_MAX,
    FLUSH_BYTES = 256 << 10,
};

#define WARN(w, text) notices_warn_once((w)->request->notices, "%s: " text, (w)->request->name)

struct heph_writer {
    struct writer writer;
    const struct write_request *request;
    struct buffer out;
    struct buffer name; /* of the attribute being written */
    struct buffer text;
    struct counters counters;
    struct open_tasks tasks;
    uint64_t latest_ns;
    bool tells_losses;   /* in options, since counters cannot hold their times */
    bool misses_events;  /* of which not even the place is known */
    bool has_origins[2]; /* whether any event counts from an unknown one, and from the epoch */
};

static void put_number(struct buffer *out, uint64_t number, size_t size)
{
    uint64_t bytes = htobe64(number);
    buffer_append(out, (const char *)(&bytes + 1) - size, size);
}

/* Writes as much of valid text as a string holds, and returns how much that was. */
static size_t put_string(struct buffer *out, const char *text, size_t size)
{
    size_t used = MIN(size, (size_t)MOST_COUNT);
    while (used < size && (text[used] & 0xC0) == 0x80)
        used--;
    put_number(out, used, 2);
    buffer_append(out, text, used);
    return used;
}

static struct spur_value valid_text(struct heph_writer *w, const char *text, size_t size)
{
    struct spur_value value = plain_value(SPUR_KIND_STRING);
    if (!utf8_is_valid(text, size)) {
        WARN(w, "bytes that are not UTF-8 became U+FFFD");
        w->text.size = 0;
        if (buffer_reserve(&w->text, 3 * size))
            w->text.size = utf8_repair(w->text.data, text, size);
        text = w->text.data;
        size = w->text.size;
    }
    value.count = (uint32_t)size;
    value.as.text = text;
    return value;
}

static void put_name(struct heph_writer *w, const char *text, size_t size)
{
    struct spur_value name = valid_text(w, text, size);
    if (put_string(&w->out, name.as.text, name.count) < name.count)
        WARN(w, "names were cut to 65,535 bytes");
}

static void start_attribute(struct heph_writer *w, unsigned type)
{
    put_name(w, w->name.data, w->name.size);
    put_number(&w->out, type, 1);
}

/* Text that is too long for one attribute goes on in more of the same name. */
static void put_text(struct heph_writer *w, const char *text, size_t size)
{
    size_t done = 0;
    struct buffer repaired = {0};
    struct spur_value valid = valid_text(w, text, size);
    if (valid.as.text != text) {
        repaired = w->text;
        w->text = (struct buffer){.failed = repaired.failed};
    }
    do {
        if (done)
            WARN(w, "strings over 65,535 bytes became several attributes of one name");
        start_attribute(w, HEPH_STRING);
        done += put_string(&w->out, valid.as.text + done, valid.count - done);
    } while (done < valid.count);
    buffer_free(&repaired);
}

static void put_spelt_out(struct heph_writer *w, const struct spur_value *value)
{
    WARN(w, "blobs and integers over 64 bits became text");
    char *text = malloc(3 * (size_t)value->count + NUMBER_ROOM), *end = text;
    w->out.failed |= !text;
    if (text && value->kind == SPUR_KIND_WIDE_INTEGER) {
        end = put_wide_decimal(text, value->as.bytes, value->count);
    } else if (text) {
        end = mempcpy(text, "0x", 2);
        for (uint32_t i = 0; i < value->count; i++)
            end = put_hex_byte(end, value->as.bytes[i]);
    }
    if (text)
        put_text(w, text, (size_t)(end - text));
    free(text);
}

static const struct spur_value *chosen(const struct spur_value *value)
{
    while (value->kind == SPUR_KIND_VARIANT)
        value = value->as.items;
    return value;
}

/* 0 for a kind that Heph lacks. */
static unsigned type_of(struct heph_writer *w, const struct spur_type *type, enum spur_kind kind)
{
    if (kind == SPUR_KIND_BOOL || type->labels)
        WARN(w, "booleans and enumerations became plain numbers");
    return kind == SPUR_KIND_UNSIGNED || kind == SPUR_KIND_BOOL ? HEPH_UNSIGNED
           : kind == SPUR_KIND_SIGNED                           ? HEPH_SIGNED
           : kind == SPUR_KIND_FLOAT                            ? HEPH_FLOAT
           : kind == SPUR_KIND_STRING                           ? HEPH_STRING
                                                                : 0;
}

/* The one type that holds every element exactly, or 0. */
static unsigned element_type(struct heph_writer *w, const struct spur_value *array)
{
    const struct spur_type *declared = array->type->members->type;
    unsigned seen = 0;
    bool all_fit_signed = true;
    for (uint32_t i = 0; i < array->count; i++) {
        const struct spur_value *item = chosen(&array->as.items[i]);
        unsigned type = type_of(w, item->type, item->kind);
        if (type == HEPH_STRING &&
            (item->count > MOST_COUNT || !utf8_is_valid(item->as.text, item->count)))
            return 0;
        all_fit_signed &= type != HEPH_UNSIGNED || item->as.i64 >= 0;
        seen |= 1u << type;
    }
    if (seen == 0)
        return MAX(type_of(w, declared, declared->kind), (unsigned)HEPH_UNSIGNED);
    if (seen == (1u << HEPH_UNSIGNED | 1u << HEPH_SIGNED) && all_fit_signed)
        return HEPH_SIGNED;
    return seen & (seen - 1) ? 0 : (unsigned)__builtin_ctz(seen);
}

static void put_attribute(struct heph_writer *w, const struct spur_value *value);

static void put_flattened(struct heph_writer *w, const struct spur_value *parent)
{
    WARN(w, "nested values became attributes with names such as a.b[0]");
    size_t size = w->name.size;
    for (uint32_t i = 0; i < parent->count; i++, w->name.size = size) {
        if (parent->kind == SPUR_KIND_STRUCT)
            buffer_printf(&w->name, ".%s", parent->type->members[i].name);
        else
            buffer_printf(&w->name, "[%" PRIu32 "]", i);
        put_attribute(w, &parent->as.items[i]);
    }
}

static void put_attribute(struct heph_writer *w, const struct spur_value *value)
{
    value = chosen(value);
    unsigned type = type_of(w, value->type, value->kind);
    if (type == HEPH_STRING) {
        put_text(w, value->as.text, value->count);
    } else if (type) {
        start_attribute(w, type);
        put_number(&w->out, value->as.u64, 8);
    } else if (value->kind == SPUR_KIND_BLOB || value->kind == SPUR_KIND_WIDE_INTEGER) {
        put_spelt_out(w, value);
    } else if (value->kind == SPUR_KIND_ARRAY && value->count <= MOST_COUNT &&
               (type = element_type(w, value))) {
        start_attribute(w, type | HEPH_ARRAY);
        put_number(&w->out, value->count, 2);
        for (uint32_t i = 0; i < value->count; i++) {
            const struct spur_value *item = chosen(&value->as.items[i]);
            if (type == HEPH_STRING)
                put_string(&w->out, item->as.text, item->count);
            else
                put_number(&w->out, item->as.u64, 8);
        }
    } else if (value->count) {
        put_flattened(w, value);
    } else {
        WARN(w, "null values and empty structures were left out");
    }
}

static void put_named(struct heph_writer *w, const char *prefix, const char *name,
                      const struct spur_value *value)
{
    w->name.size = 0;
    if (*prefix)
        WARN(w, "contexts, levels and messages became attributes named context.* and event.*");
    buffer_puts(&w->name, prefix);
    buffer_puts(&w->name, name);
    put_attribute(w, value);
}

struct ids {
    struct stream_owner stream;
    uint64_t substream;
    bool is_of_thread;                /* the stream stands for one */
    const struct spur_value *span_id; /* if it has been written already */
};

/* Heph's own two IDs go back to their places; the rest of the context becomes attributes. */
static void put_context(struct heph_writer *w, const struct spur_type *type,
                        const struct spur_value *values, struct ids *ids)
{
    for (uint32_t i = 0; type && i < type->member_count; i++) {
        const char *name = type->members[i].name;
        bool is_unsigned = values[i].kind == SPUR_KIND_UNSIGNED ||
                           (values[i].kind == SPUR_KIND_SIGNED && values[i].as.i64 >= 0);
        if (is_unsigned && values[i].as.u64 <= UINT32_MAX && strcmp(name, "stream_id") == 0)
            ids->stream.id_end = values[i].as.u64 + 1;
        else if (is_unsigned && strcmp(name, "substream_id") == 0)
            ids->substream = values[i].as.u64;
        else if (&values[i] != ids->span_id)
            put_named(w, "context.", name, &values[i]);
    }
}

/* Spans nest within a stream, so that must follow the thread and not the CPU. */
static void follow_thread(const struct record *record, struct ids *ids)
{
    int64_t numbers[OWNER_PARTS] = {0};
    static const enum owner_part parts[] = {OWNER_THREAD, OWNER_PROCESS, OWNER_NAMESPACE};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        numbers[parts[i]] = owner_number(place_value(place_of_owner(record->class, parts[i]),
                                                     record->packet_context, record->frame),
                                         -1);
    if (!(ids->is_of_thread = numbers[OWNER_THREAD] >= 0))
        return;
    ids->stream = (struct stream_owner){(uint32_t)numbers[OWNER_THREAD] + UINT64_C(1),
                                        numbers[OWNER_PROCESS], numbers[OWNER_NAMESPACE]};
    /* The kernel's events name no process, and its numbers are those of the first namespace. */
    const struct trace *trace = record->stream->trace;
    if (trace->has_kernel_events ? !(record->process_instance & INSTANCE_IN_NAMESPACE)
                                 : trace->has_switches)
        ids->stream.process = ids->stream.instance = 0;
}

/* An event that has no duration must not pass for a span of no length. */
static void put_phase(struct heph_writer *w, const struct record *record, struct ids *ids)
{
    enum phase phase = record->class->annotations.phase;
    const char *word = phase ? phase_name(phase) : HEPH_INSTANT;
    w->name.size = 0;
    buffer_puts(&w->name, HEPH_PHASE_ATTRIBUTE);
    start_attribute(w, HEPH_STRING);
    put_string(&w->out, word, strlen(word));
    if (!phase)
        return;
    ids->span_id = place_value(place_of_name(record->class, IN_CONTEXT, SPAN_ID_CONTEXT, 0),
                               record->packet_context, record->frame);
    if (ids->span_id)
        put_named(w, "", HEPH_SPAN_ID_ATTRIBUTE, ids->span_id);
}

static void put_attributes(struct heph_writer *w, const struct record *record, struct ids *ids)
{
    const struct event_class *class = record->class;
    const struct spur_value *payload = frame_payload(class, record->frame);
    if (!class->duration_end)
        put_phase(w, record, ids);
    for (uint32_t i = 0; i < scope_size(class, SCOPE_PAYLOAD); i++)
        put_named(w, "", class->scopes[SCOPE_PAYLOAD]->members[i].name, &payload[i]);
    put_context(w, class->scopes[SCOPE_PACKET_CONTEXT], record->packet_context, ids);
    put_context(w, class->scopes[SCOPE_COMMON_CONTEXT], record->frame, ids);
    put_context(w, class->scopes[SCOPE_SPECIFIC_CONTEXT],
                record->frame + scope_size(class, SCOPE_COMMON_CONTEXT), ids);
    if (!ids->stream.id_end)
        follow_thread(record, ids);
    struct spur_value level = plain_value(SPUR_KIND_UNSIGNED);
    level.as.i64 = syslog_level(class);
    if (class->level != NO_LEVEL)
        put_named(w, "event.", "level", &level);
    if (class->emf_uri)
        WARN(w, "model URIs were left out");
    const struct annotations *annotations = &class->annotations;
    if (annotations->format || annotations->file || annotations->state_rules)
        WARN(w, "format strings, source locations and state rules were left out");
    if (class->message_end)
        put_named(w, "event.", "message", frame_extra(record->frame, class->message_end));
}

/* The epoch is 0, so that no later event can come before it. */
static void put_epoch(struct heph_writer *w)
{
    size_t name_bytes = sizeof HEPH_EPOCH_OPTION - 1;
    put_number(&w->out, HEPH_METADATA_MAGIC, 4);
    put_number(&w->out, HEPH_AT_OPTION + 2 + name_bytes + 8, 4);
    put_string(&w->out, HEPH_EPOCH_OPTION, name_bytes);
    put_number(&w->out, 0, 8);
}

void heph_put_missing(struct buffer *out)
{
    size_t name_bytes = sizeof HEPH_MISSING_OPTION - 1;
    put_number(out, HEPH_METADATA_MAGIC, 4);
    put_number(out, HEPH_AT_OPTION + 2 + name_bytes, 4);
    put_string(out, HEPH_MISSING_OPTION, name_bytes);
}

static bool flush(struct heph_writer *w, struct spur_error *error)
{
    if (w->out.failed || w->name.failed || w->text.failed)
        return fail_memory(error);
    size_t size = w->out.size;
    w->out.size = 0;
    return file_write_all(w->request->fd, w->out.data, size) ||
           fail_errno(error, "%s", w->request->name);
}

static bool write_record(struct writer *writer, const struct record *record,
                         struct spur_error *error)
{
    struct heph_writer *w = (struct heph_writer *)writer;
    const struct clock *clock = record->stream->clock;
    if (clock && record->time_ns < 0)
        return fail(
            error, SPUR_EUNSUPPORTED,
            "%s: Heph's format has no times before the origin; move them with --clock-offset",
            w->request->name);
    if (!clock)
        WARN(w, "events with no clock got the time 0");
    bool from_epoch = clock && clock->from_epoch;
    if (from_epoch && !w->has_origins[true])
        put_epoch(w);
    w->has_origins[from_epoch] = true;

    size_t start = w->out.size;
    struct ids ids = {0};
    const char *name = record->class->name ? record->class->name : "";
    buffer_append(&w->out, (const uint8_t[HEPH_AT_DESCRIPTION]){0}, HEPH_AT_DESCRIPTION);
    put_name(w, name, strlen(name));
    put_attributes(w, record, &ids);
    size_t end = w->out.size;
    const struct spur_value *duration = frame_extra(record->frame, record->class->duration_end);
    uint64_t begin_ns = w->latest_ns = clock ? (uint64_t)record->time_ns : 0;
    uint64_t end_ns = begin_ns + (duration ? MIN(duration->as.u64, UINT64_MAX - begin_ns) : 0);
    struct time_range times = {(int64_t)begin_ns, (int64_t)MIN(end_ns, (uint64_t)INT64_MAX)};
    bool is_task = duration && ids.substream && ids.is_of_thread && !record->stands_alone;
    struct stream_count count;
    if (w->out.failed ||
        (is_task &&
         !open_tasks_place(&w->tasks, record->stream->trace, ids.substream, times, &ids.stream)) ||
        !counters_count_event(&w->counters, record->stream, ids.stream, &count))
        return fail_memory(error);
    if (end - start > LIMIT_EVENT_BYTES)
        return fail(error, SPUR_ELIMIT, "%s: an event %s would be past the limit of %d MiB",
                    w->request->name, name, LIMIT_EVENT_BYTES >> 20);

    w->out.size = start;
    put_number(&w->out, HEPH_EVENT_MAGIC, 4);
    put_number(&w->out, end - start, 4);
    put_number(&w->out, count.id, 4);
    put_number(&w->out, count.counter, 4);
    put_number(&w->out, ids.substream, 8);
    put_number(&w->out, begin_ns, 8);
    put_number(&w->out, end_ns, 8);
    w->out.size = end;
    return end < FLUSH_BYTES || flush(w, error);
}

static void put_loss(struct heph_writer *w, const struct spur_notice *loss)
{
    bool has_begin = loss->begin_ns != SPUR_NO_TIME;
    bool has_times = has_begin && loss->end_ns != SPUR_NO_TIME;
    uint64_t begin_ns = has_begin ? (uint64_t)MAX(loss->begin_ns, 0) : w->latest_ns;
    WARN(w, "losses became options named " HEPH_MISSING_OPTION ", which other readers may refuse");
    put_number(&w->out, HEPH_METADATA_MAGIC, 4);
    put_number(&w->out, HEPH_LOSS_BYTES, 4);
    put_string(&w->out, HEPH_MISSING_OPTION, sizeof HEPH_MISSING_OPTION - 1);
    put_number(&w->out, begin_ns, 8);
    put_number(&w->out, has_times ? (uint64_t)MAX(loss->end_ns, 0) : begin_ns, 8);
    put_number(&w->out, loss->count, 8);
    put_number(&w->out,
               (loss->kind == SPUR_NOTICE_LOST_PACKETS ? HEPH_LOSS_OF_PACKETS : 0) |
                   (has_times ? 0 : HEPH_LOSS_UNTIMED),
               1);
}

static bool write_loss(struct writer *writer, const struct notice *loss, struct spur_error *error)
{
    struct heph_writer *w = (struct heph_writer *)writer;
    if (!loss->shown.count && loss->shown.begin_ns == SPUR_NO_TIME)
        w->misses_events = true;
    else if (w->tells_losses)
        put_loss(w, &loss->shown);
    return (counters_add_loss(&w->counters, loss) || fail_memory(error)) &&
           (w->out.size < FLUSH_BYTES || flush(w, error));
}

static bool finish(struct writer *writer, struct spur_error *error)
{
    struct heph_writer *w = (struct heph_writer *)writer;
    if (!w->has_origins[false] && !w->has_origins[true])
        put_epoch(w); /* so that the file can be recognised */
    if (w->has_origins[false] && w->has_origins[true])
        WARN(w, "a file has one origin, so all times now count from the Unix epoch");
    if (w->counters.changed_ids)
        WARN(w, "streams that had the same stream_id got different ones");
    if (w->counters.has_gaps && !w->tells_losses)
        WARN(w, "losses kept their counts, but now lie between two events of their stream");
    if (w->tells_losses ? w->misses_events : w->counters.unshown_losses != 0) {
        heph_put_missing(&w->out);
        WARN(w, "of some losses it says only that events are missing");
    }
    for (size_t i = 0; i < w->request->trace_count; i++)
        if (w->request->traces[i]->environment.count)
            WARN(w, "the trace's environment was left out");
    return flush(w, error);
}

static void close_writer(struct writer *writer)
{
    struct heph_writer *w = (struct heph_writer *)writer;
    buffer_free(&w->out);
    buffer_free(&w->name);
    buffer_free(&w->text);
    counters_free(&w->counters);
    open_tasks_free(&w->tasks);
    free(w);
}

static struct writer *open_writer(const struct write_request *request, struct spur_error *error)
{
    struct heph_writer *w = calloc(1, sizeof *w);
    if (!w) {
        error_set(error, SPUR_ENOMEM, "out of memory");
        return NULL;
    }
    w->writer = (struct writer){
        .write = write_record, .write_loss = write_loss, .finish = finish, .close = close_writer};
    w->request = request;
    /* What came from counters goes back to them, and leaves a file that any reader takes. */
    const struct trace *only = request->trace_count == 1 ? request->traces[0] : NULL;
    w->tells_losses = !only || only->stream_count != 1 ||
                      only->streams[0]->open != heph_scanner_open ||
                      ((const struct heph_trace *)only)->tells_losses;
    return &w->writer;
}

const struct sink_format heph_sink = {.has_durations = true, .open = open_writer};
