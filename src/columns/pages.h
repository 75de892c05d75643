/*
 * The part of the work that is done for each slice. Its page is packed rows and marks. A mark of
 * ROWS_MADE is a checkpoint, the only place where a group of rows may end. Checkpoints depend on
 * the events, and not on slices.
 */
#ifndef SPUR_COLUMNS_PAGES_H
#define SPUR_COLUMNS_PAGES_H

#include "columns/rows.h"

/* NULL without memory. */
struct printer *pages_open_printer(struct listing *listing);

#endif
