/* Completion for zsh. */
#include "manual/manual.h"

/* For a description within single quotes, where _arguments gives brackets and colons a meaning. */
static void put_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fprintf(out, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void put_option(FILE *out, const struct option *option, bool is_short)
{
    if (is_short)
        fprintf(out, "        '*-%c%s[", option->letter, option->value_name ? "+" : "");
    else
        fprintf(out, "        '*--%s%s[", option->name, option->value_name ? "=" : "");
    put_text(out, option->help);
    fputc(']', out);
    if (option->value_name)
        fprintf(out, ":%s:", option->value_name);
    if (option_choices(option)) {
        fputc('(', out);
        put_choices(out, option);
        fputc(')', out);
    } else if (option->value_name) {
        fputs(option_takes_path(option) ? "_files" : " ", out);
    }
    fputs("' \\\n", out);
}

void manual_put_zsh(FILE *out)
{
    fputs("#compdef spur\n\nlocal -a subcommands=(\n", out);
    EACH_COMMAND (command) {
        fprintf(out, "    '%s:", command->name);
        put_text(out, command->summary);
        fputs("'\n", out);
    }
    fputs(")\nlocal subcommand=cat\n"
          "if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then\n"
          "    _describe command subcommands\n"
          "    _files\n"
          "    return 0\n"
          "elif (( CURRENT > 2 && ${subcommands[(I)${(b)words[2]}:*]} )); then\n"
          "    subcommand=$words[2]\n"
          "    shift words\n"
          "    (( CURRENT-- ))\n"
          "fi\n"
          "local dashes=${words[(i)--]}\n"
          "if [[ $subcommand == record ]] && (( dashes < CURRENT )); then\n"
          "    shift $dashes words\n"
          "    (( CURRENT -= dashes ))\n"
          "    _normal\n"
          "    return\n"
          "fi\n\ncase $subcommand in\n",
          out);
    EACH_COMMAND (command) {
        fprintf(out, "%s)\n    _arguments -S '--help[show the options]' \\\n", command->name);
        EACH_OPTION (option, command) {
            if (option->help)
                put_option(out, option, false);
            if (option->help && option->letter)
                put_option(out, option, true);
        }
        fputs("        '*:path:_files' ;;\n", out);
    }
    fputs("esac\n", out);
}
