#include "query/state/lookups.h"

#include <unistd.h>

#include "base/file.h"
#include "query/state/answers.h"
#include "query/state/scheduler.h"
#include "query/state/tracking.h"

static bool is_used(void *context, const struct event_class *class)
{
    const struct state_rules *rules = context;
    for (size_t i = 0; i < rules->list.count; i++)
        if (rule_is_for(&rules->list.items[i], class))
            return true;
    return rules->uses_scheduler && scheduler_class_of(class, &(struct scheduler_class){0});
}

/* Any event of a stream ends a gap in it, so where there are losses all must be seen. */
static bool has_losses(const struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->streams.count; i++)
        if (inputs->streams.items[i]->lost_events || inputs->streams.items[i]->lost_packets ||
            inputs->streams.items[i]->uncounted_losses)
            return true;
    return false;
}

/* The answer itself meets only the losses in its range. */
static void pass_on_early_loss(const struct selection *selection, const struct notices *met,
                               struct notices *notices)
{
    for (const struct notice *loss = met->list.items;
         loss && loss < met->list.items + met->list.count; loss++)
        if (notice_hides_events(loss) && loss->stream && loss->shown.begin_ns != SPUR_NO_TIME &&
            MAX(loss->shown.begin_ns, loss->shown.end_ns) <
                selection_range(selection, loss->stream->index).begin_ns) {
            size_t first = notices->list.count;
            notices_add_missing(
                notices, loss->stream->trace->path,
                "they came before the range, and may have changed the state that is looked up");
            inputs_keep_gaps(selection->inputs, notices, first);
            return;
        }
}

static bool track(const struct state_rules *rules, const struct selection *selection,
                  unsigned threads, struct journal *journal, struct notices *notices,
                  struct spur_error *error)
{
    static const uint8_t no_stamp[STAMP_BYTES];
    struct selection all = selection_of_all(selection->inputs);
    struct notices repeated = {0};
    all.watch = selection->watch;
    selection_expect_pass(&all);
    bool tracked = (has_losses(all.inputs) ||
                    selection_judge_classes(&all, is_used, (void *)rules) || fail_memory(error)) &&
                   state_track(&all, rules, threads, journal, &repeated, error) &&
                   (!notices_lack_memory(&repeated) || fail_memory(error)) &&
                   journal_finish(journal, no_stamp, error);
    pass_on_early_loss(selection, &repeated, notices);
    notices_free(&repeated);
    selection_free(&all);
    return tracked;
}

static bool add_stay(void *context, const struct stay *stay)
{
    return history_add(context, stay->path, stay->value, stay->begin_ns, stay->end_ns);
}

static bool fill(struct lookup *lookup, struct journal *journal, struct spur_error *error)
{
    struct buffer glob = {0};
    for (const struct lookup_step *step = lookup->steps; step; step = step->next)
        buffer_printf(&glob, "%s%s", step->name, step->key ? "[*]" : "");
    buffer_append(&glob, "", 1);
    struct state_answer answer = {0};
    history_free(&lookup->history);
    bool filled =
        !glob.failed && state_answer(journal,
                                     &(struct state_question){glob.data, ALL_TIME, add_stay,
                                                              &lookup->history, false},
                                     &answer, error);
    for (size_t i = 0; filled && i < answer.at_end.count; i++)
        history_leave_open(&lookup->history, answer.at_end.items[i].path);
    if (!filled && (glob.failed || !error->code))
        error_set(error, SPUR_ENOMEM, "out of memory");
    state_answer_free(&answer);
    buffer_free(&glob);
    return filled;
}

bool lookups_fill(struct expression *const *expressions, size_t count,
                  const struct state_rules *rules, const struct selection *selection,
                  unsigned threads, struct notices *notices, struct spur_error *error)
{
    struct journal journal = {.fd = file_open_temporary(error), .name = "the temporary file"};
    bool filled = journal.fd >= 0 && track(rules, selection, threads, &journal, notices, error) &&
                  (state_check_rules(selection->inputs, rules, notices) || fail_memory(error));
    for (size_t i = 0; i < count; i++)
        for (struct lookup *lookup = expressions[i]->lookups; lookup && filled;
             lookup = lookup->next)
            if ((filled = fill(lookup, &journal, error)) && lookup->history.paths.count == 0)
                notices_warn(notices,
                             "%s: the state never has a value for %s; spur state lists its paths, "
                             "and --rule adds others",
                             expressions[i]->place, lookup->text);
    journal_free(&journal);
    if (journal.fd >= 0)
        close(journal.fd);
    return filled;
}
