/*
 * _elapsed_s, counted in attoseconds: an event's time is rounded only after the first event's value
 * has been taken off, and a double would lose nanoseconds after a few months.
 */
#ifndef SPUR_FORMATS_MODMED_ELAPSED_H
#define SPUR_FORMATS_MODMED_ELAPSED_H

#include <math.h>

#include "base/digits.h"
#include "model/clock.h"
#include "model/spelling.h"

#define ATTOS_PER_NS INT64_C(1000000000)
#define ATTOS_PER_S (ATTOS_PER_NS * NS_PER_S)

enum {
    ATTO_DIGITS = 18,
    ELAPSED_ROOM = 2 * NUMBER_ROOM,
};

static inline bool elapsed_of_double(double seconds, int128_t *attos)
{
    if (!(fabs(seconds) < 1e18))
        return false;
    int64_t whole = (int64_t)seconds;
    int64_t fraction = (int64_t)((seconds - (double)whole) * 0x1p62);
    *attos = (int128_t)whole * ATTOS_PER_S + ((int128_t)fraction * ATTOS_PER_S >> 62);
    return true;
}

/* False unless the value is, or spells, a number of fewer than 10^18 seconds. */
static inline bool elapsed_of_value(const struct spur_value *value, int128_t *attos)
{
    if (value->kind == SPUR_KIND_STRING)
        return spells_scaled(value->as.text, value->count, ATTO_DIGITS, attos);
    if (value->kind == SPUR_KIND_FLOAT)
        return elapsed_of_double(value->as.f64, attos);
    *attos = (int128_t)value->as.i64 * ATTOS_PER_S;
    return value->kind == SPUR_KIND_SIGNED
               ? value->as.i64 > -ATTOS_PER_S && value->as.i64 < ATTOS_PER_S
               : value->kind == SPUR_KIND_UNSIGNED && value->as.u64 < ATTOS_PER_S;
}

static inline int128_t elapsed_to_nearest_ns(int128_t attos)
{
    return (attos + (attos < 0 ? -ATTOS_PER_NS : ATTOS_PER_NS) / 2) / ATTOS_PER_NS;
}

/* Needs ELAPSED_ROOM. The result is a JSON number, with no more decimals than it needs. */
static inline char *put_elapsed(char *out, int128_t attos)
{
    uint128_t magnitude = attos < 0 ? -(uint128_t)attos : (uint128_t)attos;
    *out = '-';
    out = put_unsigned(out + (attos < 0), (uint64_t)(magnitude / ATTOS_PER_S));
    *out = '.';
    out = put_padded(out + 1, (uint64_t)(magnitude % ATTOS_PER_S), ATTO_DIGITS);
    while (out[-1] == '0' && out[-2] != '.')
        out--;
    return out;
}

#endif
