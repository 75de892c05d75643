#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "chance.h"
#include "model/clock.h"

static void time_is_the_floor_of_the_exact_sum(void **state)
{
    (void)state;
    struct clock clock = {.frequency_hz = 3, .offset_s = -10, .offset_ticks = 2};
    assert_int_equal(clock_to_ns_clamped(&clock, 0), -9333333334);
    assert_int_equal(clock_to_ns_clamped(&clock, 1), -9000000000);
    clock = (struct clock){.frequency_hz = 1000000, .shift_ns = -1};
    assert_int_equal(clock_to_ns_clamped(&clock, 1700000000123457), 1700000000123456999);
    clock = (struct clock){.frequency_hz = UINT64_MAX, .offset_ticks = UINT64_MAX - 1};
    assert_int_equal(clock_to_ns_clamped(&clock, UINT64_MAX), 1999999999);
}

static void times_that_do_not_fit_are_known(void **state)
{
    (void)state;
    struct clock_scale scale;
    struct clock clock = {.frequency_hz = 1, .offset_s = -9223372040};
    clock_scale_init(&scale, &clock);
    assert_int_equal(scale.lowest_ticks, 4);
    assert_int_equal(scale.highest_ticks, 9223372040 + 9223372036);
    assert_int_equal(clock_to_ns_clamped(&clock, 3), INT64_MIN + 1);
    assert_int_equal(clock_to_ns_clamped(&clock, UINT64_MAX), INT64_MAX);
    clock.offset_s = INT64_MAX;
    clock_scale_init(&scale, &clock);
    assert_true(scale.lowest_ticks > scale.highest_ticks);
}

static void a_scale_agrees_with_its_clock(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 2000; i++) {
        struct clock clock = {.frequency_hz = chance_any_size() / 2 + 1};
        clock.offset_ticks = chance_word() % clock.frequency_hz;
        clock.offset_s = (int32_t)chance_word();
        clock.shift_ns = (int32_t)chance_word();
        struct clock_scale scale;
        clock_scale_init(&scale, &clock);
        for (unsigned j = 0; j < 100; j++) {
            uint64_t ticks = scale.base_ticks + scale.reach_ticks - 1 + chance_below(3);
            ticks = one_in(2) ? ticks : chance_any_size();
            ticks = MAX(MIN(ticks, scale.highest_ticks), scale.lowest_ticks);
            assert_true(clock_scale_to_ns(&scale, ticks) == clock_to_ns(&clock, ticks));
        }
    }
}

static bool compares_with_its_copy(struct clock clock)
{
    struct clock copy = clock;
    return clocks_comparable(&clock, &copy);
}

static void clocks_need_a_common_origin(void **state)
{
    (void)state;
    struct clock plain = {.identity.name = "a"}, epoch = {.from_epoch = true};
    struct clock known = {.identity = {NULL, "a", "1"}}, other = {.identity = {NULL, "a", "2"}};
    assert_true(clocks_comparable(&plain, &plain));
    assert_false(compares_with_its_copy(plain));
    assert_true(compares_with_its_copy(epoch));
    assert_true(compares_with_its_copy(known));
    assert_true(compares_with_its_copy((struct clock){.origin = known.identity}));
    assert_false(clocks_comparable(&known, &other));
    assert_false(clocks_comparable(&known, &epoch));
    assert_true(identity_compare(&known.identity, &other.identity) < 0);
    assert_true(identity_compare(&plain.identity, &other.identity) > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_is_the_floor_of_the_exact_sum),
        cmocka_unit_test(times_that_do_not_fit_are_known),
        cmocka_unit_test(a_scale_agrees_with_its_clock),
        cmocka_unit_test(clocks_need_a_common_origin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
