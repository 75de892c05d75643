#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "query/time_spec.h"

/* 2023-11-14 22:13:20 UTC. */
#define START_NS INT64_C(1700000000000000000)
#define HOUR_NS INT64_C(3600000000000)

static int64_t resolve(const char *text, int64_t start_ns, bool in_utc)
{
    struct time_spec spec;
    if (!time_spec_parse(text, &spec))
        fail_msg("\"%s\" was refused", text);
    return time_spec_resolve(&spec, start_ns, in_utc);
}

static void each_form_has_its_value(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t ns;
    } cases[] = {
        {"0", 0},
        {"12", 12000000000},
        {"-0.5", -500000000},
        {"9223372036.854775807", INT64_MAX},
        {"+1.5s", START_NS + 1500000000},
        {"+9000000000s", INT64_MAX},
        {"22:13", START_NS - 20000000000},
        {"22:13:20.000000001", START_NS + 1},
        {"1970-01-02", 24 * HOUR_NS},
        {"2023-11-14 22:13:20.5", START_NS + 500000000},
        {"2023-11-14T22:13:20Z", START_NS},
        {"2023-11-15T03:43:20+05:30", START_NS},
        {"2023-11-14t21:13:20-0100", START_NS},
        {"2023-11-14T23:13:20+01", START_NS},
        {"1969-12-31T23:59:59.25Z", -750000000},
        {"2024-02-29", 1709164800000000000},
        {"9999-12-31", INT64_MAX},
        {"0001-01-01", INT64_MIN + 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(resolve(cases[i].text, START_NS, true), cases[i].ns);
    assert_int_equal(resolve("23:00", -1, true), -HOUR_NS);
}

static void local_times_follow_the_zone(void **state)
{
    (void)state;
    setenv("TZ", "AAA-9BBB,M3.2.0,M11.1.0", 1);
    tzset();
    assert_int_equal(resolve("07:13:20", START_NS, false), START_NS);
    assert_int_equal(resolve("2023-11-15 07:13:20", 0, false), START_NS);
    assert_int_equal(resolve("2023-11-14T22:13:20Z", 0, false), START_NS);
    assert_int_equal(resolve("2023-07-01", 0, true) - resolve("2023-07-01", 0, false),
                     10 * HOUR_NS);
}

static void wrong_times_are_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {"",
                                        "-",
                                        "+",
                                        "+-1s",
                                        "1.",
                                        ".5",
                                        "1s",
                                        "1e3",
                                        " 1",
                                        "1.0123456789",
                                        "9223372037",
                                        "99999999999999999999",
                                        "1:00",
                                        "24:00",
                                        "12:60",
                                        "12:00:61",
                                        "12:00.5",
                                        "12:00Z",
                                        "2023-02-29",
                                        "2023-00-10",
                                        "2023-13-01",
                                        "2023-01-00",
                                        "2023-1-1",
                                        "2023-01-01T",
                                        "2023-01-01 12",
                                        "2023-01-01T12:00+1",
                                        "2023-01-01T12:00+01:",
                                        "2023-01-01T12:00Zx"};
    struct time_spec spec;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (time_spec_parse(texts[i], &spec))
            fail_msg("\"%s\" was accepted", texts[i]);
}

static int64_t duration(const char *text)
{
    int64_t ns;
    return duration_parse(text, &ns) ? ns : INT64_MIN;
}

static void durations_have_units(void **state)
{
    (void)state;
    assert_int_equal(duration("7ns"), 7);
    assert_int_equal(duration("-1.5us"), -1500);
    assert_int_equal(duration("2\xC2\xB5s"), 2000);
    assert_int_equal(duration("+0.000001ms"), 1);
    assert_int_equal(duration("2"), 2000000000);
    assert_int_equal(duration("1.5min"), 90000000000);
    assert_int_equal(duration("0.5h"), HOUR_NS / 2);
    assert_int_equal(duration("9223372036854775807ns"), INT64_MAX);
    assert_int_equal(duration("9223372036854775809ns"), INT64_MIN);
    assert_int_equal(duration("9999999999999999999h"), INT64_MIN);
    assert_int_equal(duration("1m"), INT64_MIN);
    assert_int_equal(duration("ms"), INT64_MIN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_has_its_value),
        cmocka_unit_test(local_times_follow_the_zone),
        cmocka_unit_test(wrong_times_are_refused),
        cmocka_unit_test(durations_have_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
