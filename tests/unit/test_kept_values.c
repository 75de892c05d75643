/* Numbers stay as they are when their arrays move into files. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "query/stats/kept_values.h"

static void many_arrays_move_into_files(void **state)
{
    enum {
        ARRAYS = 30,
        COUNT = 600000,
    };
    (void)state;
    struct kept_values all[ARRAYS] = {0};
    size_t in_memory = 0, wrong = 0;
    for (uint32_t i = 0; i < COUNT; i++)
        for (struct kept_values *each = all; each < all + ARRAYS; each++) {
            if (i == each->capacity)
                assert_true(kept_values_grow(each, i, i + 1, COUNT));
            each->items[i] = (uint64_t)(each - all) << 32 | i;
        }
    for (struct kept_values *each = all; each < all + ARRAYS; each++) {
        kept_values_rest(each);
        for (uint32_t i = 0; i < COUNT; i++)
            wrong += each->items[i] != ((uint64_t)(each - all) << 32 | i);
        in_memory += each->is_in_file ? 0 : each->room * sizeof *each->items;
        kept_values_free(each);
    }
    assert_int_equal(wrong, 0);
    assert_in_range(in_memory, 1, 96 << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(many_arrays_move_into_files)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
