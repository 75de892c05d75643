/* spur check: walks every event and validates it. */
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/reading.h"
#include "query/tally.h"

enum {
    OPTION_JSON = FIRST_COMMAND_OPTION
};

static const struct option check_options[] = {
    {OPTION_JSON, "json", 0, NULL, "print the result as one JSON object"},
    {0},
};

static void add_count(struct buffer *out, uint64_t count, const char *noun, const char *after)
{
    buffer_printf(out, "%" PRIu64 " %s%s%s", count, noun, count == 1 ? "" : "s", after);
}

static void describe(const struct reading *reading, const struct tally *tally, struct buffer *out)
{
    add_count(out, tally->events, "event", " in ");
    add_count(out, reading->inputs.streams.count, "stream", "; ");
    if (tally->lost_events && (tally->uncounted_losses || tally->damaged_places))
        buffer_puts(out, "at least ");
    if (tally->lost_events)
        add_count(out, tally->lost_events, "event", " discarded; ");
    if (tally->lost_packets)
        add_count(out, tally->lost_packets, "packet", " lost; ");
    if (tally->uncounted_losses)
        buffer_puts(out, "an unknown number missing; ");
    add_count(out, reading->reporter.error_count, "error", ", ");
    add_count(out, reading->reporter.warning_count, "warning", "\n");
}

static void describe_as_json(const struct reporter *reporter, const struct tally *tally,
                             struct buffer *out)
{
    json_open_object(out, NULL);
    json_add_integer(out, "events", tally->events);
    put_json_losses(out, tally);
    reporter_put_lists(reporter, out);
    json_close_line(out);
}

static int run_check(struct arguments *arguments)
{
    struct reading reading = {0};
    while (reading_next_option(&reading, arguments) == OPTION_JSON)
        reading.reporter.keeps_lists = true;
    struct tally tally = {0};
    reading.shows_progress = reading.reporter.refuses_breaches = true;
    if (reading_open(&reading, false)) {
        reading.selection.is_thorough = true;
        bool finished = tally_events(&reading.selection, reading.request.threads, NULL, &tally,
                                     &reading.notices);
        reporter_drain(&reading.reporter, &reading.notices);
        if (!finished)
            reading_out_of_memory(&reading);
    }
    reading_close_tally(&reading, &tally);
    struct buffer out = {0};
    if (reading.reporter.keeps_lists)
        describe_as_json(&reading.reporter, &tally, &out);
    else if (reading.inputs.traces.count)
        describe(&reading, &tally, &out);
    reading_write(&reading, &out);
    return reading_finish(&reading);
}

const struct command check_command = {
    .name = "check",
    .summary = "Walk every event and validate it",
    .usage = "[OPTION]... INPUT...",
    .description =
        "Reports every fault and loss, and counts the events. The exit status is 1 if an input is "
        "damaged or invalid. Losses that the tracer itself reported are only warnings.",
    .page = "reading",
    .example = "spur check --json trace",
    .options = {check_options, selection_options, clock_options},
    .run = run_check,
};
