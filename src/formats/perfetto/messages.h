/* Reading the wire format of Protocol Buffers. */
#ifndef SPUR_FORMATS_PERFETTO_MESSAGES_H
#define SPUR_FORMATS_PERFETTO_MESSAGES_H

#include "formats/perfetto/protobuf.h"

/* What is left of one. */
struct message {
    const char *at, *end;
    bool *is_damaged; /* is set where it or one inside it breaks off */
};

/* The member that its wire type does not have is zero. */
struct field {
    uint32_t number;
    enum wire_type type;
    uint64_t value;
    struct literal bytes;
};

static ALWAYS_INLINE struct message message_of(struct literal bytes, bool *is_damaged)
{
    return (struct message){bytes.text, bytes.size ? bytes.text + bytes.size : bytes.text,
                            is_damaged};
}

static ALWAYS_INLINE struct message message_in(struct message outer, struct literal bytes)
{
    return message_of(bytes, outer.is_damaged);
}

static ALWAYS_INLINE bool message_next(struct message *message, struct field *field)
{
    const char *at = message->at, *end = message->end;
    uint64_t tag = 0, value = 0;
    if (at == end)
        return false;
    at = varint_take(at, end, &tag);
    *field = (struct field){(uint32_t)(tag >> 3), (enum wire_type)(tag & 7), 0, {NULL, 0}};
    if (UNLIKELY(!at || !field->number)) {
        at = NULL;
    } else if (field->type == WIRE_VARINT) {
        at = varint_take(at, end, &field->value);
    } else if (field->type == WIRE_BYTES) {
        at = varint_take(at, end, &value);
        field->bytes = (struct literal){at, (size_t)value};
        at = at && value <= (uint64_t)(end - at) ? at + value : NULL;
    } else {
        size_t size = field->type == WIRE_FIXED64 ? 8 : field->type == WIRE_FIXED32 ? 4 : SIZE_MAX;
        at = size <= (size_t)(end - at) ? at + size : NULL;
        field->value = !at ? 0 : size == 8 ? load_le64(at - 8) : load_le32(at - 4);
    }
    message->at = LIKELY(at) ? at : end;
    if (UNLIKELY(!at))
        *message->is_damaged = true;
    return at;
}

/*
 * As message_next(), but only if the next is a sound field of that number, under 16, and of that
 * type. Tried first for the usual fields, it saves decoding the tag and branching on it.
 */
static ALWAYS_INLINE bool message_next_is(struct message *message, struct field *field,
                                          uint32_t number, enum wire_type type)
{
    const char *at = message->at, *end = message->end;
    uint64_t value;
    if (at == end || *at != (char)(number << 3 | type) ||
        UNLIKELY(!(at = varint_take(at + 1, end, &value))) ||
        UNLIKELY(type == WIRE_BYTES && value > (uint64_t)(end - at)))
        return false;
    *field = type == WIRE_BYTES ? (struct field){number, type, 0, {at, (size_t)value}}
                                : (struct field){number, type, value, {NULL, 0}};
    message->at = at + field->bytes.size;
    return true;
}

/* A zeroed message has no fields. */
#define FOR_FIELDS(name, whole)                                        \
    for (struct message name##_rest = (whole); name##_rest.is_damaged; \
         name##_rest.is_damaged = NULL)                                \
        for (struct field name; message_next(&name##_rest, &(name));)

/* The last field of that number, or a zeroed one. */
static inline struct field message_find(struct message message, uint32_t number)
{
    struct field found = {0};
    FOR_FIELDS (field, message)
        found = field.number == number ? field : found;
    return found;
}

static inline double field_as_double(uint64_t bits)
{
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

/* The values of a repeated field of numbers, whether they are packed or not. */
struct numbers {
    struct message message;
    uint32_t number;
    bool are_fixed; /* in 8 bytes each */
    struct literal packed;
};

static inline struct numbers numbers_of(struct message message, uint32_t number, bool are_fixed)
{
    return (struct numbers){message, number, are_fixed, {NULL, 0}};
}

static inline bool numbers_next(struct numbers *numbers, uint64_t *value)
{
    struct literal *packed = &numbers->packed;
    for (struct field field; !packed->size;) {
        if (!message_next(&numbers->message, &field))
            return false;
        if (field.number == numbers->number && field.type != WIRE_BYTES)
            return *value = field.value, true;
        if (field.number == numbers->number)
            *packed = field.bytes;
    }
    const char *end = packed->text + packed->size, *next = NULL;
    if (!numbers->are_fixed)
        next = varint_take(packed->text, end, value);
    else if (packed->size >= sizeof *value)
        *value = load_le64(packed->text), next = packed->text + sizeof *value;
    *packed = (struct literal){next, next ? (size_t)(end - next) : 0};
    *numbers->message.is_damaged |= !next;
    return next;
}

#endif
