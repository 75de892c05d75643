/* Looks at which files the inputs have, how large they are, and how far their writers have come. */
#ifndef SPUR_QUERY_FOLLOW_CENSUS_H
#define SPUR_QUERY_FOLLOW_CENSUS_H

#include <time.h>

#include "query/discovery.h"
#include "query/follow/window.h"

/* What a writer says in its file ".live". */
struct live_mark {
    bool has_writer;
    bool is_known;
    uint64_t ticks; /* every event up to here is in the files */
};

struct bookmark {
    uint64_t offset; /* of the part in which a stream's reading has stopped */
    struct item_counts items;
};

struct followed_file {
    struct extent extent; /* first, so that it leads here */
    struct extent_key key;
    char *path;
    struct timespec modified;
    struct live_mark mark; /* of its directory, from before its size was taken */
    VECTOR(struct bookmark) bookmarks;
    bool has_unread_events;
    bool is_present;
    uint64_t sorted_end; /* of the round before */
    uint64_t next_start; /* while a round is planned */
};

typedef VECTOR(struct followed_file *) followed_files;

void followed_file_free(struct followed_file *file);

/* Whether a further change would give a file another time than this. */
bool time_is_settled(struct timespec modified);

/* Set the first member, or leave it NULL, and zero the rest. */
struct census {
    /* Called once for each directory that a writer is seen to keep, which may then write sooner. */
    bool (*meet_writer)(const char *directory);
    struct table met;
    struct extents extents;
    followed_files files;
    /* See resting.h. */
    VECTOR(struct resting_trace *) resting;
    struct table resting_by_path;
    size_t resting_gap_count;
    size_t next_look;
    bool has_changed; /* since the census before */
    bool has_writer;  /* that keeps a ".live" locked */
};

/* A file that went or shrank before it was read becomes a notice. False without memory. */
bool census_take(struct census *census, const struct input_request *request,
                 struct notices *notices);

/* For when the resting traces have changed. */
void census_forget_listings(struct census *census);

void census_free(struct census *census);

#endif
