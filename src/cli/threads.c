/* spur threads: how each thread, process and CPU spent its time. */
#include "base/json_writer.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/following.h"
#include "query/schedule/usage.h"

enum {
    OPTION_JSON = FIRST_COMMAND_OPTION
};

static const struct option threads_options[] = {
    {OPTION_JSON, "json", 0, NULL, "print the result as one JSON object"},
    {0},
};

static const char *const labels[] = {"thread", "process", "name", NULL};
static const char *const figures[] = {"running",  "runnable",    "blocked", "unknown",
                                      "switches", "preemptions", "wakeups", "p50",
                                      "p99",      "max",         NULL};

static struct filter_value cell_of(const void *item, const char *column, const void *context)
{
    (void)context;
    const struct usage_row *row = item;
    for (enum thread_state state = 0; state < THREAD_STATES; state++)
        if (strcmp(column, thread_state_names[state]) == 0)
            return ranking_count(row->times_ns[state]);
    return strcmp(column, "name") == 0          ? ranking_text(row->name)
           : strcmp(column, "thread") == 0      ? ranking_time(row->thread)
           : strcmp(column, "process") == 0     ? ranking_time(row->process)
           : strcmp(column, "switches") == 0    ? ranking_count(row->switch_count)
           : strcmp(column, "preemptions") == 0 ? ranking_count(row->preemption_count)
           : strcmp(column, "wakeups") == 0     ? ranking_count(row->latencies.count)
                                                : ranking_summary(&row->latencies, column);
}

struct rows {
    const struct usage_row *items;
    size_t count, shown;
    bool are_processes;
};

struct report {
    const struct reading *reading;
    const struct usage *usage;
    struct rows threads, processes;
    bool has_traces; /* of several machines */
};

static void put_rows(struct buffer *out, const struct report *report, struct rows rows)
{
    struct columns columns = {0};
    bool is_exact = true;
    if (report->has_traces)
        columns_add(&columns, TO_LEFT, "trace");
    columns_add(&columns, TO_RIGHT, rows.are_processes ? "process" : "thread");
    columns_add(&columns, TO_RIGHT, rows.are_processes ? "threads" : "process");
    columns_add(&columns, TO_LEFT, "name");
    for (const char *const *title = figures; *title; title++)
        columns_add(&columns, TO_RIGHT, *title);
    columns_end_row(&columns);
    for (const struct usage_row *row = rows.items; rows.shown && row < rows.items + rows.shown;
         row++) {
        if (report->has_traces)
            columns_add(&columns, TO_LEFT, row->trace_name);
        columns_add(&columns, TO_RIGHT, figure_integer(row->thread).text);
        columns_add(&columns, TO_RIGHT,
                    rows.are_processes               ? figure_integer(row->thread_count).text
                    : row->process == NO_NUMBER_TOLD ? ""
                                                     : figure_integer(row->process).text);
        columns_add(&columns, TO_LEFT, row->name ? row->name : "");
        for (const char *const *title = figures; *title; title++) {
            struct filter_value cell = cell_of(row, *title, NULL);
            bool is_count = title >= figures + THREAD_STATES && title < figures + THREAD_STATES + 3;
            columns_add(&columns, TO_RIGHT,
                        cell.kind == FILTER_MISSING ? ""
                        : is_count                  ? figure_integer(cell.as.u64).text
                                   : figure_duration(filter_to_double(&cell)).text);
        }
        columns_end_row(&columns);
        is_exact &= row->latencies.is_exact;
    }
    columns_put(&columns, out);
    ranking_put_omitted(out, rows.shown, rows.count);
    if (!is_exact)
        put_estimate_note(out);
    buffer_puts(out, "\n");
}

static void put_text(struct buffer *out, const struct report *report)
{
    struct columns columns = {0};
    put_rows(out, report, report->threads);
    if (report->processes.count)
        put_rows(out, report, report->processes);
    if (report->has_traces)
        columns_add(&columns, TO_LEFT, "trace");
    for (const char *const *title =
             (const char *const[]){"cpu", "load", "busy", "idle", "unknown", "switches", NULL};
         *title; title++)
        columns_add(&columns, TO_RIGHT, *title);
    columns_end_row(&columns);
    for (size_t i = 0; i < report->usage->cpus.count; i++) {
        const struct track *track = report->usage->cpus.items[i].track;
        const struct scheduled_cpu *cpu = report->usage->cpus.items[i].figures;
        if (report->has_traces)
            columns_add(&columns, TO_LEFT, track->trace_name);
        columns_add(&columns, TO_RIGHT,
                    track->number == NO_NUMBER_TOLD ? "" : figure_integer(track->number).text);
        columns_add(
            &columns, TO_RIGHT,
            cpu->busy_ns + cpu->idle_ns
                ? figure_share((double)cpu->busy_ns, (double)(cpu->busy_ns + cpu->idle_ns)).text
                : "");
        columns_add(&columns, TO_RIGHT, figure_duration((double)cpu->busy_ns).text);
        columns_add(&columns, TO_RIGHT, figure_duration((double)cpu->idle_ns).text);
        columns_add(&columns, TO_RIGHT, figure_duration((double)cpu->unknown_ns).text);
        columns_add(&columns, TO_RIGHT, figure_integer(cpu->switch_count).text);
        columns_end_row(&columns);
    }
    columns_put(&columns, out);
    buffer_puts(out, "\np50, p99 and max are of the time from a wake-up until the thread ran.\n");
    put_losses(out, &report->usage->tally);
}

