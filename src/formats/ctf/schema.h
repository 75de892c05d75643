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
#include "model/event.h"

enum {
    CTF_UUID_BYTES = 16
};

/* Of the attributes in which Spur keeps what a dialect has no place for. */
#define CTF_OWN_NAMESPACE "spur,2026"
/* Of those that Spur reads, in CTF 2 and in its proposal. */
#define CTF_BABELTRACE_NAMESPACE "babeltrace.org,2020"
#define CTF_STANDARD_NAMESPACE "diamon.org/ctf/ns/std"
/* Each `attributes` below has those of all other namespaces, as members of a JSON object; or is
 * NULL. */

/* In a TSDL environment: the clocks are called absolute only so that other readers merge them. */
#define CTF_UNKNOWN_ORIGIN_ENTRY "spur_clock_origin"

/* CTF 1.6 has no environment, so it is a JSON object in a comment that starts like this. */
#define CTF16_ENVIRONMENT_START "\n/* spur_environment "

/* Babeltrace refuses integers of over 64 bits, so in CTF 1.8 one is a structure of such words. */
#define CTF_WIDE_WORD_PREFIX "spur_word_"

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

/*
 * Unless said otherwise, a field with a role is an unsigned integer of 64 bits at most. It is not
 * shown, except that the four fields of a seal are in CTF 1.8 and CTF 2 while no packet uses them.
 */
enum ctf_role {
    CTF_ROLE_MAGIC,
    CTF_ROLE_UUID, /* on CTF_BYTES of a static length of 16 */
    CTF_ROLE_STREAM_CLASS_ID,
    CTF_ROLE_STREAM_ID,
    CTF_ROLE_TOTAL_BITS, /* these two count bytes in CTF 1.6 */
    CTF_ROLE_CONTENT_BITS,
    CTF_ROLE_END_TICKS,
    CTF_ROLE_DISCARDED_EVENTS,
    CTF_ROLE_SEQUENCE_NUMBER,
    CTF_ROLE_EVENT_CLASS_ID,
    CTF_ROLE_CLOCK, /* updates the stream's clock; in the packet context, gives the start time */

    /* CTF 2 has no names for these. The first four are a seal (seal.h), and are members of the
     * packet context's root. */
    CTF_ROLE_COMPRESSION,
    CTF_ROLE_CIPHER,
    CTF_ROLE_CHECKSUM_SCHEME,
    CTF_ROLE_CHECKSUM,      /* on CTF_FIXED of any size, or a static blob or array of bytes */
    CTF_ROLE_SEQUENCE_BITS, /* how many bits of the sequence number count */
    /* On a CTF_ARRAY of length 0 that ends an event header. In its place the data has one bit, in
     * the order of its element, for each shown member of the payload: 1 if that is missing. */
    CTF_ROLE_MISSING_FIELDS,
    CTF_ROLE_CPU, /* a member of the packet context's root, which is shown */
    CTF_ROLE_COUNT,
};

#define CTF_ROLE_BIT(role) (1u << (role))
#define CTF_SEAL_ROLES                                                    \
    (CTF_ROLE_BIT(CTF_ROLE_COMPRESSION) | CTF_ROLE_BIT(CTF_ROLE_CIPHER) | \
     CTF_ROLE_BIT(CTF_ROLE_CHECKSUM_SCHEME) | CTF_ROLE_BIT(CTF_ROLE_CHECKSUM))

/* How a field is stored. What it means is in ctf_type.shown. */
enum ctf_layout {
    CTF_FIXED,           /* shown.size_bits bits: integer, bit array, bit map, boolean, float */
    CTF_VARIABLE_LENGTH, /* an LEB128 integer, bit array or boolean */
    CTF_TERMINATED,      /* text up to a zero code unit */
    /* Text or a blob, of a static or dynamic length in bytes. Only UTF-8 text may be aligned to
     * less than a byte; each of its bytes is then packed like an integer of 8 bits. */
    CTF_BYTES,
    CTF_STRUCT,
    CTF_ARRAY,    /* a static or dynamic number of members[0] */
    CTF_VARIANT,  /* the member whose ranges hold the source's value; none is a fault */
    CTF_OPTIONAL, /* members[0] if its ranges hold the source's value, else nothing */
    CTF_UNION,    /* views that start together and must end together; shown as a structure */
    CTF_NULL,     /* no bits; shown as SPUR_KIND_NULL */
    CTF_UNKNOWN,  /* of a size that cannot be known, so meeting one in the data is a fault */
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
    bool big_endian;    /* CTF_FIXED, and CTF_BYTES off the byte grid */
    bool native_order;  /* CTF 1.6: big_endian is set only once a packet's magic number is seen */
    bool reversed_bits; /* CTF_FIXED: the bit order is not the byte order's usual one */
    bool is_x87;        /* a float whose 80 bits, with any padding, are x86's long double */
    uint8_t fraction_bits; /* of FLAVOR_FIXED_POINT; else 0 */
    bool has_sign;         /* likewise */
    /* Set only on a member of a structure or union: it has a role, is padding (a bitfield with no
     * name), or has members, with something hidden and nothing shown among them. */
    bool hidden;
    uint8_t source_scope; /* an enum ctf_scope_id */
    bool source_signed;   /* the ranges of the members are int64_t; a length may be negative */
    uint16_t unit_bits;   /* a GNU C bitfield may not cross a multiple of this; else 0 */
    uint32_t roles;       /* CTF_ROLE_BIT()s */
    /* A power of two. A structure's is at least that of each member. So is an array's, except in
     * the two older dialects: there each element aligns itself, and an empty array has no padding
     * for them. */
    uint32_t align_bits;
    uint32_t save_slot;   /* in the field's own scope, or CTF_NO_SLOT */
    uint32_t source_slot; /* of the length or selector, or CTF_NO_SLOT */
    uint32_t member_count;
    struct ctf_member *members;
    uint64_t length; /* a static one */
    /* CTF 1.6: the integer just before a sequence's elements, which is not shown; else NULL. It
     * saves into the sequence's source_slot. */
    struct ctf_type *inline_length;
    const char *attributes;
    const char *member_attributes; /* of the member or option that it is */
};

