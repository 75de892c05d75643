/* Looks at a program that is about to start from where it will start. It is safe after vfork(). */
#ifndef SPUR_PRELOAD_ERRAND_H
#define SPUR_PRELOAD_ERRAND_H

#include "preload/reach.h"

/*
 * Calls `work` where it can open files, and in the directory that the actions lead to. It keeps
 * errno.
 */
void errand_run(const struct start *start, void (*work)(void *context), void *context);

#endif
