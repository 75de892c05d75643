/* Typed values in memory, a column for each node of a schema. Arrow and Parquet are made of them.
 */
#ifndef SPUR_COLUMNS_COLUMN_H
#define SPUR_COLUMNS_COLUMN_H

#include "columns/schema.h"
#include "model/run.h"

enum column_part {
    /* node_width() bytes for each entry: a number, a name's address, or the size of a text or list.
     * A null has zeroes. */
    PART_VALUES,
    PART_NULLS, /* a flag for each entry up to the last null */
    PART_TEXT,
    PARTS,
};

/* A structure's children have an entry for each of its own, and a list's child has the elements. */
struct column {
    size_t count;
    bool is_uniform; /* after unpacking: its parts have one entry, which stands for all */
    struct buffer parts[PARTS];
};

enum {
    HEAVY_VALUE_BYTES = 4 << 10
};

struct track_finder;

/* A lack of memory shows in the parts, or in `failed`. */
struct filling {
    struct column *columns;
    struct arena *arena;         /* for what is needed only during a call */
    struct track_finder *finder; /* keeps labels */
    size_t weight;               /* of the present value */
    bool has_heavy;              /* some value had that much text, or that many words of lists */
    bool has_misfit;             /* a value that its node was not made for */
    bool failed;
};

static inline size_t node_width(const struct schema_node *node)
{
    return node->kind == NODE_BOOL                                                   ? 1
           : node_has_bytes(node) || node->kind == NODE_LIST || node_is_narrow(node) ? 4
           : node_is_leaf(node)                                                      ? 8
                                                                                     : 0;
}

/* Whether the node takes it in bulk. */
bool series_suits(const struct series *series, const struct schema_node *node);

void column_add_series(struct filling *filling, const struct schema_node *node,
                       const struct series *series, size_t count);

/* For a leaf of numbers or names. */
void column_add_word(struct filling *filling, const struct schema_node *node, bool is_present,
                     uint64_t word);

/* For a leaf of text. It may be NULL. */
void column_add_string(struct filling *filling, const struct schema_node *node, const char *text);

/* Moves a column to the end of a buffer, and leaves it empty. */
void column_pack(struct column *column, struct buffer *out);

/* Adds such a one to a column, and returns its end. */
const char *column_unpack(struct column *column, const char *packed);

/* Of a part, as if the column were not uniform. */
static inline size_t column_part_size(const struct column *column, enum column_part part)
{
    return column->parts[part].size * (column->is_uniform ? column->count : 1);
}

/* Fills that many bytes with a part. */
void column_copy_part(const struct column *column, enum column_part part, char *out);

/* Gives a uniform one all its entries. */
void column_spread(struct column *column);

/* Gives it a flag for every entry if it has any null, and returns whether it is sound. */
bool column_settle(struct column *column);

static inline const uint8_t *column_nulls(const struct column *column)
{
    return column->parts[PART_NULLS].size ? (const uint8_t *)column->parts[PART_NULLS].data : NULL;
}

/* It keeps its room. */
void column_clear(struct column *column);

/* Accepts NULL. */
void columns_free(struct column *columns, size_t count);

#endif
