/*
 * What the formats of timelines share. Printers encode the arguments of events, which is most of
 * the work. What depends on the order (rows, tasks, numbers for names) is then added to each.
 */
#ifndef SPUR_MODEL_TIMELINE_TIMELINE_H
#define SPUR_MODEL_TIMELINE_TIMELINE_H

#include "base/output.h"
#include "model/arguments.h"
#include "model/class_cache.h"
#include "model/exporter.h"
#include "model/tasks.h"
#include "model/timeline/switch_chain.h"

enum mark_kind {
    MARK_INSTANT,
    MARK_SLICE,
    MARK_UNENDED,
};

/* A slice comes once, at its begin. */
struct mark {
    enum mark_kind kind;
    const struct row *row;
    uint64_t time_ns; /* from the timeline's origin */
    uint64_t duration_ns;
    const char *name;
    uint32_t name_id; /* from 1, in order of first use; 0 once there are too many */
    bool is_name_new;
    struct literal arguments;
};

/* Work that was seen on one thread, and next on another. */
struct hand_over {
    uint64_t id; /* from 1 */
    struct hand_over_side {
        const struct row *row;
        uint64_t time_ns;
    } from, to;
};

/* Each function appends, and a failure shows in the buffer. */
struct timeline_style {
    /* Whether the origin is the first time. Otherwise it is the clock's, unless that time is
     * negative. */
    bool counts_from_first;
    /* Compiling is for one thread at a time, and gives NULL without memory. Putting is for any. */
    const void *(*compile_arguments)(struct timeline *timeline, const struct member *members,
                                     uint32_t count, struct arena *arena);
    void (*put_arguments)(struct buffer *out, const void *compiled,
                          const struct spur_value *const *values);
    /* Adds to those that `out` has, which are one or more. */
    void (*join_arguments)(struct buffer *out, struct literal more);
    void (*put_head)(struct timeline *timeline, struct buffer *out);
    void (*put_origin)(struct buffer *out, int64_t origin_ns); /* with counts_from_first */
    void (*put_row)(struct buffer *out, const struct row *row);
    void (*put_mark)(struct buffer *out, const struct mark *mark);
    /* The value is a finite float or an integer. */
    void (*put_count)(struct buffer *out, const struct row *row, uint64_t time_ns,
                      const struct spur_value *value);
    void (*put_hand_over)(struct buffer *out, const struct hand_over *hand_over);
    void (*put_switch)(struct buffer *out, const struct cpu_switch *change);
    /* NULL for a format that has no states of threads, and so shows only the stays that are held.
     */
    void (*put_wakeup)(struct buffer *out, const struct wakeup *wakeup);
    void (*put_tail)(struct timeline *timeline, struct buffer *out); /* or NULL */
};

struct timeline {
    struct exporter exporter;
    const struct export_request *request;
    const struct timeline_style *style;
    struct class_cache plans;
    struct table argument_ids; /* for the style to fill in put_head */
    struct rows rows;
    struct tasks tasks;
    struct switch_chain chain;
    uint64_t hand_over_count;
    struct buffer *out;
    struct table name_ids;
    struct class_memory *memories; /* by class */
    struct arena arena;
    const void *loss_arguments, *home_arguments;
    struct buffer own_text;
    bool has_origin;
    int64_t origin_ns;
    uint64_t latest_ns;
    uint64_t clockless_count;
    bool has_early_times;
    bool has_too_many_counters;
    bool has_left_streams_out;
    /* The printers set these. */
    _Atomic bool has_cut_names;
    _Atomic bool has_spelled_labels;
    _Atomic bool has_spelled_integers;
};

/* NULL without memory. */
struct exporter *timeline_open(const struct export_request *request,
                               const struct timeline_style *style);

#define HAND_OVER_NAME "hand-over"
#define CPU_PROCESS_NAME "CPUs"
#define LOSS_PROCESS_NAME "losses"
#define LOST_PACKETS_NAME "lost packets"

#endif
