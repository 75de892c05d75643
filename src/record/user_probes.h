/* Finds the places that --usdt and --uprobe ask for, and says how the kernel gets their arguments.
 */
#ifndef SPUR_RECORD_USER_PROBES_H
#define SPUR_RECORD_USER_PROBES_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "tracer/linux/transcript.h"

struct user_probe {
    const char *name; /* of its events */
    const char *path;
    uint64_t offset_bytes;
    uint64_t semaphore_offset_bytes; /* or 0 */
    const char *fetches;             /* in the kernel's language, each after a space */
};

/* Zero it first. */
struct user_probes {
    VECTOR(struct user_probe) list;
    struct arena arena;
};

/* Takes [FILE:]GLOB[(ARGUMENT,...)]. With no file it is the program, which may be NULL. */
bool user_probes_add_static(struct user_probes *probes, const char *text, const char *program,
                            transcript_speaker *say, struct spur_error *error);

/* Takes FILE:GLOB[(ARGUMENT,...)]. */
bool user_probes_add_entries(struct user_probes *probes, const char *text,
                             struct spur_error *error);

/* Appends a line for each kind of probe. */
void user_probes_print(const struct user_probes *probes, struct buffer *out);

#endif
