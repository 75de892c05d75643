#include "query/spans/queues.h"

/* One that bears on the answer only if a selected span turns out to reach that far. */
struct late_notice {
    int64_t time_ns;
    size_t index;
};

struct trace_state {
    struct gap_set gaps;
    int64_t reached_ns;
    int64_t whole_since_ns; /* before which some stream lacks its packets */
    int64_t paired_ns;      /* what earlier passes have reached */
};

struct pairing_state {
    struct pairing pairing;
    struct table traces;
    struct pairing_counts counts; /* without the spans that are still open */
};

struct pairing_state *pairing_state_new(void)
{
    return calloc(1, sizeof(struct pairing_state));
}

static void free_traces(struct table *traces)
{
    void **slot;
    for (size_t at = 0; (slot = table_next(traces, &at));)
        if (*slot)
            gap_set_free(&((struct trace_state *)*slot)->gaps);
    table_free(traces);
}

void pairing_state_free(struct pairing_state *state)
{
    if (!state)
        return;
    pairing_free(&state->pairing);
    free_traces(&state->traces);
    free(state);
}

struct queue {
    size_t stream;
    struct trace_state *trace;
    struct time_range range;
    struct record_block *first, *last;
    bool is_waiting;
    bool is_damaged; /* since damaged_ns, and no event has followed yet */
    int64_t damaged_ns;
    int64_t reached_ns; /* by the blocks that were accepted */
    uint64_t touched;   /* by those that are due */
    int64_t next_ns;    /* while it is merged */
    struct notices notices;
    struct notices late;
    VECTOR(struct late_notice) late_times;
};

static bool out_of_memory(struct queues *queues)
{
    return fail_memory(queues->pairing.error);
}

static bool add_gap(struct queues *queues, size_t stream, struct time_range gap)
{
    return (gap_set_add(queues->pairing.streams[stream].gaps, gap) &&
            gap_set_add(&queues->pairing.streams[stream].own_gaps, gap) &&
            gap_set_add(&queues->pairing.all_gaps, gap)) ||
           out_of_memory(queues);
}

static bool init_queue(struct queues *queues, const struct stream *stream,
                       struct trace_state *trace)
{
    const struct selection *selection = queues->pairing.request->selection;
    struct time_range range = selection_range(selection, stream->index);
    queues->items[stream->index] = (struct queue){
        .stream = stream->index, .trace = trace, .range = range, .reached_ns = INT64_MIN};
    queues->range = (struct time_range){MIN(queues->range.begin_ns, range.begin_ns),
                                        MAX(queues->range.end_ns, range.end_ns)};
    queues->pairing.streams[stream->index] = (struct paired_stream){
        stream, .gaps = &trace->gaps, .has_own_tasks = stream->trace->has_tasks_per_thread};
    if (stream->lacks_end &&
        !add_gap(queues, stream->index, (struct time_range){stream->range.end_ns, INT64_MAX}))
        return false;
    /* The buffers of a flight recording reach back unequally. */
    const struct stream_position *begin =
        selection->windows ? &selection->windows[stream->index].begin : NULL;
    bool goes_on = begin && (begin->part || begin->items.events || begin->items.notices);
    if (!stream->lacks_start || goes_on || stream->range.begin_ns == SPUR_NO_TIME)
        return true;
    trace->whole_since_ns = MAX(trace->whole_since_ns, stream->range.begin_ns);
    return add_gap(queues, stream->index, (struct time_range){INT64_MIN, stream->range.begin_ns});
}

/* With them, the order of events matters across traces too. */
static bool has_keys(const struct pass_request *request)
{
    const struct span_rules *rules = &request->folding->classes.rules;
    for (size_t i = 0; i < rules->pair_count; i++)
        if (rules->pairs[i].key_count)
            return true;
    return false;
}

static struct trace_state *find_trace(struct queues *queues, const char *name)
{
    void **slot = table_slot(&queues->traces, name, strlen(name));
    if (slot && !*slot)
        *slot =
            arena_copy(&queues->traces.keys,
                       &(struct trace_state){.reached_ns = INT64_MIN, .whole_since_ns = INT64_MIN},
                       sizeof(struct trace_state));
    return slot ? *slot : NULL;
}

