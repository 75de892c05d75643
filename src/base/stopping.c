#include "base/stopping.h"

#include "base/threads.h"

enum {
    PAUSE_NS = 2000000
};

static _Thread_local struct stopping *present;

void stopping_begin(struct stopping *stopping)
{
    stopping->outer = present;
    stopping->is_stopped = false;
    stopping->due_ns = stopping->should_stop ? monotonic_ns() + PAUSE_NS : 0;
    present = stopping->should_stop ? stopping : NULL;
}

static bool allows(const struct stopping *stopping, struct spur_error *error)
{
    return !stopping->is_stopped || fail(error, SPUR_ESTOPPED, "stopped at the caller's wish");
}

bool stopping_end(struct stopping *stopping, struct spur_error *error)
{
    present = stopping->outer;
    return allows(stopping, error);
}

bool stopping_allows_more(struct spur_error *error)
{
    struct stopping *stopping = present;
    if (stopping && !stopping->is_stopped && monotonic_ns() >= stopping->due_ns) {
        stopping->is_stopped = stopping->should_stop(stopping->user);
        stopping->due_ns = monotonic_ns() + PAUSE_NS;
    }
    return !stopping || allows(stopping, error);
}
