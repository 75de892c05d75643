/* What metadata says of an event class, in whichever dialect. */
#ifndef SPUR_TRACER_METADATA_TERMS_H
#define SPUR_TRACER_METADATA_TERMS_H

#include <stdio.h>

#include "tracer/core/classes.h"

enum {
    METADATA_MOST_ENTRIES = 9
};

/* It ends the context of a recording's packets, if their events may be compressed. */
#define COMPRESSION_MEMBER "compression_scheme"
#define MODE_MEMBER "execution_mode"

/* By LTTng's numbers, as Babeltrace's attribute has them. */
extern const char *const spur_ctf2_level_names[2 * LOWEST_LEVEL + 1];

struct metadata_entry {
    const char *key;
    const char *text; /* or NULL */
    int64_t number;
};

struct metadata_annotations {
    struct metadata_entry entries[METADATA_MOST_ENTRIES];
    char meanings[CLASS_MOST_FIELDS * sizeof "127:counter,"];
};

/* In the terms of formats/ctf/carrier.h. Returns how many entries there are. */
size_t spur_metadata_list_annotations(const struct class_description *class,
                                      struct metadata_annotations *annotations);

/* The context of a kernel event. In the aligned layout its size keeps the fields aligned. */
struct spur_site_field spur_metadata_mode_field(bool is_aligned);

/* The context that the two events of a span have before their fields. */
#define METADATA_SUBSTREAM_FIELD \
    ((struct spur_site_field){.name = "substream_id", .scalar = SPUR_SCALAR_U64})

/* Prints a string literal that suits both TSDL and JSON. */
void spur_metadata_quote(FILE *out, const char *text, size_t size_bytes);

struct site_label {
    const char *name; /* not terminated */
    size_t name_bytes;
    int64_t low; /* of an unsigned field, these two are cast */
    int64_t high;
    uint32_t taken; /* how many labels so far */
    const char *rest;
};

void spur_metadata_print_label_end(FILE *out, const struct spur_site_field *field, int64_t end);

/* Steps through an enumeration's labels, from a zeroed struct. Returns false after the last. */
bool spur_metadata_next_label(const struct spur_site_field *field, struct site_label *label);

#endif
