#include "model/message.h"

#include <math.h>
#include <stdio.h>

#include "base/digits.h"
#include "base/output.h"
#include "base/quote.h"
#include "model/limits.h"

enum {
    MOST_WIDTH = 4096,
    UNSET = -1,
};

static char *put_scalar(char *out, const struct spur_value *value)
{
    switch (value->kind) {
    case SPUR_KIND_BOOL:
        return stpcpy(out, value->as.u64 ? "true" : "false");
    case SPUR_KIND_UNSIGNED:
        return put_unsigned(out, value->as.u64);
    case SPUR_KIND_SIGNED:
        return put_signed(out, value->as.i64);
    case SPUR_KIND_FLOAT:
        if (isfinite(value->as.f64))
            return put_float_shortest(out, value->as.f64, type_is_single(value->type));
        return stpcpy(out, isnan(value->as.f64) ? "NaN" : &"-Infinity"[value->as.f64 > 0]);
    case SPUR_KIND_WIDE_INTEGER:
        return put_wide_decimal(out, value->as.bytes, value->count);
    case SPUR_KIND_BLOB:
        out = PUT(out, "0x");
        for (uint32_t i = 0; i < value->count; i++)
            out = put_hex_byte(out, value->as.bytes[i]);
        return out;
    default:
        return PUT(out, "null");
    }
}

static void put_container(struct buffer *out, const struct spur_value *value,
                          void (*put_item)(struct buffer *, const struct spur_value *))
{
    bool has_names = value->kind == SPUR_KIND_STRUCT;
    buffer_append(out, has_names ? "{" : "[", 1);
    for (uint32_t i = 0; i < value->count; i++) {
        buffer_append(out, ",", i > 0);
        if (has_names) {
            buffer_put_quoted(out, value->type->members[i].name, QUOTE_JSON);
            buffer_append(out, ":", 1);
        }
        put_item(out, &value->as.items[i]);
    }
    buffer_append(out, has_names ? "}" : "]", 1);
}

void value_put_text(struct buffer *out, const struct spur_value *value)
{
    value = value_chosen(value);
    if (value->kind == SPUR_KIND_STRING)
        buffer_append(out, value->as.text, value->count);
    else if (value->kind >= SPUR_KIND_STRUCT)
        put_container(out, value, value_put_json);
    else if (buffer_reserve(out, 3 * (size_t)value->count + NUMBER_ROOM))
        output_finish(out, put_scalar(out->data + out->size, value));
}

void value_put_json(struct buffer *out, const struct spur_value *value)
{
    value = value_chosen(value);
    if (value->kind == SPUR_KIND_STRING) {
        if (buffer_reserve(out, quoted_room(value->count)))
            output_finish(
                out, put_quoted(out->data + out->size, value->as.text, value->count, QUOTE_JSON));
        return;
    }
    bool is_quoted = value->kind == SPUR_KIND_BLOB ||
                     (value->kind == SPUR_KIND_FLOAT && !isfinite(value->as.f64));
    if (is_quoted)
        buffer_puts(out, "\"");
    value_put_text(out, value);
    if (is_quoted)
        buffer_puts(out, "\"");
}

void value_put_labelled_json(struct buffer *out, const struct spur_value *value)
{
    value = value_chosen(value);
    const struct labels *labels = value->kind == SPUR_KIND_NULL ? NULL : value->type->labels;
    if (value->kind >= SPUR_KIND_STRUCT) {
        put_container(out, value, value_put_labelled_json);
    } else if (labels) {
        buffer_puts(out, "{\"value\":");
        value_put_json(out, value);
        buffer_puts(out, ",\"labels\":[");
        uint32_t first = value_find_label(value, 0);
        for (uint32_t at = first; at < labels->count; at = value_find_label(value, at + 1)) {
            buffer_append(out, ",", at > first);
            buffer_put_quoted(out, labels->items[at].name, QUOTE_JSON);
        }
        buffer_puts(out, "]}");
    } else {
        value_put_json(out, value);
    }
}

