/*
 * One reading of the inputs that pairs their spans, follows their threads, and nests the spans.
 *
 * All threads read parts, those that are needed soonest first, and turn their events into records.
 * One thread at a time hands the records to the pairing, up to the horizon: the time before which
 * nothing is left to read. Streams that have no track in common are handed over one after the
 * other, and only the rest are merged. The result is that of merging them all.
 *
 * With a range of time, it starts at the parts that hold the range's begin. It reads on past the
 * end while a span of the range is open. If an end lacks its begin, it searches back for that
 * begin's number or, with no number, starts again further back.
 */
#ifndef SPUR_QUERY_SPANS_PASS_H
#define SPUR_QUERY_SPANS_PASS_H

#include "query/spans/folding.h"

enum pass_kind {
    PASS_INDEX,  /* pairs, and fills the folding's index */
    PASS_DIRECT, /* pairs, and gives the spans. It heeds the selection's range and names */
    PASS_FOLDED, /* gives the spans that the index has paired. It heeds all of the selection */
};

struct span {
    int64_t begin_ns;
    uint64_t duration_ns;
    uint64_t self_ns; /* for which it was the latest to have begun of those that were open */
    uint32_t name;
    uint32_t path; /* see struct span_path */
    uint8_t fate;  /* paired or open. An open one has a duration if it was seen to be left */
    /* A sink gets these only with wants_places. Its begin is that event of that part. */
    uint16_t depth; /* on its stack, from 1; 0 if it does not nest */
    uint32_t track;
    uint32_t stream;
    uint32_t part;
    uint32_t event;
    uint32_t end_track; /* or 0 if it is the same. It may be 0 for any task */
    uint64_t substream;
    int64_t outer_ns; /* of a task's span: since when the task has had some span open */
};

/* The part of a span that began in an earlier pass, whose inputs are closed. */
#define EARLIER_PART UINT32_MAX

/* A span's name, below those of the spans that it began in. They are numbered from 1. */
struct span_path {
    uint32_t parent; /* or 0 */
    uint32_t name;
};

typedef VECTOR(struct span_path) span_paths;

struct span_sink {
    /* Takes selected spans, in no order and on one thread at a time. False without memory. */
    bool (*take)(struct span_sink *sink, const struct span *spans, size_t count);
    /* A pass with no state starts, perhaps again, so what was taken and the paths are to be
     * forgotten. */
    void (*forget)(struct span_sink *sink);
};

struct gap_set;
struct pairing;
struct span_stack;

/* Is told of each time for which a span was the top of its stack, and still is. False without
 * memory. */
struct stack_watcher {
    bool (*take)(struct stack_watcher *watcher, const struct pairing *pairing,
                 const struct span_stack *stack, int64_t until_ns);
};

struct pass_request {
    const struct selection *selection;
    struct folding *folding;
    unsigned threads;
    enum pass_kind kind;
    struct notices *warnings;

    struct span_sink *sink; /* PASS_INDEX gives it only the open spans, and may have none */

    /* For a pass that gives spans. */
    span_paths *paths; /* or NULL */
    bool wants_places;
    bool skips_system_calls; /* only for PASS_DIRECT */
    /* Or NULL. It gets all that is read: each event once, if the selection is of all time. */
    const struct visitor *visitor;
    /* Either may be NULL. They need a selection of all time, and a watcher needs the paths. */
    struct schedule *schedule;
    struct stack_watcher *watcher;
    const struct gap_set *focus; /* or NULL. Spans outside these times may be left out */
    struct notices *notices;     /* as from tally_events() */
    /*
     * Or NULL. For PASS_DIRECT over inputs that grow: it goes on from where the last pass with this
     * stopped, and spans stay open after it. It needs the same span_memory, sink and paths.
     */
    struct pairing_state *state;
};

struct pass_result {
    struct pairing_counts counts;
    struct tally tally; /* its events are the spans */
    /*
     * Of PASS_DIRECT: self times or paths are wrong, since a begin was taken for a span, and found
     * too late to be none. PASS_FOLDED has them right.
     */
    bool needs_index;
    bool spoils_state;  /* likewise, and a pass with no state has it right */
    int64_t reached_ns; /* by the events that were paired */
};

/* Whether a span's selection depends on its end or on other spans, which rules out PASS_DIRECT. */
bool pass_needs_index(const struct selection *selection);

/* Whether a pass over it can have a state. */
bool pass_can_resume(const struct selection *selection);

/* NULL without memory. */
struct pairing_state *pairing_state_new(void);

/* Accepts NULL. */
void pairing_state_free(struct pairing_state *state);

bool pass_run(const struct pass_request *request, struct pass_result *result,
              struct spur_error *error);

#endif
