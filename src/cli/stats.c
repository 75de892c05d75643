/* spur stats: counts, rates, percentiles and histograms. */
#include <math.h>

#include "base/quote.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/following.h"
#include "cli/reading.h"
#include "query/stats/stats.h"

enum {
    OPTION_BY = FIRST_COMMAND_OPTION,
    OPTION_OF,
    OPTION_JSON,
};

enum {
    HISTOGRAM_WIDTH = 40
};

static const struct option stats_options[] = {
    {OPTION_BY, "by", 0, "EXPR", "group by this value, not by name; may be repeated"},
    {OPTION_OF, "of", 0, "EXPR", "add this number's sum, mean, percentiles and histogram"},
    {OPTION_JSON, "json", 0, NULL, "print the result as one JSON object"},
    {0},
};

struct report {
    const struct stats_request *request;
    const struct stats *stats;
    struct buffer *out;
    struct buffer cell;
    size_t shown; /* of the groups */
};

static double length_ns(const struct stats *stats)
{
    return (double)((uint64_t)stats->times.end_ns - (uint64_t)stats->times.begin_ns);
}

/* Events a second; missing if no time passed. */
static struct filter_value rate_of(const struct stats *stats, const struct group *group)
{
    return length_ns(stats) > 0 ? filter_float((double)group->count * NS_PER_S / length_ns(stats))
                                : (struct filter_value){0};
}

static unsigned copy_columns(const struct stats *stats, const struct group *group, uint64_t *counts)
{
    unsigned count = group->columns ? stats_column_count(stats) : 0;
    for (unsigned i = 0; i < count; i++)
        counts[i] = stats_column(stats, group, i);
    return count;
}

static void add_drawn_cell(struct report *report, struct columns *columns)
{
    buffer_append(&report->cell, "", 1);
    report->out->failed |= report->cell.failed;
    columns_add(columns, TO_LEFT, report->cell.failed ? "" : report->cell.data);
    report->cell.size = 0;
}

static void add_measure_cells(struct report *report, struct columns *columns,
                              const struct group_measure *measure)
{
    const struct summary *summary = &measure->summary;
    bool of_durations = expression_is_duration(report->request->measure);
    struct figure sum = of_durations          ? figure_duration(summary->sum)
                        : summary->is_integer ? figure_integer(summary->integer_sum)
                                              : figure_number(summary->sum);
    columns_add(columns, TO_RIGHT, figure_integer(summary->count).text);
    columns_add(columns, TO_RIGHT, summary->count ? sum.text : "-");
    columns_add_summary(columns, summary, of_durations);
    put_sparkline(&report->cell, measure->bin_counts, report->stats->bins.count);
}

static void add_row(struct report *report, struct columns *columns, const struct group *group)
{
    const struct stats *stats = report->stats;
    for (size_t i = 0; i < report->request->key_count; i++)
        columns_add(columns, TO_LEFT, group != stats->total ? group->texts[i] : i ? "" : "(all)");
    columns_add(columns, TO_RIGHT, figure_integer(group->count).text);
    if (group->measure) {
        add_measure_cells(report, columns, group->measure);
    } else {
        uint64_t counts[MOST_COLUMNS];
        struct filter_value rate = rate_of(stats, group);
        columns_add(columns, TO_RIGHT,
                    figure_share((double)group->count, (double)stats->total->count).text);
        columns_add(columns, TO_RIGHT, rate.kind ? figure_number(rate.as.f64).text : "-");
        put_sparkline(&report->cell, counts, copy_columns(stats, group, counts));
    }
    add_drawn_cell(report, columns);
    columns_end_row(columns);
}

static struct filter_value cell_of(const void *row, const char *column, const void *context)
{
    const struct group *group = *(struct group *const *)row;
    const struct stats_request *request = context;
    for (size_t i = 0; i < request->key_count; i++)
        if (column == request->keys[i]->text)
            return ranking_text(group->texts[i]);
    if (!group->measure || strcmp(column, "count") == 0)
        return ranking_count(group->count);
    const struct summary *summary = &group->measure->summary;
    return strcmp(column, "values") == 0                  ? ranking_count(summary->count)
           : summary->count && strcmp(column, "sum") == 0 ? filter_float(summary->sum)
                                                          : ranking_summary(summary, column);
}

static bool choose_column(struct reading *reading, const struct stats_request *request)
{
    static const char *const of_counts[] = {"count", "share", "rate", "rate/s", NULL};
    static const char *const of_measures[] = {"count", "values", "sum", NULL};
    const char **labels = ARENA_ARRAY(&reading->arena, const char *, request->key_count + 1);
    if (!labels)
        return false;
    for (size_t i = 0; i < request->key_count; i++)
        labels[i] = request->keys[i]->text;
    ranking_choose(&reading->ranking,
                   (struct ranking_columns){labels, request->measure ? of_measures : of_counts,
                                            request->measure != NULL});
    return true;
}

