/* A payload as the macros pack it, and how its bytes are laid out in a packet. */
#ifndef SPUR_TRACER_CORE_PAYLOAD_H
#define SPUR_TRACER_CORE_PAYLOAD_H

#include "tracer/core/classes.h"
#include "tracer/core/ring.h"

struct payload {
    const uint64_t *words;
    size_t words_bytes;
    const struct spur_insert *inserts;
    size_t insert_count;
};

static inline size_t payload_bytes(const struct payload *payload)
{
    size_t size_bytes = payload->words_bytes;
    for (size_t i = 0; i < payload->insert_count; i++)
        size_bytes += payload->inserts[i].size_bytes;
    return size_bytes;
}

/* Returns the place after the copy. */
char *spur_payload_flatten(const struct payload *payload, char *place);

/* These add the payload's pieces to an event, which must then still fit a packet. */
void spur_payload_add_packed(struct ring_event *event, const struct payload *payload);
/* The words hold a substream ID first if the role is a span's, and then those fields. */
void spur_payload_add_aligned(struct ring_event *event, const struct payload *payload, uint8_t role,
                              const struct spur_site_field *fields, size_t field_count);

#endif
