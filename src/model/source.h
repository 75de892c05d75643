/*
 * What a format gives its readers: traces made of streams. A stream is cut into parts that can be
 * read independently, on any thread, and a scanner turns a run of parts into batches. A part's
 * number is therefore also a position that can be saved and resumed.
 */
#ifndef SPUR_MODEL_SOURCE_H
#define SPUR_MODEL_SOURCE_H

#include "model/batch.h"
#include "model/clock.h"
#include "model/environment.h"
#include "model/extent.h"

/* Both ends are included. */
struct time_range {
    int64_t begin_ns;
    int64_t end_ns;
};

#define ALL_TIME ((struct time_range){INT64_MIN, INT64_MAX})
#define UNKNOWN_TIMES ((struct time_range){SPUR_NO_TIME, SPUR_NO_TIME})

static inline struct time_range ranges_intersect(struct time_range a, struct time_range b)
{
    return (struct time_range){MAX(a.begin_ns, b.begin_ns), MIN(a.end_ns, b.end_ns)};
}

static inline bool range_is_bounded(struct time_range range)
{
    return range.begin_ns != INT64_MIN || range.end_ns != INT64_MAX;
}

/* Cuts a loss to the range, and returns whether the notice is still to be given. */
bool notice_cut_to(struct notice *notice, struct time_range range);

/* One of `count` shares that depend only on the input. A count of 0 means all, as 1 does. */
struct shard {
    uint32_t index;
    uint32_t count;
};

struct scan_request {
    size_t first_part;
    size_t end_part;
    struct time_range range; /* a hint: what lies wholly outside may be left unread */
    bool is_thorough;        /* also warn of oddities that only a check cares about */
    struct shard shard;      /* for a stream that deals_packets */
};

enum scan_status {
    SCAN_BATCH,  /* more may follow, even if the batch is empty */
    SCAN_END,    /* the batch is empty, and nothing follows */
    SCAN_FAILED, /* memory ran out. Faults of the input are notices in the batch instead */
};

/* Used by one thread at a time. */
struct scanner {
    /* The batch is empty on entry, and its contents do not depend on the scanner afterwards. */
    enum scan_status (*read)(struct scanner *scanner, struct batch *batch);
    void (*close)(struct scanner *scanner);
};

struct data_file {
    const char *path;
    const char *name;      /* the last part of path, and pointing into it */
    uint64_t size_bytes;   /* when it was opened; no more is read */
    struct extent *extent; /* NULL unless it is followed */
};

/* What is known of a part without reading it. Its file and offset stay the same as a trace grows.
 */
struct part_place {
    const struct data_file *file;
    uint64_t offset;
    struct time_range times; /* either may be SPUR_NO_TIME */
    uint64_t size_bytes;
    bool has_loss;
    bool has_damage;
};

struct stream {
    const struct trace *trace;
    const char *name; /* unique in its trace */
    const char *path; /* of one of its files */
    uint64_t class_id;
    uint64_t id;
    const struct clock *clock; /* or NULL */
    /* An end that cannot be told without reading events is SPUR_NO_TIME. */
    struct time_range range;
    size_t index; /* among the streams of all inputs, which set it */
    size_t part_count;
    bool lacks_start;     /* its first packet is not the tracer's first */
    bool lacks_end;       /* its last packet may not be the last that was written */
    bool may_begin_early; /* its range starts with a packet or loss, perhaps before any event */
    bool has_unstamped;   /* events at tick 0, which stand for no time, and are not in its range */
    bool deals_packets;   /* its scanners can give one shard, and leave the rest unread */
    uint64_t size_bytes;
    uint64_t packet_count;
    uint64_t lost_events; /* as far as packet headers tell */
    uint64_t lost_packets;
    uint64_t uncounted_losses; /* of an unknown size */
    /* Returns NULL without memory. Any thread may call it. */
    struct scanner *(*open)(const struct stream *stream, const struct scan_request *request);
    /* NULL if its one part is the trace's one file. */
    struct part_place (*place_part)(const struct stream *stream, size_t part);
};

static inline bool event_is_unstamped(const struct event *event)
{
    return !event->ticks && event->packet->stream->has_unstamped;
}

/* Either may be SPUR_NO_TIME. */
struct time_range stream_part_times(const struct stream *stream, size_t part);

/* False only if the part surely has no event and no loss in the range. */
bool stream_part_may_meet(const struct stream *stream, size_t part, struct time_range range);

/* For a stream that cannot deal packets: whether the shard has the part's event of that number. */
static inline bool shard_has_event(struct shard shard, const struct stream *stream, size_t part,
                                   uint64_t number)
{
    enum {
        EVENTS_A_DEAL = 4096
    };
    return shard.count <= 1 ||
           (number / EVENTS_A_DEAL + stream->index + part) % shard.count == shard.index;
}

