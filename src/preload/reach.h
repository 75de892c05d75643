/* Whether a program that is about to start will have this library. It is safe after vfork(). */
#ifndef SPUR_PRELOAD_REACH_H
#define SPUR_PRELOAD_REACH_H

#include <stdbool.h>

enum reach {
    REACH_NO_PROGRAM, /* nothing can be run by that name */
    REACH_ENOUGH,
    REACH_STATIC, /* it loads no library, and has something for this one to record */
};

/* The path counts from that directory, or if it is empty means that file. It may be a bad pointer.
 */
enum reach reach_of_file(int fd, const char *path);

/* As execvp() finds it. */
enum reach reach_of_command(const char *name);

bool reach_is_in_environment(char *const *variables);

#endif
