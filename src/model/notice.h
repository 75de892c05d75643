/* Warnings and errors gathered where no flow of events carries them, such as while opening. */
#ifndef SPUR_MODEL_NOTICE_H
#define SPUR_MODEL_NOTICE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

struct notice {
    struct spur_notice shown;
    int code;                    /* of an error */
    bool spares_events;          /* an error that hides none */
    bool is_breach;              /* a warning of what the format forbids; a check fails on it */
    bool was_reported;           /* on opening; it comes again only to be counted and stored */
    const char *topic;           /* a constant that repeats of this notice share */
    const struct stream *stream; /* or NULL */
    const struct trace *trace;   /* where there is no stream; or NULL */
    uint64_t repeats;            /* how many more of its topic it stands for */
    uint64_t stream_id_end;      /* of a loss: 1 more than its events' context.stream_id, or 0 */
};

static inline bool notice_is_loss(const struct notice *notice)
{
    return notice->shown.kind == SPUR_NOTICE_LOST_EVENTS ||
           notice->shown.kind == SPUR_NOTICE_LOST_PACKETS;
}

/* A loss, or damage. */
static inline bool notice_is_gap(const struct notice *notice)
{
    return notice->shown.kind != SPUR_NOTICE_WARNING;
}

static inline bool notice_hides_events(const struct notice *notice)
{
    return notice_is_gap(notice) && !notice->spares_events;
}

/* What the exports call it. */
static inline const char *gap_kind(const struct notice *gap)
{
    return gap->shown.kind == SPUR_NOTICE_LOST_EVENTS    ? "events"
           : gap->shown.kind == SPUR_NOTICE_LOST_PACKETS ? "packets"
                                                         : "damage";
}

/* Damage that has no times of its own starts at its place among the events. */
static inline int64_t gap_begin_ns(const struct notice *gap, int64_t place_ns)
{
    return notice_is_loss(gap) || gap->shown.begin_ns != SPUR_NO_TIME ? gap->shown.begin_ns
                                                                      : place_ns;
}

/* NULL where the gap's other members say all that its message does. */
static inline const char *gap_message(const struct notice *gap)
{
    return notice_is_loss(gap) && gap->stream ? NULL : gap->shown.message;
}

/* An error, or a warning if the line's code is 0. It points to the line's message. */
static inline struct notice notice_of_line(const struct spur_error *line, const char *topic)
{
    int kind = line->code ? SPUR_NOTICE_ERROR : SPUR_NOTICE_WARNING;
    return (struct notice){.shown = {kind, line->message, 0, SPUR_NO_TIME, SPUR_NO_TIME},
                           .code = line->code,
                           .topic = topic};
}

/* A zeroed list is empty and ready. */
struct notices {
    VECTOR(struct notice) list;
    struct arena text;
    bool failed; /* memory ran out, and some are missing */
};

/* The format is the topic by which repeats are summed up, so it should be a literal. */
void notices_warn(struct notices *notices, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds nothing if the list has a warning of the same format. */
void notices_warn_once(struct notices *notices, const char *format, ...) PRINTF_LIKE(2, 3);
void notices_add_error(struct notices *notices, const struct spur_error *error);
/* Adds a loss of which neither the size, the time nor the stream is known. */
void notices_add_missing(struct notices *notices, const char *path, const char *reason);
/* The reason of such a loss; of any other notice, its message. */
const char *notice_reason(const struct notice *notice);
/* A loss that a file tells of in so many words. It points to the line, which gets its message. */
struct notice notice_of_told_loss(struct spur_error *line, const char *path, bool of_packets,
                                  uint64_t count, int64_t begin_ns, int64_t end_ns);
/* Copies the notice and its message. */
void notices_add(struct notices *notices, const struct notice *notice);

/* Unless it has one of that topic. */
void notices_add_once(struct notices *notices, const struct notice *notice);
/* The same, unless the list has NOTICES_A_TOPIC like it: then the last of those counts it. */
enum {
    NOTICES_A_TOPIC = 20
};
void notices_add_or_count(struct notices *notices, const struct notice *notice);
/* Whether memory ran out, so that events may be missing which the input has whole. */
bool notices_lack_memory(const struct notices *notices);
void notices_free(struct notices *notices);

#endif
