#include "plain_decoder.h"

#include <inttypes.h>
#include <math.h>

#include "base/encoding.h"
#include "model/limits.h"

enum {
    NUMBER_BYTES = LIMIT_SCALAR_BITS / 8 + 8,
    MOST_VALUES = 20000,
};

/* Two's complement, lowest byte first. */
struct number {
    uint8_t bytes[NUMBER_BYTES];
    unsigned size_bits;
};

static bool bit_of(const struct number *number, unsigned index)
{
    return number->bytes[index / 8] >> index % 8 & 1;
}

static void append_bit(struct number *number, bool bit)
{
    number->bytes[number->size_bits / 8] |= (uint8_t)(bit << number->size_bits % 8);
    number->size_bits++;
}

static uint128_t bits_of(const struct number *number, unsigned first, unsigned count)
{
    uint128_t bits = 0;
    for (unsigned i = 0; i < count; i++)
        bits |= (uint128_t)bit_of(number, first + i) << i;
    return bits;
}

/* Leaves out bytes that only repeat the sign. */
static size_t needed_bytes(const uint8_t *bytes, size_t size)
{
    while (size > 1 && bytes[size - 1] == (bytes[size - 2] & 0x80 ? 0xFF : 0))
        size--;
    return size;
}

static void describe_bytes(char kind, const void *bytes, size_t size, struct buffer *text)
{
    buffer_append(text, &kind, 1);
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = ((const uint8_t *)bytes)[i];
        char pair[] = {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
        buffer_append(text, pair, 2);
    }
}

static void describe_integer(const uint8_t *bytes, size_t size, struct buffer *text)
{
    describe_bytes('#', bytes, needed_bytes(bytes, size), text);
}

static void describe_float(double number, struct buffer *text)
{
    buffer_printf(text, "%a", isnan(number) ? NAN : number);
}

static void describe_value(const struct spur_value *value, struct buffer *text)
{
    uint8_t bytes[9];
    switch (value->kind) {
    case SPUR_KIND_NULL:
        buffer_puts(text, "none");
        break;
    case SPUR_KIND_FLOAT:
        describe_float(value->as.f64, text);
        break;
    case SPUR_KIND_STRING:
    case SPUR_KIND_BLOB:
        describe_bytes(value->kind == SPUR_KIND_BLOB ? 'b' : 's', value->as.bytes, value->count,
                       text);
        break;
    case SPUR_KIND_WIDE_INTEGER:
        describe_integer(value->as.bytes, value->count, text);
        break;
    case SPUR_KIND_STRUCT:
        plain_describe_members(value->type, value->as.items, text);
        break;
    case SPUR_KIND_ARRAY:
        buffer_puts(text, "[");
        for (uint32_t i = 0; i < value->count; i++)
            describe_value(&value->as.items[i], text);
        buffer_puts(text, "]");
        break;
    case SPUR_KIND_VARIANT:
        buffer_printf(text, "<%u>", value_option(value));
        describe_value(value->as.items, text);
        break;
    default:
        for (unsigned i = 0; i < 8; i++)
            bytes[i] = (uint8_t)(value->as.u64 >> 8 * i);
        bytes[8] = value->kind == SPUR_KIND_SIGNED && value->as.i64 < 0 ? 0xFF : 0;
        describe_integer(bytes, sizeof bytes, text);
    }
}

void plain_describe_members(const struct spur_type *type, const struct spur_value *values,
                            struct buffer *text)
{
    if (!type)
        return;
    buffer_puts(text, "{");
    for (uint32_t i = 0; i < type->member_count; i++) {
        buffer_printf(text, " %s=", type->members[i].name);
        describe_value(&values[i], text);
    }
    buffer_puts(text, "}");
}

/* Where the field keeps the value's bit of that significance. */
static uint8_t *locate_bit(const struct plain_decoder *decoder, const struct ctf_type *type,
                           uint64_t position, unsigned significance, uint8_t *mask)
{
    bool highest_first = type->big_endian != type->reversed_bits;
    position += highest_first ? type->shown.size_bits - 1 - significance : significance;
    *mask = (uint8_t)(type->big_endian ? 0x80 >> position % 8 : 1 << position % 8);
    return position < decoder->end_bits ? &decoder->packet[position / 8] : NULL;
}

