/* Works out where a class's events have each column of a table. */
#ifndef SPUR_COLUMNS_PLANS_H
#define SPUR_COLUMNS_PLANS_H

#include "columns/tables.h"

bool class_has_built_in(const struct event_class *class, enum built_in built_in);

/* Under the tables' mutex. The table is that of its events, or NULL. NULL without memory. */
const struct class_plan *plan_compile_rows(struct tables *tables, const struct event_class *class,
                                           const struct event_table *table, struct arena *arena);

#endif
