#include "base/digits.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* QUADS_N(q) runs through the last N digits, where q has those before them. */
#define QUADS_1(q)                                                                            \
    (q), (q) + (1 << 24), (q) + (2 << 24), (q) + (3 << 24), (q) + (4 << 24), (q) + (5 << 24), \
        (q) + (6 << 24), (q) + (7 << 24), (q) + (8 << 24), (q) + (9 << 24)
#define QUADS_2(q)                                                                      \
    QUADS_1(q), QUADS_1((q) + 0x10000), QUADS_1((q) + 0x20000), QUADS_1((q) + 0x30000), \
        QUADS_1((q) + 0x40000), QUADS_1((q) + 0x50000), QUADS_1((q) + 0x60000),         \
        QUADS_1((q) + 0x70000), QUADS_1((q) + 0x80000), QUADS_1((q) + 0x90000)
#define QUADS_3(q)                                                                              \
    QUADS_2(q), QUADS_2((q) + 0x100), QUADS_2((q) + 0x200), QUADS_2((q) + 0x300),               \
        QUADS_2((q) + 0x400), QUADS_2((q) + 0x500), QUADS_2((q) + 0x600), QUADS_2((q) + 0x700), \
        QUADS_2((q) + 0x800), QUADS_2((q) + 0x900)

const uint32_t digit_quads[10000] = {QUADS_3(0), QUADS_3(1), QUADS_3(2), QUADS_3(3), QUADS_3(4),
                                     QUADS_3(5), QUADS_3(6), QUADS_3(7), QUADS_3(8), QUADS_3(9)};

const uint64_t powers_of_ten[20] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
    UINT64_C(10000000000000000000),
};

char *put_long_unsigned(char *out, uint64_t number)
{
    uint64_t high = number / 100000000;
    if (high >= 100000000) {
        out = put_up_to_8_digits(out, (uint32_t)(high / 100000000));
        out = put_8_digits(out, (uint32_t)(high % 100000000));
    } else {
        out = put_up_to_8_digits(out, (uint32_t)high);
    }
    return put_8_digits(out, (uint32_t)(number % 100000000));
}

char *put_padded(char *out, uint64_t number, unsigned width)
{
    for (; width > 1 && number < powers_of_ten[width - 1]; width--)
        *out++ = '0';
    return put_unsigned(out, number);
}

/* The eight hexadecimal digits of a number, the first in the lowest byte. */
static uint64_t spread_hex(uint32_t number)
{
    uint64_t lanes = number;
    lanes = (lanes | lanes << 16) & 0x0000FFFF0000FFFF;
    lanes = (lanes | lanes << 8) & 0x00FF00FF00FF00FF;
    lanes = (lanes | lanes << 4) & 0x0F0F0F0F0F0F0F0F;
    uint64_t letters = (lanes + 0x0606060606060606) >> 4 & 0x0101010101010101;
    return __builtin_bswap64(lanes + ASCII_ZEROS + letters * ('A' - '9' - 1));
}

char *put_hex(char *out, uint64_t number)
{
    unsigned zeros = (unsigned)__builtin_clzll(number | 1) / 4;
    number <<= 4 * zeros;
    store_le64(out, spread_hex((uint32_t)(number >> 32)));
    store_le64(out + 8, spread_hex((uint32_t)number));
    return out + 16 - zeros;
}

char *put_wide_decimal(char *out, const uint8_t *bytes, size_t size)
{
    uint8_t magnitude[256];
    uint32_t groups[80]; /* of eight digits, lowest first */
    bool negative = bytes[size - 1] & 0x80;
    unsigned carry = negative;
    for (size_t i = 0; i < size; i++, carry >>= 8) {
        carry += negative ? (uint8_t)~bytes[i] : bytes[i];
        magnitude[i] = (uint8_t)carry;
    }
    size_t count = 0;
    do {
        uint64_t rest = 0;
        for (size_t i = size; i-- > 0; rest %= 100000000) {
            rest = rest << 8 | magnitude[i];
            magnitude[i] = (uint8_t)(rest / 100000000);
        }
        groups[count++] = (uint32_t)rest;
        while (size > 0 && magnitude[size - 1] == 0)
            size--;
    } while (size > 0);
    *out = '-';
    out = put_up_to_8_digits(out + negative, groups[--count]);
    while (count > 0)
        out = put_8_digits(out, groups[--count]);
    return out;
}

