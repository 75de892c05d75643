/*
 * Event classes as plain bytes with no pointers, so that they outlast the code that declared them:
 *
 *     level, role, field count, name, state rules
 *     for a log statement: line, format, file, function
 *     for each field: shape, scalar, count, name; for an enumeration also its names and values
 *
 * Texts end with a NUL. The line, the count and the values have 32 bits, and the other numbers 8.
 * The role's highest bit is `has_span_id`.
 */
#ifndef SPUR_TRACER_CORE_CLASSES_H
#define SPUR_TRACER_CORE_CLASSES_H

#include <stdbool.h>

#include "spur/tracer-abi.h"

enum {
    LOWEST_LEVEL = 7,
    SUBSTREAM_BYTES = 8,
    SPAN_ID_BYTES = 4,
    /* The role of a kernel event. It has no optional contexts, and may have more fields. */
    CLASS_ROLE_KERNEL = SPUR_ROLE_LOG + 1,
    CLASS_MOST_FIELDS = 40,
};

/* A class in which everything has its name, a log statement's values too. */
struct class_description {
    const char *name;
    uint8_t level;
    uint8_t role;
    uint8_t field_count;
    bool has_span_id;               /* not on bare metal, nor in the buffers of release 1.0 */
    const char *state_rules;        /* one a line; may be empty */
    struct spur_site_source source; /* of a log statement, but for its arguments; else zero */
    struct spur_site_field fields[CLASS_MOST_FIELDS];
};

static inline bool role_is_span(uint8_t role)
{
    return role == SPUR_ROLE_BEGIN || role == SPUR_ROLE_END;
}

static inline size_t scalar_bytes(uint8_t scalar)
{
    return scalar < SPUR_SCALAR_F32    ? 1u << scalar % 4
           : scalar == SPUR_SCALAR_F32 ? 4
           : scalar == SPUR_SCALAR_F64 ? 8
                                       : 1;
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

/* Fills a class whose pointers lead into the data. Returns false if that is damaged. */
bool spur_class_decode(const char *data, size_t size_bytes, struct class_description *class);

#endif
