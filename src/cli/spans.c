/* spur spans: durations and nesting. */
#include <inttypes.h>
#include <unistd.h>

#include "base/json_writer.h"
#include "base/quote.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/following.h"
#include "cli/outputs.h"
#include "query/spans/profile.h"

enum {
    OPTION_SLOWEST = FIRST_COMMAND_OPTION,
    OPTION_TREE,
    OPTION_FOLDED,
    OPTION_JSON,
};

enum {
    MOST_SLOWEST = 10000000,
    MOST_OPEN_SHOWN = 20,
    DEEPEST_INDENT = 40,
    FLUSH_BYTES = 1 << 20,
};

static const struct option spans_options[] = {
    {OPTION_SLOWEST, "slowest", 0, "N", "also list the N longest spans, with their fields"},
    {OPTION_TREE, "tree", 0, NULL, "also show the call tree"},
    {OPTION_FOLDED, "folded", 0, NULL,
     "print only folded stacks, in nanoseconds, for a flame graph"},
    {OPTION_JSON, "json", 0, NULL, "print the result as one JSON object"},
    {0},
};

struct report {
    const struct reading *reading;
    const struct profile_request *request;
    const struct profile *profile;
    size_t shown; /* of the names */
};

static struct filter_value cell_of(const void *row, const char *column, const void *context)
{
    (void)context;
    const struct span_name *name = *(struct span_name *const *)row;
    return strcmp(column, "name") == 0    ? ranking_text(name->text)
           : strcmp(column, "count") == 0 ? ranking_count(name->summary.count)
           : strcmp(column, "total") == 0 ? filter_float(name->summary.sum)
           : strcmp(column, "self") == 0  ? filter_float((double)name->self_ns)
                                          : ranking_summary(&name->summary, column);
}

static void add_titles(struct columns *columns)
{
    columns_add(columns, TO_RIGHT, "count");
    columns_add(columns, TO_RIGHT, "total");
    columns_add(columns, TO_RIGHT, "self");
}

static void add_times(struct columns *columns, uint64_t count, double total_ns, double self_ns)
{
    columns_add(columns, TO_RIGHT, figure_integer(count).text);
    columns_add(columns, TO_RIGHT, figure_duration(total_ns).text);
    columns_add(columns, TO_RIGHT, figure_duration(self_ns).text);
}

static void add_sources(struct columns *columns, const struct span_source *source,
                        struct buffer *out)
{
    enum {
        MOST_SHOWN = 3
    };
    struct buffer text = {0};
    size_t count = 0;
    for (; source; source = source->next)
        if (count++ < MOST_SHOWN)
            buffer_printf(&text, "%s%s", count > 1 ? " + " : "",
                          strrchr(source->text, '/') ? strrchr(source->text, '/') + 1
                                                     : source->text);
    if (count > MOST_SHOWN)
        buffer_printf(&text, " + %zu more", count - MOST_SHOWN);
    buffer_append(&text, "", 1);
    columns_add(columns, TO_LEFT, text.failed ? "" : text.data);
    out->failed |= text.failed;
    buffer_free(&text);
}

static void put_table(struct buffer *out, const struct report *report)
{
    const struct profile *profile = report->profile;
    struct columns columns = {0};
    bool is_exact = true;
    columns_add(&columns, TO_LEFT, "name");
    add_titles(&columns);
    columns_add_summary_titles(&columns);
    bool has_sources = false;
    for (size_t i = 0; i < report->shown; i++)
        has_sources |= profile->names.items[i]->sources != NULL;
    if (has_sources)
        columns_add(&columns, TO_LEFT, "source");
    columns_end_row(&columns);
    for (size_t i = 0; i < report->shown; i++) {
        const struct span_name *name = profile->names.items[i];
        columns_add(&columns, TO_LEFT, name->text);
        add_times(&columns, name->summary.count, name->summary.sum, (double)name->self_ns);
        columns_add_summary(&columns, &name->summary, true);
        if (has_sources)
            add_sources(&columns, name->sources, out);
        columns_end_row(&columns);
        is_exact &= name->summary.is_exact;
    }
    columns_put(&columns, out);
    ranking_put_omitted(out, report->shown, profile->names.count);
    if (!is_exact)
        put_estimate_note(out);
}

