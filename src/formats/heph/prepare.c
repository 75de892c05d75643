/* Attributes are flat, so nested values are spelt out in their names. */
#include "formats/heph/prepare.h"

#include <inttypes.h>

#include "base/digits.h"
#include "base/unicode.h"
#include "formats/heph/trace.h"
#include "model/coverage.h"
#include "model/formless.h"
#include "model/meaning.h"
#include "model/tracks.h"

#define WARN(p, text) notices_warn_once((p)->warnings, "%s: " text, (p)->output_name)

struct heph_preparer {
    struct preparer preparer;
    const char *output_name;
    struct notices *warnings;
    bool keeps_schedule;
    uint64_t schedule_bits; /* of HEPH_CONTEXT_SIZE */
    struct buffer out;      /* the caller's, during a call */
    struct buffer name;     /* of the attribute being written */
    struct buffer text;
};

static struct spur_value valid_text(struct heph_preparer *p, const char *text, size_t size)
{
    struct spur_value value = plain_value(SPUR_KIND_STRING);
    if (!utf8_is_valid(text, size)) {
        WARN(p, "bytes that are not UTF-8 became U+FFFD");
        p->text.size = 0;
        if (buffer_reserve(&p->text, 3 * size))
            p->text.size = utf8_repair(p->text.data, text, size);
        text = p->text.data;
        size = p->text.size;
    }
    value.count = (uint32_t)size;
    value.as.text = text;
    return value;
}

static void put_name(struct heph_preparer *p, const char *text, size_t size)
{
    struct spur_value name = valid_text(p, text, size);
    if (put_string(&p->out, name.as.text, name.count) < name.count)
        WARN(p, "names were cut to 65,535 bytes");
}

static void start_attribute(struct heph_preparer *p, unsigned type)
{
    put_name(p, p->name.data, p->name.size);
    put_number(&p->out, type, 1);
}

/* Text that is too long for one attribute goes on in more of the same name. */
static void put_text(struct heph_preparer *p, const char *text, size_t size)
{
    size_t done = 0;
    struct buffer repaired = {0};
    struct spur_value valid = valid_text(p, text, size);
    if (valid.as.text != text) {
        repaired = p->text;
        p->text = (struct buffer){.failed = repaired.failed};
    }
    do {
        if (done)
            WARN(p, "strings over 65,535 bytes became several attributes of one name");
        start_attribute(p, HEPH_STRING);
        done += put_string(&p->out, valid.as.text + done, valid.count - done);
    } while (done < valid.count);
    buffer_free(&repaired);
}

static void put_spelt_out(struct heph_preparer *p, const struct spur_value *value)
{
    WARN(p, "blobs and integers over 64 bits became text");
    char *text = malloc(3 * (size_t)value->count + NUMBER_ROOM), *end = text;
    p->out.failed |= !text;
    if (text && value->kind == SPUR_KIND_WIDE_INTEGER) {
        end = put_wide_decimal(text, value->as.bytes, value->count);
    } else if (text) {
        end = mempcpy(text, "0x", 2);
        for (uint32_t i = 0; i < value->count; i++)
            end = put_hex_byte(end, value->as.bytes[i]);
    }
    if (text)
        put_text(p, text, (size_t)(end - text));
    free(text);
}

static const struct spur_value *chosen(const struct spur_value *value)
{
    while (value->kind == SPUR_KIND_VARIANT)
        value = value->as.items;
    return value;
}

/* 0 for a kind that Heph lacks. */
static unsigned type_of(struct heph_preparer *p, const struct spur_type *type, enum spur_kind kind)
{
    if (kind == SPUR_KIND_BOOL || type->labels)
        WARN(p, "booleans and enumerations became plain numbers");
    return kind == SPUR_KIND_UNSIGNED || kind == SPUR_KIND_BOOL ? HEPH_UNSIGNED
           : kind == SPUR_KIND_SIGNED                           ? HEPH_SIGNED
           : kind == SPUR_KIND_FLOAT                            ? HEPH_FLOAT
           : kind == SPUR_KIND_STRING                           ? HEPH_STRING
                                                                : 0;
}

/* The one type that holds every element exactly, or 0. */
static unsigned element_type(struct heph_preparer *p, const struct spur_value *array)
{
    const struct spur_type *declared = array->type->members->type;
    unsigned seen = 0;
    bool all_fit_signed = true;
    for (uint32_t i = 0; i < array->count; i++) {
        const struct spur_value *item = chosen(&array->as.items[i]);
        unsigned type = type_of(p, item->type, item->kind);
        if (type == HEPH_STRING &&
            (item->count > MOST_COUNT || !utf8_is_valid(item->as.text, item->count)))
            return 0;
        all_fit_signed &= type != HEPH_UNSIGNED || item->as.i64 >= 0;
        seen |= 1u << type;
    }
    if (seen == 0)
        return MAX(type_of(p, declared, declared->kind), (unsigned)HEPH_UNSIGNED);
    if (seen == (1u << HEPH_UNSIGNED | 1u << HEPH_SIGNED) && all_fit_signed)
        return HEPH_SIGNED;
    return seen & (seen - 1) ? 0 : (unsigned)__builtin_ctz(seen);
}

