/* The metadata of CTF2-PROP-1.0. */
#include <inttypes.h>

#include "base/quote.h"
#include "formats/ctf/carrier.h"
#include "formats/ctf/keywords.h"
#include "formats/ctf/writer/paths.h"

#define STANDARD_ATTRIBUTES "\"diamon.org/ctf/ns/std\""

static void put_steps(struct buffer *out, const struct ctf_member *const *steps, uint32_t count)
{
    buffer_puts(out, "[");
    for (uint32_t i = 0; i < count; i++) {
        buffer_puts(out, i ? "," : "");
        buffer_put_quoted(out, steps[i]->name, QUOTE_JSON);
    }
    buffer_puts(out, "]");
}

static void put_absolute(struct buffer *out, const struct path *path)
{
    buffer_printf(out, "{\"scope\":\"%s\",\"path\":", proposal_scope_names[path->scope]);
    put_steps(out, path->steps, path->count);
    buffer_puts(out, "}");
}

static NOINLINE const struct ctf_type *put_source(struct buffer *out, const char *key,
                                                  const struct scope_roots *scopes,
                                                  const struct position *position,
                                                  const struct ctf_type *type)
{
    struct path path;
    if (!path_find(scopes, position, type, false, &path))
        return NULL;
    buffer_printf(out, ",\"%s\":", key);
    if (path.relative_from < path.count)
        put_steps(out, path.steps + path.relative_from, path.count - path.relative_from);
    else
        put_absolute(out, &path);
    return path_target(&path);
}

static void put_labels(struct buffer *out, const struct labels *labels)
{
    for (uint32_t i = 0; i < labels->count; i++) {
        buffer_puts(out, i ? "," : ",\"members\":{");
        buffer_put_quoted(out, labels->items[i].name, QUOTE_JSON);
        buffer_puts(out, ":[");
        for (uint32_t j = 0; j < labels->items[i].range_count; j++) {
            buffer_puts(out, j ? ",{\"lower\":" : "{\"lower\":");
            put_range_end(out, labels->items[i].ranges[j].low, labels->is_signed);
            buffer_puts(out, ",\"upper\":");
            put_range_end(out, labels->items[i].ranges[j].high, labels->is_signed);
            buffer_puts(out, "}");
        }
        buffer_puts(out, "]");
    }
    buffer_puts(out, "}");
}

static void put_scalar(struct buffer *out, const struct ctf_type *type)
{
    const struct spur_type *shown = &type->shown;
    const char *kind = shown->flavor == FLAVOR_BIT_ARRAY ? "bitarray"
                       : shown->kind == SPUR_KIND_BOOL   ? "bool"
                       : shown->kind == SPUR_KIND_FLOAT  ? "float"
                       : shown->labels                   ? "enum"
                                                         : "int";
    buffer_printf(out, "%s%s\"", type->layout == CTF_FIXED ? "" : "var", kind);
    if (type->layout == CTF_FIXED)
        buffer_printf(out, ",\"size\":%u,\"byte-order\":\"%s\"", shown->size_bits,
                      type->big_endian ? "be" : "le");
    buffer_puts(out, shown->kind == SPUR_KIND_SIGNED ? ",\"signed\":true" : "");
    if (shown->labels)
        put_labels(out, shown->labels);
    if (shown->base != 10 && shown->flavor == FLAVOR_PLAIN && shown->kind != SPUR_KIND_BOOL &&
        shown->kind != SPUR_KIND_FLOAT)
        buffer_printf(out, ",\"user-attrs\":{" STANDARD_ATTRIBUTES ":{\"base\":%u}}", shown->base);
}

static void put_type(struct buffer *out, const struct scope_roots *scopes,
                     const struct position *outer, const struct ctf_type *type);

/* An option is named by its label. */
static void put_members(struct buffer *out, const struct scope_roots *scopes,
                        const struct position *outer, const struct ctf_type *type,
                        const struct ctf_type *selector)
{
    const char *separator = "";
    buffer_puts(out, selector ? ",\"choices\":[" : ",\"fields\":[");
    for (struct position position = {outer, type, 0}; position.member < type->member_count;
         position.member++) {
        const struct ctf_member *member = &type->members[position.member];
        const char *name = selector ? option_label(selector, member) : member->name;
        if (!name)
            continue;
        buffer_printf(out, "%s\n {\"name\":", separator);
        buffer_put_quoted(out, name, QUOTE_JSON);
        buffer_puts(out, ",\"field-type\":");
        put_type(out, scopes, &position, member->type);
        buffer_puts(out, "}");
        separator = ",";
    }
    buffer_puts(out, "]");
}

