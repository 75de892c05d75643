/* The text of --help. */
#ifndef SPUR_CLI_HELP_H
#define SPUR_CLI_HELP_H

#include <stdio.h>

#include "cli/arguments.h"

void help_print_overview(FILE *out);

/* Prints to standard output, and returns the exit status. */
int help_print_command(const struct command *command);

#endif
