/* Manual pages and shell completion, made from the commands' tables when Spur is built. */
#ifndef SPUR_MANUAL_MANUAL_H
#define SPUR_MANUAL_MANUAL_H

#include <stdio.h>
#include <string.h>

#include "cli/commands.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared */
#define EACH_COMMAND(command) \
    for (const struct command *const *next = commands, *command; (command = *next); next++)

#define EACH_OPTION(option, command)                                              \
    for (const struct option *const *table = (command)->options; *table; table++) \
        for (const struct option *option = *table; option->id; option++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool option_takes_path(const struct option *option)
{
    const char *name = option->value_name;
    return name && (!strcmp(name, "FILE") || !strcmp(name, "DIR") || !strcmp(name, "OUT"));
}

/* The option's choices, with spaces between them. */
static inline void put_choices(FILE *out, const struct option *option)
{
    for (const char *const *choice = option_choices(option); *choice; choice++)
        fprintf(out, "%s%s", *choice, choice[1] ? " " : "");
}

void manual_put_page(FILE *out, const struct command *command);
void manual_put_bash(FILE *out);
void manual_put_zsh(FILE *out);

#endif
