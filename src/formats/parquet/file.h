/* One Parquet file. It is open only while something is added, so there may be thousands. */
#ifndef SPUR_FORMATS_PARQUET_FILE_H
#define SPUR_FORMATS_PARQUET_FILE_H

#include "base/error.h"
#include "formats/parquet/chunk.h"

/* Set the first three, and zero the rest. */
struct table_file {
    const struct schema *schema;
    const char *path;
    const char *output_name; /* for messages */
    uint64_t size_bytes;
    uint64_t row_count;
    size_t group_count;
    /* What the footer will say of the groups. Earlier ones wait in a file beside this one. */
    struct buffer groups;
    bool has_spilled;
};

/* `pages` has all the chunks, which are by column. */
bool table_file_add_group(struct table_file *file, const struct buffer *pages,
                          const struct chunk *chunks, size_t row_count, struct spur_error *error);

bool table_file_finish(struct table_file *file, struct spur_error *error);

#endif
