/* trace-cmd's files. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    harness_read_as("trace-dat", data, size);
    return 0;
}
