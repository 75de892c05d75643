/* Opening a command's inputs, selecting from them, and ending. */
#include "cli/reading.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/arrivals.h"
#include "cli/dying.h"
#include "cli/progress.h"
#include "cli/spool.h"
#include "query/spans/folding.h"

/* Finding it may take a look at the events, so it is SPUR_NO_TIME where it is not needed. */
static bool find_start(struct reading *reading, bool is_needed, int64_t *start_ns)
{
    struct inputs *inputs = &reading->inputs;
    if (is_needed && !inputs_measure(inputs, false))
        return false;
    *start_ns = is_needed ? streams_range(inputs->streams.items, inputs->streams.count).begin_ns
                          : SPUR_NO_TIME;
    return true;
}

bool reading_resolve_time(struct reading *reading, struct time_spec *spec, int64_t *time_ns)
{
    int64_t start_ns;
    if (!find_start(reading, time_spec_needs_start(spec), &start_ns))
        return false;
    if (spec->kind)
        *time_ns = time_spec_resolve(spec, start_ns, reading->print.in_utc);
    time_spec_fix(spec, start_ns, *time_ns);
    return true;
}

bool reading_resolve_expressions(struct reading *reading, struct expression *const *expressions,
                                 size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int64_t start_ns;
        if (!find_start(reading, expression_needs_start(expressions[i]), &start_ns))
            return false;
        expression_resolve_times(expressions[i], start_ns, reading->print.in_utc);
    }
    return true;
}

static bool select_times(struct reading *reading)
{
    struct inputs *inputs = &reading->inputs;
    struct time_range *range = &reading->selection.range;
    if (!reading_resolve_time(reading, &reading->begin, &range->begin_ns) ||
        !reading_resolve_time(reading, &reading->end, &range->end_ns) ||
        !reading_resolve_expressions(reading, reading->expressions.items,
                                     reading->expressions.count))
        return false;
    if (range->begin_ns > range->end_ns)
        usage_error("the time range ends before it begins");
    for (size_t i = 0; i < inputs->streams.count && (reading->begin.kind || reading->end.kind); i++)
        if (!inputs->streams.items[i]->clock)
            notices_warn(&reading->notices, "%s: left out, since it has no clock to select by",
                         inputs->streams.items[i]->path);
    return !reading->intersects ||
           selection_intersect_streams(&reading->selection, &reading->notices);
}

bool reading_folds(const struct reading *reading)
{
    bool folds = reading->folds;
    for (size_t i = 0; i < reading->expressions.count; i++)
        folds |= expression_needs_spans(reading->expressions.items[i]);
    return folds;
}

static bool asks_for_threads(const struct reading *reading)
{
    bool has_switches = false, asks = false;
    for (size_t i = 0; i < reading->inputs.traces.count; i++)
        has_switches |= reading->inputs.traces.items[i]->has_switches;
    for (size_t i = 0; i < reading->expressions.count; i++)
        asks |= expression_uses(reading->expressions.items[i], OWN_THREAD_NAME) ||
                (has_switches && expression_uses(reading->expressions.items[i], OWN_THREAD));
    return asks;
}

static bool fold_spans(struct reading *reading, struct spur_error *error)
{
    struct selection *selection = &reading->selection;
    struct span_rules rules = reading->span_rules;
    reading->folds = reading_folds(reading);
    rules.of_calls = reading->folds || reading->implied_spans == IMPLIES_CALLS;
    rules.pairs_nothing = !reading->folds && !reading->implied_spans;
    rules.tells_threads |= asks_for_threads(reading);
    if (rules.pairs_nothing && !rules.tells_threads)
        return true;
    for (size_t i = 0; i < reading->expressions.count && !rules.pairs_nothing; i++)
        if (!span_rules_serve(&rules, reading->expressions.items[i]))
            usage_error("with spans, the expressions can name at most %d fields", MOST_END_FIELDS);
    struct folding *folding = selection->folding = folding_new(&reading->inputs, &rules);
    if (!folding)
        return fail_memory(error);
    for (size_t i = 0; i < 2 * rules.pair_count; i++)
        selection_check_pattern(selection, rules.pairs[i / 2].names[i % 2], &reading->notices);
    if (!span_classes_check_keys(&folding->classes, &reading->inputs, error))
        usage_error("%s", error->message);
    if (reading->pairs_itself)
        return true;
    if (!folding_pair(folding, selection, reading->request.threads, NULL, &reading->notices, error))
        return false;
    folding_warn_of_doubt(folding, &reading->notices);
    return true;
}

static bool select_events(struct reading *reading, struct spur_error *error)
{
    struct selection *selection = &reading->selection;
    selection->limit = reading->has_limit ? reading->limit : NO_LIMIT;
    selection->shard = reading->shard;
    selection->stops_at_fault = reading->is_strict;
    selection->watch = reading->shows_progress ? progress_start() : NULL;
    selection_expect_pass(selection);
    if (!select_times(reading))
        return fail_memory(error);
    if (!reading_fill_lookups(reading, error))
        return false;
    if (reading->only_opens)
        return true;
    if (!fold_spans(reading, error))
        return false;
    for (size_t i = 0; i < reading->patterns.count; i++)
        if (!selection_add_names(selection, reading->patterns.items[i], &reading->notices))
            return fail_memory(error);
    return !reading->where || selection_set_filter(selection, &reading->where) ||
           fail_memory(error);
}

