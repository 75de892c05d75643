/* The named items of a record, and the names and types that the format reserves. */
#ifndef SPUR_FORMATS_MODMED_ITEMS_H
#define SPUR_FORMATS_MODMED_ITEMS_H

#include "base/buffer.h"
#include "model/formless.h"
#include "model/spelling.h"

enum item_role {
    /* These are the elements of an event's annex, which is an array. An absent one is null. */
    ITEM_ELAPSED,
    ITEM_TIMESTAMP,
    ITEM_SEVERITY,
    ITEM_SEVERITY_ID,
    ITEM_FORMAT,
    ITEM_MESSAGE,
    ITEM_ARG_NAMES,
    ITEM_ARG_TYPES,
    ITEM_ARGS,
    /* These go into its context. */
    ITEM_CATEGORY,
    ITEM_FUNCTION,
    ITEM_PATH,
    ITEM_ID,
    ITEM_COMPUTER_ID,
    ITEM_PROCESS_ID,
    ITEM_THREAD_ID,
    ITEM_USER_ID,
    ITEM_GROUP_ID,
    ITEM_OBJECT_ID,
    ITEM_LINE,
    ITEM_COUNT,
    ITEM_OTHER_DATA,
    ITEM_EVENTS,
    ITEM_UNRESERVED,

    ANNEX_SIZE = ITEM_ARGS + 1,
};

/* A bit for each role that an event cannot do without. */
#define REQUIRED_ROLES (1u << ITEM_ELAPSED | 1u << ITEM_FORMAT | 1u << ITEM_ARGS)

/* One event in so many leaves no repeat out, so that a reader can go on there after damage. */
#define RESTATING_PERIOD 256

struct item {
    const char *name; /* ends with a NUL, and has none inside */
    uint32_t name_size;
    uint32_t role; /* an enum item_role */
    struct spur_value value;
};

typedef VECTOR(struct item) item_list;

/* With null values. */
extern const struct item reserved_items[ITEM_UNRESERVED];

/* What some encodings tell apart from other strings and floats. */
extern const struct spur_type timestamp_type;
extern const struct spur_type single_float_type;

/* Names are the same in any case. The text need not end with a NUL. */
enum item_role role_of_name(const char *text, size_t size);

/* The reserved item that has just this spelling, or NULL. */
const struct item *reserved_item_spelt(const char *text, size_t size);

/* Whether it matches [_A-Za-z][_A-Za-z0-9]*. */
bool is_proper_name(const char *text, size_t size);

static inline struct item item_named(const char *name, struct spur_value value)
{
    size_t size = strlen(name);
    return (struct item){name, (uint32_t)size, role_of_name(name, size), value};
}

static inline struct spur_value text_value(const char *text, size_t size)
{
    struct spur_value value = plain_value(SPUR_KIND_STRING);
    value.count = (uint32_t)size;
    value.as.text = text;
    return value;
}

static inline struct spur_value sequence_value(const struct spur_value *elements, size_t count)
{
    struct spur_value value = plain_value(SPUR_KIND_ARRAY);
    value.count = (uint32_t)count;
    value.as.items = elements;
    return value;
}

/* Points to the items' names and copies their values. False without memory. */
bool record_of_items(struct spur_value *record, const struct item *items, size_t count,
                     struct arena *arena);

/* Replaces the name and the value with copies. False without memory. */
bool item_move(struct item *item, struct arena *arena);

/* Whether every encoding would write the two alike. */
bool values_identical(const struct spur_value *a, const struct spur_value *b);

/* Roughly the memory that a value takes. */
size_t value_weight(const struct spur_value *value);

/* An integer that fits 64 bits, or a float or text that equals one. */
bool value_as_integer(const struct spur_value *value, int64_t *number);

/* The severity that an item of either kind gives, or NO_LEVEL. */
int level_of_severity(const struct spur_value *severity);
int level_of_severity_id(const struct spur_value *id);

/* For each item, the position of the first that has its name. Zero it first, and free it. */
struct namesakes {
    uint32_t *first;
    size_t capacity;
    bool has_repeats;
};

/* False without memory. */
bool namesakes_find(struct namesakes *namesakes, const struct item *items, size_t count);

#endif
