#include "query/spans/pairing.h"

#include "query/schedule/schedule.h"
#include "query/spans/threads.h"

enum {
    DEEPEST_RUN = 64,
    MOST_EARLY_ENDS = 100000,
    DEEPEST_SEARCH = 1024, /* for an end that does not say which span's it is */
    FIRST_SWEEP = 1024,
};

/* An end, with what is known of where it was. */
struct end {
    const struct span_record *record;
    const struct track *track;
    size_t stream;
    uint64_t position;
    const char *values; /* as end_values_pack() left them, or NULL */
};

/* One whose begin may be in a stream that has not caught up yet. */
struct stray_end {
    struct span_record record;
    struct end end;
    uint64_t key[2];
};

static bool out_of_memory(struct pairing *pairing)
{
    return fail_memory(pairing->error);
}

/* Results */

static NOINLINE bool flush(struct pairing *pairing)
{
    struct span_sink *sink = pairing->request->sink;
    size_t count = pairing->delivery_count;
    pairing->delivery_count = 0;
    return !count || !sink || sink->take(sink, pairing->delivery, count) || out_of_memory(pairing);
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
    return LIKELY(pairing->delivery_count < SPANS_A_DELIVERY) || flush(pairing);
}

static bool deliver(struct pairing *pairing, const struct span *span)
{
    return deliver_as(pairing, span, span->duration_ns, span->self_ns);
}

static NOINLINE bool find_path(struct pairing *pairing, uint32_t parent, uint32_t name,
                               uint32_t *path)
{
    span_paths *paths = pairing->request->paths;
    void **slot = table_find_pair(&pairing->path_numbers, parent, name);
    slot = slot ? slot : table_slot_pair(&pairing->path_numbers, parent, name);
    if (slot && !*slot && VECTOR_PUSH(paths, (struct span_path){parent, name}))
        *slot = (void *)(uintptr_t)paths->count;
    return (*path = slot ? (uint32_t)(uintptr_t)*slot : 0) || out_of_memory(pairing);
}

static ALWAYS_INLINE bool amend(struct pairing *pairing, size_t stream, uint64_t position,
                                struct index_entry entry)
{
    return span_index_amend(pairing->index, stream, position, entry, pairing->error);
}

static struct gap_set *gaps_of(struct pairing *pairing, size_t stream, uint64_t match)
{
    return match_family(match) == FAMILY_KEYED ? &pairing->all_gaps : pairing->streams[stream].gaps;
}

/* Self time */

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

/* A whole span ends by itself, and is noticed to have when it is at the top. */
static NOINLINE bool end_whole_spans(struct pairing *pairing, struct span_stack *stack,
                                     int64_t time_ns)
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

static ALWAYS_INLINE bool advance(struct pairing *pairing, struct span_stack *stack,
                                  int64_t time_ns)
{
    if (UNLIKELY(stack->top && stack->top->is_whole) && !end_whole_spans(pairing, stack, time_ns))
        return false;
    return give_time(pairing, stack, time_ns);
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

/* Closing */

static bool give_up(struct pairing *pairing, struct open_span *span, int64_t time_ns)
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
                                const struct end *end, enum fate fate, bool nests, bool fans_out)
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

