/*
 * One sender's trace, stored by several collectors in turn. Each has put the packets that it lacks,
 * and can place in no stream, into a stream of their own (see transport/packet_files.h). But the
 * others may have just those.
 */
#ifndef SPUR_FORMATS_CTF_READER_RESTARTS_H
#define SPUR_FORMATS_CTF_READER_RESTARTS_H

#include "formats/ctf/reader/segment.h"

/*
 * Leaves such a stream among the segments only if its count is true of the whole trace. Any other
 * that is not made up for becomes a loss of unknown size. False without memory.
 */
bool restarts_reconcile(segment_list *segments, const char *path, struct notices *notices);

#endif
