/* The columns of a flat table: a few that every event has, then each field under its own name. */
#ifndef SPUR_COLUMNS_FLAT_H
#define SPUR_COLUMNS_FLAT_H

#include "columns/tables.h"

#define END_FIELD_PREFIX "event.end."

/* It ends with NO_BUILT_IN. */
extern const enum built_in span_columns[];

/* Takes a table that is frozen, and which built-in columns its events have. */
bool flat_list_headings(struct event_table *table, const struct table_form *form,
                        const bool *is_met, struct heading *headings, struct spur_error *error);

/* Leaves only the wanted columns of a table that has no built-in ones. */
bool flat_choose_headings(struct event_table *table, const char *const *columns, size_t count,
                          struct spur_error *error);

#endif
