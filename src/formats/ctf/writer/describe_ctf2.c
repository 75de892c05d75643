/* The metadata of CTF 2. */
#include <stdio.h>

#include "base/json_writer.h"
#include "formats/ctf/carrier.h"
#include "formats/ctf/keywords.h"
#include "formats/ctf/writer/paths.h"
#include "tracer/metadata/terms.h"

static void put_text(struct buffer *out, const char *key, const char *text)
{
    if (text)
        json_add_string(out, key, text);
}

static void put_identity(struct buffer *out, const struct identity *identity)
{
    put_text(out, "namespace", identity->name_space);
    put_text(out, "name", identity->name);
    put_text(out, "uid", identity->uid);
}

static void put_ranges(struct buffer *out, const char *key, const struct range *ranges,
                       uint32_t count, bool is_signed)
{
    json_open_array(out, key);
    for (uint32_t i = 0; i < count; i++) {
        json_open_array(out, NULL);
        json_add_range_end(out, NULL, ranges[i].low, is_signed);
        json_add_range_end(out, NULL, ranges[i].high, is_signed);
        json_close_array(out);
    }
    json_close_array(out);
}

static void put_labels(struct buffer *out, const char *key, const struct labels *labels)
{
    json_open_object(out, key);
    for (const struct label *label = labels->items; label < labels->items + labels->count; label++)
        if (label->range_count)
            put_ranges(out, label->name, label->ranges, label->range_count, labels->is_signed);
    json_close_object(out);
}

static void put_roles(struct buffer *out, const struct ctf_type *type)
{
    if (!(type->roles & (CTF_ROLE_BIT(CTF2_ROLE_COUNT) - 1)))
        return;
    json_open_array(out, "roles");
    for (int role = 0; role < CTF2_ROLE_COUNT; role++)
        if (type->roles & CTF_ROLE_BIT(role))
            json_add_string(out, NULL, ctf2_role_names[role]);
    json_close_array(out);
}

static NOINLINE void put_kind(struct buffer *out, const char *length, const char *kind)
{
    char name[64];
    snprintf(name, sizeof name, "%s-length-%s", length, kind);
    json_add_string(out, "type", name);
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
    put_kind(out, type->layout == CTF_FIXED ? "fixed" : "variable", kind);
    if (type->layout == CTF_FIXED) {
        json_add_integer(out, "length", shown->size_bits);
        json_add_string(out, "byte-order", type->big_endian ? "big-endian" : "little-endian");
        json_add_integer(out, "alignment", type->align_bits);
    }
    if (type->reversed_bits)
        json_add_string(out, "bit-order", type->big_endian ? "first-to-last" : "last-to-first");
    if (strstr(kind, "integer") && shown->base != 10)
        json_add_integer(out, "preferred-display-base", shown->base);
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
    json_open_object(out, key);
    json_add_string(out, "origin", ctf2_origin_names[path.scope]);
    json_open_array(out, "path");
    for (uint32_t i = 0; i < path.count; i++)
        json_add_string(out, NULL, path.steps[i]->name);
    json_close_array(out);
    json_close_object(out);
    return path_target(&path);
}

static void put_sized(struct buffer *out, const char *kind, const struct scope_roots *scopes,
                      const struct position *position, const struct ctf_type *type)
{
    put_kind(out, type->source_slot == CTF_NO_SLOT ? "static" : "dynamic", kind);
    if (type->source_slot == CTF_NO_SLOT)
        json_add_integer(out, "length", type->length);
    else
        put_location(out, "length-field-location", scopes, position, type);
}

static void put_type(struct buffer *out, const char *key, const struct scope_roots *scopes,
                     const struct position *outer, const struct ctf_type *type);

static void put_members(struct buffer *out, const struct scope_roots *scopes,
                        const struct position *outer, const struct ctf_type *type)
{
    bool is_variant = type->layout == CTF_VARIANT;
    json_open_array(out, is_variant ? "options" : "member-classes");
    for (struct position position = {outer, type, 0}; position.member < type->member_count;
         position.member++) {
        const struct ctf_member *member = &type->members[position.member];
        if (is_variant ? member->range_count == 0 : member->type->shown.kind == SPUR_KIND_NULL)
            continue;
        json_break_line(out, 1);
        json_open_object(out, NULL);
        put_type(out, "field-class", scopes, &position, member->type);
        put_text(out, "name", member->name);
        json_add_attributes(out, "attributes", member->type->member_attributes);
        if (is_variant)
            put_ranges(out, "selector-field-ranges", member->ranges, member->range_count,
                       type->source_signed);
        json_close_object(out);
    }
    json_close_array(out);
}

