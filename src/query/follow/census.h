/* Looks at which files the inputs have, how large they are, and how far their writers have come. */
#ifndef SPUR_QUERY_FOLLOW_CENSUS_H
#define SPUR_QUERY_FOLLOW_CENSUS_H

#include <time.h>

#include "query/discovery.h"
#include "query/follow/window.h"

/* What a writer says in its file ".live". */
struct live_mark {
    bool is_known;
    uint64_t ticks; /* every event up to here is in the files */
};

struct bookmark {
    uint64_t offset; /* of the part in which a stream's reading has stopped */
    struct item_counts items;
};

struct followed_file {
    struct extent extent; /* first, so that it leads here */
    char *path;
    struct timespec modified;
    struct live_mark mark; /* of its directory, from before its size was taken */
    VECTOR(struct bookmark) bookmarks;
    bool has_unread_events;
    bool is_present;
    uint64_t sorted_end; /* of the round before */
    uint64_t next_start; /* while a round is planned */
};

/* Set the first member, or leave it NULL, and zero the rest. */
struct census {
    /* Called once for each directory that a writer is seen to keep, which may then write sooner. */
    bool (*meet_writer)(const char *directory);
    struct table met;
    struct extents extents;
    VECTOR(struct followed_file *) files;
    bool has_changed; /* since the census before */
    bool has_writer;  /* that keeps a ".live" locked */
};

/* A file that went or shrank before it was read becomes a notice. False without memory. */
bool census_take(struct census *census, const struct input_request *request,
                 struct notices *notices);

void census_free(struct census *census);

#endif