static void put_table(struct report *report)
{
    const struct stats_request *request = report->request;
    struct columns columns = {0};
    for (size_t i = 0; i < request->key_count; i++)
        columns_add(&columns, TO_LEFT, request->keys[i]->text);
    columns_add(&columns, TO_RIGHT, "count");
    columns_add(&columns, TO_RIGHT, request->measure ? "values" : "share");
    columns_add(&columns, TO_RIGHT, request->measure ? "sum" : "rate/s");
    if (request->measure)
        columns_add_summary_titles(&columns);
    columns_add(&columns, TO_LEFT,
                request->measure                    ? "spread"
                : stats_column_count(report->stats) ? "over time"
                                                    : "");
    columns_end_row(&columns);
    for (size_t i = 0; i < report->shown; i++)
        add_row(report, &columns, report->stats->groups.items[i]);
    add_row(report, &columns, report->stats->total);
    columns_put(&columns, report->out);
}

static struct figure figure_edge(double edge, bool is_duration)
{
    struct figure figure = figure_duration(edge);
    if (!is_duration && isfinite(edge))
        *put_float_shortest(figure.text, edge, false) = '\0';
    else if (!is_duration)
        figure = edge > 0 ? (struct figure){"\"Infinity\""} : (struct figure){"\"-Infinity\""};
    size_t size = strlen(figure.text);
    if (size > 2 && strcmp(figure.text + size - 2, ".0") == 0)
        figure.text[size - 2] = '\0';
    return figure;
}

static void put_histogram(struct report *report)
{
    const struct bins *bins = &report->stats->bins;
    const uint64_t *counts = report->stats->total->measure->bin_counts;
    bool of_durations = expression_is_duration(report->request->measure);
    uint64_t highest = 0;
    for (unsigned i = 0; i < bins->count; i++)
        highest = MAX(highest, counts[i]);
    struct columns columns = {0};
    columns_add(&columns, TO_RIGHT, report->request->measure->text);
    columns_add(&columns, TO_RIGHT, "below");
    columns_add(&columns, TO_RIGHT, "values");
    columns_end_row(&columns);
    for (unsigned i = 0; i < bins->count; i++) {
        columns_add(&columns, TO_RIGHT, figure_edge(bins->edges[i], of_durations).text);
        columns_add(&columns, TO_RIGHT, figure_edge(bins->edges[i + 1], of_durations).text);
        columns_add(&columns, TO_RIGHT, figure_integer(counts[i]).text);
        put_bar(&report->cell, counts[i], highest, HISTOGRAM_WIDTH);
        add_drawn_cell(report, &columns);
        columns_end_row(&columns);
    }
    buffer_puts(report->out, "\n");
    columns_put(&columns, report->out);
}

static void put_text(struct report *report, const struct print_options *options)
{
    const struct stats *stats = report->stats;
    struct buffer *out = report->out;
    put_table(report);
    ranking_put_omitted(out, report->shown, stats->groups.count);
    if (stats->bins.count)
        put_histogram(report);
    if (stats_column_count(stats)) {
        buffer_printf(out, "\n%s from %s to %s", figure_duration(length_ns(stats)).text,
                      figure_time(stats->times.begin_ns, options).text,
                      figure_time(stats->times.end_ns, options).text);
        if (!report->request->measure)
            buffer_printf(out, "; a bar is %s",
                          figure_duration((double)(UINT64_C(1) << stats->column_shift)).text);
        buffer_puts(out, ".\n");
    }
    if (stats->total->measure && !stats->total->measure->summary.is_exact)
        put_estimate_note(out);
    if (stats->tally.is_of_spans)
        put_pairing(out, &stats->tally.pairing);
    put_losses(out, &stats->tally);
}

static void put_json_counts(struct buffer *out, const char *key, const uint64_t *counts,
                            size_t count)
{
    json_open_array(out, key);
    for (size_t i = 0; i < count; i++)
        json_add_integer(out, NULL, counts[i]);
    json_close_array(out);
}

static void put_json_group(const struct report *report, const char *key, const struct group *group)
{
    struct buffer *out = report->out;
    uint64_t counts[MOST_COLUMNS];
    json_open_object(out, key);
    if (group != report->stats->total)
        json_add_raw(out, "by", group->json);
    json_add_integer(out, "count", group->count);
    json_add_number(out, "rate", rate_of(report->stats, group));
    if (group->columns)
        put_json_counts(out, "chart", counts, copy_columns(report->stats, group, counts));
    if (group->measure) {
        const struct summary *summary = &group->measure->summary;
        json_add_integer(out, "values", summary->count);
        if (summary->is_integer)
            json_add_integer(out, "sum", summary->integer_sum);
        else
            json_add_float(out, "sum", summary->sum);
        put_json_summary(out, summary);
        put_json_counts(out, "histogram", group->measure->bin_counts, report->stats->bins.count);
    }
    json_close_object(out);
}

