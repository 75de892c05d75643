/* Classes whose events stand for another's, with what pairing has found out: see
 * model/derivation.h. */
#ifndef SPUR_QUERY_SPANS_DERIVED_H
#define SPUR_QUERY_SPANS_DERIVED_H

#include "model/derivation.h"
#include "model/tracks.h"

/* All return NULL without memory. */

/* For the same events, which also get their thread and its name. */
const struct event_class *class_annotate(const struct event_class *class, uint32_t index,
                                         struct arena *arena);

/* For those events as records that found no partner. They lose the context that paired them. */
const struct event_class *class_leave_unpaired(const struct event_class *class, uint32_t index,
                                               struct arena *arena);

/*
 * For the spans that those events begin, likewise. `end_fields` may be NULL. `end_slots` says, for
 * each of its members, which of a derivation's end_values that is.
 */
const struct event_class *class_fold(const struct event_class *begin, const char *name,
                                     bool is_system_call, const struct spur_type *end_fields,
                                     const uint8_t *end_slots, uint32_t index, struct arena *arena);

#endif
