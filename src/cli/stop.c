/* spur stop */
#include <errno.h>

#include "cli/commands.h"
#include "cli/steering.h"
#include "record/recovery.h"

static const struct option options[] = {
    {1, "force", 0, NULL, "if its recorder was killed, delete the buffers that it left"},
    {0},
};

static bool discard(struct spur_session *session)
{
    struct spur_error error;
    const struct spur_session_status *status = spur_session_status(session);
    if (status ? recovery_discard(status->id, &error) : fail_memory(&error))
        return true;
    complain("%s", error.message);
    return false;
}

static int run(struct arguments *arguments)
{
    const char *name = NULL;
    bool force = false;
    for (int id; (id = arguments_next(arguments)) != ARGUMENTS_END;) {
        if (id == ARGUMENT_OPERAND)
            steering_take_name(arguments, &name);
        else
            force = true;
    }
    struct spur_session *session = steering_open(name);
    int result = spur_session_stop(session);
    bool is_done = result != 0 && errno == ESRCH && force ? discard(session)
                                                          : steering_report(session, result);
    spur_session_close(session);
    return is_done ? EXIT_OK : EXIT_FAULT;
}

const struct command stop_command = {
    .name = "stop",
    .summary = "Complete a recording, and let its program run on",
    .usage = STEERING_USAGE,
    .description = "Returns when the trace is complete. SESSION is a recording's directory or the "
                   "start of its ID, and may be left out if only one is running.",
    .page = "sessions",
    .example = "spur stop trace",
    .options = {options},
    .run = run,
};
