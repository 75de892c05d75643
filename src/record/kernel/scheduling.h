/*
 * What --scheduler records. Whoever takes a thread's CPU, wakes it or ends its disk request may be
 * outside the command, so those events are of the whole machine. System calls are the command's.
 */
#ifndef SPUR_RECORD_KERNEL_SCHEDULING_H
#define SPUR_RECORD_KERNEL_SCHEDULING_H

#include "record/kernel/pump.h"

/* Both take "SYSTEM:EVENT". */
bool scheduling_needs_of_all(const char *name);
bool scheduling_needs_of_command(const char *name);

/* The kernel's events name no process, so this tells that of each thread that there is now. */
bool scheduling_list_threads(struct pump *pump, struct spur_error *error);

#endif
