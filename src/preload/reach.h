/* Whether a program that is about to start will have this library. It is safe after vfork(). */
#ifndef SPUR_PRELOAD_REACH_H
#define SPUR_PRELOAD_REACH_H

#include <spawn.h>
#include <stdbool.h>

enum reach {
    REACH_NO_PROGRAM, /* nothing can be run by that name */
    REACH_ENOUGH,
    REACH_STATIC, /* it loads no library, and has something for this one to record */
};

struct start {
    int fd;           /* the path counts from that directory, or if it is empty means that file */
    const char *path; /* it may be a bad pointer */
    bool is_searched; /* as by execvp() */
    char *const *words, *const *variables;
    const posix_spawn_file_actions_t *actions; /* or NULL */
    const char *program;                       /* set if the path is the loader's: what that runs */
};

/* Call it only within errand_run(). */
enum reach reach_of(struct start *start);

bool reach_is_in_environment(char *const *variables);

#endif
