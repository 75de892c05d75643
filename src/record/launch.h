/* Runs a command under a recorder. attach.h is for one that is running already. */
#ifndef SPUR_RECORD_LAUNCH_H
#define SPUR_RECORD_LAUNCH_H

#include "base/error.h"
#include "record/descendants.h"
#include "record/follower.h"
#include "record/missed_programs.h"
#include "tracer/linux/recorder.h"

/* It takes over the process's signals and leaves threads, so make one, static, and then exit. */
struct launch {
    struct recorder recorder;
    /*
     * NULL, or called in the command's process just before the exec. That shares our memory, so it
     * may only make system calls. It fails with errno.
     */
    bool (*before_exec)(void);
    /* Called once the command runs. From then on the metadata only grows. */
    void (*on_start)(void);
    /* Called, on another thread, if traced processes are still there when the command ends. */
    void (*on_survivors)(void);
    struct follower *follower; /* which on_start may start */
    struct descendants descendants;
    struct missed_programs missed;
    pid_t command_id;
    _Atomic uint32_t command_ended;
    _Atomic bool interrupted;
    /* As a shell gives it: 128 plus a signal, 127 if not found, 126 if it could not be run. */
    _Atomic int status;
    /* The signal that killed the command, or 0. */
    _Atomic int fatal_signal;
};

/* Holds back the signals that would end us, until there is a command to pass them to. */
void launch_prepare(void);

/*
 * Needs an open recorder. Returns when the trace is complete: after the command and the processes
 * that it left (see spur_recorder_await_members), which get one second at most if there was a
 * signal. If the command cannot be started, it cancels the recorder and fails.
 */
bool launch_run(struct launch *launch, char *const *command, struct spur_error *error);

/* Returns the command's status. It may still be running, if the recording was told to stop. */
int launch_await_command(struct launch *launch);

/* With no command to pass them to, the signals that launch_prepare() held back stop the recorder.
 */
void launch_stop_on_signals(struct launch *launch);

#endif