static void put_attribute(struct heph_preparer *p, const struct spur_value *value);

static void put_flattened(struct heph_preparer *p, const struct spur_value *parent)
{
    WARN(p, "nested values became attributes with names such as a.b[0]");
    size_t size = p->name.size;
    for (uint32_t i = 0; i < parent->count; i++, p->name.size = size) {
        if (parent->kind == SPUR_KIND_STRUCT)
            buffer_printf(&p->name, ".%s", parent->type->members[i].name);
        else
            buffer_printf(&p->name, "[%" PRIu32 "]", i);
        put_attribute(p, &parent->as.items[i]);
    }
}

static void put_attribute(struct heph_preparer *p, const struct spur_value *value)
{
    value = chosen(value);
    unsigned type = type_of(p, value->type, value->kind);
    if (type == HEPH_STRING) {
        put_text(p, value->as.text, value->count);
    } else if (type) {
        start_attribute(p, type);
        put_number(&p->out, value->as.u64, 8);
    } else if (value->kind == SPUR_KIND_BLOB || value->kind == SPUR_KIND_WIDE_INTEGER) {
        put_spelt_out(p, value);
    } else if (value->kind == SPUR_KIND_ARRAY && value->count <= MOST_COUNT &&
               (type = element_type(p, value))) {
        start_attribute(p, type | HEPH_ARRAY);
        put_number(&p->out, value->count, 2);
        for (uint32_t i = 0; i < value->count; i++) {
            const struct spur_value *item = chosen(&value->as.items[i]);
            if (type == HEPH_STRING)
                put_string(&p->out, item->as.text, item->count);
            else
                put_number(&p->out, item->as.u64, 8);
        }
    } else if (value->count) {
        put_flattened(p, value);
    } else {
        WARN(p, "null values and empty structures were left out");
    }
}

static void put_named(struct heph_preparer *p, const char *prefix, const char *name,
                      const struct spur_value *value)
{
    p->name.size = 0;
    if (*prefix)
        WARN(p, "contexts, levels and messages became attributes named context.* and event.*");
    buffer_puts(&p->name, prefix);
    buffer_puts(&p->name, name);
    put_attribute(p, value);
}

