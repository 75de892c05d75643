/* The rows of the timeline and the names that it shows, numbered as they are met. For any thread.
 */
#ifndef SPUR_VIEWER_ROSTER_H
#define SPUR_VIEWER_ROSTER_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/compiler.h"
#include "base/table.h"

enum {
    MOST_ROWS = 20000,   /* the last stands for all further ones */
    MOST_NAMES = 200000, /* likewise */
    MOST_LEVELS = 40,    /* deeper spans are drawn on the last */
    LABEL_BYTES = 96,
    LONGEST_NAME = 1024,
    NO_NUMBER = -1,
};

/* In the order in which they are shown. */
enum row_kind {
    ROW_STATE,
    ROW_THREAD,
    ROW_STREAM,
};

struct row_key {
    int64_t kind;
    int64_t trace;
    uint64_t subject; /* a track's fingerprint, or a hash of the path */
    int64_t slot;     /* from 1 for a row of the track's tasks, else 0 */
    /* These only order the rows. */
    int64_t process;
    int64_t thread;
};

struct row {
    struct row_key key;
    char label[LABEL_BYTES];
    /* The summary's, and under its lock. */
    uint32_t level_count;
    uint32_t event_lane;
    uint32_t span_lanes[MOST_LEVELS];
};

/* Rows and names never move, so those below the counts can be read without the lock. */
struct roster {
    pthread_mutex_t mutex;
    struct row *rows;
    const char **names;
    atomic_uint row_count;
    atomic_uint name_count;
    struct table row_numbers;
    struct table name_numbers;
};

/* False without memory; free it all the same. */
bool roster_init(struct roster *roster);
void roster_free(struct roster *roster);

/* These return NO_NUMBER without memory. The label counts only for a new row. */
int32_t roster_row(struct roster *roster, const struct row_key *key, const char *label);
int32_t roster_name(struct roster *roster, const char *name, size_t size);

/* The rows in the order of showing, for the caller to free. NULL without memory. */
const struct row **roster_order(const struct roster *roster, size_t *count);

#endif
