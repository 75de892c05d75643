/*
 * The part of a pass that is done on all threads: it turns events into records, which have just
 * what pairing needs, and no longer point into the input.
 */
#ifndef SPUR_QUERY_SPANS_RECORDS_H
#define SPUR_QUERY_SPANS_RECORDS_H

#include "query/feed.h"
#include "query/spans/pass.h"

enum record_kind {
    RECORD_BEGIN,
    RECORD_END,
    RECORD_WHOLE,
    RECORD_SWITCH, /* on the CPU that is its track */
    RECORD_NAME,
    RECORD_FORK,
    RECORD_EVENT, /* any other that has an entry in the index */
    RECORD_NOTICE,
};

/* The value of a begin or an end that can have no partner. */
#define NO_MATCH UINT64_MAX

struct span_record {
    int64_t time_ns;
    /*
     * Of a span's record, its substream or its key. Of a switch, the track that ran before in the
     * high half and the one that runs next in the low half; either may be 0.
     */
    uint64_t scope;
    union {
        uint64_t match;       /* of a begin or an end */
        uint64_t duration_ns; /* of a whole span */
        const char *text;     /* of a name */
        size_t notice;        /* among the block's */
        bool has_entry;       /* of a switch: the latest RECORD_EVENT was its own */
    };
    uint32_t track;
    uint32_t kind : 3;
    uint32_t is_inferred : 1; /* the track is a CPU, and stands for what runs there */
    uint32_t is_in_range : 1;
    uint32_t is_visible : 1; /* it takes part in nesting */
    uint32_t is_counted : 1;
    uint32_t nests : 1;
    uint32_t name : SPAN_NAME_BITS;
};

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
