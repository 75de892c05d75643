/*
 * Numbers to text, fast. Each function returns the end of what it wrote, adds no NUL, and may
 * scribble past that end: give it NUMBER_ROOM bytes.
 */
#ifndef SPUR_BASE_DIGITS_H
#define SPUR_BASE_DIGITS_H

#include "base/bits.h"

enum {
    NUMBER_ROOM = 80
};

#define ASCII_ZEROS UINT64_C(0x3030303030303030)

extern const uint64_t powers_of_ten[20] __attribute__((visibility("hidden")));

/* The four digits of each number, as values from 0 to 9, one a byte, the first in the lowest. */
extern const uint32_t digit_quads[10000] __attribute__((visibility("hidden")));

/* The same for the eight digits of a number below 10^8. */
static ALWAYS_INLINE uint64_t spread_digits(uint32_t number)
{
    return digit_quads[number / 10000] | (uint64_t)digit_quads[number % 10000] << 32;
}

static ALWAYS_INLINE char *put_8_digits(char *out, uint32_t number)
{
    store_le64(out, spread_digits(number) | ASCII_ZEROS);
    return out + 8;
}

/* For a number below 10^6. Two given bytes follow the digits. */
static ALWAYS_INLINE void put_6_digits(char *out, uint32_t number, const char after[static 2])
{
    store_le64(out, digit_quads[number / 1000] >> 8 | (uint64_t)digit_quads[number % 1000] << 16 |
                        ASCII_ZEROS >> 16 | (uint64_t)(uint8_t)after[0] << 48 |
                        (uint64_t)(uint8_t)after[1] << 56);
}

static ALWAYS_INLINE char *put_9_digits(char *out, uint32_t number)
{
    *out = (char)('0' + number / 100000000);
    return put_8_digits(out + 1, number % 100000000);
}

static ALWAYS_INLINE char *put_up_to_8_digits(char *out, uint32_t number)
{
    uint64_t digits = spread_digits(number);
    uint64_t zero_bits = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) & 56;
    store_le64(out, (digits | ASCII_ZEROS) >> zero_bits);
    return out + 8 - zero_bits / 8;
}

char *put_long_unsigned(char *out, uint64_t number);

static ALWAYS_INLINE char *put_unsigned(char *out, uint64_t number)
{
    return number < 100000000 ? put_up_to_8_digits(out, (uint32_t)number)
                              : put_long_unsigned(out, number);
}

static ALWAYS_INLINE char *put_signed(char *out, int64_t number)
{
    uint64_t negative = (uint64_t)number >> 63;
    *out = '-';
    return put_unsigned(out + negative, ((uint64_t)number ^ -negative) + negative);
}

/* Pads with zeros to a width of at most 20. */
char *put_padded(char *out, uint64_t number, unsigned width);

/* Upper case, with no prefix. */
char *put_hex(char *out, uint64_t number);

/* Two lower-case digits. */
static inline char *put_hex_byte(char *out, uint8_t byte)
{
    out[0] = "0123456789abcdef"[byte >> 4];
    out[1] = "0123456789abcdef"[byte & 15];
    return out + 2;
}

/* A two's complement number of at most 256 bytes, lowest first. Needs 3 * size + NUMBER_ROOM. */
char *put_wide_decimal(char *out, const uint8_t *bytes, size_t size);

/* As printf's %g. */
char *put_float_g(char *out, double number);

/*
 * The fewest digits that read back as the same finite number: as a float if is_single, else as a
 * double. The result is valid JSON, and always has a point or an exponent.
 */
char *put_float_shortest(char *out, double number, bool is_single);

#endif
