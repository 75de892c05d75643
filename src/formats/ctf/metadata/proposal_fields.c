/* The field types of the 2016 proposal, with its integers, paths and user attributes. */
#include "formats/ctf/keywords.h"
#include "formats/ctf/metadata/proposal.h"

#include "base/digits.h"

static bool is_base(uint64_t base)
{
    return base == 2 || base == 8 || base == 10 || base == 16;
}

bool proposal_integer(struct builder *builder, struct json_value *value, int128_t *out)
{
    if (!value || value->kind != JSON_OBJECT)
        return expect_integer(builder, value, out);
    const struct json_value *radix = property(value, "base");
    const struct json_value *text = required_property(builder, value, "value");
    uint64_t base = 10;
    if (!text || !expect_kind(builder, text, JSON_STRING) ||
        !expect_unsigned(builder, radix, &base))
        return false;
    if (radix && !is_base(base))
        return reject_json(builder, radix, "2, 8, 10 or 16");
    bool is_negative = text->text[0] == '-';
    const char *digit = text->text + is_negative;
    int128_t magnitude = 0, most = is_negative ? -(int128_t)INT64_MIN : (int128_t)UINT64_MAX;
    do {
        if (digit_value(*digit) >= base)
            return reject_json(builder, text, "digits of its base, with no prefix but '-'");
        magnitude = magnitude * base + digit_value(*digit);
        if (magnitude > most)
            return reject_as(builder, SPUR_ELIMIT, text->at, "the integer does not fit 64 bits");
    } while (*++digit);
    *out = is_negative ? -magnitude : magnitude;
    return proposal_finish_object(builder, value);
}

bool proposal_unsigned(struct builder *builder, struct json_value *value, uint64_t *out)
{
    int128_t number = *out;
    if (!proposal_integer(builder, value, &number))
        return false;
    *out = (uint64_t)number;
    return !value || number >= 0 || reject_json(builder, value, "0 or more");
}

bool proposal_boolean(struct builder *builder, const struct json_value *value, bool *out)
{
    if (!value)
        return true;
    *out = value->kind == JSON_TRUE;
    return *out || value->kind == JSON_FALSE || reject_json(builder, value, "true or false");
}

struct json_value *proposal_attribute(struct json_value *object, const char *key)
{
    return json_member(json_member(json_member(object, "user-attrs"), CTF_STANDARD_NAMESPACE), key);
}

bool proposal_keep_attributes(struct builder *builder, struct json_value *object, const char **out)
{
    return keep_attributes(builder, property(object, "user-attrs"), out);
}

bool proposal_finish_object(struct builder *builder, struct json_value *object)
{
    static const char *const namespaces[] = {CTF_STANDARD_NAMESPACE};
    if (!check_attributes(builder, property(object, "user-attrs"), namespaces,
                          COUNT_OF(namespaces)))
        return false;
    for (const struct json_value *member = object->first; member; member = member->next)
        if (!member->is_visited)
            builder_warn(builder, member->key_at,
                         "ignoring the unknown or repeated property '%s'%s", member->key,
                         strcmp(member->key, "align") == 0 ? "; did you mean 'alignment'?" : "");
    return true;
}

static bool read_names(struct builder *builder, const struct json_value *path,
                       struct location *location)
{
    bool is_one_name = path->kind == JSON_STRING;
    if (is_one_name)
        builder_warn(builder, path->at, "a path should be an array; taking the string as one name");
    else if (!expect_kind(builder, path, JSON_ARRAY))
        return false;
    location->name_count = is_one_name ? 1 : path->count;
    location->names = builder_checked(
        builder, ARENA_ARRAY(&builder->scratch, const struct symbol *, location->name_count));
    if (!location->names)
        return false;
    const struct json_value *step = is_one_name ? path : path->first;
    for (uint32_t i = 0; i < location->name_count; i++, step = step->next) {
        struct symbol *name = NULL;
        if (!expect_symbol(builder, step, &name))
            return false;
        location->names[i] = name;
    }
    return true;
}

