#include "cli/help.h"

#include <string.h>

#include "cli/commands.h"

enum {
    HELP_COLUMN = 31,
    LINE_COLUMNS = 80,
};

/* The cursor is at that column already, and further lines start there. */
static void print_wrapped(const char *text, int column)
{
    for (int room = LINE_COLUMNS - column; (int)strlen(text) > room;) {
        const char *space = memrchr(text, ' ', (size_t)room + 1);
        if (!space && !(space = strchr(text, ' ')))
            break;
        printf("%.*s\n%*s", (int)(space - text), text, column, "");
        text = space + 1;
    }
    puts(text);
}

static void print_option(const struct option *option)
{
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s", option->name);
    if (option->value_name)
        width += printf(" %s", option->value_name);
    printf("%*s", MAX(HELP_COLUMN - width, 2), "");
    print_wrapped(option->help, HELP_COLUMN);
}

int help_print_command(const struct command *command)
{
    printf("usage: spur %s %s\n\n%s.\n\n", command->name, command->usage, command->summary);
    print_wrapped(command->description, 0);
    for (const struct option *const *table = command->options; *table; table++) {
        putchar('\n');
        for (const struct option *option = *table; option->id; option++)
            if (option->help)
                print_option(option);
    }
    printf("\nExample:\n  %s\n", command->example);
    return fflush(stdout) == 0 ? EXIT_OK : EXIT_FAULT;
}

void help_print_overview(FILE *out)
{
    fputs("usage: spur [COMMAND] [OPTION]... INPUT...\n", out);
    const struct command_group *group = command_groups;
    for (const struct command *const *command = commands; *command; command++) {
        if (*command == group->first)
            fprintf(out, "\n%s:\n", group++->job);
        fprintf(out, "  %-8s %s\n", (*command)->name, (*command)->summary);
    }
    fputs("\nWith no command, spur prints events. See spur COMMAND --help, and man spur.\n"
          "\nExample:\n  spur record -o trace -- ./app && spur trace\n",
          out);
}
