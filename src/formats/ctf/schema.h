/*
 * What every CTF metadata dialect is compiled to, and all that the decoder knows of a trace.
 * A loaded schema is valid and fully resolved: no aliases, no special names, no paths, no native
 * byte order. Types form trees; no ctf_type stands in two places.
 */
#ifndef SPUR_FORMATS_CTF_SCHEMA_H
#define SPUR_FORMATS_CTF_SCHEMA_H

#include "base/arena.h"
#include "base/unicode.h"
#include "model/clock.h"
#include "model/environment.h"
#include "model/type.h"

enum {
    CTF_UUID_BYTES = 16
};

/* In decoding order. */
enum ctf_scope_id {
    CTF_PACKET_HEADER,
    CTF_PACKET_CONTEXT,
    CTF_EVENT_HEADER,
    CTF_COMMON_CONTEXT,
    CTF_SPECIFIC_CONTEXT,
    CTF_PAYLOAD,
    CTF_SCOPE_COUNT,
};

/* A field with a role is an unsigned integer of 64 bits at most, or the UUID. It is not shown. */
enum ctf_role {
    CTF_ROLE_MAGIC,
    CTF_ROLE_UUID, /* on CTF_BYTES of a static length of 16 */
    CTF_ROLE_STREAM_CLASS_ID,
    CTF_ROLE_STREAM_ID,
    CTF_ROLE_TOTAL_BITS,
    CTF_ROLE_CONTENT_BITS,
    CTF_ROLE_END_TICKS,
    CTF_ROLE_DISCARDED_EVENTS,
    CTF_ROLE_SEQUENCE_NUMBER,
    CTF_ROLE_EVENT_CLASS_ID,
    CTF_ROLE_CLOCK, /* updates the stream's clock; in the packet context, gives the start time */
    CTF_ROLE_COUNT,
};

#define CTF_ROLE_BIT(role) (1u << (role))

/* How a field is stored. What it means is in ctf_type.shown. */
enum ctf_layout {
    CTF_FIXED,           /* shown.size_bits bits: integer, bit array, bit map, boolean, float */
    CTF_VARIABLE_LENGTH, /* an LEB128 integer */
    CTF_TERMINATED,      /* text up to a zero code unit */
    CTF_BYTES,           /* text or a blob, of a static or dynamic length in bytes */
    CTF_STRUCT,
    CTF_ARRAY,    /* a static or dynamic number of members[0] */
    CTF_VARIANT,  /* the member whose ranges hold the source's value; none is a fault */
    CTF_OPTIONAL, /* members[0] if its ranges hold the source's value, else nothing */
};

struct ctf_member {
    const char *name; /* as shown; NULL for an element and an unnamed option */
    struct ctf_type *type;
    /* Of an option; a boolean selector counts as 0 or 1. There may be none. Where those of two
     * options overlap, the first is chosen. */
    const struct range *ranges;
    uint32_t range_count;
};

/*
 * Lengths and selectors pass through slots, numbered from 0 within each scope. Every field that a
 * location can lead to saves its value in the same slot. Such fields are integers or booleans of
 * 64 bits at most.
 */
#define CTF_NO_SLOT UINT32_MAX

struct ctf_type {
    /* Its members are the `shown` of those below that are not hidden, in the same order. */
    struct spur_type shown;
    uint8_t layout;     /* an enum ctf_layout */
    uint8_t encoding;   /* an enum text_encoding */
    bool big_endian;    /* CTF_FIXED */
    bool reversed_bits; /* CTF_FIXED: the bit order is not the byte order's usual one */
    /* Set only on a structure's member: it has a role, is padding (a bitfield with no name), or is
     * a structure, or an array, variant or optional, with something hidden and nothing shown. */
    bool hidden;
    uint8_t source_scope; /* an enum ctf_scope_id */
    bool source_signed;   /* the ranges of the members are int64_t */
    uint16_t roles;       /* CTF_ROLE_BIT()s */
    uint16_t unit_bits;   /* a GNU C bitfield may not cross a multiple of this; else 0 */
    uint32_t align_bits;  /* a power of two, with that of members already taken in */
    uint32_t save_slot;   /* in the field's own scope, or CTF_NO_SLOT */
    uint32_t source_slot; /* of the length or selector, or CTF_NO_SLOT */
    uint32_t member_count;
    struct ctf_member *members;
    uint64_t length; /* a static one */
};

struct ctf_scope {
    struct ctf_type *root; /* a CTF_STRUCT, or NULL if there is no such scope */
    uint32_t slot_count;
};

enum {
    CTF_NO_LOG_LEVEL = -1
};

struct ctf_event_class {
    uint64_t id;
    struct identity identity; /* the name may be NULL */
    int log_level;            /* LTTng's 0 to 14, or CTF_NO_LOG_LEVEL */
    const char *emf_uri;      /* or NULL */
    struct ctf_scope specific_context;
    struct ctf_scope payload;
};

struct ctf_stream_class {
    uint64_t id;
    struct identity identity;
    struct clock *clock; /* one of the schema's, or NULL */
    struct ctf_scope packet_context;
    struct ctf_scope event_header;
    struct ctf_scope common_context;
    struct ctf_event_class *event_classes; /* by rising ID */
    size_t event_class_count;
};

struct ctf_schema {
    struct arena arena; /* holds everything below */
    const char *format; /* "ctf1" or "ctf2" */
    const char *text;   /* the metadata as UTF-8, taken out of its packets */
    size_t text_size;
    /* For 1.8: no name; the UUID as uid; and the namespace "lttng.org,2009" if LTTng wrote it. */
    struct identity identity;
    bool has_uuid; /* which packets with CTF_ROLE_UUID must repeat */
    uint8_t uuid[CTF_UUID_BYTES];
    struct environment environment;
    struct ctf_scope packet_header;
    struct clock **clocks; /* implied ones too */
    size_t clock_count;
    struct ctf_stream_class *stream_classes; /* by rising ID; implied ones too */
    size_t stream_class_count;
};

#endif
