/* The rows of a timeline. They are numbered in order of first use. */
#ifndef SPUR_MODEL_TIMELINE_ROWS_H
#define SPUR_MODEL_TIMELINE_ROWS_H

#include "base/table.h"
#include "model/source.h"

enum {
    MOST_TRACKS = 250000,
    LONGEST_THREAD_NAME = 64,
    RECENT_TRACK_BITS = 8,
};

#define NO_ROW_OWNER INT64_MIN

enum row_kind {
    ROW_PROCESS,
    ROW_THREAD,  /* or a stream whose events do not name their thread */
    ROW_BRANCH,  /* of a thread: a substream, or a row for slices that overlap */
    ROW_COUNTER, /* of a process */
};

struct row {
    enum row_kind kind;
    uint32_t id; /* from 1 */
    struct row *parent;
    /* The trace's own where it is positive, fits, and is not taken; otherwise made up. */
    int32_t pid, tid;
    const char *name;

    char thread_name[LONGEST_THREAD_NAME + 1];
    uint8_t thread_name_size;
    int64_t latest_begin_ns;
    VECTOR(int64_t) open_ends_ns;
    VECTOR(struct row *) overlaps;
    size_t next_overlap;
};

/* Who made an event. Any of the numbers may be NO_ROW_OWNER. */
struct row_owner {
    const struct stream *stream;
    int64_t process, thread, substream;
};

/* Zero it, and set `describe`. */
struct rows {
    /* Called for each new track, after its parent, and again when it is renamed. */
    void (*describe)(struct rows *tracks, const struct row *track);
    VECTOR(struct row *) all;
    struct table by_key;
    struct arena arena;
    struct buffer key;
    int32_t made_up_count;
    size_t counter_count;
    struct recent_track {
        struct row_owner owner;
        struct row *track;
    } recent[1 << RECENT_TRACK_BITS];
};

/* Those that return a track give NULL without memory, or when there are MOST_TRACKS. */
struct row *rows_find_slowly(struct rows *tracks, const struct row_owner *owner,
                             const char *thread_name, size_t size);

static inline struct recent_track *rows_recent(struct rows *tracks, const struct row_owner *owner)
{
    uint64_t mix =
        (uint64_t)owner->thread + 64 * owner->stream->index + ((uint64_t)owner->substream << 16);
    return &tracks->recent[mix * UINT64_C(0x9E3779B97F4A7C15) >> (64 - RECENT_TRACK_BITS)];
}

/* The name has at most LONGEST_THREAD_NAME bytes, and none if it is not known. */
static inline struct row *rows_find(struct rows *tracks, const struct row_owner *owner,
                                    const char *thread_name, size_t size)
{
    const struct recent_track *recent = rows_recent(tracks, owner);
    if (LIKELY(memcmp(&recent->owner, owner, sizeof *owner) == 0)) {
        const struct row *thread =
            recent->track->kind == ROW_BRANCH ? recent->track->parent : recent->track;
        if (!size || (size == thread->thread_name_size &&
                      memcmp(thread->thread_name, thread_name, size) == 0))
            return recent->track;
    }
    return rows_find_slowly(tracks, owner, thread_name, size);
}

/* Takes a notice's stream, which may be NULL. */
struct row *rows_find_losses(struct rows *tracks, const struct stream *stream);

/* Sets *counter to NULL if it would be a new one and may_add is false. False as above. */
bool rows_find_counter(struct rows *tracks, struct row *process, const char *event,
                       const char *field, bool may_add, struct row **counter);

/* Returns the track, or a branch of it, on which the slice nests. Unended ones end at INT64_MAX. */
struct row *rows_place_slice(struct rows *tracks, struct row *track, int64_t begin_ns,
                             int64_t end_ns);

static inline struct row *row_process(struct row *track)
{
    while (track->parent)
        track = track->parent;
    return track;
}

void rows_free(struct rows *tracks);

#endif
