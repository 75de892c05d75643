/*
 * Finds packets whose begin or end cannot be true, by the packets around them in their file, and
 * gives them bounds in place of those. Time also goes back where a circular buffer was dumped, a
 * counter wrapped or a device restarted; but then the packets after that place follow on from it.
 */
#ifndef SPUR_FORMATS_CTF_READER_PACKET_TIMES_H
#define SPUR_FORMATS_CTF_READER_PACKET_TIMES_H

#include "formats/ctf/reader/segment.h"

/* Whether two packets in a row give no cause to doubt either. */
bool packet_times_are_plain(const struct packet_marks *earlier, const struct packet_marks *later,
                            const struct clock *clock);

/* For segments in order of file and offset. A packet that it mends becomes a segment by itself. */
bool packet_times_mend_segments(segment_list *segments, const struct program *program);

/* For a packet that the survey did not see, and that follows `before`. */
void packet_times_mend_unseen(struct walker *walker, const struct segment *segment,
                              const struct packet_marks *before, struct stretch *packet);

#endif
