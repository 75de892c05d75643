/* Finds frames in plain bytes. It keeps no state, and reads nothing past the size it is given. */
#ifndef SPUR_TRANSPORT_FRAMES_H
#define SPUR_TRANSPORT_FRAMES_H

#include "base/compiler.h"
#include "tracer/core/frame.h"

struct frame {
    struct frame_header header; /* in the machine's byte order */
    const uint8_t *start;
    const uint8_t *payload;
    size_t size_bytes; /* of all of it */
    uint32_t checksum;
    bool is_from_datagram; /* for whoever receives it to set */
};

enum frame_status {
    FRAME_IS_WHOLE, /* and its checksum holds; it may be of any version */
    FRAME_IS_SHORT, /* more bytes may make it one */
    FRAME_IS_NOISE,
};

struct frame_header frame_read_header(const uint8_t bytes[FRAME_HEADER_BYTES]);

/* Looks at the very start of the bytes. */
enum frame_status frame_parse(const uint8_t *bytes, size_t size, struct frame *frame);

/* Returns the position of the first whole frame, or size. */
size_t frame_find(const uint8_t *bytes, size_t size);

#endif
