/* From the chunks of one trace to its streams: listing the files, surveying and inspecting them. */
#ifndef SPUR_FORMATS_CTF_READER_TRACE_H
#define SPUR_FORMATS_CTF_READER_TRACE_H

#include "formats/ctf/metadata/manifest_parser.h"
#include "formats/ctf/schema.h"
#include "formats/ctf/seal.h"
#include "model/source.h"

#define METADATA_NAME "metadata"

/* One claimed location. Those of one trace are its chunks: snapshots, or a rotated session. */
struct chunk {
    const struct location *location;
    const char *metadata_path;
    struct ctf_schema *schema; /* only the chunk with the fullest one keeps it */
    struct manifest manifest;
    bool shares_metadata; /* with an earlier one */
    size_t first_file;    /* of the trace's */
    size_t file_count;
    /* The chunks that have one UUID are one snapshot. */
    uint32_t snapshot;
    uint8_t uuid[CTF_UUID_BYTES];
    int64_t moved_ns;    /* by which a first one's clock was made to agree with another trace's */
    struct trace *alone; /* a first one as it reads by itself, or NULL */
    struct chunk *first; /* of the same trace; NULL if the metadata did not load */
    struct chunk *next;
    struct chunk *last; /* set in the first, as is the schema */
};

bool chunk_is_one_stream(const struct chunk *chunk);

/* NULL without memory. */
const char *chunk_directory(const struct chunk *chunk, struct arena *arena);

/* The trace takes the first chunk's schema, which its own close frees. NULL without memory. */
struct trace *ctf_trace_open(struct chunk *first, const struct seal_key *key, unsigned threads,
                             struct arena *scratch, struct notices *notices);

/* Closes it, and leaves the schema to the chunk. Accepts NULL. */
void ctf_trace_close_borrowing(struct trace *trace);

#endif
