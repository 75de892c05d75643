/*
 * The fragments of CTF 2: JSON objects, each after a record separator. No spelling of the release
 * candidates clashes with a final one, so both are read at once.
 */
#include "formats/ctf/metadata/ctf2.h"
#include "formats/ctf/metadata/dialects.h"
#include "tracer/metadata/terms.h"

#include <inttypes.h>

struct ctf2 {
    struct builder *builder;
    struct arena tree; /* of the present fragment */
    struct table stream_ids;
    bool has_preamble;
    bool has_trace_class;
};

static const char *const namespaces[] = {CTF_BABELTRACE_NAMESPACE, LTTNG_NAMESPACE};

/* Returns the property under its final name, or else under that of the release candidates. */
static struct json_value *renamed_property(struct json_value *object, const char *key,
                                           const char *old_key)
{
    struct json_value *value = property(object, key);
    return value ? value : property(object, old_key);
}

/* Under either spelling. NULL if there are none. */
static struct json_value *ctf2_attributes(struct json_value *object)
{
    return renamed_property(object, "attributes", "user-attributes");
}

/* An extension may change how data is decoded, so none can be passed over. */
static bool check_extensions(struct builder *builder, const struct json_value *extensions)
{
    if (!expect_kind(builder, extensions, JSON_OBJECT))
        return false;
    for (const struct json_value *group = extensions ? extensions->first : NULL; group;
         group = group->next) {
        if (group->kind != JSON_OBJECT)
            return reject_json(builder, group, "an object, since it is a namespace of extensions");
        if (group->first)
            return reject_as(builder, SPUR_EUNSUPPORTED, group->first->key_at,
                             "the trace needs the extension '%s' of '%s', which is not supported",
                             group->first->key, group->key);
    }
    return true;
}

bool ctf2_keep_attributes(struct builder *builder, struct json_value *object, const char **out)
{
    return keep_attributes(builder, ctf2_attributes(object), out);
}

bool ctf2_finish_object(struct builder *builder, struct json_value *object)
{
    return check_attributes(builder, ctf2_attributes(object), namespaces, COUNT_OF(namespaces)) &&
           check_extensions(builder, property(object, "extensions")) &&
           check_properties(builder, object);
}

static bool read_uuid(struct builder *builder, const struct json_value *list,
                      uint8_t uuid[CTF_UUID_BYTES])
{
    if (list->kind != JSON_ARRAY || list->count != CTF_UUID_BYTES)
        return reject_json(builder, list, "an array of 16 integers");
    for (const struct json_value *byte = list->first; byte; byte = byte->next) {
        if (byte->kind != JSON_INTEGER || json_integer(byte) < 0 || byte->magnitude > UINT8_MAX)
            return reject_json(builder, byte, "an integer from 0 to 255");
        *uuid++ = (uint8_t)byte->magnitude;
    }
    return true;
}

static bool read_identity(struct builder *builder, struct json_value *object,
                          struct identity *identity)
{
    return expect_string(builder, property(object, "namespace"), &identity->name_space) &&
           expect_string(builder, property(object, "name"), &identity->name) &&
           expect_string(builder, property(object, "uid"), &identity->uid);
}

/* The release candidates have a UUID in place of the UID. */
static bool read_old_uid(struct builder *builder, struct json_value *object,
                         struct identity *identity)
{
    const struct json_value *list = identity->uid ? NULL : property(object, "uuid");
    uint8_t uuid[CTF_UUID_BYTES];
    if (!list)
        return true;
    if (!read_uuid(builder, list, uuid))
        return false;
    if (!identity->name)
        identity->name = "";
    identity->uid = builder_uuid_text(builder, uuid);
    return identity->uid != NULL;
}

static bool read_scope(struct builder *builder, struct json_value *object, const char *key,
                       const struct draft **out)
{
    struct json_value *value = property(object, key);
    if (!value)
        return true;
    *out = ctf2_parse_field_class(builder, value);
    return *out &&
           ((*out)->type.layout == CTF_STRUCT || reject_json(builder, value, "a structure"));
}

static bool read_preamble(struct ctf2 *parser, struct json_value *object)
{
    struct builder *builder = parser->builder;
    if (parser->has_preamble)
        return reject(builder, object->at, "there is already a preamble");
    parser->has_preamble = true;
    const struct json_value *version = required_property(builder, object, "version");
    uint64_t major = 0;
    if (!version || !expect_unsigned(builder, version, &major))
        return false;
    if (major != 2)
        return reject_as(builder, SPUR_EUNSUPPORTED, version->at,
                         "the preamble has version %" PRIu64 ", not 2", major);
    const struct json_value *uuid = property(object, "uuid");
    builder->schema->has_uuid = uuid != NULL;
    return (!uuid || read_uuid(builder, uuid, builder->schema->uuid)) &&
           ctf2_keep_attributes(builder, object, &builder->schema->preamble_attributes);
}

static bool read_alias(struct ctf2 *parser, struct json_value *object)
{
    struct json_value *class = NULL;
    struct symbol *name = declare_alias(parser->builder, object, "field-class", &class);
    return name && (name->alias = ctf2_parse_field_class(parser->builder, class));
}