static void put_optional(struct buffer *out, const struct scope_roots *scopes,
                         const struct position *outer, const struct ctf_type *type)
{
    json_add_string(out, "type", "optional");
    const struct ctf_type *selector =
        put_location(out, "selector-field-location", scopes, outer, type);
    if (selector && selector->shown.kind != SPUR_KIND_BOOL)
        put_ranges(out, "selector-field-ranges", type->members->ranges, type->members->range_count,
                   type->source_signed);
    put_type(out, "field-class", scopes, &(struct position){outer, type, 0}, type->members->type);
}

static void put_type(struct buffer *out, const char *key, const struct scope_roots *scopes,
                     const struct position *outer, const struct ctf_type *type)
{
    static const char *const encodings[] = {NULL, "utf-16le", "utf-16be", "utf-32le", "utf-32be"};
    json_open_object(out, key);
    if (type->layout == CTF_TERMINATED) {
        json_add_string(out, "type", "null-terminated-string");
    } else if (type->layout == CTF_BYTES) {
        put_sized(out, type->shown.kind == SPUR_KIND_STRING ? "string" : "blob", scopes, outer,
                  type);
    } else if (type->layout == CTF_ARRAY) {
        put_sized(out, "array", scopes, outer, type);
        put_type(out, "element-field-class", scopes, &(struct position){outer, type, 0},
                 type->members->type);
    } else if (type->layout == CTF_STRUCT) {
        json_add_string(out, "type", "structure");
        put_members(out, scopes, outer, type);
    } else if (type->layout == CTF_VARIANT) {
        json_add_string(out, "type", "variant");
        put_location(out, "selector-field-location", scopes, outer, type);
        put_members(out, scopes, outer, type);
    } else if (type->layout == CTF_OPTIONAL) {
        put_optional(out, scopes, outer, type);
    } else {
        put_scalar(out, type);
    }
    if ((type->layout == CTF_STRUCT || type->layout == CTF_ARRAY) && type->align_bits > 1)
        json_add_integer(out, "minimum-alignment", type->align_bits);
    put_text(out, "encoding", encodings[type->encoding]);
    put_roles(out, type);
    json_add_attributes(out, "attributes", type->attributes);
    json_close_object(out);
}

static void put_scope(struct buffer *out, struct scope_roots scopes, enum ctf_scope_id scope,
                      const char *key)
{
    if (!scopes.roots[scope])
        return;
    scopes.present = scope;
    json_break_line(out, 0);
    put_type(out, key, &scopes, NULL, scopes.roots[scope]);
}

static void open_fragment(struct buffer *out, const char *type)
{
    buffer_puts(out, "\x1E");
    json_open_object(out, NULL);
    json_add_string(out, "type", type);
}

static void put_clock(struct buffer *out, const struct ctf_schema *schema,
                      const struct clock *clock)
{
    open_fragment(out, "clock-class");
    json_add_clock_key(out, "id", schema, clock);
    json_add_integer(out, "frequency", clock->frequency_hz);
    json_open_object(out, "offset-from-origin");
    json_add_integer(out, "seconds", clock->offset_s);
    json_add_integer(out, "cycles", clock->offset_ticks);
    json_close_object(out);
    put_identity(out, &clock->identity);
    json_add_attributes(out, "attributes", clock->attributes);
    put_text(out, "description", clock->description);
    if (clock->precision_ticks)
        json_add_integer(out, "precision", clock->precision_ticks);
    if (clock->accuracy_ticks)
        json_add_integer(out, "accuracy", clock->accuracy_ticks);
    if (clock->from_epoch) {
        json_add_string(out, "origin", "unix-epoch");
    } else if (clock->origin.uid) {
        json_open_object(out, "origin");
        json_add_string(out, "uid", clock->origin.uid);
        put_identity(out, &(struct identity){clock->origin.name_space, clock->origin.name, NULL});
        json_close_object(out);
    }
    json_close_line(out);
}

