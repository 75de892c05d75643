#include "formats/perfetto/annotations.h"

#include "base/quote.h"
#include "formats/perfetto/fields.h"
#include "formats/perfetto/protobuf.h"
#include "model/message.h"

enum {
    DEEPEST_ANNOTATION = 32, /* parsers refuse messages that nest 100 deep */
    SCALAR_ROOM = 3 * FIELD_ROOM,
    SPELLED_VALUES = 8,
};

/* All of it is encoded. */
struct argument {
    struct timeline *timeline;
    struct literal name;
    const struct spur_type *type;
    struct literal
        *spelled; /* NULL, or of an enumeration the whole annotation for each small value */
};

struct argument_list {
    uint32_t count;
    struct argument items[];
};

/* Returns NULL for a value that is no plain number. */
static ALWAYS_INLINE char *put_number(char *out, const struct spur_value *value)
{
    if (UNLIKELY(value->type->labels))
        return NULL;
    if (value->kind == SPUR_KIND_UNSIGNED)
        return put_number_field(
            out, value->type->base == 16 ? ANNOTATION_POINTER : ANNOTATION_UNSIGNED, value->as.u64);
    if (value->kind == SPUR_KIND_SIGNED)
        return put_number_field(out, ANNOTATION_SIGNED, value->as.u64);
    if (value->kind == SPUR_KIND_FLOAT)
        return put_double_field(out, ANNOTATION_DOUBLE, value->as.f64);
    return value->kind == SPUR_KIND_BOOL ? put_number_field(out, ANNOTATION_BOOL, value->as.u64)
                                         : NULL;
}

static char *put_string(struct buffer *buffer, char *out, const struct spur_value *value)
{
    if (!(out = output_room(buffer, out, text_room(value->count) + SCALAR_ROOM)))
        return NULL;
    char *body = open_message(out, ANNOTATION_STRING);
    size_t plain =
        value->count ? copy_plain_text(body, value->as.text, value->count, QUOTE_JSON) : 0;
    if (UNLIKELY(plain < value->count))
        plain += utf8_repair(body + plain, value->as.text + plain, value->count - plain);
    return close_message(body, body + plain);
}

/* As "FAIL (2)". */
static void spell_labelled(struct buffer *buffer, const struct spur_value *value)
{
    const struct labels *labels = value->type->labels;
    uint32_t first = value_find_label(value, 0);
    for (uint32_t i = first; i < labels->count; i = value_find_label(value, i + 1)) {
        size_t size = strlen(labels->items[i].name);
        buffer_append(buffer, "|", i != first);
        if (buffer_reserve(buffer, 3 * size))
            buffer->size += utf8_repair(buffer->data + buffer->size, labels->items[i].name, size);
    }
    bool has_label = first < labels->count;
    buffer_append(buffer, " (", has_label ? 2 : 0);
    value_put_text(buffer, value);
    buffer_append(buffer, ")", has_label);
}

/* For what has no field of its own: labels, blobs, wide integers, and null, [] and {}. */
static char *put_spelled(struct timeline *timeline, struct buffer *buffer, char *out,
                         const struct spur_value *value)
{
    bool is_json = value->kind == SPUR_KIND_NULL || value->kind >= SPUR_KIND_STRUCT;
    output_finish(buffer, open_message(out, is_json ? ANNOTATION_JSON : ANNOTATION_STRING));
    size_t body = buffer->size;
    if (value->kind == SPUR_KIND_WIDE_INTEGER && !timeline->has_spelled_integers)
        timeline->has_spelled_integers = true;
    if (!is_json && value->type->labels)
        spell_labelled(buffer, value);
    else
        value_put_text(buffer, value);
    if (!buffer_reserve(buffer, SCALAR_ROOM))
        return NULL;
    return close_message(buffer->data + body, buffer->data + buffer->size);
}

static char *put_other(struct timeline *timeline, struct buffer *buffer, char *out,
                       const struct spur_value *value, unsigned depth);

/* Ends the annotation whose body has begun, and which has SCALAR_ROOM at `out`. */
static ALWAYS_INLINE char *close_with_value(struct timeline *timeline, struct buffer *buffer,
                                            char *body, char *out, const struct spur_value *value,
                                            unsigned depth)
{
    char *end = put_number(out, value);
    if (LIKELY(end))
        return close_message(body, end);
    size_t body_at = (size_t)(body - buffer->data);
    if (!(end = put_other(timeline, buffer, out, value, depth)) ||
        !(end = output_room(buffer, end, VARINT_ROOM)))
        return NULL;
    return close_message(buffer->data + body_at, end);
}

