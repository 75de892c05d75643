/* The text that describes a recording, in CTF 1.8 or CTF 2. Both describe the same bytes. */
#ifndef SPUR_TRACER_LINUX_METADATA_H
#define SPUR_TRACER_LINUX_METADATA_H

#include <stdbool.h>
#include <stdio.h>

#include "spur/tracer-abi.h"

#define PACKET_MAGIC 0xC1FC1FC1

enum {
    UUID_BYTES = 16,
    UUID_TEXT_BYTES = 37,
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

struct trace_identity {
    uint8_t uuid[UUID_BYTES];
    char uuid_text[UUID_TEXT_BYTES];
    char boot_id[UUID_TEXT_BYTES]; /* it names the clock; the trace's UUID if it is unknown */
    char hostname[65];
    int64_t epoch_offset_s; /* what CLOCK_REALTIME was when CLOCK_MONOTONIC was 0 */
    uint32_t epoch_offset_ns;
};

struct metadata_dialect {
    void (*print_trace)(FILE *out, const struct trace_identity *identity);
    void (*print_class)(FILE *out, uint32_t id, const struct spur_site_class *declaration);
};

extern const struct metadata_dialect spur_metadata_ctf1;
extern const struct metadata_dialect spur_metadata_ctf2;

/* Fails with errno. */
bool spur_metadata_identify(struct trace_identity *identity);

/* For the dialects */

/* Prints a string literal that suits both TSDL and JSON. */
void spur_metadata_quote(FILE *out, const char *text, size_t size_bytes);

struct label {
    const char *name; /* not terminated */
    size_t name_bytes;
    int32_t value;
    uint32_t taken; /* how many labels so far */
    const char *rest;
};

/* Steps through an enumeration's labels, from a zeroed struct. Returns false after the last. */
bool spur_metadata_next_label(const struct spur_site_field *field, struct label *label);

#endif
