/* spur why: where the time of the slowest spans went, and who caused each wait. */
#include <unistd.h>

#include "base/json_writer.h"
#include "base/quote.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/findings.h"
#include "cli/following.h"
#include "cli/outputs.h"

enum {
    OPTION_SLOWEST = FIRST_COMMAND_OPTION,
    OPTION_AT,
    OPTION_JSON,
};

enum {
    USUAL_COUNT = 3,
    MOST_COUNT = 100000,
    /* The text leaves out what is less than these shares of a span. */
    SMALL_SHARE = 100,
    SMALL_SHARE_OF_OTHERS = 20,
    MOST_LINES = 8, /* of one level */
};

static const struct option why_options[] = {
    {OPTION_SLOWEST, "slowest", 0, "N", "explain the N longest spans (default: 3)"},
    {OPTION_AT, "at", 0, "TIME", "explain the spans that begin exactly then, not the slowest"},
    {OPTION_JSON, "json", 0, NULL, "print the result as one JSON object"},
    {0},
};

struct question {
    size_t count;
    struct time_spec at;
};

static bool is_asked_by_time(const struct why *why)
{
    return why->sampler.at_ns != SPUR_NO_TIME;
}

static int64_t end_of(const struct span *span)
{
    return (int64_t)((uint64_t)span->begin_ns + span->duration_ns);
}

static const struct place_node *node_after(const struct place_node *node, bool descends, int *depth)
{
    if (descends && node->first_child)
        return ++*depth, node->first_child;
    for (; node && !node->next; node = node->parent)
        --*depth;
    return node ? node->next : NULL;
}

static void make_tree(struct buffer *out, struct telling telling, const struct account *account,
                      struct contrast *tree)
{
    out->failed |= !contrast_add_places(tree, ODD, &account->places, telling_names(telling)) ||
                   !contrast_sort(tree);
}

/* Text */

struct sheet {
    struct telling telling;
    const struct span *span;
    struct columns columns;
    struct buffer line;
};

static void begin_row(struct sheet *sheet, uint64_t time_ns, int depth)
{
    columns_add(&sheet->columns, TO_LEFT, "");
    columns_add(&sheet->columns, TO_RIGHT, figure_duration((double)time_ns).text);
    columns_add(&sheet->columns, TO_RIGHT,
                figure_share((double)time_ns, (double)sheet->span->duration_ns).text);
    sheet->line.size = 0;
    buffer_printf(&sheet->line, "%*s", 2 * depth, "");
}

static void end_row(struct sheet *sheet)
{
    buffer_append(&sheet->line, "", 1);
    columns_add(&sheet->columns, TO_LEFT, sheet->line.failed ? "" : sheet->line.data);
    columns_end_row(&sheet->columns);
}

static void add_titles(struct sheet *sheet, const char *last)
{
    columns_add(&sheet->columns, TO_LEFT, "");
    columns_add(&sheet->columns, TO_RIGHT, "time");
    columns_add(&sheet->columns, TO_RIGHT, "share");
    columns_add(&sheet->columns, TO_LEFT, last);
    columns_end_row(&sheet->columns);
}

/* `waker` is the thread whose account it is, or 0 for the span's own. */
static void add_causes(struct sheet *sheet, const struct account *account, uint32_t waker,
                       int depth)
{
    uint64_t least_ns = sheet->span->duration_ns / (depth ? SMALL_SHARE_OF_OTHERS : SMALL_SHARE),
             rest_ns = 0;
    for (size_t i = 0; i < account->causes.count; i++) {
        const struct cause *cause = &account->causes.items[i];
        if (cause->total_ns < least_ns || i >= MOST_LINES) {
            rest_ns += cause->total_ns;
            continue;
        }
        begin_row(sheet, cause->total_ns, depth);
        if (waker) {
            put_thread(&sheet->line, sheet->telling, waker, end_of(sheet->span));
            buffer_puts(&sheet->line, " was ");
        }
        put_cause(&sheet->line, sheet->telling, cause, end_of(sheet->span));
        if (waker && !cause->places.list.count && 2 * cause->total_ns > account->total_ns)
            put_main_place(&sheet->line, sheet->telling, ", mostly in ", &account->places,
                           account->total_ns);
        end_row(sheet);
        if (cause->kind == CAUSE_RUNNING && account_interrupted_ns(account) > least_ns) {
            begin_row(sheet, account_interrupted_ns(account), depth + 1);
            put_interrupts(&sheet->line, account);
            end_row(sheet);
        }
        if (cause->meanwhile)
            add_causes(sheet, cause->meanwhile, cause->thread, depth + 1);
    }
    if (rest_ns && !waker) {
        begin_row(sheet, rest_ns, depth);
        buffer_puts(&sheet->line, "smaller causes");
        end_row(sheet);
    }
}

