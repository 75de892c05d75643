#include "model/json_value.h"

#include <math.h>

#include "base/digits.h"
#include "base/quote.h"
#include "base/table.h"

static struct literal quote(const char *text, struct arena *arena)
{
    struct buffer draft = {0};
    buffer_put_quoted(&draft, text, QUOTE_JSON);
    struct literal literal = literal_take(&draft, arena);
    buffer_free(&draft);
    return literal;
}

/* Of a type that allows anything. */
static const struct json_shape any_shape;

static bool compile_shape(const struct spur_type *type, struct arena *arena,
                          const struct json_shape **out)
{
    *out = type->flavor == FLAVOR_ANY ? &any_shape : NULL;
    if (type->kind == SPUR_KIND_STRUCT)
        return (*out = json_compile_object(type->members, type->member_count, arena)) != NULL;
    if (!type->member_count && !type->labels)
        return true;
    uint32_t label_count = type->labels ? type->labels->count : 0;
    struct json_shape *shape = ARENA_NEW(arena, struct json_shape);
    struct json_member *members = ARENA_ARRAY(arena, struct json_member, type->member_count);
    struct literal *labels = ARENA_ARRAY(arena, struct literal, label_count);
    if (!shape || !members || !labels)
        return false;
    *shape = (struct json_shape){members, type->member_count, {0}, labels};
    for (uint32_t i = 0; i < type->member_count; i++)
        if (!compile_shape(type->members[i].type, arena, &members[i].shape))
            return false;
    for (uint32_t i = 0; i < label_count; i++)
        if (!(labels[i] = quote(type->labels->items[i].name, arena)).text)
            return false;
    *out = shape;
    return true;
}

/* For each member, the next one of the same name; and whether an earlier one has that name. */
struct namesake {
    const struct namesake *next;
    bool is_repeat;
};

static struct namesake *find_namesakes(const struct member *members, uint32_t count,
                                       struct table *latest)
{
    struct namesake *namesakes = ARENA_ARRAY(&latest->keys, struct namesake, count);
    for (uint32_t i = 0; namesakes && i < count; i++) {
        void **slot = table_slot(latest, members[i].name, strlen(members[i].name));
        if (!slot)
            return NULL;
        if (*slot)
            ((struct namesake *)*slot)->next = &namesakes[i];
        namesakes[i].is_repeat = *slot != NULL;
        *slot = &namesakes[i];
    }
    return namesakes;
}

const struct json_shape *json_compile_object(const struct member *members, uint32_t count,
                                             struct arena *arena)
{
    struct table latest = {0};
    struct buffer draft = {0};
    const struct namesake *namesakes = find_namesakes(members, count, &latest);
    struct json_shape *shape = ARENA_NEW(arena, struct json_shape);
    struct json_member *compiled = ARENA_ARRAY(arena, struct json_member, count), *next = compiled;
    bool sound = namesakes && shape && compiled;
    buffer_puts(&draft, "{");
    for (uint32_t i = 0; sound && i < count; i++) {
        if (namesakes[i].is_repeat)
            continue;
        buffer_puts(&draft, i ? "," : "");
        buffer_put_quoted(&draft, members[i].name, QUOTE_JSON);
        buffer_puts(&draft, namesakes[i].next ? ":[" : ":");
        for (const struct namesake *same = &namesakes[i]; sound && same;
             same = same->next, next++) {
            next->before = literal_take(&draft, arena);
            next->value = (uint32_t)(same - namesakes);
            sound =
                next->before.text && compile_shape(members[next->value].type, arena, &next->shape);
            buffer_puts(&draft, same->next ? "," : namesakes[i].next ? "]" : "");
        }
    }
    buffer_puts(&draft, "}");
    if (sound)
        *shape = (struct json_shape){compiled, count, literal_take(&draft, arena), NULL};
    buffer_free(&draft);
    table_free(&latest);
    return sound && shape->closing.text ? shape : NULL;
}

static char *put_float(char *out, const struct spur_value *value)
{
    double number = value->as.f64;
    if (isfinite(number))
        return put_float_shortest(out, number, type_is_single(value->type));
    return isnan(number) ? PUT(out, "\"NaN\"")
           : number > 0  ? PUT(out, "\"Infinity\"")
                         : PUT(out, "\"-Infinity\"");
}

static char *put_formless(struct buffer *buffer, char *out, const struct spur_value *value);

