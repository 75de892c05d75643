#include "viewer/counting.h"

#include <stdio.h>

#include "base/threads.h"
#include "query/gap_times.h"

/* Some events of one row, in one cell of the grid. */
struct mark {
    uint64_t offset_ns; /* in the grid, of the cell */
    uint32_t count;
    uint32_t name;
    uint16_t row;
    uint8_t stream_lane;
    bool is_traced;
};

struct counter {
    struct placer placer;
    VECTOR(struct mark) marks;
    uint32_t latest_marks[MOST_ROWS]; /* by row; each may be stale */
};

struct found_gap {
    struct gap gap;
    const struct stream *unmeasured; /* the stream, if the gap is damage with no end yet */
};

struct counting {
    struct trace_summary *summary;
    struct placing *placing;
    uint8_t *stream_lanes; /* by stream */
    struct counter *counters[MOST_THREADS];
    VECTOR(struct found_gap) gaps; /* under the summary's lock */
};

/* Streams keep their lanes when inputs that have grown number them anew. */
static bool give_lanes(struct counting *counting)
{
    struct trace_summary *summary = counting->summary;
    const struct inputs *inputs = counting->placing->inputs;
    struct table known = {0};
    bool sound = true;
    for (size_t i = 0; sound && i < summary->stream_keys.count; i++)
        sound =
            table_put(&known, &summary->stream_keys.items[i], sizeof(uint64_t), (void *)(i + 1));
    for (size_t i = 0; sound && i < inputs->streams.count; i++) {
        uint64_t key = stream_key(inputs->streams.items[i]);
        size_t place = (size_t)table_get(&known, &key, sizeof key);
        if (!place && (sound = VECTOR_PUSH(&summary->stream_keys, key))) {
            place = summary->stream_keys.count;
            struct stream_lane *lane = &summary->totals.stream_lanes[(place - 1) % STREAM_LANES];
            if (!lane->stream_count++)
                snprintf(lane->label, LABEL_BYTES, "%s", inputs->streams.items[i]->name);
        }
        counting->stream_lanes[i] = (uint8_t)((place - 1) % STREAM_LANES);
    }
    table_free(&known);
    return sound;
}

struct counting *counting_new(struct trace_summary *summary, struct placing *placing)
{
    struct counting *counting = malloc(sizeof *counting);
    if (!counting)
        return NULL;
    *counting = (struct counting){summary, placing,
                                  .stream_lanes = malloc(placing->inputs->streams.count + 1)};
    summary_lock(summary);
    bool sound = counting->stream_lanes && give_lanes(counting);
    summary_unlock(summary);
    if (!sound)
        counting_finish(counting);
    return sound ? counting : NULL;
}

/* What is learnt of a batch before the summary is locked. */
struct batch_facts {
    struct time_range times;
    uint64_t event_count;
    bool goes_back, has_notices;
};

static bool mark_events(struct counting *counting, struct counter *counter,
                        const struct event *events, size_t count, struct batch_facts *facts)
{
    struct trace_summary *summary = counting->summary;
    /* Cells only ever widen, so a width that is out of date does no harm. */
    summary_lock_last(summary);
    const struct grid grid = summary->grid;
    summary_unlock(summary);
    int64_t before_ns = SPUR_NO_TIME;
    counter->marks.count = 0;
    placer_begin_batch(&counter->placer);
    for (const struct event *event = events; event < events + count; event++) {
        int32_t row;
        if (UNLIKELY(!event->class || event->time_ns == SPUR_NO_TIME)) {
            facts->has_notices |= !event->class;
            facts->event_count -= !event->class;
            continue;
        }
        const struct placed_class *class =
            placing_place_quickly(counting->placing, &counter->placer, event, &row);
        if (UNLIKELY(!class))
            return false;
        facts->goes_back |= event->time_ns < before_ns;
        before_ns = event->time_ns;
        facts->times = (struct time_range){MIN(facts->times.begin_ns, before_ns),
                                           MAX(facts->times.end_ns, before_ns)};
        uint64_t offset_ns = grid_offset_of(&grid, before_ns) >> grid.shift << grid.shift;
        uint8_t stream_lane = counting->stream_lanes[event->packet->stream->index];
        uint32_t *latest = &counter->latest_marks[row];
        struct mark *mark = *latest < counter->marks.count ? &counter->marks.items[*latest] : NULL;
        if (LIKELY(mark && mark->row == row && mark->offset_ns == offset_ns &&
                   mark->stream_lane == stream_lane)) {
            mark->count++;
            continue;
        }
        *latest = (uint32_t)counter->marks.count;
        if (!VECTOR_PUSH(&counter->marks,
                         (struct mark){offset_ns, 1, (uint32_t) class->name, (uint16_t)row,
                                       stream_lane, !class->is_of_kernel}))
            return false;
    }
    return true;
}

