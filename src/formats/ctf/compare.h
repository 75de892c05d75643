/* Whether two declarations describe the same bytes, and show them in the same way. */
#ifndef SPUR_FORMATS_CTF_COMPARE_H
#define SPUR_FORMATS_CTF_COMPARE_H

#include "formats/ctf/schema.h"

/* In their fields, and in their names if the first has one. */
bool same_events(const struct ctf_event_class *a, const struct ctf_event_class *b);

/* In all but their IDs and their event classes. */
bool same_packets(const struct ctf_stream_class *a, const struct ctf_stream_class *b);

bool same_schema(const struct ctf_schema *a, const struct ctf_schema *b);

#endif