static char *put_other(struct timeline *timeline, struct buffer *buffer, char *out,
                       const struct spur_value *value, unsigned depth)
{
    char *end;
    if (value->kind == SPUR_KIND_VARIANT && (end = put_number(out, value = value_chosen(value))))
        return end;
    if (value->kind == SPUR_KIND_STRING)
        return put_string(buffer, out, value);
    if (value->kind < SPUR_KIND_STRUCT || !value->count || depth == DEEPEST_ANNOTATION)
        return put_spelled(timeline, buffer, out, value);
    for (uint32_t i = 0; i < value->count && out; i++) {
        const char *name = value->kind == SPUR_KIND_STRUCT ? value->type->members[i].name : NULL;
        size_t size = name ? strlen(name) : 0;
        if (!(out = output_room(buffer, out, text_room(size) + SCALAR_ROOM)))
            return NULL;
        char *body =
            name ? open_message(out, ANNOTATION_MEMBERS) : open_message(out, ANNOTATION_ELEMENTS);
        out = name ? put_text_field(body, ANNOTATION_NAME, name, size) : body;
        out = close_with_value(timeline, buffer, body, out, &value->as.items[i], depth + 1);
    }
    return out;
}

/* NULL without memory. */
static ALWAYS_INLINE char *put_argument(struct buffer *buffer, char *out,
                                        const struct argument *argument,
                                        const struct spur_value *value)
{
    if (UNLIKELY(argument->spelled) && value->type == argument->type &&
        value->kind != SPUR_KIND_NULL && value->as.u64 < SPELLED_VALUES) {
        struct literal whole = argument->spelled[value->as.u64];
        return (out = output_room(buffer, out, whole.size)) ? put_literal(out, whole) : NULL;
    }
    if (!(out = output_room(buffer, out, argument->name.size + SCALAR_ROOM)))
        return NULL;
    char *body = open_message(out, EVENT_ANNOTATIONS);
    return close_with_value(argument->timeline, buffer, body, put_literal(body, argument->name),
                            value, 0);
}

void annotations_put(struct buffer *buffer, const void *compiled,
                     const struct spur_value *const *values)
{
    const struct argument_list *list = compiled;
    char *out = buffer->data ? buffer->data + buffer->size : output_start(buffer);
    for (uint32_t i = 0; i < list->count && out; i++)
        out = put_argument(buffer, out, &list->items[i], values[i]);
    output_finish(buffer, out);
}

static bool spell_ahead(struct argument *argument, struct arena *arena)
{
    struct literal *spelled = ARENA_ARRAY(arena, struct literal, SPELLED_VALUES);
    struct buffer text = {0};
    bool sound = spelled;
    for (uint64_t number = 0; sound && number < SPELLED_VALUES; number++) {
        struct spur_value value = {argument->type->kind, 0, argument->type, {number}};
        char *out = output_start(&text);
        output_finish(&text, out ? put_argument(&text, out, argument, &value) : NULL);
        spelled[number] = literal_take(&text, arena);
        sound = spelled[number].text;
    }
    buffer_free(&text);
    argument->spelled = spelled;
    return sound;
}

const void *annotations_compile(struct timeline *timeline, const struct member *members,
                                uint32_t count, struct arena *arena)
{
    struct argument_list *list = arena_take(arena, sizeof *list + count * sizeof *list->items);
    for (uint32_t i = 0; list && i < count; i++) {
        const char *name = members[i].name;
        const struct spur_type *type = members[i].type;
        size_t size = strlen(name);
        uintptr_t id = (uintptr_t)table_get(&timeline->argument_ids, name, size);
        char *text = arena_take(arena, text_room(id ? 0 : size));
        if (!text)
            return NULL;
        char *end = id ? put_number_field(text, ANNOTATION_NAME_ID, id)
                       : put_text_field(text, ANNOTATION_NAME, name, size);
        list->items[i] = (struct argument){timeline, {text, (size_t)(end - text)}, type, NULL};
        if (type->labels)
            timeline->has_spelled_labels = true;
        if (type->labels && (type->kind == SPUR_KIND_UNSIGNED || type->kind == SPUR_KIND_SIGNED) &&
            !spell_ahead(&list->items[i], arena))
            return NULL;
    }
    if (list)
        list->count = count;
    return list;
}
