/*
 * Valid metadata of random shape, with one stream class. Its packets state both of their sizes, and
 * the values 0 to 3 suit every length and selector in it.
 */
#ifndef SPUR_TESTS_RANDOM_METADATA_H
#define SPUR_TESTS_RANDOM_METADATA_H

#include "base/buffer.h"

void random_ctf2(struct buffer *out);

/* For what CTF 2 cannot say: bitfields, and a clock that is set in a payload. */
void random_tsdl(struct buffer *out);

/* Short events, mostly of whole bytes with one string or sequence, as LTTng's are. */
void random_packed_tsdl(struct buffer *out);

#endif