static void put_open(struct buffer *out, const struct report *report)
{
    const struct profile *profile = report->profile;
    const struct print_options *print = &report->reading->print;
    struct columns columns = {0};
    columns_add(&columns, TO_LEFT, "open, with no end");
    columns_add(&columns, TO_RIGHT, "count");
    columns_add(&columns, TO_LEFT, "first begun");
    columns_end_row(&columns);
    size_t shown = MIN(profile->open.count, (size_t)MOST_OPEN_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        const struct span_name *name = profile->open.items[i];
        columns_add(&columns, TO_LEFT, name->text);
        columns_add(&columns, TO_RIGHT, figure_integer(name->open.count).text);
        columns_add(&columns, TO_LEFT, figure_time(name->open.since_ns, print).text);
        columns_end_row(&columns);
    }
    buffer_puts(out, "\n");
    columns_put(&columns, out);
    if (shown < profile->open.count)
        buffer_printf(out, "And %zu more names, which --json lists.\n",
                      profile->open.count - shown);
}

static void put_tree(struct buffer *out, const struct profile *profile)
{
    struct columns columns = {0};
    struct buffer name = {0};
    add_titles(&columns);
    columns_add(&columns, TO_LEFT, "call tree");
    columns_end_row(&columns);
    size_t depth = 0;
    for (const struct call_node *node = &profile->root; (node = call_node_after(node, &depth));
         name.size = 0) {
        add_times(&columns, node->count, (double)node->total_ns, (double)node->self_ns);
        buffer_printf(&name, "%*s", 2 * (int)MIN(depth - 1, (size_t)DEEPEST_INDENT), "");
        if (depth - 1 > DEEPEST_INDENT)
            buffer_printf(&name, "[%zu] ", depth - 1);
        buffer_append(&name, node->name, strlen(node->name) + 1);
        out->failed |= name.failed;
        columns_add(&columns, TO_LEFT, name.failed ? "" : name.data);
        columns_end_row(&columns);
    }
    buffer_puts(out, "\n");
    columns_put(&columns, out);
    buffer_free(&name);
}

static void put_text(struct buffer *out, const struct report *report)
{
    const struct profile *profile = report->profile;
    put_table(out, report);
    if (profile->open.count)
        put_open(out, report);
    if (report->request->wants_tree)
        put_tree(out, profile);
    buffer_puts(out, profile->slowest.spans.count ? "\nThe slowest:\n" : "");
    for (size_t i = 0; i < profile->slowest.spans.count; i++) {
        const struct slow_span *slow = &profile->slowest.spans.items[i];
        buffer_printf(out, "%14s  ", figure_exact_duration(slow->span.duration_ns).text);
        buffer_append(out, slow->line, slow->size);
    }
    buffer_printf(out, "\nSpans: %" PRIu64 ". ", profile->tally.events);
    put_pairing(out, &profile->tally.pairing);
    put_losses(out, &profile->tally);
}

static void open_json_times(struct buffer *out, const char *name, uint64_t count, int128_t total_ns,
                            int128_t self_ns)
{
    json_open_object(out, NULL);
    json_add_string(out, "name", name);
    json_add_integer(out, "count", count);
    json_add_integer(out, "total", total_ns);
    json_add_integer(out, "self", self_ns);
}

