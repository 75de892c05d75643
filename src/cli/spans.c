/* spur spans: durations and nesting. */
#include <inttypes.h>
#include <unistd.h>

#include "base/quote.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/following.h"
#include "cli/outputs.h"
#include "query/spans/folding.h"
#include "query/spans/profile.h"

enum {
    OPTION_SLOWEST = FIRST_COMMAND_OPTION,
    OPTION_TREE,
    OPTION_FOLDED,
    OPTION_JSON,
};

enum {
    MOST_SLOWEST = 10000000,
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

static void put_table(struct buffer *out, const struct profile *profile)
{
    struct columns columns = {0};
    bool is_exact = true;
    columns_add(&columns, TO_LEFT, "name");
    add_titles(&columns);
    columns_add_summary_titles(&columns);
    columns_end_row(&columns);
    for (size_t i = 0; i < profile->names.count; i++) {
        const struct span_name *name = profile->names.items[i];
        columns_add(&columns, TO_LEFT, name->text);
        add_times(&columns, name->summary.count, name->summary.sum, (double)name->self_ns);
        columns_add_summary(&columns, &name->summary, true);
        columns_end_row(&columns);
        is_exact &= name->summary.is_exact;
    }
    columns_put(&columns, out);
    if (!is_exact)
        put_estimate_note(out);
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
        buffer_append(&name, node->name->text, strlen(node->name->text) + 1);
        out->failed |= name.failed;
        columns_add(&columns, TO_LEFT, name.failed ? "" : name.data);
        columns_end_row(&columns);
    }
    buffer_puts(out, "\n");
    columns_put(&columns, out);
    buffer_free(&name);
}

static void put_text(struct buffer *out, const struct profile_request *request,
                     const struct profile *profile)
{
    const struct pairing_counts *counts = &request->selection->folding->counts;
    put_table(out, profile);
    if (request->wants_tree)
        put_tree(out, profile);
    buffer_puts(out, profile->slowest.count ? "\nThe slowest:\n" : "");
    for (size_t i = 0; i < profile->slowest.count; i++) {
        const struct slow_span *span = &profile->slowest.items[i];
        buffer_printf(out, "%14s  ", figure_exact_duration(span->duration_ns).text);
        buffer_append(out, span->line, span->size);
    }
    buffer_printf(
        out, "\nSpans: %" PRIu64 ". Unmatched begins: %" PRIu64 ". Unmatched ends: %" PRIu64 ".\n",
        profile->tally.events, counts->unmatched_begins, counts->unmatched_ends);
    put_losses(out, &profile->tally);
}

static void put_json_times(struct buffer *out, const char *name, uint64_t count, int128_t total_ns,
                           int128_t self_ns)
{
    buffer_puts(out, "{\"name\":");
    buffer_put_quoted(out, name, QUOTE_JSON);
    buffer_printf(out, ",\"count\":%" PRIu64 ",\"total\":%s,\"self\":%s,", count,
                  figure_integer(total_ns).text, figure_integer(self_ns).text);
}

static void put_json(struct buffer *out, const struct profile_request *request,
                     const struct profile *profile, const struct reporter *reporter)
{
    const struct pairing_counts *counts = &request->selection->folding->counts;
    buffer_printf(out,
                  "{\"spans\":%" PRIu64 ",\"unmatched_begins\":%" PRIu64
                  ",\"unmatched_ends\":%" PRIu64 ",\"across_losses\":%" PRIu64 ",\"names\":[",
                  profile->tally.events, counts->unmatched_begins, counts->unmatched_ends,
                  counts->across_losses);
    for (size_t i = 0; i < profile->names.count; i++) {
        const struct span_name *name = profile->names.items[i];
        buffer_puts(out, i ? "," : "");
        put_json_times(out, name->text, name->summary.count, name->summary.integer_sum,
                       name->self_ns);
        put_json_summary(out, &name->summary);
        buffer_puts(out, "}");
    }
    /* Flat, since JSON readers refuse deep nesting. */
    buffer_puts(out, request->wants_tree ? "],\"tree\":[" : "");
    size_t depth = 0;
    for (const struct call_node *node = &profile->root; (node = call_node_after(node, &depth));) {
        buffer_puts(out, node == profile->root.first_child ? "" : ",");
        put_json_times(out, node->name->text, node->count, node->total_ns, node->self_ns);
        buffer_printf(out, "\"depth\":%zu}", depth - 1);
    }
    buffer_puts(out, request->slowest_count ? "],\"slowest\":[" : "");
    for (size_t i = 0, count = 0; i < profile->slowest.count; i++) {
        const struct slow_span *span = &profile->slowest.items[i];
        buffer_puts(out, span->size && count++ ? "," : "");
        buffer_append(out, span->line, span->size - (span->size > 0));
    }
    buffer_puts(out, "],");
    put_json_losses(out, &profile->tally);
    buffer_puts(out, ",");
    reporter_put_lists(reporter, out);
    buffer_puts(out, "}\n");
}