static bool close_span(struct pairing *pairing, struct open_span *open, const struct end *end,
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
        ((!nests && pairing->request->paths && !find_path(pairing, 0, span->name, &span->path)) ||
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
static bool keep_early_end(struct pairing *pairing, const struct end *end)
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

static bool note_unmatched(struct pairing *pairing, const struct end *end,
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

/* Finding an end's begin */

static struct open_span *latest_of_family(const struct span_stack *stack, enum span_family family)
{
    struct open_span *span = stack->top;
    for (int depth = 0; span && depth < DEEPEST_SEARCH; depth++, span = span->below)
        if (!span->is_whole && match_family(span->match) == family)
            return span;
    return NULL;
}

/* Two threads may use one number for tasks of their own, so an end's own thread comes first. */
static struct open_span *choose_namesake(struct open_span *latest, const struct end *end,
                                         const struct span_stack *stack)
{
    const struct span_record *record = end->record;
    bool is_identified = match_family(record->match) == FAMILY_IDENTIFIED;
    struct open_span *chosen = NULL, *span = latest;
    for (int depth = 0; span && depth < DEEPEST_SEARCH; depth++, span = span->older) {
        if (is_identified &&
            (span->stack->substream != record->scope || span->span.begin_ns > record->time_ns))
            continue;
        if (span->span.track == end->track->index || (stack && !stack->substream && !is_identified))
            return span;
        chosen = chosen ? chosen : span;
    }
    return chosen;
}

static bool keep_stray(struct pairing *pairing, const struct end *end, const uint64_t key[2])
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

static NOINLINE bool end_on_stack(struct pairing *pairing, struct span_stack *stack,
                                  const struct end *end)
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
        span = choose_namesake(open_spans_find(&pairing->open, key), end, stack);
        if (family == FAMILY_IDENTIFIED && !stack->substream && (!span || span->stack != stack))
            return keep_stray(pairing, end, key);
        /* The two texts of a tagged span need not be alike. */
        if (!span && family == FAMILY_TAGGED)
            span = latest_of_family(stack, family);
    }
    if (!span)
        return note_unmatched(pairing, end, stack);
    /* A function that was left by a long jump never ends. Other spans may overlap, and still do. */
    for (struct open_span *above = stack->top, *below; family == FAMILY_FUNCTION && above != span;
         above = below) {
        below = above->below;
        if (!above->is_whole && match_family(above->match) == family &&
            !give_up(pairing, above, end->record->time_ns))
            return false;
    }
    return close_span(pairing, span, end, false);
}

static bool take_strays(struct pairing *pairing)
{
    bool sound = open_spans_list_stack(&pairing->open, NULL) || out_of_memory(pairing);
    for (size_t i = 0; i < pairing->strays.count; i++) {
        struct stray_end *stray = &pairing->strays.items[i];
        stray->end.record = &stray->record;
        struct open_span *span =
            sound ? choose_namesake(open_spans_find(&pairing->open, stray->key), &stray->end, NULL)
                  : NULL;
        if (span)
            sound = close_span(pairing, span, &stray->end, false);
        else
            sound = sound && note_unmatched(pairing, &stray->end, NULL);
        free((void *)stray->end.values);
    }
    pairing->strays.count = 0;
    return sound;
}

static void key_of_rule(const struct span_record *record, uint64_t key[2])
{
    /* Above every stack's address and every process's number. */
    key[0] = record->match;
    key[1] = record->scope;
}

static bool fans_out(const struct pairing *pairing, uint64_t match)
{
    size_t rule = match >> MATCH_NAME_SHIFT & (MOST_PAIR_RULES - 1);
    return pairing->request->folding->classes.rules.pairs[rule].fans_out;
}

static NOINLINE bool end_by_key(struct pairing *pairing, const struct end *end)
{
    uint64_t key[2];
    key_of_rule(end->record, key);
    struct open_span *span = open_spans_find(&pairing->open, key);
    if (span)
        return close_span(pairing, span, end, fans_out(pairing, span->match));
    return note_unmatched(pairing, end, NULL);
}

/* Beginning */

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
        !give_up(pairing, stack->system_call, span->span.begin_ns))
        return false;
    struct open_span *parent = stack->top;
    if (UNLIKELY(pairing->request->paths)) {
        span->span.path = parent ? parent->span.path : 0;
        if (parent)
            parent->has_children |= span->is_visible;
        if (span->is_visible &&
            !find_path(pairing, span->span.path, span->span.name, &span->span.path))
            return false;
    }
    return LIKELY(open_spans_push(&pairing->open, stack, span)) || out_of_memory(pairing);
}

static bool begin_by_key(struct pairing *pairing, const struct span_record *record,
                         struct open_span *span)
{
    span->stack = NULL;
    key_of_rule(record, span->key);
    struct open_span *earlier =
        fans_out(pairing, record->match) ? open_spans_find(&pairing->open, span->key) : NULL;
    return (!earlier || give_up(pairing, earlier, record->time_ns)) &&
           (open_spans_list(&pairing->open, span) || out_of_memory(pairing));
}

