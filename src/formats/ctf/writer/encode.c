#include "formats/ctf/writer/encode.h"

#include "base/bits.h"
#include "base/output.h"

/* Doubles hold every integer up to this. */
#define EXACT_IN_DOUBLE (INT64_C(1) << 53)

static ALWAYS_INLINE char *put_word(char *out, uint64_t word, size_t size_bytes)
{
    store_le64(out, word);
    return out + size_bytes;
}

static void note_odd_end(struct encoder *encoder, const char *end, unsigned size_bits)
{
    encoder->odd_end = (size_t)(end - encoder->out.data);
    encoder->spare_bits = -size_bits % 8;
}

static char *put_number(char *out, const struct spur_value *value)
{
    struct spur_value number = *value;
    bool is_integer = value->kind == SPUR_KIND_SIGNED ||
                      (value->kind == SPUR_KIND_UNSIGNED && value->as.i64 >= 0);
    if (is_integer && value->as.i64 >= -EXACT_IN_DOUBLE && value->as.i64 <= EXACT_IN_DOUBLE)
        number.as.f64 = (double)value->as.i64;
    else if (value->kind != SPUR_KIND_FLOAT)
        return NULL;
    return put_word(out, number.as.u64, 8);
}

static char *put_single(char *out, double number)
{
    float single = (float)number;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    return put_word(out, bits, sizeof bits);
}

static char *put_wide(struct encoder *encoder, char *out, const struct layout *layout,
                      const struct spur_value *value)
{
    unsigned size_bits = layout->type.shown.size_bits, size = layout->size_bytes;
    uint8_t fill = value->as.bytes[value->count - 1] & 0x80 ? 0xFF : 0;
    for (uint32_t i = size; i < value->count; i++)
        if (value->as.bytes[i] != fill)
            return NULL;
    bool is_signed = layout->type.shown.kind == SPUR_KIND_SIGNED;
    if ((is_signed && size < value->count && (value->as.bytes[size - 1] ^ fill) & 0x80) ||
        !(out = output_room(&encoder->out, out, size)))
        return NULL;
    memset(out, fill, size);
    memcpy(out, value->as.bytes, MIN(value->count, size));
    out[size - 1] = (char)(out[size - 1] & 0xFF >> -size_bits % 8);
    note_odd_end(encoder, out + size, size_bits);
    return out + size;
}

static COLD char *put_without_zeros(struct encoder *encoder, char *out,
                                    const struct spur_value *text)
{
    encoder->changed_text = true;
    if (!(out = output_room(&encoder->out, out, 3 * (size_t)text->count + 1)))
        return NULL;
    for (uint32_t i = 0; i < text->count; i++)
        if (text->as.text[i])
            *out++ = text->as.text[i];
        else
            out += utf8_encode(out, REPLACEMENT_CHARACTER);
    return put_word(out, 0, 1);
}

static ALWAYS_INLINE char *put_string(struct encoder *encoder, char *out,
                                      const struct spur_value *text)
{
    if (UNLIKELY(find_zero(text->as.bytes, text->count) < text->count))
        return put_without_zeros(encoder, out, text);
    if (!(out = output_room(&encoder->out, out, (size_t)text->count + 1)))
        return NULL;
    return put_word(put_literal(out, (struct literal){text->as.text, text->count}), 0, 1);
}

static char *put_length(char *out, const struct layout *layout, uint32_t count)
{
    if (layout->type.length == LENGTH_INLINE)
        return put_word(out, count, 4);
    return layout->type.source_slot != CTF_NO_SLOT || layout->type.length == count ? out : NULL;
}

static char *put_any(struct encoder *encoder, char *out, const struct layout *layout,
                     const struct spur_value *value);

static ALWAYS_INLINE char *put_value(struct encoder *encoder, char *out,
                                     const struct layout *layout, const struct spur_value *value)
{
    if (UNLIKELY(!(out = output_room(&encoder->out, out, 8))))
        return NULL;
    if (LIKELY(value->kind == layout->kind && !layout->chosen)) {
        if (layout->store == STORE_WORD)
            return put_word(out, value->as.u64, layout->size_bytes);
        if (layout->store == STORE_STRING)
            return put_string(encoder, out, value);
    }
    return put_any(encoder, out, layout, value);
}