bool queues_init(struct queues *queues, const struct pass_request *request,
                 struct pass_result *result, struct spur_error *error)
{
    const struct selection *selection = request->selection;
    const struct inputs *inputs = selection->inputs;
    bool gives_spans = request->kind != PASS_INDEX;
    *queues = (struct queues){
        .items = calloc(inputs->streams.count + 1, sizeof *queues->items),
        .range = {INT64_MAX, INT64_MIN},
        .is_ordered = request->folding->tracks.has_rival_claims ||
                      (gives_spans && (selection->limit != NO_LIMIT || selection->stops_at_fault))};
    struct pairing *pairing = &queues->pairing;
    if (request->state) {
        *pairing = request->state->pairing;
        queues->traces = request->state->traces;
        result->counts = request->state->counts;
    }
    pairing->request = request;
    pairing->result = result;
    pairing->error = error;
    pairing->index = gives_spans ? NULL : &request->folding->index;
    pairing->streams = calloc(inputs->streams.count + 1, sizeof *pairing->streams);
    pairing->awaited_until_ns = pairing->reached_ns = INT64_MIN;
    pairing->spans_left = gives_spans ? selection->limit : NO_LIMIT;
    pairing->is_cut = pairing->spans_left == 0;
    pairing->lacks_threads = pairing->awaits_switches = NULL;
    if (!pairing->streams || !queues->items)
        return out_of_memory(queues);
    queues->count = inputs->streams.count;
    int64_t latest_ns = INT64_MIN;
    void **slot;
    for (size_t at = 0; has_keys(request) && (slot = table_next(&queues->traces, &at));)
        latest_ns = MAX(latest_ns, ((struct trace_state *)*slot)->reached_ns);
    for (size_t i = 0; i < inputs->traces.count; i++) {
        const struct trace *trace = inputs->traces.items[i];
        struct trace_state *state = find_trace(queues, trace->name);
        if (!state)
            return out_of_memory(queues);
        state->paired_ns = MAX(state->reached_ns, latest_ns);
        /* The streams that are left still tell what ran on their own CPUs. */
        if (trace->lacks_stream &&
            !(gap_set_add(&state->gaps, ALL_TIME) && gap_set_add(&pairing->all_gaps, ALL_TIME)))
            return out_of_memory(queues);
        for (size_t j = 0; j < trace->stream_count; j++)
            if (!init_queue(queues, trace->streams[j], state))
                return false;
    }
    pairing->selected_until_ns = queues->range.end_ns;
    return true;
}

/* Accepting */

static bool end_damage(struct queues *queues, struct queue *queue, int64_t time_ns)
{
    struct time_range gap = {queue->damaged_ns, time_ns};
    queue->is_damaged = false;
    return (gap_set_end(queues->pairing.streams[queue->stream].gaps, gap) &&
            gap_set_end(&queues->pairing.streams[queue->stream].own_gaps, gap) &&
            gap_set_end(&queues->pairing.all_gaps, gap)) ||
           out_of_memory(queues);
}

/* They are known before any record that follows their begin is paired, in whatever stream. */
static bool accept_gaps(struct queues *queues, struct queue *queue,
                        const struct record_block *block)
{
    if (queue->is_damaged && block->first_ns != SPUR_NO_TIME &&
        !end_damage(queues, queue, block->first_ns))
        return false;
    for (size_t i = 0; i < block->gaps.count; i++) {
        struct time_range gap = block->gaps.items[i];
        gap.begin_ns = MAX(gap.begin_ns, queue->reached_ns);
        gap.end_ns = MAX(gap.end_ns, gap.begin_ns);
        if (gap.end_ns == INT64_MAX && queue->is_damaged)
            continue;
        if (!add_gap(queues, queue->stream, gap))
            return false;
        queue->damaged_ns = gap.end_ns == INT64_MAX ? gap.begin_ns : queue->damaged_ns;
        queue->is_damaged |= gap.end_ns == INT64_MAX;
    }
    queue->reached_ns = MAX(queue->reached_ns, block->reached_ns);
    queues->pairing.reached_ns = MAX(queues->pairing.reached_ns, block->reached_ns);
    /* Whole spans may be missing beside these events. */
    queues->pairing.result->counts.meets_loss |=
        block->first_ns != SPUR_NO_TIME && block->first_ns <= queue->range.end_ns &&
        block->reached_ns >= queue->range.begin_ns &&
        MAX(block->first_ns, queue->range.begin_ns) < queue->trace->whole_since_ns;
    if (block->count) {
        /* It comes too late for what an earlier pass has paired. */
        queues->pairing.result->spoils_state |= block->records->time_ns < queue->trace->paired_ns;
        queue->trace->reached_ns =
            MAX(queue->trace->reached_ns, block->records[block->count - 1].time_ns);
    }
    return true;
}

