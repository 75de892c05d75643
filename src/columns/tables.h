/* Which table an event goes to, and which columns that has. */
#ifndef SPUR_COLUMNS_TABLES_H
#define SPUR_COLUMNS_TABLES_H

#include "columns/column.h"
#include "model/class_cache.h"
#include "model/decoding.h"
#include "model/exporter.h"
#include "model/standing.h"

enum {
    MOST_TABLES = 10000
};

/* The numbers of the tables that are always there. */
enum {
    LOSS_TABLE,
    SPAN_TABLE,
    THREAD_TABLE,
    UNION_TABLE, /* of the events of all names */
    FIXED_TABLES,
};

/* The columns that are no field. */
enum built_in {
    NO_BUILT_IN,
    BUILT_IN_TIMESTAMP, /* only Parquet has it, and works it out from the time */
    BUILT_IN_TIME,
    BUILT_IN_NAME,
    BUILT_IN_TRACE,
    BUILT_IN_STREAM,
    BUILT_IN_LEVEL,
    BUILT_IN_DURATION,
    BUILT_IN_MESSAGE,
    BUILT_IN_PHASE,
    BUILT_IN_SOURCE,
    BUILT_IN_PROCESS,
    BUILT_IN_THREAD,
    BUILT_IN_THREAD_NAME,
    BUILT_IN_CPU,
    BUILT_IN_END_THREAD,
    BUILT_IN_TASK,
    /* Structures, whose members each have a heading. */
    BUILT_IN_CONTEXT,
    BUILT_IN_FIELDS,
    BUILT_IN_END_FIELDS,
    BUILT_INS,
};

/* A node that gets a value for each row. */
struct heading {
    const struct schema_node *node;
    enum built_in built_in; /* or the structure whose member it is */
    const char *title;      /* in a flat table */
};

struct event_table {
    struct schema schema;
    const char *name; /* of its events; NULL for a fixed table */
    size_t number;    /* which varies from run to run, but for the fixed ones */
    struct schema_node *built_ins[BUILT_INS];
    const struct heading *headings; /* once it is frozen */
    size_t heading_count;
};

struct row_source {
    uint32_t heading;
    enum built_in built_in; /* NO_BUILT_IN if the place has it */
    bool is_of_standing;
};

/* Where a class's events have what a table wants. Any other heading gets a null. */
struct row_plan {
    const struct event_table *table; /* NULL if a limit was passed */
    const struct event_class *decoder;
    const struct row_source *sources;
    const struct place *places; /* one for each source */
    size_t source_count;
    bool needs_standings;
    bool is_misfit; /* the table was not made for it */
};

struct class_plan {
    struct row_plan of_event, of_span;
    const char *name; /* these two outlast the class */
    const char *source_code;
    struct standing_places standing_places;
    const struct event_class *standing_decoder;
    int64_t process; /* of its whole trace, or NO_NUMBER_TOLD */
};

/* Zeroed, it is Parquet's: a table for each name, with the contexts and the fields as structures.
 */
struct table_form {
    bool is_flat; /* see flat.h, which the rest is for */
    bool is_union;
    bool is_of_spans; /* so that table has their fields too, and no other has events */
    const char *glob; /* of the names of spans, or NULL */
    bool shows_names, shows_fields;
    const char *const *columns;
    size_t column_count;
};

struct tables {
    const char *name; /* for messages */
    struct table_form form;
    struct track_table *tracks;

    struct schemas schemas;
    struct table by_name;
    VECTOR(struct event_table *) list;
    bool has_turned_to_spans; /* so the classes that come now have no events to list */
    bool is_settled_early;    /* so no table is made for a class that comes later */
    struct spur_error error;
    struct track_finder finder;
    struct class_cache plans; /* its mutex guards all of the above */
    bool *is_merged;          /* by class */
    struct decoding decoding;
    struct arena scratch;
};

/* Set the first three members and zero the rest. False without memory; free them all the same. */
bool tables_init(struct tables *tables, size_t class_index_count);
void tables_free(struct tables *tables);

/* Whether only its events' values can tell the types of its columns. */
bool class_needs_survey(const struct event_class *class);

/* Whether a table for each name needs a survey. Else the first class of a name gives its schema. */
bool tables_need_survey(const struct export_request *request);

/* These two widen the schemas, and any of them comes before tables_settle(). */
bool tables_admit(struct tables *tables, const struct event_class *class, struct spur_error *error);
bool tables_survey(struct tables *tables, const struct slice *slice, struct spur_error *error);

bool tables_settle(struct tables *tables, struct spur_error *error);

/* Adds one with the columns that all events have, for an export of none. NULL without memory. */
const struct event_table *tables_add_empty(struct tables *tables);

/* Says why a plan has no table, and returns false. */
bool tables_fail(struct tables *tables, struct spur_error *error);

bool tables_want_span(const struct tables *tables, const char *name);

#endif