static void put_json_names(struct buffer *out, const struct report *report)
{
    const struct profile *profile = report->profile;
    json_open_array(out, "names");
    for (size_t i = 0; i < report->shown; i++) {
        const struct span_name *name = profile->names.items[i];
        open_json_times(out, name->text, name->summary.count, name->summary.integer_sum,
                        name->self_ns);
        put_json_summary(out, &name->summary);
        if (name->sources && !name->sources->next) {
            json_add_string(out, "source", name->sources->text);
        } else if (name->sources) {
            json_open_array(out, "sources");
            for (const struct span_source *source = name->sources; source; source = source->next)
                json_add_string(out, NULL, source->text);
            json_close_array(out);
        }
        json_close_object(out);
    }
    json_close_array(out);
    ranking_add_omitted(&report->reading->ranking, out, "omitted_names", report->shown,
                        profile->names.count);
    json_open_array(out, "open");
    for (size_t i = 0; i < profile->open.count; i++) {
        json_open_object(out, NULL);
        json_add_string(out, "name", profile->open.items[i]->text);
        json_add_integer(out, "count", profile->open.items[i]->open.count);
        json_add_integer(out, "since", profile->open.items[i]->open.since_ns);
        json_close_object(out);
    }
    json_close_array(out);
}

/* Flat, since JSON readers refuse deep nesting. */
static void put_json_tree(struct buffer *out, const struct profile *profile)
{
    size_t depth = 0;
    json_open_array(out, "tree");
    for (const struct call_node *node = &profile->root; (node = call_node_after(node, &depth));) {
        open_json_times(out, node->name, node->count, node->total_ns, node->self_ns);
        json_add_integer(out, "depth", depth - 1);
        json_close_object(out);
    }
    json_close_array(out);
}

static void put_json_slowest(struct buffer *out, const struct slowest *slowest)
{
    json_open_array(out, "slowest");
    for (size_t i = 0; i < slowest->spans.count; i++) {
        const struct slow_span *slow = &slowest->spans.items[i];
        if (slow->size) {
            json_start_value(out, NULL);
            buffer_append(out, slow->line, slow->size - 1);
        }
    }
    json_close_array(out);
}

static void put_json(struct buffer *out, const struct report *report)
{
    const struct profile *profile = report->profile;
    json_open_object(out, NULL);
    json_add_integer(out, "spans", profile->tally.events);
    put_json_names(out, report);
    if (report->request->wants_tree)
        put_json_tree(out, profile);
    if (report->request->slowest_count)
        put_json_slowest(out, &profile->slowest);
    put_json_losses(out, &profile->tally);
    reporter_put_lists(&report->reading->reporter, out);
    json_close_line(out);
}

struct folded_output {
    struct reading *reading;
    struct buffer *out;
    bool is_closed;
};

static bool write_stack(void *context, const struct buffer *stack, uint64_t self_ns)
{
    struct folded_output *output = context;
    buffer_append(output->out, stack->data, stack->size);
    buffer_printf(output->out, " %" PRIu64 "\n", self_ns);
    output->is_closed =
        output->out->size >= FLUSH_BYTES && !reading_write(output->reading, output->out);
    return !output->is_closed;
}

static void write_folded(struct reading *reading, struct buffer *out, const struct profile *profile)
{
    struct folded_output output = {reading, out, false};
    out->failed |= !profile_fold_stacks(profile, write_stack, &output) && !output.is_closed;
}

static void warn_of_gaps(struct reading *reading, const struct profile *profile, bool is_folded)
{
    const struct pairing_counts *counts = &reading->selection.folding->counts;
    bool has_unmatched = counts->unmatched_begins || counts->unmatched_ends;
    folding_warn_of_doubt(reading->selection.folding, &reading->notices);
    if (is_folded && has_unmatched)
        notices_warn(&reading->notices,
                     "left out %" PRIu64 " unmatched begins and %" PRIu64 " unmatched ends",
                     counts->unmatched_begins, counts->unmatched_ends);
    if (profile->tally.events == 0 && !has_unmatched && !counts->doubtful && !reading->follows &&
        !reading->query.span_rules.pair_count && !range_is_bounded(reading->selection.range))
        notices_warn(&reading->notices,
                     "no spans were found; --pair BEGIN,END makes them of any two events");
}

struct question {
    struct profile_request request;
    bool is_folded;
    struct profile profile;
    struct span_memory memory;
};