/* A semicolon parts the frames, so one in a name becomes a colon. */
static void write_folded(struct reading *reading, struct buffer *out, const struct profile *profile)
{
    struct buffer stack = {0};
    VECTOR(size_t) ends = {0};
    size_t depth = 0;
    for (const struct call_node *node = &profile->root;
         !out->failed && (node = call_node_after(node, &depth));) {
        ends.count = MIN(ends.count, depth - 1);
        stack.size = ends.count ? ends.items[ends.count - 1] : 0;
        buffer_puts(&stack, ends.count ? ";" : "");
        size_t start = stack.size;
        buffer_put_printable(&stack, node->name->text);
        for (size_t i = start; i < stack.size; i++)
            stack.data[i] = stack.data[i] == ';' ? ':' : stack.data[i];
        out->failed |= stack.failed || !VECTOR_PUSH(&ends, stack.size);
        if (node->self_ns) {
            buffer_append(out, stack.data, stack.size);
            buffer_printf(out, " %" PRIu64 "\n", node->self_ns);
        }
        if (out->size >= FLUSH_BYTES && !reading_write(reading, out))
            break;
    }
    buffer_free(&stack);
    VECTOR_FREE(&ends);
}

static void warn_of_gaps(struct reading *reading, const struct profile *profile, bool is_folded)
{
    const struct pairing_counts *counts = &reading->selection.folding->counts;
    bool has_unmatched = counts->unmatched_begins || counts->unmatched_ends;
    if (is_folded && has_unmatched)
        notices_warn(&reading->notices,
                     "left out %" PRIu64 " unmatched begins and %" PRIu64 " unmatched ends",
                     counts->unmatched_begins, counts->unmatched_ends);
    if (profile->tally.events == 0 && !has_unmatched && !reading->follows &&
        !reading->span_rules.begin)
        notices_warn(&reading->notices,
                     "no spans were found; --pair BEGIN,END makes them of any two events");
}

struct question {
    struct profile_request request;
    bool is_folded;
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
    struct profile profile = {0};
    struct buffer out = {0};
    bool is_complete = request->printer && profile_gather(request, &profile, &reading->notices);
    if (is_complete)
        warn_of_gaps(reading, &profile, is_folded);
    reading_close_tally(reading, &profile.tally);
    if (!is_complete)
        reading_out_of_memory(reading);
    else if (as_json)
        put_json(&out, request, &profile, &reading->reporter);
    else if (is_folded)
        write_folded(reading, &out, &profile);
    else
        put_text(&out, request, &profile);
    bool is_written = reading_write(reading, &out);
    profile_free(&profile);
    if (request->printer)
        request->printer->close(request->printer);
    return is_complete && is_written;
}

static int run_spans(struct arguments *arguments)
{
    struct reading reading = {.folds = true, .shows_progress = true};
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
    request.wants_tree |= is_folded;
    following_run(
        &reading, true,
        &(struct answering){answer, &(struct question){request, is_folded}, false, false});
    return reading_finish(&reading);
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
    .options = {spans_options, follow_options, selection_options, clock_options},
    .run = run_spans,
};