bool queues_accept(struct queues *queues, size_t stream, struct record_block *blocks)
{
    struct queue *queue = &queues->items[stream];
    bool sound = true;
    *(queue->first ? &queue->last->next : &queue->first) = blocks;
    for (; blocks; blocks = blocks->next)
        sound = accept_gaps(queues, queue, queue->last = blocks) && sound;
    return sound &&
           (queue->is_waiting || (queue->is_waiting = VECTOR_PUSH(&queues->waiting, queue)) ||
            out_of_memory(queues));
}

/* Taking */

static bool take_notice(struct queues *queues, struct queue *queue, struct record_block *block)
{
    struct pairing *pairing = &queues->pairing;
    const struct span_record *record = &block->records[block->done++];
    struct notice *notice = &block->notices.list.items[record->notice];
    pairing->streams[queue->stream].gap_count += notice_hides_events(notice);
    if (!pairing->request->notices || !record->is_counted || queues->has_stopped_at_fault)
        return true;
    if (!notice_is_loss(notice) && (pairing->is_cut || record->time_ns > queue->range.end_ns)) {
        struct late_notice late = {record->time_ns, queue->late.list.count};
        notices_add(&queue->late, notice);
        return (!queue->late.failed && VECTOR_PUSH(&queue->late_times, late)) ||
               out_of_memory(queues);
    }
    if (!pairing->is_cut && notice_cut_to(notice, queue->range))
        tally_notice(&pairing->result->tally, &queue->notices, notice);
    if (notice->shown.kind == SPUR_NOTICE_ERROR && pairing->request->selection->stops_at_fault)
        pairing->is_cut = queues->has_stopped_at_fault = true;
    return true;
}

/* Leaves the queue empty, or with a record next. */
static bool skip_spent(struct queues *queues, struct queue *queue)
{
    struct pairing *pairing = &queues->pairing;
    for (struct record_block *block; (block = queue->first);) {
        if (block->begins_part) {
            block->begins_part = false;
            pairing->streams[queue->stream].part = block->part;
            if (pairing->index &&
                !span_index_begin_part(pairing->index, queue->stream, block->part))
                return out_of_memory(queues);
        }
        if (block->done < block->count)
            break;
        queue->first = block->next;
        block->next = queues->spent;
        queues->spent = block;
    }
    return true;
}

static int64_t next_time(const struct queue *queue)
{
    return queue->first->records[queue->first->done].time_ns;
}

static bool take(struct queues *queues, struct queue *queue, int64_t last_ns)
{
    while (queue->first && next_time(queue) <= last_ns) {
        struct record_block *block = queue->first;
        if (!(UNLIKELY(block->records[block->done].kind == RECORD_NOTICE)
                  ? take_notice(queues, queue, block)
                  : pairing_take(&queues->pairing, queue->stream, block, last_ns)) ||
            (block->done == block->count && !skip_spent(queues, queue)))
            return false;
    }
    return true;
}

/* Of two records of one instant, the earlier stream's comes first. Those with no time commute. */
static int64_t last_before(const struct queue *queue, struct horizon horizon)
{
    return horizon.time_ns - (queue->stream > horizon.stream && horizon.time_ns != SPUR_NO_TIME);
}

static bool comes_first(const struct queue *a, const struct queue *b)
{
    return a->next_ns != b->next_ns ? a->next_ns < b->next_ns : a->stream < b->stream;
}

static void sift_down(struct queue **heap, size_t count, size_t at)
{
    struct queue *queue = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_first(heap[child + 1], heap[child]);
        if (!comes_first(heap[child], queue))
            break;
        heap[at] = heap[child];
    }
    heap[at] = queue;
}

