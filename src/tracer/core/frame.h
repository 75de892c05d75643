/*
 * The wire format of streaming, and all that a small sender needs. docs/protocol.md has the rules.
 *
 *     | struct frame_header | payload | CRC-32 of both |        every number is little-endian
 *
 * Only packets are numbered, so a gap in `sequence` is a count of lost packets. Every other frame
 * may be lost or repeated without harm.
 */
#ifndef SPUR_TRACER_CORE_FRAME_H
#define SPUR_TRACER_CORE_FRAME_H

#include <stddef.h>
#include <stdint.h>

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define FRAME_16(number) ((uint16_t)(number))
#define FRAME_32(number) ((uint32_t)(number))
#define FRAME_64(number) ((uint64_t)(number))
#else
#define FRAME_16(number) __builtin_bswap16(number)
#define FRAME_32(number) __builtin_bswap32(number)
#define FRAME_64(number) __builtin_bswap64(number)
#endif

/* Its first byte is in no UTF-8 text. */
#define FRAME_SYNC     \
    {                  \
        0xF5, 'S', 'P' \
    }

enum {
    FRAME_VERSION = 1,
    FRAME_HEADER_BYTES = 32,
    FRAME_CHECKSUM_BYTES = 4,
    FRAME_SIGNATURE_BYTES = 16,
    /* An encrypted frame's payload ends with its series, its number in that, and a tag. */
    FRAME_SERIES_BYTES = 16,
    FRAME_TAG_BYTES = 16,
    FRAME_TRAILER_BYTES = FRAME_SERIES_BYTES + 8 + FRAME_TAG_BYTES,
    FRAME_ECHO_BYTES = 16,
    FRAME_METADATA_BLOCK_BYTES = 1024,
};

#define FRAME_MOST_PAYLOAD_BYTES UINT16_MAX

/* Receivers skip other kinds. */
enum frame_kind {
    FRAME_PACKET = 1,
    FRAME_METADATA = 2,
    FRAME_MARK = 3,
    FRAME_END = 4,
    FRAME_ECHO = 5,
};

enum frame_flag {
    FRAME_MORE = 0x01,         /* the packet goes on in the next part */
    FRAME_UNIQUE = 0x02,       /* no other run of any sender has this identity */
    FRAME_HEAD_CHECKED = 0x04, /* the checksum leaves the payload out */
    FRAME_COMPRESSED = 0x08,   /* the packet's parts together are one Zstandard frame */
    FRAME_SIGNED = 0x10,       /* the payload ends with a signature */
    FRAME_RESERVED = 0x20,     /* receivers refuse it, and ignore 0x80 */
    FRAME_ENCRYPTED = 0x40,    /* all from `sender` on, up to the payload's trailer */
};

struct frame_header {
    uint8_t sync[3];
    uint8_t version;
    uint8_t kind;
    uint8_t flags;
    uint16_t payload_bytes;
    uint64_t sender;
    uint32_t sequence; /* how many packets came before */
    uint32_t metadata_hash;
    uint32_t metadata_bytes; /* 0 if the metadata is not sent */
    uint16_t stream;
    uint16_t part; /* of a packet; or the block of the metadata at which the payload starts */
};

_Static_assert(sizeof(struct frame_header) == FRAME_HEADER_BYTES, "it is sent as it is");

/* One byte of zlib's CRC-32, whose state starts as all ones and is inverted at the end. */
static inline uint32_t frame_crc_step(uint32_t state, uint8_t byte)
{
    state ^= byte;
    for (int bit = 0; bit < 8; bit++)
        state = state >> 1 ^ (-(state & 1) & UINT32_C(0xEDB88320));
    return state;
}

/* Sends one frame. The caller counts `sequence` up after the last part of each packet. */
static inline void frame_send(struct frame_header *header, const void *payload, uint16_t size_bytes,
                              void (*put)(uint8_t byte))
{
    header->payload_bytes = FRAME_16(size_bytes);
    uint32_t state = UINT32_MAX;
    const uint8_t *next = (const uint8_t *)header;
    for (int32_t at = -FRAME_HEADER_BYTES; at < size_bytes; at++) {
        if (at == 0)
            next = payload;
        state = frame_crc_step(state, *next);
        put(*next++);
    }
    for (int i = 0; i < FRAME_CHECKSUM_BYTES; i++, state >>= 8)
        put((uint8_t)~state);
}

#endif
