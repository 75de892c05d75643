/* The tables of losses and of threads. */
#ifndef SPUR_COLUMNS_LISTS_H
#define SPUR_COLUMNS_LISTS_H

#include "columns/tables.h"
#include "columns/threads.h"

/* A list of these ends with a zeroed one. */
struct column_spec {
    const char *name;
    enum node_kind kind;
    bool is_optional;
    uint8_t magnitude_bits;
};

extern const struct column_spec loss_columns[], thread_columns[], timed_thread_columns[];

/* What the scheduler's events tell of a thread. */
struct thread_times {
    bool are_known;
    int64_t process;     /* or NO_NUMBER_TOLD */
    uint64_t figures[5]; /* as the last of timed_thread_columns */
};

/* Takes a loss or an error. */
void list_loss(struct filling *filling, const struct event_table *table, const struct notice *loss);

/* The times may be NULL. */
void list_thread(struct filling *filling, const struct event_table *table,
                 const struct met_thread *thread, const struct thread_times *times);

#endif
