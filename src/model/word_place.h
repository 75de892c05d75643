/* The quickest way to an integer that all events of a class have at one offset. */
#ifndef SPUR_MODEL_WORD_PLACE_H
#define SPUR_MODEL_WORD_PLACE_H

#include "base/bits.h"
#include "model/place.h"

/*
 * It is little-endian. From an event's position, in bits: pass `lead`, align, and pass `offset`. A
 * zeroed one reads as 0.
 */
struct word_place {
    uint64_t mask;
    uint64_t sign_bit;
    uint32_t lead;
    uint32_t align_mask;
    uint32_t offset;
};

/* Whether the place is such a one, or is nowhere. */
static inline bool word_place_find(const struct event_class *class, struct place place,
                                   struct word_place *word)
{
    *word = (struct word_place){0};
    return !place.type ||
           (!place.in_packet && class->locate && class->locate(class, place.index, word));
}

static ALWAYS_INLINE uint64_t word_place_read(const struct word_place *word,
                                              const struct event *event)
{
    if (!word->mask)
        return 0;
    uint64_t position =
        ((event->position + word->lead + word->align_mask) & ~(uint64_t)word->align_mask) +
        word->offset;
    const uint8_t *bytes = (const uint8_t *)(event->packet->origin + position / 8);
    uint64_t bits = load_le64(bytes) >> position % 8;
    if (UNLIKELY(word->mask & ~(UINT64_MAX >> position % 8)))
        bits |= (uint64_t)bytes[8] << (64 - position % 8);
    return ((bits & word->mask) ^ word->sign_bit) - word->sign_bit;
}

#endif
