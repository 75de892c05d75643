/* Prints the merged events on several threads. The output does not depend on how many. */
#ifndef SPUR_QUERY_PRINTING_H
#define SPUR_QUERY_PRINTING_H

#include "model/exporter.h"
#include "query/selection.h"

struct print_job {
    const struct selection *selection;
    printer_opener *open_printer;
    const struct print_options *options;
    unsigned threads;
    /* These are called in the order of the output, from one thread at a time. The first may be
     * NULL. */
    bool (*write)(void *context, const char *data, size_t size, struct spur_error *error);
    void (*on_notice)(void *context, const struct notice *notice);
    void *context;
    struct exporter *exporter; /* or NULL; it takes the place of open_printer */
};

/* Fails if a write does or memory runs out. Faults of the input are notices. */
bool print_events(const struct print_job *job, struct spur_error *error);

#endif
