#include "formats/modmed/items.h"

#include <math.h>

#include "base/table.h"
#include "model/event.h"

#define RESERVED(role, name) \
    [role] = {name, sizeof(name) - 1, role, {.type = &plain_types[SPUR_KIND_NULL]}}

const struct item reserved_items[ITEM_UNRESERVED] = {
    RESERVED(ITEM_ELAPSED, "_elapsed_s"),
    RESERVED(ITEM_TIMESTAMP, "_timestamp"),
    RESERVED(ITEM_SEVERITY, "_severity"),
    RESERVED(ITEM_SEVERITY_ID, "_severity_id"),
    RESERVED(ITEM_FORMAT, "_format"),
    RESERVED(ITEM_MESSAGE, "_message"),
    RESERVED(ITEM_ARG_NAMES, "_arg_names"),
    RESERVED(ITEM_ARG_TYPES, "_arg_types"),
    RESERVED(ITEM_ARGS, "_args"),
    RESERVED(ITEM_CATEGORY, "_category"),
    RESERVED(ITEM_FUNCTION, "_function"),
    RESERVED(ITEM_PATH, "_path"),
    RESERVED(ITEM_ID, "_id"),
    RESERVED(ITEM_COMPUTER_ID, "_computer_id"),
    RESERVED(ITEM_PROCESS_ID, "_process_id"),
    RESERVED(ITEM_THREAD_ID, "_thread_id"),
    RESERVED(ITEM_USER_ID, "_user_id"),
    RESERVED(ITEM_GROUP_ID, "_group_id"),
    RESERVED(ITEM_OBJECT_ID, "_object_id"),
    RESERVED(ITEM_LINE, "_line"),
    RESERVED(ITEM_COUNT, "_count"),
    RESERVED(ITEM_OTHER_DATA, "_other_data"),
    RESERVED(ITEM_EVENTS, "_events"),
};

const struct spur_type timestamp_type = {.kind = SPUR_KIND_STRING};
const struct spur_type single_float_type = {.kind = SPUR_KIND_FLOAT, .base = 10, .size_bits = 32};

/* The one reserved name that it could be. */
static ALWAYS_INLINE enum item_role guess_role(const char *text, size_t size)
{
    char third = text[2] | 0x20;
    switch (text[1] | 0x20) {
    case 'a':
        return size <= 5 ? ITEM_ARGS : (text[5] | 0x20) == 'n' ? ITEM_ARG_NAMES : ITEM_ARG_TYPES;
    case 'c':
        return third == 'a' ? ITEM_CATEGORY : size == 6 ? ITEM_COUNT : ITEM_COMPUTER_ID;
    case 'e':
        return third == 'l' ? ITEM_ELAPSED : ITEM_EVENTS;
    case 'f':
        return third == 'o' ? ITEM_FORMAT : ITEM_FUNCTION;
    case 'g':
        return ITEM_GROUP_ID;
    case 'l':
        return ITEM_LINE;
    case 'm':
        return ITEM_MESSAGE;
    case 'o':
        return third == 'b' ? ITEM_OBJECT_ID : ITEM_OTHER_DATA;
    case 'p':
        return third == 'a' ? ITEM_PATH : ITEM_PROCESS_ID;
    case 's':
        return size == 9 ? ITEM_SEVERITY : ITEM_SEVERITY_ID;
    case 't':
        return third == 'i' ? ITEM_TIMESTAMP : ITEM_THREAD_ID;
    case 'u':
        return ITEM_USER_ID;
    default:
        return ITEM_ID;
    }
}

enum item_role role_of_name(const char *text, size_t size)
{
    if (size < 3 || text[0] != '_')
        return ITEM_UNRESERVED;
    const struct item *guess = &reserved_items[guess_role(text, size)];
    return size == guess->name_size && same_but_for_case(text, guess->name, size) ? guess->role
                                                                                  : ITEM_UNRESERVED;
}

const struct item *reserved_item_spelt(const char *text, size_t size)
{
    if (size < 3 || text[0] != '_')
        return NULL;
    const struct item *guess = &reserved_items[guess_role(text, size)];
    return size == guess->name_size && memcmp(text, guess->name, size) == 0 ? guess : NULL;
}

bool is_proper_name(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((unsigned)(text[i] | 0x20) - 'a' >= 26 && text[i] != '_' &&
            ((unsigned)text[i] - '0' >= 10 || i == 0))
            return false;
    return size > 0;
}

bool record_of_items(struct spur_value *record, const struct item *items, size_t count,
                     struct arena *arena)
{
    struct spur_type *type = arena_take(arena, sizeof *type);
    struct member *members = arena_take(arena, count * sizeof *members);
    struct spur_value *values = arena_take(arena, count * sizeof *values);
    if (!type || !members || !values)
        return false;
    for (size_t i = 0; i < count; i++) {
        members[i] = (struct member){items[i].name, &any_type};
        values[i] = items[i].value;
    }
    *type = (struct spur_type){
        .kind = SPUR_KIND_STRUCT, .member_count = (uint32_t)count, .members = members};
    *record = (struct spur_value){SPUR_KIND_STRUCT, (uint32_t)count, type, {.items = values}};
    return true;
}

