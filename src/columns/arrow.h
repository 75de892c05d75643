/* Groups of rows as Arrow's arrays. What is handed out depends on no table. */
#ifndef SPUR_COLUMNS_ARROW_H
#define SPUR_COLUMNS_ARROW_H

#include <spur/arrow.h>

#include "columns/groups.h"

/* Returns a pattern for arrow_copy_schema(), which lives in the arena. NULL without memory. */
const struct ArrowSchema *arrow_describe(const struct event_table *table, struct arena *arena);

bool arrow_copy_schema(const struct ArrowSchema *pattern, struct ArrowSchema *out);

/* One for each thread. Zero it first. */
struct arrow_memory {
    struct slab *slab;
    size_t used_bytes; /* of that */
    size_t total_bytes;
    struct slab *repeats[4]; /* each has one word many times, for any array that is so */
    size_t next_repeats;
};

void arrow_memory_free(struct arrow_memory *memory);

/* It never changes, and any thread may share or release it. */
struct arrow_batch;

/* It may change the columns. NULL without memory. */
struct arrow_batch *arrow_encode(struct group *group, struct arrow_memory *memory);

/* The array keeps the batch alive. False without memory. */
bool arrow_share(struct arrow_batch *batch, struct ArrowArray *out);

/* Accepts NULL. */
void arrow_release(struct arrow_batch *batch);

#endif
