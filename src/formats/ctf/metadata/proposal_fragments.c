/* The metadata array of the 2016 proposal, and its fragments. */
#include "formats/ctf/metadata/dialects.h"
#include "formats/ctf/metadata/proposal.h"

#include <inttypes.h>

/* Turns each line break in the string into a space. Returns where the string ends. */
static char *mend_string(struct builder *builder, const char *text, char *from)
{
    char *to = from;
    for (; *from && *from != '"'; from++) {
        if (from[0] == '\r' && from[1] == '\n')
            continue;
        bool is_break = *from == '\n' || *from == '\r';
        if (is_break)
            builder_warn(builder, (uint32_t)(from - text),
                         "taking a line break in a string as a space");
        if (from[0] == '\\' && from[1])
            *to++ = *from++;
        *to++ = is_break ? ' ' : *from;
    }
    if (!*from)
        return from;
    *to = '"';
    memset(to + 1, ' ', (size_t)(from - to));
    return from + 1;
}

/* Makes JSON of what the document's own examples do, and keeps every value at its offset. */
static void mend_text(struct builder *builder, char *text)
{
    char previous = '\0';
    for (char *at = text + strspn(text, METADATA_BLANKS); *at; at += strspn(at, METADATA_BLANKS)) {
        char first = *at++;
        if (first == '"') {
            at = mend_string(builder, text, at);
        } else if (first == ',' && previous != '[' && previous != '{') {
            char next = at[strspn(at, METADATA_BLANKS)];
            if (next == ']' || next == '}') {
                builder_warn(builder, (uint32_t)(at - 1 - text), "ignoring a trailing comma");
                at[-1] = ' ';
            }
        }
        previous = first;
    }
}

static struct json_value *own_attributes(const struct json_value *object)
{
    return json_member(json_member(object, "user-attrs"), CTF_OWN_NAMESPACE);
}

static struct json_value *find_attribute(struct json_value *object, const char *key)
{
    struct json_value *own = json_member(own_attributes(object), key);
    return own ? own : proposal_attribute(object, key);
}

/* User attributes are not needed to decode, so one of another kind is passed over. */
static bool read_text_attribute(struct builder *builder, struct json_value *object, const char *key,
                                const char **out)
{
    const struct json_value *value = find_attribute(object, key);
    if (!value || value->kind == JSON_STRING)
        return expect_string(builder, value, out);
    builder_warn(builder, value->at, "ignoring the attribute '%s', which is not a string", key);
    return true;
}

static bool read_names(struct builder *builder, struct json_value *object,
                       struct identity *identity)
{
    return read_text_attribute(builder, object, "name", &identity->name) &&
           read_text_attribute(builder, object, "ns", &identity->name_space);
}

static bool read_uuid(struct builder *builder, const struct json_value *value,
                      uint8_t uuid[CTF_UUID_BYTES], struct identity *identity)
{
    if (!value)
        return true;
    if (value->kind != JSON_STRING || !uuid_from_text(value->text, uuid))
        return reject_json(builder, value, "a string of 8-4-4-4-12 hexadecimal digits");
    identity->uid = builder_uuid_text(builder, uuid);
    return identity->uid != NULL;
}

/* Every scope becomes a structure: an empty one for null, and else one around the field. */
static bool read_scope(struct builder *builder, struct json_value *object, const char *key,
                       const struct draft **out)
{
    struct json_value *value = property(object, key);
    if (!value)
        return true;
    const struct draft *type = proposal_parse_type(builder, value);
    if (!type || type->type.layout == CTF_STRUCT)
        return (*out = type) != NULL;
    if (type->type.layout == CTF_NULL && type->type.align_bits == 1)
        return true;
    struct draft *root = draft_new(builder, value->at, CTF_STRUCT, SPUR_KIND_STRUCT);
    struct symbol *name = builder_intern(builder, "value", strlen("value"));
    if (!root || !name)
        return false;
    *out = root;
    root->type.align_bits = type->type.align_bits;
    root->is_wrapper = type->type.layout != CTF_NULL;
    return !root->is_wrapper ||
           draft_add_member(builder, root,
                            (struct draft_member){.name = name, .type = type, .at = value->at});
}

static bool read_alias(struct proposal *parser, struct json_value *object)
{
    struct json_value *type = NULL;
    struct symbol *name = declare_alias(parser->builder, object, "field-type", &type);
    return name && (name->alias = proposal_parse_type(parser->builder, type));
}

static bool read_environment(struct builder *builder, const struct json_value *entries)
{
    if (!entries || entries->kind != JSON_OBJECT)
        return true;
    for (const struct json_value *entry = entries->first; entry; entry = entry->next)
        if ((entry->kind == JSON_STRING || entry->kind == JSON_INTEGER) &&
            !read_environment_entry(builder, entry))
            return false;
    return true;
}