/* These need NUMBER_ROOM on entry, and leave room for a few more bytes. */
static ALWAYS_INLINE char *put_scalar(struct buffer *buffer, char *out,
                                      const struct spur_value *value)
{
    if (value->kind == SPUR_KIND_UNSIGNED)
        return put_unsigned(out, value->as.u64);
    if (value->kind == SPUR_KIND_SIGNED)
        return put_signed(out, value->as.i64);
    if (!(out = output_room(buffer, out, quoted_room(value->count) + NUMBER_ROOM)))
        return NULL;
    switch (value->kind) {
    case SPUR_KIND_STRING:
        return put_quoted(out, value->as.text, value->count, QUOTE_JSON);
    case SPUR_KIND_FLOAT:
        return put_float(out, value);
    case SPUR_KIND_BOOL:
        return value->as.u64 ? PUT(out, "true") : PUT(out, "false");
    case SPUR_KIND_WIDE_INTEGER:
        return put_wide_decimal(out, value->as.bytes, value->count);
    case SPUR_KIND_BLOB:
        out = PUT(out, "\"0x");
        for (uint32_t i = 0; i < value->count; i++)
            out = put_hex_byte(out, value->as.bytes[i]);
        return PUT(out, "\"");
    case SPUR_KIND_NULL:
        return PUT(out, "null");
    default:
        return put_formless(buffer, out, value);
    }
}

static char *put_labelled(struct buffer *buffer, char *out, const struct json_shape *shape,
                          const struct spur_value *value)
{
    if (!(out = put_scalar(buffer, PUT(out, "{\"value\":"), value)))
        return NULL;
    out = PUT(out, ",\"labels\":[");
    uint32_t count = value->type->labels->count, first = value_find_label(value, 0);
    for (uint32_t i = first; i < count; i = value_find_label(value, i + 1)) {
        if (!(out = output_room(buffer, out, shape->labels[i].size + NUMBER_ROOM)))
            return NULL;
        out = put_literal(i == first ? out : PUT(out, ","), shape->labels[i]);
    }
    return PUT(out, "]}");
}

static char *put_shaped(struct buffer *buffer, char *out, const struct json_shape *shape,
                        const struct spur_value *value);

static ALWAYS_INLINE char *put_value(struct buffer *buffer, char *out,
                                     const struct json_shape *shape, const struct spur_value *value)
{
    return shape ? put_shaped(buffer, out, shape, value) : put_scalar(buffer, out, value);
}

static char *put_array(struct buffer *buffer, char *out, const struct json_shape *element,
                       const struct spur_value *array)
{
    out = PUT(out, "[");
    for (uint32_t i = 0; i < array->count && out; i++)
        if ((out = output_room(buffer, out, NUMBER_ROOM)))
            out = put_value(buffer, i ? PUT(out, ",") : out, element, &array->as.items[i]);
    out = out ? output_room(buffer, out, NUMBER_ROOM) : NULL;
    return out ? PUT(out, "]") : NULL;
}

static char *put_shaped(struct buffer *buffer, char *out, const struct json_shape *shape,
                        const struct spur_value *value)
{
    if (shape == &any_shape)
        return value->type->labels ? put_formless(buffer, out, value)
                                   : put_scalar(buffer, out, value);
    switch (value->kind) {
    case SPUR_KIND_STRUCT:
        return json_put_object(buffer, out, shape, value->as.items);
    case SPUR_KIND_ARRAY:
        return put_array(buffer, out, shape->members->shape, value);
    case SPUR_KIND_VARIANT:
        return put_value(buffer, out, shape->members[value_option(value)].shape, value->as.items);
    case SPUR_KIND_NULL:
        return PUT(out, "null");
    default:
        return put_labelled(buffer, out, shape, value);
    }
}

/* An array, a structure or an enumeration where the type allowed anything. */
static char *put_formless(struct buffer *buffer, char *out, const struct spur_value *value)
{
    if (value->kind == SPUR_KIND_ARRAY)
        return put_array(buffer, out, &any_shape, value);
    struct arena arena = {0};
    const struct json_shape *shape = NULL;
    if (value->kind == SPUR_KIND_STRUCT)
        shape = json_compile_object(value->type->members, value->count, &arena);
    else
        compile_shape(value->type, &arena, &shape);
    out = shape ? put_shaped(buffer, out, shape, value) : NULL;
    arena_free(&arena);
    return out;
}

char *json_put_object(struct buffer *buffer, char *out, const struct json_shape *shape,
                      const struct spur_value *values)
{
    const struct json_member *end = shape->members + shape->member_count;
    for (const struct json_member *member = shape->members; member < end && out; member++)
        if ((out = output_room(buffer, out, member->before.size + NUMBER_ROOM)))
            out = put_value(buffer, put_literal(out, member->before), member->shape,
                            &values[member->value]);
    out = out ? output_room(buffer, out, shape->closing.size + NUMBER_ROOM) : NULL;
    return out ? put_literal(out, shape->closing) : NULL;
}

void json_append_value(struct buffer *buffer, const struct json_shape *shape,
                       const struct spur_value *value)
{
    if (buffer_reserve(buffer, NUMBER_ROOM + COPY_BYTES) &&
        !output_finish(buffer, put_value(buffer, buffer->data + buffer->size, shape, value)))
        buffer->failed = true;
}
