#include "tracer/core/payload.h"

static void add_piece(struct ring_event *event, const void *data, size_t size_bytes,
                      size_t alignment, bool is_string)
{
    uint32_t padding_bytes = -event->payload_bytes & (alignment - 1);
    if (size_bytes + padding_bytes)
        event->pieces[event->piece_count++] =
            (struct ring_piece){data, size_bytes, padding_bytes, is_string};
    event->payload_bytes += padding_bytes + size_bytes;
}

void spur_payload_add_packed(struct ring_event *event, const struct payload *payload)
{
    const char *words = (const char *)payload->words;
    size_t done_bytes = 0;
    for (size_t i = 0; i < payload->insert_count; i++) {
        const struct spur_insert *insert = &payload->inserts[i];
        add_piece(event, words + done_bytes, insert->after_bytes - done_bytes, 1, false);
        add_piece(event, insert->data, insert->size_bytes, 1, payload_is_string(payload, i));
        done_bytes = insert->after_bytes;
    }
    add_piece(event, words + done_bytes, payload->words_bytes - done_bytes, 1, false);
}

/* CTF aligns a structure as its most demanding member. */
static size_t alignment_of(const struct spur_site_field *fields, size_t field_count)
{
    size_t alignment = 1;
    for (const struct spur_site_field *field = fields; field < fields + field_count; field++) {
        if (scalar_bytes(field->scalar) > alignment)
            alignment = scalar_bytes(field->scalar);
        if (field_word_bytes(field) > alignment)
            alignment = field_word_bytes(field);
    }
    return alignment;
}

void spur_payload_add_aligned(struct ring_event *event, const struct payload *payload, uint8_t role,
                              const struct spur_site_field *fields, size_t field_count)
{
    const char *words = (const char *)payload->words;
    const struct spur_insert *insert = payload->inserts;
    if (role_is_span(role)) {
        add_piece(event, words, SUBSTREAM_BYTES, SUBSTREAM_BYTES, false);
        words += SUBSTREAM_BYTES;
    }
    add_piece(event, NULL, 0, alignment_of(fields, field_count), false);
    for (const struct spur_site_field *field = fields; field < fields + field_count; field++) {
        bool is_string = field->shape == SPUR_SHAPE_STRING;
        size_t word_bytes = field_word_bytes(field);
        if (word_bytes && !is_string)
            add_piece(event, words, word_bytes, word_bytes, false);
        if (field_has_insert(field)) {
            add_piece(event, insert->data, insert->size_bytes, scalar_bytes(field->scalar),
                      is_string);
            insert++;
        }
        if (is_string)
            add_piece(event, words, word_bytes, 1, false);
        words += word_bytes;
    }
}
