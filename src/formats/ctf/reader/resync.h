/*
 * Finds the events again in a stream that has no packets, after a lost byte or an unknown ID.
 * Nothing marks their starts, so it is a guess: a place from which several in a row decode, with
 * times that go forward by about as much as they did before.
 */
#ifndef SPUR_FORMATS_CTF_READER_RESYNC_H
#define SPUR_FORMATS_CTF_READER_RESYNC_H

#include "formats/ctf/reader/walker.h"

/* A fault may show only some events after its cause, so this many before it are judged again. */
enum {
    SUSPECT_EVENTS = 16
};

struct suspect {
    uint64_t end_bits; /* from the start of the packet, as all positions here */
    uint64_t ticks;
};

struct resync_request {
    struct walker *walker;
    const struct data_file *file;
    uint64_t packet_offset;
    const struct stream_program *stream;
    struct slot *slots; /* with those of the packet's head */
    uint64_t fault_bits;
    uint64_t end_bits;              /* of the stream */
    uint64_t fill_bits;             /* from where it may be only fill */
    const struct suspect *suspects; /* the events before the fault, in order */
    size_t suspect_count;
    uint64_t usual_gap;  /* between two events, in ticks; 0 if unknown */
    bool has_unknown_id; /* as the fault; more events of it may follow soon */
    uint64_t unknown_id;
    bool may_be_cut; /* which needs no other cause, so only a whole row after the fault counts */
};

struct resync_result {
    size_t kept_count; /* of the suspects, from the first */
    uint64_t resume_bits;
};

/* The median, since some suspects' times may be noise. */
uint64_t resync_usual_gap(const struct suspect *suspects, size_t count);

/* False if there is no such place. */
bool resync_find(const struct resync_request *request, struct resync_result *result);

/* Where a run of 0x00 or of 0xFF starts that reaches to `end`; not before `begin`. Both in bytes.
 */
uint64_t resync_find_fill(struct walker *walker, const struct data_file *file, uint64_t begin,
                          uint64_t end);

#endif
