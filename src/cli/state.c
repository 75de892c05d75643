/* spur state: the system's state, rebuilt from events. */
#include <inttypes.h>
#include <unistd.h>

#include "base/cache.h"
#include "base/file.h"
#include "base/quote.h"
#include "cli/caching.h"
#include "cli/commands.h"
#include "cli/state_report.h"
#include "query/state/tracking.h"

enum {
    OPTION_AT = FIRST_COMMAND_OPTION,
    OPTION_PATH,
    OPTION_TOTALS,
    OPTION_PRINT_RULES,
    OPTION_JSON,
};

static const struct option state_options[] = {
    {OPTION_AT, "at", 0, "TIME", "show the tree at this time (default: at the end)"},
    {OPTION_PATH, "path", 0, "GLOB",
     "show the history of these paths; with --at, only their values"},
    {OPTION_TOTALS, "totals", 0, NULL, "of a history, show only the time spent in each value"},
    {OPTION_PRINT_RULES, "print-rules", 0, NULL, "print the rules that would be used"},
    {OPTION_JSON, "json", 0, NULL, "print the result as one JSON object"},
    {0},
};

struct state_job {
    struct reading reading;
    bool prints_rules;
    struct time_spec at;
    const char *glob;
    enum state_view view;
    struct cache_entry cache;
    struct journal journal;
};

static void locate_cache(struct state_job *job)
{
    struct buffer question = {0};
    caching_locate(&job->reading, &question, &job->cache);
    buffer_free(&question);
}

static bool fill_journal(struct state_job *job, int fd, const char *name, struct spur_error *error)
{
    struct reading *reading = &job->reading;
    if (job->journal.fd >= 0)
        close(job->journal.fd);
    journal_free(&job->journal);
    notices_free(&reading->notices);
    job->journal = (struct journal){.fd = fd, .name = name};
    return fd >= 0 &&
           state_track(&reading->selection, &job->reading.query.rules, reading->request.threads,
                       &job->journal, &reading->notices, error) &&
           journal_finish(&job->journal, job->cache.stamp, error);
}

/* A cache that cannot be written costs only time. One of a faulty trace would hide the faults. */
static bool have_journal(struct state_job *job, struct time_range times, struct spur_error *error)
{
    struct cache_entry *cache = &job->cache;
    job->journal = (struct journal){.fd = cache_open(cache), .name = cache->path};
    if (job->journal.fd >= 0 && journal_open(&job->journal, cache->stamp, times))
        return true;
    error->code = SPUR_EIO;
    if (!fill_journal(job, cache_open_draft(cache), cache->path, error))
        return error->code == SPUR_EIO &&
               fill_journal(job, file_open_temporary(error), "the temporary file", error);
    reporter_drain(&job->reading.reporter, &job->reading.notices);
    if (job->reading.reporter.error_count == 0)
        cache_keep_draft(cache);
    return true;
}

static void print_rules(struct state_job *job)
{
    struct buffer raw = {0}, out = {0};
    rules_put(&job->reading.query.rules, &raw);
    buffer_append(&raw, "", 1);
    out.failed = raw.failed;
    buffer_put_lines(&out, raw.failed ? "" : raw.data);
    reading_sum_up(&job->reading);
    reading_write(&job->reading, &out);
    buffer_free(&raw);
}

static bool answer(struct state_job *job, struct time_range times, struct spur_error *error)
{
    struct reading *reading = &job->reading;
    if (!query_resolve_time(&reading->query, &reading->inputs, &job->at, &times.end_ns))
        return fail_memory(error);
    if (job->view == VIEW_TREE)
        times.begin_ns = times.end_ns;
    if (!job->reading.request.avoids_cache)
        locate_cache(job);
    if (!have_journal(job, times, error))
        return false;
    bool knows_classes = true;
    for (size_t i = 0; i < reading->inputs.traces.count; i++)
        knows_classes &= reading->inputs.traces.items[i]->class_count > 0;
    if (knows_classes &&
        !state_check_rules(&reading->inputs, &job->reading.query.rules, &reading->notices))
        return fail_memory(error);
    if (job->journal.ending.changes == 0)
        notices_warn(&reading->notices, "no rule changed the state; %s",
                     reading->query.has_own_rules
                         ? "spur info lists the events and their fields"
                         : "the built-in rules need the events of Linux, Zephyr or FreeRTOS, "
                           "and --rules FILE gives others");
    state_report(reading, &job->journal, job->view, job->glob, times);
    return true;
}

static void parse_options(struct state_job *job, struct arguments *arguments)
{
    bool wants_totals = false;
    for (int id; (id = reading_next_option(&job->reading, arguments)) != ARGUMENTS_END;) {
        if (id == OPTION_AT)
            arguments_time(arguments, arguments->value, &job->at);
        if (id == OPTION_PATH && job->glob)
            usage_error("--path can be given only once");
        job->glob = id == OPTION_PATH ? arguments->value : job->glob;
        job->prints_rules |= id == OPTION_PRINT_RULES;
        job->reading.reporter.keeps_lists |= id == OPTION_JSON;
        wants_totals |= id == OPTION_TOTALS;
    }
    if (job->at.kind &&
        (wants_totals || job->reading.query.begin.kind || job->reading.query.end.kind))
        usage_error("--at cannot be combined with --totals, --begin or --end");
    if (job->prints_rules && job->reading.reporter.keeps_lists)
        usage_error("--print-rules cannot be combined with --json");
    job->view = wants_totals                                                    ? VIEW_TOTALS
                : (job->glob || job->reading.query.begin.kind) && !job->at.kind ? VIEW_HISTORY
                                                                                : VIEW_TREE;
    state_choose_column(&job->reading.ranking, job->view);
}

static int run_state(struct arguments *arguments)
{
    struct state_job job = {.reading.shows_progress = true, .journal.fd = -1};
    struct reading *reading = &job.reading;
    struct spur_error error;
    bool sound = true;
    parse_options(&job, arguments);
    if (reading_open(reading, true) && (sound = reading_gather_rules(reading, &error))) {
        /* The state at a time comes from all the events before it. */
        struct time_range times = reading->selection.range;
        reading->selection.range = ALL_TIME;
        if (job.prints_rules)
            print_rules(&job);
        else
            sound = answer(&job, times, &error);
    }
    if (!sound)
        reading_fail(reading, &error);
    if (job.journal.fd >= 0)
        close(job.journal.fd);
    journal_free(&job.journal);
    cache_free(&job.cache);
    return reading_finish(reading);
}

const struct command state_command = {
    .name = "state",
    .summary = "Rebuild the system's state from events",
    .usage = "[OPTION]... INPUT...",
    .description =
        "Applies rules to the events, to keep a tree of values such as the thread on each CPU. "
        "Rules come from files, from the trace's metadata, and from a built-in set for Linux, "
        "Zephyr and FreeRTOS. Time that the events do not account for is unknown. "
        "Checkpoints are cached, so a second question does not read the trace again.",
    .page = "state",
    .example = "spur state trace --path 'cpu[*]/name' --totals",
    .options = {state_options, ranking_options, selection_options, clock_options},
    .run = run_state,
};
