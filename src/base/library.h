/* Shared libraries that are loaded only by the commands that need them, so that the others start
 * fast. */
#ifndef SPUR_BASE_LIBRARY_H
#define SPUR_BASE_LIBRARY_H

#include "base/compiler.h"

/* For a list of calls: a member that points to the function of its name. */
#define LIBRARY_MEMBER(name) __typeof__(name) *(name);

/* For the same list: the function's name. */
#define LIBRARY_NAME(name) #name,

/* Fills in `calls`, which has only a pointer for each name. The names end with NULL. */
bool library_load(const char *file, const char *const *names, void *calls);

#endif