static void add_told(struct buffer *out, const char *key, int64_t number)
{
    if (number == NO_NUMBER_TOLD)
        json_add_null(out, key);
    else
        json_add_integer(out, key, number);
}

static void put_json_rows(struct buffer *out, const struct report *report, struct rows rows)
{
    json_open_array(out, rows.are_processes ? "processes" : "threads");
    for (const struct usage_row *row = rows.items; rows.shown && row < rows.items + rows.shown;
         row++) {
        json_open_object(out, NULL);
        json_add_integer(out, rows.are_processes ? "threads" : "thread",
                         rows.are_processes ? (int64_t)row->thread_count : row->thread);
        add_told(out, "process", row->process);
        json_add_string(out, "name", row->name);
        json_add_string(out, "trace", row->trace_name);
        for (enum thread_state state = 0; state < THREAD_STATES; state++)
            json_add_integer(out, thread_state_names[state], row->times_ns[state]);
        json_add_integer(out, "switches", row->switch_count);
        json_add_integer(out, "preemptions", row->preemption_count);
        json_open_object(out, "wakeups");
        json_add_integer(out, "count", row->latencies.count);
        json_add_integer(out, "total", row->latencies.integer_sum);
        put_json_summary(out, &row->latencies);
        json_close_object(out);
        json_close_object(out);
    }
    json_close_array(out);
    ranking_add_omitted(&report->reading->ranking, out,
                        rows.are_processes ? "omitted_processes" : "omitted_threads", rows.shown,
                        rows.count);
}

static void put_json(struct buffer *out, const struct report *report)
{
    json_open_object(out, NULL);
    put_json_rows(out, report, report->threads);
    put_json_rows(out, report, report->processes);
    json_open_array(out, "cpus");
    for (size_t i = 0; i < report->usage->cpus.count; i++) {
        const struct track *track = report->usage->cpus.items[i].track;
        const struct scheduled_cpu *cpu = report->usage->cpus.items[i].figures;
        uint64_t known_ns = cpu->busy_ns + cpu->idle_ns;
        json_open_object(out, NULL);
        add_told(out, "cpu", track->number);
        json_add_string(out, "trace", track->trace_name);
        json_add_number(out, "load",
                        known_ns ? filter_float((double)cpu->busy_ns / (double)known_ns)
                                 : (struct filter_value){0});
        json_add_integer(out, "busy", cpu->busy_ns);
        json_add_integer(out, "idle", cpu->idle_ns);
        json_add_integer(out, "unknown", cpu->unknown_ns);
        json_add_integer(out, "switches", cpu->switch_count);
        json_close_object(out);
    }
    json_close_array(out);
    put_json_losses(out, &report->usage->tally);
    reporter_put_lists(&report->reading->reporter, out);
    json_close_line(out);
}

static struct rows rank(const struct reading *reading, struct usage_row *items, size_t count,
                        bool are_processes, struct buffer *out)
{
    return (struct rows){
        items, count,
        ranking_apply(&reading->ranking, items, count, sizeof *items, cell_of, NULL, out),
        are_processes};
}

static bool answer(struct reading *reading, void *context)
{
    (void)context;
    struct usage usage = {0};
    struct buffer out = {0};
    struct spur_error error;
    bool is_complete = usage_gather(&reading->selection, reading->request.threads, &usage,
                                    &reading->notices, &error);
    if (is_complete && !usage.schedule.has_switches && !reading->follows)
        notices_warn(
            &reading->notices,
            "the trace has no switches of a scheduler; spur record --scheduler records them");
    reading_close_tally(reading, &usage.tally);
    struct report report = {
        reading, &usage, rank(reading, usage.threads.items, usage.threads.count, false, &out),
        rank(reading, usage.processes.items, usage.processes.count, true, &out), false};
    for (size_t i = 1; i < usage.cpus.count; i++)
        report.has_traces |=
            strcmp(usage.cpus.items[i].track->trace_name, usage.cpus.items->track->trace_name) != 0;
    if (!is_complete)
        reading_fail(reading, &error);
    else if (reading->reporter.keeps_lists)
        put_json(&out, &report);
    else
        put_text(&out, &report);
    usage_free(&usage);
    return reading_write(reading, &out) && is_complete;
}

static int run_threads(struct arguments *arguments)
{
    struct reading reading = {.query.span_rules.tells_threads = true, .shows_progress = true};
    while (reading_next_option(&reading, arguments) != ARGUMENTS_END)
        reading.reporter.keeps_lists = true;
    const struct query *query = &reading.query;
    if (!query->patterns.count && !query->where && !query->has_limit && query->shard.count <= 1)
        reading.last_step = QUERY_UNPAIRED;
    ranking_choose(&reading.ranking, (struct ranking_columns){labels, figures, false});
    following_run(&reading, true, &(struct answering){.answer = answer});
    return reading_finish(&reading);
}

const struct command threads_command = {
    .name = "threads",
    .summary = "Show how long threads ran and waited, and how busy the CPUs were",
    .usage = "[OPTION]... INPUT...",
    .description =
        "Follows the scheduler's events of Linux, Zephyr or FreeRTOS. Shows each thread's and "
        "process's time running, runnable and blocked, and how long it took to run after a "
        "wake-up. With --event or --where, it lists the threads that have such an event.",
    .page = "why",
    .example = "spur threads trace --sort runnable --top 10",
    .options = {threads_options, ranking_options, follow_options, selection_options, clock_options},
    .run = run_threads,
};
