/*
 * Takes records in order, finds each end's begin, and nests the spans. It is for one thread at a
 * time.
 *
 * An end that has its begin's number finds that begin or none. Any other takes the latest begin
 * that matches, and the pair is doubtful if events of its trace may have been lost between the two.
 *
 * At each moment a thread's or a task's time is the own time of the top of its stack. A begin that
 * turns out to be no span hands its time down.
 */
#ifndef SPUR_QUERY_SPANS_PAIRING_H
#define SPUR_QUERY_SPANS_PAIRING_H

#include "query/spans/gaps.h"
#include "query/spans/open_spans.h"
#include "query/spans/records.h"

enum {
    SPANS_A_DELIVERY = 256
};

/* What the pairing knows of a stream. */
struct paired_stream {
    const struct stream *stream;
    size_t part;
    struct gap_set *gaps; /* of its trace */
    struct gap_set own_gaps;
    uint64_t gap_count; /* of its own, so far */
    uint64_t entry;     /* the position of the latest RECORD_EVENT's */
    bool has_own_tasks; /* each of its threads numbers its substreams by itself */
};

/* One that has its begin's number, and whose begin may have come before the pass. */
struct early_end {
    uint64_t match;
    uint64_t substream;
    size_t stream;
    uint64_t position; /* in the index */
    uint32_t track;
    int64_t time_ns;
};

/* The thread that a stand-in last stood for, or a thread's latest stand-in. */
struct partner {
    uint32_t track;
    int64_t until_ns; /* of a thread: where the whole spans of its stand-ins end */
};

struct pairing {
    const struct pass_request *request;
    struct pass_result *result;
    struct spur_error *error;
    struct span_index *index; /* or NULL */
    struct paired_stream *streams;
    struct gap_set all_gaps;
    struct open_spans open;
    VECTOR(struct cpu_state) cpus;   /* by track */
    VECTOR(struct partner) partners; /* by track */
    VECTOR(struct stray_end) strays;
    struct table early_ends; /* by process and match. They count as unmatched until found */
    struct table path_numbers;
    size_t next_sweep;
    uint64_t awaited_count;
    int64_t awaited_until_ns;  /* the latest end so far of the spans that were awaited */
    int64_t selected_until_ns; /* the range's end, or the time of the last span before the limit */
    uint64_t spans_left;       /* before the limit */
    bool is_cut;               /* the limit or a fault has ended the selection */
    bool starts_late;          /* the inputs have events before the pass */
    bool needs_earlier;        /* something in the range depends on what came before the pass */
    bool has_switched;
    int64_t reached_ns;    /* by the events so far, whether they have records or not */
    uint32_t latest_track; /* of a task's record */
    /* Traces with spans whose thread is not known: at all, and before a CPU's first switch. */
    const struct trace *lacks_threads;
    const struct trace *awaits_switches;
    size_t delivery_count;
    struct span delivery[SPANS_A_DELIVERY];
};

/* These fail with the pairing's error. */

/* Takes a block's records from `done` on, up to a notice, or to one that is later than last_ns. */
bool pairing_take(struct pairing *pairing, size_t stream, struct record_block *block,
                  int64_t last_ns);

/* Call it whenever all streams have been taken up to that time. */
bool pairing_catch_up(struct pairing *pairing, int64_t time_ns);

/* What is still open never ends. */
bool pairing_finish(struct pairing *pairing);

/* Tells of the open spans as if they never ended, and leaves them open. */
bool pairing_pause(struct pairing *pairing);

void pairing_free(struct pairing *pairing);

#endif
