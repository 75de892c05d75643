/* Hands out merged slices one by one, while other threads read and merge those that follow. */
#ifndef SPUR_QUERY_PREFETCH_H
#define SPUR_QUERY_PREFETCH_H

#include "query/merge.h"

struct prefetch;

/* With one thread, the caller does all the work. NULL without memory. */
struct prefetch *prefetch_open(const struct selection *selection, unsigned threads);

/* The slice, and all that it points to, lasts until the next call. */
enum scan_status prefetch_next(struct prefetch *prefetch, const struct slice **slice);

/* Accepts NULL. */
void prefetch_close(struct prefetch *prefetch);

/* As merge_count_read. */
uint64_t prefetch_count_read(struct prefetch *prefetch);

#endif
