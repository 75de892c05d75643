/* Has the command load the libraries of src/preload, and tells a user which would have helped. */
#ifndef SPUR_RECORD_PRELOADS_H
#define SPUR_RECORD_PRELOADS_H

#include <limits.h>

#include "base/error.h"

enum preload {
    PRELOAD_FUNCTIONS = 1,
    PRELOAD_MEMORY = 2,
    PRELOAD_LOCKS = 4,
    PRELOAD_LTTNG = 8,
};

/* Sets the environment that the command will get. Undo it once that has started. */
bool preloads_add(unsigned preloads, struct spur_error *error);
void preloads_undo(void);

/* As the shell would. False if there is no such program. */
bool program_find(const char *name, char path[PATH_MAX]);

/* Why the command will run without them, or NULL. */
const char *preloads_obstacle(char *const *command);

/* Those that the program could be recorded with, as far as its own file shows. */
unsigned preloads_suited_to(const char *program);

#endif
