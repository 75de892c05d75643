/* Writes Thrift's compact protocol. The fields of a structure must come in rising order. */
#ifndef SPUR_FORMATS_PARQUET_THRIFT_H
#define SPUR_FORMATS_PARQUET_THRIFT_H

#include "base/varint.h"

enum thrift_type {
    THRIFT_TRUE = 1,
    THRIFT_FALSE = 2,
    THRIFT_BYTE = 3,
    THRIFT_I32 = 5,
    THRIFT_I64 = 6,
    THRIFT_BINARY = 8,
    THRIFT_LIST = 9,
    THRIFT_STRUCT = 12,
};

/* One structure. Outermost ones and items of lists start as {out, 0}. */
struct thrift {
    struct buffer *out;
    unsigned latest_id;
};

static inline void thrift_put_byte(struct buffer *out, unsigned byte)
{
    buffer_append(out, &(uint8_t){(uint8_t)byte}, 1);
}

/* This short form serves since Parquet has no gap of more than 15 between fields. */
static inline void thrift_field(struct thrift *thrift, unsigned id, enum thrift_type type)
{
    thrift_put_byte(thrift->out, (id - thrift->latest_id) << 4 | type);
    thrift->latest_id = id;
}

static inline void thrift_bool(struct thrift *thrift, unsigned id, bool value)
{
    thrift_field(thrift, id, value ? THRIFT_TRUE : THRIFT_FALSE);
}

static inline void thrift_i32(struct thrift *thrift, unsigned id, size_t value)
{
    thrift_field(thrift, id, THRIFT_I32);
    buffer_put_varint(thrift->out, zigzag((int64_t)value));
}

static inline void thrift_i64(struct thrift *thrift, unsigned id, uint64_t value)
{
    thrift_field(thrift, id, THRIFT_I64);
    buffer_put_varint(thrift->out, zigzag((int64_t)value));
}

static inline void thrift_put_bytes(struct buffer *out, const void *data, size_t size)
{
    buffer_put_varint(out, size);
    buffer_append(out, data, size);
}

static inline void thrift_binary(struct thrift *thrift, unsigned id, const void *data, size_t size)
{
    thrift_field(thrift, id, THRIFT_BINARY);
    thrift_put_bytes(thrift->out, data, size);
}

/* The items follow. */
static inline void thrift_list(struct thrift *thrift, unsigned id, enum thrift_type item_type,
                               size_t count)
{
    thrift_field(thrift, id, THRIFT_LIST);
    thrift_put_byte(thrift->out, (unsigned)MIN(count, 15) << 4 | item_type);
    if (count >= 15)
        buffer_put_varint(thrift->out, count);
}

static inline struct thrift thrift_struct(struct thrift *thrift, unsigned id)
{
    thrift_field(thrift, id, THRIFT_STRUCT);
    return (struct thrift){thrift->out, 0};
}

static inline void thrift_end(const struct thrift *thrift)
{
    thrift_put_byte(thrift->out, 0);
}

static inline void thrift_empty_struct(struct thrift *thrift, unsigned id)
{
    thrift_field(thrift, id, THRIFT_STRUCT);
    thrift_put_byte(thrift->out, 0);
}

#endif