static bool begin_whole(struct pairing *pairing, const struct span_record *record,
                        struct open_span *span, struct span_stack *stack)
{
    pairing->awaited_count -= span->is_awaited;
    span->is_awaited = false;
    span->is_whole = true;
    span->match = NO_MATCH;
    span->span.duration_ns = record->duration_ns;
    span->is_counted &= !pairing->is_cut;
    if (span->is_counted) {
        if ((pairing->is_cut = --pairing->spans_left == 0))
            pairing->selected_until_ns = record->time_ns;
        pairing->awaited_until_ns = MAX(pairing->awaited_until_ns, end_of(&span->span));
    }
    if (stack)
        return push(pairing, stack, span);
    span->stack = NULL;
    span->span.self_ns = span->span.duration_ns;
    bool sound =
        !span->is_counted ||
        ((!pairing->request->paths || find_path(pairing, 0, span->span.name, &span->span.path)) &&
         deliver(pairing, &span->span));
    open_spans_remove(&pairing->open, span);
    return sound;
}

/* Records */

static void note_threadless(struct pairing *pairing, const struct span_record *record,
                            const struct stream *stream)
{
    if (record->kind == RECORD_WHOLE || stream->trace->stream_count < 2 ||
        match_family(record->match) == FAMILY_SYSTEM_CALL ||
        match_family(record->match) == FAMILY_IDENTIFIED)
        return;
    *(record->is_inferred ? &pairing->awaits_switches : &pairing->lacks_threads) = stream->trace;
}

static NOINLINE bool take_span_record(struct pairing *pairing, size_t stream,
                                      const struct record_block *block,
                                      const struct span_record *record)
{
    const struct paired_stream *source = &pairing->streams[stream];
    uint32_t extra = block->extras ? block->extras[record - block->records] : 0;
    struct end end = {record, threads_find(pairing, record), stream, 0, NULL};
    if (!end.track)
        return out_of_memory(pairing);
    bool is_whole = record->kind == RECORD_WHOLE;
    bool is_keyed = !is_whole && match_family(record->match) == FAMILY_KEYED;
    bool can_pair = is_whole || record->match != NO_MATCH;
    struct index_entry entry = {.track = end.track->index,
                                .fate = record->kind == RECORD_BEGIN ? FATE_OPEN : FATE_NONE,
                                .nests = !is_keyed};
    bool is_doubtful = !is_whole && match_family(record->match) == FAMILY_DOUBTFUL;
    if (is_doubtful)
        entry = (struct index_entry){(uint32_t)record->match, entry.track, .fate = FATE_DOUBTFUL};
    if (pairing->index &&
        !span_index_add(pairing->index, stream, entry, &end.position, pairing->error))
        return false;
    if (is_doubtful) {
        pairing->result->counts.doubtful += record->is_in_range ? entry.value : 0;
        pairing->result->counts.meets_loss |= record->is_in_range && entry.value;
        return true;
    }
    if (!can_pair) {
        pairing->result->counts.unmatched_begins +=
            record->kind == RECORD_BEGIN && record->is_in_range;
        return record->kind != RECORD_END || note_unmatched(pairing, &end, NULL);
    }

    struct span_stack *stack = NULL;
    if (!is_keyed && (record->nests || !is_whole)) {
        if (end.track->kind != TRACK_THREAD)
            note_threadless(pairing, record, source->stream);
        stack =
            open_spans_find_stack(&pairing->open, end.track, record->scope, source->has_own_tasks);
        if (!stack)
            return out_of_memory(pairing);
        pairing->latest_track = end.track->index;
        if (!advance(pairing, stack, record->time_ns))
            return false;
    }
    if (record->kind == RECORD_END) {
        end.values = extra && pairing->index ? block->end_values.data + extra - 1 : NULL;
        if (is_keyed)
            return end_by_key(pairing, &end);
        bool sound = end_on_stack(pairing, stack, &end);
        open_spans_release_stack(&pairing->open, stack);
        return sound;
    }

    /* System calls do not nest, so the exit of the one before is missing. */
    bool is_call = !is_whole && match_family(record->match) == FAMILY_SYSTEM_CALL;
    if (is_call && stack->system_call && !give_up(pairing, stack->system_call, record->time_ns))
        return false;
    struct open_span *span = open_span(pairing, record, end.track->index, stream);
    if (!span)
        return out_of_memory(pairing);
    span->position = end.position;
    span->span.event = extra;
    span->span.substream = stack ? record->scope : 0;
    span->span.end_track = is_whole && !stack ? (uint32_t)record->scope : 0;
    if (is_call)
        stack->system_call = span;
    return is_whole   ? begin_whole(pairing, record, span, stack)
           : is_keyed ? begin_by_key(pairing, record, span)
                      : push(pairing, stack, span);
}

