/*
 * The strings that CBOR references may name, by number. A namespace may span a whole file, so only
 * the first strings are kept. Of the rest, a temporary file says where in the input they are.
 */
#ifndef SPUR_FORMATS_MODMED_STRING_TABLE_H
#define SPUR_FORMATS_MODMED_STRING_TABLE_H

#include "base/buffer.h"
#include "base/error.h"

enum {
    TAG_TIMESTAMP = 0,
    TAG_BIG_INTEGER = 2,
    TAG_BIG_NEGATIVE = 3,
    TAG_STRING_REFERENCE = 25,
    TAG_STRING_NAMESPACE = 256,
    TAG_SELF_DESCRIBED = 55799,
};

/* A writer refers only to strings within these, so that reading its files needs no look-ups. */
enum {
    KEPT_STRINGS = 1 << 16,
    KEPT_STRING_BYTES = 4 << 20,
};

struct table_string {
    uint64_t offset; /* in `text` if it is kept, else in the input */
    uint32_t size;
    bool is_kept;
    bool is_text;
    uint16_t role; /* if it is a reserved name, spelt as usual; else ITEM_UNRESERVED */
};

/* Zero it, then set input_fd. */
struct string_table {
    int input_fd;
    uint64_t count;
    VECTOR(struct table_string) first;
    struct buffer text;
    bool has_spill;
    int spill_fd;
    uint64_t spilt_count; /* these follow the first */
    VECTOR(struct table_string) last;
    struct buffer fetched;
};

/* A string gets a number only if a reference to that number would be shorter. */
static inline bool string_takes_number(uint64_t number, size_t size)
{
    return size >= (number < 24            ? 3u
                    : number <= UINT8_MAX  ? 4u
                    : number <= UINT16_MAX ? 5u
                    : number <= UINT32_MAX ? 7u
                                           : 11u);
}

bool string_table_add(struct string_table *table, struct table_string string, const char *bytes,
                      struct spur_error *error);

const char *string_table_fetch(struct string_table *table, uint64_t number,
                               struct table_string *string, struct spur_error *error);

/* The number must be below the count. The bytes last until the next call; NULL is a failure. */
static inline const char *string_table_get(struct string_table *table, uint64_t number,
                                           struct table_string *string, struct spur_error *error)
{
    if (UNLIKELY(number >= KEPT_STRINGS || !table->first.items[number].is_kept))
        return string_table_fetch(table, number, string, error);
    *string = table->first.items[number];
    return table->text.data + string->offset;
}

/* Forgets the strings from that number on. */
void string_table_cut(struct string_table *table, uint64_t count);
void string_table_free(struct string_table *table);

#endif
