#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tracer/linux/thread_table.h"

static struct thread_table table;

static void sight(enum sighting_kind kind, int64_t since_ns, unsigned copies)
{
    spur_thread_table_add(&table, &(struct thread_sighting){since_ns, 1, 7, kind, copies, "a"});
}

static void two_copies_of_the_tracer_meet_one_thread(void **state)
{
    (void)state;
    for (int is_seen_in_proc = 0; is_seen_in_proc < 2; is_seen_in_proc++) {
        if (is_seen_in_proc)
            sight(SIGHTING_FROM_OUTSIDE, 0, 0);
        sight(SIGHTING_AT_EVENT, 100, 1);
        sight(SIGHTING_AT_EVENT, 200, 2);
        assert_int_equal(table.added_count, 1);
        /* A second first event in one copy is that of the number's next thread. */
        sight(SIGHTING_AT_EVENT, 300, 1);
        assert_int_equal(table.added_count, 2);
        spur_thread_table_free(&table);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(two_copies_of_the_tracer_meet_one_thread)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
