#include "cli/state_report.h"

#include <inttypes.h>

#include "base/json_writer.h"
#include "base/quote.h"
#include "cli/figures.h"
#include "cli/progress.h"
#include "query/state/answers.h"

enum {
    FLUSH_BYTES = 64 << 10
};

struct report {
    struct reading *reading;
    bool as_json;
    struct buffer out;
    struct buffer cell;
    struct arena arena;
    uint64_t stay_count;
};

static const char *text_of(struct report *report, struct state_value value)
{
    report->cell.size = 0;
    state_value_put_text(value, &report->cell);
    buffer_append(&report->cell, "", 1);
    report->out.failed |= report->cell.failed;
    return report->cell.failed ? "" : report->cell.data;
}

static void open_json_item(struct buffer *out, const char *path, struct state_value value)
{
    json_open_object(out, NULL);
    json_add_string(out, "path", path);
    if (!state_value_is_unknown(value))
        state_value_put_json(value, "value", out);
}

/* There can be as many as events, so they are written as they come. */
static bool put_stay(void *context, const struct stay *stay)
{
    struct report *report = context;
    struct buffer *out = &report->out;
    if (report->as_json) {
        open_json_item(out, stay->path, stay->value);
        json_add_time(out, "begin", stay->begin_ns);
        json_add_time(out, "end", stay->end_ns);
    } else {
        buffer_printf(
            out, "%s  %14s  ", figure_time(stay->begin_ns, &report->reading->print).text,
            stay->begin_ns == SPUR_NO_TIME
                ? "-"
                : figure_exact_duration((uint64_t)stay->end_ns - (uint64_t)stay->begin_ns).text);
        buffer_put_printable(out, stay->path);
        buffer_puts(out, " = ");
        buffer_put_printable(out, text_of(report, stay->value));
        buffer_puts(out, "\n");
    }
    report->stay_count++;
    bool is_written = out->size < FLUSH_BYTES || reading_write(report->reading, out);
    /* After the write, since the next comma depends on it. */
    if (report->as_json)
        json_close_object(out);
    return is_written;
}

void state_choose_column(struct ranking *ranking, enum state_view view)
{
    static const char *const labels[] = {"path", "value", NULL};
    static const char *const of_tree[] = {"since", NULL};
    static const char *const of_totals[] = {"times", "count", "total", "share", NULL};
    ranking_choose(
        ranking, (struct ranking_columns){labels, view == VIEW_TREE ? of_tree : of_totals, false});
}

static struct filter_value label_of(struct report *report, const char *path,
                                    struct state_value value, const char *column)
{
    if (strcmp(column, "path") == 0)
        return ranking_text(path);
    const struct filter_value *decoded =
        state_value_is_unknown(value) ? NULL : state_value_decode(value, &report->arena);
    report->out.failed |= !decoded && !state_value_is_unknown(value);
    return decoded ? *decoded : ranking_text(NULL);
}

static struct filter_value cell_of_stay(const void *row, const char *column, const void *report)
{
    const struct stay *stay = row;
    return strcmp(column, "since") == 0
               ? ranking_time(stay->begin_ns)
               : label_of((struct report *)report, stay->path, stay->value, column);
}

static struct filter_value cell_of_total(const void *row, const char *column, const void *report)
{
    const struct stay_total *total = row;
    if (strcmp(column, "times") == 0 || strcmp(column, "count") == 0)
        return ranking_count(total->count);
    if (strcmp(column, "total") == 0)
        return ranking_count(total->total_ns);
    if (strcmp(column, "share") == 0)
        return filter_float((double)total->total_ns / (double)total->path_ns);
    return label_of((struct report *)report, total->path, total->value, column);
}

static void put_tree(struct report *report, const struct state_answer *answer, int64_t time_ns)
{
    struct buffer *out = &report->out;
    const struct ranking *ranking = &report->reading->ranking;
    size_t count = answer->at_end.count,
           shown = ranking_apply(ranking, answer->at_end.items, count, sizeof(struct stay),
                                 cell_of_stay, report, out);
    struct columns columns = {0};
    if (report->as_json) {
        json_add_time(out, "time", time_ns);
        json_open_array(out, "state");
    } else {
        columns_add(&columns, TO_LEFT, "path");
        columns_add(&columns, TO_LEFT, "value");
        columns_add(&columns, TO_LEFT, "since");
        columns_end_row(&columns);
    }
    for (size_t i = 0; i < shown; i++) {
        const struct stay *stay = &answer->at_end.items[i];
        if (report->as_json) {
            open_json_item(out, stay->path, stay->value);
            json_add_time(out, "since", stay->begin_ns);
            json_close_object(out);
            continue;
        }
        columns_add(&columns, TO_LEFT, stay->path);
        columns_add(&columns, TO_LEFT, text_of(report, stay->value));
        columns_add(&columns, TO_LEFT, figure_time(stay->begin_ns, &report->reading->print).text);
        columns_end_row(&columns);
    }
    columns_put(&columns, out);
    if (report->as_json) {
        json_close_array(out);
        ranking_add_omitted(ranking, out, "omitted_rows", shown, count);
        return;
    }
    ranking_put_omitted(out, shown, count);
    if (time_ns != SPUR_NO_TIME)
        buffer_printf(out, "\nThe state at %s.\n",
                      figure_time(time_ns, &report->reading->print).text);
}