void plain_store(struct plain_decoder *decoder, const struct ctf_type *type, uint64_t position,
                 uint64_t value)
{
    for (unsigned i = 0; i < type->shown.size_bits; i++) {
        uint8_t mask, *byte = locate_bit(decoder, type, position, i, &mask);
        if (byte)
            *byte = value >> i & 1 ? *byte | mask : *byte & ~mask;
    }
}

static bool read_fixed(struct plain_decoder *decoder, const struct ctf_type *type,
                       struct number *number)
{
    if (decoder->position % 8 && decoder->last_big_endian != type->big_endian)
        return false;
    decoder->last_big_endian = type->big_endian;
    for (unsigned i = 0; i < type->shown.size_bits; i++) {
        uint8_t mask, *byte = locate_bit(decoder, type, decoder->position, i, &mask);
        if (!byte)
            return false;
        append_bit(number, *byte & mask);
    }
    decoder->position += type->shown.size_bits;
    return true;
}

static const uint8_t *take_bytes(struct plain_decoder *decoder, uint64_t size)
{
    if (size > (decoder->end_bits - decoder->position) / 8)
        return NULL;
    decoder->position += size * 8;
    return decoder->packet + decoder->position / 8 - size;
}

static bool read_leb128(struct plain_decoder *decoder, struct number *number)
{
    const uint8_t *byte;
    do {
        if (number->size_bits > LIMIT_SCALAR_BITS || !(byte = take_bytes(decoder, 1)))
            return false;
        for (unsigned i = 0; i < 7; i++)
            append_bit(number, *byte >> i & 1);
    } while (*byte & 0x80);
    return true;
}

static double float_of(const struct number *number)
{
    unsigned size = number->size_bits;
    if (size != 16 && size != 32 && size != 64 && size != 128)
        abort();
    unsigned exponent_bits = size == 16 ? 5 : size == 32 ? 8 : size == 64 ? 11 : 15;
    unsigned fraction_bits = size - 1 - exponent_bits;
    int exponent = (int)bits_of(number, fraction_bits, exponent_bits);
    int unit = 1 - ((1 << (exponent_bits - 1)) - 1) - (int)fraction_bits;
    uint128_t fraction = bits_of(number, 0, fraction_bits);
    uint128_t significand = fraction | (uint128_t)(exponent != 0) << fraction_bits;
    /* Cut to what a long double holds, with a trace of the rest, so that it is rounded once. */
    for (; significand >> 64; unit++)
        significand = significand >> 1 | (significand & 1);
    double magnitude = (double)ldexpl((uint64_t)significand, unit + MAX(exponent, 1) - 1);
    if (exponent == (1 << exponent_bits) - 1)
        magnitude = fraction ? NAN : INFINITY;
    return bit_of(number, size - 1) ? -magnitude : magnitude;
}

static void take_roles(struct plain_decoder *decoder, const struct ctf_type *type, uint64_t word,
                       unsigned size_bits)
{
    for (unsigned role = 0; role < CTF_ROLE_COUNT; role++) {
        uint64_t *value = &decoder->roles[role];
        if (!(type->roles & CTF_ROLE_BIT(role)))
            continue;
        if (role == CTF_ROLE_CLOCK && size_bits < 64) {
            uint64_t period = UINT64_C(1) << size_bits, low = *value % period;
            *value = *value - low + word + (word < low ? period : 0);
        } else {
            *value = word;
        }
    }
}

static bool read_number(struct plain_decoder *decoder, const struct ctf_type *type,
                        struct buffer *text)
{
    struct number number = {0};
    if (type->layout == CTF_FIXED ? !read_fixed(decoder, type, &number)
                                  : !read_leb128(decoder, &number))
        return false;
    unsigned size_bits = number.size_bits;
    if (type->shown.kind == SPUR_KIND_FLOAT) {
        describe_float(float_of(&number), text);
        return true;
    }
    if (type->shown.kind == SPUR_KIND_BOOL) {
        bool is_true = false;
        for (unsigned i = 0; i < size_bits; i++)
            is_true |= bit_of(&number, i);
        number = (struct number){{is_true}, 1};
    }
    bool is_signed = type->shown.kind == SPUR_KIND_SIGNED;
    bool is_negative = is_signed && bit_of(&number, size_bits - 1);
    while (number.size_bits % 8 || number.size_bits <= MAX(size_bits, 64))
        append_bit(&number, is_negative);
    describe_integer(number.bytes, number.size_bits / 8, text);
    if (type->save_slot == CTF_NO_SLOT && !type->roles)
        return true;

