/* How much of each file to read, where a trace is followed as it grows. */
#ifndef SPUR_MODEL_EXTENT_H
#define SPUR_MODEL_EXTENT_H

#include "base/table.h"

struct extent {
    uint64_t start; /* of a part. What lies before is not wanted, but a source may give it */
    uint64_t end;
    bool may_grow;
    /* Set by a source that sorts all that it reads, and so must be read in one go: where the next
     * reading should start. */
    uint64_t sorted_end;
};

struct extents {
    struct table by_file;  /* of struct extent */
    struct table listings; /* by path: a struct directory of the entries that are wanted */
    bool may_grow;         /* a writer is still at work */
};

/* A name is part of it, since a new file may get the inode of one that was just deleted. */
struct extent_key {
    uint64_t device;
    uint64_t inode;
    uint64_t name_hash;
};

struct stat;

struct extent_key extent_key_of(const char *path, const struct stat *status);

/* NULL for a file that is newer than the extents, of which nothing may be read yet. */
struct extent *extents_find(const struct extents *extents, const char *path);

#endif
