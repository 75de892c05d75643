/* One pairing of some inputs that serves many queries, on any threads, as the viewer's are. */
#ifndef SPUR_QUERY_SPANS_SHARED_PAIRING_H
#define SPUR_QUERY_SPANS_SHARED_PAIRING_H

#include "query/spans/folding.h"

struct shared_pairing {
    struct folding *folding;
    struct selection bounds; /* its watch stops the pass, which no single query's does */
    bool has_kernel;         /* some input has events of one */

    pthread_mutex_t mutex;
    _Atomic enum {
        NOT_PAIRED_YET,
        PAIRED,
        PAIRING_FAILED
    } state;
    struct notices warnings; /* of the pass; they stay as they are once it has paired */
};

/* The pass is left until a query needs it. Free it even if this fails. */
bool shared_pairing_init(struct shared_pairing *pairing, const struct selection *bounds,
                         struct span_rules rules, struct spur_error *error);

/* Fails if the expression names a field of spans' ends that the pairing does not keep. */
bool shared_pairing_check(const struct shared_pairing *pairing, const struct expression *expression,
                          struct spur_error *error);

/* Makes the pass, or waits for whoever does until `watch` is stopped. */
bool shared_pairing_await(struct shared_pairing *pairing, unsigned threads,
                          const struct watch *watch, struct spur_error *error);

void shared_pairing_free(struct shared_pairing *pairing);

#endif
