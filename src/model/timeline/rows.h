/* The rows of a timeline: one for each track that is shown, and those for what fits on none. */
#ifndef SPUR_MODEL_TIMELINE_ROWS_H
#define SPUR_MODEL_TIMELINE_ROWS_H

#include "model/standing.h"

enum {
    MOST_TIMELINE_ROWS = 250000
};

enum {
    FIRST_MADE_UP_ID = 1 << 30
};

/* The number that a scheduler's events have for a thread whose row has another follows this. */
#define SCHEDULED_AS "scheduled as thread "
#define OF_NO_PROCESS ", of an unknown process" /* may come after the number */

enum row_kind {
    ROW_PROCESS,
    ROW_THREAD,  /* or a stream or CPU whose events do not name their thread */
    ROW_BRANCH,  /* for tasks, or for slices that do not nest where they belong */
    ROW_COUNTER, /* of a process */
    ROW_CPU,     /* for what ran on it */
};

struct row {
    enum row_kind kind;
    uint32_t id; /* from 1, in order of first use */
    struct row *parent;
    /* The trace's own where it is positive, fits, and is not taken; otherwise made up. */
    int32_t pid, tid;
    const char *name;
    const char *description;   /* starts with SCHEDULED_AS; or NULL */
    const struct track *track; /* or NULL */

    char told_name[LONGEST_THREAD_NAME + 1]; /* by the thread's latest event */
    uint8_t told_name_size;
    bool is_woken; /* and has not run since */
    int64_t latest_begin_ns;
    VECTOR(int64_t) open_ends_ns;
    VECTOR(struct row *) overlaps;
    size_t latest_overlap, next_overlap;
};

/* Zero it, and set the first two. */
struct rows {
    /* Called for each new row, after its parent, and again when it is renamed. */
    void (*describe)(struct rows *rows, const struct row *row);
    bool has_one_scheduler; /* else a thread's number in the switches would not tell it */
    VECTOR(struct row *) all;
    VECTOR(struct row *) by_track;
    struct table by_key;
    struct arena arena;
    struct buffer key;
    int32_t made_up_count;
    size_t counter_count;
};

/* So that no other thread passes for one that the switches name. False without memory. */
bool rows_reserve_numbers(struct rows *rows, const struct track_table *tracks);

/* Those that return a row give NULL without memory, or when there are MOST_TIMELINE_ROWS. */

struct row *rows_find_slowly(struct rows *rows, const struct track *track, const char *told_name,
                             size_t size);

/* The name is what an event has told of its thread, in at most LONGEST_THREAD_NAME bytes. */
static inline struct row *rows_find(struct rows *rows, const struct track *track,
                                    const char *told_name, size_t size)
{
    struct row *row =
        track->index < rows->by_track.count ? rows->by_track.items[track->index] : NULL;
    return LIKELY(row && (!size || (size == row->told_name_size &&
                                    memcmp(row->told_name, told_name, size) == 0)))
               ? row
               : rows_find_slowly(rows, track, told_name, size);
}

/* For a slot of the tasks of a process or a thread. */
struct row *rows_find_tasks(struct rows *rows, struct row *home, uint32_t slot);

/* A row that is no track's, in a process that is no trace's. It is known by `key` and its kind. */
struct row *rows_find_extra(struct rows *rows, const char *process_name, enum row_kind kind,
                            const void *key, const char *name);

/* Sets *counter to NULL if it would be a new one and may_add is false. False as above. */
bool rows_find_counter(struct rows *rows, struct row *process, const char *event, const char *field,
                       bool may_add, struct row **counter);

/*
 * Returns the row, or a branch of it, on which a viewer will give the slice its true length.
 * Unended ones end at INT64_MAX. One that does not nest always goes to a branch.
 */
struct row *rows_place_slice(struct rows *rows, struct row *row, int64_t begin_ns, int64_t end_ns,
                             bool nests);

static inline struct row *row_process(struct row *row)
{
    while (row->parent)
        row = row->parent;
    return row;
}

void rows_free(struct rows *rows);

#endif
