#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "chance.h"
#include "tracer/metadata/crc32c.h"

static uint32_t bit_by_bit(const uint8_t *bytes, size_t size)
{
    uint32_t state = UINT32_MAX;
    for (size_t bit = 0; bit < 8 * size; bit++)
        state = state >> 1 ^ ((state ^ bytes[bit / 8] >> bit % 8) & 1 ? 0x82F63B78 : 0);
    return ~state;
}

static void the_standard_check_value_comes_out(void **state)
{
    (void)state;
    assert_int_equal(spur_crc32c(0, "123456789", 9), 0xE3069283);
    assert_int_equal(spur_crc32c_by_table(0, "123456789", 9), 0xE3069283);
    assert_int_equal(spur_crc32c(7, NULL, 0), 7);
}

static void any_size_alignment_and_split_gives_the_same(void **state)
{
    (void)state;
    static uint8_t bytes[1 << 17];
    chance_seed(1);
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)chance_word();
    for (int round = 0; round < 1000 / CHANCE_THINNING; round++) {
        const uint8_t *start = bytes + chance_below(16);
        unsigned size = chance_below((sizeof bytes - 16) >> chance_below(14));
        unsigned first = chance_below(size + 1);
        uint32_t expected = bit_by_bit(start, size);
        assert_int_equal(spur_crc32c(0, start, size), expected);
        assert_int_equal(spur_crc32c_by_table(0, start, size), expected);
        assert_int_equal(spur_crc32c(spur_crc32c(0, start, first), start + first, size - first),
                         expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_standard_check_value_comes_out),
        cmocka_unit_test(any_size_alignment_and_split_gives_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
