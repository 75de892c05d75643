/* Each command is defined in the file of its name. */
#ifndef SPUR_CLI_COMMANDS_H
#define SPUR_CLI_COMMANDS_H

#include "cli/arguments.h"

extern const struct command cat_command;
extern const struct command check_command;
extern const struct command collect_command;
extern const struct command convert_command;
extern const struct command disable_command;
extern const struct command enable_command;
extern const struct command info_command;
extern const struct command stats_command;
extern const struct command spans_command;
extern const struct command threads_command;
extern const struct command why_command;
extern const struct command diff_command;
extern const struct command state_command;
extern const struct command view_command;
extern const struct command record_command;
extern const struct command recover_command;
extern const struct command sessions_command;
extern const struct command snapshot_command;
extern const struct command stop_command;

/* All of them, group by group, and then NULL. The first is the default. */
extern const struct command *const commands[];

/* The commands for one job: those in commands[] from its first up to the next group's first. */
struct command_group {
    const char *job;
    const struct command *first;
};

/* In the order of commands[], and then one whose members are NULL. */
extern const struct command_group command_groups[];

/* NULL if there is none. */
const struct command *command_named(const char *name);

#endif
