#include "tracer/linux/dynamic.h"

#include <alloca.h>
#include <string.h>

#include "tracer/linux/emit.h"

SPUR_HOT_INLINE bool is_on(struct spur_dynamic_event *event)
{
    return event && (spur_was_on(event->sites) || spur_tracer_wants(event->sites));
}

int spur_dynamic_is_on(struct spur_dynamic_event *event)
{
    return event && spur_tracer_wants(event->sites);
}

/* It stores a whole word. */
SPUR_HOT_INLINE char *put_number(char *place, uint64_t number, size_t size_bytes)
{
    if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
        number <<= 64 - 8 * size_bytes;
    memcpy(place, &number, sizeof number);
    return place + size_bytes;
}

SPUR_HOT_INLINE uint64_t bits_of(const union spur_dynamic_value *value, uint8_t scalar)
{
    uint32_t narrow;
    memcpy(&narrow, value, sizeof narrow);
    return scalar == SPUR_SCALAR_F32    ? narrow
           : scalar == SPUR_SCALAR_BOOL ? !!value->u64
                                        : value->u64;
}

static void pack(const struct spur_dynamic_event *event, const union spur_dynamic_value *value,
                 char *words, char *place, struct spur_insert *insert)
{
    const struct spur_site_field *field = event->fields;
    for (size_t left = event->classes->field_count; left--; field++, value++) {
        size_t size_bytes = scalar_bytes(field->scalar);
        if (!field_has_insert(field)) {
            place = put_number(place, bits_of(value, field->scalar), size_bytes);
        } else if (field->shape == SPUR_SHAPE_STRING) {
            const char *text = value->text ? value->text : NULL_TEXT;
            *insert++ = (struct spur_insert){text, strlen(text), place - words};
            *place++ = '\0';
        } else if (field->shape == SPUR_SHAPE_ARRAY) {
            *insert++ = (struct spur_insert){value->data, field->count * size_bytes, place - words};
        } else {
            const void *data = value++->data;
            uint32_t count = !data ? 0 : value->u64 < SPUR_TOO_MANY_ ? value->u64 : SPUR_TOO_MANY_;
            place = put_number(place, count, sizeof count);
            *insert++ = (struct spur_insert){data, count * size_bytes, place - words};
        }
    }
}

/* A signal handler's stack is small, so this follows the event, and not the largest one. */
SPUR_OUT_OF_LINE uint32_t emit_packed(struct spur_dynamic_event *event, uint64_t substream_id,
                                      const union spur_dynamic_value *values)
{
    uint64_t *words = alloca(event->words_bytes + SPUR_FEWEST_WORDS * sizeof *words);
    struct spur_insert *inserts = alloca((event->insert_count + 1) * sizeof *inserts);
    words[0] = substream_id;
    pack(event, values, (char *)words, (char *)(words + event->is_span), inserts);
    struct payload payload = {words,
                              event->words_bytes,
                              inserts,
                              event->insert_count,
                              {event->strings[0], event->strings[1]}};
    if (event->is_span)
        return spur_begin_payload(event->sites, &payload);
    spur_emit_payload(event->sites, &payload);
    return 0;
}

void spur_dynamic_emit(struct spur_dynamic_event *event, const union spur_dynamic_value *values)
{
    if (!is_on(event) || event->is_span)
        return;
    if (event->layout)
        spur_tracer_emit_cells(event->sites, (const uint64_t *)values, event->layout);
    else
        emit_packed(event, 0, values);
}

struct spur_span spur_dynamic_begin(struct spur_dynamic_event *span, uint64_t substream_id,
                                    const union spur_dynamic_value *values)
{
    if (!is_on(span) || !span->is_span)
        return (struct spur_span){0};
    if (!span->layout)
        return (struct spur_span){&span->sites[1], substream_id,
                                  emit_packed(span, substream_id, values)};
    uint64_t cells[SPUR_MOST_CELLS];
    cells[0] = substream_id;
    for (size_t i = 0; i < span->classes->field_count; i++) {
        cells[i + 1] = values[i].u64;
        /* Keeps the loop from becoming a call. */
        atomic_signal_fence(memory_order_seq_cst);
    }
    return (struct spur_span){&span->sites[1], substream_id,
                              spur_tracer_begin_cells(span->sites, cells, span->layout)};
}

void spur_dynamic_end(struct spur_span *span)
{
    uint32_t sessions = span->sessions;
    span->sessions = 0;
    if (sessions)
        spur_tracer_end_span(span->end, span->substream_id, sessions);
}
