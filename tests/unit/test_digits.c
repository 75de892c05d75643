#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/calendar.h"
#include "chance.h"

enum {
    ROUNDS = 40000
};

static char made[3 * 256 + NUMBER_ROOM];

static PRINTF_LIKE(2, 3) void expect_text(char *end, const char *format, ...)
{
    char expected[sizeof made];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(expected, sizeof expected, format, arguments);
    va_end(arguments);
    *end = '\0';
    assert_string_equal(made, expected);
}

static void check_integer(uint64_t number)
{
    unsigned width = 1 + chance_below(20);
    expect_text(put_unsigned(made, number), "%" PRIu64, number);
    expect_text(put_signed(made, (int64_t)number), "%" PRId64, (int64_t)number);
    expect_text(put_signed(made, (int64_t)-number), "%" PRId64, (int64_t)-number);
    expect_text(put_padded(made, number, width), "%0*" PRIu64, (int)width, number);
    expect_text(put_hex(made, number), "%" PRIX64, number);
    expect_text(put_seconds(made, number), "%" PRIu64 ".%09" PRIu64, number / 1000000000,
                number % 1000000000);
    uint8_t bytes[8];
    store_le64(bytes, number);
    expect_text(put_wide_decimal(made, bytes, sizeof bytes), "%" PRId64, (int64_t)number);
}

static void integers_are_as_printf_has_them(void **state)
{
    (void)state;
    uint64_t power_of_ten = 1;
    for (unsigned i = 0; i < 64; i++, power_of_ten *= 10)
        for (int step = -2; step <= 1; step++) {
            check_integer(power_of_ten + (uint64_t)step);
            check_integer((UINT64_C(1) << i) + (uint64_t)step);
        }
    for (unsigned i = 0; i < ROUNDS; i++)
        check_integer(chance_any_size());
}

static void wide_integers_are_exact(void **state)
{
    (void)state;
    uint8_t power[256] = {1};
    for (int zeros = 1; zeros < 600; zeros++) {
        for (unsigned i = 0, carry = 0; i < sizeof power; i++, carry >>= 8)
            power[i] = (uint8_t)(carry += power[i] * 10u);
        expect_text(put_wide_decimal(made, power, sizeof power), "1%0*d", zeros, 0);
    }
    expect_text(put_wide_decimal(made, (uint8_t[16]){[15] = 0x80}, 16),
                "-170141183460469231731687303715884105728");
}

static int count_digits(const char *text)
{
    int first = -1, last = 0;
    for (int at = 0; *text && *text != 'e'; text++) {
        if (*text > '0' && *text <= '9') {
            first = first < 0 ? at : first;
            last = at;
        }
        at += *text >= '0' && *text <= '9';
    }
    return first < 0 ? 1 : last - first + 1;
}

static double read_back(const char *text, bool is_single)
{
    return is_single ? strtof(text, NULL) : strtod(text, NULL);
}

static void check_shortest(double number, bool is_single)
{
    if (!isfinite(number))
        return;
    *put_float_shortest(made, number, is_single) = '\0';
    double back = read_back(made, is_single);
    if (back != number || !signbit(back) != !signbit(number) || !strpbrk(made, ".e"))
        fail_msg("%a became %s", number, made);
    char shorter[NUMBER_ROOM];
    int digits = count_digits(made);
    snprintf(shorter, sizeof shorter, "%.*e", digits > 1 ? digits - 2 : 0, number);
    if (digits > 1 && read_back(shorter, is_single) == number)
        fail_msg("%s could be %s", made, shorter);
}

static void check_float(double number)
{
    expect_text(put_float_g(made, number), "%g", number);
    check_shortest(number, false);
    if (fabs(number) <= FLT_MAX)
        check_shortest((float)number, true);
}

static void check_around(double number)
{
    check_float(nextafter(number, 0));
    check_float(number);
    check_float(-nextafter(number, INFINITY));
}

static void floats_are_right_at_the_edges(void **state)
{
    (void)state;
    static const double edges[] = {0,        -0.0,     DBL_MAX,     FLT_MAX, INFINITY,
                                   999999.5, 100000.5, 9.999995e-5, 0.3,     1234565};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        check_around(edges[i]);
    for (int exponent = -1074; exponent < 1024; exponent++)
        check_around(ldexp(1, exponent));
    for (int exponent = -323; exponent < 309; exponent++)
        check_around(pow(10, exponent));
    expect_text(put_float_g(made, NAN), "nan");
}

static void random_floats_are_right(void **state)
{
    (void)state;
    for (unsigned i = 0; i < ROUNDS; i++) {
        double number;
        memcpy(&number, &(uint64_t){chance_word()}, sizeof number);
        check_float(number);
        double scale = pow(10, chance_below(24));
        check_float((double)chance_any_size() / scale);
        /* Halfway between two numbers of six digits. */
        check_float((chance_below(900000) * 10.0 + 1000005) / scale);
    }
}

static void dates_are_as_strftime_has_them(void **state)
{
    (void)state;
    struct time_writer writer = {.style = TIME_ISO};
    for (unsigned i = 0; i < ROUNDS / 4; i++)
        for (int64_t ns = (int64_t)(chance_any_size() >> 2), end = ns + 1500000000; ns < end;
             ns += 499999999) {
            char date[NUMBER_ROOM];
            struct tm parts;
            strftime(date, sizeof date, "%FT%T", gmtime_r(&(time_t){ns / 1000000000}, &parts));
            expect_text(put_time(made, &writer, ns), "%s.%09dZ", date, (int)(ns % 1000000000));
        }
    writer = (struct time_writer){.style = TIME_DATE};
    expect_text(put_time(made, &writer, -1), "-0.000000001");
    expect_text(put_time(made, &writer, -INT64_MAX), "-9223372036.854775807");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_as_printf_has_them),
        cmocka_unit_test(wide_integers_are_exact),
        cmocka_unit_test(floats_are_right_at_the_edges),
        cmocka_unit_test(random_floats_are_right),
        cmocka_unit_test(dates_are_as_strftime_has_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
