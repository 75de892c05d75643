/*
 * Event classes as plain bytes with no pointers, so that they outlast the code that declared them:
 *
 *     level, field count, name
 *     for each field: shape, scalar, count, name; for an enumeration also its names and values
 *
 * Names end with a NUL. The count and the values have 32 bits, and the other numbers 8.
 */
#ifndef SPUR_TRACER_CORE_CLASSES_H
#define SPUR_TRACER_CORE_CLASSES_H

#include <stdbool.h>

#include "spur/tracer-abi.h"

/* Returns the size. With a NULL out, it only measures. */
size_t spur_class_encode(const struct spur_site_class *declaration, char *out);

/* Fills a class whose pointers lead into fields and data. Returns false if the data is damaged. */
bool spur_class_decode(const char *data, size_t size_bytes, struct spur_site_class *declaration,
                       struct spur_site_field fields[SPUR_MOST_FIELDS]);

#endif
