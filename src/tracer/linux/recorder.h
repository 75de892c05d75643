/*
 * The recorder: it creates a session, copies its rings into a trace directory and answers requests.
 * It runs in "spur record", or in a process that the tracer forks for SPUR_OUTPUT.
 */
#ifndef SPUR_TRACER_LINUX_RECORDER_H
#define SPUR_TRACER_LINUX_RECORDER_H

#include "tracer/linux/transcript.h"

/* The tracer cannot read expressions, so the command lends it this. */
struct condition_compiler {
    /* Returns what belongs in the class entry's `conditions`. */
    uint32_t (*compile)(struct condition_compiler *compiler, const struct session *session,
                        const struct class_description *class);
    /* On failure it keeps the old filter, and says why. */
    bool (*set_filter)(struct condition_compiler *compiler, const struct settings *settings,
                       const char *text, char reason[SESSION_LINE_BYTES]);
};

struct feeder;

enum {
    RECORDER_PATIENCE_S = 3
};

struct recorder_options {
    const char *directory;      /* or a URL; must last as long as the recorder */
    struct link_extras *extras; /* or NULL */
    bool is_live;
    struct settings settings;
    struct rules rules;
    uint64_t most_disk_bytes;            /* or 0 */
    struct condition_compiler *compiler; /* or NULL */
    bool has_conditions;
    struct class_namer *namer; /* or NULL */
    transcript_speaker *say;
    /* NULL, or called once the session has ended, while the trace can still be marked. */
    void (*before_finish)(void);
};

struct recorder_ring;

struct rounds {
    int64_t next_ns; /* 0 while they rest */
    int64_t news_ns; /* when one last found events */
    uint64_t event_count;
};

struct thread_watch {
    struct thread_table table;
    int64_t newcomer_ns; /* when the latest new thread was heard of */
    int64_t looked_ns;
    int64_t look_due_ns; /* or 0 */
    int64_t next_write_ns;
};

/* It must not move. */
struct recorder {
    struct recorder_options options;
    struct session session;
    int session_fd;
    struct transcript transcript; /* with the counts, and the first fault */
    struct recorder_ring *rings;
    uint8_t compiled[CLASS_TABLE_IDS / 8];
    uint32_t first_uncompiled;
    uint8_t named[CLASS_TABLE_IDS / 8];
    uint32_t first_unnamed;
    uint32_t answered;
    uint32_t snapshot_count;
    uint64_t snapshot_bytes;
    bool skipped_snapshot;
    struct link link; /* its url is NULL for a directory */
    bool is_live;
    struct rounds rounds;
    struct thread_watch threads;
    struct feeder *feeder; /* or NULL; set it before running */
    int64_t snapshot_ns;   /* when the latest was finished */
    _Atomic bool stop_wanted;
    _Atomic bool gives_up; /* on what a slow link has not yet taken */
};

/* On failure it sets the fault and errno (see spur_output_open), and leaves no file behind. */
bool spur_recorder_open(struct recorder *recorder, const struct recorder_options *options);

/* Call it in the process that will run the recorder, before that starts a thread: see guard.h. */
void spur_recorder_guard(const struct recorder *recorder);

/* For a command that was started after the recorder was opened, and before it runs. */
void spur_recorder_set_command_id(struct recorder *recorder, int32_t id);

/* Names the new classes, and compiles their conditions. */
void spur_recorder_compile(struct recorder *recorder);

/*
 * Records until it is stopped, completes the trace and removes the session's file. SIGXFSZ should
 * be blocked.
 */
void spur_recorder_run(struct recorder *recorder);

/* Lets those go on who wait for the recorder to end. Its exit does the same. */
void spur_recorder_resign(const struct recorder *recorder);

/* These three are safe from other threads, and the first in signal handlers too. */
void spur_recorder_stop(struct recorder *recorder);
bool spur_recorder_has_members(const struct recorder *recorder);
/*
 * Returns when no process is left in the session, and none may be about to join it. `may_join` is
 * NULL, or tells whether there are such processes; they get RECORDER_PATIENCE_S after the last
 * member. Returns whether it gave up on them.
 */
bool spur_recorder_await_members(const struct recorder *recorder, bool (*may_join)(void *context),
                                 void *context);

/* Whether the glob matches some class that the session has seen. */
bool spur_recorder_knows(const struct recorder *recorder, const char *pattern,
                         size_t pattern_bytes);

/* In place of running: removes all that spur_recorder_open() made. */
void spur_recorder_cancel(struct recorder *recorder);

/* In place of running: lets go of a recorder that a forked process has taken over. */
void spur_recorder_release(struct recorder *recorder);

/* For requests.c */

/* Answers a controller's request, if there is one. */
void spur_recorder_answer(struct recorder *recorder);

#endif
