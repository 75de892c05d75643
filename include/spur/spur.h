/*
 * Reading and writing traces.
 *
 *     struct spur_error error;
 *     struct spur_reader *reader = spur_reader_open(&path, 1, NULL, &error);
 *     const struct spur_event *event;
 *     while (reader && spur_reader_next(reader, &event, &error) > 0)
 *         puts(spur_event_name(event));
 *     spur_reader_close(reader);
 *
 * Use a reader or a writer, and all that it hands out, from one thread at a time. Separate ones are
 * independent. No function here is safe in a signal handler, and none prints or exits. A pointer
 * argument must not be NULL unless that is stated, and is needed only for the call.
 */
#ifndef SPUR_SPUR_H
#define SPUR_SPUR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPUR_API __attribute__((visibility("default")))

/* Errors */

enum spur_error_code {
    SPUR_ENOMEM = -1,       /* out of memory */
    SPUR_EIO = -2,          /* the system refused to open, read or write something */
    SPUR_EINVALID = -3,     /* the input is damaged or breaks its format */
    SPUR_ELIMIT = -4,       /* the input is past a documented limit */
    SPUR_EUNSUPPORTED = -5, /* the input needs a feature that Spur lacks */
    SPUR_EUSAGE = -6,       /* a wrong argument */
    SPUR_ESTOPPED = -7,     /* the caller's should_stop said so */
};

/* Filled by a call that fails. Callers that do not want it may pass NULL. */
struct spur_error {
    int code;           /* an enum spur_error_code */
    char message[1020]; /* one line with the place and the cause, free of control characters */
};

/* Values */

/* Later releases may add kinds; pass over those that you do not know. */
enum spur_kind {
    SPUR_KIND_NULL,         /* absent */
    SPUR_KIND_BOOL,         /* as.u64 is 0 or 1 */
    SPUR_KIND_UNSIGNED,     /* as.u64; also enumerations, bit arrays and bit maps */
    SPUR_KIND_SIGNED,       /* as.i64; also enumerations */
    SPUR_KIND_FLOAT,        /* as.f64 */
    SPUR_KIND_STRING,       /* count bytes at as.text, meant as UTF-8; NOT terminated */
    SPUR_KIND_BLOB,         /* count bytes at as.bytes */
    SPUR_KIND_WIDE_INTEGER, /* count bytes at as.bytes: two's complement, lowest byte first */
    SPUR_KIND_STRUCT,       /* count named values at as.items */
    SPUR_KIND_ARRAY,        /* count values at as.items */
    SPUR_KIND_VARIANT,      /* as.items[0] is the chosen value, and count is 1 */
};

struct spur_type;

/* A value is plain data, so that a walk over fields needs no calls. The library owns it. */
struct spur_value {
    uint32_t kind; /* an enum spur_kind */
    uint32_t count;
    const struct spur_type *type; /* for the library */
    union {
        uint64_t u64;
        int64_t i64;
        double f64;
        const char *text;
        const uint8_t *bytes;
        const struct spur_value *items;
    } as;
};

/* These four take NULL for the value, and then return NULL. Their results last as long as it. */

/* Returns a structure's first member of that name. NULL if it has none, or is no structure. */
SPUR_API const struct spur_value *spur_value_get(const struct spur_value *value, const char *name);

/* Returns a member or element by position. NULL past the end, or for a scalar. */
SPUR_API const struct spur_value *spur_value_at(const struct spur_value *value, size_t index);

/* Returns the name of a structure's member or, at index 0, of a variant's option; or NULL. */
SPUR_API const char *spur_value_name(const struct spur_value *value, size_t index);

/* Returns the index-th label that an enumeration or bit map has for this value, or NULL. */
SPUR_API const char *spur_value_label(const struct spur_value *value, size_t index);

/* Whether it is an enumeration or a bit map, even if it has no label for this value. */
SPUR_API int spur_value_is_labelled(const struct spur_value *value);

/* Events. Every pointer from an event lasts until its reader is next advanced, moved or closed. */

struct spur_event;

/* The time of something that has no clock. */
#define SPUR_NO_TIME INT64_MIN

/* Nanoseconds from the clock's origin (the Unix epoch where known), or SPUR_NO_TIME. */
SPUR_API int64_t spur_event_time(const struct spur_event *event);

/* The value of its clock. */
SPUR_API uint64_t spur_event_ticks(const struct spur_event *event);

