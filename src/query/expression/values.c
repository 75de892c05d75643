#include "query/expression/values.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "base/bits.h"
#include "model/formless.h"
#include "model/message.h"
#include "model/spelling.h"

static const struct filter_value missing = {.kind = FILTER_MISSING};

static const struct spur_value *chosen(const struct spur_value *value)
{
    while (value && value->kind == SPUR_KIND_VARIANT)
        value = value->as.items;
    return value;
}

static const struct spur_value *find_member(const struct spur_value *value, const char *name,
                                            bool is_loose)
{
    const struct spur_value *exact = spur_value_get(value, name);
    for (uint32_t i = 0; !exact && is_loose && value->kind == SPUR_KIND_STRUCT && i < value->count;
         i++)
        if (strcasecmp(value->type->members[i].name, name) == 0)
            return &value->as.items[i];
    return exact;
}

/* A wide field's value mostly fits 64 bits, and can then be worked with. */
static struct filter_value narrow(struct filter_value result)
{
    const struct spur_value *value = result.origin;
    if (value->kind != SPUR_KIND_WIDE_INTEGER)
        return result;
    uint8_t fill = value->as.bytes[value->count - 1] & 0x80 ? 0xFF : 0, low[8];
    for (uint32_t i = 8; i < value->count; i++)
        if (value->as.bytes[i] != fill)
            return result;
    memset(low, fill, sizeof low);
    memcpy(low, value->as.bytes, MIN(value->count, sizeof low));
    if (!fill || low[7] & 0x80) {
        result.kind = fill ? FILTER_SIGNED : FILTER_UNSIGNED;
        result.as.u64 = load_le64(low);
    }
    return result;
}

struct filter_value load_slowly(const struct load *load, const struct event *event,
                                const struct spur_value *frame)
{
    const char *stream = event->packet->stream->name;
    if (load->kind == LOAD_STATE) {
        struct filter_value result = load_from_state(load, event, frame);
        return load->wants_number ? result_as_number(&result) : result;
    }
    if (load->kind == LOAD_TIME)
        return (struct filter_value){.kind = event->time_ns == SPUR_NO_TIME ? FILTER_MISSING
                                                                            : FILTER_SIGNED,
                                     .as.i64 = event->time_ns};
    if (load->kind == LOAD_STREAM)
        return (struct filter_value){
            .kind = FILTER_TEXT, .size = (uint32_t)strlen(stream), .as.text = stream};
    const struct spur_value *value = place_value(load->place, event->packet->context, frame);
    for (uint32_t i = 0; value && i < load->step_count; i++) {
        struct path_step step = load->steps[i];
        if (value->kind == SPUR_KIND_BLOB && !step.name && i + 1 == load->step_count &&
            step.index < value->count)
            return (struct filter_value){.kind = FILTER_UNSIGNED,
                                         .as.u64 = value->as.bytes[step.index]};
        value = chosen(step.name ? find_member(value, step.name, load->is_loose)
                                 : spur_value_at(value, step.index));
    }
    struct filter_value result = value ? narrow(filter_value_of(value, load->is_loose)) : missing;
    return load->wants_number ? result_as_number(&result) : result;
}

struct spur_value value_of_result(const struct filter_value *result)
{
    static const uint8_t kinds[] = {[FILTER_MISSING] = SPUR_KIND_NULL,
                                    [FILTER_UNSIGNED] = SPUR_KIND_UNSIGNED,
                                    [FILTER_SIGNED] = SPUR_KIND_SIGNED,
                                    [FILTER_FLOAT] = SPUR_KIND_FLOAT,
                                    [FILTER_TEXT] = SPUR_KIND_STRING};
    if (result->origin)
        return *(const struct spur_value *)result->origin;
    struct spur_value value = plain_value(result->is_truth ? SPUR_KIND_BOOL : kinds[result->kind]);
    value.count = result->size;
    value.as.u64 = result->as.u64;
    return value;
}

static double wide_to_double(const struct spur_value *wide)
{
    double number = (int8_t)wide->as.bytes[wide->count - 1];
    for (uint32_t i = wide->count - 1; i-- > 0;)
        number = number * 256 + wide->as.bytes[i];
    return number;
}

