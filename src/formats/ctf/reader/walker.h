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
    uint64_t last_packet_bytes; /* 0 if there has been none */
    bool leaps;                 /* so it is no use to read ahead */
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
    bool has_all_content; /* though it is damaged */
    bool is_cut;          /* by the file's end, within its content */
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

/* A size that is too large would pass the packets after it off as padding. */
static inline bool may_hide_packets(const struct packet_head *head, uint64_t previous_bytes)
{
    return head->total_bytes != previous_bytes && head->total_bytes > (head->content_bits + 7) / 8;
}

bool walker_has_magic(const struct walker *walker);

/* Where the first packet from offset on starts, if a magic number shows one before limit; else
 * limit. */
uint64_t walker_find_packet(struct walker *walker, const struct data_file *file, uint64_t offset,
                            uint64_t limit);

/* Where the packet at offset really ends: sooner than it claims, if it has lost bytes. */
uint64_t walker_find_end(struct walker *walker, const struct data_file *file, uint64_t offset,
                         uint64_t claimed_end);

void walker_close(struct walker *walker);

#endif