static char *put_members(struct encoder *encoder, char *out, const struct layout *layout,
                         const struct spur_value *values)
{
    /* Readers step to a whole byte at the start of a structure or array, even an empty one. */
    encoder->spare_bits = 0;
    for (uint32_t i = 0; i < layout->type.member_count && out; i++) {
        const struct layout *member = layout_member(layout, i);
        out = put_value(encoder, out, member, &values[member->item]);
    }
    return out;
}

static char *put_struct(struct encoder *encoder, char *out, const struct layout *layout,
                        const struct spur_value *value)
{
    if (value->count != layout->item_count)
        return NULL;
    for (uint32_t i = 0; layout->checks_names && i < layout->type.member_count; i++) {
        const struct layout *member = layout_member(layout, i);
        if (member->item_name &&
            strcmp(member->item_name, value->type->members[member->item].name) != 0)
            return NULL;
    }
    return put_members(encoder, out, layout, value->as.items);
}

static char *put_sized(struct encoder *encoder, char *out, const struct layout *layout,
                       const struct spur_value *value)
{
    if (layout->type.align_bits >= 8)
        encoder->spare_bits = 0;
    out = put_length(out, layout, value->count);
    if (out && layout->store == STORE_BLOB) {
        out = output_room(&encoder->out, out, value->count);
        return out && value->count ? mempcpy(out, value->as.bytes, value->count) : out;
    }
    for (uint32_t i = 0; i < value->count && out; i++)
        out = put_value(encoder, out, layout_member(layout, 0), &value->as.items[i]);
    return out;
}

static char *put_any(struct encoder *encoder, char *out, const struct layout *layout,
                     const struct spur_value *value)
{
    if (layout->chosen) {
        while (value->type != layout->chosen && value->kind == SPUR_KIND_VARIANT)
            value = value->as.items;
        if (value->type != layout->chosen)
            return NULL;
    }
    if (layout->store == STORE_NUMBER)
        return put_number(out, value);
    if (value->kind != layout->kind) {
        if (layout->store == STORE_INTEGER && value->kind == SPUR_KIND_UNSIGNED &&
            value->as.i64 >= 0)
            return put_word(out, value->as.u64, 8);
        return layout->type.layout == CTF_OPTIONAL && value->kind == SPUR_KIND_NULL ? out : NULL;
    }
    switch (layout->store) {
    case STORE_WORD:
    case STORE_INTEGER:
        return put_word(out, value->as.u64, layout->size_bytes);
    case STORE_ODD_WORD:
        note_odd_end(encoder, out + layout->size_bytes, layout->type.shown.size_bits);
        return put_word(out, value->as.u64 & bit_mask(layout->type.shown.size_bits),
                        layout->size_bytes);
    case STORE_SINGLE:
        return type_is_single(value->type) ? put_single(out, value->as.f64) : NULL;
    case STORE_WIDE:
        return put_wide(encoder, out, layout, value);
    case STORE_STRING:
        return put_string(encoder, out, value);
    case STORE_COUNT:
        return put_word(out, value->count, layout->size_bytes);
    case STORE_BLOB:
    case STORE_ARRAY:
        return put_sized(encoder, out, layout, value);
    case STORE_STRUCT:
        return put_struct(encoder, out, layout, value);
    case STORE_VARIANT:
        return put_value(encoder, out, layout_member(layout, value_option(value)), value->as.items);
    case STORE_NOTHING:
    case STORE_MISSING:
        return put_word(out, 0, layout->size_bytes);
    default:
        return NULL;
    }
}

bool encode_value(struct encoder *encoder, const struct layout *layout,
                  const struct spur_value *value)
{
    char *out = output_start(&encoder->out);
    return out && output_finish(&encoder->out, put_value(encoder, out, layout, value));
}

bool encode_scope(struct encoder *encoder, const struct layout *scope,
                  const struct spur_value *values)
{
    if (!scope)
        return true;
    struct buffer *buffer = &encoder->out;
    char *out = buffer->data ? buffer->data + buffer->size : output_start(buffer);
    return out && output_finish(buffer, put_members(encoder, out, scope, values));
}
