#include "cli/arguments.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cli/help.h"
#include "formats/formats.h"

static PRINTF_LIKE(1, 0) void complain_with(const char *format, va_list values)
{
    struct spur_error line;
    error_vset(&line, 0, format, values);
    fprintf(stderr, "spur: %s\n", line.message);
}

void complain(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    complain_with(format, values);
    va_end(values);
}

void usage_error(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    complain_with(format, values);
    va_end(values);
    exit(EXIT_USAGE);
}

void require_memory(bool succeeded)
{
    if (!succeeded) {
        complain("out of memory");
        exit(EXIT_FAULT);
    }
}

/* Finds "--name", "--name=value", "-x" or "-xvalue". Sets *value if the word holds one. */
static const struct option *find_option(const struct command *command, const char *word,
                                        const char **value)
{
    bool is_long = word[1] == '-';
    size_t name_size = strcspn(word + 2, "=");
    if (is_long)
        *value = word[2 + name_size] ? word + 3 + name_size : NULL;
    else
        *value = word[2] ? word + 2 : NULL;
    for (const struct option *const *table = command->options; *table; table++)
        for (const struct option *option = *table; option->id; option++)
            if (is_long ? strlen(option->name) == name_size &&
                              memcmp(option->name, word + 2, name_size) == 0
                        : option->letter == word[1])
                return option;
    return NULL;
}

int arguments_next(struct arguments *arguments)
{
    const char *word = *arguments->rest;
    if (!word)
        return ARGUMENTS_END;
    arguments->rest++;
    if (arguments->options_ended || word[0] != '-' || !word[1]) {
        arguments->value = word;
        return ARGUMENT_OPERAND;
    }
    if (strcmp(word, "--") == 0) {
        arguments->options_ended = true;
        return arguments_next(arguments);
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        exit(help_print_command(arguments->command));

    const struct option *option = find_option(arguments->command, word, &arguments->value);
    if (!option)
        usage_error("unknown option %s; see spur %s --help", word, arguments->command->name);
    if (!option->value_name && arguments->value)
        usage_error("--%s takes no value", option->name);
    if (option->value_name && !arguments->value) {
        if (!*arguments->rest)
            usage_error("--%s needs a value: %s", option->name, option->value_name);
        arguments->value = *arguments->rest++;
    }
    arguments->option = option;
    return option->id;
}

int64_t arguments_integer(const struct arguments *arguments, int64_t lowest, int64_t highest)
{
    char *end;
    errno = 0;
    int64_t number = strtoll(arguments->value, &end, 10);
    if (errno || end == arguments->value || *end || number < lowest || number > highest)
        usage_error("--%s takes a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"",
                    arguments->option->name, lowest, highest, arguments->value);
    return number;
}

const char *const *option_choices(const struct option *option)
{
    static const char *names[MOST_FORMATS + 1];
    if (!option->format_uses)
        return option->choices;
    size_t count = 0;
    for (const struct format *format = formats; format->name; format++)
        if (format_uses(format) & option->format_uses)
            names[count++] = format->name;
    names[count] = NULL;
    return names;
}

int arguments_choice(const struct arguments *arguments)
{
    const char *const *choices = option_choices(arguments->option);
    char list[256] = "";
    for (int i = 0; choices[i]; i++) {
        if (strcmp(choices[i], arguments->value) == 0)
            return i;
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s",
                 i == 0           ? ""
                 : choices[i + 1] ? ", "
                                  : " or ",
                 choices[i]);
    }
    usage_error("--%s takes %s, not \"%s\"", arguments->option->name, list, arguments->value);
}

const char *arguments_output_path(const struct arguments *arguments)
{
    static const char *const hints[][2] = {
        {"text", "text is what spur cat prints"},
        {"ctf", "formats are chosen with --to"},
        {"dummy", "spur check reads without printing"},
        {"ctf-metadata", "spur info --print-metadata prints the metadata"},
    };
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (strcmp(arguments->value, hints[i][0]) == 0)
            usage_error("-o takes a path, not a format: %s; for a path of that name, write ./%s",
                        hints[i][1], hints[i][0]);
    return arguments->value;
}
