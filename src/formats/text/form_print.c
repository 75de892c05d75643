#include "formats/text/form.h"

#include <inttypes.h>
#include <math.h>

static unsigned bit_of(const struct spur_value *value, unsigned index)
{
    if (value->kind != SPUR_KIND_WIDE_INTEGER)
        return index < 64 ? value->as.u64 >> index & 1 : 0;
    return value->as.bytes[MIN(index / 8, value->count - 1)] >>
               (index / 8 < value->count ? index % 8 : 7) &
           1;
}

/* A negative number shows as its two's complement, cut to its width in whole digits. */
static char *put_in_base(char *out, const struct spur_value *value, unsigned size_bits)
{
    unsigned base = value->type->base, digit_bits = (unsigned)__builtin_ctz(base);
    out = base == 16 ? PUT(out, "0x") : base == 8 ? PUT(out, "0") : PUT(out, "0b");
    bool started = base == 2;
    for (unsigned digit = (size_bits + digit_bits - 1) / digit_bits; digit-- > 0;) {
        unsigned number = 0;
        for (unsigned bit = 0; bit < digit_bits; bit++)
            number |= bit_of(value, digit * digit_bits + bit) << bit;
        started |= number || digit == 0;
        *out = "0123456789ABCDEF"[number];
        out += started;
    }
    return out;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static char *put_flags(struct buffer *buffer, char *out, const struct form *form,
                       const struct spur_value *value)
{
    const struct labels *labels = value->type->labels;
    VECTOR(const char *) names = {0};
    for (uint32_t i = value_find_label(value, 0); i < labels->count;
         i = value_find_label(value, i + 1))
        buffer->failed |= !VECTOR_PUSH(&names, labels->items[i].name);
    VECTOR_SORT(&names, compare_names);
    output_finish(buffer, out);
    for (size_t i = 0; i < names.count; i++) {
        buffer_puts(buffer, i ? ", " : " { ");
        buffer_put_quoted(buffer, names.items[i], form->quoting);
    }
    buffer_puts(buffer, names.count ? " }" : "");
    VECTOR_FREE(&names);
    return buffer->failed ? NULL : output_start(buffer);
}

NOINLINE char *form_put_other(struct buffer *buffer, char *out, const struct form *form,
                              const struct spur_value *value)
{
    bool is_wide = value->kind == SPUR_KIND_WIDE_INTEGER;
    out = output_room(buffer, out, (size_t)value->count * (is_wide ? 8 : 3) + NUMBER_ROOM);
    if (!out)
        return NULL;
    if (value->kind == SPUR_KIND_NULL)
        return PUT(out, "<none>");
    if (value->kind == SPUR_KIND_BOOL)
        return value->as.u64 ? PUT(out, "true") : PUT(out, "false");
    if (value->kind == SPUR_KIND_BLOB) {
        out = PUT(out, "{ ");
        for (uint32_t i = 0; i < value->count; i++)
            out = PUT(put_hex_byte(out, value->as.bytes[i]), " ");
        return PUT(out, "}");
    }
    if (is_wide && value->type->base == 10)
        return put_wide_decimal(out, value->as.bytes, value->count);
    /* A variable-length integer that outgrew its type's 64 bits has only its own size to go by. */
    unsigned size_bits = value->type->size_bits;
    if (is_wide && size_bits <= 64)
        size_bits = value->count * 8;
    if (value->type->base == 16 && !is_wide)
        out = put_hex(PUT(out, "0x"), value->as.u64 & bit_mask((size_bits + 3) & ~3u));
    else
        out = put_in_base(out, value, size_bits);
    return value->type->flavor == FLAVOR_BIT_MAP ? put_flags(buffer, out, form, value) : out;
}

static ALWAYS_INLINE char *put_with_room(struct buffer *buffer, char *out, struct literal literal)
{
    out = output_room(buffer, out, literal.size + sizeof "{ , }");
    return out ? put_literal(out, literal) : NULL;
}

NOINLINE char *form_put_labels(struct buffer *buffer, char *out, const struct literal *quoted,
                               const struct spur_value *value)
{
    const struct labels *labels = value->type->labels;
    uint32_t found = value_find_label(value, 0);
    if (labels->sorted || found == labels->count ||
        value_find_label(value, found + 1) == labels->count)
        return put_with_room(buffer, out, quoted[found]);
    out = PUT(out, "{ ");
    while ((out = put_with_room(buffer, out, quoted[found]))) {
        found = value_find_label(value, found + 1);
        if (found == labels->count)
            return PUT(out, " }");
        out = PUT(out, ", ");
    }
    return NULL;
}

static NOINLINE char *put_array(struct buffer *buffer, char *out, const struct form *element,
                                const struct spur_value *array)
{
    const struct spur_value *items = array->as.items;
    const uint32_t count = array->count;
    const bool has_names = element->has_names;
    const enum form_style style = element->color ? FORM_OTHER : element->steps->style;
    out = PUT(out, "[ ");
    for (uint32_t i = 0; i < count; i++) {
        if (!(out = output_room(buffer, out, 2 * NUMBER_ROOM)))
            return NULL;
        if (has_names)
            out = put_index(out, i);
        if (style == FORM_UNSIGNED && items[i].kind == SPUR_KIND_UNSIGNED)
            out = put_unsigned(out, items[i].as.u64);
        else if (style == FORM_SIGNED && items[i].kind == SPUR_KIND_SIGNED)
            out = put_signed(out, items[i].as.i64);
        else if (!(out = form_print(buffer, out, element, &items[i])))
            return NULL;
        out = PUT(out, ", ");
    }
    return count ? PUT(out - 2, " ]") : PUT(out, "]");
}

static COLD char *put_complex(struct buffer *buffer, char *out, const struct spur_value *parts)
{
    if (!(out = output_room(buffer, out, 3 * NUMBER_ROOM)))
        return NULL;
    out = put_float_g(out, parts[0].as.f64);
    out = signbit(parts[1].as.f64) ? PUT(out, "-") : PUT(out, "+");
    return PUT(put_float_g(out, fabs(parts[1].as.f64)), "i");
}

static NOINLINE char *put_variant(struct buffer *buffer, char *out, const struct form *options,
                                  const struct spur_value *value)
{
    /* Optionals around one that is absent show as absent too. */
    const struct spur_value *inner = value;
    while (inner->type->flavor == FLAVOR_OPTIONAL && inner->kind != SPUR_KIND_NULL)
        inner = inner->as.items;
    if (inner->kind == SPUR_KIND_NULL)
        return options->color ? PUT(out, COLOR_BOLD "<none>" COLOR_RESET) : PUT(out, "<none>");
    out = form_print(buffer, PUT(out, "{ "), &options[value_option(value)], value->as.items);
    return out ? PUT(out, " }") : NULL;
}

static char *put_any(struct buffer *buffer, char *out, const struct form *form,
                     const struct spur_value *value);

static char *put_any_items(struct buffer *buffer, char *out, const struct form *form,
                           const struct spur_value *parent)
{
    bool is_array = parent->kind == SPUR_KIND_ARRAY;
    out = is_array ? PUT(out, "[") : PUT(out, "{");
    for (uint32_t i = 0; i < parent->count; i++) {
        out = i ? PUT(out, ", ") : PUT(out, " ");
        if (form->has_names && is_array) {
            out = put_index(out, i);
        } else if (form->has_names) {
            output_finish(buffer, out);
            buffer_put_printable(buffer, parent->type->members[i].name);
            buffer_puts(buffer, " = ");
            out = buffer->failed ? NULL : output_start(buffer);
        }
        if (!out || !(out = put_any(buffer, out, form, &parent->as.items[i])) ||
            !(out = output_room(buffer, out, NUMBER_ROOM)))
            return NULL;
    }
    return is_array ? PUT(out, " ]") : PUT(out, " }");
}

static COLD char *put_any_enumeration(struct buffer *buffer, char *out, const struct form *form,
                                      const struct spur_value *value)
{
    size_t count = 0;
    output_finish(buffer, out);
    for (const char *label; (label = spur_value_label(value, count)); count++) {
        buffer_puts(buffer, count ? ", " : "( ");
        buffer_put_quoted(buffer, label, form->quoting);
    }
    buffer_puts(buffer, count ? " : container = " : "( <unknown> : container = ");
    buffer_printf(buffer, value->kind == SPUR_KIND_SIGNED ? "%" PRId64 " )" : "%" PRIu64 " )",
                  value->as.u64);
    return buffer->failed ? NULL : output_start(buffer);
}

static char *put_any(struct buffer *buffer, char *out, const struct form *form,
                     const struct spur_value *value)
{
    if ((value->kind == SPUR_KIND_SIGNED || value->kind == SPUR_KIND_UNSIGNED) &&
        value->type->labels)
        return put_any_enumeration(buffer, out, form, value);
    size_t size = value->kind == SPUR_KIND_STRING ? value->count : 0;
    if (!(out = output_room(buffer, out, quoted_room(size) + NUMBER_ROOM)))
        return NULL;
    switch (value->kind) {
    case SPUR_KIND_NULL:
        return PUT(out, "<none>");
    case SPUR_KIND_UNSIGNED:
        return put_unsigned(out, value->as.u64);
    case SPUR_KIND_SIGNED:
        return put_signed(out, value->as.i64);
    case SPUR_KIND_FLOAT:
        return put_float_g(out, value->as.f64);
    case SPUR_KIND_STRING:
        return put_quoted(out, value->as.text, size, form->quoting);
    case SPUR_KIND_STRUCT:
    case SPUR_KIND_ARRAY:
        return put_any_items(buffer, out, form, value);
    default:
        return form_put_other(buffer, out, form, value);
    }
}

/* Takes back the opening bracket, and leaves out the steps and text up to the closing one. */
static COLD char *put_absent_enumeration(char *out, const struct form *form,
                                         const struct form_step **step)
{
    size_t closing_size = strlen(form->color ? COLOR_RESET " )" : " )");
    const struct form_step *number = *step + 1;
    while (number->style == FORM_MORE_TEXT)
        number++;
    *step = number + 1;
    return mempcpy(PUT(out - strlen("( "), "<none>"), (*step)->text + closing_size,
                   (*step)->text_size - closing_size);
}

/* It leaves room for a few more bytes after its text. */
char *form_print(struct buffer *buffer, char *out, const struct form *form,
                 const struct spur_value *values)
{
    static const void *const styles[] = {
        [FORM_END] = &&end,
        [FORM_MORE_TEXT] = &&more_text,
        [FORM_UNSIGNED] = &&unsigned_number,
        [FORM_SIGNED] = &&signed_number,
        [FORM_HEX] = &&hex,
        [FORM_FLOAT] = &&floating,
        [FORM_STRING] = &&string,
        [FORM_ENUMERATION] = &&enumeration,
        [FORM_STRUCT] = &&structure,
        [FORM_ARRAY] = &&array,
        [FORM_COMPLEX] = &&complex_number,
        [FORM_VARIANT] = &&variant,
        [FORM_ANY] = &&any,
        [FORM_OTHER] = &&other,
    };
    const struct form_step *step = form->steps - 1;

#define NEXT_STEP()                                 \
    do {                                            \
        step++;                                     \
        memcpy(out, step->text, sizeof step->text); \
        out += step->text_size;                     \
        goto *styles[step->style];                  \
    } while (0)
#define VALUE ((const struct spur_value *)((const char *)values + step->value_offset))

renew_room:
    if (UNLIKELY(!out || !(out = output_room(buffer, out, form->room))))
        return NULL;
more_text:
    NEXT_STEP();
end:
    return out;
unsigned_number:
    if (UNLIKELY(VALUE->kind != SPUR_KIND_UNSIGNED))
        goto other;
    out = put_unsigned(out, VALUE->as.u64);
    NEXT_STEP();
signed_number:
    if (UNLIKELY(VALUE->kind != SPUR_KIND_SIGNED))
        goto other;
    out = put_signed(out, VALUE->as.i64);
    NEXT_STEP();
hex:
    if (UNLIKELY(VALUE->kind != SPUR_KIND_UNSIGNED))
        goto other;
    out = put_hex(PUT(out, "0x"), VALUE->as.u64);
    NEXT_STEP();
floating:
    if (UNLIKELY(VALUE->kind == SPUR_KIND_NULL))
        goto other;
    out = put_float_g(out, VALUE->as.f64);
    NEXT_STEP();
string:
    if (UNLIKELY(VALUE->kind == SPUR_KIND_NULL))
        goto other;
    if (UNLIKELY(!(out = output_room(buffer, out, quoted_room(VALUE->count) + form->room))))
        return NULL;
    out = put_quoted(out, VALUE->as.text, VALUE->count, form->quoting);
    NEXT_STEP();
enumeration:
    if (UNLIKELY(VALUE->kind == SPUR_KIND_NULL)) {
        out = put_absent_enumeration(out, form, &step);
        goto *styles[step->style];
    }
    out = form_put_labels(buffer, out, step->labels, VALUE);
    goto renew_room;
structure:
    if (UNLIKELY(VALUE->kind == SPUR_KIND_NULL))
        goto other;
    out = form_print(buffer, out, step->inner, VALUE->as.items);
    goto renew_room;
array:
    if (UNLIKELY(VALUE->kind == SPUR_KIND_NULL))
        goto other;
    out = put_array(buffer, out, step->inner, VALUE);
    goto renew_room;
complex_number:
    if (UNLIKELY(VALUE->kind == SPUR_KIND_NULL))
        goto other;
    out = put_complex(buffer, out, VALUE->as.items);
    goto renew_room;
variant:
    out = put_variant(buffer, out, step->inner, VALUE);
    goto renew_room;
any:
    out = put_any(buffer, out, form, VALUE);
    goto renew_room;
other:
    out = form_put_other(buffer, out, form, VALUE);
    goto renew_room;
}