static bool add_mark(struct trace_summary *summary, const struct mark *mark)
{
    struct grid *grid = &summary->grid;
    struct row *row = &summary->roster.rows[mark->row];
    struct grid_cell more = {(float)mark->count, mark->name + 1};
    size_t cell = (size_t)(mark->offset_ns >> grid->shift);
    if (UNLIKELY(!row->event_lane || (mark->is_traced && !row->is_traced)))
        summary->roster.version++;
    row->is_traced |= mark->is_traced;
    return grid_add(grid, &row->event_lane, cell, more) &&
           grid_add(grid, &summary->totals.stream_lanes[mark->stream_lane].lane, cell, more);
}

static bool add_notice(struct counting *counting, const struct notice *notice, int64_t time_ns)
{
    struct trace_summary *summary = counting->summary;
    struct notices unwanted = {0};
    tally_notice(&summary->totals.tally, &unwanted, notice);
    notices_free(&unwanted);
    if (!notice_is_gap(notice)) {
        summary_warn(summary, notice->shown.message);
        summary->totals.goes_back |= strstr(notice->shown.message, "time goes back") != NULL;
        return true;
    }
    bool is_unmeasured = notice_hides_events(notice) && notice->shown.end_ns == SPUR_NO_TIME &&
                         time_ns != SPUR_NO_TIME;
    return summary->gaps.count + counting->gaps.count >= MOST_GAPS ||
           VECTOR_PUSH(&counting->gaps, (struct found_gap){gap_of_notice(notice, time_ns),
                                                           is_unmeasured ? notice->stream : NULL});
}

static bool count_events(void *context, unsigned worker, const struct event *events, size_t count,
                         struct notices *faults)
{
    (void)faults;
    struct counting *counting = context;
    struct trace_summary *summary = counting->summary;
    struct summary_totals *totals = &summary->totals;
    struct batch_facts facts = {{INT64_MAX, SPUR_NO_TIME}, .event_count = count};
    if (!counting->counters[worker])
        counting->counters[worker] = calloc(1, sizeof(struct counter));
    struct counter *counter = counting->counters[worker];
    if (!counter || !mark_events(counting, counter, events, count, &facts))
        return false;
    bool sound = true;
    summary_lock_last(summary);
    for (size_t i = 0; sound && i < counter->marks.count; i++)
        sound = add_mark(summary, &counter->marks.items[i]);
    for (size_t i = 0; sound && facts.has_notices && i < count; i++)
        sound = events[i].class || add_notice(counting, events[i].notice, events[i].time_ns);
    totals->tally.events += facts.event_count;
    totals->goes_back |= facts.goes_back;
    totals->times = (struct time_range){MIN(totals->times.begin_ns, facts.times.begin_ns),
                                        MAX(totals->times.end_ns, facts.times.end_ns)};
    grid_fit_budget(&summary->grid);
    summary_unlock(summary);
    return sound;
}

struct visitor counting_visitor(struct counting *counting)
{
    return (struct visitor){count_events, counting};
}

static int compare_gaps(const void *a, const void *b)
{
    const struct gap *left = a, *right = b;
    int order = COMPARE(left->times.begin_ns, right->times.begin_ns);
    return order ? order : strcmp(left->text, right->text);
}

bool counting_finish(struct counting *counting)
{
    if (!counting)
        return false;
    struct trace_summary *summary = counting->summary;
    struct gap_times times = {0};
    bool sound = true;
    VECTOR_SORT(&counting->gaps, compare_gaps);
    for (size_t i = 0; sound && i < counting->gaps.count; i++) {
        struct found_gap *found = &counting->gaps.items[i];
        sound = !found->unmeasured ||
                gap_times_find(&times, found->unmeasured, &found->gap.times, &(bool){0});
        summary_lock(summary);
        sound = sound && VECTOR_PUSH(&summary->gaps, found->gap);
        summary_unlock(summary);
    }
    gap_times_free(&times);
    for (size_t i = 0; i < MOST_THREADS; i++) {
        if (!counting->counters[i])
            continue;
        placer_free(&counting->counters[i]->placer);
        VECTOR_FREE(&counting->counters[i]->marks);
        free(counting->counters[i]);
    }
    VECTOR_FREE(&counting->gaps);
    free(counting->stream_lanes);
    free(counting);
    return sound;
}

bool count_selection(struct trace_summary *summary, struct placing *placing,
                     const struct selection *selection, unsigned threads)
{
    struct counting *counting = counting_new(summary, placing);
    struct visitor visitor = counting_visitor(counting);
    struct notices repeated = {0};
    bool sound =
        counting && tally_events(selection, threads, &visitor, &(struct tally){0}, &repeated);
    notices_free(&repeated);
    return counting_finish(counting) && sound;
}
