#include "base/json_writer.h"

#include <math.h>

#include "base/digits.h"
#include "base/quote.h"

/* No value ends with one of these. A record separator stands before a whole text. */
static bool needs_comma(const struct buffer *out)
{
    static const bool is_before_value[256] = {
        ['{'] = 1, ['['] = 1, [':'] = 1, [','] = 1, ['\n'] = 1, [' '] = 1, ['\x1E'] = 1};
    return out->size && !is_before_value[(uint8_t)out->data[out->size - 1]];
}

void json_start_value(struct buffer *out, const char *key)
{
    if (needs_comma(out))
        buffer_puts(out, ",");
    if (key) {
        buffer_put_quoted(out, key, QUOTE_JSON);
        buffer_puts(out, ":");
    }
}

void json_break_line(struct buffer *out, int indent)
{
    json_start_value(out, NULL);
    buffer_puts(out, "\n");
    for (int i = 0; i < indent; i++)
        buffer_puts(out, " ");
}

void json_close_line(struct buffer *out)
{
    buffer_puts(out, "}\n");
}

void json_add_raw(struct buffer *out, const char *key, const char *json)
{
    json_start_value(out, key);
    buffer_puts(out, json);
}

void json_add_all(struct buffer *out, const struct buffer *items)
{
    out->failed |= items->failed;
    if (items->size) {
        json_start_value(out, NULL);
        buffer_append(out, items->data, items->size);
    }
}

void json_open_object(struct buffer *out, const char *key)
{
    json_add_raw(out, key, "{");
}

void json_close_object(struct buffer *out)
{
    buffer_puts(out, "}");
}

void json_open_array(struct buffer *out, const char *key)
{
    json_add_raw(out, key, "[");
}

void json_close_array(struct buffer *out)
{
    buffer_puts(out, "]");
}

void json_add_null(struct buffer *out, const char *key)
{
    json_add_raw(out, key, "null");
}

void json_add_bool(struct buffer *out, const char *key, bool value)
{
    json_add_raw(out, key, value ? "true" : "false");
}

void json_add_integer(struct buffer *out, const char *key, int128_t value)
{
    uint8_t bytes[sizeof value];
    json_start_value(out, key);
    if (!buffer_reserve(out, 3 * sizeof bytes + NUMBER_ROOM))
        return;
    store_le64(bytes, (uint64_t)value);
    store_le64(bytes + 8, (uint64_t)(value >> 64));
    char *start = out->data + out->size;
    char *end = value == (int64_t)value ? put_signed(start, (int64_t)value)
                                        : put_wide_decimal(start, bytes, sizeof bytes);
    out->size += (size_t)(end - start);
}

void json_add_float(struct buffer *out, const char *key, double value)
{
    char digits[NUMBER_ROOM];
    if (!isfinite(value)) {
        json_add_string(out, key, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
        return;
    }
    *put_float_shortest(digits, value, false) = '\0';
    json_add_raw(out, key, digits);
}

void json_add_string(struct buffer *out, const char *key, const char *text)
{
    if (text)
        json_add_text(out, key, text, strlen(text));
    else
        json_add_null(out, key);
}

void json_add_text(struct buffer *out, const char *key, const char *text, size_t size)
{
    json_start_value(out, key);
    buffer_put_quoted_text(out, text, size, QUOTE_JSON);
}
