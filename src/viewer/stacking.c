#include "viewer/stacking.h"

#include "query/why/why.h"

enum {
    MOST_LANES_FOR_OPEN = 8, /* more would only push the rows below out of sight */
    MOST_WAITING_SPANS = 1 << 16,
};

/* When the latest span of each lane of a row ends. A thread's spans come in the order of those. */
struct lane_ends {
    int64_t ends_ns[LANE_STAY];
};

static bool is_of_task(const struct span *span)
{
    return span->substream && span->depth;
}

static const struct track *track_of(const struct stacking *stacking, uint32_t index)
{
    return tracks_get(&stacking->folding->tracks, index);
}

static int32_t row_of(struct stacking *stacking, uint32_t track)
{
    const struct placer *placer = &stacking->placer;
    return LIKELY(track < placer->rows.count && placer->rows.items[track] != NO_NUMBER)
               ? placer->rows.items[track]
               : placing_find_row(stacking->placing, &stacking->placer, track_of(stacking, track));
}

/* NULL without memory. */
static ALWAYS_INLINE const struct stacked_name *name_of(struct stacking *stacking, uint32_t name)
{
    while (UNLIKELY(stacking->names.count <= name))
        if (!VECTOR_PUSH(&stacking->names, (struct stacked_name){.number = NO_NUMBER}))
            return NULL;
    struct stacked_name *own = &stacking->names.items[name];
    if (LIKELY(own->number != NO_NUMBER))
        return own;
    const char *text = span_classes_text(&stacking->folding->classes, name);
    own->number = roster_name(&stacking->summary->roster, text, LONGEST_NAME);
    own->is_minor = why_passes_over(stacking->folding, name);
    own->never_returns =
        own->is_minor && (strcmp(text, "exit") == 0 || strcmp(text, "exit_group") == 0);
    return own->number != NO_NUMBER ? own : NULL;
}

static ALWAYS_INLINE uint8_t choose_lane(struct roster *roster, struct row *row, int64_t *ends_ns,
                                         unsigned depth, struct time_range times,
                                         unsigned most_loose)
{
    unsigned lane = MIN(depth, (unsigned)MOST_LEVELS) - 1;
    if (LIKELY(depth) && UNLIKELY(lane >= row->level_count)) {
        while (row->level_count <= lane)
            ends_ns[row->level_count++] = INT64_MIN;
        roster->version++;
    }
    if (UNLIKELY(!depth || (ends_ns[lane] > times.begin_ns && depth < MOST_LEVELS))) {
        lane = LANE_LOOSE;
        while (lane < LANE_LOOSE + (unsigned)row->loose_count && ends_ns[lane] > times.begin_ns)
            lane++;
        if (lane == LANE_LOOSE + (unsigned)row->loose_count && row->loose_count >= most_loose) {
            lane--;
        } else if (lane == LANE_LOOSE + (unsigned)row->loose_count) {
            ends_ns[LANE_LOOSE + row->loose_count++] = INT64_MIN;
            roster->version++;
        }
    }
    ends_ns[lane] = MAX(ends_ns[lane], times.end_ns);
    return (uint8_t)lane;
}

/* Fills in all but the lane. False without memory. */
static ALWAYS_INLINE bool describe(struct stacking *stacking, const struct span *span,
                                   int64_t end_ns, struct stored_span *stored)
{
    int32_t begin_row = row_of(stacking, span->track);
    const struct stacked_name *name = name_of(stacking, span->name);
    int32_t end_row = span->end_track && span->end_track != span->track
                          ? row_of(stacking, span->end_track)
                          : begin_row;
    int32_t row = is_of_task(span)
                      ? slots_find_row(&stacking->slots, stacking->placing, span, end_ns)
                      : begin_row;
    *stored = (struct stored_span){span->begin_ns,
                                   span->duration_ns,
                                   name ? (uint32_t)name->number : 0,
                                   (uint16_t)row,
                                   (uint16_t)begin_row,
                                   (uint16_t)end_row,
                                   .is_open = span->fate == FATE_OPEN,
                                   .is_minor = name && name->is_minor};
    return (row != NO_NUMBER && begin_row != NO_NUMBER && end_row != NO_NUMBER && name) ||
           fail_memory(stacking->error);
}

static ALWAYS_INLINE bool add_span(struct stacking *stacking, const struct span *span)
{
    struct trace_summary *summary = stacking->summary;
    struct summary_totals *totals = &summary->totals;
    if (UNLIKELY(span->fate == FATE_OPEN && !span->duration_ns)) {
        const struct stacked_name *name = name_of(stacking, span->name);
        if (!name || name->never_returns)
            return name || fail_memory(stacking->error);
        stacking->deepest_open = MAX(stacking->deepest_open, (unsigned)span->depth);
        return stacking->open_count++ >= MOST_OPEN_SPANS || VECTOR_PUSH(&stacking->open, *span) ||
               fail_memory(stacking->error);
    }
    struct stored_span stored = {.begin_ns = span->begin_ns, .duration_ns = span->duration_ns};
    struct time_range times = {span->begin_ns, span_end(&stored)};
    if (!describe(stacking, span, times.end_ns, &stored))
        return false;
    stored.lane = choose_lane(&summary->roster, &summary->roster.rows[stored.row],
                              stacking->rows[stored.row].ends_ns, span->depth, times, MOST_LEVELS);
    totals->span_count += !stored.is_open;
    totals->times.end_ns = MAX(totals->times.end_ns, times.end_ns);
    /* A span that is one event may end after all others have begun. */
    if (UNLIKELY(times.end_ns > summary->grid.range.end_ns))
        grid_reach(&summary->grid, times.end_ns);
    return summary_add_span(summary, stored, stacking->error);
}

