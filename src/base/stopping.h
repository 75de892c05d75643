/* Lets a library's caller give up a long call. It holds for the calling thread. */
#ifndef SPUR_BASE_STOPPING_H
#define SPUR_BASE_STOPPING_H

#include "base/error.h"

/* Set the first two, of which the function may be NULL. */
struct stopping {
    int (*should_stop)(void *user);
    void *user;
    int64_t due_ns;
    bool is_stopped;
    struct stopping *outer;
};

void stopping_begin(struct stopping *stopping);

/* If the caller has asked to stop, it fails with SPUR_ESTOPPED in place of any other error. */
bool stopping_end(struct stopping *stopping, struct spur_error *error);

/* Long work calls this often. It fails once the caller has asked to stop. */
bool stopping_allows_more(struct spur_error *error);

#endif