static NOINLINE bool take_any_record(struct pairing *pairing, size_t stream,
                                     const struct record_block *block,
                                     const struct span_record *record)
{
    switch (record->kind) {
    case RECORD_SWITCH:
        return threads_take_switch(pairing, stream, record);
    case RECORD_EVENT:
        return threads_take_event(pairing, stream, record);
    case RECORD_NAME:
    case RECORD_FORK:
        return threads_take_news(pairing, record);
    case RECORD_BEGIN:
    case RECORD_END:
    case RECORD_WHOLE:
        return take_span_record(pairing, stream, block, record);
    default:
        return schedule_take(pairing->request->schedule, pairing, stream, record);
    }
}

/* The short way, for a record that needs none of the above */

static ALWAYS_INLINE bool is_plain_track(const struct pairing *pairing, uint32_t index)
{
    return !tracks_get(&pairing->request->folding->tracks, index)->successor;
}

/* NULL unless the thread has one. */
static ALWAYS_INLINE struct span_stack *plain_stack(const struct pairing *pairing, uint32_t index)
{
    return index < pairing->open.of_threads.count && is_plain_track(pairing, index)
               ? pairing->open.of_threads.items[index]
               : NULL;
}

static ALWAYS_INLINE struct open_span *begin_plain(struct pairing *pairing, size_t stream,
                                                   const struct record_block *block,
                                                   const struct span_record *record, bool nests)
{
    struct open_span *span = open_span(pairing, record, record->track, stream);
    if (UNLIKELY(!span))
        return out_of_memory(pairing), NULL;
    if (UNLIKELY(block->extras))
        span->span.event = block->extras[record - block->records];
    struct index_entry entry = {.track = record->track, .fate = FATE_OPEN, .nests = nests};
    return !pairing->index ||
                   span_index_add(pairing->index, stream, entry, &span->position, pairing->error)
               ? span
               : NULL;
}

static ALWAYS_INLINE bool may_end_plain(const struct pairing *pairing, const struct gap_set *gaps,
                                        const struct record_block *block,
                                        const struct span_record *record,
                                        const struct open_span *span)
{
    return span->is_counted && record->time_ns >= span->span.begin_ns &&
           !gap_set_meets(gaps, (struct time_range){span->span.begin_ns, record->time_ns}) &&
           !(pairing->index && block->extras && block->extras[record - block->records]);
}

static ALWAYS_INLINE bool end_plain(struct pairing *pairing, size_t stream,
                                    const struct span_record *record, struct open_span *span,
                                    struct span_stack *stack)
{
    uint64_t duration_ns = (uint64_t)record->time_ns - (uint64_t)span->span.begin_ns;
    uint64_t self_ns = duration_ns, position;
    if (stack && !give_time(pairing, stack, record->time_ns))
        return false;
    self_ns = stack ? span->span.self_ns : self_ns;
    span->span.end_track = record->track;
    stop_awaiting(pairing, span, record->time_ns);
    struct index_entry begin = {duration_ns, span->span.track, record->track, FATE_PAIRED,
                                .nests = stack != NULL};
    struct index_entry end = {.track = record->track, .fate = FATE_PAIRED};
    bool sound = !pairing->index
                     ? deliver_as(pairing, &span->span, duration_ns, self_ns)
                     : amend(pairing, span->span.stream, span->position, begin) &&
                           span_index_add(pairing->index, stream, end, &position, pairing->error);
    open_spans_remove(&pairing->open, span);
    return sound;
}

static ALWAYS_INLINE bool take_keyed(struct pairing *pairing, size_t stream,
                                     const struct record_block *block,
                                     const struct span_record *record)
{
    if (!is_plain_track(pairing, record->track) || pairing->request->paths ||
        fans_out(pairing, record->match))
        return take_any_record(pairing, stream, block, record);
    if (record->kind == RECORD_BEGIN) {
        struct open_span *span = begin_plain(pairing, stream, block, record, false);
        return span && begin_by_key(pairing, record, span);
    }
    uint64_t key[2];
    key_of_rule(record, key);
    struct open_span *span = open_spans_find(&pairing->open, key);
    return span && may_end_plain(pairing, &pairing->all_gaps, block, record, span)
               ? end_plain(pairing, stream, record, span, NULL)
               : take_any_record(pairing, stream, block, record);
}

