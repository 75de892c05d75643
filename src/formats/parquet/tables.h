/* Which table an event goes to, and what its row holds. There is one table for each event name. */
#ifndef SPUR_FORMATS_PARQUET_TABLES_H
#define SPUR_FORMATS_PARQUET_TABLES_H

#include "base/table.h"
#include "formats/parquet/columns.h"
#include "formats/parquet/threads.h"
#include "model/class_cache.h"
#include "model/decoding.h"
#include "model/exporter.h"

enum {
    MOST_TABLES = 10000
};

/* The numbers of the tables that are always there. */
enum {
    LOSS_TABLE,
    SPAN_TABLE,
    THREAD_TABLE,
    FIXED_TABLES,
};

enum built_in {
    BUILT_IN_TIME,
    BUILT_IN_TIMESTAMP,
    BUILT_IN_NAME,
    BUILT_IN_TRACE,
    BUILT_IN_STREAM,
    BUILT_IN_LEVEL,
    BUILT_IN_DURATION,
    BUILT_IN_MESSAGE,
    BUILT_IN_PHASE,
    BUILT_IN_SOURCE,
    BUILT_IN_CONTEXT,
    BUILT_IN_FIELDS,
    BUILT_INS,
};

struct event_table {
    struct schema schema;
    const char *name; /* of its events; NULL for a fixed table */
    size_t number;    /* which varies from run to run, but for the fixed ones */
    struct node *built_in[BUILT_INS];
};

/* What a class's events have in common. */
struct row_plan {
    struct event_table *table; /* NULL if a limit was passed */
    const struct spur_type *context;
    const struct spur_type *payload;
    const char *source;
    bool has_unbounded; /* integers, whose columns only their values can tell */
    struct standing_places places;
};

struct tables {
    const struct export_request *request;
    struct schemas schemas;
    struct table by_name;
    VECTOR(struct event_table *) list;
    bool is_surveyed;
    bool has_turned_to_spans;
    met_threads threads;
    struct class_cache plans; /* its mutex guards all of the above */
    bool *is_merged;          /* by class */
    struct decoding decoding;
    struct arena own_arena;
};

/* False without memory; free them all the same. */
bool tables_init(struct tables *tables, const struct export_request *request);
void tables_free(struct tables *tables);

/* Whether a table's schema can be known only from all events. Else its first class gives it. */
bool tables_need_survey(const struct export_request *request);
bool tables_survey(struct tables *tables, const struct slice *slice, struct spur_error *error);
bool tables_end_survey(struct tables *tables, struct spur_error *error);

/* Adds one with the columns that all events have, for an export of none. NULL without memory. */
const struct event_table *tables_add_empty(struct tables *tables);

/* Says why a plan has no table, and returns false. */
bool tables_fail(struct tables *tables, struct spur_error *error);

/* Takes the values as decoding_run_whole gives them. */
void shred_event(struct shredder *shredder, const struct row_plan *plan, const struct event *event,
                 const struct spur_value *values);

/* Takes a loss or an error. */
void shred_loss(struct shredder *shredder, const struct event_table *table,
                const struct notice *loss);

/* Takes the name of its thread as from thread_name_told(). */
void shred_span(struct shredder *shredder, const struct event_table *table, int64_t time_ns,
                const struct standing *standing, const struct spur_value *thread_name);

void shred_thread(struct shredder *shredder, const struct event_table *table,
                  const struct met_thread *thread);

/* Fills the columns that shred_event leaves out, since they follow from others. */
void table_complete_rows(const struct event_table *table, struct column *columns, size_t row_count);

#endif
