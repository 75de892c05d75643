/*
 * What a recorder knows of the threads. Nobody sees when a thread is renamed, and programs often do
 * that just after its first event, so each has only the last name that was seen.
 */
#ifndef SPUR_TRACER_LINUX_THREAD_TABLE_H
#define SPUR_TRACER_LINUX_THREAD_TABLE_H

#include "tracer/linux/thread_log.h"

enum {
    /* Past this many, the oldest are forgotten. */
    MOST_KNOWN_THREADS = 1 << 16
};

struct known_thread {
    struct thread_sighting seen; /* with the highest kind so far */
    bool is_unwritten;
};

/* A zeroed one is empty. Without memory it leaves threads out. */
struct thread_table {
    struct known_thread *threads; /* a circle */
    uint64_t added_count;
    uint32_t unwritten_count;
    void *latest_by_number; /* a tree of tsearch() */
    uint32_t first_untaken; /* of the log */
    uint32_t taken[THREAD_LOG_NOTES];
};

void spur_thread_table_add(struct thread_table *table, const struct thread_sighting *sighting);

/* For a thread that an earlier table had, in the order in which those were written. */
void spur_thread_table_restore(struct thread_table *table, const struct thread_sighting *written);

/* Adds the notes that it has not yet taken, and returns whether one was of a thread's event. */
bool spur_thread_table_take_log(struct thread_table *table, const struct thread_log *log);

/* The newest has the age 0. NULL past the oldest. */
struct known_thread *spur_thread_table_get(const struct thread_table *table, uint32_t age);

/* Leaves it empty. */
void spur_thread_table_free(struct thread_table *table);

#endif
