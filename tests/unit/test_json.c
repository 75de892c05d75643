#include <inttypes.h>
#include <math.h>
#include <setjmp.h>

#include "base/json_tree.h"
#include "base/json_writer.h"

/* cmocka has a macro of the same name. */
#undef fail
#include <cmocka.h>

static void spell_token(struct buffer *out, const struct json_token *token, bool with_places)
{
    static const char *const marks[] = {
        [JSON_NULL] = "null",      [JSON_FALSE] = "false",      [JSON_TRUE] = "true",
        [JSON_INTEGER] = "int:",   [JSON_BIG_INTEGER] = "big:", [JSON_REAL] = "real:",
        [JSON_STRING] = "string:", [JSON_ARRAY] = "[",          [JSON_OBJECT] = "{",
        [JSON_KEY] = "key:",       [JSON_CLOSE] = "close",      [JSON_END] = "end",
        [JSON_FAULT] = "fault:",
    };
    buffer_printf(out, "%s%s", out->size ? " " : "", marks[token->kind]);
    if (token->kind == JSON_INTEGER)
        buffer_printf(out, "%s%" PRIu64, token->is_negative ? "-" : "", token->magnitude);
    else
        buffer_append(out, token->text, token->size);
    if (with_places || token->kind == JSON_FAULT)
        buffer_printf(out, "@%" PRIu64 ":%" PRIu64, token->line, token->column);
}

/* Each window is a fresh copy, so that sanitizers see a read outside it. */
static void spell_tokens(struct buffer *out, const char *text, size_t step, bool with_places)
{
    struct json_reader reader = {0};
    struct json_token token;
    char *window = NULL;
    size_t size = strlen(text), end = 0;
    do {
        if (json_next(&reader, &token) != JSON_MORE) {
            spell_token(out, &token, with_places);
            continue;
        }
        size_t start = json_offset(&reader);
        end = MIN(end + step, size);
        free(window);
        window = malloc(MAX(end - start, 1u));
        json_feed(&reader, memcpy(window, text + start, end - start), end - start, end == size);
    } while (token.kind != JSON_END && token.kind != JSON_FAULT);
    enum json_kind last = token.kind;
    assert_int_equal(json_next(&reader, &token), last);
    buffer_append(out, "", 1);
    free(window);
    json_reader_free(&reader);
}

/* The result may not depend on where the windows end. */
static void assert_tokens(const char *text, bool with_places, const char *expected)
{
    for (size_t step = 1; step <= strlen(text) + 1; step++) {
        struct buffer out = {0};
        spell_tokens(&out, text, step, with_places);
        assert_string_equal(out.data, expected);
        buffer_free(&out);
    }
}

static void structure_and_repeated_keys(void **state)
{
    (void)state;
    assert_tokens(" {\"a\":[true,false,null,[],{}],\"a\":\"\"} ", false,
                  "{ key:a [ true false null [ close { close close key:a string: close end");
    assert_tokens("12", false, "int:12 end");
}

static void numbers_are_exact(void **state)
{
    (void)state;
    assert_tokens("[18446744073709551615,-9223372036854775808,18446744073709551616,0,-0.5,1E+3]",
                  false,
                  "[ int:18446744073709551615 int:-9223372036854775808 big:18446744073709551616 "
                  "int:0 real:-0.5 real:1E+3 close end");
}

static void escapes_become_utf8(void **state)
{
    (void)state;
    assert_tokens("\"a long start \\\"\\\\\\/\\t\\u00e9\\ud83d\\ude00\\ud800 \xC3\xA9\"", false,
                  "string:a long start \"\\/\t\xC3\xA9\xF0\x9F\x98\x80\xEF\xBF\xBD \xC3\xA9 end");
}

static void places_count_every_kind_of_line_end(void **state)
{
    (void)state;
    assert_tokens("[1,\r\n 2,\r3,\n\n\t4]", true,
                  "[@1:1 int:1@1:2 int:2@2:2 int:3@3:1 int:4@5:2 close@5:3 end@5:4");
}