/* By task, and within one as they ended. */
static int compare_tasks(const void *a, const void *b)
{
    const struct span *left = a, *right = b;
    int order = COMPARE(left->outer_ns, right->outer_ns);
    order = order ? order : COMPARE(left->substream, right->substream);
    order = order ? order
                  : COMPARE((int128_t)left->begin_ns + left->duration_ns,
                            (int128_t)right->begin_ns + right->duration_ns);
    return order ? order : COMPARE(right->depth, left->depth);
}

/* A span that is one event may be told of long after its end, so tasks are put in order first. */
static bool add_tasks(struct stacking *stacking, size_t kept_count)
{
    struct span *spans = stacking->of_tasks.items;
    size_t count = stacking->of_tasks.count - kept_count;
    bool sound = true;
    VECTOR_SORT(&stacking->of_tasks, compare_tasks);
    for (size_t i = 0; i < count && sound; i++)
        sound = add_span(stacking, &spans[i]);
    if ((stacking->of_tasks.count = kept_count))
        memmove(spans, spans + count, kept_count * sizeof *spans);
    return sound;
}

static bool take_spans(struct span_sink *sink, const struct span *spans, size_t count)
{
    struct stacking *stacking = (struct stacking *)sink;
    struct trace_summary *summary = stacking->summary;
    bool sound = true;
    summary_lock_last(summary);
    for (size_t i = 0; i < count && sound; i++)
        sound = LIKELY(!is_of_task(&spans[i]) || spans[i].fate == FATE_OPEN)
                    ? add_span(stacking, &spans[i])
                    : VECTOR_PUSH(&stacking->of_tasks, spans[i]) || fail_memory(stacking->error);
    if (sound && stacking->of_tasks.count >= MOST_WAITING_SPANS)
        sound = add_tasks(stacking, MOST_WAITING_SPANS / 4);
    grid_fit_budget(&summary->grid);
    summary_unlock(summary);
    return sound;
}

static void forget_spans(struct span_sink *sink)
{
    struct stacking *stacking = (struct stacking *)sink;
    summary_lock(stacking->summary);
    summary_forget_spans(stacking->summary);
    summary_unlock(stacking->summary);
    slots_free(&stacking->slots);
    stacking->of_tasks.count = 0;
    if (!stacking->keeps_open)
        stacking->open.count = stacking->open_count = 0;
}

bool stacking_begin(struct stacking *stacking, struct folding *folding, struct placing *placing,
                    struct spur_error *error)
{
    stacking->sink = (struct span_sink){take_spans, forget_spans};
    stacking->folding = folding;
    stacking->placing = placing;
    stacking->error = error;
    stacking->keeps_open = false;
    stacking->open.count = stacking->open_count = stacking->deepest_open = 0;
    return stacking->rows || (stacking->rows = calloc(MOST_ROWS, sizeof *stacking->rows)) ||
           fail_memory(error);
}

static int compare_open(const void *a, const void *b)
{
    const struct span *left = a, *right = b;
    int order = COMPARE(left->begin_ns, right->begin_ns);
    return order ? order : COMPARE(left->depth, right->depth);
}

/* They may yet end, so they take their lanes in a copy. */
static bool add_open_span(struct stacking *stacking, const struct span *span, struct table *copies)
{
    struct trace_summary *summary = stacking->summary;
    struct stored_span stored;
    if (!describe(stacking, span, INT64_MAX, &stored))
        return false;
    struct row *row = &summary->roster.rows[stored.row];
    struct lane_ends *ends = &stacking->rows[stored.row];
    void **copy = table_slot_pair(copies, stored.row, 0);
    if (!copy || (!*copy && !(*copy = arena_copy(&copies->keys, ends, sizeof *ends))))
        return fail_memory(stacking->error);
    const struct row before = {.level_count = row->level_count, .loose_count = row->loose_count};
    stored.lane = choose_lane(&summary->roster, row, ((struct lane_ends *)*copy)->ends_ns,
                              stacking->keeps_open ? 0 : span->depth,
                              (struct time_range){span->begin_ns, INT64_MAX}, MOST_LANES_FOR_OPEN);
    for (size_t lane = before.level_count; lane < row->level_count; lane++)
        ends->ends_ns[lane] = INT64_MIN;
    for (size_t lane = before.loose_count; lane < row->loose_count; lane++)
        ends->ends_ns[LANE_LOOSE + lane] = INT64_MIN;
    return VECTOR_PUSH(&summary->open_spans, stored) || fail_memory(stacking->error);
}

bool stacking_end(struct stacking *stacking)
{
    struct trace_summary *summary = stacking->summary;
    struct table copies = {0};
    summary_lock(summary);
    bool sound = add_tasks(stacking, 0);
    VECTOR_SORT(&stacking->open, compare_open);
    summary->open_spans.count = 0;
    summary->totals.open_count = stacking->open_count;
    for (size_t i = 0; sound && i < stacking->open.count; i++)
        sound = add_open_span(stacking, &stacking->open.items[i], &copies);
    summary_unlock(summary);
    table_free(&copies);
    return sound;
}

void stacking_free(struct stacking *stacking)
{
    placer_free(&stacking->placer);
    VECTOR_FREE(&stacking->names);
    VECTOR_FREE(&stacking->open);
    free(stacking->rows);
    slots_free(&stacking->slots);
    VECTOR_FREE(&stacking->of_tasks);
}