    for (unsigned i = is_signed ? 63 : 64; i < number.size_bits; i++)
        if (bit_of(&number, i) != is_negative)
            return false;
    uint64_t word = (uint64_t)bits_of(&number, 0, 64);
    take_roles(decoder, type, word, size_bits);
    if (type->save_slot != CTF_NO_SLOT)
        decoder->slots[decoder->scope][type->save_slot] = (struct plain_slot){word, true};
    return true;
}

/* Gives the length or selector. False if it lies in an option that was not chosen. */
static bool find_source(const struct plain_decoder *decoder, const struct ctf_type *type,
                        uint64_t *value)
{
    struct plain_slot slot = {type->length, true};
    if (type->source_slot != CTF_NO_SLOT)
        slot = decoder->slots[type->source_scope][type->source_slot];
    *value = slot.value;
    return slot.is_set;
}

static bool read_bytes(struct plain_decoder *decoder, const struct ctf_type *type,
                       struct buffer *text)
{
    static const uint8_t zeros[4];
    uint64_t start = decoder->position / 8, size;
    unsigned unit = encoding_unit_bytes(type->encoding);
    const uint8_t *bytes;
    if (type->layout == CTF_TERMINATED) {
        do
            bytes = take_bytes(decoder, unit);
        while (bytes && memcmp(bytes, zeros, unit) != 0);
    } else {
        bytes = find_source(decoder, type, &size) ? take_bytes(decoder, size) : NULL;
    }
    if (!bytes)
        return false;
    bytes = decoder->packet + start;
    size = decoder->position / 8 - start;
    if (type->shown.kind == SPUR_KIND_BLOB) {
        describe_bytes('b', bytes, size, text);
        return true;
    }
    for (size_t at = 0; at + unit <= size; at += unit)
        if (memcmp(bytes + at, zeros, unit) == 0)
            size = at;
    char *utf8 = unit > 1 ? malloc(2 * size + 3) : NULL;
    const char *end = utf8 ? utf8_from_wide(utf8, bytes, size, type->encoding, NULL) : NULL;
    if (end)
        describe_bytes('s', utf8, (size_t)(end - utf8), text);
    else
        describe_bytes('s', bytes, size, text);
    free(utf8);
    return true;
}

static bool read_field(struct plain_decoder *decoder, const struct ctf_type *type,
                       struct buffer *text);

static bool read_struct(struct plain_decoder *decoder, const struct ctf_type *type,
                        struct buffer *text)
{
    buffer_puts(text, "{");
    for (uint32_t i = 0; i < type->member_count; i++) {
        const struct ctf_member *member = &type->members[i];
        size_t size = text->size;
        buffer_printf(text, " %s=", member->name ? member->name : "");
        if (!read_field(decoder, member->type, text))
            return false;
        if (member->type->hidden)
            text->size = size;
    }
    buffer_puts(text, "}");
    return true;
}

static bool read_array(struct plain_decoder *decoder, const struct ctf_type *type,
                       struct buffer *text)
{
    uint64_t count;
    if (!find_source(decoder, type, &count) || count > LIMIT_EVENT_VALUES)
        return false;
    buffer_puts(text, "[");
    for (uint64_t i = 0; i < count; i++)
        if (!read_field(decoder, type->members->type, text))
            return false;
    buffer_puts(text, "]");
    return true;
}

static void forget_slots(struct plain_decoder *decoder, const struct ctf_type *type)
{
    if (type->save_slot != CTF_NO_SLOT)
        decoder->slots[decoder->scope][type->save_slot].is_set = false;
    for (uint32_t i = 0; i < type->member_count; i++)
        forget_slots(decoder, type->members[i].type);
}

static bool is_chosen(const struct ctf_member *option, uint64_t value, bool is_signed)
{
    uint64_t bias = is_signed ? UINT64_C(1) << 63 : 0;
    for (uint32_t i = 0; i < option->range_count; i++)
        if (option->ranges[i].low + bias <= value + bias &&
            value + bias <= option->ranges[i].high + bias)
            return true;
    return false;
}

