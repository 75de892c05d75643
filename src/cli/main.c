/* Chooses the command. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cache.h"
#include "base/nearest.h"
#include "cli/commands.h"
#include "cli/help.h"

enum {
    SHORTEST_ABBREVIATION = 3,
    /* Two slips make one short word of any other. */
    SHORTEST_WITH_TWO_SLIPS = 7,
};

/* SIZE_MAX if the word is no near miss of the name. */
static size_t distance_from(const char *word, const char *name)
{
    char lower[32] = "";
    size_t size = strlen(word);
    if (size >= sizeof lower || strpbrk(word, "/.:"))
        return SIZE_MAX;
    for (size_t i = 0; i < size; i++)
        lower[i] = (char)tolower((unsigned char)word[i]);
    size_t distance = spelling_distance(lower, name);
    if (size >= SHORTEST_ABBREVIATION && strncmp(lower, name, size) == 0)
        return MIN(distance, SLIP_DISTANCE);
    size_t slips = MAX(size, strlen(name)) >= SHORTEST_WITH_TWO_SLIPS ? 2 : 1;
    return distance <= slips * SLIP_DISTANCE ? distance : SIZE_MAX;
}

/* Returns only if the word is no near miss of a command. */
static void refuse_near_miss(const char *word)
{
    char nearest[128] = "";
    size_t least = SIZE_MAX;
    const char *name = "help";
    for (const struct command *const *next = commands; name;
         name = *next ? (*next++)->name : NULL) {
        size_t distance = distance_from(word, name), used = distance < least ? 0 : strlen(nearest);
        if (distance <= least && distance != SIZE_MAX)
            snprintf(nearest + used, sizeof nearest - used, "%s\"%s\"", used ? " or " : "", name);
        least = MIN(least, distance);
    }
    if (least != SIZE_MAX)
        usage_error("there is no command \"%s\"; the nearest is %s", word, nearest);
}

/* Without a command, one that is mistyped or misplaced would pass for an input that is missing. */
static void refuse_lost_command(struct arguments arguments)
{
    bool is_first = true;
    for (int id; (id = arguments_next(&arguments)) != ARGUMENTS_END && !arguments.options_ended;) {
        struct stat status;
        const char *word = arguments.value;
        bool is_missing = id == ARGUMENT_OPERAND && lstat(word, &status) != 0 && errno == ENOENT;
        if (is_missing && command_named(word))
            usage_error("the command comes first, as in: spur %s %s", word,
                        command_named(word)->usage);
        if (is_missing && is_first)
            refuse_near_miss(word);
        is_first &= id != ARGUMENT_OPERAND;
    }
}

int main(int argc, char **argv)
{
    cache_sweep();
    if (argc < 2) {
        help_print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *first = argv[1];
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0) {
        const struct command *subject = argc > 2 ? command_named(argv[2]) : NULL;
        if (subject)
            return help_print_command(subject);
        if (argc > 2 && argv[2][0] != '-' && strcmp(argv[2], "help") != 0) {
            refuse_near_miss(argv[2]);
            usage_error("there is no command \"%s\"; see spur --help", argv[2]);
        }
        help_print_overview(stdout);
    } else if (strcmp(first, "--version") == 0) {
        puts("spur " SPUR_VERSION);
    } else {
        const struct command *named = command_named(first);
        struct arguments arguments = {.command = named ? named : &cat_command,
                                      .rest = argv + (named ? 2 : 1)};
        if (!named)
            refuse_lost_command(arguments);
        return arguments.command->run(&arguments);
    }
    return fflush(stdout) == 0 ? EXIT_OK : EXIT_FAULT;
}
