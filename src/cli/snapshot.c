/* spur snapshot */
#include <stdio.h>

#include "cli/commands.h"
#include "cli/steering.h"

static int run(struct arguments *arguments)
{
    const char *name = NULL;
    while (arguments_next(arguments) != ARGUMENTS_END)
        steering_take_name(arguments, &name);
    struct spur_session *session = steering_open(name);
    bool is_done = spur_session_snapshot(session) == 0
                       ? puts(spur_session_message(session)) >= 0 && fflush(stdout) == 0
                       : steering_report(session, -1);
    spur_session_close(session);
    return is_done ? EXIT_OK : EXIT_FAULT;
}

const struct command snapshot_command = {
    .name = "snapshot",
    .summary = "Save what a flight recorder holds, and print where",
    .usage = "[SESSION]",
    .description = "Writes the buffers of a recording with --flight as a trace of their own, "
                   "DIR/snapshot-N. The program is not stopped, and the buffers are not emptied.",
    .page = "crashes",
    .example = "spur cat \"$(spur snapshot trace)\"",
    .run = run,
};
