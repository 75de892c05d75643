/*
 * spur info: says what a trace holds, from its metadata and packet headers. It reads events only to
 * count those that options select, and to compare checksums where that is quick.
 */
#include <unistd.h>

#include "base/quote.h"
#include "cli/commands.h"
#include "cli/info_report.h"
#include "cli/reading.h"

enum {
    OPTION_JSON = FIRST_COMMAND_OPTION,
    OPTION_PRINT_METADATA,
};

enum {
    MOST_CHECKED_BYTES = 64 << 20
};

static const struct option info_options[] = {
    {OPTION_JSON, "json", 0, NULL, "print the result as one JSON object"},
    {OPTION_PRINT_METADATA, "print-metadata", 0, NULL, "print each trace's metadata text instead"},
    {0},
};

/* CTF 2's record separators and carriage returns are dropped, and other controls escaped. */
static void make_safe_for_terminal(struct buffer *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->size; i++)
        if (!strchr("\r\x1E", text->data[i]))
            text->data[kept++] = text->data[i];
    text->size = kept;
    buffer_append(text, "", 1);
    struct buffer safe = {.failed = text->failed};
    if (!text->failed)
        buffer_put_lines(&safe, text->data);
    buffer_free(text);
    *text = safe;
}

/* It does not parse the text, since people ask for it most when it is at fault. */
static void print_metadata(struct reading *reading)
{
    struct discovery discovery = {0};
    if (!discovery_run(&discovery, &reading->request, &reading->notices))
        reading_out_of_memory(reading);
    size_t count = reading->metadata_path ? MIN(discovery.claims.count, 1) : discovery.claims.count;
    for (size_t i = 0; i < count; i++) {
        const struct claim *claim = &discovery.claims.items[i];
        struct buffer text = {0};
        struct spur_error error;
        if (!claim->format->describe)
            notices_warn(&reading->notices, "%s: its format has no metadata text",
                         claim->location.path);
        else if (!claim->format->describe(&claim->location, &text, &reading->notices, &error))
            notices_add_error(&reading->notices, &error);
        if (count > 1)
            complain("metadata of %s:", claim->location.path);
        if (isatty(STDOUT_FILENO))
            make_safe_for_terminal(&text);
        reading_write(reading, &text);
    }
    reporter_drain(&reading->reporter, &reading->notices);
    discovery_free(&discovery);
}

static void report_first_damage(struct reading *reading, const char *damage)
{
    struct spur_error error;
    error_set(&error, SPUR_EINVALID, "%s; spur check lists all damage", damage);
    reporter_add_error(&reading->reporter, &error);
}

static void report_damage(struct reading *reading)
{
    for (size_t i = 0; i < reading->inputs.traces.count; i++)
        if (reading->inputs.traces.items[i]->known_damage)
            report_first_damage(reading, reading->inputs.traces.items[i]->known_damage);
}

static bool widen(void *context, unsigned worker, const struct event *events, size_t count,
                  struct notices *faults)
{
    (void)worker, (void)faults;
    struct time_range *times = context;
    for (const struct event *event = events; event < events + count; event++) {
        if (event->time_ns != SPUR_NO_TIME &&
            (times->begin_ns == SPUR_NO_TIME || event->time_ns < times->begin_ns))
            times->begin_ns = event->time_ns;
        times->end_ns = MAX(times->end_ns, event->time_ns);
    }
    return true;
}

/* Losses are left out of the notices, since the report gives their sums. */
static void count_selected(struct reading *reading, struct selected *selected)
{
    struct notices notices = {0};
    selected->times = (struct time_range){SPUR_NO_TIME, SPUR_NO_TIME};
    if (!tally_in_order(&reading->selection, reading->request.threads,
                        &(struct visitor){widen, &selected->times}, &selected->tally, &notices))
        reading_out_of_memory(reading);
    for (size_t i = 0; i < notices.list.count; i++)
        if (!notice_is_loss(&notices.list.items[i]))
            reporter_add(&reading->reporter, &notices.list.items[i]);
    notices_free(&notices);
}