static bool read_trace_class(struct ctf2 *parser, struct json_value *object)
{
    struct builder *builder = parser->builder;
    if (parser->has_trace_class)
        return reject(builder, object->at, "there is already a trace class");
    if (builder->streams.count)
        return reject(builder, object->at, "the trace class must come before the stream classes");
    parser->has_trace_class = true;
    const struct json_value *environment = property(object, "environment");
    if (!expect_kind(builder, environment, JSON_OBJECT))
        return false;
    for (const struct json_value *entry = environment ? environment->first : NULL; entry;
         entry = entry->next)
        if (!read_environment_entry(builder, entry))
            return false;
    return read_identity(builder, object, &builder->schema->identity) &&
           read_old_uid(builder, object, &builder->schema->identity) &&
           ctf2_keep_attributes(builder, object, &builder->schema->attributes) &&
           read_scope(builder, object, "packet-header-field-class", &builder->packet_header);
}

static bool read_origin(struct builder *builder, struct json_value *origin, struct clock *clock)
{
    if (!origin)
        return true;
    clock->from_epoch = origin->kind == JSON_STRING && strcmp(origin->text, "unix-epoch") == 0;
    if (clock->from_epoch)
        return true;
    if (origin->kind != JSON_OBJECT)
        return reject_json(builder, origin, "\"unix-epoch\" or an object");
    return required_property(builder, origin, "name") &&
           required_property(builder, origin, "uid") &&
           read_identity(builder, origin, &clock->origin) && check_properties(builder, origin);
}

/* A clock of the release candidates counts from the epoch unless it says otherwise. */
static bool read_old_clock(struct builder *builder, struct json_value *object, struct clock *clock)
{
    const struct json_value *flag = property(object, "origin-is-unix-epoch");
    if (flag && flag->kind != JSON_TRUE && flag->kind != JSON_FALSE)
        return reject_json(builder, flag, "true or false");
    clock->from_epoch = !flag || flag->kind == JSON_TRUE;
    return read_old_uid(builder, object, &clock->identity);
}

static bool read_offset(struct builder *builder, struct json_value *offset, struct clock *clock)
{
    if (!offset)
        return true;
    const struct json_value *seconds = property(offset, "seconds");
    const struct json_value *cycles = property(offset, "cycles");
    int128_t offset_s = 0;
    if (!expect_kind(builder, offset, JSON_OBJECT) ||
        !expect_integer(builder, seconds, &offset_s) ||
        !expect_unsigned(builder, cycles, &clock->offset_ticks))
        return false;
    if (seconds && offset_s > INT64_MAX)
        return reject_json(builder, seconds, "a signed integer of 64 bits");
    if (cycles && clock->offset_ticks >= clock->frequency_hz)
        return reject_json(builder, cycles, "less than the frequency");
    clock->offset_s = (int64_t)offset_s;
    return check_properties(builder, offset);
}

static bool read_clock_class(struct ctf2 *parser, struct json_value *object)
{
    struct builder *builder = parser->builder;
    struct clock clock = {0};
    struct symbol *key = NULL;
    const struct json_value *old_id = property(object, "id") ? NULL : property(object, "name");
    const struct json_value *id = old_id ? old_id : required_property(builder, object, "id");
    const struct json_value *frequency = required_property(builder, object, "frequency");
    if (!id || !frequency || !expect_symbol(builder, id, &key) ||
        !expect_unsigned(builder, frequency, &clock.frequency_hz))
        return false;
    if (key->clock)
        return reject(builder, id->at, "there is already a clock class \"%s\"", key->text);
    if (clock.frequency_hz == 0)
        return reject_json(builder, frequency, "above 0");
    return read_identity(builder, object, &clock.identity) &&
           (!old_id || read_old_clock(builder, object, &clock)) &&
           read_origin(builder, property(object, "origin"), &clock) &&
           read_offset(builder, renamed_property(object, "offset-from-origin", "offset"), &clock) &&
           expect_unsigned(builder, property(object, "precision"), &clock.precision_ticks) &&
           expect_unsigned(builder, property(object, "accuracy"), &clock.accuracy_ticks) &&
           expect_string(builder, property(object, "description"), &clock.description) &&
           ctf2_keep_attributes(builder, object, &clock.attributes) &&
           builder_add_clock(builder, object->at, key, &clock);
}

static bool read_stream_class(struct ctf2 *parser, struct json_value *object)
{
    struct builder *builder = parser->builder;
    struct draft_stream stream = {.at = object->at};
    const struct json_value *clock_id =
        renamed_property(object, "default-clock-class-id", "default-clock-class-name");
    struct symbol *key = NULL;
    if (!expect_unsigned(builder, property(object, "id"), &stream.class.id) ||
        !expect_symbol(builder, clock_id, &key))
        return false;
    if (clock_id && !key->clock)
        return reject(builder, clock_id->at,
                      "the clock class \"%s\" is not known; declare it before it is used",
                      key->text);
    stream.class.clock = key ? key->clock : NULL;
    if (!table_put(&parser->stream_ids, &stream.class.id, sizeof stream.class.id, parser))
        return reject_memory(builder);
    return read_identity(builder, object, &stream.class.identity) &&
           read_scope(builder, object, "packet-context-field-class", &stream.packet_context) &&
           read_scope(builder, object, "event-record-header-field-class", &stream.event_header) &&
           read_scope(builder, object, "event-record-common-context-field-class",
                      &stream.common_context) &&
           ctf2_keep_attributes(builder, object, &stream.class.attributes) &&
           builder_add_stream(builder, &stream);
}

