/* Steps through events of the packet that a scanner is in, to judge by them, and gives none. */
#ifndef SPUR_FORMATS_CTF_READER_LOOKAHEAD_H
#define SPUR_FORMATS_CTF_READER_LOOKAHEAD_H

#include "formats/ctf/reader/scanner.h"

enum {
    FURTHEST_LOOK_BYTES = 4 << 20
};

/* Positions count bits from the start of the packet. */
struct lookahead {
    struct ctf_scanner *s;
    uintptr_t origin;
    uint64_t end;
    uint8_t *copy;          /* NULL where the window has the bytes */
    struct misfits misfits; /* the scanner's, and any that are being tried */
    uint64_t steps_left;
};

/* One event. Only `end` and `ticks` matter for going on to the next. */
struct step {
    uint64_t end;
    uint64_t ticks;
    uint64_t mask; /* of its timestamp; 0 if it has none */
    uint64_t body;
    const struct event_program *event;
    bool has_bitmap; /* of missing fields */
};

enum stepping {
    STEP_WHOLE,
    STEP_PACKET_END, /* there is no next event */
    STEP_CUT,        /* by the file's end */
    STEP_OUT_OF_SIGHT,
    STEP_UNKNOWN_ID, /* its time is set */
    STEP_FAULT,
};

/* If the bytes cannot be read, all is out of sight. */
struct lookahead lookahead_open(struct ctf_scanner *s, uint64_t from_bits, size_t most_bytes);
void lookahead_close(struct lookahead *ahead);

/* These move to the next event: as far as its header, from there to its end, or both. */
enum stepping lookahead_header(struct lookahead *ahead, struct step *step);
enum stepping lookahead_body(struct lookahead *ahead, struct step *step);
enum stepping lookahead_next(struct lookahead *ahead, struct step *step);

/* Gives only the time and mask of the next packet's first event, counted on from the step's. */
bool lookahead_next_packet(struct ctf_scanner *s, struct step *step);

/* As lookahead_body, by that misfit, or by the declaration alone if it is NULL. */
enum stepping lookahead_body_as(struct lookahead *ahead, struct step *step,
                                const struct misfit *misfit);

/* Whether so many more events, or all that are in sight, decode at times that the packet allows. */
bool lookahead_goes_on(struct lookahead *ahead, struct step step, unsigned count);

static inline bool lookahead_is_in_time(const struct lookahead *ahead, uint64_t before_ticks,
                                        uint64_t ticks)
{
    const struct ctf_scanner *s = ahead->s;
    return ticks == before_ticks ||
           (ticks > before_ticks && ticks <= s->highest_ticks &&
            (!before_ticks || !is_ages_after(ticks, before_ticks, s->stream->stream.clock)));
}

#endif
