#include "viewer/summary.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "query/prefetch.h"
#include "query/spans/folding.h"
#include "query/state/answers.h"
#include "query/state/tracking.h"
#include "viewer/thread_names.h"

struct building {
    struct trace_summary *summary;
    struct placing *placing;
    struct placer placer;
    enum summary_parts parts;
    int64_t (*level_ends_ns)[MOST_LEVELS]; /* by row */
    int64_t latest_ns;
    struct spur_error *error;
};

void summary_lock(struct trace_summary *summary)
{
    summary->waiting_count++;
    pthread_mutex_lock(&summary->mutex);
    summary->waiting_count--;
}

void summary_unlock(struct trace_summary *summary)
{
    pthread_mutex_unlock(&summary->mutex);
}

/* A mutex is not fair, and the pass would take it again before a request could. */
static void lock_last(struct trace_summary *summary)
{
    while (summary->waiting_count > 0)
        sched_yield();
    pthread_mutex_lock(&summary->mutex);
}

void summary_warn(struct trace_summary *summary, const char *message)
{
    struct summary_totals *totals = &summary->totals;
    if (totals->warning_count == MOST_WARNINGS)
        return;
    if (totals->warning_count == MOST_WARNINGS - 1)
        message = "there are more warnings, which spur check lists";
    /* The cause is at the end, after the path. */
    size_t size = strlen(message);
    snprintf(totals->warnings[totals->warning_count++], WARNING_BYTES, "%s",
             message + size - MIN(size, (size_t)WARNING_BYTES - 1));
}

/* Below the deepest span that contains it, and there on the first level that is free. */
static uint16_t choose_level(struct row *row, int64_t *ends_ns, int64_t begin_ns, int64_t end_ns)
{
    uint32_t level = row->level_count;
    while (level > 0 && (ends_ns[level - 1] < end_ns || ends_ns[level - 1] <= begin_ns))
        level--;
    while (level < row->level_count && ends_ns[level] > begin_ns)
        level++;
    level = MIN(level, MOST_LEVELS - 1u);
    ends_ns[level] = end_ns;
    return (uint16_t)level;
}

static bool add_span(struct trace_summary *summary, const struct stored_span *span,
                     struct spur_error *error)
{
    struct row *row = &summary->roster.rows[span->row];
    row->level_count = MAX(row->level_count, span->level + 1u);
    return (grid_mark(&summary->grid, &row->span_lanes[span->level], false, span->begin_ns,
                      span->name) ||
            fail_memory(error)) &&
           span_store_add(&summary->spans, span, error);
}

static bool count_record(struct trace_summary *summary, const struct event *event, int32_t row,
                         int64_t time_ns)
{
    struct time_range *times = &summary->totals.times;
    summary->totals.tally.events++;
    if (time_ns != SPUR_NO_TIME)
        *times = (struct time_range){MIN(times->begin_ns, time_ns), MAX(times->end_ns, time_ns)};
    return time_ns == SPUR_NO_TIME ||
           (grid_mark(&summary->grid, &summary->roster.rows[row].event_lane, true, time_ns, 0) &&
            grid_mark(&summary->grid,
                      &summary->totals.stream_lanes[event->packet->stream->index % STREAM_LANES],
                      true, time_ns, 0));
}

static bool add_event(struct building *building, const struct event *event)
{
    struct trace_summary *summary = building->summary;
    struct placed placed;
    summary->totals.goes_back |= event->time_ns < building->latest_ns;
    building->latest_ns = event->time_ns;
    if (!placing_place(building->placing, &building->placer, event, &placed) ||
        (building->parts & SUMMARY_RECORDS &&
         !count_record(summary, event, placed.row, event->time_ns)))
        return fail_memory(building->error);
    if (!(building->parts & SUMMARY_SPANS) || !placed.is_span || event->time_ns == SPUR_NO_TIME)
        return true;
    struct stored_span span = {event->time_ns, placed.duration_ns, (uint32_t)placed.name,
                               (uint16_t)placed.span_row, 0};
    span.level = choose_level(&summary->roster.rows[span.row], building->level_ends_ns[span.row],
                              span.begin_ns, span_end(&span));
    summary->totals.span_count++;
    summary->totals.times.end_ns = MAX(summary->totals.times.end_ns, span_end(&span));
    return (building->parts != SUMMARY_BOTH || !event_is_folded(event) ||
            count_record(summary, event, placed.row, span_end(&span)) ||
            fail_memory(building->error)) &&
           add_span(summary, &span, building->error);
}

static bool add_notice(struct trace_summary *summary, const struct notice *notice, int64_t time_ns)
{
    struct notices unwanted = {0};
    tally_notice(&summary->totals.tally, &unwanted, notice);
    notices_free(&unwanted);
    const struct spur_notice *shown = &notice->shown;
    if (shown->kind == SPUR_NOTICE_WARNING)
        summary_warn(summary, shown->message);
    if (shown->kind == SPUR_NOTICE_WARNING || summary->gaps.count == MOST_GAPS)
        return true;
    struct gap gap = {{time_ns, time_ns},
                      (uint32_t)(notice->stream ? notice->stream->index % STREAM_LANES : 0),
                      !notice_is_loss(notice),
                      ""};
    const char *what = shown->kind == SPUR_NOTICE_LOST_EVENTS ? "event" : "packet",
               *stream = notice->stream ? notice->stream->name : "";
    if (shown->begin_ns != SPUR_NO_TIME)
        gap.times = (struct time_range){shown->begin_ns, shown->end_ns};
    if (gap.is_damage || !notice->stream)
        snprintf(gap.text, sizeof gap.text, "%s",
                 shown->message + MAX(strlen(shown->message), sizeof gap.text - 1) -
                     (sizeof gap.text - 1));
    else if (shown->count)
        snprintf(gap.text, sizeof gap.text, "%s lost %" PRIu64 " %s%s", stream, shown->count, what,
                 shown->count > 1 ? "s" : "");
    else
        snprintf(gap.text, sizeof gap.text, "%s may have lost %ss", stream, what);
    return VECTOR_PUSH(&summary->gaps, gap);
}