static bool merge(struct queues *queues, struct horizon horizon)
{
    struct queue **heap = queues->merged.items;
    size_t count = queues->merged.count;
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
    while (count) {
        struct queue *queue = heap[0];
        const struct queue *second = count < 2                                    ? NULL
                                     : count > 2 && comes_first(heap[2], heap[1]) ? heap[2]
                                                                                  : heap[1];
        int64_t last_ns = last_before(queue, horizon);
        if (!take(queues, queue,
                  second ? last_before(queue, (struct horizon){second->next_ns, second->stream})
                         : last_ns))
            return false;
        if (!queue->first || (queue->next_ns = next_time(queue)) > last_ns)
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
    return true;
}

static bool is_due(const struct record_block *block, int64_t last_ns)
{
    return block && (block->done == block->count || block->records[block->done].time_ns <= last_ns);
}

bool queues_advance(struct queues *queues, struct horizon horizon)
{
    uint64_t seen = 0, shared = 0;
    size_t kept = 0;
    for (size_t i = 0; i < queues->waiting.count; i++) {
        struct queue *queue = queues->waiting.items[i];
        if (!skip_spent(queues, queue))
            return false;
        if (!(queue->is_waiting = queue->first))
            continue;
        queues->waiting.items[kept++] = queue;
        queue->touched = 0;
        for (const struct record_block *block = queue->first;
             is_due(block, last_before(queue, horizon)); block = block->next)
            queue->touched |= block->touched;
        shared |= seen & queue->touched;
        seen |= queue->touched;
    }
    queues->waiting.count = kept;
    queues->merged.count = 0;
    for (size_t i = 0; i < kept; i++) {
        struct queue *queue = queues->waiting.items[i];
        int64_t last_ns = last_before(queue, horizon);
        if ((queue->next_ns = next_time(queue)) > last_ns)
            continue;
        if (!(queues->is_ordered || queue->touched & shared
                  ? VECTOR_PUSH(&queues->merged, queue) || out_of_memory(queues)
                  : take(queues, queue, last_ns)))
            return false;
    }
    return merge(queues, horizon) && pairing_catch_up(&queues->pairing, horizon.time_ns);
}

/* Ending */

bool queues_have_all(const struct queues *queues, int64_t time_ns)
{
    const struct pairing *pairing = &queues->pairing;
    return (pairing->is_cut || time_ns > queues->range.end_ns) && !pairing->awaited_count &&
           time_ns > pairing->awaited_until_ns;
}

static void gather_notices(struct queues *queues)
{
    struct pairing *pairing = &queues->pairing;
    struct notices *notices = pairing->request->notices;
    struct tally *tally = &pairing->result->tally;
    for (struct queue *queue = queues->items; queue < queues->items + queues->count; queue++) {
        for (size_t i = 0; i < queue->notices.list.count; i++)
            notices_add_or_count(notices, &queue->notices.list.items[i]);
        for (size_t i = 0; i < queue->late_times.count; i++)
            if (queue->late_times.items[i].time_ns < pairing->awaited_until_ns)
                tally_notice(tally, notices,
                             &queue->late.list.items[queue->late_times.items[i].index]);
        notices->failed |= queue->notices.failed;
    }
    const struct notices *gaps = &pairing->request->selection->inputs->gaps;
    for (size_t i = 0; i < gaps->list.count; i++)
        tally_notice(tally, notices, &gaps->list.items[i]);
}

bool queues_finish(struct queues *queues)
{
    struct pairing *pairing = &queues->pairing;
    struct pairing_counts *counts = &pairing->result->counts;
    struct pairing_state *state = pairing->request->state;
    if (state)
        state->counts = *counts;
    if (!(state ? pairing_pause(pairing) : pairing_finish(pairing)))
        return false;
    counts->meets_loss |=
        counts->unmatched_ends &&
        gap_set_meets(&pairing->all_gaps, (struct time_range){INT64_MIN, queues->range.end_ns});
    /* Whole spans may have lost children after the selection's end. */
    counts->meets_loss |=
        pairing->awaited_until_ns > pairing->selected_until_ns && pairing->result->tally.events &&
        gap_set_meets(&pairing->all_gaps,
                      (struct time_range){pairing->selected_until_ns, pairing->awaited_until_ns});
    if (pairing->request->notices)
        gather_notices(queues);
    return !pairing->request->notices || !pairing->request->notices->failed ||
           out_of_memory(queues);
}

void queues_free(struct queues *queues)
{
    for (struct queue *queue = queues->items; queue && queue < queues->items + queues->count;
         queue++) {
        record_blocks_free(queue->first);
        notices_free(&queue->notices);
        notices_free(&queue->late);
        VECTOR_FREE(&queue->late_times);
        gap_set_free(&queues->pairing.streams[queue - queues->items].own_gaps);
    }
    record_blocks_free(queues->spent);
    VECTOR_FREE(&queues->waiting);
    VECTOR_FREE(&queues->merged);
    free(queues->pairing.streams);
    struct pairing_state *state = queues->pairing.request->state;
    if (state) {
        state->pairing = queues->pairing;
        state->traces = queues->traces;
    } else {
        pairing_free(&queues->pairing);
        free_traces(&queues->traces);
    }
    free(queues->items);
}
