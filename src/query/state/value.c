/*
 * A value is a letter for its kind, then its JSON or, for text, the text itself. An enumeration's
 * number is followed by its labels, each after a zero byte. A float of 32 bits is followed by its
 * bytes, since its digits spell another double.
 */
#include "query/state/value.h"

#include <math.h>

#include "base/digits.h"
#include "base/json_writer.h"
#include "base/quote.h"
#include "model/formless.h"
#include "model/message.h"
#include "model/spelling.h"
#include "query/expression/values.h"

enum {
    IS_TEXT = 't',
    IS_JSON = 'j',
    IS_LABELLED = 'l',
    IS_SINGLE = 'f',
    SUBSTITUTE = 0x1A,
};

void state_value_encode(const struct filter_value *result, struct buffer *out)
{
    if (result->kind == FILTER_MISSING || !buffer_reserve(out, NUMBER_ROOM))
        return;
    struct spur_value value = value_of_result(result);
    bool is_single =
        result->kind == FILTER_FLOAT && type_is_single(value.type) && isfinite(value.as.f64);
    out->data[out->size++] = result->kind == FILTER_TEXT ? IS_TEXT
                             : is_single                 ? IS_SINGLE
                             : value.type->labels        ? IS_LABELLED
                                                         : IS_JSON;
    char *at = out->data + out->size;
    if (result->kind == FILTER_TEXT)
        buffer_append(out, result->as.text, result->size);
    else if (filter_is_integer(result) && !result->is_truth)
        out->size += (size_t)((result->kind == FILTER_SIGNED ? put_signed(at, result->as.i64)
                                                             : put_unsigned(at, result->as.u64)) -
                              at);
    else
        value_put_json(out, &value);
    if (is_single)
        buffer_append(out, &(float){(float)value.as.f64}, sizeof(float));
    const char *label;
    for (size_t i = 0; value.type->labels && (label = spur_value_label(&value, i)); i++) {
        buffer_append(out, "", 1);
        buffer_puts(out, label);
    }
}

static struct state_value key_of(struct state_value value)
{
    if (value.size == 0)
        return value;
    return (struct state_value){
        value.bytes + 1, *value.bytes == IS_LABELLED ? strnlen(value.bytes + 1, value.size - 1)
                         : *value.bytes == IS_SINGLE ? value.size - 1 - sizeof(float)
                                                     : value.size - 1};
}

static double single_of(struct state_value value)
{
    float number;
    memcpy(&number, value.bytes + value.size - sizeof number, sizeof number);
    return number;
}

/* Whole floats are keys as integers are, since expressions find the two equal. */
static struct state_value whole_key_of(struct state_value value)
{
    struct state_value key = key_of(value);
    if (key.size < 3 || *value.bytes == IS_TEXT || memcmp(key.bytes + key.size - 2, ".0", 2) != 0)
        return key;
    key.size -= 2;
    return key.size == 2 && memcmp(key.bytes, "-0", 2) == 0 ? (struct state_value){"0", 1} : key;
}

/* Goes from the number to the first label, and from each to the next. False after the last. */
static bool next_label(struct state_value value, struct state_value *part)
{
    const char *end = value.bytes + value.size, *next = part->bytes + part->size;
    if (value.size == 0 || *value.bytes != IS_LABELLED || next == end)
        return false;
    *part = (struct state_value){next + 1, strnlen(next + 1, (size_t)(end - next - 1))};
    return true;
}

static bool add_labels(struct spur_value *number, struct state_value value, struct arena *arena)
{
    struct range *range = ARENA_NEW(arena, struct range);
    struct label *labels = ARENA_ARRAY(arena, struct label, value.size);
    struct spur_type *type = arena_copy(arena, number->type, sizeof *type);
    if (!range || !labels || !type)
        return false;
    *range = (struct range){number->as.u64, number->as.u64};
    uint32_t count = 0;
    for (struct state_value label = key_of(value); next_label(value, &label);)
        labels[count++] = (struct label){label.bytes, range, 1};
    number->type = type;
    return count == 0 ||
           (type->labels = labels_new(arena, labels, count, number->kind == SPUR_KIND_SIGNED));
}

