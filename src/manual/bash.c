/* Completion for bash. It needs nothing from the package bash-completion. */
#include "manual/manual.h"

static const char head[] =
    "# Completion of spur, for bash.\n"
    "_spur() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}\n"
    "    local command=cat commands options i\n"
    "    COMPREPLY=()\n"
    "    # Bash splits --option=value into three words.\n"
    "    if [[ $word == = ]]; then\n"
    "        word=\n"
    "    elif [[ $before == = ]]; then\n"
    "        before=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    fi\n"
    "    commands='";

static const char middle[] =
    "'\n"
    "    [[ $COMP_CWORD -gt 1 && \" $commands \" == *\" ${COMP_WORDS[1]} \"* ]] &&\n"
    "        command=${COMP_WORDS[1]}\n"
    "    if [[ $command == record && $before == -- && $word != */* ]]; then\n"
    "        mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
    "        return\n"
    "    fi\n"
    "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
    "        [[ ${COMP_WORDS[i]} == -- ]] && return\n"
    "    done\n"
    "    case \"$command $before\" in\n";

static const char tail[] =
    "    esac\n"
    "    if [[ $word == -* ]]; then\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"$options --help\" -- \"$word\")\n"
    "    elif [[ $COMP_CWORD == 1 ]]; then\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"$commands\" -- \"$word\")\n"
    "    fi\n"
    "}\n"
    "complete -o default -F _spur spur\n";

static void put_value(FILE *out, const struct command *command, const struct option *option)
{
    fprintf(out, "    '%s --%s'", command->name, option->name);
    if (option->letter)
        fprintf(out, " | '%s -%c'", command->name, option->letter);
    fputs(") ", out);
    if (option_choices(option)) {
        fputs("mapfile -t COMPREPLY < <(compgen -W '", out);
        put_choices(out, option);
        fputs("' -- \"$word\"); ", out);
    }
    fprintf(out, "%sreturn ;;\n", option_takes_path(option) ? "" : "compopt +o default; ");
}

void manual_put_bash(FILE *out)
{
    fputs(head, out);
    EACH_COMMAND (command)
        fprintf(out, " %s", command->name);
    fputs(middle, out);
    EACH_COMMAND (command)
        EACH_OPTION (option, command)
            if (option->value_name && option->help)
                put_value(out, command, option);
    fputs("    esac\n    case $command in\n", out);
    EACH_COMMAND (command) {
        fprintf(out, "    %s) options='", command->name);
        EACH_OPTION (option, command)
            if (option->help)
                fprintf(out, " --%s", option->name);
        fputs("' ;;\n", out);
    }
    fputs(tail, out);
}
