#include "formats/ctf/decoder/scalar.h"

#include <math.h>

#include "base/bits.h"
#include "base/encoding.h"
#include "model/limits.h"

/* Room for the widest integer, the rest of its last LEB128 group, and a byte for the sign. */
enum {
    WIDE_BYTES = LIMIT_SCALAR_BITS / 8 + 8
};

static uint64_t reverse_bits(uint64_t word, unsigned size_bits)
{
    word = (word & 0x5555555555555555) << 1 | (word >> 1 & 0x5555555555555555);
    word = (word & 0x3333333333333333) << 2 | (word >> 2 & 0x3333333333333333);
    word = (word & 0x0F0F0F0F0F0F0F0F) << 4 | (word >> 4 & 0x0F0F0F0F0F0F0F0F);
    return __builtin_bswap64(word) >> (64 - size_bits);
}

static uint64_t load_piece(const struct ctf_type *type, uintptr_t origin, uint64_t position,
                           unsigned size_bits)
{
    uint64_t word = load_bits(byte_at(origin, position), position % 8, size_bits, type->big_endian);
    return type->reversed_bits ? reverse_bits(word, size_bits) : word;
}

uint64_t scalar_load_word(const struct ctf_type *type, uintptr_t origin, uint64_t position)
{
    uint64_t word = load_piece(type, origin, position, type->shown.size_bits);
    if (type->shown.kind == SPUR_KIND_SIGNED)
        return sign_extend(word, type->shown.size_bits);
    return type->shown.kind == SPUR_KIND_BOOL ? word != 0 : word;
}

/* Gives the field's bits, lowest byte first. out must be zeroed. */
static void load_wide(const struct ctf_type *type, uintptr_t origin, uint64_t position,
                      uint8_t *out)
{
    unsigned size_bits = type->shown.size_bits;
    bool highest_first = type->big_endian != type->reversed_bits;
    for (unsigned done = 0; done < size_bits; done += 64) {
        unsigned piece = MIN(size_bits - done, 64);
        unsigned offset = highest_first ? size_bits - done - piece : done;
        store_le64(out + done / 8, load_piece(type, origin, position + offset, piece));
    }
}

static void extend_wide_sign(uint8_t *bytes, unsigned size_bits)
{
    if (!(bytes[(size_bits - 1) / 8] >> (size_bits - 1) % 8 & 1))
        return;
    bytes[size_bits / 8] |= (uint8_t)(0xFF << size_bits % 8);
    memset(bytes + size_bits / 8 + 1, 0xFF, WIDE_BYTES - (size_bits / 8 + 1));
}

static bool make_wide_value(const uint8_t *bytes, unsigned size_bits, struct arena *arena,
                            struct spur_value *value)
{
    value->kind = SPUR_KIND_WIDE_INTEGER;
    value->count = size_bits / 8 + 1;
    value->as.bytes = arena ? arena_copy(arena, bytes, value->count) : NULL;
    return !arena || value->as.bytes;
}

/* Converts an IEEE 754 binary number to the nearest double. */
static double convert_float(uint128_t bits, unsigned size_bits)
{
    unsigned exponent_bits = size_bits == 16 ? 5 : size_bits == 32 ? 8 : size_bits == 64 ? 11 : 15;
    unsigned fraction_bits = size_bits - 1 - exponent_bits;
    int highest_exponent = (1 << exponent_bits) - 1;
    int exponent = (int)(bits >> fraction_bits) & highest_exponent;
    uint128_t significand = bits & (((uint128_t)1 << fraction_bits) - 1);
    double sign = bits >> (size_bits - 1) ? -1.0 : 1.0;
    if (exponent == highest_exponent)
        return copysign(significand ? NAN : INFINITY, sign);
    significand |= (uint128_t)(exponent != 0) << fraction_bits;
    int scale = MAX(exponent, 1) - highest_exponent / 2 - (int)fraction_bits;

    /* Round once, to the bits that the double will have, which are fewer for a subnormal. */
    int dropped = MAX((int)fraction_bits - 52, -1074 - scale);
    if (dropped > 120)
        return copysign(0.0, sign);
    if (dropped > 0) {
        uint128_t half = (uint128_t)1 << (dropped - 1);
        significand = (significand + half - 1 + (significand >> dropped & 1)) >> dropped;
        scale += dropped;
    }
    return copysign(ldexp((double)(uint64_t)significand, scale), sign);
}

/* Returns the same number in IEEE 754's 128 bits, which leave the leading 1 out. */
static uint128_t widen_x87(const struct ctf_type *type, uint128_t bits)
{
    uint16_t sign_and_exponent =
        (uint16_t)(bits >> (type->big_endian ? type->shown.size_bits - 16 : 64));
    uint64_t significand = (uint64_t)bits;
    if (sign_and_exponent & 0x7FFF && !(significand >> 63)) /* which the processor takes for NaN */
        return ~(uint128_t)0 >> 1;
    return (uint128_t)sign_and_exponent << 112 | (uint128_t)(significand << 1) << 48;
}