static bool read_path(struct builder *builder, struct json_value *value, struct location *location)
{
    location->at = value->at;
    if (value->kind != JSON_OBJECT) {
        location->start = START_BY_SEARCH;
        return read_names(builder, value, location) &&
               (location->name_count || reject_json(builder, value, "a path of one or more names"));
    }
    const struct json_value *scope = required_property(builder, value, "scope");
    const struct json_value *path = required_property(builder, value, "path");
    unsigned id = 0;
    if (!scope || !path || !expect_word(builder, scope, proposal_scope_names, CTF_SCOPE_COUNT, &id))
        return false;
    location->start = START_AT_SCOPE;
    location->scope = id;
    return read_names(builder, path, location) && proposal_finish_object(builder, value);
}

const struct location *proposal_parse_path(struct builder *builder, struct json_value *value)
{
    struct location *location = value ? SCRATCH_NEW(builder, struct location) : NULL;
    return location && read_path(builder, value, location) ? location : NULL;
}

static bool read_size(struct builder *builder, struct json_value *object, struct draft *draft)
{
    static const char *const orders[] = {"default", "le", "be"};
    struct json_value *size = required_property(builder, object, "size");
    uint64_t size_bits = 0;
    unsigned order = 0;
    if (!size || !proposal_unsigned(builder, size, &size_bits) ||
        !expect_word(builder, property(object, "byte-order"), orders, COUNT_OF(orders), &order))
        return false;
    draft->type.shown.size_bits = (uint16_t)size_bits;
    draft->native_order = order == 0;
    draft->type.big_endian = strcmp(orders[order], "be") == 0;
    return (draft->type.shown.kind == SPUR_KIND_FLOAT ? check_float_size : check_scalar_size)(
        builder, size->at, size_bits);
}

static bool read_base(struct builder *builder, struct json_value *object, struct draft *draft)
{
    struct json_value *value = proposal_attribute(object, "base");
    if (!value)
        return true;
    uint64_t base = 0;
    bool is_integer =
        value->kind == JSON_OBJECT || (value->kind == JSON_INTEGER && !value->is_negative);
    if (is_integer && !proposal_unsigned(builder, value, &base))
        return false;
    if (is_base(base))
        draft->type.shown.base = (uint8_t)base;
    else
        builder_warn(builder, value->at, "ignoring a base that is not 2, 8, 10 or 16");
    return true;
}

static bool read_bit_array(struct builder *builder, struct json_value *object, struct draft *draft)
{
    draft->type.shown.flavor = FLAVOR_BIT_ARRAY;
    draft->type.shown.base = 16;
    return read_base(builder, object, draft);
}

static bool read_integer(struct builder *builder, struct json_value *object, struct draft *draft)
{
    bool is_signed = false;
    if (!proposal_boolean(builder, property(object, "signed"), &is_signed))
        return false;
    draft->type.shown.kind = is_signed ? SPUR_KIND_SIGNED : SPUR_KIND_UNSIGNED;
    return read_base(builder, object, draft);
}

static bool read_range(struct builder *builder, struct json_value *value, bool is_signed,
                       struct draft_member *label)
{
    int128_t low = 0, high = 0;
    if (json_member(value, "lower") || json_member(value, "upper")) {
        struct json_value *lower = required_property(builder, value, "lower");
        struct json_value *upper = required_property(builder, value, "upper");
        if (!lower || !upper || !proposal_integer(builder, lower, &low) ||
            !proposal_integer(builder, upper, &high) || !proposal_finish_object(builder, value))
            return false;
    } else {
        if (!proposal_integer(builder, value, &low))
            return false;
        high = low;
    }
    if (low > high)
        return reject(builder, value->at, "'lower' is above 'upper'");
    if (is_signed ? high > INT64_MAX : low < 0)
        return reject(builder, value->at, "the value does not fit %s integer of 64 bits",
                      is_signed ? "a signed" : "an unsigned");
    return member_add_range(builder, label, (struct range){(uint64_t)low, (uint64_t)high});
}

static bool read_enumeration(struct builder *builder, struct json_value *object,
                             struct draft *draft)
{
    const struct json_value *members = required_property(builder, object, "members");
    if (!members || !expect_kind(builder, members, JSON_OBJECT) ||
        !read_integer(builder, object, draft))
        return false;
    for (const struct json_value *member = members->first; member; member = member->next) {
        struct symbol *name = builder_intern(builder, member->key, strlen(member->key));
        struct draft_member *label = name ? draft_label(builder, draft, name) : NULL;
        if (!label || !expect_kind(builder, member, JSON_ARRAY))
            return false;
        for (struct json_value *range = member->first; range; range = range->next)
            if (!read_range(builder, range, draft->type.shown.kind == SPUR_KIND_SIGNED, label))
                return false;
    }
    return draft_finish_labels(builder, draft);
}

