/* The field classes of CTF 2, with their roles, range sets and locations. */
#include "formats/ctf/keywords.h"
#include "formats/ctf/metadata/ctf2.h"

static bool may_have_role(enum ctf_scope_id scope, enum ctf_role role)
{
    switch (role) {
    case CTF_ROLE_MAGIC:
    case CTF_ROLE_UUID:
    case CTF_ROLE_STREAM_CLASS_ID:
    case CTF_ROLE_STREAM_ID:
        return scope == CTF_PACKET_HEADER;
    case CTF_ROLE_EVENT_CLASS_ID:
        return scope == CTF_EVENT_HEADER;
    case CTF_ROLE_CLOCK:
        return scope == CTF_PACKET_CONTEXT || scope == CTF_EVENT_HEADER;
    default:
        return scope == CTF_PACKET_CONTEXT;
    }
}

bool ctf2_check_roles(struct compiler *compiler, const struct draft *draft, struct ctf_type *type)
{
    struct builder *builder = compiler->builder;
    for (unsigned roles = type->roles; roles; roles &= roles - 1) {
        enum ctf_role role = __builtin_ctz(roles);
        if (!may_have_role(compiler->scope_id, role))
            return reject(builder, draft->at, "the role \"%s\" is not allowed in the %s",
                          ctf2_role_names[role], scope_name(compiler->scope_id));
        if ((role == CTF_ROLE_CLOCK || role == CTF_ROLE_END_TICKS) &&
            !compiler->stream_class->clock)
            return reject(builder, draft->at,
                          "the role \"%s\" needs a 'default-clock-class-id' in the stream class",
                          ctf2_role_names[role]);
        if (role == CTF_ROLE_UUID && !builder->schema->has_uuid)
            return reject(builder, draft->at, "the role \"%s\" needs a 'uuid' in the preamble",
                          ctf2_role_names[role]);
        if (role == CTF_ROLE_MAGIC && !check_magic(compiler, type))
            return false;
    }
    return true;
}

static bool read_roles(struct builder *builder, struct json_value *object, struct ctf_type *type)
{
    const struct json_value *list = property(object, "roles");
    if (!expect_kind(builder, list, JSON_ARRAY))
        return false;
    for (const struct json_value *name = list ? list->first : NULL; name; name = name->next) {
        unsigned role = 0;
        if (!expect_word(builder, name, ctf2_role_names, COUNT_OF(ctf2_role_names), &role))
            return false;
        if (role == CTF_ROLE_UUID ? type->length != CTF_UUID_BYTES : type->layout == CTF_BYTES)
            return reject(builder, name->at, "the role \"%s\" needs %s", name->text,
                          role == CTF_ROLE_UUID ? "a blob of 16 bytes" : "an unsigned integer");
        if (type->shown.size_bits > 64)
            return reject_as(builder, SPUR_EUNSUPPORTED, name->at,
                             "a role on an integer of more than 64 bits is not supported");
        type->roles |= CTF_ROLE_BIT(role);
    }
    return true;
}

/* Adds the ranges to the member, and notes in the owner which sign of integer they need. */
static bool read_ranges(struct builder *builder, const struct json_value *set, struct draft *owner,
                        struct draft_member *member)
{
    if (set->kind != JSON_ARRAY || set->count == 0)
        return reject_json(builder, set, "an array of one or more ranges");
    for (const struct json_value *range = set->first; range; range = range->next) {
        int128_t low = 0, high = 0;
        if (range->kind != JSON_ARRAY || range->count != 2)
            return reject_json(builder, range, "a range, such as [1, 5]");
        if (!expect_integer(builder, range->first, &low) ||
            !expect_integer(builder, range->first->next, &high))
            return false;
        if (low > high)
            return reject(builder, range->at, "the range ends before it starts");
        owner->needs_signed |= low < 0;
        owner->needs_unsigned |= high > INT64_MAX;
        if (!member_add_range(builder, member, (struct range){(uint64_t)low, (uint64_t)high}))
            return false;
    }
    return true;
}

