/*
 * An exporter of tables. It joins the rows of pages, in order, into groups, which are queued. Any
 * thread then encodes a group, and delivers it in its table's turn.
 */
#ifndef SPUR_COLUMNS_GROUPS_H
#define SPUR_COLUMNS_GROUPS_H

#include "columns/lists.h"
#include "columns/rows.h"

enum {
    MOST_SPARE_GROUPS = 4
};

struct table_output {
    const struct event_table *table;
    void *own; /* the sink's */
    struct group *filling;
    size_t queued_count;
    size_t delivered_count; /* under the mutex */
};

struct group {
    struct table_output *output;
    struct column *columns; /* those of the headings are filled */
    size_t row_count;
    size_t size_bytes;
    size_t turn;
    bool is_full;
    struct group *next;
};

struct grouping;

/* The first two fail without memory. */
struct group_sink {
    /* For each table, in the order of their first rows. */
    bool (*meet)(struct grouping *grouping, struct table_output *output);
    /* It may change the columns. The next call on this worker is for the same group. */
    bool (*encode)(struct grouping *grouping, struct group *group, unsigned worker);
    bool (*deliver)(struct grouping *grouping, const struct group *group, unsigned worker,
                    struct spur_error *error);
};

struct grouping {
    struct exporter exporter;
    struct listing listing;
    const struct group_sink *sink;
    struct arena arena;
    VECTOR(struct table_output *) outputs; /* in order of appearance */
    VECTOR(struct table_output *) by_number;
    size_t waiting_bytes;
    bool has_full_group;

    pthread_mutex_t mutex; /* guards all below */
    pthread_cond_t turn_passed;
    struct group *oldest, *newest;
    /* Delivered groups, newest first. Fresh memory would cost as much as filling it does. */
    struct group *spares[MOST_SPARE_GROUPS];
    bool failed;
    struct spur_error error;
};

/* It sets the exporter's open_printer, collect and catch_up. */
void grouping_init(struct grouping *grouping, struct listing listing,
                   const struct group_sink *sink);

/* Lets the sink meet a table that may have no rows. NULL without memory. */
struct table_output *grouping_find_output(struct grouping *grouping,
                                          const struct event_table *table);

/* Lists the threads, and delivers all that is left. `times` are by track. */
bool grouping_finish(struct grouping *grouping, const struct thread_times *times, size_t time_count,
                     unsigned threads, struct spur_error *error);

void grouping_free(struct grouping *grouping);

#endif
