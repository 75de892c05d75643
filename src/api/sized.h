/* Public structures that start with their size, so that they can grow. */
#ifndef SPUR_API_SIZED_H
#define SPUR_API_SIZED_H

#include <string.h>

#include "base/error.h"

/*
 * Copies the caller's structure, which may be NULL, into a zeroed one. A newer caller's may be
 * longer, as long as it leaves what is unknown here at 0.
 */
static inline bool sized_take(void *own, size_t own_size, const void *given, const char *type,
                              struct spur_error *error)
{
    size_t size = given ? *(const size_t *)given : sizeof size;
    if (size < sizeof size)
        return fail(error, SPUR_EUSAGE, "set the member size to sizeof(struct %s)", type);
    for (size_t i = own_size; i < size; i++)
        if (((const char *)given)[i])
            return fail(error, SPUR_EUNSUPPORTED,
                        "a member of struct %s is newer than this library", type);
    if (given)
        memcpy(own, given, MIN(size, own_size));
    return true;
}

#endif
