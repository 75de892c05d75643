/* spur enable */
#include "cli/commands.h"
#include "cli/steering.h"

static const struct option options[] = {
    {STEERING_EVENT, "event", 0, "GLOB",
     "turn on events with such a name (default: all); may be repeated"},
    {STEERING_LEVEL, "level", 0, "LEVEL", "only those of this level or a more severe one",
     spur_level_names},
    {STEERING_WHERE, "where", 0, "EXPR",
     "replace the recording's filter; alone, it turns nothing on"},
    {0},
};

static int run(struct arguments *arguments)
{
    return steering_select(arguments, true);
}

const struct command enable_command = {
    .name = "enable",
    .summary = "Turn events on in a running recording",
    .usage = STEERING_USAGE,
    .description =
        "The change holds for every event that begins after the command has returned. SESSION is a "
        "recording's directory or the start of its ID, and may be left out if only one is running.",
    .page = "sessions",
    .example = "spur enable trace --event 'net:*' --level info",
    .options = {options},
    .run = run,
};
