/* What a public table is made of. */
#ifndef SPUR_API_TABLE_H
#define SPUR_API_TABLE_H

#include "api/reader.h"
#include "base/threads.h"
#include "columns/arrow.h"

/* What is needed to read its rows. */
struct table_source {
    struct spur_reader *reader;
    enum spur_table_kind kind;
    struct tables tables;
    struct track_table own_tracks; /* for texts, where there is no folding */
};

struct spur_table {
    atomic_size_t user_count;
    const struct ArrowSchema *schema;
    struct table_source *source; /* NULL if it is in memory */
    VECTOR(struct arrow_batch *) batches;
    struct arena arena;
};

/* A pass that makes batches. Set the last two, and zero the rest. */
struct table_pass {
    struct grouping grouping;
    struct arrow_memory memories[MOST_THREADS];
    struct arrow_batch *encoded[MOST_THREADS];
    struct watch watch;
    /* It takes the batch over if it succeeds. */
    bool (*take)(struct table_pass *pass, struct table_output *output, struct arrow_batch *batch,
                 struct spur_error *error);
    void (*on_notice)(void *pass, const struct notice *notice);
};

/* Free its grouping afterwards, even if it fails. */
bool table_pass_run(struct table_pass *pass, struct table_source *source, struct spur_error *error);

#endif