static void faults_have_a_cause_and_a_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "fault:the JSON text is cut short@1:1"},
        {"[\"ab", "[ fault:the JSON text is cut short@1:2"},
        {"tru", "fault:the JSON text is cut short@1:1"},
        {"[1,]", "[ int:1 fault:expected a JSON value@1:4"},
        {"[1}", "[ int:1 fault:expected ',' or ']'@1:3"},
        {"{\"a\":1 2", "{ key:a int:1 fault:expected ',' or '}'@1:8"},
        {"{a:1}", "{ fault:expected a key in double quotes@1:2"},
        {"{\"a\" 1}", "{ key:a fault:expected ':' after the key@1:6"},
        {"1 2", "int:1 fault:there is more text after the JSON value@1:3"},
        {"01", "fault:a number is malformed@1:1"},
        {"-", "fault:a number is malformed@1:1"},
        {"1.e3", "fault:a number is malformed@1:1"},
        {"1e+", "fault:a number is malformed@1:1"},
        {"\"\\q\"", "fault:a string has a wrong escape sequence@1:2"},
        {"\"\\u12g4\"", "fault:a string has a wrong escape sequence@1:2"},
        {"\"0123456789\n23456789\"",
         "fault:a string has a raw control character, or no closing quote@1:12"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_tokens(cases[i][0], false, cases[i][1]);
}

static void a_tree_keeps_order_and_places(void **state)
{
    (void)state;
    const char text[] = "xx{\"n\":-5,\"list\":[\"s\",1.5],\"n\":6}yy";
    struct arena arena = {0};
    struct json_fault fault;
    const struct json_value *root = json_parse(&arena, text, 2, sizeof text - 3, &fault);
    assert_int_equal(root->count, 3);
    const struct json_value *n = json_member(root, "n"), *list = json_member(root, "list");
    assert_true(json_integer(n) == -5);
    assert_int_equal(n->key_at, 3);
    assert_int_equal(n->at, 7);
    assert_string_equal(list->first->text, "s");
    assert_string_equal(list->first->next->text, "1.5");
    assert_string_equal(list->next->key, "n");
    assert_null(json_member(root, "absent"));
    assert_null(json_member(list, "n"));
    arena_free(&arena);
}

static void depth_is_limited(void **state)
{
    (void)state;
    char text[2 * (JSON_MAX_DEPTH + 1)];
    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    struct arena arena = {0};
    struct json_fault fault;
    assert_non_null(json_parse(&arena, text, 1, sizeof text - 1, &fault));
    assert_null(json_parse(&arena, text, 0, sizeof text, &fault));
    assert_int_equal(fault.code, SPUR_ELIMIT);
    assert_int_equal(fault.at, JSON_MAX_DEPTH);
    arena_free(&arena);
}

static void the_writer_puts_commas_and_keeps_numbers_exact(void **state)
{
    (void)state;
    struct buffer out = {0}, items = {0};
    json_open_object(&out, NULL);
    json_open_array(&out, "a\"");
    json_add_all(&out, &items);
    json_add_integer(&out, NULL, -((int128_t)1 << 100));
    json_add_integer(&items, NULL, UINT64_MAX);
    json_add_float(&items, NULL, 2);
    json_add_all(&out, &items);
    json_add_float(&out, NULL, -INFINITY);
    json_open_object(&out, NULL);
    json_close_object(&out);
    json_close_array(&out);
    json_add_string(&out, "b", NULL);
    json_add_text(&out, "c", "\0\xFF[", 3);
    json_start_value(&out, "d");
    json_add_bool(&out, NULL, true);
    json_close_object(&out);
    buffer_append(&out, "", 1);
    assert_string_equal(out.data,
                        "{\"a\\\"\":[-1267650600228229401496703205376,18446744073709551615,2.0,"
                        "\"-Infinity\",{}],\"b\":null,\"c\":\"\\u0000\xEF\xBF\xBD[\",\"d\":true}");
    buffer_free(&out);
    buffer_free(&items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(structure_and_repeated_keys),
        cmocka_unit_test(numbers_are_exact),
        cmocka_unit_test(escapes_become_utf8),
        cmocka_unit_test(places_count_every_kind_of_line_end),
        cmocka_unit_test(faults_have_a_cause_and_a_place),
        cmocka_unit_test(a_tree_keeps_order_and_places),
        cmocka_unit_test(depth_is_limited),
        cmocka_unit_test(the_writer_puts_commas_and_keeps_numbers_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
