/* The numbers, truth values and times that text spells. None depends on the locale. */
#ifndef SPUR_MODEL_SPELLING_H
#define SPUR_MODEL_SPELLING_H

#include "model/limits.h"
#include "model/type.h"

enum {
    WIDE_INTEGER_ROOM = LIMIT_SCALAR_BITS / 8 + 1
};

/* Compares ASCII letters without regard to case. */
bool same_but_for_case(const char *a, const char *b, size_t size);
bool spells_word(const char *text, size_t size, const char *word);

/* TRUE or FALSE, in any case. */
bool spells_boolean(const char *text, size_t size, struct spur_value *value);

/* 0x and pairs of hex digits. */
bool spells_bytes(const char *text, size_t size);

/*
 * A decimal number, NaN or Infinity. With no point or exponent it is an exact integer, up to
 * LIMIT_SCALAR_BITS; a wide one points to `wide`, which has WIDE_INTEGER_ROOM bytes.
 */
bool spells_number(const char *text, size_t size, struct spur_value *value, uint8_t *wide);

/* A decimal number times 10^power, rounded toward 0. False too if that has over 36 digits. */
bool spells_scaled(const char *text, size_t size, int power, int128_t *scaled);

/* An ISO 8601 date and time with an offset from UTC, to the nearest nanosecond since the epoch. */
bool spells_timestamp(const char *text, size_t size, int128_t *time_ns);

/* The narrowest value for a magnitude of WIDE_INTEGER_ROOM bytes, lowest first, which it reuses. */
struct spur_value integer_of_magnitude(uint8_t *wide, bool is_negative);

#endif
