/*
 * Finds a time in a long file that has no index, without reading each packet's head. A few probes
 * cut the file into coarse segments, and a binary search looks inside the one that is wanted. Both
 * give up where the probes show packets that are damaged, out of order or of another stream.
 */
#ifndef SPUR_FORMATS_CTF_READER_PROBES_H
#define SPUR_FORMATS_CTF_READER_PROBES_H

#include "formats/ctf/reader/segment.h"

/* Fills an empty survey, or returns false and leaves it empty. */
bool survey_from_probes(struct survey *survey, struct walker *walker, const struct data_file *file);

/* Two packets in a row, and where the second starts. */
struct probe_point {
    struct packet_marks before;
    struct packet_marks after;
    uint64_t offset;
};

/* Finds a late packet of a coarse segment that begins before that time. False if there is none. */
bool probes_bisect(struct walker *walker, const struct segment *segment, const struct clock *clock,
                   int64_t time_ns, struct probe_point *found);

#endif
