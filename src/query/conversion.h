/* Stores the selected events in another format. */
#ifndef SPUR_QUERY_CONVERSION_H
#define SPUR_QUERY_CONVERSION_H

#include "query/selection.h"
#include "query/storing.h"

struct conversion {
    const struct selection *selection;
    const struct format *format;
    const char *path;
    struct output_terms terms;
    struct seal_options seal;
    unsigned threads;
    void (*on_notice)(void *context, const struct notice *notice);
    /* Asked before the output takes its name. It may refuse. */
    bool (*may_commit)(void *context, const struct output_file *output, bool is_empty,
                       struct spur_error *error);
    void *context;
    bool (*should_stop)(void); /* asked now and then */
    struct outlet *outlet;     /* or NULL; the path is then only a name */
    bool clocks_agree;         /* by the user's word */
};

/* Faults of the input are notices, and the output has all that could be read. A failure leaves
 * none. */
bool conversion_run(const struct conversion *conversion, struct spur_error *error);

#endif
