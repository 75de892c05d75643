/*
 * Goes from packet to packet in a file, reading only their heads. It decides what lies where, also
 * around damage, so that indexing and scanning always agree.
 */
#ifndef SPUR_FORMATS_CTF_READER_WALKER_H
#define SPUR_FORMATS_CTF_READER_WALKER_H

#include "formats/ctf/reader/data_file.h"
#include "formats/ctf/reader/packet.h"

/* Set program and zero the rest. */
struct walker {
    const struct program *program;
    struct data_handle handle;
    struct slot *slots;
    struct buffer window;
    const struct data_file *window_file;
    uint64_t window_offset;
    uint64_t last_step_bytes;
};

enum stretch_kind {
    STRETCH_PACKET,
    STRETCH_DAMAGED_PACKET, /* its content, as far as head.content_bits now says, is readable */
    STRETCH_DAMAGE,
    STRETCH_FILL, /* only 0x00 or only 0xFF, to the end */
    STRETCH_TEXT, /* the whole file is text, so it is no stream at all */
};

/* What starts at an offset. For a packet, head.content_bits lies within the file. */
struct stretch {
    enum stretch_kind kind;
    struct packet_head head;
    uint64_t end_offset;
};

static inline bool stretch_has_packet(const struct stretch *stretch)
{
    return stretch->kind <= STRETCH_DAMAGED_PACKET;
}

/* Fits a head that was read at offset to a file that ends at limit. False if it does not fit. */
bool stretch_from_head(struct stretch *stretch, uint64_t offset, uint64_t limit);

/*
 * Looks at what starts at offset, and no further than limit: the file's end or a packet's start.
 * Unless it is STRETCH_PACKET, finding says what is the matter; running out of memory is damage
 * with the code SPUR_ENOMEM.
 */
void walker_examine(struct walker *walker, const struct data_file *file, uint64_t offset,
                    uint64_t limit, struct stretch *stretch, struct spur_error *finding);

void walker_close(struct walker *walker);

#endif
