#include "transport/metadata_blocks.h"

#include <zlib.h>

#include "transport/bounds.h"

/* For a size within the text. */
static uint32_t hash_of(const struct metadata_blocks *blocks, size_t size)
{
    const uint8_t *text = (const uint8_t *)blocks->text.data;
    if (size < blocks->proven_bytes)
        return (uint32_t)crc32_z(0, text, size);
    return (uint32_t)crc32_z(blocks->proven_hash, text + blocks->proven_bytes,
                             size - blocks->proven_bytes);
}

bool metadata_blocks_contradict(const struct metadata_blocks *blocks, const struct frame *frame)
{
    const struct frame_header *header = &frame->header;
    if (header->metadata_bytes && header->metadata_bytes <= blocks->proven_bytes)
        return hash_of(blocks, header->metadata_bytes) != header->metadata_hash;
    size_t offset = (size_t)header->part * FRAME_METADATA_BLOCK_BYTES;
    return header->kind == FRAME_METADATA && offset < blocks->proven_bytes &&
           memcmp(blocks->text.data + offset, frame->payload,
                  MIN(header->payload_bytes, blocks->proven_bytes - offset)) != 0;
}

static bool grow(struct metadata_blocks *blocks, size_t size)
{
    size_t more = size - MIN(size, blocks->text.size);
    if (!more)
        return true;
    if (size > MOST_METADATA_BYTES || *blocks->all_held_bytes + more > MOST_HELD_BYTES ||
        !buffer_reserve(&blocks->text, more))
        return false;
    while (blocks->filled.count * FRAME_METADATA_BLOCK_BYTES < size)
        if (!VECTOR_PUSH(&blocks->filled, 0))
            return false;
    memset(blocks->text.data + blocks->text.size, 0, more);
    blocks->text.size = size;
    *blocks->all_held_bytes += more;
    return true;
}

bool metadata_blocks_add(struct metadata_blocks *blocks, size_t offset, const void *data,
                         size_t size)
{
    size_t end = offset + size;
    if (!size || end <= blocks->proven_bytes)
        return true;
    if (!grow(blocks, end))
        return false;
    size_t start = MAX(offset, blocks->proven_bytes);
    memcpy(blocks->text.data + start, (const char *)data + (start - offset), end - start);
    uint16_t *filled = blocks->filled.items;
    for (size_t at = offset; at < end; at += FRAME_METADATA_BLOCK_BYTES) {
        size_t block = at / FRAME_METADATA_BLOCK_BYTES;
        filled[block] = MAX(filled[block], MIN(end - at, FRAME_METADATA_BLOCK_BYTES));
    }
    while (blocks->full_count < blocks->filled.count &&
           filled[blocks->full_count] == FRAME_METADATA_BLOCK_BYTES)
        blocks->full_count++;
    return true;
}

bool metadata_blocks_prove(struct metadata_blocks *blocks, const struct frame_header *header)
{
    size_t present = blocks->full_count * FRAME_METADATA_BLOCK_BYTES;
    if (blocks->full_count < blocks->filled.count)
        present += blocks->filled.items[blocks->full_count];
    size_t size = header->metadata_bytes;
    if (!size || size > present || hash_of(blocks, size) != header->metadata_hash)
        return false;
    if (size > blocks->proven_bytes) {
        blocks->proven_bytes = size;
        blocks->proven_hash = header->metadata_hash;
    }
    return true;
}

void metadata_blocks_doubt(struct metadata_blocks *blocks)
{
    blocks->proven_bytes = blocks->proven_hash = 0;
}

void metadata_blocks_free(struct metadata_blocks *blocks)
{
    *blocks->all_held_bytes -= blocks->text.size;
    buffer_free(&blocks->text);
    VECTOR_FREE(&blocks->filled);
    *blocks = (struct metadata_blocks){.all_held_bytes = blocks->all_held_bytes};
}