static bool answer(struct reading *reading, void *context)
{
    struct profile_request *request = &((struct question *)context)->request;
    bool is_folded = ((struct question *)context)->is_folded;
    bool as_json = reading->reporter.keeps_lists;
    struct print_options options = reading->print;
    options.no_delta = true;
    options.on_terminal = isatty(STDOUT_FILENO);
    request->threads = reading->request.threads;
    request->printer = format_named(as_json ? "jsonl" : "text")
                           ->open_printer(&options, reading->inputs.class_index_count);
    struct profile *profile = &((struct question *)context)->profile;
    if (!reading->resumes)
        profile_free(profile);
    struct buffer out = {0};
    struct spur_error error;
    bool is_complete = (request->printer || fail_memory(&error)) &&
                       profile_gather(request, profile, &reading->notices, &error);
    reading->has_given_up = is_complete && reading->resumes && !profile->state;
    reading->resumes = is_complete && profile->state;
    if (reading->has_given_up) {
        request->printer->close(request->printer);
        return true;
    }
    if (is_complete)
        warn_of_gaps(reading, profile, is_folded);
    reading_close_tally(reading, &profile->tally);
    struct report report = {reading, request, profile,
                            ranking_apply(&reading->ranking, profile->names.items,
                                          profile->names.count, sizeof *profile->names.items,
                                          cell_of, NULL, &out)};
    if (!is_complete)
        reading_fail(reading, &error);
    else if (as_json)
        put_json(&out, &report);
    else if (is_folded)
        write_folded(reading, &out, profile);
    else
        put_text(&out, &report);
    bool is_written = reading_write(reading, &out);
    if (request->printer)
        request->printer->close(request->printer);
    return is_complete && is_written;
}

static int run_spans(struct arguments *arguments)
{
    static const char *const labels[] = {"name", NULL};
    static const char *const figures[] = {"count", "total", "self", NULL};
    struct reading reading = {
        .query.folds = true, .last_step = QUERY_UNPAIRED, .shows_progress = true};
    struct profile_request request = {.selection = &reading.selection};
    bool is_folded = false;
    outputs_prepare(&reading);
    for (int id; (id = reading_next_option(&reading, arguments)) != ARGUMENTS_END;) {
        if (id == OPTION_SLOWEST)
            request.slowest_count = (size_t)arguments_integer(arguments, 1, MOST_SLOWEST);
        request.wants_tree |= id == OPTION_TREE;
        is_folded |= id == OPTION_FOLDED;
        reading.reporter.keeps_lists |= id == OPTION_JSON;
    }
    if (is_folded && (request.wants_tree || request.slowest_count || reading.reporter.keeps_lists))
        usage_error("--folded cannot be combined with --tree, --slowest or --json");
    if (is_folded && (reading.ranking.request || reading.ranking.top))
        usage_error("--sort and --top are for the table, which --folded does not print");
    ranking_choose(&reading.ranking, (struct ranking_columns){labels, figures, true});
    request.wants_tree |= is_folded;
    request.may_resume = reading.follows;
    struct question question = {request, .is_folded = is_folded};
    reading.query.span_memory = &question.memory;
    following_run(&reading, true, &(struct answering){answer, &question, .accumulates = true});
    profile_free(&question.profile);
    int status = reading_finish(&reading);
    span_memory_free(&question.memory);
    return status;
}

const struct command spans_command = {
    .name = "spans",
    .summary = "Show how long spans took, and how they nest",
    .usage = "[OPTION]... INPUT...",
    .description = "Takes durations from recorded spans, Heph's events, the entries and exits of "
                   "functions and system calls, or any two events that --pair names. Shows total "
                   "and self time and percentiles for each name, and counts what found no partner.",
    .page = "statistics",
    .example = "spur spans trace --pair srv:req_begin,srv:req_end --key id --slowest 10",
    .options = {spans_options, ranking_options, follow_options, selection_options, clock_options},
    .run = run_spans,
};
