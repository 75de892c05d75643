/* Finds an end's begin, and settles what becomes of each span. */
#include "query/spans/pairing_steps.h"
#include "query/spans/threads.h"

enum {
    MOST_EARLY_ENDS = 100000,
    DEEPEST_SEARCH = 1024, /* for an end that does not say which span's it is */
};

/* One whose begin may be in a stream that has not caught up yet. */
struct stray_end {
    struct span_record record;
    struct span_end end;
    uint64_t key[2];
};

static struct gap_set *gaps_of(struct pairing *pairing, size_t stream, uint64_t match)
{
    return match_family(match) == FAMILY_KEYED ? &pairing->all_gaps : pairing->streams[stream].gaps;
}

bool closing_end_whole_spans(struct pairing *pairing, struct span_stack *stack, int64_t time_ns)
{
    for (struct open_span *top;
         (top = stack->top) && top->is_whole && end_of(&top->span) <= time_ns;) {
        if (!give_time(pairing, stack, end_of(&top->span)) ||
            (top->is_counted && !deliver_as(pairing, &top->span, top->span.duration_ns,
                                            MIN(top->span.self_ns, top->span.duration_ns))))
            return false;
        open_spans_remove(&pairing->open, top);
    }
    return true;
}

/* For one that turns out to have no place on its stack. */
static void hand_down(struct pairing *pairing, struct open_span *span)
{
    struct open_span *below = span->below;
    if (!span->stack)
        return;
    pairing->result->needs_index |=
        span->outlived_parent || (below && below->is_whole) ||
        (span->is_visible && span->has_children && pairing->request->paths);
    if (below) {
        below->span.self_ns += span->span.self_ns;
        below->has_children |= span->has_children;
    }
}

bool closing_give_up(struct pairing *pairing, struct open_span *span, int64_t time_ns)
{
    struct pairing_counts *counts = &pairing->result->counts;
    stop_awaiting(pairing, span, time_ns);
    hand_down(pairing, span);
    if (span->is_in_range && !span->has_served) {
        counts->unmatched_begins++;
        counts->meets_loss |=
            gap_set_meets(&pairing->all_gaps, (struct time_range){span->span.begin_ns, time_ns});
    }
    span->span.fate = FATE_OPEN;
    if (time_ns != INT64_MAX)
        span->span.duration_ns =
            MAX((uint64_t)MAX(time_ns, span->span.begin_ns) - (uint64_t)span->span.begin_ns, 1);
    bool sound = !span->is_counted || span->has_served || !pairing->request->sink ||
                 deliver(pairing, &span->span);
    open_spans_remove(&pairing->open, span);
    return sound;
}

static NOINLINE bool index_span(struct pairing *pairing, struct open_span *span,
                                const struct span_end *end, enum fate fate, bool nests,
                                bool fans_out)
{
    struct index_entry entry = {fate == FATE_DOUBTFUL ? 1 : span->span.duration_ns,
                                span->span.track, end->track->index, fate, .nests = nests};
    if (fate == FATE_PAIRED && (end->values || fans_out)) {
        struct span_details details = {entry.value, fans_out ? span->details : 0, entry.end_track,
                                       end->values ? (uint32_t)end_values_size(end->values) : 0};
        entry.has_details = true;
        entry.value = span->details = span_index_add_details(
            pairing->index, &details, end->values ? end->values + sizeof(uint64_t) : NULL,
            pairing->error);
        if (!entry.value)
            return false;
    }
    /* The earlier ends of a begin that fans out keep their spans, so a later one has its own
     * doubt. */
    return ((fans_out && span->details && fate != FATE_PAIRED) ||
            amend(pairing, span->span.stream, span->position, entry)) &&
           amend(pairing, end->stream, end->position,
                 (struct index_entry){fate == FATE_DOUBTFUL && span->has_served, end->track->index,
                                      .fate = fate});
}

