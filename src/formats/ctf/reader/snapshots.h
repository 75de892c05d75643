/*
 * Joins the snapshots of one of Spur's flight recordings. Each has a UUID of its own and numbers
 * its packets from 0, since other readers would mix them up. So they are known by what they hold.
 *
 * A buffer's stream is an unbroken run of its packets, of which the last may not be full yet. If
 * older events were overwritten, two empty packets come first. They begin with the recording, and
 * the second counts those events as lost, as all later ones then do.
 */
#ifndef SPUR_FORMATS_CTF_READER_SNAPSHOTS_H
#define SPUR_FORMATS_CTF_READER_SNAPSHOTS_H

#include "formats/ctf/reader/stream.h"

/* Whether Spur recorded both, from one process and with one clock. */
bool snapshots_may_be_related(const struct ctf_schema *a, const struct ctf_schema *b);

/*
 * For two such traces: whether some buffer is in both. One process can have several recordings. It
 * sets *failed without memory.
 */
bool snapshots_share_buffer(const struct trace *a, const struct trace *b, bool *failed);

/*
 * Takes one buffer's stream from each of several snapshots. Gives segments that have each event
 * once, and lose only what no snapshot has. False without memory.
 */
bool snapshots_join(struct ctf_stream *const *streams, size_t count, segment_list *joined);

/*
 * The same for the events that were rescued from that buffer (see tracer/linux/rescue.h). It leaves
 * out those that another snapshot has in the buffer itself, which may be all.
 */
bool snapshots_join_rescued(struct ctf_stream *const *streams, size_t count,
                            const struct ctf_stream *buffer, segment_list *joined);

#endif