/* Heph's own two IDs go back to their places; the rest of the context becomes attributes. */
static void put_context(struct heph_preparer *p, const struct spur_type *type,
                        const struct spur_value *values, struct ids *ids)
{
    for (uint32_t i = 0; type && i < type->member_count; i++) {
        const char *name = type->members[i].name;
        bool is_unsigned = values[i].kind == SPUR_KIND_UNSIGNED ||
                           (values[i].kind == SPUR_KIND_SIGNED && values[i].as.i64 >= 0);
        if (is_unsigned && values[i].as.u64 <= UINT32_MAX && !p->keeps_schedule &&
            strcmp(name, "stream_id") == 0)
            ids->stream.id_end = values[i].as.u64 + 1;
        else if (is_unsigned && strcmp(name, "substream_id") == 0)
            ids->substream = values[i].as.u64;
        else if (&values[i] != ids->span_id && &values[i] != ids->doubt && &values[i] != ids->call)
            put_named(p, CONTEXT_PREFIX, name, &values[i]);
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
    int64_t instance =
        numbers[OWNER_NAMESPACE] < 0 ? record->process_instance : numbers[OWNER_NAMESPACE];
    if (!(record->track && record->track->is_apart) &&
        owner_is_numbered_by_kernel(&(struct owner){record->stream, .instance = instance}))
        ids->stream.process = ids->stream.instance = 0;
}

/* Returns its value, or NULL if the record has none. */
static const struct spur_value *put_own_context(struct heph_preparer *p,
                                                const struct record *record, const char *name)
{
    const struct spur_value *value = place_value(place_of_name(record->class, IN_CONTEXT, name, 0),
                                                 record->packet_context, record->frame);
    if (value)
        put_named(p, CONTEXT_PREFIX, name, value);
    return value;
}

/* An event that has no duration must not pass for a span of no length. */
static void put_phase(struct heph_preparer *p, const struct record *record, struct ids *ids)
{
    enum phase phase = record->class->annotations.phase;
    const char *word = phase ? phase_name(phase) : HEPH_INSTANT;
    p->name.size = 0;
    buffer_puts(&p->name, PHASE_ARGUMENT);
    start_attribute(p, HEPH_STRING);
    put_string(&p->out, word, strlen(word));
    if (!phase)
        return;
    ids->span_id = put_own_context(p, record, SPAN_ID_CONTEXT);
    ids->doubt = put_own_context(p, record, SPAN_DOUBT_CONTEXT);
}

static void put_contexts(struct heph_preparer *p, const struct record *record, struct ids *ids)
{
    const struct event_class *class = record->class;
    put_context(p, class->scopes[SCOPE_PACKET_CONTEXT], record->packet_context, ids);
    put_context(p, class->scopes[SCOPE_COMMON_CONTEXT], record->frame, ids);
    put_context(p, class->scopes[SCOPE_SPECIFIC_CONTEXT],
                record->frame + scope_size(class, SCOPE_COMMON_CONTEXT), ids);
    if (!ids->stream.id_end)
        follow_thread(record, ids);
}

static void put_sized_contexts(struct heph_preparer *p, const struct record *record,
                               struct ids *ids)
{
    size_t start = p->out.size;
    put_contexts(p, record, ids);
    struct spur_value size = plain_value(SPUR_KIND_UNSIGNED);
    size.as.u64 = (p->out.size - start) | p->schedule_bits;
    put_named(p, "", HEPH_CONTEXT_SIZE, &size);
}

static void put_attributes(struct heph_preparer *p, const struct record *record, struct ids *ids)
{
    const struct event_class *class = record->class;
    const struct spur_value *payload = frame_payload(class, record->frame);
    if (!class->duration_end)
        put_phase(p, record, ids);
    ids->call = put_own_context(p, record, SPAN_CALL_CONTEXT);
    for (uint32_t i = 0; i < scope_size(class, SCOPE_PAYLOAD); i++)
        put_named(p, "", class->scopes[SCOPE_PAYLOAD]->members[i].name, &payload[i]);
    if (!p->keeps_schedule)
        put_contexts(p, record, ids);
    struct spur_value level = plain_value(SPUR_KIND_UNSIGNED);
    level.as.i64 = syslog_level(class);
    if (class->level != NO_LEVEL)
        put_named(p, "event.", "level", &level);
    if (class->emf_uri)
        WARN(p, "model URIs were left out");
    const struct annotations *annotations = &class->annotations;
    if (annotations->format || annotations->file || annotations->state_rules)
        WARN(p, "format strings, source locations and state rules were left out");
    if (class->message_end)
        put_named(p, "event.", "message", frame_extra(record->frame, class->message_end));
    if (p->keeps_schedule)
        put_sized_contexts(p, record, ids);
}

static bool prepare(struct preparer *preparer, const struct record *record, struct buffer *out)
{
    struct heph_preparer *p = (struct heph_preparer *)preparer;
    const struct spur_value *duration = frame_extra(record->frame, record->class->duration_end);
    const char *name = record->class->name ? record->class->name : "";
    struct prepared_event event = {record->stream, record->time_ns,
                                   .duration_ns = duration ? duration->as.u64 : 0};
    size_t start = out->size;
    if (!buffer_reserve(out, sizeof event))
        return false;
    p->out = *out;
    p->out.size += sizeof event;
    put_name(p, name, strlen(name));
    put_attributes(p, record, &event.ids);
    *out = p->out;
    event.is_task =
        duration && event.ids.substream && event.ids.is_of_thread && !record->stands_alone;
    memcpy(out->data + start, &event, sizeof event);
    return !out->failed && !p->name.failed && !p->text.failed;
}

static void close_preparer(struct preparer *preparer)
{
    struct heph_preparer *p = (struct heph_preparer *)preparer;
    buffer_free(&p->name);
    buffer_free(&p->text);
    free(p);
}

struct preparer *heph_preparer_open(const struct write_request *request, struct notices *warnings)
{
    struct heph_preparer *p = malloc(sizeof *p);
    if (p)
        *p = (struct heph_preparer){
            {prepare, close_preparer},
            request->name,
            .warnings = warnings,
            .keeps_schedule = traces_have_one_schedule(request->traces, request->trace_count)};
    for (size_t i = 0; p && p->keeps_schedule && i < request->trace_count; i++)
        p->schedule_bits |= (meaning_is_of_kernel(request->traces[i]) ? HEPH_OF_KERNEL : 0) |
                            (uint64_t)coverage_command(request->traces[i]) << HEPH_COMMAND_SHIFT;
    return (struct preparer *)p;
}
