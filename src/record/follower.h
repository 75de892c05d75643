/* For spur record --live: the process that prints the trace while it grows. */
#ifndef SPUR_RECORD_FOLLOWER_H
#define SPUR_RECORD_FOLLOWER_H

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"

struct follower {
    pid_t id;                 /* 0 unless it runs */
    _Atomic int status;       /* as from waitpid(), should somebody else reap it */
    char temporary[PATH_MAX]; /* a directory that goes with it, or empty */
};

bool follower_make_directory(struct follower *follower, struct spur_error *error);

bool follower_start(struct follower *follower, const char *directory, struct spur_error *error);

/* Waits for it, and removes the temporary directory. Returns false if it has failed. */
bool follower_finish(struct follower *follower);

#endif
