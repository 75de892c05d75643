/* Opening a command's inputs, selecting from them, and ending. */
#include "cli/reading.h"
#include "query/state_dumps.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/arrivals.h"
#include "cli/dying.h"
#include "cli/progress.h"
#include "cli/spool.h"
#include "query/spans/folding.h"

bool reading_gather_rules(struct reading *reading, struct spur_error *error)
{
    if (reading->query.shard.count > 1)
        usage_error("--shard cannot divide the state, since each value depends on earlier events");
    bool sound = query_gather_rules(&reading->query, &reading->inputs, &reading->notices, error);
    reporter_drain(&reading->reporter, &reading->notices);
    return sound;
}

/* With no schema, the names are known only once the events have been read. */
static void check_names(struct reading *reading, bool has_read)
{
    if (!has_read && inputs_have_late_classes(&reading->inputs))
        return;
    if (!reading->has_checked_names &&
        !query_check_names(&reading->query, &reading->selection, &reading->notices))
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
    if ((merges || reading->query.folds) && !reading->clocks_agree)
        inputs_check_clocks(&reading->inputs, &reading->notices);
    reading->selection.watch = reading->shows_progress ? progress_start() : NULL;
    struct query_run run = {&reading->selection, reading->request.threads,
                            .notices = &reading->notices};
    bool selected = query_select(&reading->query, run, reading->last_step, &error);
    if (!selected && error.code == SPUR_EUSAGE)
        usage_error("%s", error.message);
    check_names(reading, false);
    reporter_drain(&reading->reporter, &reading->notices);
    if (!selected)
        reading_fail(reading, &error);
    return selected && reading->inputs.traces.count &&
           !(reading->query.is_strict && reading->reporter.error_count);
}

bool reading_open(struct reading *reading, bool merges)
{
    struct spur_error error;
    reading->selection = selection_of_all(&reading->inputs);
    reading->request.only_seeks = reading->only_reads_events && query_only_seeks(&reading->query);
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
    /* Babeltrace's text shows by itself which addresses have no name. */
    if (!reading->query.names_addresses)
        state_dumps_warn(&reading->inputs, &reading->notices);
    if (!reading->has_checked_files && !reading->request.extents)
        inputs_check_files(&reading->inputs, &reading->notices);
    reading->has_checked_files = true;
    reporter_drain(&reading->reporter, &reading->notices);
    reporter_sum_up(&reading->reporter);
}

void reading_close_tally(struct reading *reading, struct tally *tally)
{
    for (size_t i = 0; i < reading->standing_gaps.list.count; i++)
        tally_notice(tally, &reading->notices, &reading->standing_gaps.list.items[i]);
    reading_sum_up(reading);
    tally->damaged_places =
        MAX(tally->damaged_places, reading->reporter.error_count - reading->reporter.breach_count);
    if ((tally->is_of_spans = reading->query.folds && reading->selection.folding))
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
    reporter_reset(&reading->reporter, reading->resumes);
    notices_free(&reading->standing_gaps);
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
    reading->resumes = false;
    reading_close(reading);
    int status = arrivals_finish() && is_sound ? EXIT_OK : EXIT_FAULT;
    arena_free(&reading->arena);
    VECTOR_FREE(&reading->paths);
    VECTOR_FREE(&reading->shifts);
    query_free(&reading->query);
    progress_pass_on_signal();
    return status;
}