/* Text stays as it is if it spells no number. The result may point to the two spaces. */
static struct filter_value spelt(const struct filter_value *value, struct spur_value *space,
                                 uint8_t *wide)
{
    if (value->kind == FILTER_TEXT && (spells_number(value->as.text, value->size, space, wide) ||
                                       spells_boolean(value->as.text, value->size, space)))
        return filter_value_of(space, true);
    return *value;
}

static const struct spur_value *wide_of(const struct filter_value *value)
{
    const struct spur_value *origin = value->origin;
    return value->kind == FILTER_OTHER && origin->kind == SPUR_KIND_WIDE_INTEGER ? origin : NULL;
}

struct filter_value result_as_number(const struct filter_value *result)
{
    struct spur_value space;
    uint8_t wide[WIDE_INTEGER_ROOM];
    struct filter_value number = result->defers ? spelt(result, &space, wide) : *result;
    if (wide_of(&number))
        return filter_float(wide_to_double(number.origin));
    number.origin = NULL;
    return filter_is_number(&number) ? number : missing;
}

static enum filter_order order_wides(const struct spur_value *a, const struct spur_value *b)
{
    uint8_t a_fill = a->as.bytes[a->count - 1] & 0x80 ? 0xFF : 0,
            b_fill = b->as.bytes[b->count - 1] & 0x80 ? 0xFF : 0;
    if (a_fill != b_fill)
        return a_fill ? FILTER_BELOW : FILTER_ABOVE;
    for (uint32_t i = MAX(a->count, b->count); i-- > 0;) {
        uint8_t left = i < a->count ? a->as.bytes[i] : a_fill,
                right = i < b->count ? b->as.bytes[i] : b_fill;
        if (left != right)
            return left < right ? FILTER_BELOW : FILTER_ABOVE;
    }
    return FILTER_SAME;
}

/* At least one is too wide for 64 bits. */
static enum filter_order order_with_wide(const struct filter_value *a, const struct filter_value *b)
{
    if (wide_of(a) && wide_of(b))
        return order_wides(a->origin, b->origin);
    struct filter_value left = result_as_number(a), right = result_as_number(b);
    if (filter_is_integer(a) || filter_is_integer(b))
        return (wide_of(a) ? left.as.f64 : -right.as.f64) < 0 ? FILTER_BELOW : FILTER_ABOVE;
    return left.kind && right.kind ? filter_order_numbers(&left, &right) : FILTER_APART;
}

static bool are_equal(const struct spur_value *a, const struct spur_value *b, bool is_loose)
{
    a = chosen(a);
    b = chosen(b);
    bool a_is_null = !a || a->kind == SPUR_KIND_NULL, b_is_null = !b || b->kind == SPUR_KIND_NULL;
    if (a_is_null || b_is_null)
        return a_is_null == b_is_null;
    struct filter_value left = narrow(filter_value_of(a, is_loose)),
                        right = narrow(filter_value_of(b, is_loose));
    return left.defers || right.defers ? values_compare(FILTER_EQUAL, &left, &right)
                                       : filter_compare(FILTER_EQUAL, &left, &right);
}

/* The order of members means nothing, and one that is null is as good as absent. */
static bool compounds_are_equal(const struct spur_value *a, const struct spur_value *b,
                                bool is_loose)
{
    if (a->kind != b->kind || (a->kind != SPUR_KIND_STRUCT && a->count != b->count))
        return false;
    if (a->kind == SPUR_KIND_BLOB)
        return a->count == 0 || memcmp(a->as.bytes, b->as.bytes, a->count) == 0;
    for (uint32_t i = 0; i < a->count; i++) {
        const struct member *member = &a->type->members[a->kind == SPUR_KIND_STRUCT ? i : 0];
        if (!are_equal(&a->as.items[i],
                       a->kind == SPUR_KIND_STRUCT ? find_member(b, member->name, is_loose)
                                                   : &b->as.items[i],
                       is_loose))
            return false;
    }
    for (uint32_t i = 0; a->kind == SPUR_KIND_STRUCT && i < b->count; i++)
        if (!find_member(a, b->type->members[i].name, is_loose) &&
            !are_equal(NULL, &b->as.items[i], false))
            return false;
    return true;
}

static bool has_labels(const struct filter_value *value)
{
    return value->origin && ((const struct spur_value *)value->origin)->type->labels;
}

