/* The formats whose trace is one file: Heph, and MODMED as JSON, TSV, XML and CBOR. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    harness_write("in", data, size);
    harness_read("in", size);
    return 0;
}
