/* A payload as the macros pack it, and how its bytes are laid out in a packet. */
#ifndef SPUR_TRACER_CORE_PAYLOAD_H
#define SPUR_TRACER_CORE_PAYLOAD_H

#include "tracer/core/classes.h"
#include "tracer/core/ring.h"
#include "tracer/core/string_copy.h"

#define NULL_TEXT "(null)"

struct payload {
    const uint64_t *words;
    size_t words_bytes;
    const struct spur_insert *inserts;
    size_t insert_count;
    uint64_t strings[2]; /* a bit for each insert that is one */
};

static inline bool payload_is_string(const struct payload *payload, size_t insert)
{
    return payload->strings[insert / 64] >> insert % 64 & 1;
}

static inline size_t payload_bytes(const struct payload *payload)
{
    size_t size_bytes = payload->words_bytes;
    for (size_t i = 0; i < payload->insert_count; i++)
        size_bytes += payload->inserts[i].size_bytes;
    return size_bytes;
}

enum {
    PAYLOAD_SLACK_WORDS = 1
};

/* Returns the place after the copy, past which it may have spoilt PAYLOAD_SLACK_WORDS. */
SPUR_HOT_INLINE char *payload_flatten(const struct payload *payload, char *place)
{
    const char *words = (const char *)payload->words;
    const struct spur_insert *insert = payload->inserts;
    size_t inserts_left = payload->insert_count;
    size_t done_bytes = inserts_left ? insert->after_bytes : payload->words_bytes;
    for (size_t at = 0; at < done_bytes; at += 8) {
        __builtin_memcpy(place + at, words + at, 8);
        /* Keeps the loop from becoming a call. */
        atomic_signal_fence(memory_order_seq_cst);
    }
    place += done_bytes;
    for (; inserts_left--; insert++) {
        if (payload_is_string(payload, insert - payload->inserts))
            string_copy(place, insert->data, insert->size_bytes);
        else if (insert->size_bytes)
            __builtin_memcpy(place, insert->data, insert->size_bytes);
        place += insert->size_bytes;
        size_t step_bytes =
            (inserts_left ? insert[1].after_bytes : payload->words_bytes) - done_bytes;
        /* After a string there is often only its NUL. */
        if (step_bytes == 1)
            *place = words[done_bytes];
        else if (step_bytes)
            __builtin_memcpy(place, words + done_bytes, step_bytes);
        place += step_bytes;
        done_bytes += step_bytes;
    }
    return place;
}

/* Each field has at most three pieces, a span's substream one, and the structure's padding one. */
static inline size_t payload_most_pieces(size_t field_count)
{
    return 3 * field_count + 2;
}

/* These add the payload's pieces to an event, which must then still fit a packet. */
void spur_payload_add_packed(struct ring_event *event, const struct payload *payload);
/* The words hold a substream ID first if the role is a span's, and then those fields. */
void spur_payload_add_aligned(struct ring_event *event, const struct payload *payload, uint8_t role,
                              const struct spur_site_field *fields, size_t field_count);

#endif
