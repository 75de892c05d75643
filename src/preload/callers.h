/* Events of the C library. Each has a class for each caller, whose label the recorder fills in. */
#ifndef SPUR_PRELOAD_CALLERS_H
#define SPUR_PRELOAD_CALLERS_H

#include "preload/code.h"

/* The last field of such an event. Its value is the place's offset. */
#define CALLER_FIELD                                \
    {                                               \
        .name = "caller", .scalar = SPUR_SCALAR_X32 \
    }

/* Takes the event's declaration as the place's kind. A span's is followed by that of its end. */
bool callers_prepare(struct place *place);

/* NULL if it is off. */
static inline struct place *callers_find(const void *caller,
                                         const struct spur_site_class *declaration)
{
    struct place *place = code_find(caller, declaration);
    if (SPUR_RARELY(!place))
        place = code_add(caller, declaration, callers_prepare);
    return place && site_is_on(place->sites) ? place : NULL;
}

/* For a class that is the same for every caller. */
bool callers_register_plain(struct spur_site *site, const struct spur_site_class *declaration);

#endif
