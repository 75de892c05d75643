/*
 * What a format gives whose output is more than its slices in a row. Its printers make a page of
 * each slice, on all threads, and the exporter takes those pages in order. Where slices end varies
 * from run to run, and so does which classes have OWN_CLASS_INDEX. Neither may show in the output.
 */
#ifndef SPUR_MODEL_EXPORTER_H
#define SPUR_MODEL_EXPORTER_H

#include "model/printer.h"
#include "model/tracks.h"

struct export_request {
    const char *name;      /* of the output, for messages */
    const char *directory; /* empty, for a format that is one */
    const struct print_options *options;
    struct trace *const *traces;
    size_t trace_count;
    size_t class_index_count;
    unsigned threads;
    struct track_table *tracks; /* NULL unless the format implies spans, or they are asked for */
    bool has_derived_events;    /* among those that the first printers get */
    bool has_pass_for_spans;    /* see keeps_records */
    /* For what the format cannot hold: see notices_warn_once. Printers may not use it. */
    struct notices *warnings;
};

/* Any function but open_printer and close may be NULL. They are called in this order. */
struct exporter {
    /* Is shown all events in a pass of its own, before any is printed. */
    bool (*survey)(struct exporter *exporter, const struct slice *slice, struct spur_error *error);
    bool (*start)(struct exporter *exporter, struct buffer *out, struct spur_error *error);
    /* On any thread. NULL without memory. */
    struct printer *(*open_printer)(struct exporter *exporter);
    /* From one thread at a time. Without it, the pages are the output. */
    bool (*collect)(struct exporter *exporter, const struct slice *slice, const struct buffer *page,
                    struct buffer *out, struct spur_error *error);
    /* On all threads, between pages: does the work that `collect` has put off. */
    void (*catch_up)(struct exporter *exporter, unsigned worker);
    /* With has_pass_for_spans, printers are then opened again, and get the events folded. */
    void (*turn_to_spans)(struct exporter *exporter);
    bool (*finish)(struct exporter *exporter, struct buffer *out, struct spur_error *error);
    void (*close)(struct exporter *exporter);
};

struct export_format {
    bool is_directory;
    bool is_for_cat;
    bool shows_threads; /* and open spans, so its events must come with their threads and fates */
    /* It has the spans that it implies beside their records, not in their place. */
    bool keeps_records;
    /* The request outlasts the exporter. NULL without memory. */
    struct exporter *(*open)(const struct export_request *request);
};

#endif
