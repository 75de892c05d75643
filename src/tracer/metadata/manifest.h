/*
 * The manifest: records in a CTF trace's metadata by which its writer proves that it is whole.
 *
 *     {"manifest":"checksums","at":24}        each packet has those of crc32c.h at that byte
 *     {"manifest":"processes","at":36}        and there, in 32 bits, the instance of core/packet.h
 *     {"manifest":"open"}                     a closing record is to follow
 *     {"manifest":"threads","threads":[...]}  these threads had these names
 *     {"manifest":"snapshot","name":"snapshot-1","uuid":"..."}   that directory is this trace's own
 *     {"manifest":"missing","reason":"..."}   events are missing, and nobody knows how many
 *     {"manifest":"closed","files":[...]}     these stream files were written, and no more follows
 *
 * A file is [NAME, STREAM ID, PACKETS, BYTES], and then any stand-ins, each [SEQUENCE NUMBER,
 * KIND]. CTF can show a loss only by a count, so one of unknown size adds 1 to the count of a
 * packet, and is listed here.
 *
 * A thread is [PROCESS INSTANCE, THREAD ID, SINCE, NAME]. SINCE, in nanoseconds from the Unix
 * epoch, is just before its first event, or 0 if that is not known. It parts threads of one ID, and
 * a later entry with the same three numbers renames the thread. A name is bytes, with %XX as in a
 * URL.
 *
 * Each record is on a line of its own, after MANIFEST_KEY, where other readers pass it over: in a
 * comment of TSDL, or among the attributes of an unused alias in JSON. Its only "}" is its last
 * byte. The key has quotes in it, so no string of any dialect can hold it. base/own_files.c looks
 * for snapshots and files by their exact spelling.
 */
#ifndef SPUR_TRACER_METADATA_MANIFEST_H
#define SPUR_TRACER_METADATA_MANIFEST_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define MANIFEST_KEY "\"spur,2026\":"
#define MANIFEST_START "{\"manifest\":"

enum manifest_syntax {
    MANIFEST_IN_TSDL,
    MANIFEST_IN_CTF2,
    MANIFEST_IN_PROPOSAL, /* before the bracket that ends the metadata */
};

enum stand_in_kind {
    STAND_IN_EVENTS,
    STAND_IN_PACKETS,
    STAND_IN_MISSING, /* an event, for a loss that a "missing" record reports */
    STAND_IN_KINDS,
};

extern const char *const spur_stand_in_names[STAND_IN_KINDS];

struct stand_in {
    uint64_t sequence_number;
    enum stand_in_kind kind;
};

struct manifest_file {
    const char *name;
    uint64_t stream_id;
    uint64_t packet_count;
    uint64_t size_bytes;
    const struct stand_in *stand_ins; /* by rising sequence number */
    size_t stand_in_count;
};

struct manifest_thread {
    uint32_t process_instance;
    uint32_t thread_id;
    int64_t since_ns;
    const char *name;
};

/* Set the first three members. */
struct manifest_printer {
    FILE *out;
    enum manifest_syntax syntax;
    uint64_t offset_bytes; /* of `out` in the metadata; it makes the aliases' names unique */
    bool has_item;
};

void spur_manifest_print_checksums(struct manifest_printer *printer, unsigned at_bytes);
void spur_manifest_print_processes(struct manifest_printer *printer, unsigned at_bytes);
void spur_manifest_print_open(struct manifest_printer *printer);
void spur_manifest_print_snapshot(struct manifest_printer *printer, const char *name,
                                  const char *uuid);
void spur_manifest_print_missing(struct manifest_printer *printer, const char *reason);

void spur_manifest_begin_closed(struct manifest_printer *printer);
void spur_manifest_print_file(struct manifest_printer *printer, const struct manifest_file *file);

void spur_manifest_begin_threads(struct manifest_printer *printer);
void spur_manifest_print_thread(struct manifest_printer *printer,
                                const struct manifest_thread *thread);

/* Ends either of those two records. */
void spur_manifest_end_list(struct manifest_printer *printer);

#endif
