/*
 * Room for the numbers that make percentiles exact. Once all such arrays together are large, they
 * grow in temporary files, so that memory does not grow with the number of groups.
 */
#ifndef SPUR_QUERY_STATS_KEPT_VALUES_H
#define SPUR_QUERY_STATS_KEPT_VALUES_H

#include "base/compiler.h"

/* A zeroed one is empty and ready. */
struct kept_values {
    uint64_t *items;
    uint32_t capacity; /* until the next call */
    uint32_t room;
    bool is_in_file;
};

/* Keeps the first `count`. False without memory. */
bool kept_values_grow(struct kept_values *values, uint32_t count, uint32_t wanted, uint32_t most);

/* Gives back the memory that reading or writing all of them has taken. */
void kept_values_rest(const struct kept_values *values);

void kept_values_free(struct kept_values *values);

#endif
