/* Encodes and compresses the columns of a row group. */
#ifndef SPUR_FORMATS_PARQUET_CHUNK_H
#define SPUR_FORMATS_PARQUET_CHUNK_H

#include <zstd.h>

#include "formats/parquet/shredding.h"

enum encoding {
    ENCODING_PLAIN = 0,
    ENCODING_RLE = 3,
    ENCODING_DELTA_BINARY_PACKED = 5,
    ENCODING_RLE_DICTIONARY = 8,
};

enum {
    LONGEST_BOUND = 64
};

/* No value lies beyond it. */
struct bound {
    bool is_known;
    bool is_exact;
    uint8_t size;
    char bytes[LONGEST_BOUND];
};

/* What the footer says of one column of a row group. */
struct chunk {
    enum encoding encoding;
    size_t dictionary_bytes; /* of the page that comes first, or 0 */
    size_t stored_bytes;
    size_t plain_bytes; /* the same without compression */
    size_t entry_count; /* of values and nulls */
    size_t null_count;
    size_t nan_count;
    struct bound least, greatest;
};

/* One for each thread. Zero it first. */
struct chunk_encoder {
    struct buffer pages; /* which chunks are added to */
    struct buffer page, compressed, numbers, repaired;
    struct shredded shredded;
    ZSTD_CCtx *zstd;
};

/* It overwrites the leaf's values. False without memory. */
bool chunk_encode(struct chunk_encoder *encoder, const struct schema_node *leaf,
                  struct column *columns, size_t row_count, struct chunk *chunk);

void chunk_encoder_free(struct chunk_encoder *encoder);

#endif