static bool read_trace_class(struct proposal *parser, struct json_value *object)
{
    static const char *const orders[] = {"le", "be"};
    struct builder *builder = parser->builder;
    struct ctf_schema *schema = builder->schema;
    if (parser->trace_tags)
        return reject(builder, object->at, "there is already a trace class");
    const struct json_value *order = property(object, "default-byte-order");
    const struct json_value *uuid = property(object, "uuid");
    unsigned big_endian = false;
    if (!expect_word(builder, order, orders, COUNT_OF(orders), &big_endian))
        return false;
    parser->has_default_order = order != NULL;
    parser->big_endian = big_endian;
    schema->has_uuid = uuid != NULL;
    parser->trace_tags = proposal_parse_tags(parser, object, CTF_PACKET_HEADER);
    return parser->trace_tags && read_uuid(builder, uuid, schema->uuid, &schema->identity) &&
           read_names(builder, object, &schema->identity) &&
           proposal_keep_attributes(builder, object, &schema->attributes) &&
           read_environment(builder, find_attribute(object, "env")) &&
           read_scope(builder, object, "packet-header-field-type", &builder->packet_header);
}

static bool read_clock_offset(struct builder *builder, struct json_value *object,
                              struct clock *clock)
{
    int128_t seconds = 0, ticks = 0;
    if (!proposal_integer(builder, property(object, "offset-seconds"), &seconds) ||
        !proposal_integer(builder, property(object, "offset-cycles"), &ticks))
        return false;
    if (seconds > INT64_MAX)
        return reject(builder, object->at, "'offset-seconds' must be a signed integer of 64 bits");
    clock->offset_s = (int64_t)seconds;
    return builder_offset_clock(builder, object->at, clock, ticks);
}

static bool read_clock_class(struct proposal *parser, struct json_value *object)
{
    struct builder *builder = parser->builder;
    const struct json_value *name = required_property(builder, object, "name");
    struct json_value *frequency = required_property(builder, object, "freq");
    struct clock clock = {0};
    struct symbol *key = NULL;
    uint8_t uuid[CTF_UUID_BYTES];
    if (!name || !frequency || !expect_symbol(builder, name, &key) ||
        !proposal_unsigned(builder, frequency, &clock.frequency_hz))
        return false;
    if (clock.frequency_hz == 0)
        return reject_json(builder, frequency, "above 0");
    if (key->clock)
        return reject(builder, name->at, "there is already a clock class \"%s\"", key->text);
    clock.identity.name = key->text;
    return read_uuid(builder, property(object, "uuid"), uuid, &clock.identity) &&
           proposal_unsigned(builder, property(object, "error-cycles"), &clock.precision_ticks) &&
           proposal_boolean(builder, property(object, "is-absolute"), &clock.from_epoch) &&
           read_text_attribute(builder, object, "description", &clock.description) &&
           read_clock_offset(builder, object, &clock) &&
           proposal_keep_attributes(builder, object, &clock.attributes) &&
           builder_add_clock(builder, object->at, key, &clock) &&
           (table_put(&parser->clock_ranks, &key->clock, sizeof key->clock,
                      (void *)(uintptr_t)builder->clocks.count) ||
            reject_memory(builder));
}

static bool read_stream_class(struct proposal *parser, struct json_value *object)
{
    struct builder *builder = parser->builder;
    const struct tag_set *outer = parser->trace_tags;
    if (!outer)
        return reject(builder, object->at, "the trace class must come before the stream classes");
    const struct tag_set *tags = proposal_parse_tags(parser, object, CTF_PACKET_CONTEXT);
    struct draft_stream stream = {.at = object->at, .tags = tags};
    if (!tags || !proposal_unsigned(builder, property(object, "id"), &stream.class.id))
        return false;
    bool outer_is_first = !tags->clock || (outer->clock && outer->clock_rank < tags->clock_rank);
    stream.class.clock = outer_is_first ? outer->clock : tags->clock;
    return (table_put(&parser->stream_ids, &stream.class.id, sizeof stream.class.id, parser) ||
            reject_memory(builder)) &&
           read_names(builder, object, &stream.class.identity) &&
           read_scope(builder, object, "packet-context-field-type", &stream.packet_context) &&
           read_scope(builder, object, "event-record-header-field-type", &stream.event_header) &&
           read_scope(builder, object, "event-record-context-field-type", &stream.common_context) &&
           proposal_keep_attributes(builder, object, &stream.class.attributes) &&
           builder_add_stream(builder, &stream);
}

static int find_log_level(const struct json_value *level)
{
    bool is_valid = level && level->kind == JSON_INTEGER && !level->is_negative &&
                    level->magnitude <= CTF_HIGHEST_LOG_LEVEL;
    return is_valid ? (int)level->magnitude : CTF_NO_LOG_LEVEL;
}