static void add_places(struct sheet *sheet, const struct account *account)
{
    struct contrast tree = {0};
    uint64_t least_ns = sheet->span->duration_ns / SMALL_SHARE_OF_OTHERS;
    make_tree(&sheet->line, sheet->telling, account, &tree);
    if (tree.root.first_child && tree.root.first_child->totals_ns[ODD] >= least_ns)
        add_titles(sheet, "child span or system call");
    int depth = -1;
    for (const struct place_node *node = &tree.root;
         (node = node_after(node, node->totals_ns[ODD] >= least_ns, &depth));) {
        if (node->totals_ns[ODD] < least_ns)
            continue;
        begin_row(sheet, node->totals_ns[ODD], depth);
        buffer_puts(&sheet->line, node->name);
        end_row(sheet);
    }
    contrast_free(&tree);
}

static void put_details(struct buffer *out, struct telling telling, const struct inquiry *inquiry,
                        const struct slow_span *slow)
{
    const struct account *account = inquiry->account;
    struct sheet sheet = {telling, .span = &inquiry->span};
    buffer_append(out, slow->line, slow->size);
    if (telling.why->inquiries.schedule.has_switches && !inquiry->ends_in_interrupt) {
        for (enum thread_state state = 0; state < THREAD_STATES; state++)
            if (state != THREAD_UNKNOWN || account->states_ns[state])
                buffer_printf(out, "%s%s %s", state ? ", " : "  ", thread_state_names[state],
                              figure_duration((double)account->states_ns[state]).text);
        buffer_puts(out, "\n");
        add_titles(&sheet, "cause");
        add_causes(&sheet, account, 0, 0);
    }
    add_places(&sheet, account);
    columns_put(&sheet.columns, out);
    out->failed |= sheet.line.failed;
    buffer_free(&sheet.line);
}

static void put_none_begins(struct buffer *out, const struct sampler *sampler,
                            const struct print_options *print)
{
    buffer_printf(
        out,
        sampler->has_begun_others
            ? "The span that begins at %s has no sure end, so it cannot be explained.\n"
            : "No selected span begins at %s. The time must be exact to the nanosecond.\n",
        figure_time(sampler->at_ns, print).text);
}

static void put_headline(struct buffer *out, struct telling telling,
                         const struct print_options *print)
{
    if (!telling.why->slowest.spans.count) {
        if (is_asked_by_time(telling.why))
            put_none_begins(out, &telling.why->sampler, print);
        return;
    }
    put_finding(out, telling, telling.why->inquiries.list.items);
    if (is_asked_by_time(telling.why))
        put_own_differences(out, telling, telling.why->inquiries.list.items);
    else
        put_differences(out, telling.why->names);
    if (telling.why->has_only_waits)
        buffer_puts(out, "The only spans are system calls or waits in the C library, of which the "
                         "longest are often idle "
                         "threads. To ask about one, add --event NAME; spur spans lists them.\n");
    if (!telling.why->inquiries.schedule.has_switches)
        buffer_puts(out, "The trace has no scheduling events, so it cannot tell running from "
                         "waiting. To have them, record with: sudo spur record --scheduler\n");
}

/* One that hangs is slower than any. */
static void put_open(struct buffer *out, struct telling telling, const struct print_options *print)
{
    const struct profile *profile = &telling.why->profile;
    for (size_t i = 0, shown = 0; i < profile->open.count && shown < MOST_LINES; i++) {
        const struct span_name *name = profile->open.items[i];
        if (why_passes_over(telling.folding, (uint32_t)(name - profile->by_number.items)))
            continue;
        buffer_printf(out, "%sNot among these, for lack of an end: %s of ", shown++ ? "" : "\n",
                      figure_integer(name->open.count).text);
        buffer_put_printable(out, name->text);
        buffer_printf(out, ", from %s on.\n", figure_time(name->open.since_ns, print).text);
    }
}

static void put_text(struct buffer *out, struct telling telling, const struct print_options *print)
{
    const struct why *why = telling.why;
    put_headline(out, telling, print);
    for (size_t i = 0, next_name = 1; i < why->slowest.spans.count; i++) {
        const struct inquiry *inquiry = &why->inquiries.list.items[i];
        buffer_puts(out, "\n");
        if (i)
            put_finding(out, telling, inquiry);
        if (i && is_asked_by_time(why))
            put_own_differences(out, telling, inquiry);
        else if (next_name < why->name_count && why->names[next_name].number == inquiry->span.name)
            put_differences(out, &why->names[next_name++]);
        put_details(out, telling, inquiry, &why->slowest.spans.items[i]);
    }
    if (!is_asked_by_time(why))
        put_open(out, telling, print);
    put_losses(out, &why->profile.tally);
}