struct amount {
    int number;    /* or UNSET */
    int64_t value; /* the position of the value that gives it instead, or UNSET */
};

struct conversion {
    char flags[8];
    struct amount width;
    struct amount precision;
    unsigned size_bits;
    int64_t value; /* its position */
    char letter;
};

struct cursor {
    const char *at;
    const char *end;
    int64_t next_value;
};

static bool is_at(const struct cursor *cursor, const char *characters)
{
    return cursor->at < cursor->end && *cursor->at && strchr(characters, *cursor->at);
}

static int take_number(struct cursor *cursor)
{
    int number = 0;
    while (is_at(cursor, "0123456789")) {
        number = number * 10 + (*cursor->at++ - '0');
        number = MIN(number, MOST_WIDTH);
    }
    return number;
}

/* The 2$ of %2$s. */
static int64_t take_position(struct cursor *cursor)
{
    const char *start = cursor->at;
    int number = take_number(cursor);
    bool is_position = number > 0 && is_at(cursor, "$");
    cursor->at = is_position ? cursor->at + 1 : start;
    return is_position ? number - 1 : UNSET;
}

static struct amount take_amount(struct cursor *cursor)
{
    if (!is_at(cursor, "*"))
        return (struct amount){take_number(cursor), UNSET};
    cursor->at++;
    int64_t position = take_position(cursor);
    return (struct amount){UNSET, position == UNSET ? cursor->next_value++ : position};
}

/* Starts after the %. If no conversion follows, the cursor stays. */
static bool take_conversion(struct cursor *cursor, struct conversion *conversion)
{
    struct cursor ahead = *cursor;
    *conversion = (struct conversion){
        .value = take_position(&ahead), .precision = {UNSET, UNSET}, .size_bits = 32};
    for (; is_at(&ahead, "-+ #0'"); ahead.at++)
        if (*ahead.at != '\'' && !strchr(conversion->flags, *ahead.at))
            conversion->flags[strlen(conversion->flags)] = *ahead.at;
    conversion->width = take_amount(&ahead);
    if (is_at(&ahead, ".")) {
        ahead.at++;
        conversion->precision = take_amount(&ahead);
    }
    for (int i = 0; i < 2 && is_at(&ahead, "hlLqjzt"); i++)
        conversion->size_bits = *ahead.at++ == 'h' ? conversion->size_bits / 2 : 64;
    if (!is_at(&ahead, "diuoxXcspfFeEgGaA"))
        return false;
    conversion->letter = *ahead.at++;
    if (conversion->value == UNSET)
        conversion->value = ahead.next_value++;
    *cursor = ahead;
    return true;
}

static size_t values_needed(const struct conversion *conversion)
{
    return (
        size_t)(MAX(conversion->value, MAX(conversion->width.value, conversion->precision.value)) +
                1);
}

static bool is_integer(const struct spur_value *value)
{
    return value->kind >= SPUR_KIND_BOOL && value->kind <= SPUR_KIND_SIGNED;
}

static int resolve(struct amount amount, const struct spur_value *values)
{
    if (amount.value == UNSET)
        return amount.number;
    const struct spur_value *value = value_chosen(&values[amount.value]);
    return is_integer(value) ? (int)MAX(MIN(value->as.i64, MOST_WIDTH), -MOST_WIDTH) : 0;
}

