/* Gathers a sender's metadata from blocks that come in any order, and vouches for it by its hash.
 */
#ifndef SPUR_TRANSPORT_METADATA_BLOCKS_H
#define SPUR_TRANSPORT_METADATA_BLOCKS_H

#include "base/buffer.h"
#include "transport/frames.h"

/* Set all_held_bytes, and zero the rest. */
struct metadata_blocks {
    size_t *all_held_bytes;
    struct buffer text;
    size_t proven_bytes; /* a hash has matched this much, which then never changes */

    uint32_t proven_hash;
    VECTOR(uint16_t) filled; /* how many bytes each block has */
    size_t full_count;       /* of the blocks at the start */
};

/* Whether the frame speaks of other metadata than what is proven. */
bool metadata_blocks_contradict(const struct metadata_blocks *blocks, const struct frame *frame);

/* The offset is that of a block. False if there is no room. */
bool metadata_blocks_add(struct metadata_blocks *blocks, size_t offset, const void *data,
                         size_t size);

/* Whether the metadata that the header names is here. It is then proven. */
bool metadata_blocks_prove(struct metadata_blocks *blocks, const struct frame_header *header);

/* Keeps the text for a sender that has restarted, since much of it may be the same. */
void metadata_blocks_doubt(struct metadata_blocks *blocks);

/* Leaves it empty and ready. */
void metadata_blocks_free(struct metadata_blocks *blocks);

#endif