static bool read_labels(struct builder *builder, const struct json_value *labels,
                        struct draft *draft)
{
    const struct spur_type *shown = &draft->type.shown;
    bool is_signed = shown->kind == SPUR_KIND_SIGNED;
    if (!expect_kind(builder, labels, JSON_OBJECT))
        return false;
    for (const struct json_value *set = labels ? labels->first : NULL; set; set = set->next) {
        struct symbol *name = builder_intern(builder, set->key, strlen(set->key));
        struct draft_member *label = name ? draft_label(builder, draft, name) : NULL;
        if (!label)
            return false;
        uint32_t first_new = label->range_count;
        if (!read_ranges(builder, set, draft, label))
            return false;
        if (is_signed ? draft->needs_unsigned : draft->needs_signed)
            return reject(builder, set->at, "the values of '%s' do not fit %s integer of 64 bits",
                          set->key, is_signed ? "a signed" : "an unsigned");
        for (uint32_t i = first_new; shown->flavor == FLAVOR_BIT_MAP && i < label->range_count; i++)
            if (label->ranges[i].high >= shown->size_bits)
                builder_warn(builder, set->at, "flag '%s' has bits that its bit map lacks",
                             set->key);
    }
    return draft_finish_labels(builder, draft);
}

/* A null cancels the name before it, or else goes one structure up. */
static bool read_path(struct builder *builder, const struct json_value *path,
                      const struct json_value *step, struct location *location)
{
    location->names = builder_checked(
        builder, ARENA_ARRAY(&builder->scratch, const struct symbol *, path->count));
    if (!location->names)
        return false;
    bool ends_with_name = false;
    for (; step; step = step->next) {
        struct symbol *name = NULL;
        ends_with_name = step->kind != JSON_NULL;
        if (ends_with_name) {
            if (!expect_symbol(builder, step, &name))
                return false;
            location->names[location->name_count++] = name;
        } else if (location->name_count) {
            location->name_count--;
        } else if (location->start == START_AT_SCOPE) {
            return reject(builder, step->at, "the path goes above its origin");
        } else {
            location->levels_up++;
        }
    }
    return ends_with_name || reject(builder, path->at, "the path must end with a member's name");
}

static bool read_location(struct builder *builder, struct json_value *object, const char *key,
                          struct draft *draft)
{
    struct json_value *value = required_property(builder, object, key);
    struct location *location = SCRATCH_NEW(builder, struct location);
    if (!value || !location)
        return false;
    const struct json_value *origin, *path, *first_step;
    if (value->kind == JSON_ARRAY && value->count > 1) {
        /* The release candidates have one array, with the origin first. */
        origin = value->first;
        path = value;
        first_step = origin->next;
    } else {
        if (!expect_kind(builder, value, JSON_OBJECT))
            return false;
        origin = property(value, "origin");
        path = required_property(builder, value, "path");
        if (!path || !expect_kind(builder, path, JSON_ARRAY) || !check_properties(builder, value))
            return false;
        first_step = path->first;
    }
    unsigned scope = 0;
    if (!expect_word(builder, origin, ctf2_origin_names, CTF_SCOPE_COUNT, &scope))
        return false;
    location->start = origin ? START_AT_SCOPE : START_AT_STRUCTURE;
    location->scope = scope;
    location->at = value->at;
    draft->source = location;
    return read_path(builder, path, first_step, location);
}

static bool read_alignment(struct builder *builder, const struct json_value *value,
                           struct ctf_type *type)
{
    uint64_t align_bits = 1;
    if (value && (!expect_unsigned(builder, value, &align_bits) ||
                  !check_alignment(builder, value->at, align_bits)))
        return false;
    type->align_bits = (uint32_t)align_bits;
    return true;
}