static bool read_choice(struct plain_decoder *decoder, const struct ctf_type *type,
                        struct buffer *text)
{
    uint64_t selector;
    if (!find_source(decoder, type, &selector))
        return false;
    forget_slots(decoder, type);
    for (uint32_t i = 0; i < type->member_count; i++)
        if (is_chosen(&type->members[i], selector, type->source_signed)) {
            buffer_printf(text, "<%u>", i);
            return read_field(decoder, type->members[i].type, text);
        }
    buffer_puts(text, "none");
    return type->layout == CTF_OPTIONAL;
}

static bool crosses_unit(const struct ctf_type *type, uint64_t position)
{
    return type->unit_bits && type->shown.size_bits &&
           position / type->unit_bits != (position + type->shown.size_bits - 1) / type->unit_bits;
}

static bool read_field(struct plain_decoder *decoder, const struct ctf_type *type,
                       struct buffer *text)
{
    while (decoder->position % type->align_bits || crosses_unit(type, decoder->position))
        decoder->position++;
    decoder->gave_up |= ++decoder->values > MOST_VALUES;
    if (decoder->position > decoder->end_bits || decoder->gave_up)
        return false;
    if (type->layout < CTF_STRUCT && decoder->before_scalar)
        decoder->before_scalar(decoder, type);
    switch (type->layout) {
    case CTF_FIXED:
    case CTF_VARIABLE_LENGTH:
        return read_number(decoder, type, text);
    case CTF_TERMINATED:
    case CTF_BYTES:
        return read_bytes(decoder, type, text);
    case CTF_STRUCT:
        return read_struct(decoder, type, text);
    case CTF_ARRAY:
        return read_array(decoder, type, text);
    default:
        return read_choice(decoder, type, text);
    }
}

static bool read_scope(struct plain_decoder *decoder, enum ctf_scope_id id,
                       const struct ctf_scope *scope, struct buffer *text)
{
    if (scope->slot_count > PLAIN_SLOTS)
        abort();
    size_t size = text->size;
    decoder->scope = id;
    bool is_read = !scope->root || read_field(decoder, scope->root, text);
    if (id == CTF_PACKET_HEADER || id == CTF_EVENT_HEADER)
        text->size = size;
    return is_read;
}

bool plain_read_head(struct plain_decoder *decoder, struct buffer *text)
{
    const struct ctf_schema *schema = decoder->schema;
    decoder->position = decoder->values = 0;
    return read_scope(decoder, CTF_PACKET_HEADER, &schema->packet_header, text) &&
           read_scope(decoder, CTF_PACKET_CONTEXT, &schema->stream_classes->packet_context, text);
}

bool plain_read_event(struct plain_decoder *decoder, struct buffer *text)
{
    const struct ctf_stream_class *stream = decoder->schema->stream_classes;
    uint64_t start = decoder->position;
    decoder->roles[CTF_ROLE_EVENT_CLASS_ID] = decoder->values = 0;
    if (!read_scope(decoder, CTF_EVENT_HEADER, &stream->event_header, text))
        return false;
    const struct ctf_event_class *class = NULL;
    for (size_t i = 0; i < stream->event_class_count; i++)
        if (stream->event_classes[i].id == decoder->roles[CTF_ROLE_EVENT_CLASS_ID])
            class = &stream->event_classes[i];
    const struct clock *clock = stream->clock;
    int128_t time_ns = SPUR_NO_TIME;
    if (clock)
        time_ns = clock->offset_s * NS_PER_S +
                  ((int128_t)decoder->roles[CTF_ROLE_CLOCK] + clock->offset_ticks) * NS_PER_S /
                      clock->frequency_hz;
    if (!class || time_ns > INT64_MAX)
        return false;
    buffer_printf(text, " class %" PRIu64 " at %" PRId64 " ", class->id, (int64_t)time_ns);
    return read_scope(decoder, CTF_COMMON_CONTEXT, &stream->common_context, text) &&
           read_scope(decoder, CTF_SPECIFIC_CONTEXT, &class->specific_context, text) &&
           read_scope(decoder, CTF_PAYLOAD, &class->payload, text) && decoder->position > start;
}
