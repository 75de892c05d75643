/* Commands, their options, and the parser. Help, manual pages and completion share the tables. */
#ifndef SPUR_CLI_ARGUMENTS_H
#define SPUR_CLI_ARGUMENTS_H

#include "base/compiler.h"

enum exit_status {
    EXIT_OK = 0,
    EXIT_FAULT = 1, /* damaged, invalid or unreadable input, or failed output */
    EXIT_USAGE = 2,
    EXIT_BROKEN_RULE = 3,
};

/* A table of these ends with a zeroed one. */
struct option {
    int id; /* above 0 */
    const char *name;
    char letter;            /* or 0 */
    const char *value_name; /* NULL for a flag */
    const char *help;       /* NULL hides the option */
    /* If the value is one of a few words: those and then NULL, or what a format must be good for.
     */
    const char *const *choices;
    unsigned format_uses;
};

struct arguments;

struct command {
    const char *name;
    const char *summary;
    const char *usage; /* what follows the name */
    const char *description;
    const char *page; /* under docs/, without the extension */
    const char *example;
    const struct option *options[6]; /* up to five tables */
    int (*run)(struct arguments *arguments);
};

struct arguments {
    const struct command *command;
    char **rest; /* what is not parsed yet; ends with NULL */
    bool options_ended;
    const struct option *option; /* the latest one */
    const char *value;           /* its value, or the latest operand */
};

enum {
    ARGUMENTS_END = 0,
    ARGUMENT_OPERAND = -1,
};

/*
 * Returns the next option's id, ARGUMENT_OPERAND or ARGUMENTS_END. It answers --help and wrong
 * usage itself, and exits. Long options cannot be abbreviated.
 */
int arguments_next(struct arguments *arguments);

/* The latest option's value as a whole number within bounds; else a usage error. */
int64_t arguments_integer(const struct arguments *arguments, int64_t lowest, int64_t highest);

/* The words that an option takes, and then NULL; NULL if it takes others. Until the next call. */
const char *const *option_choices(const struct option *option);

/* The position of the latest option's value among its choices; else a usage error. */
int arguments_choice(const struct arguments *arguments);

/* The latest option's value as a path to write. Babeltrace's values for -o are a usage error. */
const char *arguments_output_path(const struct arguments *arguments);

/* Prints one line, "spur: ...", on standard error, with control characters escaped. */
void complain(const char *format, ...) PRINTF_LIKE(1, 2);

/* Complains and exits with EXIT_USAGE. */
_Noreturn void usage_error(const char *format, ...) PRINTF_LIKE(1, 2);

/* On false, complains that memory ran out and exits with EXIT_FAULT. */
void require_memory(bool succeeded);

#endif
