/* What only a check asks of an event. Faults that change how it is read are the scanner's. */
#ifndef SPUR_FORMATS_MODMED_RULES_H
#define SPUR_FORMATS_MODMED_RULES_H

#include "formats/modmed/reader.h"

/* A zeroed one is ready. */
struct rules {
    struct table formats;     /* by _id, for the first so many */
    struct table tracepoints; /* that have a _count; likewise */
    struct buffer key;
    size_t kept_bytes;
};

void rules_check_name(struct reader *reader, const char *text, size_t size);

/* The context is reader.items. */
void rules_check_event(struct rules *rules, struct reader *reader, const struct spur_value *annex);

/* Reports the gaps in _count. Until the end, an event of another thread could have filled them. */
void rules_check_end(struct rules *rules, struct reader *reader);

void rules_clear(struct rules *rules);

#endif