static void put_json(const struct report *report, const struct reading *reading)
{
    const struct stats *stats = report->stats;
    struct buffer *out = report->out;
    uint64_t step_ns = UINT64_C(1) << stats->column_shift;
    json_open_object(out, NULL);
    json_add_integer(out, "events", stats->total->count);
    json_add_time(out, "begin", stats->times.begin_ns);
    json_add_time(out, "end", stats->times.end_ns);
    if (stats_column_count(stats)) {
        json_add_integer(out, "chart_begin", (int64_t)((uint64_t)stats->times.begin_ns & -step_ns));
        json_add_integer(out, "chart_step", step_ns);
    } else {
        json_add_null(out, "chart_begin");
        json_add_null(out, "chart_step");
    }
    if (report->request->measure) {
        json_open_array(out, "histogram_edges");
        for (unsigned i = 0; stats->bins.count && i <= stats->bins.count; i++)
            json_add_raw(out, NULL, figure_edge(stats->bins.edges[i], false).text);
        json_close_array(out);
    }
    json_open_array(out, "groups");
    for (size_t i = 0; i < report->shown; i++)
        put_json_group(report, NULL, stats->groups.items[i]);
    json_close_array(out);
    ranking_add_omitted(&reading->ranking, out, "omitted_rows", report->shown, stats->groups.count);
    put_json_group(report, "total", stats->total);
    put_json_losses(out, &stats->tally);
    reporter_put_lists(&reading->reporter, out);
    json_close_line(out);
}

struct question {
    struct stats_request request;
    struct stats stats;
};

static bool answer(struct reading *reading, void *context)
{
    struct stats_request *request = &((struct question *)context)->request;
    struct stats *stats = &((struct question *)context)->stats;
    const struct selection *selection = &reading->selection;
    if (!reading->resumes)
        stats_free(stats);
    /* What depends on the events before it is not known for the new ones alone. */
    request->may_resume = reading->follows && !selection->folding && selection->limit == NO_LIMIT;
    if ((reading->has_given_up = reading->resumes && !request->may_resume)) {
        reading->resumes = false;
        return true;
    }
    reading->resumes = request->may_resume;
    struct buffer out = {0};
    struct report report = {request, stats, &out, {0}, 0};
    request->threads = reading->request.threads;
    bool is_complete = stats_gather(request, stats, &reading->notices);
    const struct group_measure *all = is_complete ? stats->total->measure : NULL;
    if (all && request->measure && stats->total->count && all->summary.count == 0)
        notices_warn(&reading->notices, "--of: \"%s\" is a number in none of the selected events",
                     request->measure->text);
    reading_close_tally(reading, &stats->tally);
    if (is_complete)
        report.shown = ranking_apply(&reading->ranking, stats->groups.items, stats->groups.count,
                                     sizeof(struct group *), cell_of, request, &out);
    if (!is_complete)
        reading_out_of_memory(reading);
    else if (reading->reporter.keeps_lists)
        put_json(&report, reading);
    else
        put_text(&report, &reading->print);
    bool is_written = reading_write(reading, &out);
    buffer_free(&report.cell);
    return is_complete && is_written;
}

static int run_stats(struct arguments *arguments)
{
    struct reading reading = {.only_reads_events = true, .shows_progress = true};
    struct stats_request request = {.selection = &reading.selection};
    VECTOR(const struct expression *) keys = {0};
    bool has_memory = true;
    for (int id; (id = reading_next_option(&reading, arguments)) != ARGUMENTS_END;) {
        if (id == OPTION_OF && request.measure)
            usage_error("--of can be given only once");
        if (id == OPTION_OF)
            request.measure = reading_parse_expression(&reading, arguments);
        else if (id == OPTION_BY)
            has_memory &= VECTOR_PUSH(&keys, reading_parse_expression(&reading, arguments));
        reading.reporter.keeps_lists |= id == OPTION_JSON;
    }
    /* Not one of the reading's, so that it draws no warning about fields called "name". */
    struct expression *by_name = keys.count ? NULL : expression_parse("name", "--by", NULL);
    has_memory &= keys.count || (by_name && VECTOR_PUSH(&keys, by_name));
    request.keys = keys.items;
    request.key_count = keys.count;
    request.charts_groups = by_name != NULL;
    has_memory = has_memory && choose_column(&reading, &request);
    struct question question = {.request = request};
    if (has_memory)
        following_run(&reading, false, &(struct answering){answer, &question, .accumulates = true});
    else
        reading_out_of_memory(&reading);
    stats_free(&question.stats);
    expression_free(by_name);
    VECTOR_FREE(&keys);
    return reading_finish(&reading);
}

const struct command stats_command = {
    .name = "stats",
    .summary = "Count events, and sum up a number of each",
    .usage = "[OPTION]... INPUT...",
    .description = "Shows counts and rates for each event name or group, with a chart over time. "
                   "Percentiles are nearest-rank, and exact up to a million values in a group.",
    .page = "statistics",
    .example = "spur stats trace --event shop:request --by path --of size",
    .options = {stats_options, ranking_options, follow_options, selection_options, clock_options},
    .run = run_stats,
};
