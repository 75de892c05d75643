/* Shows how far long work has come, and lets a signal stop it cleanly. */
#ifndef SPUR_CLI_PROGRESS_H
#define SPUR_CLI_PROGRESS_H

#include "query/watch.h"

/*
 * From here on SIGINT, SIGTERM and SIGHUP only stop the watch; a second one ends the command at
 * once. If standard error is a terminal, a bar appears there after half a second.
 */
struct watch *progress_start(void);

bool progress_is_stopped(void);

/* Takes the bar away for good. Call it before writing results. */
void progress_end(void);

/* Takes the bar away until its next turn. Hold the lock of stderr, and write a line before letting
 * go. */
void progress_clear(void);

/* If a signal stopped the work, says so and dies of that signal. */
void progress_pass_on_signal(void);

#endif
