/* How a reader matches the names of events. */
#ifndef SPUR_MODEL_NAME_PATTERN_H
#define SPUR_MODEL_NAME_PATTERN_H

#include <string.h>

#include "tracer/core/glob.h"

/* A name may have brackets or stars of its own, so it also matches itself. NULL is as "". */
static inline bool name_matches(const char *pattern, const char *name)
{
    name = name ? name : "";
    return strcmp(pattern, name) == 0 || glob_matches(pattern, strlen(pattern), name, strlen(name));
}

#endif