/* A positive number, rounded to some digits: digits * 10^(exponent + 1 - their count). */
struct decimal {
    uint64_t digits;
    int exponent;
    double error_in_ulps; /* how far the rounding moved it, in steps of a double; below 0 if down */
};

/* log10(2) is 1233 / 4096 closely enough. The guess is right, or one too low. */
static ALWAYS_INLINE int guess_exponent(int binary)
{
    return ((binary + 4096) * 1233 >> 12) - 1233;
}

/* Rounds half to even in exact integer arithmetic. False where 128 bits are not enough. */
static ALWAYS_INLINE bool round_exactly(double number, int count, struct decimal *out)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    int binary = (int)(bits >> 52) - 1023;
    if (binary < -70 || binary > 62)
        return false;
    uint64_t significand = (bits & bit_mask(52)) | UINT64_C(1) << 52;
    for (out->exponent = guess_exponent(binary);; out->exponent++) {
        int scale = count - 1 - out->exponent, shift = 52 - binary;
        if (scale > 22)
            return false;
        uint128_t ulp, rest, whole; /* number * 10^scale is digits + rest / whole */
        if (scale >= 0 && shift >= 0) {
            ulp = (uint128_t)powers_of_ten[MIN(scale, 19)] * powers_of_ten[MAX(scale - 19, 0)];
            whole = (uint128_t)1 << shift;
            out->digits = (uint64_t)(significand * ulp >> shift);
            rest = significand * ulp & (whole - 1);
        } else if (scale < 0) {
            ulp = (uint64_t)1 << MAX(-shift, 0);
            whole = (uint128_t)powers_of_ten[-scale] << MAX(shift, 0);
            out->digits = (uint64_t)(significand * ulp) / (uint64_t)whole;
            rest = significand * ulp - out->digits * whole;
        } else {
            return false;
        }
        if (out->digits >= powers_of_ten[count])
            continue;
        bool up = 2 * rest + (out->digits & 1) > whole;
        out->digits += up;
        out->error_in_ulps =
            up ? (double)(whole - rest) / (double)ulp : -(double)rest / (double)ulp;
        if (out->digits == powers_of_ten[count]) {
            out->digits /= 10;
            out->exponent++;
        }
        return true;
    }
}

