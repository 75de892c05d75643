/* Turns events into the rows of their tables, a run at a time. */
#ifndef SPUR_COLUMNS_ROWS_H
#define SPUR_COLUMNS_ROWS_H

#include "columns/tables.h"
#include "columns/threads.h"

/* Which tables one pass fills, and the threads that it has met. */
struct listing {
    struct tables *tables;
    bool has_events, has_spans, has_threads, has_losses;
    met_threads threads; /* this and the next are under the tables' mutex */
    bool failed;
};

/* One for each thread. Set the listing and the finder's table, and zero the rest. */
struct row_maker {
    struct listing *listing;
    struct track_finder finder;
    met_threads threads;
    struct runs runs;
    struct arena own_arena; /* for what lasts through one call */
    struct filling filling;
    size_t column_count;
};

enum rows_outcome {
    ROWS_MADE,
    ROWS_UNDECODABLE, /* some event is, or they are too large together */
    ROWS_NO_TABLE,    /* see tables_fail */
    ROWS_MISFIT,
    ROWS_NO_MEMORY,
};

/* Appends packed rows of any tables. `events_before` numbers the events, in merged order. */
enum rows_outcome rows_make(struct row_maker *maker, const struct event *const *events,
                            size_t count, uint64_t events_before, struct buffer *out,
                            struct spur_error *error);

/* Gives the maker's filling empty columns for a table. False without memory. */
bool rows_start(struct row_maker *maker, const struct event_table *table);

/* Packed rows are this, and then the columns of each heading. With no table it is a mark. */
struct rows_head {
    const struct event_table *table;
    size_t row_count;
    enum rows_outcome outcome;
};

/* Appends what the filling has. */
void rows_pack(struct row_maker *maker, const struct event_table *table, size_t row_count,
               struct buffer *out);

/* Hands its threads to the listing. */
void row_maker_close(struct row_maker *maker);

#endif
