#include "formats/ctf/metadata/properties.h"

#include <stdio.h>

#include "base/json_writer.h"
#include "formats/ctf/metadata/dialects.h"

struct json_value *property(struct json_value *object, const char *key)
{
    struct json_value *value = json_member(object, key);
    if (value)
        value->is_visited = true;
    return value;
}

struct json_value *required_property(struct builder *builder, struct json_value *object,
                                     const char *key)
{
    struct json_value *value = property(object, key);
    if (!value)
        builder_report(builder, SPUR_EINVALID, object->at, "the object lacks the property '%s'",
                       key);
    return value;
}

bool check_properties(struct builder *builder, const struct json_value *object)
{
    for (const struct json_value *member = object->first; member; member = member->next) {
        if (member->is_visited)
            continue;
        if (json_member(object, member->key) != member)
            return reject(builder, member->key_at, "'%s' is given twice", member->key);
        return reject(builder, member->key_at,
                      "the property '%s' is not known here; put private data in 'attributes'",
                      member->key);
    }
    return true;
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    while (count && strcmp(name, names[count - 1]) != 0)
        count--;
    return count > 0;
}

/* The member as the text has it, so that no number or string can change. */
static bool copy_member(const struct ctf_schema *schema, const struct json_value *member,
                        struct buffer *out)
{
    struct json_reader json = {0};
    struct json_token token;
    json_feed(&json, schema->text + member->at, schema->text_size - member->at, true);
    while (json_next(&json, &token) < JSON_END && json.depth)
        continue;
    json_start_value(out, NULL);
    buffer_append(out, schema->text + member->key_at, member->at + json.at - member->key_at);
    json_reader_free(&json);
    return !json.fault && !out->failed;
}

bool keep_attributes(struct builder *builder, const struct json_value *attributes, const char **out)
{
    static const char *const known[] = {CTF_OWN_NAMESPACE, CTF_BABELTRACE_NAMESPACE,
                                        LTTNG_NAMESPACE, CTF_STANDARD_NAMESPACE};
    struct buffer text = {0};
    bool sound = expect_kind(builder, attributes, JSON_OBJECT);
    for (struct json_value *group = attributes && sound ? attributes->first : NULL; group && sound;
         group = group->next)
        if ((group->is_visited = !is_among(group->key, known, COUNT_OF(known))))
            sound = copy_member(builder->schema, group, &text) || reject_memory(builder);
    if (sound && text.size) {
        builder->schema->has_attributes = true;
        sound = (*out = builder_string(builder, text.data, text.size)) != NULL;
    }
    buffer_free(&text);
    return sound;
}

bool check_attributes(struct builder *builder, const struct json_value *attributes,
                      const char *const *known_namespaces, size_t count)
{
    if (!expect_kind(builder, attributes, JSON_OBJECT))
        return false;
    for (const struct json_value *group = attributes ? attributes->first : NULL; group;
         group = group->next)
        builder->schema->has_unkept_attributes |= !group->is_visited &&
                                                  strcmp(group->key, CTF_OWN_NAMESPACE) != 0 &&
                                                  !is_among(group->key, known_namespaces, count);
    return true;
}

void report_json(struct builder *builder, const struct json_value *value, const char *expected)
{
    if (value->key)
        builder_report(builder, SPUR_EINVALID, value->at, "'%s' must be %s", value->key, expected);
    else
        builder_report(builder, SPUR_EINVALID, value->at, "expected %s", expected);
}

bool expect_kind(struct builder *builder, const struct json_value *value, enum json_kind kind)
{
    static const char *const names[] = {
        [JSON_INTEGER] = "an integer",
        [JSON_STRING] = "a string",
        [JSON_ARRAY] = "an array",
        [JSON_OBJECT] = "an object",
    };
    return !value || value->kind == kind || reject_json(builder, value, names[kind]);
}

bool expect_integer(struct builder *builder, const struct json_value *value, int128_t *out)
{
    if (!value)
        return true;
    if (value->kind == JSON_BIG_INTEGER ||
        (value->kind == JSON_INTEGER && json_integer(value) < INT64_MIN))
        return reject_as(builder, SPUR_ELIMIT, value->at, "the integer does not fit 64 bits");
    if (!expect_kind(builder, value, JSON_INTEGER))
        return false;
    *out = json_integer(value);
    return true;
}

bool expect_unsigned(struct builder *builder, const struct json_value *value, uint64_t *out)
{
    int128_t number = *out;
    if (!expect_integer(builder, value, &number))
        return false;
    *out = (uint64_t)number;
    return !value || number >= 0 || reject_json(builder, value, "an integer that is not negative");
}

bool expect_string(struct builder *builder, const struct json_value *value, const char **out)
{
    if (!value)
        return true;
    if (!expect_kind(builder, value, JSON_STRING))
        return false;
    *out = builder_string(builder, value->text, strlen(value->text));
    return *out != NULL;
}

bool expect_symbol(struct builder *builder, const struct json_value *value, struct symbol **out)
{
    if (!value)
        return true;
    if (!expect_kind(builder, value, JSON_STRING))
        return false;
    *out = builder_intern(builder, value->text, strlen(value->text));
    return *out != NULL;
}

bool expect_word(struct builder *builder, const struct json_value *value, const char *const *words,
                 size_t count, unsigned *out)
{
    if (!value)
        return true;
    for (unsigned i = 0; value->kind == JSON_STRING && i < count; i++) {
        if (strcmp(words[i], value->text) == 0) {
            *out = i;
            return true;
        }
    }
    char list[400] = "";
    for (size_t i = 0, size = 0; i < count && size < sizeof list; i++)
        size += (size_t)snprintf(list + size, sizeof list - size, "%s\"%s\"",
                                 i == 0          ? ""
                                 : i + 1 < count ? ", "
                                                 : " or ",
                                 words[i]);
    return reject_json(builder, value, list);
}

const struct draft *look_up_alias(struct builder *builder, const struct json_value *value)
{
    const struct symbol *name = builder_intern(builder, value->text, strlen(value->text));
    if (name && !name->alias)
        builder_report(builder, SPUR_EINVALID, value->at,
                       "the alias \"%s\" is not known; declare it before it is used", name->text);
    return name ? name->alias : NULL;
}

struct symbol *declare_alias(struct builder *builder, struct json_value *fragment,
                             const char *type_key, struct json_value **type)
{
    const struct json_value *name = required_property(builder, fragment, "name");
    struct symbol *symbol = NULL;
    *type = required_property(builder, fragment, type_key);
    if (!name || !*type || !expect_symbol(builder, name, &symbol))
        return NULL;
    if (!symbol->alias)
        return symbol;
    builder_report(builder, SPUR_EINVALID, name->at, "there is already an alias named \"%s\"",
                   symbol->text);
    return NULL;
}

bool read_environment_entry(struct builder *builder, const struct json_value *entry)
{
    struct symbol *name = builder_intern(builder, entry->key, strlen(entry->key));
    const char *text = NULL;
    int128_t number = 0;
    if (!name)
        return false;
    if (entry->kind == JSON_STRING)
        return expect_string(builder, entry, &text) &&
               builder_set_text(builder, entry->key_at, name, text);
    if (entry->kind != JSON_INTEGER && entry->kind != JSON_BIG_INTEGER)
        return reject_json(builder, entry, "a string or an integer");
    return expect_integer(builder, entry, &number) &&
           builder_set_integer(builder, entry->key_at, name, number);
}
