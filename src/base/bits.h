/*
 * Loads of any width from any bit. They read whole words, so the data must be followed by
 * READ_SLACK_BYTES of readable memory.
 */
#ifndef SPUR_BASE_BITS_H
#define SPUR_BASE_BITS_H

#include <endian.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/compiler.h"

static inline uint64_t load_le64(const void *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

static inline uint64_t load_be64(const void *bytes)
{
    return __builtin_bswap64(load_le64(bytes));
}

static inline uint32_t load_le32(const void *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return le32toh(word);
}

static inline uint32_t load_be32(const void *bytes)
{
    return __builtin_bswap32(load_le32(bytes));
}

static inline void store_le64(void *bytes, uint64_t word)
{
    word = htole64(word);
    memcpy(bytes, &word, sizeof word);
}

/* The lowest size_bits bits, for 1 to 64. */
static inline uint64_t bit_mask(unsigned size_bits)
{
    return UINT64_MAX >> (64 - size_bits);
}

static inline uint64_t sign_extend(uint64_t value, unsigned size_bits)
{
    uint64_t sign = UINT64_C(1) << (size_bits - 1);
    return (value ^ sign) - sign;
}

/* Reads 1 to 64 bits that start at bit 0 to 7 of bytes. */
static inline uint64_t load_bits(const uint8_t *bytes, unsigned first_bit, unsigned size_bits,
                                 bool big_endian)
{
    if (big_endian)
        return (load_be64(bytes) << first_bit | (uint64_t)bytes[8] >> (8 - first_bit)) >>
               (64 - size_bits);
    return (load_le64(bytes) >> first_bit | (uint64_t)bytes[8] << 1 << (63 - first_bit)) &
           bit_mask(size_bits);
}

static ALWAYS_INLINE bool are_same_bytes(const uint8_t *a, const uint8_t *b, size_t size)
{
#ifdef __SSE2__
    if (LIKELY(size <= 32)) {
        const __m128i *left = (const __m128i *)a, *right = (const __m128i *)b;
        uint32_t low = (uint32_t)_mm_movemask_epi8(
            _mm_cmpeq_epi8(_mm_loadu_si128(left), _mm_loadu_si128(right)));
        uint32_t high = (uint32_t)_mm_movemask_epi8(
            _mm_cmpeq_epi8(_mm_loadu_si128(left + 1), _mm_loadu_si128(right + 1)));
        return (unsigned)__builtin_ctzll(~(uint64_t)(low | high << 16)) >= size;
    }
#endif
    return memcmp(a, b, size) == 0;
}

/* Returns the position of the first zero byte. If the first size have none, it is size or more. */
static inline size_t find_zero(const uint8_t *bytes, size_t size)
{
    size_t at = 0;
    do {
#ifdef __SSE2__
        __m128i chunk = _mm_loadu_si128((const __m128i *)(bytes + at));
        unsigned zeros = (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(chunk, _mm_setzero_si128()));
        if (zeros)
            return at + (unsigned)__builtin_ctz(zeros);
        at += 16;
#else
        uint64_t word = load_le64(bytes + at);
        uint64_t zeros = (word - 0x0101010101010101) & ~word & 0x8080808080808080;
        if (zeros)
            return at + (unsigned)__builtin_ctzll(zeros) / 8;
        at += 8;
#endif
    } while (at < size);
    return at;
}

#endif
