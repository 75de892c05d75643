#include "transport/frames.h"

#include <zlib.h>

#include "base/bits.h"

static const uint8_t sync_word[] = FRAME_SYNC;

struct frame_header frame_read_header(const uint8_t bytes[FRAME_HEADER_BYTES])
{
    struct frame_header header;
    memcpy(&header, bytes, sizeof header);
    header.payload_bytes = FRAME_16(header.payload_bytes);
    header.sender = FRAME_64(header.sender);
    header.sequence = FRAME_32(header.sequence);
    header.metadata_hash = FRAME_32(header.metadata_hash);
    header.metadata_bytes = FRAME_32(header.metadata_bytes);
    header.stream = FRAME_16(header.stream);
    header.part = FRAME_16(header.part);
    return header;
}

enum frame_status frame_parse(const uint8_t *bytes, size_t size, struct frame *frame)
{
    if (memcmp(bytes, sync_word, MIN(size, sizeof sync_word)) != 0)
        return FRAME_IS_NOISE;
    if (size < FRAME_HEADER_BYTES)
        return FRAME_IS_SHORT;
    frame->header = frame_read_header(bytes);
    const struct frame_header *header = &frame->header;
    size_t end = FRAME_HEADER_BYTES + (size_t)header->payload_bytes;
    if (size < end + FRAME_CHECKSUM_BYTES)
        return FRAME_IS_SHORT;
    frame->start = bytes;
    frame->payload = bytes + FRAME_HEADER_BYTES;
    frame->size_bytes = end + FRAME_CHECKSUM_BYTES;
    frame->checksum = load_le32(bytes + end);
    size_t checked = header->flags & FRAME_HEAD_CHECKED ? FRAME_HEADER_BYTES : end;
    return crc32_z(0, bytes, checked) == frame->checksum ? FRAME_IS_WHOLE : FRAME_IS_NOISE;
}

size_t frame_find(const uint8_t *bytes, size_t size)
{
    struct frame frame;
    for (size_t at = 0; at < size; at++)
        if (bytes[at] == sync_word[0] &&
            frame_parse(bytes + at, size - at, &frame) == FRAME_IS_WHOLE)
            return at;
    return size;
}
