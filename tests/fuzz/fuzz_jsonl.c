/* JSON lines. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    harness_read_as("jsonl", data, size);
    return 0;
}
