/* The metadata of CTF 2. */
#include <inttypes.h>

#include "base/quote.h"
#include "formats/ctf/carrier.h"
#include "formats/ctf/keywords.h"
#include "formats/ctf/writer/paths.h"

static void put_text(struct buffer *out, const char *key, const char *text)
{
    if (!text)
        return;
    buffer_printf(out, ",\"%s\":", key);
    buffer_put_quoted(out, text, QUOTE_JSON);
}

static void put_identity(struct buffer *out, const struct identity *identity)
{
    put_text(out, "namespace", identity->name_space);
    put_text(out, "name", identity->name);
    put_text(out, "uid", identity->uid);
}

static void put_ranges(struct buffer *out, const struct range *ranges, uint32_t count,
                       bool is_signed)
{
    for (uint32_t i = 0; i < count; i++) {
        buffer_puts(out, i ? "],[" : "[[");
        put_range_end(out, ranges[i].low, is_signed);
        buffer_puts(out, ",");
        put_range_end(out, ranges[i].high, is_signed);
    }
    buffer_puts(out, "]]");
}

static void put_labels(struct buffer *out, const char *key, const struct labels *labels)
{
    buffer_printf(out, ",\"%s\":{", key);
    const char *separator = "";
    for (uint32_t i = 0; i < labels->count; i++) {
        const struct label *label = &labels->items[i];
        if (label->range_count == 0)
            continue;
        buffer_puts(out, separator);
        buffer_put_quoted(out, label->name, QUOTE_JSON);
        buffer_puts(out, ":");
        put_ranges(out, label->ranges, label->range_count, labels->is_signed);
        separator = ",";
    }
    buffer_puts(out, "}");
}

static void put_roles(struct buffer *out, const struct ctf_type *type)
{
    bool has_any = false;
    for (int role = 0; role < CTF2_ROLE_COUNT; role++)
        if (type->roles & CTF_ROLE_BIT(role)) {
            buffer_printf(out, "%s\"%s\"", has_any ? "," : ",\"roles\":[", ctf2_role_names[role]);
            has_any = true;
        }
    buffer_puts(out, has_any ? "]" : "");
}

static void put_scalar(struct buffer *out, const struct ctf_type *type)
{
    const struct spur_type *shown = &type->shown;
    const char *kind = shown->flavor == FLAVOR_BIT_ARRAY ? "bit-array"
                       : shown->flavor == FLAVOR_BIT_MAP ? "bit-map"
                       : shown->kind == SPUR_KIND_BOOL   ? "boolean"
                       : shown->kind == SPUR_KIND_FLOAT  ? "floating-point-number"
                       : shown->kind == SPUR_KIND_SIGNED ? "signed-integer"
                                                         : "unsigned-integer";
    buffer_printf(out, "%s-length-%s\"", type->layout == CTF_FIXED ? "fixed" : "variable", kind);
    if (type->layout == CTF_FIXED)
        buffer_printf(out, ",\"length\":%u,\"byte-order\":\"%s-endian\",\"alignment\":%" PRIu32,
                      shown->size_bits, type->big_endian ? "big" : "little", type->align_bits);
    if (type->reversed_bits)
        put_text(out, "bit-order", type->big_endian ? "first-to-last" : "last-to-first");
    if (strstr(kind, "integer") && shown->base != 10)
        buffer_printf(out, ",\"preferred-display-base\":%u", shown->base);
    if (shown->labels)
        put_labels(out, shown->flavor == FLAVOR_BIT_MAP ? "flags" : "mappings", shown->labels);
}

/* Always from the origin: readers disagree about relative ones. Returns the field, if it is found.
 */
static NOINLINE const struct ctf_type *put_location(struct buffer *out, const char *key,
                                                    const struct scope_roots *scopes,
                                                    const struct position *position,
                                                    const struct ctf_type *type)
{
    struct path path;
    if (!path_find(scopes, position, type, true, &path))
        return NULL;
    buffer_printf(out, ",\"%s-field-location\":{\"origin\":\"%s\",\"path\":", key,
                  ctf2_origin_names[path.scope]);
    for (uint32_t i = 0; i < path.count; i++) {
        buffer_puts(out, i ? "," : "[");
        buffer_put_quoted(out, path.steps[i]->name, QUOTE_JSON);
    }
    buffer_puts(out, "]}");
    return path_target(&path);
}

static void put_sized(struct buffer *out, const char *kind, const struct scope_roots *scopes,
                      const struct position *position, const struct ctf_type *type)
{
    if (type->source_slot == CTF_NO_SLOT) {
        buffer_printf(out, "static-length-%s\",\"length\":%" PRIu64, kind, type->length);
        return;
    }
    buffer_printf(out, "dynamic-length-%s\"", kind);
    put_location(out, "length", scopes, position, type);
}

