/* Runs "spur record --pid" for spur_session_start(). */
#ifndef SPUR_TRACER_LINUX_STARTER_H
#define SPUR_TRACER_LINUX_STARTER_H

#include "spur/control.h"

/* How the command says that it has attached. */
#define STARTER_READY "recording process "

/*
 * Returns when the process is being recorded, with a pipe of what the recorder says from then on.
 * Or returns -1 with errno, and the reason in the message, which has room for at least a NUL.
 */
int spur_starter_run(const struct spur_session_options *options, char *message,
                     size_t message_bytes);

/* Puts what waits in that pipe on one line. If there is too much, the end is kept. */
void spur_starter_collect(int fd, char *message, size_t message_bytes);

#endif
