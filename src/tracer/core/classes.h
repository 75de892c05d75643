/*
 * Event classes as plain bytes with no pointers, so that they outlast the code that declared them:
 *
 *     level, role, field count, name, state rules
 *     for a log statement, and with `has_source`: line, format, file, function
 *     for each field: shape, scalar, any meaning and fraction, count, name; for an enumeration
 *                     also its names and values
 *
 * Texts end with a NUL. The line, the count and the values have 32 bits, and the other numbers 8.
 * The role's five highest bits are the description's flags, and the level's four are the shade. The
 * shape's highest says that a meaning and a fraction follow.
 */
#ifndef SPUR_TRACER_CORE_CLASSES_H
#define SPUR_TRACER_CORE_CLASSES_H

#include <stdbool.h>

#include "spur/tracer-abi.h"

enum {
    LOWEST_LEVEL = 7,
    SUBSTREAM_BYTES = 8,
    SPAN_ID_BYTES = 4,
    /* The role of a kernel event. It has no optional contexts. */
    CLASS_ROLE_KERNEL = SPUR_ROLE_LOG + 1,
    /* Of a class with no events, whose source is the path and the build ID of a binary. */
    CLASS_ROLE_MODULE,
    CLASS_MOST_FIELDS = 128,
};

/*
 * The meaning of an enumeration that was declared at run time. Its names have line feeds between
 * them, and each has two values of 64 bits: the ends of its range.
 */
enum {
    FIELD_MEANS_RANGES = SPUR_MEANS_COMPLEX + 1
};

/* Where the processor was when a kernel event happened. */
enum execution_mode {
    EXECUTION_THREAD,
    EXECUTION_SOFTIRQ,
    EXECUTION_HARDIRQ,
    EXECUTION_NMI,
    EXECUTION_MODES,
};

/* A class in which everything has its name, a log statement's values too. */
struct class_description {
    const char *name;
    uint8_t level;
    uint8_t role;
    uint8_t field_count;
    bool has_span_id;               /* not on bare metal, nor in the buffers of release 1.0 */
    bool has_mode;                  /* a kernel event's; not in the buffers of release 1.0 */
    bool has_source;                /* though it is no log statement */
    bool is_unnamed;                /* see linux/hooks.h */
    bool lacks_substream;           /* though it is a span */
    uint8_t shade;                  /* of LTTng's debug levels: how far it lies above the lowest */
    const char *state_rules;        /* one a line; may be empty */
    struct spur_site_source source; /* without `arguments`; zero if it has none */
    struct spur_site_field *fields;
};

static inline bool role_is_span(uint8_t role)
{
    return role == SPUR_ROLE_BEGIN || role == SPUR_ROLE_END;
}

static inline bool class_has_substream(const struct class_description *class)
{
    return role_is_span(class->role) && !class->lacks_substream;
}

/* In LTTng's numbers, which CTF has taken over. */
static inline int class_ctf_level(const struct class_description *class)
{
    return class->level == LOWEST_LEVEL ? 2 * LOWEST_LEVEL - class->shade : class->level;
}

static inline size_t scalar_bytes(uint8_t scalar)
{
    return scalar < SPUR_SCALAR_F32    ? 1u << scalar % 4
           : scalar == SPUR_SCALAR_F32 ? 4
           : scalar == SPUR_SCALAR_F64 ? 8
                                       : 1;
}

static inline bool scalar_is_signed(uint8_t scalar)
{
    return scalar >= SPUR_SCALAR_I8 && scalar <= SPUR_SCALAR_I64;
}

static inline size_t field_label_bytes(const struct spur_site_field *field)
{
    return field->meaning == FIELD_MEANS_RANGES ? 2 * sizeof(uint64_t) : sizeof(int32_t);
}

static inline bool field_is_sound(const struct spur_site_field *field)
{
    bool is_integer = field->scalar < SPUR_SCALAR_F32;
    return field->shape <= SPUR_SHAPE_BYTES && field->scalar <= SPUR_SCALAR_BOOL &&
           (field->shape != SPUR_SHAPE_ENUM || is_integer) &&
           (!field->fraction_bits || (field->shape == SPUR_SHAPE_SCALAR && is_integer &&
                                      field->fraction_bits <= 8 * scalar_bytes(field->scalar)));
}

static inline bool field_is_counted(const struct spur_site_field *field)
{
    return field->shape >= SPUR_SHAPE_SEQUENCE;
}

static inline bool field_has_insert(const struct spur_site_field *field)
{
    return field->shape >= SPUR_SHAPE_STRING;
}

/* How much of a payload's words the field takes. */
static inline size_t field_word_bytes(const struct spur_site_field *field)
{
    return field_is_counted(field)            ? sizeof(uint32_t)
           : field->shape == SPUR_SHAPE_ARRAY ? 0
                                              : scalar_bytes(field->scalar);
}

/* Returns the size. With a NULL out, it only measures. */
size_t spur_class_encode(const struct class_description *class, char *out);

/*
 * Fills a class whose pointers lead into the data. Returns false if that is damaged. Its `fields`
 * must have room for CLASS_MOST_FIELDS, or be NULL to leave them out.
 */
bool spur_class_decode(const char *data, size_t size_bytes, struct class_description *class);

#endif
