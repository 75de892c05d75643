/* Numbers in groups of 7 bits, lowest first, as Thrift, Parquet and Protocol Buffers have them. */
#ifndef SPUR_BASE_VARINT_H
#define SPUR_BASE_VARINT_H

#include "base/bits.h"
#include "base/buffer.h"

enum {
    VARINT_ROOM = 10
};

/* Spreads the low 56 bits over eight bytes. */
static ALWAYS_INLINE uint64_t spread_septets(uint64_t number)
{
    number = (number & 0xFFFFFFF) | (number << 4 & UINT64_C(0x0FFFFFFF00000000));
    number = (number & UINT64_C(0x00003FFF00003FFF)) | (number << 2 & UINT64_C(0x3FFF00003FFF0000));
    return (number & UINT64_C(0x007F007F007F007F)) | (number << 1 & UINT64_C(0x7F007F007F007F00));
}

static ALWAYS_INLINE uint64_t gather_septets(uint64_t word)
{
    word = (word & UINT64_C(0x007F007F007F007F)) | (word & UINT64_C(0x7F007F007F007F00)) >> 1;
    word = (word & UINT64_C(0x00003FFF00003FFF)) | (word & UINT64_C(0x3FFF00003FFF0000)) >> 2;
    return (word & 0xFFFFFFF) | (word & UINT64_C(0x0FFFFFFF00000000)) >> 4;
}

/* It may scribble on all of VARINT_ROOM. */
static ALWAYS_INLINE char *put_varint(char *out, uint64_t number)
{
    const uint64_t continuations = UINT64_C(0x8080808080808080);
    if (number < 0x80) {
        *out = (char)number;
        return out + 1;
    }
    unsigned size = (70 - (unsigned)__builtin_clzll(number)) / 7;
    if (size <= 8) {
        store_le64(out, spread_septets(number) | continuations >> (72 - 8 * size));
    } else {
        store_le64(out, spread_septets(number) | continuations);
        out[8] = (char)(number >> 56);
        out[9] = 1;
    }
    return out + size;
}

static inline void buffer_put_varint(struct buffer *buffer, uint64_t number)
{
    if (buffer_reserve(buffer, VARINT_ROOM))
        buffer->size = (size_t)(put_varint(buffer->data + buffer->size, number) - buffer->data);
}

/* Returns its end, or NULL if it does not end before `end` and within VARINT_ROOM. */
static ALWAYS_INLINE const char *varint_take(const char *at, const char *end, uint64_t *number)
{
    if (LIKELY(at < end && !(*at & 0x80))) {
        *number = (uint8_t)*at;
        return at + 1;
    }
    uint64_t word = end - at >= 8 ? load_le64(at) : UINT64_MAX;
    uint64_t stops = ~word & UINT64_C(0x8080808080808080);
    if (LIKELY(stops)) {
        *number = gather_septets(word & (stops ^ (stops - 1)));
        return at + (unsigned)__builtin_ctzll(stops) / 8 + 1;
    }
    *number = 0;
    for (unsigned shift = 0; at < end && shift < 64; shift += 7) {
        *number |= (uint64_t)(*at & 0x7F) << shift;
        if (!(*at++ & 0x80))
            return at;
    }
    return NULL;
}

static inline uint64_t zigzag(int64_t number)
{
    return (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0);
}

#endif
