/* Parquet's encodings of numbers. Each appends, and a failure shows in the buffer. */
#ifndef SPUR_FORMATS_PARQUET_PACKING_H
#define SPUR_FORMATS_PARQUET_PACKING_H

#include "base/buffer.h"

static inline unsigned bit_width(uint64_t largest)
{
    return largest ? 64 - (unsigned)__builtin_clzll(largest) : 0;
}

/* Columns of one value are common, and memcmp tells them faster than any loop here. */
static inline bool are_all_alike(const uint64_t *numbers, size_t count)
{
    return count < 2 || memcmp(numbers, numbers + 1, (count - 1) * sizeof *numbers) == 0;
}

/* The hybrid of runs and bit packing, with no length in front. */
void pack_runs(struct buffer *out, const uint64_t *numbers, size_t count, unsigned width_bits);

/* The same, for `count` times one number. */
void pack_run(struct buffer *out, uint64_t number, size_t count, unsigned width_bits);

/* DELTA_BINARY_PACKED. Narrow numbers are signed ones of 32 bits. */
void pack_deltas(struct buffer *buffer, const uint64_t *numbers, size_t count, bool are_narrow);

/* The same, for `count` times one number. */
void pack_steady(struct buffer *buffer, uint64_t number, size_t count);

/* PLAIN, for booleans. */
void pack_flags(struct buffer *out, const uint64_t *flags, size_t count);

#endif
