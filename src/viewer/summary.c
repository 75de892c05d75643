#include "viewer/summary.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "model/tasks.h"
#include "query/merge.h"
#include "query/printing.h"
#include "query/spans/folding.h"
#include "query/state/answers.h"
#include "query/state/tracking.h"

enum {
    DEEPEST_OPEN_LEVEL = MOST_LEVELS / 2 /* so that those that never end leave room for others */
};

/* Printers place the events, on all threads, and their pages are added in order. */
struct building {
    struct exporter exporter;
    struct trace_summary *summary;
    struct placing *placing;
    enum summary_parts parts;
    int64_t (*level_ends_ns)[MOST_LEVELS]; /* by row */
    struct tasks tasks;
    struct table task_rows; /* by home and slot; each 1 more than it is */
    int64_t latest_ns;
    struct spur_error *error;
};

struct page_placer {
    struct printer printer;
    struct placing *placing;
    struct placer placer;
};

/* All that the serial step needs, so that it touches no event. */
struct placed_event {
    int64_t time_ns;
    uint16_t row;
    uint8_t stream_lane;
    bool is_span; /* then a struct placed follows */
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
static uint8_t choose_level(struct row *row, int64_t *ends_ns, int64_t begin_ns, int64_t end_ns)
{
    uint32_t level = row->level_count;
    while (level > 0 && (ends_ns[level - 1] < end_ns || ends_ns[level - 1] <= begin_ns))
        level--;
    while (level < row->level_count && ends_ns[level] > begin_ns)
        level++;
    level = MIN(level, end_ns == INT64_MAX ? DEEPEST_OPEN_LEVEL : MOST_LEVELS - 1u);
    ends_ns[level] = end_ns;
    return (uint8_t)level;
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

static ALWAYS_INLINE bool count_record(struct trace_summary *summary, size_t stream_lane,
                                       int32_t row, int64_t time_ns)
{
    struct time_range *times = &summary->totals.times;
    summary->totals.tally.events++;
    if (time_ns != SPUR_NO_TIME)
        *times = (struct time_range){MIN(times->begin_ns, time_ns), MAX(times->end_ns, time_ns)};
    return time_ns == SPUR_NO_TIME ||
           (grid_mark(&summary->grid, &summary->roster.rows[row].event_lane, true, time_ns, 0) &&
            grid_mark(&summary->grid, &summary->totals.stream_lanes[stream_lane], true, time_ns,
                      0));
}

/* NO_NUMBER without memory. */
static int32_t find_task_row(struct building *building, const struct placed *placed,
                             int64_t begin_ns, int64_t end_ns)
{
    struct task_span span = {placed->home, placed->task, {NULL, begin_ns}, {NULL, end_ns}};
    uint32_t slot;
    void **row = tasks_place(&building->tasks, &span, &slot)
                     ? table_slot_pair(&building->task_rows, placed->home->index, slot)
                     : NULL;
    if (row && !*row)
        *row = (void *)(intptr_t)(placing_find_tasks(building->placing, placed->home, slot) + 1);
    return row ? (int32_t)(intptr_t)*row - 1 : NO_NUMBER;
}

static bool add_placed_span(struct building *building, const struct placed_event *event,
                            const struct placed *placed)
{
    struct trace_summary *summary = building->summary;
    struct stored_span span = {event->time_ns, placed->duration_ns, (uint32_t)placed->span_name,
                               .is_open = placed->state == SPAN_OPEN};
    int64_t end_ns = span.is_open ? INT64_MAX : span_end(&span);
    int32_t row =
        placed->home ? find_task_row(building, placed, span.begin_ns, end_ns) : placed->row;
    if (row == NO_NUMBER || (building->parts == SUMMARY_BOTH && placed->end_row != NO_NUMBER &&
                             !count_record(summary, event->stream_lane, placed->end_row, end_ns)))
        return fail_memory(building->error);
    span.row = (uint16_t)row;
    span.level = choose_level(&summary->roster.rows[row], building->level_ends_ns[row],
                              span.begin_ns, end_ns);
    if (span.is_open) {
        span.duration_ns =
            (uint64_t)MAX(summary->grid.range.end_ns, span.begin_ns) - (uint64_t)span.begin_ns;
    } else {
        summary->totals.span_count++;
        summary->totals.times.end_ns = MAX(summary->totals.times.end_ns, end_ns);
    }
    return add_span(summary, &span, building->error);
}

static ALWAYS_INLINE bool add_event(struct building *building, const struct placed_event *event)
{
    struct trace_summary *summary = building->summary;
    summary->totals.goes_back |= event->time_ns < building->latest_ns;
    building->latest_ns = event->time_ns;
    if (building->parts & SUMMARY_RECORDS &&
        !count_record(summary, event->stream_lane, event->row, event->time_ns))
        return fail_memory(building->error);
    return !event->is_span || !(building->parts & SUMMARY_SPANS) ||
           add_placed_span(building, event, (const struct placed *)(event + 1));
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

static bool place_slice(struct printer *printer, const struct slice *slice, struct buffer *page,
                        struct notices *faults)
{
    (void)faults;
    struct page_placer *own = (struct page_placer *)printer;
    if (!buffer_reserve(page,
                        (slice->count + 1) * (sizeof(struct placed_event) + sizeof(struct placed))))
        return false;
    char *out = page->data;
    for (size_t i = 0; i < slice->count; i++) {
        const struct event *event = slice->events[i];
        struct placed_event *head = (struct placed_event *)out;
        struct placed *placed = (struct placed *)(head + 1);
        __builtin_prefetch(slice->events[i + PREFETCH_EVENTS]);
        if (!placing_place(own->placing, &own->placer, event, placed))
            return false;
        *head = (struct placed_event){event->time_ns, (uint16_t)placed->row,
                                      (uint8_t)(event->packet->stream->index % STREAM_LANES),
                                      placed->state != NO_SPAN && event->time_ns != SPUR_NO_TIME};
        out = (char *)(placed + head->is_span);
    }
    page->size = (size_t)(out - page->data);
    return true;
}

static void close_placer(struct printer *printer)
{
    placer_free(&((struct page_placer *)printer)->placer);
    free(printer);
}

static struct printer *open_placer(struct exporter *building)
{
    struct page_placer *own = calloc(1, sizeof *own);
    if (own) {
        own->printer = (struct printer){place_slice, close_placer};
        own->placing = ((struct building *)building)->placing;
    }
    return (struct printer *)own;
}

static bool add_page(struct exporter *exporter, const struct slice *slice,
                     const struct buffer *page, struct buffer *out, struct spur_error *error)
{
    (void)out, (void)error;
    struct building *building = (struct building *)exporter;
    struct trace_summary *summary = building->summary;
    bool added = true;
    lock_last(summary);
    for (size_t at = 0; at < page->size && added;) {
        const struct placed_event *event = (const struct placed_event *)(page->data + at);
        added = add_event(building, event);
        at += sizeof *event + event->is_span * sizeof(struct placed);
    }
    summary->totals.reached_ns = MAX(summary->totals.reached_ns, building->latest_ns);
    added = added && (!slice->notice || !(building->parts & SUMMARY_RECORDS) ||
                      add_notice(summary, slice->notice, slice->notice_time_ns) ||
                      fail_memory(building->error));
    grid_fit_budget(&summary->grid);
    summary_unlock(summary);
    return added;
}

/* add_page() has taken it. */
static void pass_notice(void *context, const struct notice *notice)
{
    (void)context, (void)notice;
}

bool summary_add_events(struct trace_summary *summary, struct placing *placing,
                        const struct selection *selection, enum summary_parts parts,
                        unsigned threads, struct spur_error *error)
{
    struct building building = {.exporter = {.open_printer = open_placer, .collect = add_page},
                                .summary = summary,
                                .parts = parts,
                                .placing = placing,
                                .level_ends_ns = calloc(MOST_ROWS, sizeof *building.level_ends_ns),
                                .latest_ns = SPUR_NO_TIME,
                                .error = error};
    struct print_job job = {selection, .threads = threads, .on_notice = pass_notice,
                            .exporter = &building.exporter};
    bool added = building.level_ends_ns ? print_events(&job, error) : fail_memory(error);
    tasks_free(&building.tasks);
    table_free(&building.task_rows);
    free(building.level_ends_ns);
    lock_last(summary);
    if (parts & SUMMARY_SPANS) {
        const struct pairing_counts *counts = &selection->folding->counts;
        summary->totals.unmatched_count = counts->unmatched_begins + counts->unmatched_ends;
        summary->totals.doubtful_count = counts->doubtful;
    }
    summary->totals.reached_ns = added ? INT64_MAX : summary->totals.reached_ns;
    summary_unlock(summary);
    return added;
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
    int32_t row = roster_row(
        &summary->roster,
        &(struct row_key){.kind = ROW_STATE, .subject = (uint64_t)owner_number(&path, 0)},
        stay->path);
    int32_t name = staying->text.failed
                       ? NO_NUMBER
                       : roster_name(&summary->roster, staying->text.data, staying->text.size);
    if (row == NO_NUMBER || name == NO_NUMBER || staying->watch->is_stopped)
        return fail_memory(&staying->error);
    struct stored_span span = {stay->begin_ns, (uint64_t)stay->end_ns - (uint64_t)stay->begin_ns,
                               (uint32_t)name, .row = (uint16_t)row};
    lock_last(summary);
    bool added = add_span(summary, &span, &staying->error);
    grid_fit_budget(&summary->grid);
    summary_unlock(summary);
    return added;
}

bool summary_add_state(struct trace_summary *summary, const struct selection *selection,
                       const struct state_rules *rules, const char *glob, unsigned threads,
                       struct spur_error *error)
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
                 state_answer(&journal, &question, &answer, error);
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