/* --top never hides how much is unknown from a program. */
static void put_json_totals(struct report *report, const struct state_answer *answer, size_t most,
                            bool of_unknown)
{
    struct buffer *out = &report->out;
    size_t count = 0;
    json_open_array(out, of_unknown ? "unknown" : "totals");
    for (size_t i = 0; i < answer->totals.count; i++) {
        const struct stay_total *total = &answer->totals.items[i];
        if (state_value_is_unknown(total->value) != of_unknown || (!of_unknown && count++ >= most))
            continue;
        open_json_item(out, total->path, total->value);
        json_add_integer(out, "count", total->count);
        json_add_integer(out, "total", total->total_ns);
        json_close_object(out);
    }
    json_close_array(out);
    if (!of_unknown)
        ranking_add_omitted(&report->reading->ranking, out, "omitted_rows", MIN(most, count),
                            count);
}

static void put_totals(struct report *report, const struct state_answer *answer, size_t shown)
{
    static const char *const titles[] = {"path", "value", "times", "total", "share"};
    const struct stay_total *totals = answer->totals.items;
    struct columns columns = {0};
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        columns_add(&columns, i < 2 ? TO_LEFT : TO_RIGHT, titles[i]);
    columns_end_row(&columns);
    for (size_t i = 0; i < shown; i++) {
        columns_add(&columns, TO_LEFT, totals[i].path);
        columns_add(&columns, TO_LEFT, text_of(report, totals[i].value));
        columns_add(&columns, TO_RIGHT, figure_integer(totals[i].count).text);
        columns_add(&columns, TO_RIGHT, figure_duration((double)totals[i].total_ns).text);
        columns_add(&columns, TO_RIGHT,
                    figure_share((double)totals[i].total_ns, (double)totals[i].path_ns).text);
        columns_end_row(&columns);
    }
    buffer_puts(&report->out, report->stay_count ? "\n" : "");
    columns_put(&columns, &report->out);
    ranking_put_omitted(&report->out, shown, answer->totals.count);
}

static void put_ending(struct report *report, const struct journal_ending *ending)
{
    struct buffer *out = &report->out;
    if (report->as_json) {
        json_add_integer(out, "skipped_updates", ending->unplaced);
        put_json_losses(out, &ending->tally);
        reporter_put_lists(&report->reading->reporter, out);
        json_close_line(out);
        return;
    }
    if (ending->unplaced)
        buffer_printf(
            out,
            "Updates that were skipped, since the state did not yet tell their path: %" PRIu64
            ".\n",
            ending->unplaced);
    put_losses(out, &ending->tally);
}

void state_report(struct reading *reading, struct journal *journal, enum state_view view,
                  const char *glob, struct time_range times)
{
    struct report report = {reading, reading->reporter.keeps_lists};
    struct state_question question = {glob, times, view == VIEW_HISTORY ? put_stay : NULL, &report,
                                      view != VIEW_TREE};
    struct state_answer answer = {0};
    struct spur_error error;
    progress_end();
    if (report.as_json)
        json_open_object(&report.out, NULL);
    if (report.as_json && view == VIEW_HISTORY)
        json_open_array(&report.out, "history");
    bool is_answered = state_answer(journal, &question, &answer, &error);
    if (is_answered && glob && journal->ending.changes && !answer.at_end.count &&
        !answer.totals.count)
        notices_warn(&reading->notices,
                     "no path that matches \"%s\" has a value at that time; without --path, spur "
                     "state lists them",
                     glob);
    reading_close_tally(reading, &journal->ending.tally);
    size_t shown = ranking_apply(&reading->ranking, answer.totals.items, answer.totals.count,
                                 sizeof(struct stay_total), cell_of_total, &report, &report.out);
    if (!is_answered) {
        report.out.size = 0;
        if (error.code)
            reading_fail(reading, &error);
    } else if (view == VIEW_TREE) {
        put_tree(&report, &answer,
                 times.end_ns == INT64_MAX ? journal->ending.times.end_ns : times.end_ns);
    } else if (report.as_json) {
        if (view == VIEW_HISTORY)
            json_close_array(&report.out);
        put_json_totals(&report, &answer, shown, false);
        put_json_totals(&report, &answer, shown, true);
    } else {
        put_totals(&report, &answer, shown);
    }
    if (is_answered)
        put_ending(&report, &journal->ending);
    reading_write(reading, &report.out);
    buffer_free(&report.cell);
    arena_free(&report.arena);
    state_answer_free(&answer);
}
