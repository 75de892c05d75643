/* --sort and --top, for the tables of any report. */
#ifndef SPUR_CLI_RANKING_H
#define SPUR_CLI_RANKING_H

#include "base/buffer.h"
#include "cli/arguments.h"
#include "query/stats/distribution.h"

enum {
    OPTION_SORT = 90,
    OPTION_TOP,
};

/* A reading command that lists these finds their values in its `ranking`. */
extern const struct option ranking_options[];

/* A zeroed one keeps every row in its place. */
struct ranking {
    const char *request; /* as typed, or NULL */
    uint64_t top;        /* or 0 */
    const char *column;  /* among the table's own strings, once chosen; or NULL */
    bool descends;
};

void ranking_take_option(struct ranking *ranking, const struct arguments *arguments, int id);

/* What a table can be sorted by. Both lists end with NULL, and must outlast the ranking. */
struct ranking_columns {
    const char *const *labels;  /* the smallest comes first */
    const char *const *figures; /* the largest comes first */
    bool has_summary;           /* the figures from "min" to "max" too */
};

/* Call it before reading. A column that is not among them is a usage error that names them. */
void ranking_choose(struct ranking *ranking, struct ranking_columns columns);

/* A row's number or text in a column. Rows with a missing value come last. */
typedef struct filter_value ranking_cell(const void *row, const char *column, const void *context);

/*
 * Sorts an array of rows in place, keeping the order of equal ones, and returns how many to show.
 * Running out of memory shows in the report's buffer.
 */
size_t ranking_apply(const struct ranking *ranking, void *rows, size_t count, size_t row_size,
                     ranking_cell *cell, const void *context, struct buffer *report);

/* For a ranking_cell. NULL is missing. */
struct filter_value ranking_text(const char *text);
struct filter_value ranking_count(uint64_t count);
struct filter_value ranking_time(int64_t time_ns);
struct filter_value ranking_summary(const struct summary *summary, const char *column);

/* A line, if rows were left out. */
void ranking_put_omitted(struct buffer *out, size_t shown, size_t count);

/* The JSON member of that key, if --top was given. */
void ranking_add_omitted(const struct ranking *ranking, struct buffer *out, const char *key,
                         size_t shown, size_t count);

#endif