static bool read_member(struct builder *builder, struct json_value *object, struct draft *owner)
{
    if (!expect_kind(builder, object, JSON_OBJECT))
        return false;
    const struct json_value *name = required_property(builder, object, "name");
    struct json_value *type = required_property(builder, object, "field-type");
    struct draft_member member = {.at = object->at};
    if (!name || !type || !expect_symbol(builder, name, &member.name))
        return false;
    member.type = proposal_parse_type(builder, type);
    if (!member.type || !proposal_keep_attributes(builder, object, &member.attributes) ||
        !proposal_finish_object(builder, object))
        return false;
    bool is_skipped = owner->type.layout == CTF_UNION && member.type->type.layout == CTF_UNKNOWN;
    return is_skipped || draft_add_member(builder, owner, member);
}

static bool read_members(struct builder *builder, const struct json_value *list,
                         struct draft *owner)
{
    if (!list || !expect_kind(builder, list, JSON_ARRAY))
        return false;
    for (struct json_value *item = list->first; item; item = item->next)
        if (!read_member(builder, item, owner))
            return false;
    return list->count || owner->type.layout == CTF_STRUCT ||
           reject_json(builder, list, "an array that is not empty");
}

static bool read_structure(struct builder *builder, struct json_value *object, struct draft *draft)
{
    const struct json_value *list = property(object, "fields");
    return !list || read_members(builder, list, draft);
}

static bool read_union(struct builder *builder, struct json_value *object, struct draft *draft)
{
    if (!read_members(builder, required_property(builder, object, "fields"), draft))
        return false;
    if (draft->type.member_count == 0) {
        draft->type.layout = CTF_UNKNOWN;
        draft->type.shown.kind = SPUR_KIND_NULL;
    }
    return true;
}

static bool read_variant(struct builder *builder, struct json_value *object, struct draft *draft)
{
    draft->source = proposal_parse_path(builder, required_property(builder, object, "tag"));
    return draft->source &&
           read_members(builder, required_property(builder, object, "choices"), draft);
}

/* The document's complete example gives an element's type as a second "field-type". */
static struct json_value *find_element(struct builder *builder, struct json_value *object)
{
    static const char key[] = "element-field-type";
    struct json_value *second = json_member(object, "field-type")->next;
    while (second && strcmp(second->key, "field-type") != 0)
        second = second->next;
    if (!second || json_member(object, key))
        return required_property(builder, object, key);
    builder_warn(builder, second->key_at, "taking a second 'field-type' as '%s'", key);
    second->is_visited = true;
    return second;
}

static bool read_element(struct builder *builder, struct json_value *object, struct draft *draft)
{
    if (draft->type.layout == CTF_BYTES)
        return true;
    struct json_value *value = find_element(builder, object);
    struct draft_member element = {.type = value ? proposal_parse_type(builder, value) : NULL,
                                   .at = object->at};
    uint32_t own_align_bits = draft->type.align_bits;
    if (!element.type || !draft_add_member(builder, draft, element))
        return false;
    draft->type.align_bits = own_align_bits;
    return true;
}

static bool read_array(struct builder *builder, struct json_value *object, struct draft *draft)
{
    struct json_value *length = required_property(builder, object, "length");
    return length && proposal_unsigned(builder, length, &draft->type.length) &&
           read_element(builder, object, draft);
}

static bool read_sequence(struct builder *builder, struct json_value *object, struct draft *draft)
{
    draft->source = proposal_parse_path(builder, required_property(builder, object, "length"));
    return draft->source && read_element(builder, object, draft);
}

struct field_type {
    const char *name;
    enum ctf_layout layout;
    enum spur_kind kind;
    /* Reads what is left after the alignment, size and byte order. May be NULL. */
    bool (*read)(struct builder *builder, struct json_value *object, struct draft *draft);
};

