/* What the fuzzers share. Each runs in an empty directory of its own, which run.py gives it. */
#ifndef SPUR_TESTS_FUZZ_HARNESS_H
#define SPUR_TESTS_FUZZ_HARNESS_H

#include "base/directory.h"
#include "query/selection.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition) ((condition) ? (void)0 : harness_abort(#condition, ""))
_Noreturn void harness_abort(const char *condition, const char *detail);

void harness_write(const char *path, const void *data, size_t size);

/* A diagnostic must be one line with no control characters. */
void harness_check_line(const char *line);

/* Prints the selection as on a terminal, where no control character may appear. */
void harness_print(const struct selection *selection, const char *format);

/* Opens, checks, prints and converts what lies at the path. The number picks the target format. */
void harness_read(const char *path, size_t number);

/* The same for the bytes as a file of that format. */
void harness_read_as(const char *format, const void *data, size_t size);

#endif