/* A span of a run. The run's first stands for whatever was open before it. */
struct run_span {
    const struct span_record *begin;
    uint64_t self_ns;
    uint64_t position; /* in the index */
};

static ALWAYS_INLINE bool nests_simply(uint64_t match)
{
    return match_family(match) < FAMILY_KEYED && match_family(match) != FAMILY_SYSTEM_CALL;
}

static ALWAYS_INLINE bool end_in_run(struct pairing *pairing, size_t stream,
                                     const struct record_block *block, struct run_span *open,
                                     int64_t time_ns, size_t depth, bool indexes)
{
    const struct span_record *begin = open->begin;
    uint64_t duration_ns = (uint64_t)time_ns - (uint64_t)begin->time_ns, position;
    if (indexes)
        return amend(pairing, stream, open->position,
                     (struct index_entry){duration_ns, begin->track, begin->track, FATE_PAIRED,
                                          .nests = true}) &&
               span_index_add(pairing->index, stream,
                              (struct index_entry){.track = begin->track, .fate = FATE_PAIRED},
                              &position, pairing->error);
    if (UNLIKELY(!begin->is_counted)) {
        open[-1].self_ns += begin->is_visible ? 0 : open->self_ns;
        return true;
    }
    struct span span = {.begin_ns = begin->time_ns, .name = begin->name, .fate = FATE_PAIRED};
    if (UNLIKELY(block->extras)) {
        span.depth = (uint16_t)MIN(depth, (size_t)UINT16_MAX);
        span.track = begin->track;
        span.stream = (uint32_t)stream;
        span.part = (uint32_t)pairing->streams[stream].part;
        span.event = block->extras[begin - block->records];
    }
    return deliver_as(pairing, &span, duration_ns, open->self_ns);
}

/* Puts the spans that a run leaves open on their thread's stack. */
static bool keep_open(struct pairing *pairing, size_t stream, const struct record_block *block,
                      const struct run_span *run, const struct run_span *top,
                      struct span_stack *stack)
{
    if (stack->top)
        stack->top->span.self_ns += run->self_ns;
    while (run++ < top) {
        struct open_span *span = open_span(pairing, run->begin, run->begin->track, stream);
        if (!span || !open_spans_push(&pairing->open, stack, span))
            return out_of_memory(pairing);
        span->span.self_ns = run->self_ns;
        span->span.event = block->extras ? block->extras[run->begin - block->records] : 0;
        span->position = run->position;
    }
    return true;
}

/*
 * Most spans begin and end within a run of one thread's records, with no gap near. Those
 * never get onto the thread's stack. It moves *next past the run.
 */
static ALWAYS_INLINE bool take_run_as(struct pairing *pairing, size_t stream,
                                      const struct record_block *block,
                                      const struct span_record **next, int64_t last_ns,
                                      struct span_stack *stack, bool indexes)
{
    struct run_span run[DEEPEST_RUN], *top = run;
    const struct span_record *record = *next, *const end = block->records + block->count;
    const uint32_t track = record->track;
    int64_t reached_ns = stack->reached_ns, ended_ns = pairing->awaited_until_ns;
    bool sound = true;
    *run = (struct run_span){0};
    for (; record < end && LIKELY(sound); record++) {
        int64_t time_ns = record->time_ns;
        if (UNLIKELY(record->track != track || record->scope || record->is_inferred ||
                     time_ns < reached_ns || time_ns > last_ns))
            break;
        uint64_t self_ns = top->self_ns + ((uint64_t)time_ns - (uint64_t)reached_ns);
        if (record->kind == RECORD_BEGIN) {
            if (UNLIKELY(top == run + DEEPEST_RUN - 1 || !nests_simply(record->match)))
                break;
            top->self_ns = self_ns;
            *++top = (struct run_span){.begin = record};
            struct index_entry entry = {.track = track, .fate = FATE_OPEN, .nests = true};
            sound = !indexes ||
                    span_index_add(pairing->index, stream, entry, &top->position, pairing->error);
        } else {
            if (UNLIKELY(record->kind != RECORD_END || top == run ||
                         top->begin->match != record->match ||
                         (indexes && block->extras && block->extras[record - block->records])))
                break;
            top->self_ns = self_ns;
            ended_ns = top->begin->is_in_range ? time_ns : ended_ns;
            sound = end_in_run(pairing, stream, block, top, time_ns,
                               stack->depth + (size_t)(top - run), indexes);
            top--;
        }
        reached_ns = time_ns;
    }
    *next = record;
    stack->reached_ns = reached_ns;
    pairing->awaited_until_ns = MAX(pairing->awaited_until_ns, ended_ns);
    return sound && keep_open(pairing, stream, block, run, top, stack);
}