/* The same through the C library. Returns the number that those digits read back as. */
static NOINLINE double round_slowly(double number, int count, bool is_single, struct decimal *out)
{
    char text[40];
    snprintf(text, sizeof text, "%.*e", count - 1, number);
    const char *at = text;
    for (out->digits = 0; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9')
            out->digits = out->digits * 10 + (uint64_t)(*at - '0');
    out->exponent = (int)strtol(at + 1, NULL, 10);
    return is_single ? strtof(text, NULL) : strtod(text, NULL);
}

/* Places the point in digits that have no zeros at their end. They are followed by zeros, though.
 */
static ALWAYS_INLINE char *lay_out(char *out, const char *digits, int count, int exponent,
                                   int plain_below)
{
    enum {
        MOST_DIGITS = 24
    };
    if (exponent < -4 || exponent >= plain_below) {
        out[0] = digits[0];
        out[1] = '.';
        memcpy(out + 2, digits + 1, MOST_DIGITS);
        out += count + (count > 1);
        *out++ = 'e';
        *out++ = exponent < 0 ? '-' : '+';
        return put_padded(out, (uint64_t)abs(exponent), 2);
    }
    if (exponent < 0) {
        memcpy(out, "0.00000", sizeof "0.00000");
        memcpy(out + 1 - exponent, digits, MOST_DIGITS);
        return out + 1 - exponent + count;
    }
    memcpy(out, digits, MOST_DIGITS);
    out[exponent + 1] = '.';
    memcpy(out + exponent + 2, digits + exponent + 1, MOST_DIGITS);
    return out + (count > exponent + 1 ? count + 1 : exponent + 1);
}

static char *put_word(char *out, const char *word)
{
    return mempcpy(out, word, strlen(word));
}

enum {
    G_DIGITS = 6
};

/* To G_DIGITS, with doubles. False near a tie, where their error could matter. */
static ALWAYS_INLINE bool round_quickly(double number, struct decimal *out)
{
    enum {
        LOWEST_EXPONENT = -8
    };
    static const double scales[] = {1e13, 1e12, 1e11, 1e10, 1e9,  1e8,  1e7,  1e6,  1e5, 1e4,
                                    1e3,  1e2,  1e1,  1,    1e-1, 1e-2, 1e-3, 1e-4, 1e-5};
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    unsigned at = (unsigned)(guess_exponent((int)(bits >> 52) - 1023) - LOWEST_EXPONENT);
    if (at >= COUNT_OF(scales) - 1)
        return false;
    at += number * scales[at] >= 1e6;
    double scaled = number * scales[at];
    int64_t digits = (int64_t)(scaled + 0.5);
    *out = (struct decimal){(uint64_t)digits, (int)at + LOWEST_EXPONENT, 0};
    return fabs(scaled - (double)digits) < 0.4999 && digits < 1000000 && scaled >= 1e5;
}

char *put_float_g(char *out, double number)
{
    *out = '-';
    out += signbit(number) != 0;
    number = fabs(number);
    struct decimal decimal;
    if (UNLIKELY(!round_quickly(number, &decimal)) && !round_exactly(number, G_DIGITS, &decimal)) {
        if (number == 0 || !isfinite(number))
            return put_word(out, number == 0 ? "0" : isinf(number) ? "inf" : "nan");
        round_slowly(number, G_DIGITS, false, &decimal);
    }
    uint64_t digits = spread_digits((uint32_t)decimal.digits) >> 8 * (8 - G_DIGITS);
    int count = 8 - __builtin_clzll(digits) / 8;
    digits |= ASCII_ZEROS;
    if (decimal.exponent >= 0 && decimal.exponent < G_DIGITS) {
        int whole = decimal.exponent + 1;
        store_le64(out, digits);
        store_le64(out + whole, digits >> 8 * whole << 8 | '.');
        return out + (count > whole ? count + 1 : whole);
    }
    char text[NUMBER_ROOM] = "";
    store_le64(text, digits);
    return lay_out(out, text, count, decimal.exponent, G_DIGITS);
}

static bool reads_back(double number, int count, bool is_single, struct decimal *decimal)
{
    int ignored;
    if (round_exactly(number, count, decimal)) {
        /* Below a power of two, numbers lie twice as close together. */
        double reach = is_single ? 0x1p28 : 0.5, error = fabs(decimal->error_in_ulps);
        if (decimal->error_in_ulps < 0 && frexp(number, &ignored) == 0.5)
            reach /= 2;
        if (fabs(error - reach) > reach * 0x1p-40)
            return error < reach;
    }
    return round_slowly(number, count, is_single, decimal) == number;
}

char *put_float_shortest(char *out, double number, bool is_single)
{
    *out = '-';
    out += signbit(number) != 0;
    number = fabs(number);
    if (number == 0)
        return put_word(out, "0.0");
    /* A normal number that needs fewer digits than these gets them here, followed by zeros. */
    int count = is_single ? 6 : 15, most = is_single ? 9 : 17;
    if (number < (is_single ? 0x1p-126 : 0x1p-1022))
        count = 1;
    struct decimal decimal;
    while (!reads_back(number, count, is_single, &decimal) && count < most)
        count++;

    char text[NUMBER_ROOM] = "";
    memset(put_unsigned(text, decimal.digits), '0', 32);
    while (count > 1 && text[count - 1] == '0')
        count--;
    enum {
        PLAIN_BELOW = 16
    };
    out = lay_out(out, text, count, decimal.exponent, PLAIN_BELOW);
    bool is_whole = decimal.exponent >= count - 1 && decimal.exponent < PLAIN_BELOW;
    return is_whole ? put_word(out, ".0") : out;
}
