#include "chance.h"

static uint64_t state;

void chance_seed(uint64_t seed)
{
    state = seed;
}

/* SplitMix64. */
uint64_t chance_word(void)
{
    uint64_t word = state += UINT64_C(0x9E3779B97F4A7C15);
    word = (word ^ word >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    word = (word ^ word >> 27) * UINT64_C(0x94D049BB133111EB);
    return word ^ word >> 31;
}

unsigned chance_below(unsigned bound)
{
    return (unsigned)(chance_word() % bound);
}

bool one_in(unsigned count)
{
    return chance_below(count) == 0;
}

uint64_t chance_any_size(void)
{
    unsigned shift = chance_below(64);
    return chance_word() >> shift;
}