bool scalar_load_fixed(const struct ctf_type *type, uintptr_t origin, uint64_t position,
                       struct arena *arena, struct spur_value *value)
{
    if (type->layout == CTF_BYTES)
        return scalar_load_bytes_at(type, origin, position, type->length, arena, value);
    unsigned size_bits = type->shown.size_bits;
    *value = (struct spur_value){.kind = type->shown.kind, .type = &type->shown};
    if (size_bits <= 64) {
        value->as.u64 = scalar_load_word(type, origin, position);
        if (type->fraction_bits) {
            double whole = type->has_sign ? (double)(int64_t)sign_extend(value->as.u64, size_bits)
                                          : (double)value->as.u64;
            value->as.f64 = ldexp(whole, -type->fraction_bits);
        } else if (value->kind == SPUR_KIND_FLOAT && size_bits == 32) {
            float narrow;
            memcpy(&narrow, &(uint32_t){(uint32_t)value->as.u64}, sizeof narrow);
            value->as.f64 = narrow;
        } else if (value->kind == SPUR_KIND_FLOAT && size_bits == 16) {
            value->as.f64 = convert_float(value->as.u64, 16);
        }
        return true;
    }
    uint8_t bytes[WIDE_BYTES] = {0};
    load_wide(type, origin, position, bytes);
    if (value->kind == SPUR_KIND_FLOAT) {
        uint128_t bits = (uint128_t)load_le64(bytes + 8) << 64 | load_le64(bytes);
        value->as.f64 = convert_float(type->is_x87 ? widen_x87(type, bits) : bits, 128);
        return true;
    }
    if (value->kind == SPUR_KIND_BOOL) {
        for (size_t i = 0; i < sizeof bytes; i++)
            value->as.u64 |= bytes[i] != 0;
        return true;
    }
    if (value->kind == SPUR_KIND_SIGNED)
        extend_wide_sign(bytes, size_bits);
    return make_wide_value(bytes, size_bits, arena, value);
}

size_t scalar_find_zero_unit(const uint8_t *bytes, size_t size, unsigned unit_bytes)
{
    if (unit_bytes == 1) {
        size_t at = find_zero(bytes, size);
        return MIN(at, size);
    }
    for (size_t at = 0; size - at >= unit_bytes; at += unit_bytes)
        if ((load_le32(bytes + at) & bit_mask(unit_bytes * 8)) == 0)
            return at;
    return size;
}

bool scalar_load_bytes(const struct ctf_type *type, const uint8_t *bytes, size_t size,
                       struct arena *arena, struct spur_value *value)
{
    if (type->shown.kind == SPUR_KIND_STRING)
        size = scalar_find_zero_unit(bytes, size, encoding_unit_bytes(type->encoding));
    *value = (struct spur_value){type->shown.kind, (uint32_t)size, &type->shown, {.bytes = bytes}};
    if (type->shown.kind != SPUR_KIND_STRING || type->encoding == ENCODING_UTF8)
        return true;
    char *text = arena_take(arena, 2 * size + 3);
    const char *end = text ? utf8_from_wide(text, bytes, size, type->encoding, NULL) : NULL;
    if (!end)
        return false;
    value->count = (uint32_t)(end - text);
    value->as.text = text;
    return true;
}

bool scalar_load_bytes_at(const struct ctf_type *type, uintptr_t origin, uint64_t position,
                          size_t size, struct arena *arena, struct spur_value *value)
{
    const uint8_t *bytes = byte_at(origin, position);
    if (position % 8 == 0)
        return scalar_load_bytes(type, bytes, size, arena, value);
    uint8_t *shifted = arena_take(arena, size);
    if (!shifted)
        return false;
    for (size_t i = 0; i < size; i++)
        shifted[i] = (uint8_t)load_bits(bytes + i, position % 8, 8, type->big_endian);
    return scalar_load_bytes(type, shifted, size, arena, value);
}

static enum fault load_long_leb128(const uint8_t *bytes, size_t size, struct arena *arena,
                                   struct spur_value *value)
{
    uint8_t wide[WIDE_BYTES] = {0};
    for (size_t i = 0; i < size; i++) {
        unsigned group = (bytes[i] & 0x7Fu) << 7 * i % 8;
        wide[7 * i / 8] |= (uint8_t)group;
        wide[7 * i / 8 + 1] |= (uint8_t)(group >> 8);
    }
    bool is_signed = value->kind == SPUR_KIND_SIGNED;
    if (is_signed)
        extend_wide_sign(wide, 7 * (unsigned)size);
    value->as.u64 = load_le64(wide);
    uint8_t fill = is_signed && value->as.i64 < 0 ? 0xFF : 0;
    for (size_t i = 8; i < sizeof wide; i++)
        if (wide[i] != fill)
            return make_wide_value(wide, 7 * (unsigned)size, arena, value) ? FAULT_NONE
                                                                           : FAULT_MEMORY;
    return FAULT_NONE;
}

enum fault scalar_load_leb128(const struct ctf_type *type, const uint8_t *bytes, size_t *size,
                              struct arena *arena, struct spur_value *value)
{
    uint64_t word = 0;
    size_t used = 0;
    do {
        if (used == *size)
            return FAULT_OVERRUN;
        if (7 * used > LIMIT_SCALAR_BITS)
            return FAULT_WIDE_INTEGER;
        word |= (uint64_t)(bytes[used] & 0x7F) << 7 * used % 64;
    } while (bytes[used++] & 0x80);
    *size = used;
    *value = (struct spur_value){type->shown.kind, 0, &type->shown, {.u64 = word}};
    if (7 * used > 64)
        return load_long_leb128(bytes, used, arena, value);
    if (value->kind == SPUR_KIND_SIGNED)
        value->as.u64 = sign_extend(word, 7 * (unsigned)used);
    return FAULT_NONE;
}
