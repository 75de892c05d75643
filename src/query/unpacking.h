/*
 * Archives and compressed files are unpacked into a private scratch directory, since no reader can
 * seek in them. libarchive does the work. It is loaded on first use, as it takes longer to load
 * than most commands take to run.
 */
#ifndef SPUR_QUERY_UNPACKING_H
#define SPUR_QUERY_UNPACKING_H

#include "base/aliases.h"
#include "model/notice.h"

/* Zero it first. It may be moved. */
struct unpacking {
    char *directory; /* or NULL */
    VECTOR(struct alias *) aliases;
    uint64_t written_bytes, allowed_bytes, member_count;
    struct arena arena;
};

/* By its first bytes. */
bool unpacking_recognises(const char *path);

/*
 * Returns the path of a directory with the members, or of the one file that was compressed. What is
 * before the end of a cut archive is there too, but not what fails a check. With NULL there is
 * nothing, and a notice says why.
 */
const char *unpacking_run(struct unpacking *unpacking, const char *path, bool keeps_damaged,
                          struct notices *notices);

/* Removes all that was unpacked. */
void unpacking_free(struct unpacking *unpacking);

#endif
