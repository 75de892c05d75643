/*
 * The recorder: it creates a session and copies its rings into a trace directory. It runs in
 * "spur record", or in a process that the tracer forks for SPUR_OUTPUT. It prints nothing itself.
 */
#ifndef SPUR_TRACER_LINUX_RECORDER_H
#define SPUR_TRACER_LINUX_RECORDER_H

#include "tracer/linux/output.h"
#include "tracer/linux/session.h"

enum {
    RECORDER_SMALLEST_BUFFER_BYTES = 8 << 10,
    RECORDER_DEFAULT_BUFFER_BYTES = 16 << 20,
    RECORDER_LARGEST_BUFFER_BYTES = 1 << 30,
    RECORDER_LINE_BYTES = 1024,
};

struct recorder_options {
    const char *directory; /* must last as long as the recorder */
    const struct metadata_dialect *dialect;
    size_t buffer_bytes; /* of each ring */
    bool blocking;
};

struct recorder_stream;

struct recorder {
    struct recorder_options options;
    struct session session;
    int session_fd;
    struct output output;
    struct trace_identity identity;
    struct recorder_stream *streams;
    uint32_t classes_copied_bytes;
    uint64_t start_ns;
    _Atomic bool stop_wanted;

    uint64_t event_count;
    uint64_t lost_count;
    char fault[RECORDER_LINE_BYTES]; /* the first thing that went wrong, or empty */
};

/* On failure it sets fault and errno (see spur_output_open), and leaves no file behind. */
bool spur_recorder_open(struct recorder *recorder, const struct recorder_options *options);

/*
 * Records until it is stopped, completes the trace and removes the session's file. It goes on
 * after a fault, and counts what it cannot write as lost. SIGXFSZ should be blocked.
 */
void spur_recorder_run(struct recorder *recorder);

/* These three are safe from other threads, and the first in signal handlers too. */
void spur_recorder_stop(struct recorder *recorder);
bool spur_recorder_has_members(const struct recorder *recorder);
/* Returns when no process is left in the session. None can join it afterwards. */
void spur_recorder_await_members(const struct recorder *recorder);

/* Says what went wrong, if anything, and then the closing line of events, losses and size. */
void spur_recorder_summarize(const struct recorder *recorder,
                             void (*say)(const char *format, ...) SPUR_PRINTF(1, 2));

/* In place of running: removes all that spur_recorder_open() made. */
void spur_recorder_cancel(struct recorder *recorder);

/* In place of running: lets go of a recorder that a forked process has taken over. */
void spur_recorder_release(struct recorder *recorder);

#endif
