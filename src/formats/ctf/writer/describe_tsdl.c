/* The metadata of CTF 1.8, and of the 1.6 proposal, whose type language is an earlier form of it.
 */
#include <inttypes.h>

#include "formats/ctf/carrier.h"
#include "formats/ctf/writer/paths.h"

struct describer {
    struct buffer *out;
    const struct ctf_schema *schema;
    enum ctf_dialect dialect;
    struct scope_roots scopes;
    const struct clock *clock; /* of the stream class */
    int depth;
};

static void start_line(const struct describer *d)
{
    buffer_printf(d->out, "%*s", 4 * d->depth, "");
}

static void put_string(struct buffer *out, const char *text)
{
    buffer_puts(out, "\"");
    for (; *text; text++) {
        uint8_t byte = (uint8_t)*text;
        if (byte < ' ' || byte == 0x7F)
            buffer_printf(out, "\\%03o", byte);
        else
            buffer_printf(out, "%s%c", byte == '"' || byte == '\\' ? "\\" : "", byte);
    }
    buffer_puts(out, "\"");
}

static void put_name(const struct describer *d, const struct ctf_member *member,
                     enum ctf_scope_id scope)
{
    const char *name = role_name(member->type, scope, d->dialect);
    /* Readers of 1.8 take one leading underscore away. */
    if (!name && d->dialect == CTF_DIALECT_1_8 &&
        (member->name[0] == '_' || !is_plain_identifier(member->name)))
        buffer_puts(d->out, "_");
    buffer_puts(d->out, name ? name : member->name);
}

static void put_path(const struct describer *d, const struct path *path)
{
    static const char *const prefixes[] = {"trace.packet.header", "stream.packet.context",
                                           "stream.event.header", "stream.event.context",
                                           "event.context",       "event.fields"};
    bool is_relative = path->relative_from < path->count;
    buffer_puts(d->out, is_relative ? "" : prefixes[path->scope]);
    for (uint32_t first = is_relative ? path->relative_from : 0, i = first; i < path->count; i++) {
        buffer_puts(d->out, is_relative && i == first ? "" : ".");
        put_name(d, path->steps[i], path->scope);
    }
}

static void put_integer(const struct describer *d, const struct ctf_type *type)
{
    buffer_printf(d->out, "integer { size = %u; align = %" PRIu32 "; signed = %s; byte_order = %s;",
                  type->shown.size_bits, type->align_bits,
                  type->shown.kind == SPUR_KIND_SIGNED ? "true" : "false",
                  type->big_endian ? "be" : "le");
    if (type->shown.base != 10 && d->dialect == CTF_DIALECT_1_8)
        buffer_printf(d->out, " base = %u;", type->shown.base);
    if (type->roles & (CTF_ROLE_BIT(CTF_ROLE_CLOCK) | CTF_ROLE_BIT(CTF_ROLE_END_TICKS)) &&
        d->clock && d->dialect == CTF_DIALECT_1_8) {
        buffer_puts(d->out, " map = clock.");
        put_clock_key(d->out, d->schema, d->clock);
        buffer_puts(d->out, ".value;");
    }
    buffer_puts(d->out, " }");
}

/* Its bits lie as they would in one little-endian integer. */
static void put_words(const struct describer *d, const struct ctf_type *type)
{
    buffer_puts(d->out, "struct {");
    for (unsigned at = 0; at < type->shown.size_bits; at += 64) {
        struct ctf_type word = *type;
        word.shown.size_bits = (uint16_t)MIN(type->shown.size_bits - at, 64);
        word.shown.kind = at + 64 < type->shown.size_bits ? SPUR_KIND_UNSIGNED : type->shown.kind;
        buffer_puts(d->out, " ");
        put_integer(d, &word);
        buffer_printf(d->out, " " CTF_WIDE_WORD_PREFIX "%u;", at / 64);
    }
    buffer_puts(d->out, " }");
}

