/*
 * How an imported event lies in the sorters and the store. All is in this machine's byte order, and
 * is trusted when it is read.
 *
 *     event:  head, [size and key of its class], a value for each member, [message]
 *     loss:   head, whether of packets (1), count (8)
 *     value:  tag, then a varint, 8 bytes, a varint's worth of bytes, or a count (4) of values
 *             or of names with a value each
 *     key:    flags, level + 1, [line (4), file, function], name, then a tag and a name for each
 *             member: first the context's, then with IS_FIELD the payload's
 *
 * Names end with a NUL.
 */
#ifndef SPUR_IMPORT_PACKED_H
#define SPUR_IMPORT_PACKED_H

#include "base/output.h"
#include "base/varint.h"
#include "model/type.h"

enum value_tag {
    /* In the order of enum spur_scalar. X is unsigned and shown in hex. */
    TAG_U8,
    TAG_U32 = 2,
    TAG_U64,
    TAG_I8,
    TAG_I32 = 6,
    TAG_I64,
    TAG_X8,
    TAG_X64 = 11,
    TAG_LABELLED, /* signed and unsigned in turn: see enumerations.h */
    TAG_LAST_LABELLED = TAG_LABELLED + 2 * 48 - 1,
    TAG_FLOAT,
    TAG_BOOL,
    TAG_TEXT,
    TAG_WIDE,
    TAG_NULL,
    TAG_ARRAY,
    TAG_STRUCT,
    IS_FIELD = 0x80,
};

static inline bool tag_is_labelled(enum value_tag tag)
{
    return tag >= TAG_LABELLED && tag <= TAG_LAST_LABELLED;
}

static inline bool tag_is_signed(enum value_tag tag)
{
    return (tag >= TAG_I8 && tag <= TAG_I64) ||
           (tag_is_labelled(tag) && (tag - TAG_LABELLED) % 2 == 0);
}

enum class_flag {
    HAS_DURATION = 1,
    HAS_MESSAGE = 2,
    HAS_PROCESS = 4, /* these two come from the event's row of the table of threads */
    HAS_THREAD = 8,
    HAS_SOURCE = 16,
    IS_BEGIN = 32,
    IS_END = 64,
    IS_COUNTER = 128,
};

#define CLASS_OF_LOSS UINT32_MAX
#define CLASS_IN_EVENT (UINT32_MAX - 1)

struct __attribute__((packed, may_alias)) packed_head {
    uint32_t size; /* with the head */
    uint32_t class;
    int64_t time_ns;
    uint64_t duration_ns;
    uint32_t thread;
};

struct __attribute__((packed, may_alias)) packed_loss {
    struct packed_head head;
    bool of_packets;
    uint64_t count;
};

/* The parts of a key, which they point into. */
struct class_key {
    unsigned flags;
    int level;
    uint32_t line;
    const char *file, *function; /* or NULL */
    const char *name;
    const char *members, *end;
};

struct class_key class_key_of(struct literal key);

/* The key that an event of CLASS_IN_EVENT has. Its values follow. */
static inline struct literal packed_key(const struct packed_head *head)
{
    uint32_t size;
    memcpy(&size, head + 1, sizeof size);
    return (struct literal){(const char *)(head + 1) + sizeof size, size};
}

static inline const char *packed_values(const struct packed_head *head)
{
    return UNLIKELY(head->class == CLASS_IN_EVENT) ? packed_key(head).text + packed_key(head).size
                                                   : (const char *)(head + 1);
}

/* The type of a member that has values of that tag. */
const struct spur_type *packed_type(enum value_tag tag);

/* Member by member, since a wide copy of what was just stored is slow. */
static ALWAYS_INLINE void set_value(struct spur_value *value, const struct spur_type *type,
                                    uint32_t count, uint64_t number)
{
    value->kind = type->kind;
    value->count = count;
    value->type = type;
    value->as.u64 = number;
}

/* Returns the end of the value, or NULL without memory. Text points to where it is. A structure
 * that spells an enumeration becomes one. */
const char *packed_decode(const char *at, struct spur_value *value, struct arena *arena);
const char *packed_decode_scalar(const char *at, struct spur_value *value);

const char *packed_skip(const char *at);

#endif
