/* Whether a program that is about to start will have the preloaded libraries.
 * It is safe after vfork(). */
#ifndef SPUR_PRELOAD_REACH_H
#define SPUR_PRELOAD_REACH_H

#include <spawn.h>
#include <stdbool.h>

#include "tracer/linux/missed.h"

/* Without this option, GCC's AddressSanitizer refuses to come after a preloaded library. */
#define ASAN_MAY_FOLLOW "verify_asan_link_order=0"

enum reach {
    REACH_NO_PROGRAM, /* nothing can be run by that name */
    REACH_ENOUGH,
    /* These run without the libraries, and have something for them to record. */
    REACH_STATIC,
    REACH_FOREIGN,
    REACH_SET_ID,
};

struct start {
    int fd;           /* the path counts from that directory, or if it is empty means that file */
    const char *path; /* it may be a bad pointer */
    bool is_searched; /* as by execvp() */
    char *const *words, *const *variables;
    const posix_spawn_file_actions_t *actions; /* or NULL */
    const char *sign;    /* text in the file that shows that there is something to record */
    const char *program; /* set if the path is the loader's: what that runs */
};

/* It opens files, so a preloaded library calls it within errand_run(). */
enum reach reach_of(struct start *start);

/* Of one that is past REACH_ENOUGH. */
enum missed_cause reach_cause(enum reach reach);

#endif