static bool compare_labels(enum filter_code code, const struct spur_value *labelled,
                           const struct filter_value *text)
{
    bool found = false;
    const char *name;
    for (size_t i = 0; !found && (name = spur_value_label(labelled, i)); i++) {
        struct filter_value label = {
            .kind = FILTER_TEXT, .size = (uint32_t)strlen(name), .as.text = name};
        found = filter_compare(code == FILTER_MATCH ? code : FILTER_EQUAL, &label, text);
    }
    return code == FILTER_UNEQUAL ? !found
                                  : found && (code == FILTER_EQUAL || code == FILTER_MATCH);
}

/* Bytes go by the way they are written, "0x" and lower-case digits. */
static bool compare_bytes(enum filter_code code, const struct spur_value *blob,
                          const struct filter_value *text)
{
    struct buffer digits = {0};
    value_put_text(&digits, blob);
    struct filter_value written = {.kind = digits.failed ? FILTER_MISSING : FILTER_TEXT,
                                   .size = (uint32_t)digits.size,
                                   .as.text = digits.data};
    bool is_same = !digits.failed && text->size == digits.size &&
                   same_but_for_case(text->as.text, digits.data, digits.size);
    bool holds = code == FILTER_MATCH ? filter_compare(code, &written, text)
                                      : filter_holds(code, is_same ? FILTER_SAME : FILTER_APART);
    buffer_free(&digits);
    return holds;
}

/* Binding does this for a field, but cannot know the type of a value of the state. */
static void round_constant(struct filter_value *constant, const struct filter_value *other)
{
    if (constant->kind == FILTER_FLOAT && !constant->origin && other->kind == FILTER_FLOAT &&
        other->origin && type_is_single(((const struct spur_value *)other->origin)->type))
        constant->as.f64 = (float)constant->as.f64;
}

bool values_compare(enum filter_code code, const struct filter_value *a,
                    const struct filter_value *b)
{
    const struct filter_value *text = b->kind == FILTER_TEXT                           ? b
                                      : a->kind == FILTER_TEXT && code != FILTER_MATCH ? a
                                                                                       : NULL;
    const struct filter_value *other = text == b ? a : b;
    if (text && has_labels(other))
        return compare_labels(code, other->origin, text);
    if (text && other->kind == FILTER_OTHER &&
        ((const struct spur_value *)other->origin)->kind == SPUR_KIND_BLOB)
        return compare_bytes(code, other->origin, text);
    if (code == FILTER_MATCH)
        return filter_compare(code, a, b);
    int128_t a_ns, b_ns;
    if (text && other->kind == FILTER_TEXT && spells_timestamp(a->as.text, a->size, &a_ns) &&
        spells_timestamp(b->as.text, b->size, &b_ns))
        return filter_holds(code, a_ns < b_ns   ? FILTER_BELOW
                                  : a_ns > b_ns ? FILTER_ABOVE
                                                : FILTER_SAME);
    struct spur_value spaces[2];
    uint8_t wides[2][WIDE_INTEGER_ROOM];
    struct filter_value left = spelt(a, &spaces[0], wides[0]),
                        right = spelt(b, &spaces[1], wides[1]);
    if (left.kind == FILTER_TEXT || right.kind == FILTER_TEXT ||
        (text && left.is_truth != right.is_truth))
        return filter_compare(code, a, b);
    if (wide_of(&left) || wide_of(&right))
        return filter_holds(code, order_with_wide(&left, &right));
    if (left.kind == FILTER_OTHER && right.kind == FILTER_OTHER)
        return filter_holds(
            code, compounds_are_equal(left.origin, right.origin, left.is_loose || right.is_loose)
                      ? FILTER_SAME
                      : FILTER_APART);
    round_constant(&left, &right);
    round_constant(&right, &left);
    return filter_compare(code, &left, &right);
}

static void lower_from(struct buffer *text, size_t start)
{
    for (size_t i = start; i < text->size; i++)
        text->data[i] = (char)tolower((uint8_t)text->data[i]);
}

static void put_item_key(const struct spur_value *item, bool is_loose, struct buffer *out)
{
    item = chosen(item);
    struct filter_value value = item ? narrow(filter_value_of(item, false)) : missing;
    (is_loose ? result_put_loose_key : result_put_key)(&value, out);
}

static int compare_members(const void *a, const void *b)
{
    const struct member *left = *(const struct member *const *)a,
                        *right = *(const struct member *const *)b;
    int order = strcmp(left->name, right->name);
    return order ? order : COMPARE(left, right);
}

