/* What the files of the pairing share. Those that return a truth fail with the pairing's error. */
#ifndef SPUR_QUERY_SPANS_PAIRING_STEPS_H
#define SPUR_QUERY_SPANS_PAIRING_STEPS_H

#include "query/spans/pairing.h"

/* An end, with what is known of where it was. */
struct span_end {
    const struct span_record *record;
    const struct track *track;
    size_t stream;
    uint64_t position;
    const char *values; /* as end_values_pack() left them, or NULL */
};

/* Gives the sink the spans that wait for it. */
bool pairing_flush(struct pairing *pairing);

bool pairing_find_path(struct pairing *pairing, uint32_t parent, uint32_t name, uint32_t *path);

bool pairing_begin_by_key(struct pairing *pairing, const struct span_record *record,
                          struct open_span *span);

/* The long way, which suits any record. */
bool pairing_take_record(struct pairing *pairing, size_t stream, const struct record_block *block,
                         const struct span_record *record);

bool closing_end_on_stack(struct pairing *pairing, struct span_stack *stack,
                          const struct span_end *end);

bool closing_end_by_key(struct pairing *pairing, const struct span_end *end);

/* For an end that has no begin. The stack may be NULL. */
bool closing_note_unmatched(struct pairing *pairing, const struct span_end *end,
                            const struct span_stack *stack);

/* Pairs the ends that have waited for the other streams to catch up. */
bool closing_take_strays(struct pairing *pairing);

void closing_free_strays(struct pairing *pairing);

/* A whole span ends by itself, and is noticed to have when it is at the top. */
bool closing_end_whole_spans(struct pairing *pairing, struct span_stack *stack, int64_t time_ns);

/* For a begin that never ends. */
bool closing_give_up(struct pairing *pairing, struct open_span *span, int64_t time_ns);

static inline bool out_of_memory(struct pairing *pairing)
{
    return fail_memory(pairing->error);
}

/* The times come apart from the rest, since a wide load of what was just stored is slow. */
static ALWAYS_INLINE bool deliver_as(struct pairing *pairing, const struct span *span,
                                     uint64_t duration_ns, uint64_t self_ns)
{
    struct span *copy = &pairing->delivery[pairing->delivery_count++];
    pairing->result->tally.events += span->fate == FATE_PAIRED;
    copy->begin_ns = span->begin_ns;
    copy->duration_ns = duration_ns;
    copy->self_ns = self_ns;
    copy->name = span->name;
    copy->path = span->path;
    copy->fate = span->fate;
    if (UNLIKELY(pairing->request->wants_places)) {
        copy->track = span->track;
        copy->stream = span->stream;
        copy->part = span->part;
        copy->event = span->event;
        copy->end_track = span->end_track;
        copy->substream = span->substream;
        copy->depth = span->depth;
        copy->outer_ns = span->outer_ns;
    }
    return LIKELY(pairing->delivery_count < SPANS_A_DELIVERY) || pairing_flush(pairing);
}

static inline bool deliver(struct pairing *pairing, const struct span *span)
{
    return deliver_as(pairing, span, span->duration_ns, span->self_ns);
}

static ALWAYS_INLINE bool amend(struct pairing *pairing, size_t stream, uint64_t position,
                                struct index_entry entry)
{
    return span_index_amend(pairing->index, stream, position, entry, pairing->error);
}

static ALWAYS_INLINE int64_t end_of(const struct span *span)
{
    return (int64_t)MIN((int128_t)span->begin_ns + span->duration_ns, (int128_t)INT64_MAX);
}

static ALWAYS_INLINE bool give_time(struct pairing *pairing, struct span_stack *stack,
                                    int64_t time_ns)
{
    struct stack_watcher *watcher = pairing->request->watcher;
    if (UNLIKELY(time_ns <= stack->reached_ns))
        return true;
    if (stack->top) {
        stack->top->span.self_ns += (uint64_t)time_ns - (uint64_t)stack->reached_ns;
        if (UNLIKELY(watcher) && !watcher->take(watcher, pairing, stack, time_ns))
            return out_of_memory(pairing);
    }
    stack->reached_ns = time_ns;
    return true;
}

static ALWAYS_INLINE void stop_awaiting(struct pairing *pairing, const struct open_span *span,
                                        int64_t time_ns)
{
    if (span->is_awaited) {
        pairing->awaited_count--;
        pairing->awaited_until_ns = MAX(pairing->awaited_until_ns, time_ns);
    }
}

static inline void key_of_rule(const struct span_record *record, uint64_t key[2])
{
    /* Above every stack's address and every process's number. */
    key[0] = record->match;
    key[1] = record->scope;
}

static inline bool fans_out(const struct pairing *pairing, uint64_t match)
{
    size_t rule = match >> MATCH_NAME_SHIFT & (MOST_PAIR_RULES - 1);
    return pairing->request->folding->classes.rules.pairs[rule].fans_out;
}

static ALWAYS_INLINE struct open_span *
open_span(struct pairing *pairing, const struct span_record *record, uint32_t track, size_t stream)
{
    struct open_span *span = open_spans_take(&pairing->open);
    if (UNLIKELY(!span))
        return NULL;
    span->span = (struct span){.begin_ns = record->time_ns,
                               .name = record->name,
                               .track = track,
                               .fate = FATE_PAIRED,
                               .stream = (uint32_t)stream,
                               .part = (uint32_t)pairing->streams[stream].part};
    span->match = record->match;
    span->details = 0;
    span->is_whole = span->is_listed = span->has_children = false;
    span->outlived_parent = span->has_served = false;
    span->is_visible = record->is_visible;
    span->is_counted = record->is_counted;
    span->is_in_range = span->is_awaited = record->is_in_range;
    pairing->awaited_count += record->is_in_range;
    return span;
}

static ALWAYS_INLINE bool push(struct pairing *pairing, struct span_stack *stack,
                               struct open_span *span)
{
    /* Nothing begins within a system call, so thinning has taken its exit. */
    if (UNLIKELY(stack->system_call && pairing->request->focus) && stack->system_call != span &&
        !closing_give_up(pairing, stack->system_call, span->span.begin_ns))
        return false;
    struct open_span *parent = stack->top;
    if (UNLIKELY(pairing->request->paths)) {
        span->span.path = parent ? parent->span.path : 0;
        if (parent)
            parent->has_children |= span->is_visible;
        if (span->is_visible &&
            !pairing_find_path(pairing, span->span.path, span->span.name, &span->span.path))
            return false;
    }
    return LIKELY(open_spans_push(&pairing->open, stack, span)) || out_of_memory(pairing);
}

#endif
