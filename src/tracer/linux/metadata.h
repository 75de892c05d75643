/* The text that describes a recording, in CTF 1.8 or CTF 2. Both describe the same bytes. */
#ifndef SPUR_TRACER_LINUX_METADATA_H
#define SPUR_TRACER_LINUX_METADATA_H

#include "tracer/linux/settings.h"
#include "tracer/metadata/manifest.h"
#include "tracer/metadata/terms.h"

struct metadata_dialect {
    enum manifest_syntax syntax;
    void (*print_trace)(FILE *out, const struct settings *settings, bool is_compressed);
    void (*print_class)(FILE *out, const struct settings *settings, uint32_t id,
                        const struct class_description *class);
};

extern const struct metadata_dialect spur_metadata_ctf1;
extern const struct metadata_dialect spur_metadata_ctf2;

/* For the dialects */

/* Each returns how many there are. */
size_t spur_metadata_list_environment(const struct trace_identity *identity,
                                      struct metadata_entry entries[METADATA_MOST_ENTRIES]);
/* What lies between an event's header and its fields. */
size_t spur_metadata_list_contexts(const struct settings *settings,
                                   const struct class_description *class,
                                   struct spur_site_field fields[CONTEXT_COUNT + 2]);

#endif
