/*
 * The part of the work that is done for each slice. Its page is a row of runs, each a head and then
 * every part of every column: its size as a size_t, and its bytes.
 */
#ifndef SPUR_FORMATS_PARQUET_PAGES_H
#define SPUR_FORMATS_PARQUET_PAGES_H

#include "formats/parquet/tables.h"

enum run_kind {
    RUN_ROWS,
    /* The only places where a row group may end. They depend on the events, and not on slices. */
    RUN_CHECKPOINT,
    RUN_NO_TABLE, /* see tables_fail */
    RUN_MISFIT,
};

/* Only RUN_ROWS has columns. */
struct run_head {
    enum run_kind kind;
    uint32_t row_count;
    const struct event_table *table;
};

/* NULL without memory. */
struct printer *pages_open_printer(struct tables *tables);

#endif
