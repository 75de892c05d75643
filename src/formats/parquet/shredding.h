/* A leaf's values as Parquet has them: no nulls, and levels that let a reader put the rows
 * together. */
#ifndef SPUR_FORMATS_PARQUET_SHREDDING_H
#define SPUR_FORMATS_PARQUET_SHREDDING_H

#include "columns/column.h"

/* Those that a node has where it has a value. */
struct levels {
    uint8_t definition, repetition;
};

struct levels levels_of(const struct schema_node *node);

/* Zero it first. The results last until the next call. */
struct shredded {
    uint64_t *values; /* numbers, addresses of names, or sizes of text */
    size_t value_count;
    bool is_uniform;       /* so `values` has only the first, and the text is only that one's */
    struct levels *levels; /* NULL if all entries have a value, and none is in a list */
    size_t entry_count;
    struct buffer room[3];
};

/* It may change the leaf's column. False without memory. */
bool shred(struct shredded *out, const struct schema_node *leaf, struct column *columns,
           size_t row_count);

void shredded_free(struct shredded *shredded);

#endif
