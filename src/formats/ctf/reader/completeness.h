/*
 * Finds what a trace's directory lacks that no scanner could miss: whole files, their last packets,
 * and all that its writer never wrote. The witness is the manifest or, without a closed one, the
 * index, what a killed recorder leaves, and the number of firmware's first packet.
 */
#ifndef SPUR_FORMATS_CTF_READER_COMPLETENESS_H
#define SPUR_FORMATS_CTF_READER_COMPLETENESS_H

#include "formats/ctf/metadata/manifest_parser.h"
#include "formats/ctf/reader/segment.h"

/* What the survey found of one data file. */
struct file_findings {
    uint64_t packet_count;
    bool is_coarse;              /* so that count is too low */
    const struct segment *first; /* NULL if it has no packet */
    bool has_damage;
    bool lacks_packets;
    const struct manifest_file *listing; /* what the manifest says of it; or NULL */
};

/* Returns one for each of the files, which the segments point into. NULL without memory. */
struct file_findings *completeness_gather(const struct data_file *files, size_t count,
                                          const segment_list *segments, struct arena *arena);

/* One directory of a trace, or one file of it that the user named. */
struct inspection {
    struct trace *trace; /* its lacks_stream may be set */
    const struct program *program;
    const char *directory;
    const char *only_name; /* or NULL for all of the directory */
    const struct manifest *manifest;
    bool is_firmware;
    bool is_described_here; /* else its metadata is that of some other directory */
    bool may_be_unfinished; /* a writer is being followed, or another directory goes on from it */
    bool is_followed;       /* so its indexes count even while its writer runs */
    const struct data_file *files;
    struct file_findings *findings; /* their last two members are set */
    size_t file_count;
};

/* False without memory. */
bool completeness_inspect(const struct inspection *inspection, struct notices *notices);

#endif