static uint64_t count_checksummed_bytes(const struct inputs *inputs)
{
    uint64_t size_bytes = 0;
    bool has_checksums = false;
    for (size_t i = 0; i < inputs->streams.count; i++) {
        size_bytes += inputs->streams.items[i]->size_bytes;
        has_checksums |= inputs->streams.items[i]->trace->has_checksums;
    }
    return has_checksums ? size_bytes : 0;
}

/* Gives the first damage that it finds, unless some has been told of. */
static void compare_checksums(struct reading *reading)
{
    struct selection all = selection_of_all(&reading->inputs);
    struct notices notices = {0};
    struct tally tally;
    if (!tally_events(&all, reading->request.threads, NULL, &tally, &notices))
        reading_out_of_memory(reading);
    for (size_t i = 0; i < notices.list.count && !reading->reporter.error_count; i++)
        if (notices.list.items[i].shown.kind == SPUR_NOTICE_ERROR)
            report_first_damage(reading, notices.list.items[i].shown.message);
    notices_free(&notices);
}

static enum wholeness judge_wholeness(struct reading *reading)
{
    const struct inputs *inputs = &reading->inputs;
    uint64_t unchecked_bytes = count_checksummed_bytes(inputs);
    if (unchecked_bytes && unchecked_bytes <= MOST_CHECKED_BYTES) {
        compare_checksums(reading);
        unchecked_bytes = 0;
    }
    bool misses_events = reading->reporter.error_count || inputs->gaps.list.count;
    for (size_t i = 0; i < inputs->streams.count; i++) {
        const struct stream *stream = inputs->streams.items[i];
        misses_events |= stream->lost_events || stream->lost_packets || stream->uncounted_losses;
    }
    return misses_events ? NOT_WHOLE : unchecked_bytes ? NOT_CHECKED : SEEMS_WHOLE;
}

static int run_info(struct arguments *arguments)
{
    struct reading reading = {0};
    bool wants_metadata = false;
    for (int id; (id = reading_next_option(&reading, arguments)) != ARGUMENTS_END;)
        *(id == OPTION_JSON ? &reading.reporter.keeps_lists : &wants_metadata) = true;
    if (wants_metadata && reading.reporter.keeps_lists)
        usage_error("--print-metadata cannot be combined with --json");
    if (wants_metadata && query_is_selective(&reading.query))
        usage_error("--print-metadata cannot be combined with options that select events");
    if (wants_metadata && (reading.ranking.request || reading.ranking.top))
        usage_error("--print-metadata cannot be combined with --sort or --top");
    info_choose_column(&reading.ranking);
    if (wants_metadata) {
        print_metadata(&reading);
        return reading_finish(&reading);
    }
    bool is_open = reading_open(&reading, reading.query.has_limit);
    if (is_open && !inputs_measure(&reading.inputs, true))
        reading_out_of_memory(&reading);
    struct selected counted;
    struct selected *selected = is_open && query_is_selective(&reading.query) ? &counted : NULL;
    if (selected)
        count_selected(&reading, selected);
    report_damage(&reading);
    enum wholeness wholeness = is_open ? judge_wholeness(&reading) : NOT_WHOLE;
    reading_sum_up(&reading);
    struct buffer out = {0};
    if (reading.reporter.keeps_lists)
        info_as_json(&reading, selected, wholeness, &out);
    else
        info_as_text(&reading, selected, wholeness, &out);
    reading_write(&reading, &out);
    return reading_finish(&reading);
}

const struct command info_command = {
    .name = "info",
    .summary = "Show a trace's time range, streams, clocks, event classes and losses",
    .usage = "[OPTION]... INPUT...",
    .description = "Reads only the metadata and the packet headers where the format has them, so "
                   "it is quick on a trace of any size; checksums are compared only up to 64 MiB. "
                   "An option that selects events adds a "
                   "section about those, and has to read them.",
    .page = "reading",
    .example = "spur info trace",
    .options = {info_options, ranking_options, selection_options, clock_options},
    .run = run_info,
};