bool item_move(struct item *item, struct arena *arena)
{
    struct spur_value value = item->value;
    if (item->role == ITEM_UNRESERVED || item->name != reserved_items[item->role].name)
        item->name = arena_string(arena, item->name, item->name_size);
    return item->name && value_clone(&item->value, &value, arena);
}

bool values_identical(const struct spur_value *a, const struct spur_value *b)
{
    if (a->kind != b->kind || (a->kind != SPUR_KIND_STRUCT && a->type != b->type))
        return false;
    if (a->kind < SPUR_KIND_STRING)
        return a->kind == SPUR_KIND_NULL || a->as.u64 == b->as.u64;
    if (a->count != b->count)
        return false;
    if (a->kind < SPUR_KIND_STRUCT)
        return a->count == 0 || memcmp(a->as.bytes, b->as.bytes, a->count) == 0;
    for (uint32_t i = 0; i < a->count; i++)
        if (!values_identical(&a->as.items[i], &b->as.items[i]) ||
            (a->kind == SPUR_KIND_STRUCT &&
             strcmp(a->type->members[i].name, b->type->members[i].name) != 0))
            return false;
    return true;
}

size_t value_weight(const struct spur_value *value)
{
    size_t weight = 1 + (value->kind >= SPUR_KIND_STRING ? value->count : 0);
    for (uint32_t i = 0; value->kind >= SPUR_KIND_STRUCT && i < value->count; i++)
        weight += value_weight(&value->as.items[i]) +
                  (value->kind == SPUR_KIND_STRUCT ? strlen(value->type->members[i].name) : 0);
    return weight;
}

bool value_as_integer(const struct spur_value *value, int64_t *number)
{
    uint8_t wide[WIDE_INTEGER_ROOM];
    struct spur_value spelt;
    if (value->kind == SPUR_KIND_STRING &&
        spells_number(value->as.text, value->count, &spelt, wide))
        value = &spelt;
    if (value->kind == SPUR_KIND_FLOAT) {
        *number = fabs(value->as.f64) < 0x1p63 ? (int64_t)value->as.f64 : 0;
        return (double)*number == value->as.f64;
    }
    *number = value->kind == SPUR_KIND_UNSIGNED ? (int64_t)MIN(value->as.u64, (uint64_t)INT64_MAX)
                                                : value->as.i64;
    return value->kind == SPUR_KIND_SIGNED || value->kind == SPUR_KIND_UNSIGNED;
}

int level_of_severity(const struct spur_value *severity)
{
    int64_t number;
    return value_as_integer(severity, &number) && number >= 0 && number <= SYSLOG_DEBUG
               ? (int)number
               : NO_LEVEL;
}

int level_of_severity_id(const struct spur_value *id)
{
    static const char *const names[] = {"EMERGENCY", "ALERT",  "CRITICAL",      "ERROR",
                                        "WARNING",   "NOTICE", "INFORMATIONAL", "DEBUG"};
    for (int level = 0; id->kind == SPUR_KIND_STRING && level <= SYSLOG_DEBUG; level++)
        if (spells_word(id->as.text, id->count, names[level]))
            return level;
    return NO_LEVEL;
}

static bool find_by_table(struct namesakes *namesakes, const struct item *items, size_t count)
{
    struct table seen = {0};
    struct buffer key = {0};
    size_t done = 0;
    for (; done < count && buffer_reserve(&key, items[done].name_size + 1); done++) {
        const struct item *item = &items[done];
        for (uint32_t i = 0; i < item->name_size; i++)
            key.data[i] = item->name[i] | ((unsigned)item->name[i] - 'A' < 26 ? 0x20 : 0);
        void **slot = table_slot(&seen, key.data, item->name_size);
        if (!slot)
            break;
        namesakes->has_repeats |= *slot != NULL;
        *slot = *slot ? *slot : (void *)item;
        namesakes->first[done] = (uint32_t)((const struct item *)*slot - items);
    }
    table_free(&seen);
    buffer_free(&key);
    return done == count;
}

bool namesakes_find(struct namesakes *namesakes, const struct item *items, size_t count)
{
    enum {
        MOST_COMPARED_IN_PAIRS = 64
    };
    while (namesakes->capacity < count)
        if (!vector_grow(&namesakes->first, &namesakes->capacity, sizeof *namesakes->first))
            return false;
    namesakes->has_repeats = false;
    if (count > MOST_COMPARED_IN_PAIRS)
        return find_by_table(namesakes, items, count);
    uint8_t reserved_ends[ITEM_UNRESERVED] = {0}, others[MOST_COMPARED_IN_PAIRS], other_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct item *item = &items[i];
        uint32_t first;
        if (item->role != ITEM_UNRESERVED) {
            uint8_t *end = &reserved_ends[item->role];
            *end = *end ? *end : (uint8_t)(i + 1);
            first = *end - 1u;
        } else {
            const uint8_t *other = others;
            for (others[other_count] = (uint8_t)i; *other != i; other++)
                if (items[*other].name_size == item->name_size &&
                    same_but_for_case(items[*other].name, item->name, item->name_size))
                    break;
            first = *other;
            other_count += first == i;
        }
        namesakes->first[i] = first;
        namesakes->has_repeats |= first != i;
    }
    return true;
}