/* Events of one reader that share a number other than 0 share their name, their level, their trace
 * and the names of their fields. The numbers are small. */
SPUR_API size_t spur_event_class_number(const struct spur_event *event);

/* Never NULL; an event with no name gives "". */
SPUR_API const char *spur_event_name(const struct spur_event *event);

/* The syslog severity, 0 to 7, or -1 where unknown. */
SPUR_API int spur_event_level(const struct spur_event *event);

/* Two names that together tell the event's stream from every other of the reader. */
SPUR_API const char *spur_event_trace(const struct spur_event *event);
SPUR_API const char *spur_event_stream(const struct spur_event *event);

/*
 * The payload, and the packet, stream and event contexts joined in that order, each as a structure.
 * An event is decoded when one of them is first asked for. If that fails, for want of memory or at
 * a limit, the structure is empty and the failure counts as a SPUR_NOTICE_ERROR.
 */
SPUR_API const struct spur_value *spur_event_fields(const struct spur_event *event);
SPUR_API const struct spur_value *spur_event_context(const struct spur_event *event);

enum spur_scope {
    SPUR_SCOPE_PACKET,
    SPUR_SCOPE_COMMON,
    SPUR_SCOPE_SPECIFIC,
    SPUR_SCOPE_PAYLOAD,
};

/* One of those three contexts, or the payload. NULL if the event's class does not have it. */
SPUR_API const struct spur_value *spur_event_scope(const struct spur_event *event,
                                                   enum spur_scope scope);

/* Returns the payload field of that name, else the context field, else NULL. */
SPUR_API const struct spur_value *spur_event_get(const struct spur_event *event, const char *name);

/*
 * The duration, as unsigned nanoseconds; NULL for an event that has none. A span that was recorded
 * as two events has one if the reader folds spans.
 */
SPUR_API const struct spur_value *spur_event_duration(const struct spur_event *event);

/* The format string filled in, as a string; NULL for an event that has none. */
SPUR_API const struct spur_value *spur_event_message(const struct spur_event *event);

enum spur_owner {
    SPUR_OWNER_PROCESS,
    SPUR_OWNER_THREAD,
    SPUR_OWNER_CPU,
};

/* Gives the number, whatever the tracer calls it, and returns 1; or 0 if it is not known. */
SPUR_API int spur_event_owner(const struct spur_event *event, enum spur_owner owner,
                              int64_t *number);

/* Later releases may add members at the end. */
struct spur_thread {
    int64_t number;
    int64_t process;  /* or -1 where unknown */
    const char *name; /* or NULL */
    const char *trace;
};

/* Needs SPUR_READER_THREADS. NULL where the thread is not known. The name is the one it had then.
 */
SPUR_API const struct spur_thread *spur_event_thread(const struct spur_event *event);

/* Notices: what a reader has to say besides events, each at its place among them. */

enum spur_notice_kind {
    SPUR_NOTICE_WARNING,      /* an oddity that cost nothing */
    SPUR_NOTICE_ERROR,        /* input that could not be read; reading goes on after it */
    SPUR_NOTICE_LOST_EVENTS,  /* the tracer dropped events */
    SPUR_NOTICE_LOST_PACKETS, /* whole packets are missing */
};

/* Later releases may add members at the end. */
struct spur_notice {
    int kind;            /* an enum spur_notice_kind */
    const char *message; /* one line with the place and the cause */
    uint64_t count;      /* how many were lost; 0 if unknown */
    int64_t begin_ns;    /* when they were lost; SPUR_NO_TIME if unknown */
    int64_t end_ns;
};

/* Readers */

struct spur_reader;

enum spur_reader_flag {
    SPUR_READER_SPANS = 1,   /* fold the trace's own spans, also beside those of any pairs */
    SPUR_READER_THREADS = 2, /* for spur_event_thread() */
    SPUR_READER_OWNERS = 4,  /* for spur_event_owner(), where only a kernel's events tell it */
    SPUR_READER_STRICT = 8,  /* end at the first damage */
    SPUR_READER_UTC = 16,    /* for times that name no zone */
    SPUR_READER_INTERSECTION = 32, /* keep the time that all of a trace's streams cover */
    SPUR_READER_NO_CACHE = 64,
};

enum {
    SPUR_MOST_KEYS = 4
};