/* What a tracer tells of a thread outside its events. */
struct thread_note {
    int64_t process_instance;
    int64_t thread;
    int64_t since_ns;
    bool is_new_thread; /* else the thread that had the number has changed its name */
    const char *name;   /* may be empty */
};

struct trace {
    const char *format;
    const char *path;
    const char *title;        /* the host and the path below the input, as Babeltrace has it */
    const char *name;         /* unique among the inputs, which set it */
    struct identity identity; /* orders events of the same time */
    struct environment environment;
    const struct data_file *files;
    size_t file_count;
    struct clock **clocks;
    size_t clock_count;
    struct stream **streams;
    size_t stream_count;
    struct event_class **classes;
    size_t class_count;
    const struct thread_note *thread_notes; /* in order of instance, thread and time */
    size_t thread_note_count;
    size_t classes_to_come;   /* at most: with no schema, classes appear as events are read */
    bool is_formless;         /* a member may be of any_type: see formless.h */
    bool is_loose;            /* and then goes by MODMED's rules of equality, for names too */
    size_t first_class_index; /* which the inputs set */
    bool has_kernel_events;   /* likewise; see model/place.h */
    bool has_switches;        /* likewise: of threads, by a scheduler */
    bool has_all_begins; /* of its spans, but for its gaps: it is a recording, and no cut of one */
    bool has_tasks_per_thread;  /* each thread numbers its substreams by itself */
    bool has_span_records;      /* begins or ends, in a format that has durations */
    bool has_process_instances; /* in its packets */
    bool reuses_thread_numbers; /* in processes that only those tell apart */
    bool lacks_stream;          /* a whole one is missing or unreadable, so no time is whole */
    bool has_checksums;         /* of its packets, which only reading them compares */
    /* The trace of the kernel that ran its threads, which may be itself; or NULL. The inputs set
     * it. */
    const struct trace *kernel;
    struct module_map *modules; /* of symbols/modules.h, or NULL; the inputs own it */
    /* The first damage seen while opening or measuring, or NULL. Scanners report all of it. */
    const char *known_damage;
    void (*close)(struct trace *trace);
};

/* Of the streams that lack their start, or NULL. Only from its begin on is the trace whole. */
const struct stream *trace_latest_to_start(const struct trace *trace);

/* A kernel's tracer and its programs' do not stop at the same instant. */
#define MOST_STOP_SKEW_NS 1000000

static inline size_t traces_count_schedules(struct trace *const *traces, size_t count)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += traces[i]->has_switches;
    return found;
}

/* Whether one scheduler ran all threads. In one file, other CPUs and threads would pass for its. */
static inline bool traces_have_one_schedule(struct trace *const *traces, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (!traces[i]->kernel || traces[i]->kernel != traces[0]->kernel)
            return false;
    return traces_count_schedules(traces, count) == 1;
}

/* Somewhere that a format has claimed. */
struct location {
    const char *path;
    const char *relative_path; /* below the input that the user named; "" for that input itself */
    const char *metadata_path; /* what describes it, if the user named that; else NULL */
    const char *format;        /* the user's word for what it is, or NULL */
    const char *key_path;      /* for encrypted packets, or NULL; the same in all locations */
    const struct extents *extents; /* or NULL, to read files whole */
    bool is_directory;
    bool fixes_clocks;  /* undo wraps and swaps that the tracer got wrong */
    bool keeps_damaged; /* give the events of packets whose checksums fail */
    bool only_seeks;    /* to a time, so a stream's counts may be too low and its parts coarse */
    bool avoids_cache;  /* by the user's wish, or since it will be gone after this run */
    int64_t shift_ns;
};

typedef VECTOR(struct trace *) trace_list;

struct source_format {
    bool reads_files; /* each a whole trace */
    /* Decides by content, and sets *failed without memory. It is not asked about a file that the
     * user named and gave a format. */
    bool (*claims)(const struct location *location, bool *failed);
    /*
     * Opens all that it claimed at once, since several locations may be one trace. What cannot be
     * opened becomes a notice. False only when memory ran out.
     */
    bool (*open)(const struct location *locations, size_t count, unsigned threads,
                 trace_list *traces, struct notices *notices);
    /* Or NULL. Appends the text that describes the location, even if that is not valid. */
    bool (*describe)(const struct location *location, struct buffer *out, struct notices *notices,
                     struct spur_error *error);
    /* Its files are often exports of the traces beside them, which a search then prefers. */
    bool is_foreign;
};

static inline struct scanner *stream_open_whole(const struct stream *stream)
{
    return stream->open(stream,
                        &(struct scan_request){.end_part = stream->part_count, .range = ALL_TIME});
}

#endif
