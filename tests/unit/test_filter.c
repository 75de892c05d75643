/* The filter's quick paths, against fnmatch() and against its general arithmetic. */
#include <fnmatch.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "tracer/core/filter.h"

/* The numbers from 0 give every word of those letters, the shortest first. */
static size_t spell(unsigned number, const char *letters, char *word)
{
    size_t size = 0;
    for (; number; number = (number - 1) / strlen(letters))
        word[size++] = letters[(number - 1) % strlen(letters)];
    word[size] = '\0';
    return size;
}

static void short_globs_match_as_in_the_shell(void **state)
{
    (void)state;
    char pattern[8] = "", text[8] = "";
    for (unsigned i = 0; spell(i, "ab*?", pattern) <= 5; i++)
        for (unsigned j = 0; spell(j, "ab*", text) <= 5; j++)
            if (glob_matches(pattern, strlen(pattern), text, strlen(text)) !=
                (fnmatch(pattern, text, 0) == 0))
                fail_msg("%s against %s", pattern, text);
}

static void sets_and_escapes_match_as_in_the_shell(void **state)
{
    (void)state;
    static const char *const patterns[] = {"[[:alnum:]]",
                                           "[[:alpha:]]",
                                           "[[:blank:]]",
                                           "[[:cntrl:]]",
                                           "[[:digit:]]",
                                           "[[:graph:]]",
                                           "[[:lower:]]",
                                           "[[:print:]]",
                                           "[[:punct:]]",
                                           "[[:space:]]",
                                           "[[:upper:]]",
                                           "[[:xdigit:]]",
                                           "[![:digit:]x-z]",
                                           "[^_[:upper:][:space:]]",
                                           "[[:alfa:]]",
                                           "[![:alfa:]]",
                                           "[[:digit:]-]",
                                           "[]a]",
                                           "[!]a]",
                                           "[a\\]]",
                                           "[a\\-c]",
                                           "[\\!a]",
                                           "[\\\\]",
                                           "[+-\\]]",
                                           "[a-]",
                                           "[[a]",
                                           "[[.-.]a]",
                                           "[[=a=]b]",
                                           "[:alpha:]",
                                           "\\*",
                                           "\\?",
                                           "\\[",
                                           "\\\\",
                                           "\\a",
                                           "["};
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        for (int character = 1; character < 128; character++) {
            char text[] = {(char)character, 0};
            if (glob_matches(patterns[i], strlen(patterns[i]), text, 1) !=
                (fnmatch(patterns[i], text, 0) == 0))
                fail_msg("%s against %s", patterns[i], text);
        }
}

static void separators_are_found_outside_sets_and_escapes(void **state)
{
    (void)state;
    const char *list = "[a,b]\\,[[:alpha:]],x:y";
    assert_string_equal(list + glob_find(list, strlen(list), ','), ",x:y");
    assert_string_equal(list + glob_find(list, strlen(list), ':'), ":y");
    assert_int_equal(glob_find(list, strlen(list), '='), strlen(list));
}

static void quick_operations_equal_general_ones(void **state)
{
    (void)state;
    static const uint64_t bits[] = {
        0, 1, 2, 63, 64, UINT32_MAX, UINT64_C(1) << 32, INT64_MAX, UINT64_C(1) << 63, UINT64_MAX};
    struct filter_value values[2 * sizeof bits / sizeof *bits];
    size_t count = sizeof values / sizeof *values;
    for (size_t i = 0; i < count; i++)
        values[i] = (struct filter_value){.kind = i % 2 ? FILTER_SIGNED : FILTER_UNSIGNED,
                                          .as.u64 = bits[i / 2]};
    for (enum filter_code code = FILTER_EQUAL; code <= FILTER_SHIFT_RIGHT; code++) {
        for (size_t i = 0; i < count * count; i++) {
            struct filter_value quick = values[i / count];
            struct filter_value general =
                filter_work_on_any_two(code, quick, values[i % count], NULL);
            if (!filter_apply_quickly(code, &quick, &values[i % count]))
                continue;
            assert_int_equal(quick.kind, general.kind);
            assert_int_equal(quick.is_truth, general.is_truth);
            assert_int_equal(quick.as.u64, general.as.u64);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_globs_match_as_in_the_shell),
        cmocka_unit_test(sets_and_escapes_match_as_in_the_shell),
        cmocka_unit_test(separators_are_found_outside_sets_and_escapes),
        cmocka_unit_test(quick_operations_equal_general_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