static void put_padded_text(struct buffer *out, const struct spur_value *value, int width,
                            int most_bytes)
{
    size_t start = out->size;
    value_put_text(out, value);
    if (most_bytes >= 0 && out->size - start > (size_t)most_bytes)
        for (out->size = start + (size_t)most_bytes;
             out->size > start && (out->data[out->size] & 0xC0) == 0x80;)
            out->size--;
    size_t size = out->size - start, field = (size_t)abs(width);
    if (size >= field || !buffer_reserve(out, field - size))
        return;
    char *text = out->data + start;
    if (width > 0)
        memmove(text + field - size, text, size);
    memset(width > 0 ? text : text + size, ' ', field - size);
    out->size = start + field;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* it is built here, of checked parts */

/* False if the value does not suit the conversion. */
static bool put_number(struct buffer *out, const struct conversion *conversion,
                       const struct spur_value *value, int width, int precision)
{
    char letter = conversion->letter, format[32];
    bool is_signed = value->kind == SPUR_KIND_SIGNED;
    if (strchr("fFeEgGaA", letter)) {
        if (!is_integer(value) && (value->kind != SPUR_KIND_FLOAT || !isfinite(value->as.f64)))
            return false;
        snprintf(format, sizeof format, "%%%s*.*%c", conversion->flags, letter);
        buffer_printf(out, format, width, precision,
                      value->kind == SPUR_KIND_FLOAT ? value->as.f64
                      : is_signed                    ? (double)value->as.i64
                                                     : (double)value->as.u64);
        return true;
    }
    if (!is_integer(value) || letter == 's')
        return false;
    unsigned long long number = value->as.u64;
    if (letter == 'c') {
        if (number > UINT8_MAX)
            return false;
        buffer_printf(out, "%*c", width, (int)number);
        return true;
    }
    /* On a small processor, a long has 32 bits. */
    unsigned size_bits = is_signed && value->type->size_bits == 32 ? MIN(conversion->size_bits, 32u)
                                                                   : conversion->size_bits;
    if (letter == 'd' || letter == 'i')
        letter = is_signed || value->as.i64 >= 0 ? 'd' : 'u';
    else if (is_signed && letter != 'p' &&
             sign_extend(number & bit_mask(size_bits), size_bits) == number)
        number &= bit_mask(size_bits);
    snprintf(format, sizeof format, "%%%s%s*.*ll%c", conversion->flags, letter == 'p' ? "#" : "",
             letter == 'p' ? 'x' : letter);
    buffer_printf(out, format, width, precision, number);
    return true;
}

#pragma GCC diagnostic pop

static void put_conversion(struct buffer *out, const struct conversion *conversion,
                           const struct spur_value *values)
{
    const struct spur_value *value = value_chosen(&values[conversion->value]);
    int width = resolve(conversion->width, values);
    int precision = resolve(conversion->precision, values);
    if (strchr(conversion->flags, '-'))
        width = -abs(width);
    if (conversion->letter == 's' || !put_number(out, conversion, value, width, precision))
        put_padded_text(out, value, width, conversion->letter == 's' ? precision : UNSET);
}

void message_fill(struct buffer *out, const char *format, size_t size,
                  const struct spur_value *values, size_t count)
{
    struct cursor cursor = {format, format + size, 0};
    struct conversion conversion;
    for (const char *sign; (sign = memchr(cursor.at, '%', (size_t)(cursor.end - cursor.at)));) {
        buffer_append(out, cursor.at, (size_t)(sign - cursor.at));
        cursor.at = sign + 1;
        if (is_at(&cursor, "%"))
            buffer_append(out, cursor.at++, 1);
        else if (take_conversion(&cursor, &conversion) && values_needed(&conversion) <= count &&
                 out->size < LIMIT_EVENT_BYTES)
            put_conversion(out, &conversion, values);
        else
            buffer_append(out, sign, (size_t)(cursor.at - sign));
    }
    buffer_append(out, cursor.at, (size_t)(cursor.end - cursor.at));
}

size_t message_count_values(const char *format, size_t size)
{
    struct cursor cursor = {format, format + size, 0};
    struct conversion conversion;
    size_t count = 0;
    while (cursor.at < cursor.end) {
        if (*cursor.at++ != '%')
            continue;
        if (is_at(&cursor, "%"))
            cursor.at++;
        else if (take_conversion(&cursor, &conversion))
            count = MAX(count, values_needed(&conversion));
    }
    return count;
}