static const struct field_type field_types[] = {
    {"int", CTF_FIXED, SPUR_KIND_UNSIGNED, read_integer},
    {"struct", CTF_STRUCT, SPUR_KIND_STRUCT, read_structure},
    {"null", CTF_NULL, SPUR_KIND_NULL, NULL},
    {"bitarray", CTF_FIXED, SPUR_KIND_UNSIGNED, read_bit_array},
    {"bool", CTF_FIXED, SPUR_KIND_BOOL, NULL},
    {"float", CTF_FIXED, SPUR_KIND_FLOAT, NULL},
    {"enum", CTF_FIXED, SPUR_KIND_UNSIGNED, read_enumeration},
    {"varbitarray", CTF_VARIABLE_LENGTH, SPUR_KIND_UNSIGNED, read_bit_array},
    {"varbool", CTF_VARIABLE_LENGTH, SPUR_KIND_BOOL, NULL},
    {"varint", CTF_VARIABLE_LENGTH, SPUR_KIND_UNSIGNED, read_integer},
    {"varenum", CTF_VARIABLE_LENGTH, SPUR_KIND_UNSIGNED, read_enumeration},
    {"string", CTF_TERMINATED, SPUR_KIND_STRING, NULL},
    {"array", CTF_ARRAY, SPUR_KIND_ARRAY, read_array},
    {"textarray", CTF_BYTES, SPUR_KIND_STRING, read_array},
    {"sequence", CTF_ARRAY, SPUR_KIND_ARRAY, read_sequence},
    {"textsequence", CTF_BYTES, SPUR_KIND_STRING, read_sequence},
    {"variant", CTF_VARIANT, SPUR_KIND_VARIANT, read_variant},
    {"union", CTF_UNION, SPUR_KIND_STRUCT, read_union},
};

static const struct field_type *find_type(struct builder *builder, const struct json_value *name)
{
    static const struct field_type unknown = {"", CTF_UNKNOWN, SPUR_KIND_NULL, NULL};
    const char *text = name->text;
    if (strcmp(text, "integer") == 0) {
        builder_warn(builder, name->at, "taking \"integer\" as \"int\"");
        text = "int";
    }
    for (size_t i = 0; i < COUNT_OF(field_types); i++)
        if (strcmp(field_types[i].name, text) == 0)
            return &field_types[i];
    builder_warn(builder, name->at,
                 "the field type \"%s\" is not known, so its fields cannot be read", text);
    return &unknown;
}

static bool read_alignment(struct builder *builder, struct json_value *value, struct ctf_type *type)
{
    bool is_whole_bytes = type->layout == CTF_VARIABLE_LENGTH || type->layout == CTF_TERMINATED;
    uint64_t align_bits = is_whole_bytes ? 8 : 1;
    if (value && (!proposal_unsigned(builder, value, &align_bits) ||
                  !check_alignment(builder, value->at, align_bits)))
        return false;
    type->align_bits = (uint32_t)align_bits;
    return !value || !is_whole_bytes || align_bits >= 8 ||
           reject_json(builder, value, "8 or more for this field type");
}

static const struct draft *parse_type_object(struct builder *builder, struct json_value *object)
{
    const struct json_value *name = required_property(builder, object, "field-type");
    if (!name || !expect_kind(builder, name, JSON_STRING))
        return NULL;
    const struct field_type *type = find_type(builder, name);
    struct draft *draft = draft_new(builder, object->at, type->layout, type->kind);
    if (!draft)
        return NULL;
    draft->type.shown.is_unbounded = type->layout == CTF_VARIABLE_LENGTH;
    if (draft->type.shown.is_unbounded)
        draft->type.shown.size_bits = 64;
    bool is_valid = read_alignment(builder, property(object, "alignment"), &draft->type) &&
                    (type->layout != CTF_FIXED || read_size(builder, object, draft)) &&
                    (!type->read || type->read(builder, object, draft)) &&
                    (type->layout == CTF_UNKNOWN ||
                     (proposal_keep_attributes(builder, object, &draft->type.attributes) &&
                      proposal_finish_object(builder, object)));
    return is_valid ? draft : NULL;
}

const struct draft *proposal_parse_type(struct builder *builder, struct json_value *value)
{
    if (value->kind == JSON_STRING)
        return look_up_alias(builder, value);
    if (value->kind == JSON_OBJECT)
        return parse_type_object(builder, value);
    report_json(builder, value, "a field type or the name of an alias");
    return NULL;
}