static inline bool ctf_has_named_members(const struct ctf_type *type)
{
    return type->layout == CTF_STRUCT || type->layout == CTF_UNION;
}

struct ctf_scope {
    struct ctf_type *root; /* a CTF_STRUCT, or NULL if there is no such scope */
    uint32_t slot_count;
};

enum {
    CTF_NO_LOG_LEVEL = -1,
    CTF_HIGHEST_LOG_LEVEL = 14,
};

struct ctf_event_class {
    uint64_t id;
    struct identity identity;       /* the name may be NULL */
    int log_level;                  /* LTTng's 0 to 14, or CTF_NO_LOG_LEVEL */
    const char *emf_uri;            /* or NULL */
    struct annotations annotations; /* see carrier.h */
    bool is_doubtful; /* another class has its ID, so its events cannot be told from those */
    struct ctf_scope specific_context;
    struct ctf_scope payload;
    const char *attributes;
};

struct ctf_stream_class {
    uint64_t id;
    struct identity identity;
    struct clock *clock; /* one of the schema's, or NULL */
    struct ctf_scope packet_context;
    struct ctf_scope event_header;
    struct ctf_scope common_context;
    struct ctf_event_class *event_classes; /* by rising ID, which only doubtful ones share */
    size_t event_class_count;
    const char *attributes;
};

/*
 * The two older dialects change a few rules of the packets. Both let one byte hold two byte orders.
 * In the 2016 proposal the clock carries over between packets, so a start or end time of under 64
 * bits only updates it; and a packet with no total size fills its file. In CTF 1.6 less than a byte
 * at the end of the content is padding, and the count of discarded events is from before the
 * packet.
 */
enum ctf_dialect {
    CTF_DIALECT_1_8,
    CTF_DIALECT_2,
    CTF_DIALECT_2_PROPOSAL,
    CTF_DIALECT_1_6,
};

struct ctf_schema {
    struct arena arena; /* holds everything below */
    enum ctf_dialect dialect;
    const char *format; /* its name: "ctf1", "ctf2", "ctf2-prop" or "ctf1.6" */
    const char *text;   /* the metadata as UTF-8, taken out of its packets */
    size_t text_size;
    /* For 1.8: no name; the UUID as uid; and the namespace "lttng.org,2009" if LTTng wrote it. */
    struct identity identity;
    bool has_uuid; /* which packets with CTF_ROLE_UUID must repeat */
    uint8_t uuid[CTF_UUID_BYTES];
    struct environment environment;
    const char *attributes;
    const char *preamble_attributes;
    bool has_attributes;        /* anywhere */
    bool has_unkept_attributes; /* only the text has them, as where an alias is declared */
    /* The text is not to be passed on: it has oddities that other readers may refuse, or no longer
     * says what the schema does. */
    bool has_odd_text;
    struct ctf_scope packet_header;
    uint8_t crcs_at;       /* where each packet has those of tracer/metadata/crc32c.h; or 0 */
    uint8_t process_at;    /* and its process instance, in the byte order of its magic; or 0 */
    struct clock **clocks; /* implied ones too */
    size_t clock_count;
    struct ctf_stream_class *stream_classes; /* by rising ID; implied ones too */
    size_t stream_class_count;
};

static inline bool ctf_is_older_dialect(const struct ctf_schema *schema)
{
    return schema->dialect == CTF_DIALECT_2_PROPOSAL || schema->dialect == CTF_DIALECT_1_6;
}

static inline size_t schema_count_event_classes(const struct ctf_schema *schema)
{
    size_t count = 0;
    for (size_t i = 0; i < schema->stream_class_count; i++)
        count += schema->stream_classes[i].event_class_count;
    return count;
}

#endif