/* Makes spans of any two events, as --pair does. All but the two globs may be zero. */
struct spur_pair {
    const char *begin;
    const char *end;
    const char *keys[SPUR_MOST_KEYS]; /* expressions */
    const char *end_keys[SPUR_MOST_KEYS];
    uint64_t fan_out;
};

/* Set size to sizeof(struct spur_reader_options). Zero is the default for every other member. */
struct spur_reader_options {
    size_t size;
    /* Called from inside the reader's and its events' functions, on their thread, so it must call
     * none of them. The notice lasts for the call, and `user` must last as long as the reader. */
    void (*on_notice)(const struct spur_notice *notice, void *user);
    void *user;
    /* One for each path: nanoseconds to add to its times. */
    const int64_t *shifts_ns;
    /* A CTF metadata file. With it, the paths are bare data streams or directories of them. */
    const char *metadata_path;
    /* At most this many threads, the caller's included. Default: one a CPU, up to 16. */
    uint64_t threads;
    /* A file of 32 raw bytes: the key of encrypted CTF packets. */
    const char *key_path;
    /* If not 0: undo the wraps of a 32-bit counter in a 64-bit field, and swaps by interrupts. */
    uint64_t fix_clocks;
    /* If not 0: give the events of packets whose checksums fail. Each is still an error. */
    uint64_t keep_damaged;
    /* The first and the last time to give, written as for --begin and --end. */
    const char *begin;
    const char *end;
    /* Globs. Only events with such a name are given. */
    const char *const *names;
    size_t name_count;
    /* An expression, as for --where. Only events for which it holds are given. */
    const char *where;
    const struct spur_pair *pairs;
    size_t pair_count;
    uint64_t flags; /* enum spur_reader_flag */
    /* Called like on_notice, every few milliseconds of a long call. Unless it returns 0, that call
     * fails with SPUR_ESTOPPED. After spur_reader_next() has failed so, it can go on. */
    int (*should_stop)(void *user);
    /* As --shard, --limit and --from. */
    uint32_t shard_index;
    uint32_t shard_count;
    uint64_t limit;
    const char *format;
    /* Rules of state for `where`, one a line, in place of the built-in ones. */
    const char *rules;
};

/*
 * Opens the traces at or below the paths, to be read merged by time. options may be NULL. Returns
 * NULL if no trace could be opened; one that fails among others gives a SPUR_NOTICE_ERROR.
 * A reader may own threads, so a child process must not use one that was opened before fork().
 */
SPUR_API struct spur_reader *spur_reader_open(const char *const *paths, size_t path_count,
                                              const struct spur_reader_options *options,
                                              struct spur_error *error);

/*
 * Reads the next event and returns 1, or 0 at the end. Damage does not stop the reading: every
 * readable event comes first, and then the end is a negative code, with the first fault in *error.
 */
SPUR_API int spur_reader_next(struct spur_reader *reader, const struct spur_event **event,
                              struct spur_error *error);

/*
 * Moves, in either direction, so that only selected events at time_ns or later follow. SPUR_NO_TIME
 * goes back to the start; any other time leaves out streams with no clock. Returns 0 or a negative
 * code.
 */
SPUR_API int spur_reader_seek(struct spur_reader *reader, int64_t time_ns,
                              struct spur_error *error);

/*
 * The next three describe the inputs without moving the reader, and may read them to do so. They
 * return NULL if they fail. Their results last as long as the reader, and each list ends with NULL.
 * Later releases may add members at the ends of these structures.
 */

struct spur_class {
    const char *name;
    const char *trace;
    int level; /* as spur_event_level() */
    size_t field_count;
    const char *const *field_names;
    const uint32_t *field_kinds; /* enum spur_kind; SPUR_KIND_NULL where only a value can tell */
};

/* All kinds of event that the inputs describe, whatever is selected. */
SPUR_API const struct spur_class *const *spur_reader_classes(struct spur_reader *reader,
                                                             struct spur_error *error);

/* The threads of the selected events, each with its last name. */
SPUR_API const struct spur_thread *const *spur_reader_threads(struct spur_reader *reader,
                                                              struct spur_error *error);

/* Past a million spans of a name, its percentiles are within 0.05%. */
struct spur_span_figures {
    const char *name;
    uint64_t count;
    uint64_t open_count; /* of begins with no end, which are in no other figure */
    uint64_t total_ns;
    uint64_t self_ns;
    uint64_t min_ns;
    uint64_t p50_ns;
    uint64_t p90_ns;
    uint64_t p99_ns;
    uint64_t p999_ns;
    uint64_t max_ns;
};