static bool read_event_class(struct proposal *parser, struct json_value *object)
{
    struct builder *builder = parser->builder;
    struct draft_event event = {.at = object->at};
    struct ctf_event_class *class = &event.class;
    if (!proposal_unsigned(builder, property(object, "id"), &class->id) ||
        !proposal_unsigned(builder, property(object, "parent-data-stream-class-id"),
                           &event.stream_id))
        return false;
    if (!table_get(&parser->stream_ids, &event.stream_id, sizeof event.stream_id))
        return reject(builder, object->at, "no earlier fragment declares stream class %" PRIu64,
                      event.stream_id);
    class->log_level = find_log_level(find_attribute(object, "log-level"));
    class->identity.name = builder_checked(
        builder, arena_printf(&builder->schema->arena, "event_%" PRIu64, class->id));
    event.tags = proposal_parse_tags(parser, object, CTF_SPECIFIC_CONTEXT);
    return class->identity.name && event.tags && read_names(builder, object, &class->identity) &&
           read_text_attribute(builder, object, "emf-uri", &class->emf_uri) &&
           builder_annotate(builder, own_attributes(object), class) &&
           read_scope(builder, object, "context-field-type", &event.specific_context) &&
           read_scope(builder, object, "payload-field-type", &event.payload) &&
           proposal_keep_attributes(builder, object, &class->attributes) &&
           builder_add_event(builder, &event);
}

static bool read_fragment(struct proposal *parser, struct json_value *object)
{
    static const struct {
        const char *name;
        bool (*read)(struct proposal *parser, struct json_value *object);
    } kinds[] = {
        {"event-record-class", read_event_class},
        {"field-type-alias", read_alias},
        {"trace-class", read_trace_class},
        {"data-stream-class", read_stream_class},
        {"data-stream-clock-class", read_clock_class},
    };
    struct builder *builder = parser->builder;
    if (!expect_kind(builder, object, JSON_OBJECT))
        return false;
    const struct json_value *name = required_property(builder, object, "fragment");
    if (!name || !expect_kind(builder, name, JSON_STRING))
        return false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i].name, name->text) == 0)
            return kinds[i].read(parser, object) && proposal_finish_object(builder, object);
    builder_warn(builder, name->at, "ignoring the unknown fragment \"%s\"", name->text);
    return true;
}

static bool read_fragments(struct proposal *parser, struct arena *tree)
{
    struct builder *builder = parser->builder;
    uint32_t size = (uint32_t)builder->schema->text_size;
    char *text = builder_checked(builder, arena_string(tree, builder->schema->text, size));
    if (!text)
        return false;
    mend_text(builder, text);
    struct json_fault fault;
    const struct json_value *array = json_parse(tree, text, 0, size, &fault);
    if (!array)
        return reject_as(builder, fault.code, fault.at, "%s", fault.cause);
    const struct json_value *version = array->first;
    if (!version || version->kind != JSON_STRING || strcmp(version->text, "CTF 2") != 0)
        return reject(builder, array->at,
                      "metadata that is a JSON array must start with \"CTF 2\"");
    for (struct json_value *fragment = version->next; fragment; fragment = fragment->next)
        if (!read_fragment(parser, fragment))
            return false;
    return parser->trace_tags || reject(builder, size, "the metadata has no trace class");
}

static bool prepare(struct compiler *compiler, const struct draft *draft, struct ctf_type *type)
{
    const struct proposal *parser = compiler->dialect->context;
    if (draft->native_order && !parser->has_default_order)
        return reject(compiler->builder, draft->at,
                      "the field type needs a 'byte-order', or the trace class a "
                      "'default-byte-order'");
    if (draft->native_order || type->layout == CTF_BYTES)
        type->big_endian = parser->big_endian;
    return proposal_apply_tags(compiler, draft, type);
}

bool proposal_parse(struct builder *builder)
{
    struct proposal parser = {.builder = builder};
    const struct dialect dialect = {.prepare = prepare,
                                    .context = &parser,
                                    .selects_by_label = true,
                                    .has_dynamic_paths = true};
    struct arena tree = {0};
    builder->schema->dialect = CTF_DIALECT_2_PROPOSAL;
    builder->schema->format = "ctf2-prop";
    bool parsed = read_fragments(&parser, &tree);
    arena_free(&tree);
    parsed = parsed && compile_schema(builder, &dialect) && proposal_check_tags(&parser);
    table_free(&parser.stream_ids);
    table_free(&parser.clock_ranks);
    table_free(&parser.tag_nodes);
    VECTOR_FREE(&parser.tag_sets);
    return parsed;
}
