/*
 * The part of a pass that is done on all threads: it turns events into records, which have just
 * what pairing needs, and no longer point into the input.
 */
#ifndef SPUR_QUERY_SPANS_RECORDS_H
#define SPUR_QUERY_SPANS_RECORDS_H

#include "query/feed.h"
#include "query/schedule/interval.h"
#include "query/spans/pass.h"

enum record_kind {
    RECORD_BEGIN,
    RECORD_END,
    RECORD_WHOLE,
    RECORD_SWITCH, /* on the CPU that is its track */
    RECORD_NAME,
    RECORD_FORK,    /* its scope is the parent's track */
    RECORD_PROCESS, /* the thread that is its track is in the one that is its scope */
    RECORD_EVENT,   /* any other that has an entry in the index */
    RECORD_NOTICE,
    /* These are only for a schedule. Their track is their CPU. */
    RECORD_WAKEUP,
    RECORD_MIGRATION,
    RECORD_EXIT,
    RECORD_CLONE,     /* of a thread, and not of a process, if its `name` is 1 */
    RECORD_INTERRUPT, /* see interrupt_name() */
    RECORD_DISK_DONE,
};

/* Besides the values of enum execution_mode. */
#define MODE_UNTOLD EXECUTION_MODES

/* The value of a begin or an end that can have no partner. */
#define NO_MATCH UINT64_MAX

struct span_record {
    int64_t time_ns;
    /*
     * Of a span's record, its substream or its key; of a whole span that does not nest, the track
     * of its end. Of a switch, the track that ran before in the high half and the one that runs
     * next in the low half; either may be 0. Of the scheduler's other events, likewise the thread
     * that made it and the one that it is about.
     */
    uint64_t scope;
    union {
        uint64_t match;       /* of a begin or an end */
        uint64_t duration_ns; /* of a whole span */
        const char *text;     /* of a name; of an interrupt, or NULL */
        size_t notice;        /* among the block's */
        struct {
            bool has_entry; /* the latest RECORD_EVENT was its own */
            uint8_t leaving;
            bool is_of_rtos;
            int32_t urgency; /* of the next thread: a higher one runs first */
        } of_switch;
        struct {
            uint32_t cpu; /* the track of the one that it is to run on, or 0 */
            uint8_t mode;
            uint8_t cause; /* an enum cause_kind if the event tells it, or else CAUSE_THREAD */
            bool is_early;
            bool is_of_rtos;
        } of_wakeup; /* and of a migration */
    };
    uint32_t track;
    uint32_t kind : 4;
    uint32_t is_inferred : 1; /* the track is a CPU, and stands for what runs there */
    uint32_t is_in_range : 1;
    uint32_t is_visible : 1; /* it takes part in nesting */
    uint32_t is_counted : 1;
    uint32_t nests : 1;
    uint32_t name : SPAN_NAME_BITS;
};

enum interrupt_level {
    LEVEL_HARD,
    LEVEL_SOFT,
    LEVEL_OTHER,
};

#define INTERRUPT_EXIT CAUSE_KINDS

/* Takes what the wake-ups in it are due to, or INTERRUPT_EXIT. */
static inline uint32_t interrupt_name(enum interrupt_level level, unsigned cause)
{
    return level << 8 | cause;
}

/* The records of some batches in a row. */
struct record_block {
    struct record_block *next;
    struct span_record *records;
    /* If wanted, for each record: its event's number in the part or, of an end, 1 more than where
     * its values are in `end_values`, or 0. */
    uint32_t *extras;
    size_t count;
    size_t capacity;
    size_t done; /* by pairing */
    /* A bit for each track and task that it may touch. Blocks with none in common commute. */
    uint64_t touched;
    bool begins_part;
    size_t part;
    /* Of its events, whether they have records or not; SPUR_NO_TIME if it has none. */
    int64_t first_ns;
    int64_t reached_ns;
    /* Where its notices say that events are missing. Only the next block can tell an end of
     * INT64_MAX. */
    VECTOR(struct time_range) gaps;
    struct buffer end_values;
    struct notices notices;
};

/* For one thread. */
struct record_maker;

/* NULL without memory. */
struct record_maker *record_maker_new(const struct pass_request *request);
void record_maker_free(struct record_maker *maker);

/* Where a batch lies. Set all but the count when a part begins. */
struct batch_place {
    size_t part;
    struct time_range range;
    int64_t earliest_ns; /* what comes before takes no part in pairing */
    uint64_t event_count;
    int64_t latest_ns;
};

/* Adds to a block that has no gaps yet. False without memory. */
bool record_maker_take(struct record_maker *maker, const struct stream *stream,
                       const struct batch *batch, struct batch_place *place,
                       struct record_block *block);

void record_block_clear(struct record_block *block);

/* Frees those that are linked after it too. Accepts NULL. */
void record_blocks_free(struct record_block *block);

#endif
