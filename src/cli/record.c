/* spur record */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "record/destination.h"
#include "record/launch.h"

enum {
    OPTION_OUTPUT = 1,
    OPTION_FORCE,
    OPTION_BLOCKING,
    OPTION_BUFFER_SIZE,
    OPTION_TO,
};

static const struct option options[] = {
    {OPTION_OUTPUT, "output", 'o', "DIR",
     "where the trace goes (default: trace-COMMAND-DATE-TIME)"},
    {OPTION_FORCE, "force", 0, NULL, "replace a trace that is already there"},
    {OPTION_BLOCKING, "blocking", 0, NULL, "make the program wait rather than lose events"},
    {OPTION_BUFFER_SIZE, "buffer-size", 0, "SIZE",
     "most memory for each process and CPU, 8K to 1G (default: 16M)"},
    {OPTION_TO, "to", 0, "FORMAT", "ctf1 (the default) or ctf2"},
    {0},
};

struct request {
    struct recorder_options recorder;
    bool force;
    char **command;
};

static size_t parse_buffer_size(const char *text)
{
    static const char units[] = "KMG";
    char *end;
    uint64_t size = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, *end & ~' ') : NULL;
    if (unit && *unit && size <= RECORDER_LARGEST_BUFFER_BYTES) {
        size <<= 10 * (unit - units + 1);
        end++;
    }
    if (*end || size < RECORDER_SMALLEST_BUFFER_BYTES || size > RECORDER_LARGEST_BUFFER_BYTES)
        usage_error("--buffer-size takes a size from 8K to 1G, not \"%s\"", text);
    return size;
}

static const char *parse_output(const char *path)
{
    static const char *const babeltrace_formats[] = {"text", "ctf", "dummy", "ctf-metadata"};
    for (size_t i = 0; i < COUNT_OF(babeltrace_formats); i++)
        if (strcmp(path, babeltrace_formats[i]) == 0)
            usage_error("-o takes a directory, not a format; use --to, or write ./%s", path);
    if (!*path || strcmp(path, "-") == 0)
        usage_error("-o takes a directory, not \"%s\"", path);
    return path;
}

static struct request parse(struct arguments *arguments)
{
    static const char *const formats[] = {"ctf1", "ctf2", NULL};
    struct request request = {.recorder = {.dialect = &spur_metadata_ctf1,
                                           .buffer_bytes = RECORDER_DEFAULT_BUFFER_BYTES}};
    while (!request.command) {
        switch (arguments_next(arguments)) {
        case OPTION_OUTPUT:
            request.recorder.directory = parse_output(arguments->value);
            break;
        case OPTION_FORCE:
            request.force = true;
            break;
        case OPTION_BLOCKING:
            request.recorder.blocking = true;
            break;
        case OPTION_BUFFER_SIZE:
            request.recorder.buffer_bytes = parse_buffer_size(arguments->value);
            break;
        case OPTION_TO:
            request.recorder.dialect =
                arguments_choice(arguments, formats) ? &spur_metadata_ctf2 : &spur_metadata_ctf1;
            break;
        case ARGUMENT_OPERAND:
            request.command = arguments->rest - 1;
            break;
        default:
            usage_error("record needs a command to run, as in: spur record -- ./app");
        }
    }
    return request;
}

static void announce_survivors(void)
{
    complain(
        "the command has ended; recording the processes that it left, until they end or Ctrl-C");
}

static int run(struct arguments *arguments)
{
    static struct launch launch = {.on_survivors = announce_survivors};
    static char default_directory[NAME_MAX + 1];
    struct recorder *recorder = &launch.recorder;
    struct request request = parse(arguments);
    if (!request.recorder.directory) {
        destination_choose(default_directory, request.command[0]);
        request.recorder.directory = default_directory;
    }

    struct spur_error error;
    launch_prepare();
    if (request.force && !destination_clear(request.recorder.directory, &error)) {
        complain("%s", error.message);
        return EXIT_FAULT;
    }
    if (!spur_recorder_open(recorder, &request.recorder)) {
        complain("%s%s", recorder->fault, errno == ENOTEMPTY ? "; --force replaces a trace" : "");
        return EXIT_FAULT;
    }
    if (!launch_run(&launch, request.command, &error)) {
        complain("%s", error.message);
        return launch.status;
    }

    if (!recorder->classes_copied_bytes && !recorder->fault[0])
        complain("%s declared no events; is it built with <spur/tracer.h>?", request.command[0]);
    if (recorder->lost_count && !recorder->fault[0] && !request.recorder.blocking)
        complain("events were lost; a larger --buffer-size, or --blocking, may keep them");
    spur_recorder_summarize(recorder, complain);
    return launch.status == EXIT_OK && recorder->fault[0] ? EXIT_FAULT : launch.status;
}

const struct command record_command = {
    .name = "record",
    .summary = "Run a program and record its events",
    .usage = "[OPTION]... -- COMMAND [ARGUMENT]...",
    .example = "spur record -o trace -- ./app",
    .options = {options},
    .run = run,
};
