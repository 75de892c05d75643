#include "query/stats/exact_sum.h"

#include <math.h>
#include <string.h>

enum {
    LIMB_BITS = 32,
    FRACTION_BITS = 52,
    ONE_AT_BIT = 1074,
    TERMS_BETWEEN_CARRIES = 1 << 29,
};

/* Leaves the sign in the highest limb. */
static void carry(struct exact_sum *sum)
{
    for (int i = 0; i + 1 < SUM_LIMBS; i++) {
        sum->limbs[i + 1] += sum->limbs[i] >> LIMB_BITS;
        sum->limbs[i] &= UINT32_MAX;
    }
    sum->uncarried = 0;
}

static void add_at(struct exact_sum *sum, uint64_t magnitude, bool is_negative, unsigned bit)
{
    uint128_t shifted = (uint128_t)magnitude << bit % LIMB_BITS;
    for (unsigned i = 0; i < 3; i++, shifted >>= LIMB_BITS)
        sum->limbs[bit / LIMB_BITS + i] +=
            is_negative ? -(int64_t)(uint32_t)shifted : (int64_t)(uint32_t)shifted;
    if (++sum->uncarried == TERMS_BETWEEN_CARRIES)
        carry(sum);
}

void exact_sum_add(struct exact_sum *sum, double term)
{
    if (!isfinite(term)) {
        sum->infinities += term;
        return;
    }
    uint64_t bits;
    memcpy(&bits, &term, sizeof bits);
    unsigned exponent = bits >> FRACTION_BITS & 0x7FF;
    uint64_t significand = (bits & ((UINT64_C(1) << FRACTION_BITS) - 1)) | (uint64_t)(exponent != 0)
                                                                               << FRACTION_BITS;
    add_at(sum, significand, bits >> 63, MAX(exponent, 1) - 1);
}

void exact_sum_add_integer(struct exact_sum *sum, int128_t term)
{
    uint128_t magnitude = term < 0 ? -(uint128_t)term : (uint128_t)term;
    add_at(sum, (uint64_t)magnitude, term < 0, ONE_AT_BIT);
    add_at(sum, (uint64_t)(magnitude >> 64), term < 0, ONE_AT_BIT + 64);
}

void exact_sum_join(struct exact_sum *sum, const struct exact_sum *other)
{
    carry(sum);
    for (int i = 0; i < SUM_LIMBS; i++)
        sum->limbs[i] += other->limbs[i];
    sum->infinities += other->infinities;
    carry(sum);
}

long double exact_sum_value(struct exact_sum *sum)
{
    carry(sum);
    struct exact_sum magnitude = *sum;
    bool is_negative = sum->limbs[SUM_LIMBS - 1] < 0;
    for (int i = 0; is_negative && i < SUM_LIMBS; i++)
        magnitude.limbs[i] = -magnitude.limbs[i];
    carry(&magnitude);
    long double value = 0;
    for (int i = 0; i < SUM_LIMBS; i++)
        value += ldexpl((long double)magnitude.limbs[i], i * LIMB_BITS - ONE_AT_BIT);
    return sum->infinities != 0 ? sum->infinities : is_negative ? -value : value;
}