static bool close_span(struct pairing *pairing, struct open_span *open, const struct span_end *end,
                       bool fans_out)
{
    struct span *span = &open->span;
    struct pairing_counts *counts = &pairing->result->counts;
    struct time_range times = {span->begin_ns, MAX(end->record->time_ns, span->begin_ns)};
    bool is_identified = match_family(open->match) == FAMILY_IDENTIFIED;
    bool meets_loss = gap_set_meets(gaps_of(pairing, end->stream, open->match), times);
    enum fate fate = meets_loss && !is_identified ? FATE_DOUBTFUL : FATE_PAIRED;
    bool nests = open->stack &&
                 (open->stack->substream || !is_identified || span->track == end->track->index);
    span->duration_ns = (uint64_t)times.end_ns - (uint64_t)times.begin_ns;
    span->end_track = end->track->index;
    counts->has_moving_task |=
        open->stack && open->stack->substream && span->track != span->end_track;
    /* A doubtful end stays among the events, where a sure one would have gone. */
    counts->meets_loss |=
        meets_loss && (open->is_in_range || (fate == FATE_DOUBTFUL && end->record->is_in_range));
    counts->doubtful += fate == FATE_DOUBTFUL && open->is_in_range;
    if (pairing->index && !index_span(pairing, open, end, fate, nests, fans_out))
        return false;

    if (fate != FATE_PAIRED || !nests || !open->is_visible) {
        hand_down(pairing, open);
    } else if (open->above && open->is_counted) {
        /* If the one above never ends, some of its time was this one's. */
        pairing->awaited_count += !open->above->is_awaited && !open->above->is_whole;
        open->above->is_awaited |= !open->above->is_whole;
        open->above->outlived_parent = true;
    }
    span->depth = nests ? span->depth : 0;
    span->self_ns = nests ? MIN(span->self_ns, span->duration_ns) : span->duration_ns;
    if (fate == FATE_PAIRED && open->is_counted && !pairing->index &&
        ((!nests && pairing->request->paths &&
          !pairing_find_path(pairing, 0, span->name, &span->path)) ||
         !deliver(pairing, span)))
        return false;
    if (fans_out) {
        open->has_served = true;
        return true;
    }
    stop_awaiting(pairing, open, times.end_ns);
    open_spans_remove(&pairing->open, open);
    return true;
}

/* If it is not kept, the pass starts again further back. */
static bool keep_early_end(struct pairing *pairing, const struct span_end *end)
{
    const struct span_record *record = end->record;
    struct table *ends = &pairing->early_ends;
    if (!pairing->starts_late || match_family(record->match) != FAMILY_IDENTIFIED ||
        record->is_inferred || ends->count == MOST_EARLY_ENDS)
        return false;
    struct early_end early = {record->match, record->scope,     end->stream,
                              end->position, end->track->index, record->time_ns};
    void *copy = arena_copy(&ends->keys, &early, sizeof early);
    void **slot = copy ? table_slot_pair(ends, end->track->process->index, record->match) : NULL;
    return slot && !*slot && (*slot = copy);
}

bool closing_note_unmatched(struct pairing *pairing, const struct span_end *end,
                            const struct span_stack *stack)
{
    const struct span_record *record = end->record;
    bool is_in_range = record->is_in_range && !pairing->is_cut;
    bool is_inherited =
        !pairing->starts_late && match_family(record->match) == FAMILY_IDENTIFIED &&
        threads_inherited_span(end->track, record->time_ns, pairing->streams[end->stream].gaps);
    if (is_inherited)
        return !pairing->index ||
               amend(pairing, end->stream, end->position,
                     (struct index_entry){.track = end->track->index, .fate = FATE_PAIRED});
    pairing->result->counts.unmatched_ends += is_in_range;
    if (is_in_range && keep_early_end(pairing, end))
        return true;
    pairing->needs_earlier |= record->match != NO_MATCH &&
                              (is_in_range || (record->is_visible && stack && stack->top &&
                                               match_family(record->match) == FAMILY_FUNCTION));
    return true;
}

static struct open_span *latest_of_family(const struct span_stack *stack, enum span_family family)
{
    struct open_span *span = stack->top;
    for (int depth = 0; span && depth < DEEPEST_SEARCH; depth++, span = span->below)
        if (!span->is_whole && match_family(span->match) == family)
            return span;
    return NULL;
}

