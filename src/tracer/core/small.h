/*
 * The payloads that an ordinary move takes as the program gave them, so that they are copied once.
 * The form and `has_span_id` are constants wherever one is used, and only their code remains.
 */
#ifndef SPUR_TRACER_CORE_SMALL_H
#define SPUR_TRACER_CORE_SMALL_H

#include "tracer/core/payload.h"

enum {
    /* Up to this size an event is never measured against the session's limit. */
    SMALL_EVENT_BYTES = 256,
    SMALL_FLAT_WORDS = SMALL_EVENT_BYTES / 8 + 1 + SPUR_FEWEST_WORDS,
};

enum small_form {
    SMALL_SHORT, /* two words in registers */
    SMALL_WORDS,
    SMALL_CELLS, /* see spur_tracer_emit_cells() */
};

struct small_payload {
    enum small_form form;
    bool has_span_id; /* before the rest */
    uint32_t span_id;
    uint64_t first;
    uint64_t second;
    const uint64_t *words; /* or cells */
    uint64_t layout;       /* of the cells */
    size_t size_bytes;     /* of all but the span's number; not known of cells */
};

SPUR_HOT_INLINE size_t small_lead_bytes(struct small_payload payload)
{
    return payload.has_span_id ? SPAN_ID_BYTES : 0;
}

SPUR_HOT_INLINE const char *cell_text(uint64_t cell)
{
    return (const char *)(uintptr_t)cell; /* NOLINT(performance-no-int-to-ptr): it was one */
}

SPUR_HOT_INLINE bool cells_store(const uint64_t *cells, uint64_t layout, char *place,
                                 int64_t room_bytes, int64_t *stored_bytes)
{
    int64_t at = 0;
    for (; layout; layout >>= SPUR_CELL_BITS, cells++) {
        int64_t size_bytes = layout % (1 << SPUR_CELL_BITS);
        bool is_string = size_bytes == SPUR_CELL_STRING;
        if (is_string && SPUR_RARELY(!*cells))
            return false;
        if (is_string)
            size_bytes = (int64_t)__builtin_strlen(cell_text(*cells)) + 1;
        if (SPUR_RARELY(at + size_bytes > room_bytes))
            return false;
        if (is_string) {
            string_copy(place + at, cell_text(*cells), size_bytes - 1);
            place[at + size_bytes - 1] = '\0';
        } else {
            __builtin_memcpy(place + at, cells, sizeof *cells);
        }
        at += size_bytes;
    }
    *stored_bytes = at;
    return true;
}

/* False if it does not fit. It may spoil SPUR_FEWEST_WORDS past the room. */
SPUR_HOT_INLINE bool small_store(struct small_payload payload, char *place, int64_t room_bytes,
                                 int64_t *stored_bytes)
{
    int64_t lead_bytes = small_lead_bytes(payload), size_bytes = payload.size_bytes;
    if (SPUR_RARELY(lead_bytes + size_bytes > room_bytes))
        return false;
    if (payload.has_span_id)
        __builtin_memcpy(place, &payload.span_id, SPAN_ID_BYTES);
    place += lead_bytes;
    if (payload.form == SMALL_SHORT) {
        __builtin_memcpy(place, &payload.first, 8);
        __builtin_memcpy(place + 8, &payload.second, 8);
    } else if (payload.form == SMALL_WORDS) {
        for (int64_t at = 0; at < size_bytes; at += 8) {
            __builtin_memcpy(place + at, &payload.words[at / 8], 8);
            /* Keeps the loop from becoming wider loads, or a call. */
            atomic_signal_fence(memory_order_seq_cst);
        }
    } else {
        room_bytes = room_bytes < SMALL_EVENT_BYTES ? room_bytes : SMALL_EVENT_BYTES;
        if (!cells_store(payload.words, payload.layout, place, room_bytes - lead_bytes,
                         &size_bytes))
            return false;
    }
    *stored_bytes = lead_bytes + size_bytes;
    return true;
}

#endif
