/*
 * Starting, inspecting and steering a recording, as "spur record --pid", "sessions", "enable",
 * "disable", "snapshot" and "stop" do. Link with spur-tracer.
 *
 *     struct spur_session *session = spur_session_open("trace");
 *     if (session && spur_session_disable(session, "net:*", SPUR_DEBUG) != 0)
 *         puts(spur_session_message(session));
 *     spur_session_close(session);
 *
 * A function that returns an int gives 0, or -1 with errno: ESRCH if the recorder is gone. Use a
 * handle from one thread at a time, and not in signal handlers. Any number of handles and processes
 * may steer one recording. Only its owner and root can open it.
 */
#ifndef SPUR_CONTROL_H
#define SPUR_CONTROL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct spur_session;

/* Zero means the default. */
struct spur_session_options {
    size_t size;           /* sizeof (struct spur_session_options) */
    const char *directory; /* for the trace; required */
    /* More options of "spur record", such as "--flight" or "--where=size > 9", and then NULL. */
    const char *const *arguments;
    const char *program; /* the spur command; by default it is looked for in PATH */
    int32_t pid;         /* by default the caller's */
    int32_t reserved;    /* 0. It fills the padding, so that a later member changes the size */
};

/* The library owns these two, and may add members at their ends. */

struct spur_buffer_status {
    uint32_t stream;   /* the N of the file stream_N */
    int32_t pid;       /* of the last to write to it */
    int32_t cpu;       /* -1 for a thread's buffer */
    const char *group; /* its patterns; empty for the default group */
    const char *mode;  /* "discard", "blocking" or "flight" */
    uint64_t size_bytes;
    /* Counts of events. Those written, less those read and overwritten, are still in the buffer. */
    uint64_t written;
    uint64_t read;
    uint64_t overwritten;
    uint64_t lost; /* they found no room in the buffer or, once read, on the disk */
};

struct spur_session_status {
    const char *id;
    const char *directory;
    const char *command;
    int32_t command_pid;
    int32_t recorder_pid;         /* 0 if it was killed: "spur recover" saves what it left */
    uint64_t lost_without_buffer; /* events for which no buffer could be made */
    size_t buffer_count;
    const struct spur_buffer_status *const *buffers;
};

#pragma GCC visibility push(default)

/*
 * Calls visit for each session that the caller may open, also if its recorder was killed. The
 * handle lasts until visit returns, which must not close it.
 */
int spur_session_each(void (*visit)(struct spur_session *session, void *context), void *context);

/*
 * The name is the recording's directory, or the start of its ID. NULL stands for the only one that
 * is running. Returns a handle for the caller to close, or NULL with errno: ENOENT if there is no
 * such session, and ENOTUNIQ if there are several.
 */
struct spur_session *spur_session_open(const char *name);

/*
 * Attaches to a process, and returns once its events are being recorded. The recorder is the spur
 * command, in a process that is no child of the caller. It runs until it is stopped, or that
 * process and its children have ended. The options need last only for the call.
 *
 * Returns a handle for the caller to close. Or it returns NULL with errno, and one line of reason
 * in the message, which may be NULL if its size is 0: EINVAL for a wrong structure, EPERM in a
 * set-user-ID program, EIO if the command cannot be run or refuses, and ENOENT if the recording has
 * ended already.
 */
struct spur_session *spur_session_start(const struct spur_session_options *options, char *message,
                                        size_t message_bytes);

/* Accepts NULL. The recording goes on. */
void spur_session_close(struct spur_session *session);

/* The result lasts until the next call, or the handle's closing. NULL without memory. */
const struct spur_session_status *spur_session_status(struct spur_session *session);

/*
 * Turns on the events that match a glob and have that level or a more severe one, or turns off
 * those that have it or a less severe one. Levels are syslog's, as in <spur/tracer.h>. The change
 * holds for every event that begins after the call, and for modules that are loaded later.
 */
int spur_session_enable(struct spur_session *session, const char *pattern, int level);
int spur_session_disable(struct spur_session *session, const char *pattern, int level);

/* Replaces the filter, which is an expression as for --where. */
int spur_session_filter(struct spur_session *session, const char *expression);

/* Returns when the snapshot is written. The message is then its path. */
int spur_session_snapshot(struct spur_session *session);

/*
 * Returns when the trace is complete. The traced programs run on. For the handle that started the
 * recording, the message is then the recorder's report: faults, warnings, events and losses.
 */
int spur_session_stop(struct spur_session *session);

/*
 * One line about the latest of those five calls: why it failed, a warning, or else "". It lasts
 * until the next of them, or the handle's closing.
 */
const char *spur_session_message(const struct spur_session *session);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