struct spur_spans {
    const struct spur_span_figures *const *names; /* the longest total first */
    uint64_t unmatched_begins;
    uint64_t unmatched_ends;
    uint64_t across_losses;
    int complete; /* 0 if events are missing that could change the figures */
};

/* The figures of `spur spans` for the selection, whether the reader folds spans or not. */
SPUR_API const struct spur_spans *spur_reader_spans(struct spur_reader *reader,
                                                    struct spur_error *error);

/* Frees the reader and all that came from it. Accepts NULL. */
SPUR_API void spur_reader_close(struct spur_reader *reader);

/* Writers. Nothing is declared ahead: a format that has classes gets them from the records. */

struct spur_writer;

enum spur_writer_flag {
    SPUR_WRITER_REPLACE = 1,  /* an output that exists, once the new one is complete */
    SPUR_WRITER_NO_EPOCH = 2, /* times count from an unknown origin, not from the Unix epoch */
};

/* Set size to sizeof(struct spur_writer_options). Zero is the default for every other member. */
struct spur_writer_options {
    size_t size;
    /* Called from spur_writer_finish, with a warning for each thing that the format could not hold.
     * The notice lasts for the call, and `user` must last as long as the writer. */
    void (*on_notice)(const struct spur_notice *notice, void *user);
    void *user;
    /* One that can be read, such as "ctf2" or "heph". Default: by the extension, else "ctf1". */
    const char *format;
    /* For CTF only: "bzip2", "gzip", "xz" or "zstd"; "md5", "sha1" or "crc32"; a file of 32 raw
     * bytes to encrypt with. Other readers will not open such a trace. */
    const char *compression;
    const char *checksum;
    const char *key_path;
    uint64_t flags; /* enum spur_writer_flag */
};

/*
 * A value to write, of any kind but SPUR_KIND_VARIANT. It is as in struct spur_value, except that a
 * string ends with a NUL and has no count. The elements of an array need no names.
 */
struct spur_field {
    const char *name;
    uint32_t kind; /* an enum spur_kind */
    uint32_t count;
    union {
        uint64_t u64;
        int64_t i64;
        double f64;
        const char *text;
        const uint8_t *bytes;
        const struct spur_field *items;
    } as;
};

enum spur_record_flag {
    SPUR_RECORD_HAS_DURATION = 1,
    SPUR_RECORD_HAS_LEVEL = 2,
};

/* An event to write. Set size to sizeof(struct spur_record). All but the name may be zero. */
struct spur_record {
    size_t size;
    const char *name;
    int64_t time_ns; /* never before that of the record or loss before it */
    const struct spur_field *fields;
    size_t field_count;
    const struct spur_field *context;
    size_t context_count;
    const char *stream; /* its name; default: "stream" */
    const char *message;
    uint64_t duration_ns;
    uint32_t level; /* syslog's 0 to 7 */
    uint32_t flags; /* enum spur_record_flag */
};

/*
 * Starts a trace, under a hidden name until it is finished. options may be NULL, and the writer
 * keeps no pointer into them. Returns NULL on failure.
 */
SPUR_API struct spur_writer *spur_writer_open(const char *path,
                                              const struct spur_writer_options *options,
                                              struct spur_error *error);

/*
 * The next three return 0 or a negative code. After SPUR_EUSAGE nothing was done, and the writer
 * can go on. After any other failure every later call fails too.
 */

/* Nothing of the record is used after the call. */
SPUR_API int spur_writer_write(struct spur_writer *writer, const struct spur_record *record,
                               struct spur_error *error);

/* Records that a stream (NULL for the default) lost count events between two times. A count of
 * 0 means that nobody knows how many. */
SPUR_API int spur_writer_write_loss(struct spur_writer *writer, const char *stream, uint64_t count,
                                    int64_t begin_ns, int64_t end_ns, struct spur_error *error);

/* Completes the trace and gives it its name. */
SPUR_API int spur_writer_finish(struct spur_writer *writer, struct spur_error *error);

/* Frees the writer, and removes a trace that was not finished. Accepts NULL. */
SPUR_API void spur_writer_close(struct spur_writer *writer);

#ifdef __cplusplus
}
#endif

#endif
