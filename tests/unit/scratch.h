/* A cmocka setup and teardown that run a test in an empty directory of its own. */
#ifndef SPUR_TESTS_SCRATCH_H
#define SPUR_TESTS_SCRATCH_H

#include <stddef.h>

int scratch_enter(void **state);
int scratch_leave(void **state);

#define test_in_scratch(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

/* Creates or replaces a file. */
void scratch_write(const char *path, const void *data, size_t size);

#endif