static void put_enumeration(const struct describer *d, const struct ctf_type *type)
{
    const struct labels *labels = type->shown.labels;
    buffer_puts(d->out, d->dialect == CTF_DIALECT_1_8 ? "enum : " : "enum <");
    put_integer(d, type);
    buffer_puts(d->out, d->dialect == CTF_DIALECT_1_8 ? " {\n" : "> {\n");
    for (uint32_t i = 0; i < labels->count; i++)
        for (uint32_t j = 0; j < labels->items[i].range_count; j++) {
            struct range range = labels->items[i].ranges[j];
            start_line(d);
            buffer_puts(d->out, "    ");
            put_string(d->out, labels->items[i].name);
            buffer_puts(d->out, " = ");
            put_range_end(d->out, range.low, labels->is_signed);
            if (range.high != range.low) {
                buffer_puts(d->out, " ... ");
                put_range_end(d->out, range.high, labels->is_signed);
            }
            buffer_puts(d->out, ",\n");
        }
    start_line(d);
    buffer_puts(d->out, "}");
}

static void put_float(const struct describer *d, const struct ctf_type *type)
{
    unsigned size_bits = type->shown.size_bits;
    unsigned exponent_bits = size_bits == 16 ? 5 : size_bits == 32 ? 8 : size_bits == 64 ? 11 : 15;
    buffer_printf(
        d->out,
        "floating_point { exp_dig = %u; mant_dig = %u; align = %" PRIu32 "; byte_order = %s; }",
        exponent_bits, size_bits - exponent_bits, type->align_bits, type->big_endian ? "be" : "le");
}

static void put_declaration(struct describer *d, const struct position *position,
                            const char *label);

static void put_members(struct describer *d, const struct ctf_type *type,
                        const struct position *outer, const struct ctf_type *selector)
{
    buffer_puts(d->out, "{\n");
    d->depth++;
    for (struct position position = {outer, type, 0}; position.member < type->member_count;
         position.member++) {
        const struct ctf_member *member = &type->members[position.member];
        const char *label = selector ? option_label(selector, member) : NULL;
        if (selector ? label != NULL : member->type->shown.kind != SPUR_KIND_NULL)
            put_declaration(d, &position, label);
    }
    d->depth--;
    start_line(d);
    buffer_puts(d->out, "}");
}

static void put_struct(struct describer *d, const struct ctf_type *type,
                       const struct position *outer)
{
    buffer_puts(d->out, "struct ");
    put_members(d, type, outer, NULL);
    if (type->align_bits > 1 && d->dialect == CTF_DIALECT_1_8)
        buffer_printf(d->out, " align(%" PRIu32 ")", type->align_bits);
}

static NOINLINE const struct ctf_type *
put_source(const struct describer *d, const struct ctf_type *type, const struct position *position)
{
    struct path path;
    if (!path_find(&d->scopes, position, type, false, &path))
        return NULL;
    put_path(d, &path);
    return path_target(&path);
}

/* All but the name and the lengths, which follow it. */
static void put_specifier(struct describer *d, const struct ctf_type *type,
                          const struct position *position)
{
    if (type->layout == CTF_ARRAY) {
        put_specifier(d, type->members->type, &(struct position){position, type, 0});
    } else if (type->layout == CTF_STRUCT) {
        put_struct(d, type, position);
    } else if (type->layout == CTF_VARIANT) {
        buffer_puts(d->out, "variant <");
        const struct ctf_type *selector = put_source(d, type, position);
        buffer_puts(d->out, "> ");
        if (selector)
            put_members(d, type, position, selector);
    } else if (type->layout == CTF_BYTES) {
        buffer_printf(d->out, "integer { size = 8; align = 8; signed = false;%s }",
                      type->shown.kind == SPUR_KIND_STRING ? " encoding = UTF8;"
                      : d->dialect == CTF_DIALECT_1_8      ? " base = 16;"
                                                           : "");
    } else if (type->layout == CTF_TERMINATED) {
        buffer_puts(d->out, "string");
    } else if (type->shown.kind == SPUR_KIND_FLOAT) {
        put_float(d, type);
    } else if (type->shown.size_bits > 64 && d->dialect == CTF_DIALECT_1_8) {
        put_words(d, type);
    } else if (type->shown.labels) {
        put_enumeration(d, type);
    } else if (type->layout == CTF_FIXED) {
        put_integer(d, type);
    }
}

static void put_lengths(const struct describer *d, const struct ctf_type *type,
                        const struct position *position)
{
    if (type->layout != CTF_ARRAY && type->layout != CTF_BYTES)
        return;
    buffer_puts(d->out, "[");
    if (type->source_slot != CTF_NO_SLOT)
        put_source(d, type, position);
    else if (type->length == LENGTH_INLINE)
        buffer_puts(d->out, "uint32_t");
    else
        buffer_printf(d->out, "%" PRIu64, type->length);
    buffer_puts(d->out, "]");
    if (type->layout == CTF_ARRAY)
        put_lengths(d, type->members->type, &(struct position){position, type, 0});
}

