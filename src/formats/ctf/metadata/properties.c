#include "formats/ctf/metadata/properties.h"

#include <stdio.h>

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

bool check_attributes(struct builder *builder, const struct json_value *attributes,
                      const char *const *known_namespaces, size_t count)
{
    if (!expect_kind(builder, attributes, JSON_OBJECT))
        return false;
    for (const struct json_value *group = attributes ? attributes->first : NULL; group;
         group = group->next) {
        bool is_known = strcmp(group->key, CTF_OWN_NAMESPACE) == 0;
        for (size_t i = 0; i < count; i++)
            is_known |= strcmp(group->key, known_namespaces[i]) == 0;
        builder->schema->has_foreign_attributes |= !is_known;
    }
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
