#include "cli/commands.h"

#include <string.h>

const struct command *const commands[] = {
    &cat_command,    &info_command,    &check_command,    &convert_command, &stats_command,
    &spans_command,  &why_command,     &threads_command,  &diff_command,    &state_command,
    &view_command,   &record_command,  &collect_command,  &recover_command, &sessions_command,
    &enable_command, &disable_command, &snapshot_command, &stop_command,    NULL,
};

const struct command_group command_groups[] = {
    {"Read and convert traces", &cat_command},
    {"Analyse traces", &stats_command},
    {"Record traces", &record_command},
    {"Steer a running recording", &sessions_command},
    {NULL, NULL},
};

const struct command *command_named(const char *name)
{
    const struct command *const *command = commands;
    while (*command && strcmp(name, (*command)->name) != 0)
        command++;
    return *command;
}
