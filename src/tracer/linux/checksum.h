/* The CRC-32 of frames, faster than frame.h has room for. */
#ifndef SPUR_TRACER_LINUX_CHECKSUM_H
#define SPUR_TRACER_LINUX_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* Goes on from the checksum of what came before, which starts as 0. For one thread only. */
uint32_t spur_checksum(uint32_t before, const void *data, size_t size_bytes);

#endif