static void put_sized(struct buffer *out, const struct scope_roots *scopes,
                      const struct position *outer, const struct ctf_type *type)
{
    bool is_text = type->shown.kind == SPUR_KIND_STRING;
    buffer_puts(out, is_text ? "text" : "");
    if (type->source_slot == CTF_NO_SLOT) {
        buffer_printf(out, "array\",\"length\":%" PRIu64, type->length);
    } else {
        buffer_puts(out, "sequence\"");
        put_source(out, "length", scopes, outer, type);
    }
    buffer_puts(out, is_text ? "" : ",\"element-field-type\":");
    if (type->layout == CTF_ARRAY)
        put_type(out, scopes, &(struct position){outer, type, 0}, type->members->type);
    else if (!is_text)
        buffer_puts(out, "{\"field-type\":\"int\",\"size\":8,\"alignment\":8,\"user-attrs\":"
                         "{" STANDARD_ATTRIBUTES ":{\"base\":16}}}");
}

static void put_type(struct buffer *out, const struct scope_roots *scopes,
                     const struct position *outer, const struct ctf_type *type)
{
    buffer_puts(out, "{\"field-type\":\"");
    if (type->shown.kind == SPUR_KIND_NULL) {
        buffer_puts(out, "null\"");
    } else if (type->layout == CTF_TERMINATED) {
        buffer_puts(out, "string\"");
    } else if (type->layout == CTF_BYTES || type->layout == CTF_ARRAY) {
        put_sized(out, scopes, outer, type);
    } else if (type->layout == CTF_STRUCT) {
        buffer_puts(out, "struct\"");
        put_members(out, scopes, outer, type, NULL);
    } else if (type->layout == CTF_UNION) {
        buffer_puts(out, "union\"");
        put_members(out, scopes, outer, type, NULL);
    } else if (type->layout == CTF_VARIANT) {
        buffer_puts(out, "variant\"");
        const struct ctf_type *selector = put_source(out, "tag", scopes, outer, type);
        if (selector)
            put_members(out, scopes, outer, type, selector);
    } else {
        put_scalar(out, type);
    }
    buffer_printf(out, ",\"alignment\":%" PRIu32 "}", type->align_bits);
}

static void put_scope(struct buffer *out, struct scope_roots scopes, enum ctf_scope_id scope,
                      const char *key)
{
    if (!scopes.roots[scope])
        return;
    scopes.present = scope;
    buffer_printf(out, ",\n\"%s-field-type\":", key);
    put_type(out, &scopes, NULL, scopes.roots[scope]);
}

struct tagger {
    struct buffer *out;
    const struct ctf_schema *schema;
    const struct clock *clock;
    struct path path;
    bool has_any;
};

static void put_tag(struct tagger *tagger, enum ctf_role role)
{
    static const char *const tags[CTF_ROLE_COUNT] = {
        [CTF_ROLE_MAGIC] = "magic",
        [CTF_ROLE_UUID] = "uuid",
        [CTF_ROLE_STREAM_CLASS_ID] = "data-stream-class-id",
        [CTF_ROLE_STREAM_ID] = "data-stream-id",
        [CTF_ROLE_TOTAL_BITS] = "packet-total-size",
        [CTF_ROLE_CONTENT_BITS] = "packet-content-size",
        [CTF_ROLE_END_TICKS] = "update-data-stream-clock-after-packet",
        [CTF_ROLE_DISCARDED_EVENTS] = "discarded-event-record-count",
        [CTF_ROLE_SEQUENCE_NUMBER] = "packet-sequence-number",
        [CTF_ROLE_EVENT_CLASS_ID] = "event-record-class-id",
        [CTF_ROLE_CLOCK] = "update-data-stream-clock-now",
    };
    struct buffer *out = tagger->out;
    if (!tags[role])
        return;
    buffer_printf(out, "%s\n {\"tag\":\"%s\",\"path\":", tagger->has_any ? "," : "", tags[role]);
    tagger->has_any = true;
    put_absolute(out, &tagger->path);
    if (role == CTF_ROLE_DISCARDED_EVENTS)
        buffer_puts(out, ",\"reason\":\"legacy\"");
    if ((role == CTF_ROLE_CLOCK || role == CTF_ROLE_END_TICKS) && tagger->clock) {
        buffer_puts(out, ",\"data-stream-clock-class-name\":\"");
        put_clock_key(out, tagger->schema, tagger->clock);
        buffer_puts(out, "\"");
    }
    buffer_puts(out, "}");
}

static void find_tags(struct tagger *tagger, const struct ctf_type *type)
{
    for (int role = 0; role < CTF_ROLE_COUNT; role++)
        if (type->roles & CTF_ROLE_BIT(role))
            put_tag(tagger, role);
    bool is_struct = type->layout == CTF_STRUCT;
    for (uint32_t i = 0; i < type->member_count; i++) {
        if (is_struct)
            tagger->path.steps[tagger->path.count++] = &type->members[i];
        find_tags(tagger, type->members[i].type);
        tagger->path.count -= is_struct;
    }
}

