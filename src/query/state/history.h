/* The past values of some paths of the state, in memory. Once filled, any thread may search it. */
#ifndef SPUR_QUERY_STATE_HISTORY_H
#define SPUR_QUERY_STATE_HISTORY_H

#include "base/table.h"
#include "query/state/value.h"

/* A zeroed one is empty and ready. */
struct history {
    struct table paths;
    struct table values; /* each is decoded once */
    struct arena arena;
};

/* The stays of a path come in order of time. False without memory. */
bool history_add(struct history *history, const char *path, struct state_value value,
                 int64_t begin_ns, int64_t end_ns);

/* The path's last value holds for ever. */
void history_leave_open(struct history *history, const char *path);

/* After all changes at that time. The result lasts as long as the history. */
struct filter_value history_find(const struct history *history, const char *path, size_t path_size,
                                 int64_t time_ns);

void history_free(struct history *history);

#endif
