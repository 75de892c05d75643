/*
 * Checked access to the JSON objects of metadata. Those of these functions that give a result leave
 * it as it is when the property is absent, so the caller sets the default first.
 */
#ifndef SPUR_FORMATS_CTF_METADATA_PROPERTIES_H
#define SPUR_FORMATS_CTF_METADATA_PROPERTIES_H

#include "base/json_tree.h"
#include "formats/ctf/metadata/builder.h"

/* Returns the property, or NULL, and notes that it is a known one. */
struct json_value *property(struct json_value *object, const char *key);

/* The same, but its absence is a fault. */
struct json_value *required_property(struct builder *builder, struct json_value *object,
                                     const char *key);

/* Refuses the properties that were never asked for: unknown ones, and repeats. */
bool check_properties(struct builder *builder, const struct json_value *object);

/* Of user attributes, which may be NULL: sets *out if some are of namespaces that Spur does not
 * know. */
bool keep_attributes(struct builder *builder, const struct json_value *attributes,
                     const char **out);

/* Notes in the schema if some of them are neither kept nor of those namespaces. */
bool check_attributes(struct builder *builder, const struct json_value *attributes,
                      const char *const *known_namespaces, size_t count);

/* Reports that the value is not what was expected, such as "a string". */
COLD void report_json(struct builder *builder, const struct json_value *value,
                      const char *expected);
#define reject_json(builder, value, expected) (report_json(builder, value, expected), false)

/* Each of these accepts a NULL value, which stands for an absent property. */
bool expect_kind(struct builder *builder, const struct json_value *value, enum json_kind kind);
bool expect_integer(struct builder *builder, const struct json_value *value, int128_t *out);
bool expect_unsigned(struct builder *builder, const struct json_value *value, uint64_t *out);
/* Copies the string into the schema's arena. */
bool expect_string(struct builder *builder, const struct json_value *value, const char **out);
bool expect_symbol(struct builder *builder, const struct json_value *value, struct symbol **out);
/* Gives the position of the string among the words. */
bool expect_word(struct builder *builder, const struct json_value *value, const char *const *words,
                 size_t count, unsigned *out);

/* The value is a string. */
const struct draft *look_up_alias(struct builder *builder, const struct json_value *value);

/* Returns the new name that an alias fragment gives, and the type that it is to stand for. */
struct symbol *declare_alias(struct builder *builder, struct json_value *fragment,
                             const char *type_key, struct json_value **type);

bool read_environment_entry(struct builder *builder, const struct json_value *entry);

#endif
