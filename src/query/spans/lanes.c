#include "query/spans/lanes.h"

/* One that bears on the answer only if a selected span turns out to reach that far. */
struct late_notice {
    int64_t time_ns;
    size_t index;
};

struct trace_state {
    struct gap_set gaps;
    int64_t reached_ns;
    int64_t paired_ns; /* what earlier passes have reached */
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

struct lane {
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

static bool out_of_memory(struct lanes *lanes)
{
    return fail_memory(lanes->pairing.error);
}

static bool add_gap(struct lanes *lanes, size_t stream, struct time_range gap)
{
    return (gap_set_add(lanes->pairing.streams[stream].gaps, gap) &&
            gap_set_add(&lanes->pairing.all_gaps, gap)) ||
           out_of_memory(lanes);
}

static bool init_lane(struct lanes *lanes, const struct stream *stream, struct trace_state *trace)
{
    const struct selection *selection = lanes->pairing.request->selection;
    struct time_range range = selection_range(selection, stream->index);
    lanes->items[stream->index] = (struct lane){
        .stream = stream->index, .trace = trace, .range = range, .reached_ns = INT64_MIN};
    lanes->range = (struct time_range){MIN(lanes->range.begin_ns, range.begin_ns),
                                       MAX(lanes->range.end_ns, range.end_ns)};
    lanes->pairing.streams[stream->index] = (struct paired_stream){
        stream, .gaps = &trace->gaps, .has_own_tasks = stream->trace->has_tasks_per_thread};
    /* The buffers of a flight recording reach back unequally. */
    const struct stream_position *begin =
        selection->windows ? &selection->windows[stream->index].begin : NULL;
    bool goes_on = begin && (begin->part || begin->items.events || begin->items.notices);
    return !stream->lacks_start || goes_on || stream->range.begin_ns == SPUR_NO_TIME ||
           add_gap(lanes, stream->index, (struct time_range){INT64_MIN, stream->range.begin_ns});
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

static struct trace_state *find_trace(struct lanes *lanes, const char *name)
{
    void **slot = table_slot(&lanes->traces, name, strlen(name));
    if (slot && !*slot)
        *slot = arena_copy(&lanes->traces.keys, &(struct trace_state){.reached_ns = INT64_MIN},
                           sizeof(struct trace_state));
    return slot ? *slot : NULL;
}

bool lanes_init(struct lanes *lanes, const struct pass_request *request, struct pass_result *result,
                struct spur_error *error)
{
    const struct selection *selection = request->selection;
    const struct inputs *inputs = selection->inputs;
    bool gives_spans = request->kind != PASS_INDEX;
    *lanes = (struct lanes){
        .items = calloc(inputs->streams.count + 1, sizeof *lanes->items),
        .range = {INT64_MAX, INT64_MIN},
        .is_ordered = gives_spans && (selection->limit != NO_LIMIT || selection->stops_at_fault)};
    struct pairing *pairing = &lanes->pairing;
    if (request->state) {
        *pairing = request->state->pairing;
        lanes->traces = request->state->traces;
        result->counts = request->state->counts;
    }
    pairing->request = request;
    pairing->result = result;
    pairing->error = error;
    pairing->index = gives_spans ? NULL : &request->folding->index;
    pairing->streams = calloc(inputs->streams.count + 1, sizeof *pairing->streams);
    pairing->awaited_until_ns = INT64_MIN;
    pairing->spans_left = gives_spans ? selection->limit : NO_LIMIT;
    pairing->is_cut = pairing->spans_left == 0;
    pairing->lacks_threads = pairing->awaits_switches = NULL;
    if (!pairing->streams || !lanes->items)
        return out_of_memory(lanes);
    lanes->count = inputs->streams.count;
    int64_t latest_ns = INT64_MIN;
    void **slot;
    for (size_t at = 0; has_keys(request) && (slot = table_next(&lanes->traces, &at));)
        latest_ns = MAX(latest_ns, ((struct trace_state *)*slot)->reached_ns);
    for (size_t i = 0; i < inputs->traces.count; i++) {
        const struct trace *trace = inputs->traces.items[i];
        struct trace_state *state = find_trace(lanes, trace->name);
        if (!state)
            return out_of_memory(lanes);
        state->paired_ns = MAX(state->reached_ns, latest_ns);
        for (size_t j = 0; j < trace->stream_count; j++)
            if (!init_lane(lanes, trace->streams[j], state))
                return false;
    }
    pairing->selected_until_ns = lanes->range.end_ns;
    return true;
}

/* Accepting */

static bool end_damage(struct lanes *lanes, struct lane *lane, int64_t time_ns)
{
    struct time_range gap = {lane->damaged_ns, time_ns};
    lane->is_damaged = false;
    return (gap_set_end(lanes->pairing.streams[lane->stream].gaps, gap) &&
            gap_set_end(&lanes->pairing.all_gaps, gap)) ||
           out_of_memory(lanes);
}

/* They are known before any record that follows their begin is paired, in whatever stream. */
static bool accept_gaps(struct lanes *lanes, struct lane *lane, const struct record_block *block)
{
    if (lane->is_damaged && block->first_ns != SPUR_NO_TIME &&
        !end_damage(lanes, lane, block->first_ns))
        return false;
    for (size_t i = 0; i < block->gaps.count; i++) {
        struct time_range gap = block->gaps.items[i];
        gap.begin_ns = MAX(gap.begin_ns, lane->reached_ns);
        gap.end_ns = MAX(gap.end_ns, gap.begin_ns);
        if (gap.end_ns == INT64_MAX && lane->is_damaged)
            continue;
        if (!add_gap(lanes, lane->stream, gap))
            return false;
        lane->damaged_ns = gap.end_ns == INT64_MAX ? gap.begin_ns : lane->damaged_ns;
        lane->is_damaged |= gap.end_ns == INT64_MAX;
    }
    lane->reached_ns = MAX(lane->reached_ns, block->reached_ns);
    if (block->count) {
        /* It comes too late for what an earlier pass has paired. */
        lanes->pairing.result->spoils_state |= block->records->time_ns < lane->trace->paired_ns;
        lane->trace->reached_ns =
            MAX(lane->trace->reached_ns, block->records[block->count - 1].time_ns);
    }
    return true;
}

bool lanes_accept(struct lanes *lanes, size_t stream, struct record_block *blocks)
{
    struct lane *lane = &lanes->items[stream];
    bool sound = true;
    *(lane->first ? &lane->last->next : &lane->first) = blocks;
    for (; blocks; blocks = blocks->next)
        sound = accept_gaps(lanes, lane, lane->last = blocks) && sound;
    return sound && (lane->is_waiting || (lane->is_waiting = VECTOR_PUSH(&lanes->waiting, lane)) ||
                     out_of_memory(lanes));
}

/* Taking */

static bool take_notice(struct lanes *lanes, struct lane *lane, struct record_block *block)
{
    struct pairing *pairing = &lanes->pairing;
    const struct span_record *record = &block->records[block->done++];
    struct notice *notice = &block->notices.list.items[record->notice];
    pairing->streams[lane->stream].gap_count += notice_hides_events(notice);
    if (!pairing->request->notices || !record->is_counted || lanes->has_stopped_at_fault)
        return true;
    if (!notice_is_loss(notice) && (pairing->is_cut || record->time_ns > lane->range.end_ns)) {
        struct late_notice late = {record->time_ns, lane->late.list.count};
        notices_add(&lane->late, notice);
        return (!lane->late.failed && VECTOR_PUSH(&lane->late_times, late)) || out_of_memory(lanes);
    }
    if (!pairing->is_cut && notice_cut_to(notice, lane->range))
        tally_notice(&pairing->result->tally, &lane->notices, notice);
    if (notice->shown.kind == SPUR_NOTICE_ERROR && pairing->request->selection->stops_at_fault)
        pairing->is_cut = lanes->has_stopped_at_fault = true;
    return true;
}

/* Leaves the lane empty, or with a record next. */
static bool skip_spent(struct lanes *lanes, struct lane *lane)
{
    struct pairing *pairing = &lanes->pairing;
    for (struct record_block *block; (block = lane->first);) {
        if (block->begins_part) {
            block->begins_part = false;
            pairing->streams[lane->stream].part = block->part;
            if (pairing->index && !span_index_begin_part(pairing->index, lane->stream, block->part))
                return out_of_memory(lanes);
        }
        if (block->done < block->count)
            break;
        lane->first = block->next;
        block->next = lanes->spent;
        lanes->spent = block;
    }
    return true;
}

static int64_t next_time(const struct lane *lane)
{
    return lane->first->records[lane->first->done].time_ns;
}

static bool take(struct lanes *lanes, struct lane *lane, int64_t last_ns)
{
    while (lane->first && next_time(lane) <= last_ns) {
        struct record_block *block = lane->first;
        if (!(UNLIKELY(block->records[block->done].kind == RECORD_NOTICE)
                  ? take_notice(lanes, lane, block)
                  : pairing_take(&lanes->pairing, lane->stream, block, last_ns)) ||
            (block->done == block->count && !skip_spent(lanes, lane)))
            return false;
    }
    return true;
}

/* Of two records of one instant, the earlier stream's comes first. Those with no time commute. */
static int64_t last_before(const struct lane *lane, struct horizon horizon)
{
    return horizon.time_ns - (lane->stream > horizon.stream && horizon.time_ns != SPUR_NO_TIME);
}

static bool comes_first(const struct lane *a, const struct lane *b)
{
    return a->next_ns != b->next_ns ? a->next_ns < b->next_ns : a->stream < b->stream;
}

static void sift_down(struct lane **heap, size_t count, size_t at)
{
    struct lane *lane = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_first(heap[child + 1], heap[child]);
        if (!comes_first(heap[child], lane))
            break;
        heap[at] = heap[child];
    }
    heap[at] = lane;
}

static bool merge(struct lanes *lanes, struct horizon horizon)
{
    struct lane **heap = lanes->merged.items;
    size_t count = lanes->merged.count;
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
    while (count) {
        struct lane *lane = heap[0];
        const struct lane *second = count < 2                                    ? NULL
                                    : count > 2 && comes_first(heap[2], heap[1]) ? heap[2]
                                                                                 : heap[1];
        int64_t last_ns = last_before(lane, horizon);
        if (!take(lanes, lane,
                  second ? last_before(lane, (struct horizon){second->next_ns, second->stream})
                         : last_ns))
            return false;
        if (!lane->first || (lane->next_ns = next_time(lane)) > last_ns)
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
    return true;
}

static bool is_due(const struct record_block *block, int64_t last_ns)
{
    return block && (block->done == block->count || block->records[block->done].time_ns <= last_ns);
}

bool lanes_advance(struct lanes *lanes, struct horizon horizon)
{
    uint64_t seen = 0, shared = 0;
    size_t kept = 0;
    for (size_t i = 0; i < lanes->waiting.count; i++) {
        struct lane *lane = lanes->waiting.items[i];
        if (!skip_spent(lanes, lane))
            return false;
        if (!(lane->is_waiting = lane->first))
            continue;
        lanes->waiting.items[kept++] = lane;
        lane->touched = 0;
        for (const struct record_block *block = lane->first;
             is_due(block, last_before(lane, horizon)); block = block->next)
            lane->touched |= block->touched;
        shared |= seen & lane->touched;
        seen |= lane->touched;
    }
    lanes->waiting.count = kept;
    lanes->merged.count = 0;
    for (size_t i = 0; i < kept; i++) {
        struct lane *lane = lanes->waiting.items[i];
        int64_t last_ns = last_before(lane, horizon);
        if ((lane->next_ns = next_time(lane)) > last_ns)
            continue;
        if (!(lanes->is_ordered || lane->touched & shared
                  ? VECTOR_PUSH(&lanes->merged, lane) || out_of_memory(lanes)
                  : take(lanes, lane, last_ns)))
            return false;
    }
    return merge(lanes, horizon) && pairing_catch_up(&lanes->pairing, horizon.time_ns);
}

/* Ending */

bool lanes_have_all(const struct lanes *lanes, int64_t time_ns)
{
    const struct pairing *pairing = &lanes->pairing;
    return (pairing->is_cut || time_ns > lanes->range.end_ns) && !pairing->awaited_count &&
           time_ns > pairing->awaited_until_ns;
}

static void gather_notices(struct lanes *lanes)
{
    struct pairing *pairing = &lanes->pairing;
    struct notices *notices = pairing->request->notices;
    struct tally *tally = &pairing->result->tally;
    for (struct lane *lane = lanes->items; lane < lanes->items + lanes->count; lane++) {
        for (size_t i = 0; i < lane->notices.list.count; i++)
            notices_add_or_count(notices, &lane->notices.list.items[i]);
        for (size_t i = 0; i < lane->late_times.count; i++)
            if (lane->late_times.items[i].time_ns < pairing->awaited_until_ns)
                tally_notice(tally, notices,
                             &lane->late.list.items[lane->late_times.items[i].index]);
        notices->failed |= lane->notices.failed;
    }
    const struct notices *gaps = &pairing->request->selection->inputs->gaps;
    for (size_t i = 0; i < gaps->list.count; i++)
        tally_notice(tally, notices, &gaps->list.items[i]);
}

bool lanes_finish(struct lanes *lanes)
{
    struct pairing *pairing = &lanes->pairing;
    struct pairing_counts *counts = &pairing->result->counts;
    struct pairing_state *state = pairing->request->state;
    if (state)
        state->counts = *counts;
    if (!(state ? pairing_pause(pairing) : pairing_finish(pairing)))
        return false;
    counts->meets_loss |=
        counts->unmatched_ends &&
        gap_set_meets(&pairing->all_gaps, (struct time_range){INT64_MIN, lanes->range.end_ns});
    /* Whole spans may have lost children after the selection's end. */
    counts->meets_loss |=
        pairing->awaited_until_ns > pairing->selected_until_ns && pairing->result->tally.events &&
        gap_set_meets(&pairing->all_gaps,
                      (struct time_range){pairing->selected_until_ns, pairing->awaited_until_ns});
    if (pairing->request->notices)
        gather_notices(lanes);
    return !pairing->request->notices || !pairing->request->notices->failed || out_of_memory(lanes);
}

void lanes_free(struct lanes *lanes)
{
    for (struct lane *lane = lanes->items; lane && lane < lanes->items + lanes->count; lane++) {
        record_blocks_free(lane->first);
        notices_free(&lane->notices);
        notices_free(&lane->late);
        VECTOR_FREE(&lane->late_times);
    }
    record_blocks_free(lanes->spent);
    VECTOR_FREE(&lanes->waiting);
    VECTOR_FREE(&lanes->merged);
    free(lanes->pairing.streams);
    struct pairing_state *state = lanes->pairing.request->state;
    if (state) {
        state->pairing = lanes->pairing;
        state->traces = lanes->traces;
    } else {
        pairing_free(&lanes->pairing);
        free_traces(&lanes->traces);
    }
    free(lanes->items);
}
