/* A CTF stream: segments from one or more files, in the order of reading. */
#ifndef SPUR_FORMATS_CTF_READER_STREAM_H
#define SPUR_FORMATS_CTF_READER_STREAM_H

#include "formats/ctf/reader/segment.h"
#include "model/source.h"
#include "tracer/metadata/manifest.h"

/* Tracers that are known to stamp packets wrongly. Their events' own times are right. */
struct tracer_faults {
    bool event_after_packet;
    bool event_before_packet;
};

struct ctf_stream {
    struct stream stream;
    const struct program *program;
    const struct stream_program *class;
    struct tracer_faults faults;
    const struct segment *segments;
    size_t segment_count;
    /* Each segment is a part, unless the clock carries over between packets: then all are one. */
    bool segments_are_parts;
    bool is_foreign; /* the metadata does not describe it, so it gives nothing */
    bool is_literal; /* no time or size is inferred, so that decoders can be compared */
    const struct stand_in *stand_ins;
    size_t stand_in_count;
    struct ctf_stream *const *snapshots; /* those that it was joined from, if several */
    size_t snapshot_count;
};

/* Groups segments into the trace's streams, which live in the arena. False without memory. */
bool streams_assemble(struct trace *trace, const struct program *program, segment_list *segments,
                      struct arena *arena);

/* Gives the stream those of its file, which must outlast it, and mends its sums. */
void stream_take_stand_ins(struct ctf_stream *stream, const struct manifest_file *file);

/* Turns the counts that only stand in for losses at that packet into losses of unknown size. */
void stream_discount_stand_ins(const struct ctf_stream *stream, uint64_t sequence_number,
                               struct packet_losses *losses);

struct scanner *ctf_scanner_open(const struct stream *stream, const struct scan_request *request);

#endif
