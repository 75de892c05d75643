/* Describes the packets of core/packet.h in the TSDL of CTF 1.8, for Linux and for firmware. */
#ifndef SPUR_TRACER_METADATA_TSDL_H
#define SPUR_TRACER_METADATA_TSDL_H

#include "tracer/metadata/terms.h"

struct tsdl_trace {
    const char *uuid; /* or NULL */
    bool is_big_endian;
    bool is_aligned;
    bool is_recorded; /* on Linux, so padding holds checksums and a process instance */
    bool is_compressed;
    const struct metadata_entry *environment;
    size_t environment_count;
    uint64_t clock_hz;
    const char *clock_uuid; /* NULL for a clock whose origin is not known */
    int64_t epoch_offset_s;
    uint32_t epoch_offset_ticks;
};

void spur_tsdl_print_trace(FILE *out, const struct tsdl_trace *trace);
void spur_tsdl_print_class(FILE *out, uint32_t id, const struct class_description *class,
                           const struct spur_site_field *contexts, size_t context_count);

#endif
