#include "query/spans/pairing.h"

#include "query/schedule/schedule.h"
#include "query/spans/pairing_steps.h"
#include "query/spans/threads.h"

enum {
    FIRST_SWEEP = 1024
};

bool pairing_flush(struct pairing *pairing)
{
    struct span_sink *sink = pairing->request->sink;
    size_t count = pairing->delivery_count;
    pairing->delivery_count = 0;
    return !count || !sink || sink->take(sink, pairing->delivery, count) || out_of_memory(pairing);
}

bool pairing_find_path(struct pairing *pairing, uint32_t parent, uint32_t name, uint32_t *path)
{
    span_paths *paths = pairing->request->paths;
    void **slot = table_find_pair(&pairing->path_numbers, parent, name);
    slot = slot ? slot : table_slot_pair(&pairing->path_numbers, parent, name);
    if (slot && !*slot && VECTOR_PUSH(paths, (struct span_path){parent, name}))
        *slot = (void *)(uintptr_t)paths->count;
    return (*path = slot ? (uint32_t)(uintptr_t)*slot : 0) || out_of_memory(pairing);
}

static ALWAYS_INLINE bool advance(struct pairing *pairing, struct span_stack *stack,
                                  int64_t time_ns)
{
    if (UNLIKELY(stack->top && stack->top->is_whole) &&
        !closing_end_whole_spans(pairing, stack, time_ns))
        return false;
    return give_time(pairing, stack, time_ns);
}

bool pairing_begin_by_key(struct pairing *pairing, const struct span_record *record,
                          struct open_span *span)
{
    span->stack = NULL;
    key_of_rule(record, span->key);
    struct open_span *earlier =
        fans_out(pairing, record->match) ? open_spans_find(&pairing->open, span->key) : NULL;
    return (!earlier || closing_give_up(pairing, earlier, record->time_ns)) &&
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
        !span->is_counted || ((!pairing->request->paths ||
                               pairing_find_path(pairing, 0, span->span.name, &span->span.path)) &&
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
    struct span_end end = {record, threads_find(pairing, record), stream, 0, NULL};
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
        return record->kind != RECORD_END || closing_note_unmatched(pairing, &end, NULL);
    }

    if (UNLIKELY(tracks_get(&pairing->request->folding->tracks, record->track)->claimed) &&
        !threads_take_claim(pairing, record))
        return false;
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
            return closing_end_by_key(pairing, &end);
        bool sound = closing_end_on_stack(pairing, stack, &end);
        open_spans_release_stack(&pairing->open, stack);
        return sound;
    }

    /* System calls do not nest, so the exit of the one before is missing. */
    bool is_call = !is_whole && match_family(record->match) == FAMILY_SYSTEM_CALL;
    if (is_call && stack->system_call &&
        !closing_give_up(pairing, stack->system_call, record->time_ns))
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
           : is_keyed ? pairing_begin_by_key(pairing, record, span)
                      : push(pairing, stack, span);
}

bool pairing_take_record(struct pairing *pairing, size_t stream, const struct record_block *block,
                         const struct span_record *record)
{
    switch (record->kind) {
    case RECORD_SWITCH:
        return threads_take_switch(pairing, stream, record);
    case RECORD_EVENT:
        return threads_take_event(pairing, stream, record);
    case RECORD_NAME:
    case RECORD_FORK:
    case RECORD_PROCESS:
        return threads_take_news(pairing, record);
    case RECORD_BEGIN:
    case RECORD_END:
    case RECORD_WHOLE:
        return take_span_record(pairing, stream, block, record);
    default:
        return schedule_take(pairing->request->schedule, pairing, stream, record);
    }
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
    if (pairing->strays.count && !closing_take_strays(pairing))
        return false;
    /* Nothing more may come for a task whose spans are whole. */
    if (pairing->open.tasks.count < MAX(pairing->next_sweep, (size_t)FIRST_SWEEP))
        return true;
    bool sound = visit_stacks(pairing, closing_end_whole_spans, time_ns);
    pairing->next_sweep = 2 * pairing->open.tasks.count;
    return sound;
}

static bool empty_stack(struct pairing *pairing, struct span_stack *stack, int64_t time_ns)
{
    bool sound = true;
    while (sound && (sound = closing_end_whole_spans(pairing, stack, time_ns)) && stack->top)
        sound = closing_give_up(pairing, stack->top, time_ns);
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
    return sound && pairing_flush(pairing);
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
            if (!closing_give_up(pairing, *slot, INT64_MAX))
                return false;
    }
    return pairing_flush(pairing);
}

void pairing_free(struct pairing *pairing)
{
    closing_free_strays(pairing);
    VECTOR_FREE(&pairing->cpus);
    VECTOR_FREE(&pairing->partners);
    gap_set_free(&pairing->all_gaps);
    open_spans_free(&pairing->open);
    table_free(&pairing->early_ends);
    table_free(&pairing->path_numbers);
}