static void put_tags(struct buffer *out, const struct ctf_schema *schema, const struct clock *clock,
                     struct scope_roots scopes, enum ctf_scope_id first, enum ctf_scope_id last)
{
    struct tagger tagger = {.out = out, .schema = schema, .clock = clock};
    buffer_puts(out, ",\n\"tags\":[");
    for (tagger.path.scope = first; tagger.path.scope <= last; tagger.path.scope++)
        if (scopes.roots[tagger.path.scope])
            find_tags(&tagger, scopes.roots[tagger.path.scope]);
    buffer_puts(out, "]}");
}

static void put_clock(struct buffer *out, const struct ctf_schema *schema,
                      const struct clock *clock)
{
    buffer_puts(out, ",\n{\"fragment\":\"data-stream-clock-class\",\"name\":\"");
    put_clock_key(out, schema, clock);
    if (is_uuid_text(clock->identity.uid))
        buffer_printf(out, "\",\"uuid\":\"%s", clock->identity.uid);
    buffer_printf(out,
                  "\",\"freq\":%" PRIu64 ",\"error-cycles\":%" PRIu64 ",\"offset-seconds\":%" PRId64
                  ",\"offset-cycles\":%" PRIu64 ",\"is-absolute\":%s}",
                  clock->frequency_hz, clock->precision_ticks, clock->offset_s, clock->offset_ticks,
                  clock->from_epoch ? "true" : "false");
}

static void put_event_class(struct buffer *out, const struct ctf_schema *schema,
                            const struct ctf_stream_class *stream,
                            const struct ctf_event_class *event)
{
    struct scope_roots scopes = scope_roots_of(schema, stream, event);
    buffer_printf(out,
                  ",\n{\"fragment\":\"event-record-class\",\"id\":%" PRIu64
                  ",\"parent-data-stream-class-id\":%" PRIu64
                  ",\"user-attrs\":{" STANDARD_ATTRIBUTES ":{\"name\":",
                  event->id, stream->id);
    buffer_put_quoted(out, event->identity.name ? event->identity.name : "", QUOTE_JSON);
    const char *uri = carrier_foreign_uri(event->emf_uri);
    if (event->log_level != CTF_NO_LOG_LEVEL || uri || carrier_is_needed(&event->annotations)) {
        buffer_puts(out, "},\"" CTF_OWN_NAMESPACE "\":{");
        carrier_put_members(out, &event->annotations);
    }
    if (event->log_level != CTF_NO_LOG_LEVEL)
        buffer_printf(out, ",\"log-level\":%d", event->log_level);
    if (uri) {
        buffer_puts(out, ",\"emf-uri\":");
        buffer_put_quoted(out, uri, QUOTE_JSON);
    }
    buffer_puts(out, "}}");
    put_scope(out, scopes, CTF_SPECIFIC_CONTEXT, "context");
    put_scope(out, scopes, CTF_PAYLOAD, "payload");
    put_tags(out, schema, stream->clock, scopes, CTF_SPECIFIC_CONTEXT, CTF_PAYLOAD);
}

void describe_proposal(const struct ctf_schema *schema, struct buffer *out)
{
    struct scope_roots scopes = scope_roots_of(schema, NULL, NULL);
    buffer_puts(out, "[\"CTF 2\",\n{\"fragment\":\"trace-class\",\"default-byte-order\":\"le\"");
    if (schema->has_uuid) {
        buffer_puts(out, ",\"uuid\":\"");
        put_uuid(out, schema->uuid);
        buffer_puts(out, "\"");
    }
    if (schema->environment.count) {
        buffer_puts(out, ",\"user-attrs\":{\"" CTF_OWN_NAMESPACE "\":{\"env\":");
        put_json_environment(out, &schema->environment);
        buffer_puts(out, "}}");
    }
    put_scope(out, scopes, CTF_PACKET_HEADER, "packet-header");
    put_tags(out, schema, NULL, scopes, CTF_PACKET_HEADER, CTF_PACKET_HEADER);
    for (size_t i = 0; i < schema->clock_count; i++)
        put_clock(out, schema, schema->clocks[i]);
    for (size_t i = 0; i < schema->stream_class_count; i++) {
        const struct ctf_stream_class *stream = &schema->stream_classes[i];
        scopes = scope_roots_of(schema, stream, NULL);
        buffer_printf(out, ",\n{\"fragment\":\"data-stream-class\",\"id\":%" PRIu64, stream->id);
        put_scope(out, scopes, CTF_PACKET_CONTEXT, "packet-context");
        put_scope(out, scopes, CTF_EVENT_HEADER, "event-record-header");
        put_scope(out, scopes, CTF_COMMON_CONTEXT, "event-record-context");
        put_tags(out, schema, stream->clock, scopes, CTF_PACKET_CONTEXT, CTF_COMMON_CONTEXT);
        for (size_t j = 0; j < stream->event_class_count; j++)
            put_event_class(out, schema, stream, &stream->event_classes[j]);
    }
    buffer_puts(out, "\n]\n");
}