/* JSON */

static void add_thread(struct buffer *out, struct telling telling, uint32_t index, int64_t time_ns)
{
    const struct track *track = index ? tracks_get(&telling.folding->tracks, index) : NULL;
    if (track && track->kind == TRACK_THREAD)
        json_add_integer(out, "thread", track->number);
    else
        json_add_null(out, "thread");
    /* An idle thread is named after its CPU, but in a file of one stream they are all one. */
    bool has_name = track && track->number != IDLE_THREAD;
    json_add_string(out, "thread_name", has_name ? track_name_at(track, time_ns) : NULL);
}

static void add_children(struct buffer *out, struct telling telling, const struct account *account)
{
    struct contrast tree = {0};
    int depth = -1;
    make_tree(out, telling, account, &tree);
    json_open_array(out, "children");
    for (const struct place_node *node = &tree.root; (node = node_after(node, true, &depth));) {
        json_open_object(out, NULL);
        json_add_string(out, "name", node->name);
        json_add_integer(out, "total", node->totals_ns[ODD]);
        json_add_integer(out, "self", node->own_ns[ODD]);
        json_add_integer(out, "depth", depth);
        json_close_object(out);
    }
    json_close_array(out);
    contrast_free(&tree);
}

static void add_account(struct buffer *out, struct telling telling, const struct account *account,
                        uint32_t thread, int64_t time_ns)
{
    struct buffer place = {0};
    add_thread(out, telling, thread, time_ns);
    for (enum thread_state state = 0; state < THREAD_STATES; state++)
        json_add_integer(out, thread_state_names[state], account->states_ns[state]);
    json_add_integer(out, "interrupted", account_interrupted_ns(account));
    json_open_array(out, "causes");
    for (size_t i = 0; i < account->causes.count; i++, place.size = 0) {
        const struct cause *cause = &account->causes.items[i];
        json_open_object(out, NULL);
        json_add_string(out, "kind", cause_kind_names[cause->kind]);
        json_add_integer(out, "total", cause->total_ns);
        add_thread(out, telling, cause->kind == CAUSE_NETWORK ? 0 : cause->thread, time_ns);
        json_add_bool(out, "sure", !cause->is_unsure);
        if (cause->handler)
            json_add_string(out, "interrupt", cause->handler);
        if (put_main_place(&place, telling, "", &cause->places, cause->total_ns))
            json_add_text(out, "in", place.data, place.size);
        if (cause->meanwhile) {
            json_open_object(out, "meanwhile");
            add_account(out, telling, cause->meanwhile, cause->thread, time_ns);
            json_close_object(out);
        }
        json_close_object(out);
    }
    json_close_array(out);
    add_children(out, telling, account);
    out->failed |= place.failed;
    buffer_free(&place);
}

