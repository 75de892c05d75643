/* An event's arguments, as the debug_annotations of a TrackEvent. */
#ifndef SPUR_FORMATS_PERFETTO_ANNOTATIONS_H
#define SPUR_FORMATS_PERFETTO_ANNOTATIONS_H

#include "model/timeline/timeline.h"

/* These are as in timeline_style. A name in timeline->argument_ids is written as its number. */
const void *annotations_compile(struct timeline *timeline, const struct member *members,
                                uint32_t count, struct arena *arena);
void annotations_put(struct buffer *buffer, const void *compiled,
                     const struct spur_value *const *values);

#endif
