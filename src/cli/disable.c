/* spur disable */
#include "cli/commands.h"
#include "cli/steering.h"

static const struct option options[] = {
    {STEERING_EVENT, "event", 0, "GLOB",
     "turn off events with such a name (default: all); may be repeated"},
    {STEERING_LEVEL, "level", 0, "LEVEL", "only those of this level or a less severe one",
     spur_level_names},
    {0},
};

static int run(struct arguments *arguments)
{
    return steering_select(arguments, false);
}

const struct command disable_command = {
    .name = "disable",
    .summary = "Turn events off in a running recording",
    .usage = STEERING_USAGE,
    .description = "With no options it turns all events off. SESSION is a recording's directory or "
                   "the start of its ID, and may be left out if only one is running.",
    .page = "sessions",
    .example = "spur disable trace --level debug",
    .options = {options},
    .run = run,
};
