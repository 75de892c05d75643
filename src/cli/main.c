/* Chooses the command. */
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/help.h"

static const struct command *command_named(const char *name)
{
    const struct command *const *command = commands;
    while (*command && strcmp(name, (*command)->name) != 0)
        command++;
    return *command;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        help_print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *first = argv[1];
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0) {
        const struct command *subject = argc > 2 ? command_named(argv[2]) : NULL;
        if (subject)
            return help_print_command(subject);
        if (argc > 2 && argv[2][0] != '-')
            usage_error("there is no command \"%s\"; see spur --help", argv[2]);
        help_print_overview(stdout);
    } else if (strcmp(first, "--version") == 0) {
        puts("spur " SPUR_VERSION);
    } else {
        const struct command *named = command_named(first);
        struct arguments arguments = {.command = named ? named : &cat_command,
                                      .rest = argv + (named ? 2 : 1)};
        return arguments.command->run(&arguments);
    }
    return fflush(stdout) == 0 ? EXIT_OK : EXIT_FAULT;
}