/* Where Babeltrace looks for them. */
static void put_level_and_model(struct buffer *out, const struct ctf_event_class *event)
{
    json_open_object(out, CTF_BABELTRACE_NAMESPACE);
    if (event->log_level != CTF_NO_LOG_LEVEL)
        json_add_string(out, "log-level", spur_ctf2_level_names[event->log_level]);
    put_text(out, "emf-uri", carrier_foreign_uri(event->emf_uri));
    json_close_object(out);
}

static void put_attributes(struct buffer *out, const struct ctf_event_class *event)
{
    bool has_theirs = event->log_level != CTF_NO_LOG_LEVEL || carrier_foreign_uri(event->emf_uri);
    bool has_own = carrier_is_needed(&event->annotations);
    if (!has_theirs && !has_own && !event->attributes)
        return;
    json_open_object(out, "attributes");
    json_add_attributes(out, NULL, event->attributes);
    if (has_theirs)
        put_level_and_model(out, event);
    if (has_own) {
        json_open_object(out, CTF_OWN_NAMESPACE);
        carrier_put_members(out, &event->annotations);
        json_close_object(out);
    }
    json_close_object(out);
}

static void put_event_class(struct buffer *out, const struct ctf_schema *schema,
                            const struct ctf_stream_class *stream,
                            const struct ctf_event_class *event)
{
    struct scope_roots scopes = scope_roots_of(schema, stream, event);
    open_fragment(out, "event-record-class");
    json_add_integer(out, "id", event->id);
    json_add_integer(out, "data-stream-class-id", stream->id);
    put_identity(out, &event->identity);
    put_attributes(out, event);
    put_scope(out, scopes, CTF_SPECIFIC_CONTEXT, "specific-context-field-class");
    put_scope(out, scopes, CTF_PAYLOAD, "payload-field-class");
    json_close_line(out);
}

static void put_preamble(struct buffer *out, const struct ctf_schema *schema)
{
    open_fragment(out, "preamble");
    json_add_integer(out, "version", 2);
    json_add_attributes(out, "attributes", schema->preamble_attributes);
    if (schema->has_uuid) {
        json_open_array(out, "uuid");
        for (int i = 0; i < CTF_UUID_BYTES; i++)
            json_add_integer(out, NULL, schema->uuid[i]);
        json_close_array(out);
    }
    json_close_line(out);
}

void describe_ctf2(const struct ctf_schema *schema, struct buffer *out)
{
    put_preamble(out, schema);
    open_fragment(out, "trace-class");
    /* Readers join a trace's directories only if it has a name as well. */
    struct identity identity = schema->identity;
    identity.name = !identity.name && identity.uid ? "" : identity.name;
    put_identity(out, &identity);
    json_add_attributes(out, "attributes", schema->attributes);
    json_add_environment(out, "environment", &schema->environment);
    put_scope(out, scope_roots_of(schema, NULL, NULL), CTF_PACKET_HEADER,
              "packet-header-field-class");
    json_close_line(out);
    for (size_t i = 0; i < schema->clock_count; i++)
        put_clock(out, schema, schema->clocks[i]);
    for (size_t i = 0; i < schema->stream_class_count; i++) {
        const struct ctf_stream_class *stream = &schema->stream_classes[i];
        struct scope_roots scopes = scope_roots_of(schema, stream, NULL);
        open_fragment(out, "data-stream-class");
        json_add_integer(out, "id", stream->id);
        put_identity(out, &stream->identity);
        json_add_attributes(out, "attributes", stream->attributes);
        if (stream->clock)
            json_add_clock_key(out, "default-clock-class-id", schema, stream->clock);
        put_scope(out, scopes, CTF_PACKET_CONTEXT, "packet-context-field-class");
        put_scope(out, scopes, CTF_EVENT_HEADER, "event-record-header-field-class");
        put_scope(out, scopes, CTF_COMMON_CONTEXT, "event-record-common-context-field-class");
        json_close_line(out);
        for (size_t j = 0; j < stream->event_class_count; j++)
            put_event_class(out, schema, stream, &stream->event_classes[j]);
    }
}
