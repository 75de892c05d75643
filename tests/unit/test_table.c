#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/table.h"

static void keys_are_copied_and_compared_whole(void **state)
{
    (void)state;
    struct table table = {0};
    int values[3];
    char key[] = "a\0b";
    assert_null(table_get(&table, key, 3));
    assert_true(table_put(&table, key, 3, &values[0]));
    assert_true(table_put(&table, key, 1, &values[1]));
    assert_true(table_put(&table, NULL, 0, &values[2]));
    key[2] = 'c';
    assert_null(table_get(&table, key, 3));
    assert_ptr_equal(table_get(&table, "a\0b", 3), &values[0]);
    assert_ptr_equal(table_get(&table, "a", 1), &values[1]);
    assert_ptr_equal(table_get(&table, "", 0), &values[2]);
    table_free(&table);
    assert_null(table_get(&table, "a", 1));
}

static void a_slot_starts_empty_and_is_found_again(void **state)
{
    (void)state;
    struct table table = {0};
    int first, second;
    void **slot = table_slot(&table, "key", 3);
    assert_null(*slot);
    *slot = &first;
    assert_ptr_equal(*table_slot(&table, "key", 3), &first);
    assert_true(table_put(&table, "key", 3, &second));
    assert_ptr_equal(table_get(&table, "key", 3), &second);
    assert_int_equal(table.count, 1);
    table_free(&table);
}

static void growing_keeps_every_entry(void **state)
{
    (void)state;
    static char values[100000];
    struct table table = {0};
    for (uint64_t i = 0; i < sizeof values; i++)
        assert_true(table_put(&table, (uint64_t[]){i << 32, 7}, 16, &values[i]));
    assert_int_equal(table.count, sizeof values);
    for (uint64_t i = 0; i < sizeof values; i++) {
        assert_ptr_equal(table_get(&table, (uint64_t[]){i << 32, 7}, 16), &values[i]);
        assert_null(table_get(&table, (uint64_t[]){i << 32, 8}, 16));
    }
    table_free(&table);
}

static void removing_keeps_the_others(void **state)
{
    (void)state;
    enum {
        COUNT = 3000
    };
    static char values[COUNT];
    struct table table = {0};
    for (uint64_t i = 0; i < COUNT; i++)
        *table_slot_pair(&table, i, 7) = &values[i];
    for (uint64_t i = 0; i < COUNT; i += 3)
        table_remove(&table, table_find_pair(&table, i, 7));
    for (uint64_t i = 0; i < COUNT; i++)
        assert_ptr_equal(table_get(&table, (uint64_t[]){i, 7}, 16), i % 3 ? &values[i] : NULL);
    size_t count = 0;
    for (size_t at = 0; table_next(&table, &at);)
        count++;
    assert_int_equal(count, COUNT / 3 * 2);
    assert_int_equal(table.count, count);
    table_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_copied_and_compared_whole),
        cmocka_unit_test(a_slot_starts_empty_and_is_found_again),
        cmocka_unit_test(growing_keeps_every_entry),
        cmocka_unit_test(removing_keeps_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
