/* The rows of the timeline and the names that it shows, numbered as they are met. For any thread.
 */
#ifndef SPUR_VIEWER_ROSTER_H
#define SPUR_VIEWER_ROSTER_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "base/table.h"

enum {
    MOST_ROWS = 20000,   /* the last stands for all further ones */
    MOST_NAMES = 200000, /* likewise */
    LABEL_BYTES = 96,
    LONGEST_NAME = 1024,
    NO_NUMBER = -1,
};

/* The lines of a row that spans are drawn on. */
enum lane {
    MOST_LEVELS = 40,            /* of nesting; deeper spans share the last */
    LANE_LOOSE = MOST_LEVELS,    /* as many again, for spans that overlap and do not nest */
    LANE_STAY = 2 * MOST_LEVELS, /* what ran on a CPU, or a value of the state */
    LANE_RUNNING,                /* these three are in the order of enum thread_state */
    LANE_RUNNABLE,
    LANE_BLOCKED,
    LANES,
};

enum row_kind {
    ROW_CPU,
    ROW_STATE,
    ROW_THREAD,
    ROW_STREAM,
};

/* Who a row stands for. All but the key may get better as more of the trace is read. */
struct row_facts {
    uint64_t key;            /* the same in every run */
    int64_t process, thread; /* or NO_NUMBER_TOLD */
    uint32_t kind;
    uint32_t slot; /* from 1 for a row of tasks, else 0 */
    bool is_named;
    char label[LABEL_BYTES];
    char program[LABEL_BYTES];
    char trace[LABEL_BYTES]; /* what tells its trace from the others, if there are any */
};

struct row {
    struct row_facts facts; /* under the roster's mutex, but for the key */
    /* The summary's, and under its lock. */
    uint8_t level_count, loose_count;
    bool is_traced;  /* it has events that are not a kernel's */
    bool has_states; /* its lanes from LANE_STAY on can be trusted */
    bool has_ended;  /* its thread has, at end_ns */
    int64_t end_ns;
    uint64_t running_ns;
    uint32_t event_lane;
    uint32_t lanes[LANES]; /* in the grid */
};

/* Rows and names never move, so those below the counts can be read without the lock. */
struct roster {
    pthread_mutex_t mutex;
    struct row *rows;
    const char **names;
    atomic_uint row_count;
    atomic_uint name_count;
    _Atomic uint64_t version; /* grows whenever the list of rows would look different */
    struct table row_numbers;
    struct table name_numbers;
};

/* False without memory; free it all the same. */
bool roster_init(struct roster *roster);
void roster_free(struct roster *roster);

/* These return NO_NUMBER without memory. A row that is there already takes what is new. */
int32_t roster_row(struct roster *roster, const struct row_facts *facts);
int32_t roster_name(struct roster *roster, const char *name, size_t size);

/* NO_NUMBER if there is none. */
int32_t roster_find(struct roster *roster, uint64_t key);

struct row_facts roster_facts(struct roster *roster, size_t row);

/* The page knows a row by its key, in hexadecimal. NO_NUMBER becomes null. */
void json_add_row(struct buffer *out, const char *member, const struct roster *roster, int32_t row);

#endif