static NOINLINE bool take_run(struct pairing *pairing, size_t stream,
                              const struct record_block *block, const struct span_record **next,
                              int64_t last_ns, struct span_stack *stack)
{
    return pairing->index ? take_run_as(pairing, stream, block, next, last_ns, stack, true)
                          : take_run_as(pairing, stream, block, next, last_ns, stack, false);
}

/* Whether a run can start here. Where threads take turns record by record, none pays. */
static ALWAYS_INLINE bool starts_run(const struct span_record *record,
                                     const struct span_record *end, int64_t last_ns,
                                     const struct span_stack *stack)
{
    return record->time_ns >= stack->reached_ns && record + 1 < end &&
           record[1].track == record->track && record[1].time_ns <= last_ns;
}

bool pairing_take(struct pairing *pairing, size_t stream, struct record_block *block,
                  int64_t last_ns)
{
    const struct gap_set *gaps = pairing->streams[stream].gaps;
    const struct span_record *record = block->records + block->done;
    const struct span_record *const end = block->records + block->count;
    struct span_stack *stack = NULL;
    uint32_t track = 0;
    bool sound = true;
    const int64_t first_ns = record->time_ns;
    const bool takes_runs =
        !pairing->request->paths && !gap_set_meets(gaps, (struct time_range){first_ns, last_ns});
    for (; record < end && record->time_ns <= last_ns && LIKELY(sound); record++) {
        if (UNLIKELY(record->kind == RECORD_NOTICE))
            break;
        enum span_family family = match_family(record->match);
        bool is_simple = record->kind <= RECORD_END && !record->is_inferred;
        if (is_simple && family == FAMILY_KEYED) {
            sound = take_keyed(pairing, stream, block, record);
            continue;
        }
        is_simple &= !record->scope && nests_simply(record->match);
        if (is_simple && UNLIKELY(record->track != track))
            stack = plain_stack(pairing, track = record->track);
        struct open_span *top = is_simple && stack ? stack->top : NULL;
        if (UNLIKELY(!is_simple || !stack || (top && top->is_whole))) {
            sound = take_any_record(pairing, stream, block, record);
            track = 0;
        } else if (record->kind == RECORD_BEGIN && takes_runs && record->time_ns >= first_ns &&
                   starts_run(record, end, last_ns, stack)) {
            const struct span_record *next = record;
            sound = take_run(pairing, stream, block, &next, last_ns, stack);
            record = next - 1;
        } else if (record->kind == RECORD_BEGIN) {
            struct open_span *span = give_time(pairing, stack, record->time_ns)
                                         ? begin_plain(pairing, stream, block, record, true)
                                         : NULL;
            sound = LIKELY(span) && push(pairing, stack, span);
        } else if (LIKELY(top && top->match == record->match &&
                          record->time_ns >= stack->reached_ns &&
                          may_end_plain(pairing, gaps, block, record, top))) {
            sound = end_plain(pairing, stream, record, top, stack);
        } else {
            sound = take_any_record(pairing, stream, block, record);
        }
    }
    block->done = (size_t)(record - block->records);
    return sound;
}

/* Ending */

typedef bool stack_visitor(struct pairing *pairing, struct span_stack *stack, int64_t time_ns);

