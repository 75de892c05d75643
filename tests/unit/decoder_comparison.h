/* Holds the compiled decoder, as the reader drives it, against the plain one. */
#ifndef SPUR_TESTS_DECODER_COMPARISON_H
#define SPUR_TESTS_DECODER_COMPARISON_H

#include "random_packets.h"

/* How many events have also been compared with decoders of only some of their members,
 * and how many with their cells. */
extern unsigned narrowed_events, laid_out_events;

/* The sample's metadata must be in the current directory. A difference fails the test. */
void compare_decoders(struct sample *sample, unsigned seed);

#endif
