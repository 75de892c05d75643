/* Whole CTF traces: metadata, a stream, its index file and a second stream, between separators. */
#include <sys/stat.h>

#include "harness.h"

#define SEPARATOR "\n-- next file --\n"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const paths[] = {"in/metadata", "in/s0", "in/index/s0.idx", "in/s1"};
    if (mkdir("in", 0700) == 0) {
        mkdir("in/index", 0700);
        harness_write("key", (char[32]){0}, 32);
    }
    const uint8_t *end = data + size;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const uint8_t *next = memmem(data, (size_t)(end - data), SEPARATOR, strlen(SEPARATOR));
        harness_write(paths[i], data, (size_t)((next ? next : end) - data));
        data = next ? next + strlen(SEPARATOR) : end;
    }
    harness_read("in", size);
    return 0;
}
