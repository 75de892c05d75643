/* Random data for the schemas of random_metadata.h. */
#ifndef SPUR_TESTS_RANDOM_PACKETS_H
#define SPUR_TESTS_RANDOM_PACKETS_H

#include "plain_decoder.h"

enum {
    PACKETS = 3,
    PACKET_BYTES = 1501, /* more than the smallest window, and odd, to upset alignments */
};

struct sample {
    struct plain_decoder decoder; /* first, so that it leads to the sample */
    uint8_t packets[PACKETS][PACKET_BYTES];
    uint64_t head_bytes[PACKETS];
    const struct ctf_type *content_field;
    uint64_t content_position;
    uint64_t begin_ticks;
    unsigned events;
    unsigned faults;
};

/* Now and then a packet ends with a faulty event. False if no valid packet head was found. */
bool sample_compose(struct sample *sample, const struct ctf_schema *schema);

void sample_damage_events(struct sample *sample);

#endif
