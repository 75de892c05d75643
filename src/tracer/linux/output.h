/*
 * The trace directory that a recorder fills:
 *
 *     metadata             grows as classes are registered
 *     stream_N             the packets of ring N
 *     index/stream_N.idx   where each lies, in LTTng's index format 1.1
 *     .buffers             a link to the session's file, for as long as that exists
 *
 * The recorder holds flock() on the directory until the trace is complete. An append that fails is
 * undone, so the files always end at a whole packet or class. Functions fail with errno.
 */
#ifndef SPUR_TRACER_LINUX_OUTPUT_H
#define SPUR_TRACER_LINUX_OUTPUT_H

#include "tracer/linux/metadata.h"

#define OUTPUT_METADATA "metadata"
#define OUTPUT_STREAM_PREFIX "stream_"
#define OUTPUT_INDEX "index"
#define OUTPUT_INDEX_MAGIC 0xC1F1DCC1
#define OUTPUT_INDEX_SUFFIX ".idx"
#define OUTPUT_BUFFERS_LINK ".buffers"

struct output {
    int directory_fd;
    bool made_directory;
    uint64_t metadata_bytes;
    uint64_t total_bytes;
};

/* Zeroed, but for the instance, before its first packet. */
struct output_stream {
    uint32_t instance;
    bool index_failed;
    uint64_t packet_count;
    uint64_t size_bytes;
};

/*
 * Makes the directory and its parents if need be. Fails with EWOULDBLOCK if it is being recorded
 * into, and with ENOTEMPTY.
 */
bool spur_output_open(struct output *output, const char *path);

bool spur_output_append_metadata(struct output *output, const char *text, size_t size_bytes);

/* Fills in the header's magic, stream instance, sizes and sequence number. */
bool spur_output_append_packet(struct output *output, struct output_stream *stream,
                               struct packet_header *header, const void *events,
                               size_t events_bytes);

#endif
