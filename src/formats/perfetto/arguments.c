/* Debug annotations, as fields. */
#include "formats/perfetto/reader.h"

#include "import/json_input.h"

enum {
    DEEPEST_ANNOTATION = 100 /* as for Protocol Buffers' own parsers */
};

struct packing {
    struct perfetto_reader *reader;
    const struct sequence *sequence;
    struct buffer *out;
    bool lacks_state;
};

static ALWAYS_INLINE struct literal look_up(struct packing *packing, unsigned kind, uint64_t id)
{
    const struct literal *text = sequence_find(packing->sequence, kind, id);
    packing->lacks_state |= !text;
    return text ? *text : TEXT("");
}

/* What is not JSON after all stays text. */
static NOINLINE void pack_json(struct packing *packing, struct literal text)
{
    struct import *import = packing->reader->import;
    size_t size = packing->out->size;
    char *copy = arena_zeroed(&import->draft.arena, 1, text.size + 2);
    packing->out->failed |= !copy;
    if (!copy || !text.size)
        return pack_text(packing->out, text);
    *(char *)mempcpy(copy, text.text, text.size) = '\n';
    const char *end = json_scan_value(&(struct json_input){.import = import}, copy, packing->out);
    if (end && json_pass_blanks(end) == copy + text.size + 1)
        return;
    packing->out->size = size;
    pack_text(packing->out, text);
}

static void pack_nested(struct packing *packing, struct message value, unsigned depth)
{
    struct buffer *out = packing->out;
    struct message keys = value;
    size_t opened = 0;
    uint32_t count = 0, kind = 0;
    *value.is_damaged |= depth == DEEPEST_ANNOTATION;
    FOR_FIELDS (field, value) {
        if (*value.is_damaged || field.number < NESTED_MEMBERS || field.number > NESTED_STRING ||
            (kind && (kind != field.number || !opened)))
            continue;
        if ((kind = field.number) == NESTED_SIGNED || kind == NESTED_BOOL) {
            pack_number(out, kind == NESTED_BOOL ? TAG_BOOL : TAG_I64,
                        kind == NESTED_BOOL ? field.value != 0 : field.value);
        } else if (kind == NESTED_DOUBLE) {
            pack_float(out, field_as_double(field.value));
        } else if (kind == NESTED_STRING) {
            pack_text(out, field.bytes);
        } else {
            opened =
                count++ ? opened : pack_open(out, kind == NESTED_MEMBERS ? TAG_STRUCT : TAG_ARRAY);
            struct field key = {0};
            while (kind == NESTED_MEMBERS && message_next(&keys, &key) && key.number != NESTED_KEYS)
                continue;
            if (kind == NESTED_MEMBERS)
                pack_name(out,
                          key.number == NESTED_KEYS && !*value.is_damaged ? key.bytes : TEXT(""));
            pack_nested(packing, message_in(value, field.bytes), depth + 1);
        }
    }
    if (opened)
        pack_close(out, opened, count);
    if (!kind)
        pack_null(out);
}

static ALWAYS_INLINE struct literal name_of(struct packing *packing, const struct field *field,
                                            struct literal name)
{
    return field->number == ANNOTATION_NAME ? field->bytes
           : field->number == ANNOTATION_NAME_ID
               ? look_up(packing, INTERNED_ANNOTATION_NAMES, field->value)
               : name;
}

/* Returns whether the field was a value. */
static ALWAYS_INLINE bool pack_scalar(struct packing *packing, struct message annotation,
                                      const struct field *field, unsigned depth)
{
    struct buffer *out = packing->out;
    switch (field->number) {
    case ANNOTATION_BOOL:
        return pack_number(out, TAG_BOOL, field->value != 0), true;
    case ANNOTATION_UNSIGNED:
        return pack_number(out, TAG_U64, field->value), true;
    case ANNOTATION_SIGNED:
        return pack_number(out, TAG_I64, field->value), true;
    case ANNOTATION_POINTER:
        return pack_number(out, TAG_X64, field->value), true;
    case ANNOTATION_DOUBLE:
        return pack_float(out, field_as_double(field->value)), true;
    case ANNOTATION_STRING:
        return pack_text(out, field->bytes), true;
    case ANNOTATION_STRING_ID:
        return pack_text(out, look_up(packing, INTERNED_STRINGS, field->value)), true;
    case ANNOTATION_JSON:
        return pack_json(packing, field->bytes), true;
    case ANNOTATION_NESTED:
        return pack_nested(packing, message_in(annotation, field->bytes), depth + 1), true;
    case ANNOTATION_PROTO:
        out->failed |= !import_omit(packing->reader->import, TEXT(TYPED_ARGUMENTS), 1);
        return pack_null(out), true;
    default:
        return false;
    }
}

/* Returns its name. */
static struct literal pack_annotation(struct packing *packing, struct literal bytes, unsigned depth)
{
    struct message annotation = message_of(bytes, &packing->reader->is_damaged);
    struct literal name = TEXT("");
    size_t opened = 0;
    uint32_t count = 0, kind = 0;
    *annotation.is_damaged |= depth == DEEPEST_ANNOTATION;
    FOR_FIELDS (field, annotation) {
        name = name_of(packing, &field, name);
        if (!kind && pack_scalar(packing, annotation, &field, depth))
            kind = field.number;
        if (LIKELY(field.number != ANNOTATION_MEMBERS && field.number != ANNOTATION_ELEMENTS) ||
            (kind && kind != field.number) || *annotation.is_damaged)
            continue;
        struct message item = message_in(annotation, field.bytes);
        bool is_member = (kind = field.number) == ANNOTATION_MEMBERS;
        opened = count++ ? opened : pack_open(packing->out, is_member ? TAG_STRUCT : TAG_ARRAY);
        if (is_member) {
            struct literal item_name = TEXT("");
            FOR_FIELDS (inner, item)
                item_name = name_of(packing, &inner, item_name);
            pack_name(packing->out, item_name);
        }
        pack_annotation(packing, field.bytes, depth + 1);
    }
    if (opened)
        pack_close(packing->out, opened, count);
    if (!kind)
        pack_null(packing->out);
    return name;
}

bool arguments_add(struct perfetto_reader *reader, const struct sequence *sequence,
                   struct literal annotation)
{
    struct packing packing = {reader, sequence, &reader->import->draft.fields.values, false};
    struct message rest = message_of(annotation, &reader->is_damaged);
    struct field name, value;
    /* Most are only an interned name and a number or a text. */
    bool is_plain = message_next_is(&rest, &name, ANNOTATION_NAME_ID, WIRE_VARINT) &&
                    (message_next_is(&rest, &value, ANNOTATION_STRING, WIRE_BYTES) ||
                     message_next_is(&rest, &value, ANNOTATION_SIGNED, WIRE_VARINT) ||
                     message_next_is(&rest, &value, ANNOTATION_UNSIGNED, WIRE_VARINT)) &&
                    rest.at == rest.end && pack_scalar(&packing, rest, &value, 0);
    trace_events_name_argument(&reader->events, is_plain
                                                    ? name_of(&packing, &name, TEXT(""))
                                                    : pack_annotation(&packing, annotation, 0));
    return !packing.lacks_state;
}