/* With no schema, the names are known only once the events have been read. */
static void check_names(struct reading *reading, bool has_read)
{
    for (size_t i = 0; i < reading->inputs.traces.count && !has_read; i++)
        if (reading->inputs.traces.items[i]->classes_to_come)
            return;
    if (!reading->has_checked_names)
        selection_check_late_patterns(&reading->selection, &reading->notices);
    for (size_t i = 0; i < reading->expressions.count && !reading->has_checked_names; i++)
        if (!selection_check_expression(&reading->selection, reading->expressions.items[i],
                                        &reading->notices))
            reading_out_of_memory(reading);
    reading->has_checked_names = true;
}

bool reading_await_inputs(struct reading *reading, bool waits, struct spur_error *error)
{
    enum {
        PAUSE_MS = 20
    };
    dying_prepare();
    bool are_there =
        arrivals_start(reading->paths.items, &reading->request, reading->follows, error);
    if (!are_there && error->code == SPUR_EUSAGE) {
        arrivals_finish();
        usage_error("%s", error->message);
    }
    for (size_t i = 0; i < reading->paths.count && are_there; i++)
        are_there = spool_if_piped(&reading->paths.items[i], &reading->arena, error);
    while (are_there && waits && arrivals_are_running())
        poll(NULL, 0, PAUSE_MS);
    return are_there;
}

bool reading_select(struct reading *reading, bool merges)
{
    struct spur_error error;
    if ((merges || reading->folds) && !reading->clocks_agree)
        inputs_check_clocks(&reading->inputs, &reading->notices);
    bool selected = select_events(reading, &error);
    check_names(reading, false);
    reporter_drain(&reading->reporter, &reading->notices);
    if (!selected)
        reading_fail(reading, &error);
    return selected && reading->inputs.traces.count &&
           !(reading->is_strict && reading->reporter.error_count);
}

bool reading_open(struct reading *reading, bool merges)
{
    struct spur_error error;
    reading->selection = selection_of_all(&reading->inputs);
    if (reading_await_inputs(reading, true, &error) &&
        inputs_open(&reading->inputs, &reading->request, &reading->notices, &error))
        return reading_select(reading, merges);
    reporter_drain(&reading->reporter, &reading->notices);
    reading_fail(reading, &error);
    return false;
}

void reading_fail(struct reading *reading, const struct spur_error *error)
{
    if (!progress_is_stopped())
        reporter_add_error(&reading->reporter, error);
}

void reading_out_of_memory(struct reading *reading)
{
    struct spur_error error;
    error_set(&error, SPUR_ENOMEM, "out of memory");
    reading_fail(reading, &error);
}

void reading_sum_up(struct reading *reading)
{
    progress_end();
    if (!progress_is_stopped() && reading->inputs.traces.count)
        check_names(reading, true);
    if (!reading->has_checked_files)
        inputs_check_files(&reading->inputs, &reading->notices);
    reading->has_checked_files = true;
    reporter_drain(&reading->reporter, &reading->notices);
    reporter_sum_up(&reading->reporter);
}

void reading_close_tally(struct reading *reading, struct tally *tally)
{
    reading_sum_up(reading);
    tally->damaged_places = MAX(tally->damaged_places, reading->reporter.error_count);
    if ((tally->is_of_spans = reading->folds && reading->selection.folding))
        tally->pairing = reading->selection.folding->counts;
}

bool reading_write(struct reading *reading, struct buffer *text)
{
    struct spur_error error;
    const char *preface = reading->preface ? reading->preface : "";
    reading->preface = NULL;
    bool written = !text->failed && !progress_is_stopped() &&
                   file_write_all(STDOUT_FILENO, preface, strlen(preface)) &&
                   file_write_all(STDOUT_FILENO, text->data, text->size);
    if (text->failed) {
        reading_out_of_memory(reading);
    } else if (!written && errno != EPIPE) {
        error_set_errno(&error, "standard output");
        reading_fail(reading, &error);
    }
    buffer_free(text);
    return written;
}

void reading_close(struct reading *reading)
{
    struct reporter *reporter = &reading->reporter;
    reporter_free(reporter);
    *reporter = (struct reporter){.times = reporter->times,
                                  .color = reporter->color,
                                  .keeps_lists = reporter->keeps_lists,
                                  .drained = reporter->drained};
    selection_free(&reading->selection);
    inputs_close(&reading->inputs);
    reading->selection = (struct selection){0};
    reading->inputs = (struct inputs){0};
    reading->has_checked_names = false;
}

int reading_finish(struct reading *reading)
{
    reading_sum_up(reading);
    bool is_sound = reading->reporter.error_count == 0;
    reading_close(reading);
    int status = arrivals_finish() && is_sound ? EXIT_OK : EXIT_FAULT;
    arena_free(&reading->arena);
    VECTOR_FREE(&reading->paths);
    VECTOR_FREE(&reading->patterns);
    VECTOR_FREE(&reading->shifts);
    rules_free(&reading->rules);
    for (size_t i = 0; i < reading->expressions.count; i++)
        expression_free(reading->expressions.items[i]);
    VECTOR_FREE(&reading->expressions);
    progress_pass_on_signal();
    return status;
}
