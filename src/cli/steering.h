/* What the commands that start and steer recordings share. */
#ifndef SPUR_CLI_STEERING_H
#define SPUR_CLI_STEERING_H

#include "cli/arguments.h"
#include "spur/control.h"
#include "tracer/linux/settings.h"

#define STEERING_USAGE "[OPTION]... [SESSION]"

/* The latest option's value, a level's name or number; else a usage error. */
int steering_level(const struct arguments *arguments);

/* Keeps the latest operand as the session's name. A second one is a usage error. */
void steering_take_name(const struct arguments *arguments, const char **name);

/* NULL stands for the only session. If there is no such session, it complains and exits. */
struct spur_session *steering_open(const char *name);

/* Passes on what the latest request had to say, and returns whether it succeeded. */
bool steering_report(const struct spur_session *session, int result);

/* Runs spur enable or spur disable, whose tables of options have these IDs. */
enum {
    STEERING_EVENT = 1,
    STEERING_LEVEL,
    STEERING_WHERE,
};
int steering_select(struct arguments *arguments, bool enables);

#endif
