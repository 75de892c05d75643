/*
 * Inputs that arrive while the command runs: URLs, serial lines, followed pipes and the frames of
 * firmware. A thread stores each in a temporary directory, which then stands for it.
 */
#ifndef SPUR_CLI_ARRIVALS_H
#define SPUR_CLI_ARRIVALS_H

#include "query/discovery.h"

bool arrivals_take(const char *path, const struct input_request *request, bool follows);

/*
 * Starts them, and replaces their paths. From then on the first SIGINT, SIGTERM or SIGHUP ends
 * them. With `follows` a listener does not end with its first sender. A wrong URL gives
 * SPUR_EUSAGE.
 */
bool arrivals_start(const char **paths, struct input_request *request, bool follows,
                    struct spur_error *error);

bool arrivals_are_used(void);
bool arrivals_are_running(void);

/* The signal that ended them, or 0. */
int arrivals_signal(void);

/* Ends them and removes what they stored. False if one has reported an error. */
bool arrivals_finish(void);

#endif