struct filter_value *state_value_decode(struct state_value value, struct arena *arena)
{
    struct spur_value *found = ARENA_NEW(arena, struct spur_value);
    uint8_t wide[WIDE_INTEGER_ROOM];
    if (!found || !(value.bytes = arena_string(arena, value.bytes, value.size)))
        return NULL;
    struct state_value key = key_of(value);
    /* JSON has infinities, wide integers and blobs in quotes. */
    if (*value.bytes != IS_TEXT && key.size > 2 && *key.bytes == '"')
        key = (struct state_value){key.bytes + 1, key.size - 2};
    if (*value.bytes == IS_SINGLE) {
        static const struct spur_type single = {.kind = SPUR_KIND_FLOAT, .size_bits = 32};
        *found = (struct spur_value){SPUR_KIND_FLOAT, 0, &single, {.f64 = single_of(value)}};
    } else if (*value.bytes == IS_TEXT || !(spells_number(key.bytes, key.size, found, wide) ||
                                            spells_boolean(key.bytes, key.size, found))) {
        *found = plain_value(SPUR_KIND_STRING);
        found->as.text = key.bytes;
        found->count = (uint32_t)key.size;
    } else if (found->kind == SPUR_KIND_WIDE_INTEGER) {
        if (!(found->as.bytes = arena_copy(arena, wide, found->count)))
            return NULL;
    } else if (*value.bytes == IS_LABELLED && !add_labels(found, value, arena)) {
        return NULL;
    }
    struct filter_value result = filter_value_of(found, false);
    result.defers |= *value.bytes == IS_SINGLE;
    return arena_copy(arena, &result, sizeof result);
}

char *state_put_key_text(char *out, const char *end, struct state_value text)
{
    for (size_t i = 0; i < text.size; i++) {
        bool is_escaped = text.bytes[i] == '\0' || text.bytes[i] == SUBSTITUTE;
        if (end - out <= is_escaped)
            return NULL;
        if (is_escaped)
            *out++ = SUBSTITUTE;
        *out++ = text.bytes[i] ? text.bytes[i] : '0';
    }
    return out;
}

void state_value_put_key(struct state_value value, struct buffer *out)
{
    struct state_value key = whole_key_of(value);
    char *at = buffer_reserve(out, 2 * key.size + 1) ? out->data + out->size : NULL;
    if (at)
        out->size += (size_t)(state_put_key_text(at, at + 2 * key.size, key) - at);
}

void state_value_put_text(struct state_value value, struct buffer *out)
{
    struct state_value key = key_of(value), label = key;
    if (state_value_is_unknown(value)) {
        buffer_puts(out, "unknown");
        return;
    }
    if (*value.bytes == IS_TEXT) {
        buffer_put_quoted_text(out, key.bytes, key.size, QUOTE_TERMINAL);
        return;
    }
    bool has_labels = false;
    for (; next_label(value, &label); has_labels = true) {
        buffer_puts(out, has_labels ? ", " : "");
        buffer_put_quoted_text(out, label.bytes, label.size, QUOTE_TERMINAL);
    }
    buffer_printf(out, has_labels ? " (%.*s)" : "%.*s", (int)key.size, key.bytes);
}

void state_value_put_json(struct state_value value, const char *member, struct buffer *out)
{
    struct state_value key = key_of(value), label = key;
    if (*value.bytes == IS_TEXT) {
        json_add_text(out, member, key.bytes, key.size);
        return;
    }
    bool is_labelled = *value.bytes == IS_LABELLED;
    if (is_labelled)
        json_open_object(out, member);
    json_start_value(out, is_labelled ? "value" : member);
    buffer_append(out, key.bytes, key.size);
    if (!is_labelled)
        return;
    json_open_array(out, "labels");
    while (next_label(value, &label))
        json_add_text(out, NULL, label.bytes, label.size);
    json_close_array(out);
    json_close_object(out);
}

static bool are_same(struct state_value a, struct state_value b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

bool state_value_is_true(struct state_value value)
{
    static const char *const falsehoods[] = {"0", "0.0", "-0.0", "false"};
    struct state_value key = key_of(value);
    for (size_t i = 0; key.size && *value.bytes != IS_TEXT && i < COUNT_OF(falsehoods); i++)
        if (are_same(key, (struct state_value){falsehoods[i], strlen(falsehoods[i])}))
            return false;
    return key.size > 0;
}

static bool has_label(struct state_value value, struct state_value wanted)
{
    for (struct state_value label = key_of(value); next_label(value, &label);)
        if (are_same(label, wanted))
            return true;
    return false;
}

/* Its digits are those of a constant that equals it, but not of a double that does. */
static bool is_widened(struct state_value single, struct state_value other)
{
    struct spur_value number;
    uint8_t wide[WIDE_INTEGER_ROOM];
    if (*single.bytes != IS_SINGLE || *other.bytes != IS_JSON ||
        !spells_number(key_of(other).bytes, key_of(other).size, &number, wide))
        return false;
    struct filter_value exact = filter_float(single_of(single)),
                        found = filter_value_of(&number, false);
    return filter_compare(FILTER_EQUAL, &exact, &found);
}

bool state_values_are_equal(struct state_value a, struct state_value b)
{
    if (a.size == 0 || b.size == 0)
        return a.size == b.size;
    return are_same(whole_key_of(a), whole_key_of(b)) || is_widened(a, b) || is_widened(b, a) ||
           has_label(a, key_of(b)) || has_label(b, key_of(a));
}
