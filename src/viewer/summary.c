#include "viewer/summary.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "base/threads.h"
#include "viewer/naming.h"

enum {
    BYTES_A_CELL = 32 << 10,
    FEWEST_CELLS = 4096,
    SHORT_SPAN_SHIFT = 2, /* a span goes into the grid if it covers under 4 cells */
};

struct trace_summary *summary_new(struct time_range range, uint64_t size_bytes)
{
    struct trace_summary *summary = malloc(sizeof *summary);
    if (!summary)
        return NULL;
    *summary = (struct trace_summary){.user_count = 1,
                                      .mutex = PTHREAD_MUTEX_INITIALIZER,
                                      .totals = {.times = {INT64_MAX, SPUR_NO_TIME}},
                                      .spans.fd = -1};
    grid_init(&summary->grid, range, MAX(size_bytes / BYTES_A_CELL, (uint64_t)FEWEST_CELLS));
    if (roster_init(&summary->roster))
        return summary;
    summary_release(summary);
    return NULL;
}

void summary_release(struct trace_summary *summary)
{
    if (!summary || --summary->user_count > 0)
        return;
    roster_free(&summary->roster);
    grid_free(&summary->grid);
    span_store_free(&summary->spans);
    VECTOR_FREE(&summary->open_spans);
    VECTOR_FREE(&summary->gaps);
    VECTOR_FREE(&summary->stream_keys);
    if (summary->spans.fd >= 0)
        close(summary->spans.fd);
    free(summary);
}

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
void summary_lock_last(struct trace_summary *summary)
{
    while (summary->waiting_count > 0)
        sched_yield();
    lock_eagerly(&summary->mutex);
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
    message += size - MIN(size, (size_t)WARNING_BYTES - 1);
    for (uint32_t i = 0; i < totals->warning_count; i++)
        if (strcmp(totals->warnings[i], message) == 0)
            return;
    snprintf(totals->warnings[totals->warning_count++], WARNING_BYTES, "%s", message);
}

uint64_t stream_key(const struct stream *stream)
{
    return hash_word(name_key(stream->trace->name) + name_key(stream->name)) | 1;
}

struct gap gap_of_notice(const struct notice *notice, int64_t place_ns)
{
    const struct spur_notice *shown = &notice->shown;
    struct gap gap = {{place_ns, place_ns}, .is_damage = !notice_is_loss(notice)};
    const char *what = shown->kind == SPUR_NOTICE_LOST_EVENTS ? "event" : "packet",
               *stream = notice->stream ? notice->stream->name : "";
    if (shown->begin_ns != SPUR_NO_TIME)
        gap.times = (struct time_range){shown->begin_ns, MAX(shown->begin_ns, shown->end_ns)};
    gap.stream_key = notice->stream ? stream_key(notice->stream) : 0;
    snprintf(gap.stream, sizeof gap.stream, "%s", stream);
    if (gap.is_damage || !notice->stream)
        snprintf(gap.text, sizeof gap.text, "%s",
                 shown->message + MAX(strlen(shown->message), sizeof gap.text - 1) -
                     (sizeof gap.text - 1));
    else if (shown->count)
        snprintf(gap.text, sizeof gap.text, "%s lost %" PRIu64 " %s%s", stream, shown->count, what,
                 shown->count > 1 ? "s" : "");
    else
        snprintf(gap.text, sizeof gap.text, "%s may have lost %ss", stream, what);
    return gap;
}

bool summary_add_span(struct trace_summary *summary, struct stored_span span,
                      struct spur_error *error)
{
    struct grid *grid = &summary->grid;
    span.is_in_grid = span.duration_ns >> grid->shift >> SHORT_SPAN_SHIFT == 0;
    return (!span.is_in_grid ||
            grid_cover(grid, &summary->roster.rows[span.row].lanes[span.lane],
                       (struct time_range){span.begin_ns, span_end(&span)}, span.name) ||
            fail_memory(error)) &&
           span_store_add(&summary->spans, &span, error);
}

void summary_forget_spans(struct trace_summary *summary)
{
    /* A request may still be reading the file, so its pages are only left behind. */
    span_store_free(&summary->spans);
    summary->open_spans.count = summary->totals.span_count = summary->totals.open_count = 0;
    for (size_t i = 0; i < summary->roster.row_count; i++) {
        struct row *row = &summary->roster.rows[i];
        memset(row->lanes, 0, sizeof row->lanes);
        row->level_count = row->loose_count = 0;
    }
    summary->roster.version++;
}

uint64_t summary_open_for(const struct trace_summary *summary, const struct stored_span *span,
                          int64_t end_ns)
{
    const struct row *row = &summary->roster.rows[span->row];
    if (row->has_ended && span->lane < LANE_LOOSE)
        end_ns = MIN(end_ns, row->end_ns);
    return (uint64_t)MAX(end_ns, span->begin_ns) - (uint64_t)span->begin_ns;
}

void summary_extract(const struct trace_summary *summary, struct span_wish wish,
                     struct span_extract *extract)
{
    span_store_extract(&summary->spans, wish, extract);
    for (size_t i = 0; wish.kinds & STORED_SPANS && i < summary->open_spans.count; i++) {
        struct stored_span span = summary->open_spans.items[i];
        span.duration_ns = summary_open_for(summary, &span, summary->grid.range.end_ns);
        extract->failed |= !VECTOR_PUSH(&extract->spans, span);
    }
}