/* Two threads may use one number for tasks of their own, so an end's own thread comes first. */
static struct open_span *choose_namesake(struct pairing *pairing, struct open_span *latest,
                                         const struct span_end *end, const struct span_stack *stack)
{
    const struct span_record *record = end->record;
    bool is_identified = match_family(record->match) == FAMILY_IDENTIFIED;
    struct open_span *chosen = NULL, *span = latest;
    for (int depth = 0; span && depth < DEEPEST_SEARCH; depth++, span = span->older) {
        if (is_identified &&
            (span->stack->substream != record->scope || span->span.begin_ns > record->time_ns))
            continue;
        if (span->span.track == end->track->index ||
            (stack && !stack->substream && !is_identified)) {
            pairing->result->counts.passed_namesake |= chosen && !is_identified;
            return span;
        }
        chosen = chosen ? chosen : span;
    }
    return chosen;
}

static bool keep_stray(struct pairing *pairing, const struct span_end *end, const uint64_t key[2])
{
    struct stray_end stray = {*end->record, *end, {key[0], key[1]}};
    size_t size = end->values ? sizeof(uint64_t) + end_values_size(end->values) : 0;
    char *values = size ? malloc(size) : NULL;
    stray.end.values = values ? memcpy(values, end->values, size) : NULL;
    if ((values || !size) && VECTOR_PUSH(&pairing->strays, stray))
        return true;
    free(values);
    return out_of_memory(pairing);
}

bool closing_end_on_stack(struct pairing *pairing, struct span_stack *stack,
                          const struct span_end *end)
{
    uint64_t match = end->record->match, key[2];
    enum span_family family = match_family(match);
    struct open_span *span = stack->top;
    if (family == FAMILY_SYSTEM_CALL) {
        span = stack->system_call;
    } else if (family == FAMILY_FUNCTION && end->record->name == NO_SPAN_NAME) {
        span = latest_of_family(stack, family);
    } else if (!span || span->match != match || span->span.track != end->track->index) {
        if (!open_spans_list_stack(&pairing->open, stack))
            return out_of_memory(pairing);
        open_spans_key(stack, match, key);
        span = choose_namesake(pairing, open_spans_find(&pairing->open, key), end, stack);
        if (family == FAMILY_IDENTIFIED && !stack->substream && (!span || span->stack != stack))
            return keep_stray(pairing, end, key);
        /* The two texts of a tagged span need not be alike. */
        if (!span && family == FAMILY_TAGGED)
            span = latest_of_family(stack, family);
    }
    if (!span)
        return closing_note_unmatched(pairing, end, stack);
    /* A function that was left by a long jump never ends. Other spans may overlap, and still do. */
    for (struct open_span *above = stack->top, *below; family == FAMILY_FUNCTION && above != span;
         above = below) {
        below = above->below;
        if (!above->is_whole && match_family(above->match) == family &&
            !closing_give_up(pairing, above, end->record->time_ns))
            return false;
    }
    return close_span(pairing, span, end, false);
}

bool closing_take_strays(struct pairing *pairing)
{
    bool sound = open_spans_list_stack(&pairing->open, NULL) || out_of_memory(pairing);
    for (size_t i = 0; i < pairing->strays.count; i++) {
        struct stray_end *stray = &pairing->strays.items[i];
        stray->end.record = &stray->record;
        struct open_span *span =
            sound ? choose_namesake(pairing, open_spans_find(&pairing->open, stray->key),
                                    &stray->end, NULL)
                  : NULL;
        if (span)
            sound = close_span(pairing, span, &stray->end, false);
        else
            sound = sound && closing_note_unmatched(pairing, &stray->end, NULL);
        free((void *)stray->end.values);
    }
    pairing->strays.count = 0;
    return sound;
}

bool closing_end_by_key(struct pairing *pairing, const struct span_end *end)
{
    uint64_t key[2];
    key_of_rule(end->record, key);
    struct open_span *span = open_spans_find(&pairing->open, key);
    if (span)
        return close_span(pairing, span, end, fans_out(pairing, span->match));
    return closing_note_unmatched(pairing, end, NULL);
}

void closing_free_strays(struct pairing *pairing)
{
    for (size_t i = 0; i < pairing->strays.count; i++)
        free((void *)pairing->strays.items[i].end.values);
    VECTOR_FREE(&pairing->strays);
}