static void put_type(struct buffer *out, const struct scope_roots *scopes,
                     const struct position *outer, const struct ctf_type *type);

static void put_members(struct buffer *out, const struct scope_roots *scopes,
                        const struct position *outer, const struct ctf_type *type)
{
    bool is_variant = type->layout == CTF_VARIANT;
    const char *separator = "";
    buffer_puts(out, is_variant ? ",\"options\":[" : ",\"member-classes\":[");
    for (struct position position = {outer, type, 0}; position.member < type->member_count;
         position.member++) {
        const struct ctf_member *member = &type->members[position.member];
        if (is_variant ? member->range_count == 0 : member->type->shown.kind == SPUR_KIND_NULL)
            continue;
        buffer_printf(out, "%s\n {\"field-class\":", separator);
        put_type(out, scopes, &position, member->type);
        put_text(out, "name", member->name);
        if (is_variant) {
            buffer_puts(out, ",\"selector-field-ranges\":");
            put_ranges(out, member->ranges, member->range_count, type->source_signed);
        }
        buffer_puts(out, "}");
        separator = ",";
    }
    buffer_puts(out, "]");
}

static void put_optional(struct buffer *out, const struct scope_roots *scopes,
                         const struct position *outer, const struct ctf_type *type)
{
    buffer_puts(out, "optional\"");
    const struct ctf_type *selector = put_location(out, "selector", scopes, outer, type);
    if (selector && selector->shown.kind != SPUR_KIND_BOOL) {
        buffer_puts(out, ",\"selector-field-ranges\":");
        put_ranges(out, type->members->ranges, type->members->range_count, type->source_signed);
    }
    buffer_puts(out, ",\"field-class\":");
    put_type(out, scopes, &(struct position){outer, type, 0}, type->members->type);
}

static void put_type(struct buffer *out, const struct scope_roots *scopes,
                     const struct position *outer, const struct ctf_type *type)
{
    static const char *const encodings[] = {NULL, "utf-16le", "utf-16be", "utf-32le", "utf-32be"};
    buffer_puts(out, "{\"type\":\"");
    if (type->layout == CTF_TERMINATED) {
        buffer_puts(out, "null-terminated-string\"");
    } else if (type->layout == CTF_BYTES) {
        put_sized(out, type->shown.kind == SPUR_KIND_STRING ? "string" : "blob", scopes, outer,
                  type);
    } else if (type->layout == CTF_ARRAY) {
        put_sized(out, "array", scopes, outer, type);
        buffer_puts(out, ",\"element-field-class\":");
        put_type(out, scopes, &(struct position){outer, type, 0}, type->members->type);
    } else if (type->layout == CTF_STRUCT) {
        buffer_puts(out, "structure\"");
        put_members(out, scopes, outer, type);
    } else if (type->layout == CTF_VARIANT) {
        buffer_puts(out, "variant\"");
        put_location(out, "selector", scopes, outer, type);
        put_members(out, scopes, outer, type);
    } else if (type->layout == CTF_OPTIONAL) {
        put_optional(out, scopes, outer, type);
    } else {
        put_scalar(out, type);
    }
    if ((type->layout == CTF_STRUCT || type->layout == CTF_ARRAY) && type->align_bits > 1)
        buffer_printf(out, ",\"minimum-alignment\":%" PRIu32, type->align_bits);
    put_text(out, "encoding", encodings[type->encoding]);
    put_roles(out, type);
    buffer_puts(out, "}");
}

static void put_scope(struct buffer *out, struct scope_roots scopes, enum ctf_scope_id scope,
                      const char *key)
{
    if (!scopes.roots[scope])
        return;
    scopes.present = scope;
    buffer_printf(out, ",\n\"%s-field-class\":", key);
    put_type(out, &scopes, NULL, scopes.roots[scope]);
}

static void put_clock(struct buffer *out, const struct ctf_schema *schema,
                      const struct clock *clock)
{
    buffer_puts(out, "\x1E{\"type\":\"clock-class\",\"id\":\"");
    put_clock_key(out, schema, clock);
    buffer_printf(out,
                  "\",\"frequency\":%" PRIu64 ",\"offset-from-origin\":{\"seconds\":%" PRId64
                  ",\"cycles\":%" PRIu64 "}",
                  clock->frequency_hz, clock->offset_s, clock->offset_ticks);
    put_identity(out, &clock->identity);
    put_text(out, "description", clock->description);
    if (clock->precision_ticks)
        buffer_printf(out, ",\"precision\":%" PRIu64, clock->precision_ticks);
    if (clock->accuracy_ticks)
        buffer_printf(out, ",\"accuracy\":%" PRIu64, clock->accuracy_ticks);
    if (clock->from_epoch) {
        put_text(out, "origin", "unix-epoch");
    } else if (clock->origin.uid) {
        buffer_puts(out, ",\"origin\":{\"uid\":");
        buffer_put_quoted(out, clock->origin.uid, QUOTE_JSON);
        put_identity(out, &(struct identity){clock->origin.name_space, clock->origin.name, NULL});
        buffer_puts(out, "}");
    }
    buffer_puts(out, "}\n");
}

