/* Values taken apart into columns, with the levels that let a reader put them together again. */
#ifndef SPUR_FORMATS_PARQUET_COLUMNS_H
#define SPUR_FORMATS_PARQUET_COLUMNS_H

#include "base/buffer.h"
#include "formats/parquet/schema.h"

enum column_part {
    /* 64 bits for each value that is not null: a number, a name's address, or a size of text. */
    PART_VALUES,
    /* A byte each for the definition and the repetition, unless both can only be 0. */
    PART_LEVELS,
    PART_TEXT,
    PARTS,
};

struct column {
    struct buffer parts[PARTS];
};

struct shredder {
    struct column *columns;
    size_t weight;   /* grows with the text and the elements of lists */
    bool has_misfit; /* a value that its node was not made for */
};

/* Failures show in the part. */
static ALWAYS_INLINE void part_add(struct buffer *part, const void *data, size_t size)
{
    if (UNLIKELY(part->size + size > part->capacity) && !buffer_reserve(part, size))
        return;
    char *end = part->data + part->size;
    part->size += size;
    memcpy(end, data, size);
}

static ALWAYS_INLINE void shred_word(struct shredder *shredder, const struct node *leaf,
                                     uint64_t word, uint8_t repetition)
{
    struct column *column = &shredder->columns[leaf->first_column];
    part_add(&column->parts[PART_VALUES], &word, sizeof word);
    if (leaf->definition)
        part_add(&column->parts[PART_LEVELS], (uint8_t[]){leaf->definition, repetition}, 2);
}

/* These three take a child of the root, even one that was dropped. */
void shred_null(struct shredder *shredder, const struct node *node);
void shred_text(struct shredder *shredder, const struct node *node, const char *text, size_t size);
void shred_members(struct shredder *shredder, const struct node *node, const struct spur_type *type,
                   const struct spur_value *values);

/* Accepts NULL. */
void columns_free(struct column *columns, size_t count);

#endif