static void add_name(struct buffer *out, const struct why_name *name)
{
    json_open_object(out, NULL);
    json_add_string(out, "name", name->text);
    json_add_integer(out, "count", name->count);
    json_add_integer(out, "p50", name->median_ns);
    put_json_contrast(out, &name->contrast, (const char *const[]){"typical", "slow"});
    json_open_array(out, "fields");
    for (size_t i = 0; i < name->findings.count; i++) {
        const struct field_finding *finding = &name->findings.items[i];
        json_open_object(out, NULL);
        json_add_string(out, "name", finding->name);
        json_add_integer(out, "of_slow", name->slow_count);
        json_add_integer(out, "of_rest", name->rest_count);
        if (finding->value) {
            json_add_string(out, "value", finding->value);
            json_add_integer(out, "slow", finding->slow_count);
            json_add_integer(out, "rest", finding->rest_count);
        } else {
            json_add_float(out, "slow_median", finding->slow_median);
            json_add_float(out, "rest_median", finding->rest_median);
        }
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
}

/* Leaves the words empty. */
static void add_finding(struct buffer *out, struct buffer *words)
{
    json_add_text(out, "finding", words->size ? words->data : "", words->size - (words->size > 0));
    words->size = 0;
}

static void put_json(struct buffer *out, struct telling telling, const struct reading *reading)
{
    const struct why *why = telling.why;
    struct buffer words = {0};
    put_headline(&words, telling, &reading->print);
    json_open_object(out, NULL);
    add_finding(out, &words);
    json_open_array(out, "spans");
    for (size_t i = 0; i < why->slowest.spans.count; i++) {
        const struct slow_span *slow = &why->slowest.spans.items[i];
        const struct inquiry *inquiry = &why->inquiries.list.items[i];
        json_open_object(out, NULL);
        json_start_value(out, "span");
        buffer_append(out, slow->size ? slow->line : "null",
                      slow->size ? slow->size - 1 : strlen("null"));
        put_finding(&words, telling, inquiry);
        put_own_differences(&words, telling, inquiry);
        add_finding(out, &words);
        add_account(out, telling, inquiry->account,
                    inquiry->ends_in_interrupt ? 0 : inquiry_thread(inquiry),
                    end_of(&inquiry->span));
        json_close_object(out);
    }
    json_close_array(out);
    json_open_array(out, "names");
    for (size_t i = 0; i < why->name_count; i++)
        add_name(out, &why->names[i]);
    json_close_array(out);
    json_add_bool(out, "has_switches", why->inquiries.schedule.has_switches);
    put_json_losses(out, &why->profile.tally);
    reporter_put_lists(&reading->reporter, out);
    json_close_line(out);
    out->failed |= words.failed;
    buffer_free(&words);
}

static void review(struct reading *reading, struct why *why)
{
    const struct schedule *schedule = &why->inquiries.schedule;
    bool *lacks_switches = &why->profile.tally.lacks_switches;
    *lacks_switches = !schedule_review(schedule, reading->selection.folding, &reading->notices);
    for (size_t i = 0; schedule->has_switches && i < why->slowest.spans.count; i++)
        *lacks_switches |= why->accounts[i].states_ns[THREAD_UNKNOWN] &&
                           !why->inquiries.list.items[i].has_moved &&
                           !why->inquiries.list.items[i].ends_in_interrupt;
    folding_warn_of_doubt(reading->selection.folding, &reading->notices);
    if (why->inquiries.mistaken_thread)
        notices_warn(
            &reading->notices,
            "thread %" PRId64 " made events while the kernel's thread of that number was "
            "not running there, so its time is unknown; in a container, record the context pid_ns",
            tracks_get(&reading->selection.folding->tracks, why->inquiries.mistaken_thread)
                ->number);
    if (!why->profile.names.count && !reading->follows)
        notices_warn(&reading->notices, "no spans were found; --pair BEGIN,END makes them of any "
                                        "two events, and spur record --functions of calls");
}

static bool answer(struct reading *reading, void *context)
{
    struct question *question = context;
    bool as_json = reading->reporter.keeps_lists;
    struct print_options options = reading->print;
    options.no_delta = true;
    options.on_terminal = isatty(STDOUT_FILENO);
    struct why_request request = {&reading->selection, reading->request.threads, question->count,
                                  format_named(as_json ? "jsonl" : "text")
                                      ->open_printer(&options, reading->inputs.class_index_count),
                                  SPUR_NO_TIME};
    struct why why = {0};
    struct buffer out = {0};
    struct spur_error error;
    bool is_complete = ((request.printer && query_resolve_time(&reading->query, &reading->inputs,
                                                               &question->at, &request.at_ns)) ||
                        fail_memory(&error)) &&
                       why_gather(&request, &why, &reading->notices, &error);
    if (is_complete)
        review(reading, &why);
    reading_close_tally(reading, &why.profile.tally);
    struct telling telling = {&why, reading->selection.folding};
    if (!is_complete)
        reading_fail(reading, &error);
    else if (as_json)
        put_json(&out, telling, reading);
    else
        put_text(&out, telling, &reading->print);
    why_free(&why);
    if (request.printer)
        request.printer->close(request.printer);
    return reading_write(reading, &out) && is_complete;
}

static int run_why(struct arguments *arguments)
{
    struct reading reading = {
        .query.folds = true, .last_step = QUERY_UNPAIRED, .shows_progress = true};
    struct question question = {.count = USUAL_COUNT};
    outputs_prepare(&reading);
    for (int id; (id = reading_next_option(&reading, arguments)) != ARGUMENTS_END;) {
        if (id == OPTION_SLOWEST)
            question.count = (size_t)arguments_integer(arguments, 1, MOST_COUNT);
        if (id == OPTION_AT)
            arguments_time(arguments, arguments->value, &question.at);
        reading.reporter.keeps_lists |= id == OPTION_JSON;
    }
    following_run(&reading, true, &(struct answering){answer, .context = &question});
    return reading_finish(&reading);
}

const struct command why_command = {
    .name = "why",
    .summary = "Explain why the slowest spans were slow",
    .usage = "[OPTION]... INPUT...",
    .description = "Splits the time of the slowest selected spans into running, runnable and "
                   "blocked, and names the cause of each wait: a thread, the disk, a timer or the "
                   "network. It also says how they differ from typical spans of their name. Record "
                   "with spur record --scheduler to have the causes.",
    .page = "why",
    .example = "spur why trace --event shop:request --slowest 5",
    .options = {why_options, follow_options, selection_options, clock_options},
    .run = run_why,
};
