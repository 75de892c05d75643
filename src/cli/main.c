/* Chooses the command. */
#include <stdio.h>
#include <string.h>

#include "base/compiler.h"
#include "cli/commands.h"

static const struct command *const commands[] = {
    &cat_command, /* the default */
    &info_command,    &check_command,    &convert_command, &stats_command,    &spans_command,
    &state_command,   &view_command,     &record_command,  &sessions_command, &enable_command,
    &disable_command, &snapshot_command, &stop_command,    &recover_command,  &collect_command,
};

static void print_overview(FILE *out)
{
    fputs("usage: spur [COMMAND] [OPTION]... INPUT...\n\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nWith no command, spur prints events. See spur COMMAND --help.\n", out);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    bool wants_help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;
    if (wants_help || strcmp(argv[1], "--version") == 0) {
        if (wants_help)
            print_overview(stdout);
        else
            puts("spur " SPUR_VERSION);
        return fflush(stdout) == 0 ? EXIT_OK : EXIT_FAULT;
    }
    struct arguments arguments = {.command = commands[0], .rest = argv + 1};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i]->name) == 0)
            arguments = (struct arguments){.command = commands[i], .rest = argv + 2};
    return arguments.command->run(&arguments);
}
