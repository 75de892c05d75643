/* The metadata of CTF2-PROP-1.0. */
#include <stdio.h>

#include "base/json_writer.h"
#include "formats/ctf/carrier.h"
#include "formats/ctf/keywords.h"
#include "formats/ctf/writer/paths.h"

static void put_steps(struct buffer *out, const char *key, const struct ctf_member *const *steps,
                      uint32_t count)
{
    json_open_array(out, key);
    for (uint32_t i = 0; i < count; i++)
        json_add_string(out, NULL, steps[i]->name);
    json_close_array(out);
}

static void put_absolute(struct buffer *out, const char *key, const struct path *path)
{
    json_open_object(out, key);
    json_add_string(out, "scope", proposal_scope_names[path->scope]);
    put_steps(out, "path", path->steps, path->count);
    json_close_object(out);
}

static NOINLINE const struct ctf_type *put_source(struct buffer *out, const char *key,
                                                  const struct scope_roots *scopes,
                                                  const struct position *position,
                                                  const struct ctf_type *type)
{
    struct path path;
    if (!path_find(scopes, position, type, false, &path))
        return NULL;
    if (path.relative_from < path.count)
        put_steps(out, key, path.steps + path.relative_from, path.count - path.relative_from);
    else
        put_absolute(out, key, &path);
    return path_target(&path);
}

static void put_labels(struct buffer *out, const struct labels *labels)
{
    json_open_object(out, "members");
    for (const struct label *label = labels->items; label < labels->items + labels->count;
         label++) {
        json_open_array(out, label->name);
        for (uint32_t i = 0; i < label->range_count; i++) {
            json_open_object(out, NULL);
            json_add_range_end(out, "lower", label->ranges[i].low, labels->is_signed);
            json_add_range_end(out, "upper", label->ranges[i].high, labels->is_signed);
            json_close_object(out);
        }
        json_close_array(out);
    }
    json_close_object(out);
}

static void put_base(struct buffer *out, unsigned base, const char *attributes)
{
    json_open_object(out, "user-attrs");
    json_add_attributes(out, NULL, attributes);
    json_open_object(out, CTF_STANDARD_NAMESPACE);
    json_add_integer(out, "base", base);
    json_close_object(out);
    json_close_object(out);
}

static NOINLINE void put_kind(struct buffer *out, const char *prefix, const char *kind)
{
    char name[32];
    snprintf(name, sizeof name, "%s%s", prefix, kind);
    json_add_string(out, "field-type", name);
}

static void put_scalar(struct buffer *out, const struct ctf_type *type)
{
    const struct spur_type *shown = &type->shown;
    const char *kind = shown->flavor == FLAVOR_BIT_ARRAY ? "bitarray"
                       : shown->kind == SPUR_KIND_BOOL   ? "bool"
                       : shown->kind == SPUR_KIND_FLOAT  ? "float"
                       : shown->labels                   ? "enum"
                                                         : "int";
    put_kind(out, type->layout == CTF_FIXED ? "" : "var", kind);
    if (type->layout == CTF_FIXED) {
        json_add_integer(out, "size", shown->size_bits);
        json_add_string(out, "byte-order", type->big_endian ? "be" : "le");
    }
    if (shown->kind == SPUR_KIND_SIGNED)
        json_add_bool(out, "signed", true);
    if (shown->labels)
        put_labels(out, shown->labels);
    if (shown->base != 10 && shown->flavor == FLAVOR_PLAIN && shown->kind != SPUR_KIND_BOOL &&
        shown->kind != SPUR_KIND_FLOAT)
        put_base(out, shown->base, type->attributes);
    else
        json_add_attributes(out, "user-attrs", type->attributes);
}

static void put_type(struct buffer *out, const char *key, const struct scope_roots *scopes,
                     const struct position *outer, const struct ctf_type *type);

/* An option is named by its label. */
static void put_members(struct buffer *out, const struct scope_roots *scopes,
                        const struct position *outer, const struct ctf_type *type,
                        const struct ctf_type *selector)
{
    json_open_array(out, selector ? "choices" : "fields");
    for (struct position position = {outer, type, 0}; position.member < type->member_count;
         position.member++) {
        const struct ctf_member *member = &type->members[position.member];
        const char *name = selector ? option_label(selector, member) : member->name;
        if (!name)
            continue;
        json_break_line(out, 1);
        json_open_object(out, NULL);
        json_add_string(out, "name", name);
        json_add_attributes(out, "user-attrs", member->type->member_attributes);
        put_type(out, "field-type", scopes, &position, member->type);
        json_close_object(out);
    }
    json_close_array(out);
}

