/*
 * Where an event's values lie, if they are little-endian and start on bytes. Whoever takes them all
 * in order can read them there, which is quicker than decoding them first.
 *
 * A cursor starts at the event's position. Offsets count from it, and it moves only to be aligned,
 * or past a value whose size varies.
 *
 * The first value alone may be packed: it starts at any bit, as the thread does that shares a word
 * with Spur's own header. The cursor then starts on the first whole byte after it.
 */
#ifndef SPUR_MODEL_CELL_H
#define SPUR_MODEL_CELL_H

#include "base/bits.h"
#include "model/event.h"

enum {
    MOST_PACKED_BITS = 57
};

enum cell_kind {
    CELL_WORD,   /* an integer, or the bits of a double */
    CELL_STRING, /* ends with a NUL */
    CELL_TEXT,   /* has a length, and may have a NUL before its end */
    CELL_WORDS,
    CELL_PACKED, /* an unsigned integer of `length` bits */
};

struct cell {
    const struct spur_type *type;
    uint64_t mask; /* these two are of a word, or of each */
    uint64_t sign_bit;
    uint64_t length_mask; /* 0 if the length is fixed */
    uint32_t length;      /* if it is fixed; else the offset of the word that has it */
    uint32_t element_bytes;
    uint32_t offset_bytes;
    uint32_t lead_bytes; /* if there is a mask, the cursor first moves this far and is aligned */
    uint32_t align_mask;
    enum cell_kind kind;
};

static inline bool cell_varies(const struct cell *cell)
{
    return cell->kind == CELL_STRING || cell->length_mask;
}

static ALWAYS_INLINE const uint8_t *cells_start(const struct event *event, uint32_t packed_bits)
{
    return (const uint8_t *)(event->packet->origin + (event->position + packed_bits + 7) / 8);
}

static ALWAYS_INLINE uint64_t cell_packed(const struct event *event, uint64_t mask)
{
    const uint8_t *bytes = (const uint8_t *)(event->packet->origin + event->position / 8);
    return load_le64(bytes) >> event->position % 8 & mask;
}

static ALWAYS_INLINE const uint8_t *cell_align(const struct cell *cell, const uint8_t *cursor,
                                               const struct event *event)
{
    return cursor + cell->lead_bytes +
           ((event->packet->origin - (uintptr_t)cursor - cell->lead_bytes) & cell->align_mask);
}

static ALWAYS_INLINE uint64_t cell_word(const struct cell *cell, const uint8_t *bytes)
{
    return ((load_le64(bytes) & cell->mask) ^ cell->sign_bit) - cell->sign_bit;
}

/* Returns the length of a text or of words, and moves the cursor if that varies. */
static ALWAYS_INLINE uint64_t cell_take_length(const struct cell *cell, const uint8_t **cursor)
{
    if (!cell->length_mask)
        return cell->length;
    uint64_t length = load_le64(*cursor + cell->length) & cell->length_mask;
    *cursor += cell->offset_bytes + length * cell->element_bytes;
    return length;
}

#endif
