/* spur diff: what has become slower or faster. */
#include "base/json_writer.h"
#include "cli/commands.h"
#include "cli/diff_report.h"
#include "cli/reading.h"

enum {
    OPTION_VERSUS = FIRST_COMMAND_OPTION,
    OPTION_BY,
    OPTION_OF,
    OPTION_FAIL,
    OPTION_JSON,
    OPTION_MARKDOWN,
    OPTION_FOLDED,
};

static const struct option diff_options[] = {
    {OPTION_VERSUS, "vs", 0, NULL,
     "the inputs before it are runs of the base, and those after it are new runs"},
    {OPTION_BY, "by", 0, "EXPR", "group by this value, not by name; may be repeated"},
    {OPTION_OF, "of", 0, "EXPR", "compare this number, not the duration"},
    {OPTION_FAIL, "fail", 0, "RULE",
     "exit with 3 if it holds: 'p99 > 10%', 'shop:* max > 5ms'; may be repeated"},
    {OPTION_JSON, "json", 0, NULL, "print the result as one JSON object"},
    {OPTION_MARKDOWN, "markdown", 0, NULL, "print it as Markdown, for a pull request"},
    {OPTION_FOLDED, "folded", 0, NULL,
     "print only folded stacks with both times, for a differential flame graph"},
    {0},
};

/* Each run gets a reading of its own, since times such as +1s count from its own start. */
struct run {
    struct reading reading;
    VECTOR(const struct expression *) keys;
    struct expression *by_name;
    const struct expression *measure;
    VECTOR(const char *) rules;
    size_t base_count;
    int form; /* its option, or 0 */
};

static void parse(struct run *run, struct arguments arguments)
{
    struct reading *reading = &run->reading;
    bool is_parted = false;
    *run = (struct run){.reading.shows_progress = true, .base_count = 1};
    for (int id; (id = reading_next_option(reading, &arguments)) != ARGUMENTS_END;) {
        if ((id == OPTION_OF && run->measure) || (id == OPTION_VERSUS && is_parted))
            usage_error("--%s can be given only once", arguments.option->name);
        if (id >= OPTION_JSON && run->form && run->form != id)
            usage_error("choose one of --json, --markdown and --folded");
        run->form = id >= OPTION_JSON ? id : run->form;
        run->base_count = id == OPTION_VERSUS ? reading->paths.count : run->base_count;
        is_parted |= id == OPTION_VERSUS;
        run->measure =
            id == OPTION_OF ? reading_parse_expression(reading, &arguments) : run->measure;
        require_memory((id != OPTION_BY ||
                        VECTOR_PUSH(&run->keys, reading_parse_expression(reading, &arguments))) &&
                       (id != OPTION_FAIL || VECTOR_PUSH(&run->rules, arguments.value)));
    }
    if (is_parted ? !run->base_count || run->base_count == reading->paths.count
                  : reading->paths.count != 2)
        usage_error("diff takes two traces, BASE NEW, or several runs of each, as in: spur diff "
                    "old/* --vs new/*");
    if (run->form == OPTION_FOLDED && (run->measure || run->keys.count))
        usage_error("--folded cannot be combined with --by or --of");
    if (run->keys.count && !run->measure)
        require_memory((run->measure = query_parse(&reading->query, "duration", "--by", NULL)));
    if (run->measure && !run->keys.count)
        require_memory((run->by_name = expression_parse("name", "--by", NULL)) &&
                       VECTOR_PUSH(&run->keys, run->by_name));
    reading->query.folds |= !run->measure;
    reading->last_step = run->measure ? QUERY_WHOLE : QUERY_UNPAIRED;
    reading->reporter.keeps_lists = run->form == OPTION_JSON;
}

static int finish(struct run *run)
{
    VECTOR_FREE(&run->keys);
    VECTOR_FREE(&run->rules);
    expression_free(run->by_name);
    return reading_finish(&run->reading);
}

static void add_tally(struct tally *all, const struct tally *more)
{
    tally_add(all, more);
    all->is_of_spans = more->is_of_spans;
    all->pairing.unmatched_begins += more->pairing.unmatched_begins;
    all->pairing.unmatched_ends += more->pairing.unmatched_ends;
    all->pairing.doubtful += more->pairing.doubtful;
    all->pairing.meets_loss |= more->pairing.meets_loss;
    if (pairing_was_guessed(&more->pairing))
        all->pairing.passed_namesake = all->pairing.has_moving_task = true;
}

