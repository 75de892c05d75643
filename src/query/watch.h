/* How far a reading has come, and a way to stop it. Any thread, or a signal handler, may use it. */
#ifndef SPUR_QUERY_WATCH_H
#define SPUR_QUERY_WATCH_H

#include <stdatomic.h>

#include "base/compiler.h"

struct watch {
    _Atomic uint64_t read_bytes;  /* of the streams' size_bytes, again for each pass */
    _Atomic uint64_t total_bytes; /* of all passes that are known to come */
    atomic_bool is_stopped;       /* every reading then fails, as if memory had run out */
};

#endif
