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

/* All of them, and then NULL. The first is the default. */
extern const struct command *const commands[];

/* NULL if there is none. */
const struct command *command_named(const char *name);

#endif
