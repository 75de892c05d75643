/* Prints the answers of spur state. */
#ifndef SPUR_CLI_STATE_REPORT_H
#define SPUR_CLI_STATE_REPORT_H

#include "cli/reading.h"
#include "query/state/journal.h"

enum state_view {
    VIEW_TREE, /* at the end of the times */
    VIEW_HISTORY,
    VIEW_TOTALS,
};

/* The glob may be NULL. It reports its own failure. */
void state_report(struct reading *reading, struct journal *journal, enum state_view view,
                  const char *glob, struct time_range times);

/* As ranking_choose, for the table that the view has. */
void state_choose_column(struct ranking *ranking, enum state_view view);

#endif
