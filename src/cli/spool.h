/* Inputs that are pipes. Readers seek, so what comes through one is first put in a file. */
#ifndef SPUR_CLI_SPOOL_H
#define SPUR_CLI_SPOOL_H

#include "base/arena.h"
#include "base/error.h"

/* For "-" or a pipe, changes the path to that of a file which lasts as long as the process. */
bool spool_if_piped(const char **path, struct arena *arena, struct spur_error *error);

#endif