/* An option is named by its label. */
static void put_declaration(struct describer *d, const struct position *position, const char *label)
{
    const struct ctf_member *member = &position->compound->members[position->member];
    start_line(d);
    put_specifier(d, member->type, position);
    buffer_puts(d->out, " ");
    if (label)
        buffer_puts(d->out, label);
    else
        put_name(d, member, d->scopes.present);
    put_lengths(d, member->type, position);
    buffer_puts(d->out, ";\n");
}

static void put_scope(struct describer *d, enum ctf_scope_id scope, const char *before,
                      const char *after)
{
    if (!d->scopes.roots[scope])
        return;
    d->scopes.present = scope;
    d->depth = 1;
    buffer_printf(d->out, "    %s ", before);
    put_struct(d, d->scopes.roots[scope], NULL);
    buffer_printf(d->out, ";%s\n", after);
}

static void put_text_attribute(struct buffer *out, const char *name, const char *text)
{
    if (!text)
        return;
    buffer_printf(out, "    %s = ", name);
    put_string(out, text);
    buffer_puts(out, ";\n");
}

static void put_uri(struct buffer *out, const struct ctf_event_class *event)
{
    if (!carrier_is_needed(&event->annotations)) {
        put_text_attribute(out, "model.emf.uri", event->emf_uri);
        return;
    }
    buffer_puts(out, "    model.emf.uri = \"");
    carrier_put_uri(out, &event->annotations);
    buffer_puts(out, "\";\n");
}

static void put_trace_start(struct buffer *out, const struct ctf_schema *schema, int minor)
{
    buffer_printf(out, "trace {\n    major = 1;\n    minor = %d;\n", minor);
    if (!schema->has_uuid)
        return;
    buffer_puts(out, "    uuid = \"");
    put_uuid(out, schema->uuid);
    buffer_puts(out, "\";\n");
}

static void put_environment(struct buffer *out, const struct environment *environment)
{
    buffer_puts(out, environment->count ? "env {\n" : "");
    for (size_t i = 0; i < environment->count; i++) {
        const struct environment_entry *entry = &environment->entries[i];
        if (entry->is_integer)
            buffer_printf(out, "    %s = %s;\n", entry->name, entry->text);
        else
            put_text_attribute(out, entry->name, entry->text);
    }
    buffer_puts(out, environment->count ? "};\n\n" : "");
}

static void put_clock(struct buffer *out, const struct ctf_schema *schema,
                      const struct clock *clock)
{
    buffer_puts(out, "clock {\n    name = ");
    put_clock_key(out, schema, clock);
    buffer_puts(out, ";\n");
    put_text_attribute(out, "uuid", is_uuid_text(clock->identity.uid) ? clock->identity.uid : NULL);
    put_text_attribute(out, "description", clock->description);
    buffer_printf(out,
                  "    freq = %" PRIu64 ";\n    precision = %" PRIu64 ";\n    offset_s = %" PRId64
                  ";\n    offset = %" PRIu64 ";\n    absolute = %s;\n};\n\n",
                  clock->frequency_hz, clock->precision_ticks, clock->offset_s, clock->offset_ticks,
                  clock->from_epoch ? "true" : "false");
}

static bool has_role(const struct ctf_type *root, enum ctf_role role)
{
    for (uint32_t i = 0; root && i < root->member_count; i++)
        if (root->members[i].type->roles & CTF_ROLE_BIT(role))
            return true;
    return false;
}

