/* Pairs the records that have nothing unusual about them, and sends the rest the long way. */
#include "query/spans/pairing_steps.h"

enum {
    DEEPEST_RUN = 64
};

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
        return pairing_take_record(pairing, stream, block, record);
    if (record->kind == RECORD_BEGIN) {
        struct open_span *span = begin_plain(pairing, stream, block, record, false);
        return span && pairing_begin_by_key(pairing, record, span);
    }
    uint64_t key[2];
    key_of_rule(record, key);
    struct open_span *span = open_spans_find(&pairing->open, key);
    return span && may_end_plain(pairing, &pairing->all_gaps, block, record, span)
               ? end_plain(pairing, stream, record, span, NULL)
               : pairing_take_record(pairing, stream, block, record);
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
            sound = pairing_take_record(pairing, stream, block, record);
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
            sound = pairing_take_record(pairing, stream, block, record);
        }
    }
    block->done = (size_t)(record - block->records);
    return sound;
}
