/*
 * CRC-32C, and the two of them that a checked packet has, each little-endian:
 *
 *     | start of the header | head CRC | content CRC | rest of the header, and context | content |
 *
 * The content's covers the bytes from the first whole one after the context to the content's size.
 * The head's covers all bytes before those, but for its own four. So a packet's size, times and
 * counts can be trusted without reading its events.
 *
 * Babeltrace prints unknown fields of a context, and warns of those in a header. So to other
 * readers the two are padding, before a field with a wide alignment, and the manifest has their
 * place.
 */
#ifndef SPUR_TRACER_METADATA_CRC32C_H
#define SPUR_TRACER_METADATA_CRC32C_H

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    CRC_BYTES = 4,
    CRCS_BYTES = 2 * CRC_BYTES,
    /* In a recording they follow the stream class, and pad to the stream's instance. */
    RECORDED_CRCS_AT = 24,
    RECORDED_INSTANCE_ALIGN_BITS = 8 * (RECORDED_CRCS_AT + CRCS_BYTES),
};

enum crc_field {
    CRC_OF_HEAD,
    CRC_OF_CONTENT,
};

/* Goes on from the CRC of what came before, which starts as 0. Any thread may call it. */
uint32_t spur_crc32c(uint32_t before, const void *data, size_t size_bytes);

/* The same, as on a processor that has no instruction for it. */
uint32_t spur_crc32c_by_table(uint32_t before, const void *data, size_t size_bytes);

static inline uint32_t crc32c_of_head(const uint8_t *head, size_t size_bytes, size_t crcs_at)
{
    return spur_crc32c(spur_crc32c(0, head, crcs_at), head + crcs_at + CRC_BYTES,
                       size_bytes - crcs_at - CRC_BYTES);
}

static inline uint32_t crc_load(const uint8_t *head, size_t crcs_at, enum crc_field field)
{
    uint32_t crc;
    memcpy(&crc, head + crcs_at + field * sizeof crc, sizeof crc);
    return le32toh(crc);
}

static inline void crc_store(uint8_t *head, size_t crcs_at, enum crc_field field, uint32_t crc)
{
    crc = htole32(crc);
    memcpy(head + crcs_at + field * sizeof crc, &crc, sizeof crc);
}

#endif
