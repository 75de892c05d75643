/* What a printer made of recent packets, so that it can copy the text for each of their events. */
#ifndef SPUR_MODEL_PACKET_TEXTS_H
#define SPUR_MODEL_PACKET_TEXTS_H

#include "base/output.h"
#include "model/event.h"

enum {
    PACKET_TEXT_BITS = 8
};

/* Zero it first. */
struct packet_texts {
    struct buffer draft; /* where the printer writes a new text */
    struct arena arena;
    struct packet_text {
        const struct packet *packet;
        struct literal text;
    } entries[1 << PACKET_TEXT_BITS];
};

static ALWAYS_INLINE size_t packet_slot(const struct packet *packet)
{
    return (uintptr_t)packet * UINT64_C(0x9E3779B97F4A7C15) >> (64 - PACKET_TEXT_BITS);
}

static ALWAYS_INLINE const struct literal *packet_texts_find(struct packet_texts *texts,
                                                             const struct packet *packet)
{
    const struct packet_text *entry = &texts->entries[packet_slot(packet)];
    return entry->packet == packet ? &entry->text : NULL;
}

/* Keeps the draft, which ends at `end`. Returns NULL if that is NULL or memory runs out. */
static inline const struct literal *packet_texts_keep(struct packet_texts *texts,
                                                      const struct packet *packet, const char *end)
{
    if (!output_finish(&texts->draft, end))
        return NULL;
    struct packet_text *entry = &texts->entries[packet_slot(packet)];
    *entry = (struct packet_text){packet, literal_take(&texts->draft, &texts->arena)};
    return entry->text.text ? &entry->text : NULL;
}

/* Call it for each slice: a later packet may have the address of an earlier one. */
static inline void packet_texts_forget(struct packet_texts *texts)
{
    memset(texts->entries, 0, sizeof texts->entries);
    arena_reset(&texts->arena);
}

static inline void packet_texts_free(struct packet_texts *texts)
{
    buffer_free(&texts->draft);
    arena_free(&texts->arena);
}

#endif