static bool read_fixed(struct builder *builder, struct json_value *object, struct ctf_type *type)
{
    /* Each byte order stands at the position of its usual bit order. */
    static const char *const byte_orders[] = {"little-endian", "big-endian"};
    static const char *const bit_orders[] = {"first-to-last", "last-to-first"};
    const struct json_value *length = required_property(builder, object, "length");
    const struct json_value *order = required_property(builder, object, "byte-order");
    uint64_t size_bits = 0;
    unsigned byte_order = 0;
    if (!length || !order || !expect_unsigned(builder, length, &size_bits) ||
        !expect_word(builder, order, byte_orders, COUNT_OF(byte_orders), &byte_order))
        return false;
    if (type->shown.kind == SPUR_KIND_FLOAT ? !check_float_size(builder, length->at, size_bits)
                                            : !check_scalar_size(builder, length->at, size_bits))
        return false;
    unsigned bit_order = byte_order;
    if (!expect_word(builder, property(object, "bit-order"), bit_orders, COUNT_OF(bit_orders),
                     &bit_order))
        return false;
    type->shown.size_bits = (uint16_t)size_bits;
    type->big_endian = byte_order;
    type->reversed_bits = bit_order != byte_order;
    return read_alignment(builder, property(object, "alignment"), type);
}

static bool read_integer(struct builder *builder, struct json_value *object, struct draft *draft)
{
    struct ctf_type *type = &draft->type;
    const struct json_value *display = property(object, "preferred-display-base");
    uint64_t base = 10;
    if (!expect_unsigned(builder, display, &base))
        return false;
    if (display && base != 2 && base != 8 && base != 10 && base != 16)
        return reject_json(builder, display, "2, 8, 10 or 16");
    type->shown.base = (uint8_t)base;
    type->shown.is_unbounded = type->layout == CTF_VARIABLE_LENGTH;
    if (type->shown.is_unbounded)
        type->shown.size_bits = 64;
    return read_labels(builder, property(object, "mappings"), draft) &&
           (type->shown.kind == SPUR_KIND_SIGNED || read_roles(builder, object, type));
}

static bool read_bit_array(struct builder *builder, struct json_value *object, struct draft *draft)
{
    draft->type.shown.base = 16;
    if (draft->type.shown.flavor == FLAVOR_BIT_ARRAY)
        return true;
    const struct json_value *flags = required_property(builder, object, "flags");
    return flags && read_labels(builder, flags, draft) &&
           (flags->count || reject_json(builder, flags, "an object with one or more flags"));
}

static bool read_string(struct builder *builder, struct json_value *object, struct draft *draft)
{
    static const char *const encodings[] = {
        [ENCODING_UTF8] = "utf-8",       [ENCODING_UTF16LE] = "utf-16le",
        [ENCODING_UTF16BE] = "utf-16be", [ENCODING_UTF32LE] = "utf-32le",
        [ENCODING_UTF32BE] = "utf-32be",
    };
    unsigned encoding = ENCODING_UTF8;
    if (!expect_word(builder, property(object, "encoding"), encodings, COUNT_OF(encodings),
                     &encoding))
        return false;
    draft->type.encoding = encoding;
    return true;
}

static bool read_blob(struct builder *builder, struct json_value *object, struct draft *draft)
{
    return expect_kind(builder, property(object, "media-type"), JSON_STRING) &&
           (draft->source || read_roles(builder, object, &draft->type));
}

/* Completes the member with the field class under the key, and adds it. */
static bool add_member(struct builder *builder, struct json_value *object, const char *key,
                       struct draft *owner, struct draft_member member)
{
    struct json_value *class = required_property(builder, object, key);
    member.type = class ? ctf2_parse_field_class(builder, class) : NULL;
    member.at = object->at;
    return member.type && draft_add_member(builder, owner, member);
}

static bool read_array(struct builder *builder, struct json_value *object, struct draft *draft)
{
    return read_alignment(builder, property(object, "minimum-alignment"), &draft->type) &&
           add_member(builder, object, "element-field-class", draft, (struct draft_member){0});
}

static bool read_structure(struct builder *builder, struct json_value *object, struct draft *draft)
{
    const struct json_value *list = property(object, "member-classes");
    if (!read_alignment(builder, property(object, "minimum-alignment"), &draft->type) ||
        !expect_kind(builder, list, JSON_ARRAY))
        return false;
    for (struct json_value *item = list ? list->first : NULL; item; item = item->next) {
        struct draft_member member = {0};
        if (!expect_kind(builder, item, JSON_OBJECT))
            return false;
        const struct json_value *name = required_property(builder, item, "name");
        if (!name || !expect_symbol(builder, name, &member.name) ||
            !ctf2_keep_attributes(builder, item, &member.attributes) ||
            !add_member(builder, item, "field-class", draft, member) ||
            !ctf2_finish_object(builder, item))
            return false;
    }
    return true;
}

