/* A value of the state, as bytes that are the same in memory and in the journal. */
#ifndef SPUR_QUERY_STATE_VALUE_H
#define SPUR_QUERY_STATE_VALUE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "tracer/core/filter.h"

/* A size of 0 is no value. */
struct state_value {
    const char *bytes;
    size_t size;
};

/* Events that tell the value are missing. With the second, they have been from the start. */
#define STATE_UNKNOWN ((struct state_value){"?", 1})
#define STATE_UNKNOWN_SO_FAR ((struct state_value){"??", 2})

static inline bool state_value_is_unknown(struct state_value value)
{
    return value.size && *value.bytes == '?';
}

/* Appends nothing for a missing value. */
void state_value_encode(const struct filter_value *result, struct buffer *out);

/* As an expression has it; an array or a structure is its JSON, as text. NULL without memory. */
struct filter_value *state_value_decode(struct state_value value, struct arena *arena);

/* As it stands between the brackets of a path: bare text, and an enumeration's number. */
void state_value_put_key(struct state_value value, struct buffer *out);

/*
 * The same for text; NULL if it does not fit. Paths are C strings, so a NUL becomes ASCII's
 * substitute and "0", and a substitute is doubled.
 */
char *state_put_key_text(char *out, const char *end, struct state_value text);

/* Text is in quotes, with escapes. */
void state_value_put_text(struct state_value value, struct buffer *out);
void state_value_put_json(struct state_value value, const char *member, struct buffer *out);

bool state_value_is_true(struct state_value value);

/* An enumeration also equals each of its labels. No value equals only no value. */
bool state_values_are_equal(struct state_value a, struct state_value b);

#endif
