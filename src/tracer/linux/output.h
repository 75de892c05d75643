/*
 * The trace directory that a recorder fills:
 *
 *     metadata             grows as classes are registered, and ends with a closing record
 *     stream_N             the packets of ring N, each with the checksums of crc32c.h
 *     index/stream_N.idx   where each lies, in LTTng's index format 1.1
 *     snapshot-N/          a trace of its own, for each snapshot
 *     .buffers             see buffers_note.h
 *     .live                see live.h; only in the trace that is being recorded
 *
 * With a limit on disk use, stream_N has only the first packet, which is empty. The rest go into
 * stream_N_1, stream_N_2 and so on, of which the oldest are deleted. Readers then report the gap in
 * the packets' numbers.
 *
 * The recorder holds flock() on the directory until the trace is complete. An append that fails is
 * undone, so the files always end at a whole packet or class. Functions fail with errno.
 *
 * An output may instead be a link, and then has no files.
 */
#ifndef SPUR_TRACER_LINUX_OUTPUT_H
#define SPUR_TRACER_LINUX_OUTPUT_H

#include "tracer/linux/deleter.h"
#include "tracer/linux/metadata.h"
#include "tracer/linux/privacy.h"
#include "tracer/linux/sender.h"
#include "tracer/metadata/crc32c.h"
#include "tracer/metadata/manifest.h"

#define OUTPUT_METADATA "metadata"
#define OUTPUT_STREAM_PREFIX "stream_"
#define OUTPUT_INDEX "index"
#define OUTPUT_INDEX_MAGIC 0xC1F1DCC1
#define OUTPUT_INDEX_SUFFIX ".idx"
#define OUTPUT_SNAPSHOT_PREFIX "snapshot-"

enum {
    /* A file takes at most one part in so many of the limit. */
    OUTPUT_LIMIT_PARTS = 8,
    /* As it is stored, with its two checksums. */
    OUTPUT_HEADER_BYTES = sizeof(struct packet_header) + CRCS_BYTES,
    OUTPUT_ZSTD_SCHEME = 4, /* as in formats/ctf/seal.h */
    OUTPUT_PROCESS_AT = offsetof(struct packet_header, process_instance) + CRCS_BYTES,
};

struct output {
    int directory_fd;
    int live_fd;
    struct sender sender;
    /* Or NULL. With one, each header ends with a word that says how its events are stored. */
    struct link_extras *compressor;
    bool confirms_events; /* the link is to count those that it cannot vouch for */
    struct tenure tenure;
    struct tenure index_tenure;
    uint8_t *packet; /* our own copy of the latest */
    size_t packet_room_bytes;
    uint64_t metadata_bytes;
    uint64_t total_bytes;
    uint64_t most_bytes; /* or 0 */
    uint32_t stream_count;
    uint32_t file_count;
    struct output_stream *streams; /* a list of those that have a file */
    uint64_t deleted_events;
    struct output_file *oldest; /* a list of the files that may be deleted */
    struct output_file *newest;
    struct deleter deleter;
};

/* Zeroed, but for the instance, before its first packet. It must not move. */
struct output_stream {
    uint32_t instance;
    uint64_t packet_count;
    bool ends_in_gap; /* its latest packets have been deleted */
    uint64_t first_file_packets;
    uint64_t first_file_bytes;
    struct output_stream *next;

    /* Of the file that is being written. */
    uint64_t file_number;
    uint64_t file_packets;
    uint64_t size_bytes;
    bool index_failed;
    struct output_file *file;
};

static inline size_t output_header_bytes(const struct output *output)
{
    return OUTPUT_HEADER_BYTES + (output->compressor ? sizeof(uint64_t) : 0);
}

/*
 * Makes the directory if need be, and with AT_FDCWD its parents. Fails with EWOULDBLOCK if it is
 * being recorded into, and with ENOTEMPTY.
 */
bool spur_output_open(struct output *output, int parent_fd, const char *path);

bool spur_output_open_link(struct output *output, struct link *link);

/* False while a link is down. */
bool spur_output_is_ready(struct output *output);

/* Says that every event up to that time has been appended. */
void spur_output_mark(struct output *output, uint64_t time_ns);

/* Lists the files that hold packets. */
void spur_output_list_files(const struct output *output, struct manifest_printer *printer);

/* Says that nothing more is written. On a link that may fail. */
bool spur_output_end(struct output *output, uint64_t time_ns);

/* Gives up the lock. The counts stay. */
void spur_output_close(struct output *output);

bool spur_output_append_metadata(struct output *output, const char *text, size_t size_bytes);

/* Deletes old files until that much more fits the limit, if there is one. False if it does not. */
bool spur_output_trim(struct output *output, size_t more_bytes);

/* Fills in the header's magic, ring index, sizes and sequence number. The events may be in
 * memory that others can change. */
bool spur_output_append_packet(struct output *output, struct output_stream *stream,
                               struct packet_header *header, const void *events,
                               size_t events_bytes, uint32_t event_count);

/* Reads back a header as it is stored. False if its checksum does not match. */
bool spur_output_load_header(const uint8_t *stored, size_t size_bytes, struct packet_header *header,
                             uint32_t *content_crc);

#endif