void describe_ctf1(const struct ctf_schema *schema, struct buffer *out)
{
    struct describer d = {out,  schema, CTF_DIALECT_1_8, scope_roots_of(schema, NULL, NULL),
                          NULL, 0};
    const struct ctf_type *header = schema->packet_header.root;
    buffer_puts(out, "/* CTF 1.8 */\n\n");
    put_trace_start(out, schema, 8);
    buffer_printf(out, "    byte_order = %s;\n",
                  header && header->member_count && header->members->type->big_endian ? "be"
                                                                                      : "le");
    put_scope(&d, CTF_PACKET_HEADER, "packet.header :=", "");
    buffer_puts(out, "};\n\n");
    put_environment(out, &schema->environment);
    for (size_t i = 0; i < schema->clock_count; i++)
        put_clock(out, schema, schema->clocks[i]);
    /* Babeltrace refuses a stream's ID where no packet gives one. */
    bool has_ids = has_role(header, CTF_ROLE_STREAM_CLASS_ID);
    for (size_t i = 0; i < schema->stream_class_count; i++) {
        const struct ctf_stream_class *stream = &schema->stream_classes[i];
        d.scopes = scope_roots_of(schema, stream, NULL);
        d.clock = stream->clock;
        buffer_puts(out, "stream {\n");
        if (has_ids)
            buffer_printf(out, "    id = %" PRIu64 ";\n", stream->id);
        put_scope(&d, CTF_PACKET_CONTEXT, "packet.context :=", "");
        put_scope(&d, CTF_EVENT_HEADER, "event.header :=", "");
        put_scope(&d, CTF_COMMON_CONTEXT, "event.context :=", "");
        buffer_puts(out, "};\n\n");
        for (size_t j = 0; j < stream->event_class_count; j++) {
            const struct ctf_event_class *event = &stream->event_classes[j];
            d.scopes = scope_roots_of(schema, stream, event);
            buffer_puts(out, "event {\n");
            put_text_attribute(out, "name", event->identity.name ? event->identity.name : "");
            buffer_printf(out, "    id = %" PRIu64 ";\n", event->id);
            if (has_ids)
                buffer_printf(out, "    stream_id = %" PRIu64 ";\n", stream->id);
            if (event->log_level != CTF_NO_LOG_LEVEL)
                buffer_printf(out, "    loglevel = %d;\n", event->log_level);
            put_uri(out, event);
            put_scope(&d, CTF_SPECIFIC_CONTEXT, "context :=", "");
            put_scope(&d, CTF_PAYLOAD, "fields :=", "");
            buffer_puts(out, "};\n\n");
        }
    }
}

static void put_environment_comment(struct buffer *out, const struct environment *environment)
{
    struct buffer json = {0};
    json_add_environment(&json, NULL, environment);
    out->failed |= json.failed;
    buffer_puts(out, CTF16_ENVIRONMENT_START);
    /* A slash is escaped where it would end the comment. */
    for (size_t i = 0; i < json.size; i++) {
        buffer_puts(out, i && json.data[i - 1] == '*' && json.data[i] == '/' ? "\\" : "");
        buffer_append(out, &json.data[i], 1);
    }
    buffer_puts(out, " */\n");
    buffer_free(&json);
}

/*
 * Only for schemas made for it. The packet header is the fixed one. The event header is type 2 or,
 * with no clock, a 32-bit ID alone.
 */
void describe_ctf16(const struct ctf_schema *schema, struct buffer *out)
{
    struct describer d = {.out = out, .schema = schema, .dialect = CTF_DIALECT_1_6};
    put_trace_start(out, schema, 6);
    buffer_puts(out, "    word_size = 64;\n};\n");
    if (schema->environment.count)
        put_environment_comment(out, &schema->environment);
    buffer_puts(out, "\nstruct timeless_header { uint32_t id; };\n\n");
    for (size_t i = 0; i < schema->stream_class_count; i++) {
        const struct ctf_stream_class *stream = &schema->stream_classes[i];
        d.scopes = scope_roots_of(schema, stream, NULL);
        buffer_printf(out, "stream {\n    id = %" PRIu64 ";\n    event {\n    header_type = %s;\n",
                      stream->id,
                      stream->clock ? "event_header_2;\n    header_type_ext = event_header_2_ext"
                                    : "timeless_header");
        put_scope(&d, CTF_COMMON_CONTEXT, "context_type =", "");
        buffer_puts(out, "    };\n");
        put_scope(&d, CTF_PACKET_CONTEXT, "packet { context_type =", " };");
        buffer_puts(out, "};\n\n");
        for (size_t j = 0; j < stream->event_class_count; j++) {
            const struct ctf_event_class *event = &stream->event_classes[j];
            d.scopes = scope_roots_of(schema, stream, event);
            buffer_puts(out, "event {\n");
            put_text_attribute(out, "name", event->identity.name ? event->identity.name : "");
            buffer_printf(out, "    id = %" PRIu64 ";\n    stream = %" PRIu64 ";\n", event->id,
                          stream->id);
            put_scope(&d, CTF_PAYLOAD, "fields =", "");
            buffer_puts(out, "};\n\n");
        }
    }
}
