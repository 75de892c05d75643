/* Packets and metadata as the frames of core/frame.h. */
#include "spur/bare.h"

#include "tracer/core/frame.h"
#include "tracer/core/packet.h"

#ifndef SPUR_DISABLE

enum {
    /* The metadata is repeated for receivers that start late, on this share of the line. */
    PACKET_BYTES_PER_METADATA_BYTE = 10
};

static struct frame_header header = {.sync = FRAME_SYNC, .version = FRAME_VERSION};
static int32_t bytes_until_metadata;

SPUR_OUT_OF_LINE void send_frame(uint8_t kind, const void *payload, size_t size_bytes,
                                 void (*put)(uint8_t byte))
{
    header.kind = kind;
    frame_send(&header, payload, (uint16_t)size_bytes, put);
    header.stream = header.part = 0;
}

static void announce(void (*put)(uint8_t byte))
{
    uint32_t size_bytes = (uint32_t)spur_bare_offset(spur_bare_classes_loaded);
    header.metadata_hash = spur_bare_build_id[0];
    if (!size_bytes)
        return;
    uint32_t state = UINT32_MAX;
    for (uint32_t at = 0; at < size_bytes; at++)
        state = frame_crc_step(state, (uint8_t)spur_bare_classes[at]);
    header.metadata_hash = FRAME_32(~state);
    header.metadata_bytes = FRAME_32(size_bytes);
    bytes_until_metadata = (int32_t)size_bytes * PACKET_BYTES_PER_METADATA_BYTE;
    for (uint32_t at = 0; at < size_bytes; at += FRAME_METADATA_BLOCK_BYTES) {
        uint32_t left_bytes = size_bytes - at;
        header.part = FRAME_16(at / FRAME_METADATA_BLOCK_BYTES);
        send_frame(
            FRAME_METADATA, spur_bare_classes + at,
            left_bytes < FRAME_METADATA_BLOCK_BYTES ? left_bytes : FRAME_METADATA_BLOCK_BYTES, put);
    }
}

void spur_bare_send(void (*put)(uint8_t byte))
{
    /* One lap at most, or busy interrupts could keep the caller here for ever. */
    for (uint32_t left = spur_bare_the_port.packet_count; left; left--) {
        if (bytes_until_metadata <= 0) {
            bytes_until_metadata = INT32_MAX;
            announce(put);
        }
        size_t size_bytes;
        const struct packet_header *packet = spur_bare_borrow(&size_bytes);
        if (!packet)
            return;
        header.stream = FRAME_16(packet->cpu);
        send_frame(FRAME_PACKET, packet, size_bytes, put);
        header.sequence = FRAME_32(FRAME_32(header.sequence) + 1);
        bytes_until_metadata -= (int32_t)size_bytes;
        spur_bare_release();
    }
}

void spur_bare_finish(void (*put)(uint8_t byte))
{
    spur_bare_flush();
    spur_bare_send(put);
    /* For a receiver that started after the last repeat. */
    announce(put);
    send_frame(FRAME_END, NULL, 0, put);
}

#endif
