/* The text that describes a recording, in CTF 1.8 or CTF 2. Both describe the same bytes. */
#ifndef SPUR_TRACER_LINUX_METADATA_H
#define SPUR_TRACER_LINUX_METADATA_H

#include <stdbool.h>
#include <stdio.h>

#include "tracer/linux/settings.h"

#define PACKET_MAGIC 0xC1FC1FC1

enum {
    METADATA_MOST_ENTRIES = 9
};

/* What comes before each packet's events in a stream file, as the metadata declares it. */
struct packet_header {
    uint32_t magic;
    uint8_t uuid[UUID_BYTES];
    uint32_t stream_class;
    uint64_t stream_instance;
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t content_bits;
    uint64_t packet_bits;
    uint64_t sequence_number;
    uint64_t lost;
    int32_t cpu;
    int32_t process_id;
};

struct metadata_dialect {
    void (*print_trace)(FILE *out, const struct settings *settings);
    void (*print_class)(FILE *out, const struct settings *settings, uint32_t id,
                        const struct class_description *class);
};

extern const struct metadata_dialect spur_metadata_ctf1;
extern const struct metadata_dialect spur_metadata_ctf2;

/* For the dialects */

struct metadata_entry {
    const char *key;
    const char *text; /* or NULL */
    int64_t number;
};

/* Each returns how many there are. */
size_t spur_metadata_list_environment(const struct trace_identity *identity,
                                      struct metadata_entry entries[METADATA_MOST_ENTRIES]);
/* In the terms of formats/ctf/carrier.h. */
size_t spur_metadata_list_annotations(const struct class_description *class,
                                      struct metadata_entry entries[METADATA_MOST_ENTRIES]);
/* What lies between an event's header and its fields. */
size_t spur_metadata_list_contexts(const struct settings *settings,
                                   const struct class_description *class,
                                   struct spur_site_field fields[CONTEXT_COUNT + 1]);

/* Prints a string literal that suits both TSDL and JSON. */
void spur_metadata_quote(FILE *out, const char *text, size_t size_bytes);

struct site_label {
    const char *name; /* not terminated */
    size_t name_bytes;
    int32_t value;
    uint32_t taken; /* how many labels so far */
    const char *rest;
};

/* Steps through an enumeration's labels, from a zeroed struct. Returns false after the last. */
bool spur_metadata_next_label(const struct spur_site_field *field, struct site_label *label);

#endif
