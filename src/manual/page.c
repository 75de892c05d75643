/* A command's manual page, in the man macros of roff. */
#include <ctype.h>

#include "manual/manual.h"

/* Plain hyphens and quotes would be typeset as others, which no shell takes. */
static void put_text(FILE *out, const char *text)
{
    fputs("\\&", out);
    for (; *text; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\\' ? "\\e"
                             : *text == '\'' ? "\\(aq"
                             : *text == '~'  ? "\\(ti"
                                             : NULL;
        if (escape)
            fputs(escape, out);
        else
            fputc(*text, out);
    }
}

static void put_option(FILE *out, const struct option *option)
{
    fputs(".TP\n", out);
    if (option->letter)
        fprintf(out, "\\fB\\-%c\\fR, ", option->letter);
    fputs("\\fB\\-\\-", out);
    put_text(out, option->name);
    if (option->value_name) {
        fputs(" \\fI", out);
        put_text(out, option->value_name);
    }
    fputs("\\fR\n", out);
    put_text(out, option->help);
    fputc('\n', out);
    const char *const *choices = option_choices(option), *const *unnamed = choices;
    while (unnamed && *unnamed && strstr(option->help, *unnamed))
        unnamed++;
    for (size_t i = 0; unnamed && *unnamed && choices[i]; i++) {
        fputs(i ? "" : ".br\nOne of: ", out);
        put_text(out, choices[i]);
        fputs(choices[i + 1] ? ", " : "\n", out);
    }
}

void manual_put_page(FILE *out, const struct command *command)
{
    fputs(".TH SPUR\\-", out);
    for (const char *letter = command->name; *letter; letter++)
        fputc(toupper(*letter), out);
    fprintf(out, " 1 \"\" \"Spur " SPUR_VERSION "\"\n.nh\n.ad l\n.SH NAME\nspur\\-%s \\- %s\n",
            command->name, command->summary);
    fprintf(out, ".SH SYNOPSIS\n.B spur %s\n", command->name);
    put_text(out, command->usage);
    fputs("\n.SH DESCRIPTION\n", out);
    put_text(out, command->description);
    fputs(command->options[0] ? "\n.SH OPTIONS\n" : "\n", out);
    EACH_OPTION (option, command)
        if (option->help)
            put_option(out, option);
    fputs(".SH EXAMPLE\n.EX\n", out);
    put_text(out, command->example);
    fprintf(out, "\n.EE\n.SH SEE ALSO\n.BR spur (1),\nand\n.I %s.md\namong Spur's documents.\n",
            command->page);
}
