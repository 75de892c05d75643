#include "import/packed.h"

#include "model/formless.h"

static const char *take_text(const char **at)
{
    const char *text = *at;
    *at += strlen(text) + 1;
    return text;
}

struct class_key class_key_of(struct literal key)
{
    struct class_key parts = {(uint8_t)key.text[0], key.text[1] - 1, .end = key.text + key.size};
    const char *at = key.text + 2;
    if (parts.flags & HAS_SOURCE) {
        memcpy(&parts.line, at, sizeof parts.line);
        at += sizeof parts.line;
        parts.file = take_text(&at);
        parts.function = take_text(&at);
        parts.file = *parts.file ? parts.file : NULL;
        parts.function = *parts.function ? parts.function : NULL;
    }
    parts.name = take_text(&at);
    parts.members = at;
    return parts;
}

#define INTEGERS(kind, base)                                           \
    {kind, 0, base, .size_bits = 8}, {kind, 0, base, .size_bits = 16}, \
        {kind, 0, base, .size_bits = 32},                              \
    {                                                                  \
        kind, 0, base, .size_bits = 64                                 \
    }

static const struct spur_type integers[TAG_X64 + 1] = {INTEGERS(SPUR_KIND_UNSIGNED, 10),
                                                       INTEGERS(SPUR_KIND_SIGNED, 10),
                                                       INTEGERS(SPUR_KIND_UNSIGNED, 16)};

const struct spur_type *packed_type(enum value_tag tag)
{
    return tag <= TAG_X64 ? &integers[tag]
           : tag_is_labelled(tag)
               ? &plain_types[tag_is_signed(tag) ? SPUR_KIND_SIGNED : SPUR_KIND_UNSIGNED]
           : tag == TAG_FLOAT ? &plain_types[SPUR_KIND_FLOAT]
           : tag == TAG_BOOL  ? &plain_types[SPUR_KIND_BOOL]
           : tag == TAG_TEXT  ? &plain_types[SPUR_KIND_STRING]
                              : &any_type;
}

static ALWAYS_INLINE const char *take_number(const char *at, uint64_t *number)
{
    return varint_take(at, at + VARINT_ROOM, number);
}

/* Makes {"value": N, "labels": [...]} that number, with a type of its own. False without memory. */
static bool take_labels(struct spur_value *value, struct arena *arena)
{
    const struct member *members = value->type->members;
    bool is_reversed = strcmp(members[0].name, "labels") == 0;
    const struct spur_value *number = &value->as.items[is_reversed],
                            *names = &value->as.items[!is_reversed];
    bool is_so = strcmp(members[is_reversed].name, "value") == 0 &&
                 strcmp(members[!is_reversed].name, "labels") == 0 &&
                 (number->kind == SPUR_KIND_SIGNED || number->kind == SPUR_KIND_UNSIGNED) &&
                 names->kind == SPUR_KIND_ARRAY;
    for (uint32_t i = 0; is_so && i < names->count; i++)
        is_so = names->as.items[i].kind == SPUR_KIND_STRING;
    if (!is_so)
        return true;
    struct spur_type *type = arena_copy(arena, &plain_types[number->kind], sizeof *type);
    struct range *range =
        arena_copy(arena, &(struct range){number->as.u64, number->as.u64}, sizeof *range);
    struct label *labels = ARENA_ARRAY(arena, struct label, names->count);
    bool sound = type && range && labels;
    for (uint32_t i = 0; sound && i < names->count; i++) {
        const struct spur_value *name = &names->as.items[i];
        labels[i] = (struct label){arena_string(arena, name->as.text, name->count), range, 1};
        sound = labels[i].name;
    }
    if (!sound ||
        !(type->labels = labels_new(arena, labels, names->count, number->kind == SPUR_KIND_SIGNED)))
        return false;
    set_value(value, type, 0, number->as.u64);
    return true;
}

static const char *decode_items(const char *at, bool has_names, struct spur_value *value,
                                struct arena *arena)
{
    *value = plain_value(SPUR_KIND_ARRAY);
    memcpy(&value->count, at, sizeof value->count);
    at += sizeof value->count;
    struct spur_value *items = arena_take(arena, value->count * sizeof *items);
    struct spur_type *type =
        has_names ? arena_take(arena, sizeof *type + value->count * sizeof(struct member)) : NULL;
    if (!items || (has_names && !type))
        return NULL;
    struct member *members = type ? (struct member *)(type + 1) : NULL;
    if (type) {
        *type = (struct spur_type){SPUR_KIND_STRUCT, .member_count = value->count, members};
        value->kind = SPUR_KIND_STRUCT;
        value->type = type;
    }
    value->as.items = items;
    for (uint32_t i = 0; i < value->count && at; i++) {
        if (members)
            members[i] = (struct member){take_text(&at), &any_type};
        at = packed_decode(at, &items[i], arena);
    }
    return at && has_names && value->count == 2 && !take_labels(value, arena) ? NULL : at;
}

const char *packed_decode(const char *at, struct spur_value *value, struct arena *arena)
{
    return *at == TAG_ARRAY || *at == TAG_STRUCT
               ? decode_items(at + 1, *at == TAG_STRUCT, value, arena)
               : packed_decode_scalar(at, value);
}

const char *packed_decode_scalar(const char *at, struct spur_value *value)
{
    enum value_tag tag = (uint8_t)*at++;
    uint64_t number;
    switch (tag) {
    case TAG_FLOAT:
        *value = plain_value(SPUR_KIND_FLOAT);
        memcpy(&value->as.f64, at, sizeof value->as.f64);
        return at + sizeof value->as.f64;
    case TAG_TEXT:
    case TAG_WIDE:
        at = take_number(at, &number);
        set_value(value, &plain_types[tag == TAG_TEXT ? SPUR_KIND_STRING : SPUR_KIND_WIDE_INTEGER],
                  (uint32_t)number, 0);
        value->kind = tag == TAG_TEXT ? SPUR_KIND_STRING : SPUR_KIND_WIDE_INTEGER;
        value->as.text = at;
        return at + number;
    case TAG_NULL:
        *value = plain_value(SPUR_KIND_NULL);
        return at;
    default:
        at = take_number(at, &number);
        const struct spur_type *type = packed_type(tag);
        set_value(value, type, 0,
                  type->kind == SPUR_KIND_SIGNED ? number >> 1 ^ -(number & 1) : number);
        return at;
    }
}

const char *packed_skip(const char *at)
{
    enum value_tag tag = (uint8_t)*at;
    if (tag != TAG_ARRAY && tag != TAG_STRUCT)
        return packed_decode_scalar(at, &(struct spur_value){0});
    uint32_t count;
    memcpy(&count, at + 1, sizeof count);
    for (at += 1 + sizeof count; count; count--)
        at = packed_skip(tag == TAG_STRUCT ? at + strlen(at) + 1 : at);
    return at;
}
