/* The wire format of Protocol Buffers, written through a bare pointer as in base/output.h. */
#ifndef SPUR_FORMATS_PERFETTO_PROTOBUF_H
#define SPUR_FORMATS_PERFETTO_PROTOBUF_H

#include "base/output.h"
#include "base/unicode.h"
#include "base/varint.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

enum {
    FIELD_ROOM = 2 + 2 * VARINT_ROOM /* for a number, or the head of anything longer */
};

static ALWAYS_INLINE char *put_tag(char *out, unsigned field, enum wire_type type)
{
    return put_varint(out, field << 3 | type);
}

static ALWAYS_INLINE char *put_number_field(char *out, unsigned field, uint64_t number)
{
    return put_varint(put_tag(out, field, WIRE_VARINT), number);
}

static ALWAYS_INLINE char *put_fixed64_field(char *out, unsigned field, uint64_t bits)
{
    out = put_tag(out, field, WIRE_FIXED64);
    store_le64(out, bits);
    return out + sizeof bits;
}

static ALWAYS_INLINE char *put_double_field(char *out, unsigned field, double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return put_fixed64_field(out, field, bits);
}

/* Returns the start of the body. Its size gets one byte for now, which is usually enough. */
static ALWAYS_INLINE char *open_message(char *out, unsigned field)
{
    return put_tag(out, field, WIRE_BYTES) + 1;
}

/* Needs VARINT_ROOM after the end, and returns the new end. */
static ALWAYS_INLINE char *close_message(char *body, char *end)
{
    size_t size = (size_t)(end - body);
    if (LIKELY(size < 0x80)) {
        body[-1] = (char)size;
        return end;
    }
    char head[VARINT_ROOM];
    size_t head_size = (size_t)(put_varint(head, size) - head);
    memmove(body - 1 + head_size, body, size);
    memcpy(body - 1, head, head_size);
    return end + head_size - 1;
}

static inline size_t text_room(size_t size)
{
    return 3 * size + FIELD_ROOM;
}

/* What is not UTF-8 becomes U+FFFD. */
static inline char *put_text_field(char *out, unsigned field, const char *text, size_t size)
{
    char *body = open_message(out, field);
    return close_message(body, body + utf8_repair(body, text, size));
}

#endif