static bool add_slice(struct building *building, const struct slice *slice)
{
    struct trace_summary *summary = building->summary;
    bool added = true;
    lock_last(summary);
    for (size_t i = 0; i < slice->count && added; i++) {
        __builtin_prefetch(slice->events[i + PREFETCH_EVENTS]);
        added = add_event(building, slice->events[i]);
    }
    if (slice->count)
        summary->totals.reached_ns =
            MAX(summary->totals.reached_ns, slice->events[slice->count - 1]->time_ns);
    added = added && (!slice->notice || !(building->parts & SUMMARY_RECORDS) ||
                      add_notice(summary, slice->notice, slice->notice_time_ns) ||
                      fail_memory(building->error));
    grid_fit_budget(&summary->grid);
    summary_unlock(summary);
    return added;
}

bool summary_add_events(struct trace_summary *summary, struct placing *placing,
                        const struct selection *selection, enum summary_parts parts,
                        unsigned threads, struct spur_error *error)
{
    struct building building = {.summary = summary,
                                .parts = parts,
                                .placing = placing,
                                .level_ends_ns = calloc(MOST_ROWS, sizeof *building.level_ends_ns),
                                .latest_ns = SPUR_NO_TIME,
                                .error = error};
    struct prefetch *prefetch = building.level_ends_ns ? prefetch_open(selection, threads) : NULL;
    enum scan_status status = prefetch ? SCAN_BATCH : SCAN_FAILED;
    const struct slice *slice;
    bool added = true;
    while (added && status == SCAN_BATCH &&
           (status = prefetch_next(prefetch, &slice)) == SCAN_BATCH)
        added = add_slice(&building, slice);
    prefetch_close(prefetch);
    probing_free(&building.placer.probing);
    free(building.level_ends_ns);
    lock_last(summary);
    if (parts & SUMMARY_SPANS)
        summary->totals.unmatched_count =
            selection->folding->counts.unmatched_begins + selection->folding->counts.unmatched_ends;
    summary->totals.reached_ns =
        added && status == SCAN_END ? INT64_MAX : summary->totals.reached_ns;
    summary_unlock(summary);
    return added && (status == SCAN_END || fail_memory(error));
}

struct staying {
    struct trace_summary *summary;
    const struct watch *watch;
    struct buffer text;
    struct spur_error error;
};

static bool add_stay(void *context, const struct stay *stay)
{
    struct staying *staying = context;
    struct trace_summary *summary = staying->summary;
    const struct spur_value path = {
        .kind = SPUR_KIND_STRING, .count = (uint32_t)strlen(stay->path), .as.text = stay->path};
    staying->text.size = 0;
    state_value_put_key(stay->value, &staying->text);
    buffer_append(&staying->text, "", 1);
    int32_t row = roster_row(&summary->roster,
                             &(struct row_key){.kind = ROW_STATE, .thread = owner_number(&path, 0)},
                             stay->path);
    int32_t name = staying->text.failed
                       ? NO_NUMBER
                       : roster_name(&summary->roster, staying->text.data, staying->text.size);
    if (row == NO_NUMBER || name == NO_NUMBER || staying->watch->is_stopped)
        return fail_memory(&staying->error);
    struct stored_span span = {stay->begin_ns, (uint64_t)stay->end_ns - (uint64_t)stay->begin_ns,
                               (uint32_t)name, (uint16_t)row, 0};
    lock_last(summary);
    bool added = add_span(summary, &span, &staying->error);
    grid_fit_budget(&summary->grid);
    summary_unlock(summary);
    return added;
}

bool summary_add_state(struct trace_summary *summary, const struct selection *selection,
                       const struct state_rules *rules, const char *glob, size_t kernel_trace,
                       unsigned threads, struct spur_error *error)
{
    static const uint8_t no_stamp[STAMP_BYTES];
    struct staying staying = {.summary = summary, .watch = selection->watch};
    struct state_question question = {glob, summary->grid.range, add_stay, &staying, false};
    struct journal journal = {.fd = file_open_temporary(error), .name = "the temporary file"};
    struct state_answer answer = {0};
    struct notices repeated = {0};
    bool added = journal.fd >= 0 &&
                 state_track(selection, rules, threads, &journal, &repeated, error) &&
                 journal_finish(&journal, no_stamp, error) &&
                 state_answer(&journal, &question, &answer, error) &&
                 name_threads(summary, &journal, kernel_trace, error);
    if (staying.error.code)
        *error = staying.error;
    state_answer_free(&answer);
    notices_free(&repeated);
    buffer_free(&staying.text);
    journal_free(&journal);
    if (journal.fd >= 0)
        close(journal.fd);
    return added;
}
