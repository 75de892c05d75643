/*
 * Traces as Arrow streams, through Arrow's C interface. It needs no Arrow library. Link with spur.
 *
 *     struct spur_table_options wanted = {.size = sizeof wanted, .name = "shop:request"};
 *     struct spur_table *table = spur_table_open(&path, 1, NULL, &wanted, &error);
 *     struct ArrowArrayStream stream;
 *     if (table && spur_table_stream(table, &stream, &error) == 0)
 *         hand_over(&stream);
 *     spur_table_close(table);
 */
#ifndef SPUR_ARROW_H
#define SPUR_ARROW_H

#include <spur/spur.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The specification fixes these layouts and guards, so that Arrow's own header may come too. */

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *schema);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *array);
    void *private_data;
};

#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *stream, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *stream, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *stream);
    void (*release)(struct ArrowArrayStream *stream);
    void *private_data;
};

#endif

struct spur_table;

enum spur_table_kind {
    SPUR_TABLE_EVENTS,
    SPUR_TABLE_SPANS,
    SPUR_TABLE_THREADS,
    SPUR_TABLE_LOSSES,
};

/* Set size to sizeof(struct spur_table_options). Zero is the default for every other member. */
struct spur_table_options {
    size_t size;
    uint64_t kind; /* an enum spur_table_kind */
    /* A glob that narrows the selected events or spans. Spans have their fields only with one. */
    const char *name;
    /* Only these are decoded. Default: the usual ones. */
    const char *const *columns;
    size_t column_count;
};

/*
 * Opens the traces as spur_reader_open() does, and works out the columns. Either of the options may
 * be NULL. Returns NULL on failure. The callbacks of the reader's options are called from here and
 * from each stream's get_next, so their `user` must outlast the streams too.
 */
SPUR_API struct spur_table *spur_table_open(const char *const *paths, size_t path_count,
                                            const struct spur_reader_options *selection,
                                            const struct spur_table_options *options,
                                            struct spur_error *error);

/*
 * Reads all selected events into memory in one pass. It then calls `take` for each of their names,
 * with the `user` of the options and a table that is the callee's to close. Returns 0 or a negative
 * code, and then has called nothing.
 */
SPUR_API int spur_table_read_all(
    const char *const *paths, size_t path_count, const struct spur_reader_options *selection,
    void (*take)(const char *name, struct spur_table *table, void *user), struct spur_error *error);

/*
 * Starts a stream of all rows, in order of time. That is cheap, and any thread may do so at any
 * time. A stream may outlast its table, and an array its stream. Returns 0 or a negative code.
 *
 * Damage does not stop a stream. If no on_notice hears of it, or with SPUR_READER_STRICT, get_next
 * fails in place of the end. It also fails in a child process, if it was first called before
 * fork().
 */
SPUR_API int spur_table_stream(struct spur_table *table, struct ArrowArrayStream *stream,
                               struct spur_error *error);

/* Accepts NULL. */
SPUR_API void spur_table_close(struct spur_table *table);

#ifdef __cplusplus
}
#endif

#endif