static bool read_optional(struct builder *builder, struct json_value *object, struct draft *draft)
{
    const struct json_value *ranges = property(object, "selector-field-ranges");
    struct draft_member member = {0};
    return read_location(builder, object, "selector-field-location", draft) &&
           (!ranges || read_ranges(builder, ranges, draft, &member)) &&
           add_member(builder, object, "field-class", draft, member);
}

/* The ends are biased, so that signed ones too compare as unsigned. */
struct option_range {
    uint64_t low;
    uint64_t high;
    const struct draft_member *option;
};

static int compare_option_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct option_range *)a)->low, ((const struct option_range *)b)->low);
}

static bool check_disjoint(struct builder *builder, const struct draft *variant)
{
    const struct member_list *options = variant->members;
    uint64_t bias = variant->needs_signed ? UINT64_C(1) << 63 : 0;
    VECTOR(struct option_range) ranges = {0};
    bool is_valid = true;
    for (uint32_t i = 0; i < options->count; i++) {
        const struct draft_member *option = &options->items[i];
        for (uint32_t j = 0; is_valid && j < option->range_count; j++)
            is_valid = VECTOR_PUSH(&ranges,
                                   (struct option_range){option->ranges[j].low ^ bias,
                                                         option->ranges[j].high ^ bias, option}) ||
                       reject_memory(builder);
    }
    VECTOR_SORT(&ranges, compare_option_ranges);
    for (size_t i = 1, farthest = 0; is_valid && i < ranges.count; i++) {
        const struct option_range *before = &ranges.items[farthest], *range = &ranges.items[i];
        if (range->low <= before->high && range->option != before->option)
            is_valid = reject(builder, MAX(range->option->at, before->option->at),
                              "the ranges of this option overlap those of an earlier one");
        if (range->high > before->high)
            farthest = i;
    }
    VECTOR_FREE(&ranges);
    return is_valid;
}

static bool read_variant(struct builder *builder, struct json_value *object, struct draft *draft)
{
    const struct json_value *list = required_property(builder, object, "options");
    if (!list || !read_location(builder, object, "selector-field-location", draft))
        return false;
    if (list->kind != JSON_ARRAY || list->count == 0)
        return reject_json(builder, list, "an array of one or more options");
    for (struct json_value *item = list->first; item; item = item->next) {
        struct draft_member member = {0};
        if (!expect_kind(builder, item, JSON_OBJECT))
            return false;
        const struct json_value *ranges = required_property(builder, item, "selector-field-ranges");
        if (!ranges || !read_ranges(builder, ranges, draft, &member) ||
            !expect_symbol(builder, property(item, "name"), &member.name) ||
            !ctf2_keep_attributes(builder, item, &member.attributes) ||
            !add_member(builder, item, "field-class", draft, member) ||
            !ctf2_finish_object(builder, item))
            return false;
    }
    return check_disjoint(builder, draft);
}

enum length_kind {
    LENGTH_NONE,
    LENGTH_STATIC,
    LENGTH_DYNAMIC,
};

struct field_class_type {
    const char *name;
    enum ctf_layout layout;
    enum spur_kind kind;
    /* Reads what is left after the fixed-length properties and the length. May be NULL. */
    bool (*read)(struct builder *builder, struct json_value *object, struct draft *draft);
    enum length_kind length;
    enum type_flavor flavor;
};

