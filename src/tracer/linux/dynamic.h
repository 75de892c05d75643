/* An event of <spur/dynamic.h>: dynamic_classes.c makes one, and dynamic.c emits it. */
#ifndef SPUR_TRACER_LINUX_DYNAMIC_H
#define SPUR_TRACER_LINUX_DYNAMIC_H

#include "spur/dynamic.h"
#include "tracer/core/classes.h"

struct spur_dynamic_event {
    struct spur_site sites[2]; /* the second is a span's end */
    /* Not 0 if its values are cells as they are. A span's has the substream first. */
    uint64_t layout;
    uint16_t words_bytes;
    uint8_t insert_count;
    bool is_span;
    uint64_t strings[2]; /* as in struct payload */
    struct spur_site_class classes[2];
    struct spur_site_field fields[]; /* all names and labels follow them */
};

#endif