/* Returns whether it could be read at all. */
static bool read_run(struct diff_report *report, struct run *run, size_t index)
{
    struct reading *reading = &run->reading;
    struct spur_error error;
    struct tally tally = {0};
    const char *path = reading->paths.items[0] = reading->paths.items[index];
    reading->request.shifts_ns += index;
    reading->paths.count = reading->request.path_count = 1;
    if (!reading_open(reading, false))
        return false;
    struct diff_request request = {&reading->selection, reading->request.threads,
                                   run->measure,        run->keys.items,
                                   run->keys.count,     run->form == OPTION_FOLDED};
    if (!diff_add_run(&report->diff, index < run->base_count ? BASE : NEW, &request, &tally,
                      &reading->notices, &error))
        return reading_fail(reading, &error), false;
    reading_close_tally(reading, &tally);
    add_tally(&report->tally, &tally);
    json_add_all(&report->errors, &reading->reporter.errors);
    json_add_all(&report->warnings, &reading->reporter.warnings);
    require_memory(tally_is_complete(&tally) || VECTOR_PUSH(&report->incomplete_paths, path));
    return true;
}

static struct filter_value cell_of(const void *item, const char *column, const void *context)
{
    (void)context;
    const struct diff_row *row = *(struct diff_row *const *)item;
    for (enum diff_figure figure = 0; figure < FIGURES; figure++)
        if (strcmp(column, figure_names[figure]) == 0)
            return row->verdict == VERDICT_NEW || row->verdict == VERDICT_GONE
                       ? (struct filter_value){0}
                       : filter_float(diff_change(row, figure));
    return ranking_text(row->name);
}

static void answer(struct diff_report *report, struct run *run)
{
    struct buffer out = {0};
    require_memory(diff_judge(&report->diff) && diff_report_apply_rules(report));
    report->shown =
        ranking_apply(&report->ranking, report->diff.rows.items, report->diff.rows.count,
                      sizeof(struct diff_row *), cell_of, NULL, &out);
    if (run->form == OPTION_JSON)
        diff_report_put_json(&out, report);
    else if (run->form == OPTION_FOLDED)
        diff_report_put_folded(&out, report);
    else
        diff_report_put_text(&out, report, run->form == OPTION_MARKDOWN);
    reading_write(&run->reading, &out);
    /* A job's log should tell why it failed, wherever the answer went. */
    for (size_t i = 0; run->form && i < report->notes.count; i++)
        if (report->notes.items[i].fails)
            complain("%s", report->notes.items[i].text);
}

static int run_diff(struct arguments *arguments)
{
    static const char *const labels[] = {"name", NULL}, *const figures[] = {"count", "total", NULL};
    struct run first, run;
    struct spur_error error;
    parse(&first, *arguments);
    ranking_choose(&first.reading.ranking, (struct ranking_columns){labels, figures, true});
    struct diff_report report = {.of_durations =
                                     !first.measure || strcmp(first.measure->text, "duration") == 0,
                                 .ranking = first.reading.ranking};
    for (size_t i = 0; i < first.rules.count; i++) {
        require_memory(VECTOR_PUSH(&report.rules, (struct gate_rule){0}));
        if (!gate_rule_parse(&report.rules.items[i], first.rules.items[i], report.of_durations,
                             &first.reading.arena, &error))
            usage_error("%s", error.message);
    }
    bool is_read = true, is_sound = true;
    for (size_t i = 0; is_read && i < first.reading.paths.count; i++) {
        parse(&run, *arguments);
        is_read = read_run(&report, &run, i);
        is_sound &= finish(&run) == EXIT_OK;
    }
    if (is_read)
        answer(&report, &first);
    bool has_failed = report.has_failed;
    diff_report_free(&report);
    is_sound &= finish(&first) == EXIT_OK;
    return has_failed ? EXIT_BROKEN_RULE : is_read && is_sound ? EXIT_OK : EXIT_FAULT;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Show what has become slower or faster",
    .usage = "[OPTION]... (BASE NEW | BASE... --vs NEW...)",
    .description =
        "Compares the spans of two traces by name, or any number by any group. It tells a change "
        "from noise, and names the child span or the wait that grew. With --fail it is a gate for "
        "CI, which also fails if a rule matches nothing, a span is gone, or a trace is incomplete.",
    .page = "why",
    .example = "spur diff before after --fail 'p99 > 10%'",
    .options = {diff_options, ranking_options, selection_options, clock_options},
    .run = run_diff,
};
