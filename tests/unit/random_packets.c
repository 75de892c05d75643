#include "random_packets.h"

#include "base/unicode.h"
#include "chance.h"

enum {
    HEAD_TRIES = 20
};

static void fill_randomly(uint8_t *bytes, size_t size)
{
    static const uint8_t edges[] = {0, 0, 1, 0x7F, 0x80, 0xFF};
    for (size_t i = 0; i < size; i++)
        bytes[i] = one_in(3) ? edges[chance_below(sizeof edges)] : (uint8_t)chance_word();
}

static bool has_role(const struct ctf_type *type, enum ctf_role role)
{
    return type->roles & CTF_ROLE_BIT(role);
}

static uint64_t choose_class(const struct plain_decoder *decoder, const struct ctf_type *type)
{
    const struct ctf_stream_class *stream = decoder->schema->stream_classes;
    uint64_t highest = UINT64_MAX >> (64 - type->shown.size_bits), id;
    bool can_escape = type->save_slot != CTF_NO_SLOT;
    if (can_escape && one_in(4))
        return highest;
    do
        id = stream->event_classes[chance_below((unsigned)stream->event_class_count)].id;
    while (id > highest);
    return id;
}

static uint64_t choose_value(struct sample *sample, const struct ctf_type *type)
{
    const struct plain_decoder *decoder = &sample->decoder;
    if (has_role(type, CTF_ROLE_CONTENT_BITS)) {
        sample->content_field = type;
        sample->content_position = decoder->position;
    }
    if (has_role(type, CTF_ROLE_MAGIC))
        return 0xC1FC1FC1;
    if (has_role(type, CTF_ROLE_TOTAL_BITS))
        return PACKET_BYTES * 8;
    if (has_role(type, CTF_ROLE_EVENT_CLASS_ID))
        return choose_class(decoder, type);
    if (has_role(type, CTF_ROLE_CLOCK) && decoder->scope == CTF_PACKET_CONTEXT)
        return sample->begin_ticks += chance_word() >> 28;
    if (has_role(type, CTF_ROLE_CLOCK))
        return decoder->roles[CTF_ROLE_CLOCK] + (chance_any_size() >> 30);
    return chance_below(4) - (uint64_t)(type->shown.kind == SPUR_KIND_SIGNED);
}

/* Turns random bytes into valid data, by choosing each field that steers just before it is read. */
static void steer(struct plain_decoder *decoder, const struct ctf_type *type)
{
    uint8_t *bytes = decoder->packet + decoder->position / 8;
    size_t room = (decoder->end_bits - decoder->position) / 8;
    if (type->layout == CTF_TERMINATED) {
        size_t unit = encoding_unit_bytes(type->encoding), size = unit * chance_below(40);
        if (size + unit <= room && one_in(2))
            memset(bytes, 'x', size);
        if (size + unit <= room)
            memset(bytes + size, 0, unit);
    } else if (type->roles || type->save_slot != CTF_NO_SLOT) {
        uint64_t value = choose_value((struct sample *)decoder, type);
        if (type->layout == CTF_FIXED)
            plain_store(decoder, type, decoder->position, value);
        else if (room)
            *bytes = value & 0x7F;
    } else if (type->layout == CTF_VARIABLE_LENGTH && one_in(4)) {
        size_t size = chance_below(12);
        memset(bytes, one_in(2) ? 0x80 : 0xFF, MIN(size, room));
    }
}

static bool compose_packet(struct sample *sample, unsigned index)
{
    struct plain_decoder *decoder = &sample->decoder;
    struct buffer unused = {0};
    decoder->packet = sample->packets[index];
    decoder->end_bits = PACKET_BYTES * 8;
    bool has_head = false;
    for (unsigned i = 0; i < HEAD_TRIES && !has_head; i++) {
        fill_randomly(decoder->packet, PACKET_BYTES);
        has_head = plain_read_head(decoder, &unused);
    }
    sample->head_bytes[index] = (decoder->position + 7) / 8;
    uint64_t content_bits = decoder->position;
    while (has_head && plain_read_event(decoder, &unused))
        content_bits = decoder->position;
    /* Now and then the event that did not fit, or was faulty, stays in. */
    if (has_head)
        plain_store(decoder, sample->content_field, sample->content_position,
                    one_in(8) ? decoder->end_bits : content_bits);
    buffer_free(&unused);
    return has_head;
}

bool sample_compose(struct sample *sample, const struct ctf_schema *schema)
{
    sample->decoder = (struct plain_decoder){.schema = schema, .before_scalar = steer};
    sample->begin_ticks = 0;
    for (unsigned i = 0; i < PACKETS; i++)
        if (!compose_packet(sample, i))
            return false;
    return true;
}

void sample_damage_events(struct sample *sample)
{
    for (unsigned i = 0; i < PACKETS; i++) {
        size_t room = PACKET_BYTES - sample->head_bytes[i];
        size_t first = room ? chance_below((unsigned)room) : 0;
        size_t size = one_in(2) ? 2 : room;
        fill_randomly(sample->packets[i] + sample->head_bytes[i] + first, MIN(size, room - first));
    }
}