/* Where Babeltrace looks for them. */
static void put_level_and_model(struct buffer *out, const struct ctf_event_class *event)
{
    static const char *const words[] = {
        "emergency",    "alert",      "critical",       "error",         "warning",
        "notice",       "info",       "debug:system",   "debug:program", "debug:process",
        "debug:module", "debug:unit", "debug:function", "debug:line",    "debug"};
    bool has_level = event->log_level != CTF_NO_LOG_LEVEL;
    if (has_level)
        buffer_printf(out, "\"log-level\":\"%s\"", words[event->log_level]);
    if (carrier_foreign_uri(event->emf_uri)) {
        buffer_puts(out, has_level ? ",\"emf-uri\":" : "\"emf-uri\":");
        buffer_put_quoted(out, event->emf_uri, QUOTE_JSON);
    }
}

static void put_attributes(struct buffer *out, const struct ctf_event_class *event)
{
    bool has_theirs = event->log_level != CTF_NO_LOG_LEVEL || carrier_foreign_uri(event->emf_uri);
    bool has_own = carrier_is_needed(&event->annotations);
    if (!has_theirs && !has_own)
        return;
    buffer_puts(out,
                has_theirs ? ",\"attributes\":{\"babeltrace.org,2020\":{" : ",\"attributes\":{");
    put_level_and_model(out, event);
    if (has_own) {
        buffer_printf(out, "%s\"" CTF_OWN_NAMESPACE "\":{", has_theirs ? "}," : "");
        carrier_put_members(out, &event->annotations);
    }
    buffer_puts(out, "}}");
}

static void put_event_class(struct buffer *out, const struct ctf_schema *schema,
                            const struct ctf_stream_class *stream,
                            const struct ctf_event_class *event)
{
    buffer_printf(out,
                  "\x1E{\"type\":\"event-record-class\",\"id\":%" PRIu64
                  ",\"data-stream-class-id\":%" PRIu64,
                  event->id, stream->id);
    put_identity(out, &event->identity);
    put_attributes(out, event);
    put_scope(out, scope_roots_of(schema, stream, event), CTF_SPECIFIC_CONTEXT, "specific-context");
    put_scope(out, scope_roots_of(schema, stream, event), CTF_PAYLOAD, "payload");
    buffer_puts(out, "}\n");
}

void describe_ctf2(const struct ctf_schema *schema, struct buffer *out)
{
    buffer_puts(out, "\x1E{\"type\":\"preamble\",\"version\":2");
    for (int i = 0; schema->has_uuid && i < CTF_UUID_BYTES; i++)
        buffer_printf(out, "%s%u%s", i ? "," : ",\"uuid\":[", schema->uuid[i],
                      i == CTF_UUID_BYTES - 1 ? "]" : "");
    buffer_puts(out, "}\n\x1E{\"type\":\"trace-class\"");
    /* Readers join a trace's directories only if it has a name as well. */
    struct identity identity = schema->identity;
    identity.name = !identity.name && identity.uid ? "" : identity.name;
    put_identity(out, &identity);
    buffer_puts(out, ",\"environment\":");
    put_json_environment(out, &schema->environment);
    put_scope(out, scope_roots_of(schema, NULL, NULL), CTF_PACKET_HEADER, "packet-header");
    buffer_puts(out, "}\n");
    for (size_t i = 0; i < schema->clock_count; i++)
        put_clock(out, schema, schema->clocks[i]);
    for (size_t i = 0; i < schema->stream_class_count; i++) {
        const struct ctf_stream_class *stream = &schema->stream_classes[i];
        struct scope_roots scopes = scope_roots_of(schema, stream, NULL);
        buffer_printf(out, "\x1E{\"type\":\"data-stream-class\",\"id\":%" PRIu64, stream->id);
        put_identity(out, &stream->identity);
        if (stream->clock) {
            buffer_puts(out, ",\"default-clock-class-id\":\"");
            put_clock_key(out, schema, stream->clock);
            buffer_puts(out, "\"");
        }
        put_scope(out, scopes, CTF_PACKET_CONTEXT, "packet-context");
        put_scope(out, scopes, CTF_EVENT_HEADER, "event-record-header");
        put_scope(out, scopes, CTF_COMMON_CONTEXT, "event-record-common-context");
        buffer_puts(out, "}\n");
        for (size_t j = 0; j < stream->event_class_count; j++)
            put_event_class(out, schema, stream, &stream->event_classes[j]);
    }
}