/* clang-format off */
static const struct field_class_type field_class_types[] = {
    {"fixed-length-unsigned-integer", CTF_FIXED, SPUR_KIND_UNSIGNED, .read = read_integer},
    {"fixed-length-signed-integer", CTF_FIXED, SPUR_KIND_SIGNED, .read = read_integer},
    {"structure", CTF_STRUCT, SPUR_KIND_STRUCT, .read = read_structure},
    {"null-terminated-string", CTF_TERMINATED, SPUR_KIND_STRING, .read = read_string},
    {"static-length-string", CTF_BYTES, SPUR_KIND_STRING, read_string, .length = LENGTH_STATIC},
    {"dynamic-length-string", CTF_BYTES, SPUR_KIND_STRING, read_string, .length = LENGTH_DYNAMIC},
    {"static-length-blob", CTF_BYTES, SPUR_KIND_BLOB, read_blob, .length = LENGTH_STATIC},
    {"dynamic-length-blob", CTF_BYTES, SPUR_KIND_BLOB, read_blob, .length = LENGTH_DYNAMIC},
    {"static-length-array", CTF_ARRAY, SPUR_KIND_ARRAY, read_array, .length = LENGTH_STATIC},
    {"dynamic-length-array", CTF_ARRAY, SPUR_KIND_ARRAY, read_array, .length = LENGTH_DYNAMIC},
    {"fixed-length-floating-point-number", CTF_FIXED, SPUR_KIND_FLOAT, .read = NULL},
    {"fixed-length-boolean", CTF_FIXED, SPUR_KIND_BOOL, .read = NULL},
    {"fixed-length-bit-array", CTF_FIXED, SPUR_KIND_UNSIGNED, read_bit_array,
     .flavor = FLAVOR_BIT_ARRAY},
    {"fixed-length-bit-map", CTF_FIXED, SPUR_KIND_UNSIGNED, read_bit_array,
     .flavor = FLAVOR_BIT_MAP},
    {"variable-length-unsigned-integer", CTF_VARIABLE_LENGTH, SPUR_KIND_UNSIGNED,
     .read = read_integer},
    {"variable-length-signed-integer", CTF_VARIABLE_LENGTH, SPUR_KIND_SIGNED, .read = read_integer},
    {"variant", CTF_VARIANT, SPUR_KIND_VARIANT, .read = read_variant},
    {"optional", CTF_OPTIONAL, SPUR_KIND_VARIANT, read_optional, .flavor = FLAVOR_OPTIONAL},

    /* Those of the release candidates. */
    {"fixed-length-unsigned-enumeration", CTF_FIXED, SPUR_KIND_UNSIGNED, .read = read_integer},
    {"fixed-length-signed-enumeration", CTF_FIXED, SPUR_KIND_SIGNED, .read = read_integer},
    {"variable-length-unsigned-enumeration", CTF_VARIABLE_LENGTH, SPUR_KIND_UNSIGNED,
     .read = read_integer},
    {"variable-length-signed-enumeration", CTF_VARIABLE_LENGTH, SPUR_KIND_SIGNED,
     .read = read_integer},
};
/* clang-format on */

static const struct field_class_type *find_type(struct builder *builder, struct json_value *object)
{
    const struct json_value *name = required_property(builder, object, "type");
    if (!name || !expect_kind(builder, name, JSON_STRING))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(field_class_types); i++)
        if (strcmp(field_class_types[i].name, name->text) == 0)
            return &field_class_types[i];
    builder_report(builder, SPUR_EINVALID, name->at, "\"%s\" is not a type of field class",
                   name->text);
    return NULL;
}

static bool read_length(struct builder *builder, struct json_value *object, enum length_kind kind,
                        struct draft *draft)
{
    if (kind == LENGTH_NONE)
        return true;
    if (kind == LENGTH_DYNAMIC)
        return read_location(builder, object, "length-field-location", draft);
    const struct json_value *length = required_property(builder, object, "length");
    return length && expect_unsigned(builder, length, &draft->type.length);
}

const struct draft *ctf2_parse_field_class(struct builder *builder, struct json_value *value)
{
    if (value->kind == JSON_STRING)
        return look_up_alias(builder, value);
    if (value->kind != JSON_OBJECT) {
        report_json(builder, value, "a field class or the name of an alias");
        return NULL;
    }
    const struct field_class_type *type = find_type(builder, value);
    struct draft *draft = type ? draft_new(builder, value->at, type->layout, type->kind) : NULL;
    if (!draft)
        return NULL;
    draft->type.shown.flavor = type->flavor;
    bool is_valid = (type->layout != CTF_FIXED || read_fixed(builder, value, &draft->type)) &&
                    read_length(builder, value, type->length, draft) &&
                    (!type->read || type->read(builder, value, draft)) &&
                    ctf2_keep_attributes(builder, value, &draft->type.attributes) &&
                    ctf2_finish_object(builder, value);
    return is_valid ? draft : NULL;
}
