/* Searches the paths that a user named for places that some format claims. */
#ifndef SPUR_QUERY_DISCOVERY_H
#define SPUR_QUERY_DISCOVERY_H

#include "base/table.h"
#include "model/source.h"
#include "query/unpacking.h"

struct input_request {
    const char *const *paths;
    size_t path_count;
    const int64_t *shifts_ns;  /* one for each path, or NULL */
    const char *metadata_path; /* or NULL */
    unsigned threads;
    const struct format *format; /* or NULL, to go by content */
    const char *key_path;        /* or NULL */
    bool fixes_clocks;
    const struct extents *extents; /* or NULL */
    bool keeps_damaged;
    bool only_seeks;   /* as in a location */
    bool avoids_cache; /* likewise */
    bool passes_archives;
};

struct claim {
    const struct source_format *format;
    struct location location;
};

/* Zero it first. */
struct discovery {
    VECTOR(struct claim) claims; /* in order of path, each place once */
    struct arena arena;
    struct table visited;
    struct unpacking unpacking; /* where claims may lie, so take it to keep them */
};

/* A path that holds no trace becomes an error notice. False only when memory ran out. */
bool discovery_run(struct discovery *discovery, const struct input_request *request,
                   struct notices *notices);
void discovery_free(struct discovery *discovery);

#endif
