#include "cli/commands.h"

#include <string.h>

const struct command *const commands[] = {
    &cat_command,      &info_command,    &check_command,    &convert_command, &stats_command,
    &spans_command,    &threads_command, &why_command,      &diff_command,    &state_command,
    &view_command,     &record_command,  &sessions_command, &enable_command,  &disable_command,
    &snapshot_command, &stop_command,    &recover_command,  &collect_command, NULL,
};

const struct command *command_named(const char *name)
{
    const struct command *const *command = commands;
    while (*command && strcmp(name, (*command)->name) != 0)
        command++;
    return *command;
}