/* Tasks' stacks that it leaves empty are given up. */
static bool visit_stacks(struct pairing *pairing, stack_visitor *visit, int64_t time_ns)
{
    struct open_spans *open = &pairing->open;
    VECTOR(struct span_stack *) tasks = {0};
    bool sound = true;
    void **slot;
    for (size_t at = 0; sound && (slot = table_next(&open->tasks, &at));)
        sound = VECTOR_PUSH(&tasks, *slot) || out_of_memory(pairing);
    for (size_t i = 0; sound && i < tasks.count; i++) {
        sound = visit(pairing, tasks.items[i], time_ns);
        open_spans_release_stack(open, tasks.items[i]);
    }
    for (size_t i = 0; sound && i < open->of_threads.count; i++)
        sound = !open->of_threads.items[i] || visit(pairing, open->of_threads.items[i], time_ns);
    VECTOR_FREE(&tasks);
    return sound;
}

bool pairing_catch_up(struct pairing *pairing, int64_t time_ns)
{
    if (pairing->strays.count && !take_strays(pairing))
        return false;
    /* Nothing more may come for a task whose spans are whole. */
    if (pairing->open.tasks.count < MAX(pairing->next_sweep, (size_t)FIRST_SWEEP))
        return true;
    bool sound = visit_stacks(pairing, end_whole_spans, time_ns);
    pairing->next_sweep = 2 * pairing->open.tasks.count;
    return sound;
}

static bool empty_stack(struct pairing *pairing, struct span_stack *stack, int64_t time_ns)
{
    bool sound = true;
    while (sound && (sound = end_whole_spans(pairing, stack, time_ns)) && stack->top)
        sound = give_up(pairing, stack->top, time_ns);
    return sound;
}

static void warn_of_threadless(struct pairing *pairing)
{
    const struct trace *threadless = pairing->lacks_threads  ? pairing->lacks_threads
                                     : pairing->has_switched ? NULL
                                                             : pairing->awaits_switches;
    if (threadless)
        notices_warn_once(
            pairing->request->warnings,
            "%s: its events do not name their thread, so spans are paired within each "
            "stream, and wrongly where threads share or change one; record with the vtid "
            "context, or use --key",
            threadless->path);
}

static bool tell_open(struct pairing *pairing, struct open_span *open)
{
    struct pass_result *result = pairing->result;
    open->span.part = EARLIER_PART;
    struct span span = open->span;
    span.fate = FATE_OPEN;
    result->needs_index |= open->outlived_parent;
    result->spoils_state |= open->is_whole;
    if (open->has_served)
        return true;
    result->counts.unmatched_begins++;
    return !open->is_counted || deliver(pairing, &span);
}

static bool tell_stack(struct pairing *pairing, struct span_stack *stack, int64_t time_ns)
{
    (void)time_ns;
    bool sound = true;
    for (struct open_span *span = stack->top; span && sound; span = span->below)
        sound = tell_open(pairing, span);
    return sound;
}

bool pairing_pause(struct pairing *pairing)
{
    warn_of_threadless(pairing);
    /* Both go by the numbers of streams, which the next inputs may change. */
    pairing->result->spoils_state |= pairing->cpus.count || pairing->all_gaps.unended_ns.count;
    bool sound = visit_stacks(pairing, tell_stack, 0);
    void **slot;
    for (size_t at = 0; sound && (slot = table_next(&pairing->open.by_match, &at));)
        for (struct open_span *span = *slot; sound && span && !span->stack; span = span->older)
            sound = tell_open(pairing, span);
    return sound && flush(pairing);
}

bool pairing_finish(struct pairing *pairing)
{
    warn_of_threadless(pairing);
    if ((pairing->request->schedule && !schedule_finish(pairing->request->schedule, pairing)) ||
        !pairing_catch_up(pairing, INT64_MAX) || !visit_stacks(pairing, empty_stack, INT64_MAX))
        return false;
    /* Those that are paired by keys are left. Removing one may move another to an earlier place. */
    struct table *keyed = &pairing->open.by_match;
    while (keyed->count) {
        void **slot;
        for (size_t at = 0; (slot = table_next(keyed, &at)); at--)
            if (!give_up(pairing, *slot, INT64_MAX))
                return false;
    }
    return flush(pairing);
}

void pairing_free(struct pairing *pairing)
{
    for (size_t i = 0; i < pairing->strays.count; i++)
        free((void *)pairing->strays.items[i].end.values);
    VECTOR_FREE(&pairing->strays);
    VECTOR_FREE(&pairing->cpus);
    gap_set_free(&pairing->all_gaps);
    open_spans_free(&pairing->open);
    table_free(&pairing->early_ends);
    table_free(&pairing->path_numbers);
}
