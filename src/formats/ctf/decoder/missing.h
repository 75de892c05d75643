/*
 * The missing fields of CTF 1.6. An event that has some is at the position of its bitmap, with a
 * mark; any other is at its fields, as usual, so that the fast paths need not know of this.
 */
#ifndef SPUR_FORMATS_CTF_DECODER_MISSING_H
#define SPUR_FORMATS_CTF_DECODER_MISSING_H

#include "formats/ctf/decoder/program.h"

/* Makes a compiled class ready for such events. `bit` is the bitmap's element. */
void missing_allow(struct event_program *event, const struct ctf_type *bit);

/* Moves the machine past the bitmap that starts at its position, and gives the event's position. */
enum fault missing_pass_bitmap(const struct event_program *event, struct machine *machine,
                               uint64_t *event_position);

#endif
