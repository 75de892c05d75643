#include "tracer/linux/checksum.h"

#include "tracer/core/frame.h"

uint32_t spur_checksum(uint32_t before, const void *data, size_t size_bytes)
{
    static uint32_t steps[UINT8_MAX + 1];
    if (!steps[UINT8_MAX])
        for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
            steps[byte] = frame_crc_step(0, (uint8_t)byte);
    uint32_t state = ~before;
    for (size_t at = 0; at < size_bytes; at++)
        state = state >> 8 ^ steps[(uint8_t)state ^ ((const uint8_t *)data)[at]];
    return ~state;
}