/* Returns a string from the namespace of Babeltrace or, failing that, of LTTng; or NULL. */
static const struct json_value *tracer_attribute(struct json_value *object, const char *key)
{
    const struct json_value *attributes = ctf2_attributes(object);
    for (size_t i = 0; i < COUNT_OF(namespaces); i++) {
        const struct json_value *value = json_member(json_member(attributes, namespaces[i]), key);
        if (value && value->kind == JSON_STRING)
            return value;
    }
    return NULL;
}

static int find_log_level(const struct json_value *name)
{
    for (int level = 0; name && level < (int)COUNT_OF(spur_ctf2_level_names); level++)
        if (strcmp(spur_ctf2_level_names[level], name->text) == 0)
            return level;
    return CTF_NO_LOG_LEVEL;
}

static bool read_event_class(struct ctf2 *parser, struct json_value *object)
{
    struct builder *builder = parser->builder;
    struct draft_event event = {.at = object->at};
    if (!expect_unsigned(builder, property(object, "id"), &event.class.id) ||
        !expect_unsigned(builder, property(object, "data-stream-class-id"), &event.stream_id))
        return false;
    if (!table_get(&parser->stream_ids, &event.stream_id, sizeof event.stream_id))
        return reject(builder, object->at,
                      "stream class %" PRIu64 " is not known; declare it before its event classes",
                      event.stream_id);
    event.class.log_level = find_log_level(tracer_attribute(object, "log-level"));
    return expect_string(builder, tracer_attribute(object, "emf-uri"), &event.class.emf_uri) &&
           builder_annotate(builder, json_member(ctf2_attributes(object), CTF_OWN_NAMESPACE),
                            &event.class) &&
           read_identity(builder, object, &event.class.identity) &&
           read_scope(builder, object, "specific-context-field-class", &event.specific_context) &&
           read_scope(builder, object, "payload-field-class", &event.payload) &&
           ctf2_keep_attributes(builder, object, &event.class.attributes) &&
           builder_add_event(builder, &event);
}

static bool read_fragment(struct ctf2 *parser, uint32_t start, uint32_t end)
{
    static const char *const types[] = {"preamble",    "field-class-alias", "trace-class",
                                        "clock-class", "data-stream-class", "event-record-class"};
    static bool (*const readers[COUNT_OF(types)])(struct ctf2 *, struct json_value *) = {
        read_preamble,    read_alias,        read_trace_class,
        read_clock_class, read_stream_class, read_event_class,
    };
    struct builder *builder = parser->builder;
    struct json_fault fault;
    arena_reset(&parser->tree);
    struct json_value *object =
        json_parse(&parser->tree, builder->schema->text, start, end, &fault);
    if (!object)
        return reject_as(builder, fault.code, fault.at, "%s", fault.cause);
    if (!expect_kind(builder, object, JSON_OBJECT))
        return false;
    const struct json_value *name = required_property(builder, object, "type");
    unsigned type = 0;
    if (!name || !expect_word(builder, name, types, COUNT_OF(types), &type))
        return false;
    if (!parser->has_preamble && readers[type] != read_preamble)
        return reject(builder, object->at, "the first fragment must be the preamble");
    return readers[type](parser, object) && ctf2_finish_object(builder, object);
}

static bool read_fragments(struct ctf2 *parser)
{
    struct builder *builder = parser->builder;
    const char *text = builder->schema->text;
    uint32_t size = (uint32_t)builder->schema->text_size;
    for (uint32_t start = 0, end; start < size; start = end + 1) {
        start += (uint32_t)strspn(text + start, METADATA_BLANKS);
        const char *separator = memchr(text + start, CTF2_RECORD_SEPARATOR, size - start);
        end = separator ? (uint32_t)(separator - text) : size;
        if (end > start && !read_fragment(parser, start, end))
            return false;
    }
    if (builder->streams.count)
        return true;
    if (!parser->has_trace_class)
        return reject(builder, size, "the metadata has no %s",
                      parser->has_preamble ? "trace class and no stream class" : "fragment");
    /* A tracer that stopped before it opened a stream leaves this much. */
    builder_warn(builder, size, "the metadata has no stream class, so there can be no events");
    return true;
}

bool ctf2_parse(struct builder *builder)
{
    static const struct dialect dialect = {.prepare = ctf2_check_roles};
    struct ctf2 parser = {.builder = builder};
    builder->schema->dialect = CTF_DIALECT_2;
    builder->schema->format = "ctf2";
    bool parsed = read_fragments(&parser);
    arena_free(&parser.tree);
    table_free(&parser.stream_ids);
    return parsed && compile_schema(builder, &dialect);
}