static void put_sized(struct buffer *out, const struct scope_roots *scopes,
                      const struct position *outer, const struct ctf_type *type)
{
    bool is_text = type->shown.kind == SPUR_KIND_STRING;
    put_kind(out, is_text ? "text" : "", type->source_slot == CTF_NO_SLOT ? "array" : "sequence");
    if (type->source_slot == CTF_NO_SLOT)
        json_add_integer(out, "length", type->length);
    else
        put_source(out, "length", scopes, outer, type);
    if (type->layout == CTF_ARRAY) {
        put_type(out, "element-field-type", scopes, &(struct position){outer, type, 0},
                 type->members->type);
    } else if (!is_text) {
        json_open_object(out, "element-field-type");
        json_add_string(out, "field-type", "int");
        json_add_integer(out, "size", 8);
        json_add_integer(out, "alignment", 8);
        put_base(out, 16, NULL);
        json_close_object(out);
    }
}

static void put_type(struct buffer *out, const char *key, const struct scope_roots *scopes,
                     const struct position *outer, const struct ctf_type *type)
{
    json_open_object(out, key);
    if (type->shown.kind == SPUR_KIND_NULL) {
        json_add_string(out, "field-type", "null");
    } else if (type->layout == CTF_TERMINATED) {
        json_add_string(out, "field-type", "string");
    } else if (type->layout == CTF_BYTES || type->layout == CTF_ARRAY) {
        put_sized(out, scopes, outer, type);
    } else if (type->layout == CTF_STRUCT || type->layout == CTF_UNION) {
        json_add_string(out, "field-type", type->layout == CTF_STRUCT ? "struct" : "union");
        put_members(out, scopes, outer, type, NULL);
    } else if (type->layout == CTF_VARIANT) {
        json_add_string(out, "field-type", "variant");
        const struct ctf_type *selector = put_source(out, "tag", scopes, outer, type);
        if (selector)
            put_members(out, scopes, outer, type, selector);
    }
    if (type->layout == CTF_FIXED || type->layout == CTF_VARIABLE_LENGTH)
        put_scalar(out, type);
    else
        json_add_attributes(out, "user-attrs", type->attributes);
    json_add_integer(out, "alignment", type->align_bits);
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

struct tagger {
    struct buffer *out;
    const struct ctf_schema *schema;
    const struct clock *clock;
    struct path path;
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
    json_break_line(out, 1);
    json_open_object(out, NULL);
    json_add_string(out, "tag", tags[role]);
    put_absolute(out, "path", &tagger->path);
    if (role == CTF_ROLE_DISCARDED_EVENTS)
        json_add_string(out, "reason", "legacy");
    if ((role == CTF_ROLE_CLOCK || role == CTF_ROLE_END_TICKS) && tagger->clock)
        json_add_clock_key(out, "data-stream-clock-class-name", tagger->schema, tagger->clock);
    json_close_object(out);
}

static void find_tags(struct tagger *tagger, const struct ctf_type *type)
{
    for (int role = 0; role < CTF_ROLE_CPU; role++)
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

static void open_fragment(struct buffer *out, const char *kind)
{
    json_break_line(out, 0);
    json_open_object(out, NULL);
    json_add_string(out, "fragment", kind);
}

static void close_with_tags(struct buffer *out, const struct ctf_schema *schema,
                            const struct clock *clock, struct scope_roots scopes,
                            enum ctf_scope_id first, enum ctf_scope_id last)
{
    struct tagger tagger = {.out = out, .schema = schema, .clock = clock};
    json_break_line(out, 0);
    json_open_array(out, "tags");
    for (tagger.path.scope = first; tagger.path.scope <= last; tagger.path.scope++)
        if (scopes.roots[tagger.path.scope])
            find_tags(&tagger, scopes.roots[tagger.path.scope]);
    json_close_array(out);
    json_close_object(out);
}

static void put_clock(struct buffer *out, const struct ctf_schema *schema,
                      const struct clock *clock)
{
    open_fragment(out, "data-stream-clock-class");
    json_add_clock_key(out, "name", schema, clock);
    if (is_uuid_text(clock->identity.uid))
        json_add_string(out, "uuid", clock->identity.uid);
    json_add_integer(out, "freq", clock->frequency_hz);
    json_add_integer(out, "error-cycles", clock->precision_ticks);
    json_add_integer(out, "offset-seconds", clock->offset_s);
    json_add_integer(out, "offset-cycles", clock->offset_ticks);
    json_add_bool(out, "is-absolute", clock->from_epoch);
    json_add_attributes(out, "user-attrs", clock->attributes);
    json_close_object(out);
}

static void put_attributes(struct buffer *out, const struct ctf_event_class *event)
{
    const char *uri = carrier_foreign_uri(event->emf_uri);
    json_open_object(out, "user-attrs");
    json_add_attributes(out, NULL, event->attributes);
    json_open_object(out, CTF_STANDARD_NAMESPACE);
    json_add_string(out, "name", event->identity.name ? event->identity.name : "");
    json_close_object(out);
    if (event->log_level != CTF_NO_LOG_LEVEL || uri || carrier_is_needed(&event->annotations)) {
        json_open_object(out, CTF_OWN_NAMESPACE);
        carrier_put_members(out, &event->annotations);
        if (event->log_level != CTF_NO_LOG_LEVEL)
            json_add_integer(out, "log-level", event->log_level);
        if (uri)
            json_add_string(out, "emf-uri", uri);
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
    json_add_integer(out, "parent-data-stream-class-id", stream->id);
    put_attributes(out, event);
    put_scope(out, scopes, CTF_SPECIFIC_CONTEXT, "context-field-type");
    put_scope(out, scopes, CTF_PAYLOAD, "payload-field-type");
    close_with_tags(out, schema, stream->clock, scopes, CTF_SPECIFIC_CONTEXT, CTF_PAYLOAD);
}

static void put_trace_class(struct buffer *out, const struct ctf_schema *schema)
{
    struct scope_roots scopes = scope_roots_of(schema, NULL, NULL);
    open_fragment(out, "trace-class");
    json_add_string(out, "default-byte-order", "le");
    if (schema->has_uuid) {
        struct buffer uuid = {0};
        put_uuid(&uuid, schema->uuid);
        if (!uuid.failed)
            json_add_text(out, "uuid", uuid.data, uuid.size);
        out->failed |= uuid.failed;
        buffer_free(&uuid);
    }
    if (schema->environment.count) {
        json_open_object(out, "user-attrs");
        json_add_attributes(out, NULL, schema->attributes);
        json_open_object(out, CTF_OWN_NAMESPACE);
        json_add_environment(out, "env", &schema->environment);
        json_close_object(out);
        json_close_object(out);
    } else {
        json_add_attributes(out, "user-attrs", schema->attributes);
    }
    put_scope(out, scopes, CTF_PACKET_HEADER, "packet-header-field-type");
    close_with_tags(out, schema, NULL, scopes, CTF_PACKET_HEADER, CTF_PACKET_HEADER);
}

void describe_proposal(const struct ctf_schema *schema, struct buffer *out)
{
    json_open_array(out, NULL);
    json_add_string(out, NULL, "CTF 2");
    put_trace_class(out, schema);
    for (size_t i = 0; i < schema->clock_count; i++)
        put_clock(out, schema, schema->clocks[i]);
    for (size_t i = 0; i < schema->stream_class_count; i++) {
        const struct ctf_stream_class *stream = &schema->stream_classes[i];
        struct scope_roots scopes = scope_roots_of(schema, stream, NULL);
        open_fragment(out, "data-stream-class");
        json_add_integer(out, "id", stream->id);
        json_add_attributes(out, "user-attrs", stream->attributes);
        put_scope(out, scopes, CTF_PACKET_CONTEXT, "packet-context-field-type");
        put_scope(out, scopes, CTF_EVENT_HEADER, "event-record-header-field-type");
        put_scope(out, scopes, CTF_COMMON_CONTEXT, "event-record-context-field-type");
        close_with_tags(out, schema, stream->clock, scopes, CTF_PACKET_CONTEXT, CTF_COMMON_CONTEXT);
        for (size_t j = 0; j < stream->event_class_count; j++)
            put_event_class(out, schema, stream, &stream->event_classes[j]);
    }
    buffer_puts(out, "\n");
    json_close_array(out);
    buffer_puts(out, "\n");
}