static int compare_members_loosely(const void *a, const void *b)
{
    int order = strcasecmp((*(const struct member *const *)a)->name,
                           (*(const struct member *const *)b)->name);
    return order ? order : compare_members(a, b);
}

/* As compounds_are_equal() has it. */
static void put_struct_key(const struct spur_value *value, bool is_loose, struct buffer *out)
{
    const struct member **members = calloc(value->count + 1, sizeof(const struct member *));
    if ((out->failed |= !members))
        return free((void *)members);
    for (uint32_t i = 0; i < value->count; i++)
        members[i] = &value->type->members[i];
    qsort((void *)members, value->count, sizeof(const struct member *),
          is_loose ? compare_members_loosely : compare_members);
    for (uint32_t i = 0; i < value->count; i++) {
        const struct spur_value *item = &value->as.items[members[i] - value->type->members];
        if (item->kind == SPUR_KIND_NULL)
            continue;
        size_t start = out->size;
        buffer_printf(out, ",%s%c", members[i]->name, '\0');
        if (is_loose)
            lower_from(out, start);
        put_item_key(item, is_loose, out);
    }
    free((void *)members);
}

static void put_other_key(const struct spur_value *value, bool is_loose, struct buffer *out)
{
    buffer_append(out, &(uint8_t){(uint8_t)value->kind}, 1);
    if (value->kind == SPUR_KIND_STRUCT)
        put_struct_key(value, is_loose, out);
    else if (value->kind != SPUR_KIND_ARRAY)
        value_put_json(out, value);
    for (uint32_t i = 0; value->kind == SPUR_KIND_ARRAY && i < value->count; i++) {
        buffer_puts(out, ",");
        put_item_key(&value->as.items[i], is_loose, out);
    }
    buffer_append(out, "", 1);
}

void result_put_key(const struct filter_value *result, struct buffer *out)
{
    struct filter_value value = *result;
    if (value.kind == FILTER_FLOAT && fabs(value.as.f64) < 0x1p63 &&
        value.as.f64 == trunc(value.as.f64))
        value = (struct filter_value){.kind = FILTER_SIGNED, .as.i64 = (int64_t)value.as.f64};
    if (value.kind == FILTER_FLOAT && isnan(value.as.f64))
        value.as.f64 = NAN;
    if (value.kind == FILTER_SIGNED && value.as.i64 >= 0)
        value.kind = FILTER_UNSIGNED;
    buffer_append(out, (uint8_t[]){(uint8_t)value.kind, value.is_truth}, 2);
    if (filter_is_number(&value)) {
        buffer_append(out, &value.as.u64, sizeof value.as.u64);
    } else if (value.kind == FILTER_TEXT) {
        buffer_append(out, &value.size, sizeof value.size);
        buffer_append(out, value.as.text, value.size);
    } else if (value.kind == FILTER_OTHER) {
        put_other_key(value.origin, false, out);
    }
}

struct filter_value result_as_spelt(const struct filter_value *result)
{
    struct spur_value space;
    uint8_t wide[WIDE_INTEGER_ROOM];
    struct filter_value value = spelt(result, &space, wide);
    if (value.origin != &space)
        return value;
    value.origin = NULL;
    return filter_is_number(&value) ? value : *result;
}

void result_put_loose_key(const struct filter_value *result, struct buffer *out)
{
    enum {
        IS_TIME = 'T',
        IS_BYTES = 'B'
    };
    struct spur_value space;
    uint8_t wide[WIDE_INTEGER_ROOM];
    struct filter_value value = spelt(result, &space, wide);
    const struct spur_value *other = value.kind == FILTER_OTHER ? value.origin : NULL;
    int128_t time_ns;
    size_t start = out->size + 1;
    if (value.kind == FILTER_TEXT && spells_timestamp(value.as.text, value.size, &time_ns)) {
        buffer_append(out, &(char){IS_TIME}, 1);
        buffer_append(out, &time_ns, sizeof time_ns);
    } else if (other ? other->kind == SPUR_KIND_BLOB
                     : value.kind == FILTER_TEXT && spells_bytes(value.as.text, value.size)) {
        struct spur_value bytes = value_of_result(&value);
        buffer_append(out, &(char){IS_BYTES}, 1);
        value_put_text(out, &bytes);
        lower_from(out, start);
        buffer_append(out, "", 1);
    } else if (other) {
        put_other_key(other, true, out);
    } else {
        result_put_key(&value, out);
    }
}
