#include "cli/following.h"

#include <poll.h>
#include <unistd.h>

#include "base/threads.h"
#include "cli/arrivals.h"
#include "query/follow/resting.h"
#include "query/follow/rounds.h"
#include "record/destination.h"

enum {
    NS_PER_MS = 1000000,
    PAUSE_MS = 15,
    PAUSE_BETWEEN_ANSWERS_MS = 50,
    /* An input that cannot be opened is likely just being written. */
    QUIET_MS = 1000,
};

const struct option follow_options[] = {
    {OPTION_FOLLOW, "follow", 0, NULL, "go on as the inputs grow, until their writers end"},
    {0},
};

struct following {
    struct reading *reading;
    const struct answering *answering;
    bool merges;
    struct rounds rounds;
    struct table said;
    bool knows_end;           /* some writer says when it has ended */
    int64_t faulty_since_ns;  /* or 0 if the inputs open */
    int64_t damaged_since_ns; /* or 0 if no file is */
    bool awaits_mending;
    int64_t enough_since_ns; /* when --end or --limit was reached, or 0 */
    uint64_t answer_count;
    size_t answered_gaps; /* how many the latest answer had */
    uint64_t error_count;
};

static bool has_lasted(int64_t since_ns)
{
    return since_ns && monotonic_ns() - since_ns > (int64_t)QUIET_MS * NS_PER_MS;
}

static void soften_errors(struct following *following, struct notices *notices)
{
    struct reading *reading = following->reading;
    bool is_expected = reading->inputs.traces.count == 0 &&
                       (following->rounds.census.has_writer || arrivals_are_used());
    bool has_error = false, is_overdue = has_lasted(following->faulty_since_ns);
    for (size_t i = 0; i < notices->list.count; i++) {
        const struct notice *notice = &notices->list.items[i];
        bool is_error = notice->shown.kind == SPUR_NOTICE_ERROR;
        has_error |= is_error && !is_expected;
        if (!is_error)
            notices_add(&reading->notices, notice);
        else if (is_overdue && !is_expected)
            notices_warn(&reading->notices, "%s; still following", notice->shown.message);
    }
    following->faulty_since_ns = !has_error                   ? 0
                                 : following->faulty_since_ns ? following->faulty_since_ns
                                                              : monotonic_ns();
    following->awaits_mending = has_error && !is_overdue;
}

static void note_lasting_damage(struct following *following)
{
    const char *path = following->rounds.damaged_path;
    if (!path || !following->damaged_since_ns)
        following->damaged_since_ns = path ? monotonic_ns() : 0;
    if (has_lasted(following->damaged_since_ns))
        notices_add_missing(&following->reading->inputs.gaps, path, "it is damaged");
    else
        following->awaits_mending |= path != NULL;
}

/* Spur's own tracer keeps a ".live" while it writes, so without one it has ended. */
static bool are_all_complete(const struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->traces.count; i++)
        if (!environment_has_tracer(&inputs->traces.items[i]->environment, "spur"))
            return false;
    return inputs->traces.count > 0;
}

static bool open_round(struct following *following, bool is_last, struct spur_error *error)
{
    struct reading *reading = following->reading;
    struct notices opening = {0}, resting_gaps = {0};
    resting_list_gaps(&following->rounds.census, &resting_gaps);
    following->rounds.gives_all = !following->answering->lists_events && !reading->resumes;
    rounds_prepare(&following->rounds, &reading->request, is_last);
    reading->selection = selection_of_all(&reading->inputs);
    bool opened =
        inputs_open(&reading->inputs, &reading->request, is_last ? &reading->notices : &opening,
                    error) &&
        (rounds_plan(&following->rounds, &reading->selection, is_last, &reading->notices) ||
         fail_memory(error));
    /* No wait will mend an input that cannot be followed. */
    for (size_t i = 0; i < opening.list.count && opened; i++)
        if (opening.list.items[i].code == SPUR_EUSAGE)
            opened = fail(error, SPUR_EINVALID, "%s", opening.list.items[i].shown.message);
    soften_errors(following, &opening);
    notices_free(&opening);
    if (opened && !is_last)
        opened = rounds_rest(&following->rounds, &reading->request, &reading->selection) ||
                 fail_memory(error);
    /* A list of events must have each only once. */
    if (!is_last && following->answering->lists_events)
        notices_free(&reading->inputs.gaps);
    else if (!is_last && opened)
        note_lasting_damage(following);
    if (following->answering->accumulates) {
        reading->standing_gaps = reading->inputs.gaps;
        reading->inputs.gaps = (struct notices){0};
        for (size_t i = 0; i < resting_gaps.list.count; i++)
            notices_add(&reading->standing_gaps, &resting_gaps.list.items[i]);
    }
    notices_free(&resting_gaps);
    following->knows_end |= are_all_complete(&reading->inputs);
    return opened;
}

static size_t count_gaps(const struct reading *reading)
{
    return reading->inputs.gaps.list.count + reading->standing_gaps.list.count;
}

static bool answer(struct following *following)
{
    struct reading *reading = following->reading;
    const struct answering *answering = following->answering;
    if (!answering->lists_events && !reading->reporter.keeps_lists)
        reading->preface = isatty(STDOUT_FILENO)     ? "\033[H\033[2J"
                           : following->answer_count ? "\n"
                                                     : NULL;
    reading->has_given_up = false;
    reading->news = following->rounds.news;
    following->answered_gaps = count_gaps(reading);
    bool goes_on = answering->answer(reading, answering->context);
    following->answer_count += !reading->has_given_up;
    const struct rounds *rounds = &following->rounds;
    if (rounds->resumption.went_back)
        notices_warn(&reading->notices,
                     "some events arrived after later ones had been shown, and are out of order");
    return goes_on;
}

static bool has_enough(const struct following *following)
{
    const struct reading *reading = following->reading;
    const struct rounds *rounds = &following->rounds;
    if (following->answering->lists_events && reading->query.has_limit &&
        rounds->resumption.given_events == reading->query.limit)
        return true;
    return reading->query.end.kind == TIME_SPEC_FROM_ORIGIN && rounds->settled_ns != SPUR_NO_TIME &&
           !reading->has_given_up && rounds->settled_ns >= reading->query.end.ns;
}

/* False once there is nothing more to do. */
static bool run_round(struct following *following, bool is_last)
{
    struct reading *reading = following->reading;
    const struct rounds *rounds = &following->rounds;
    struct spur_error error;
    reading->reporter.said = &following->said;
    bool goes_on = open_round(following, is_last, &error);
    bool is_due = rounds->has_news || reading->has_given_up ||
                  count_gaps(reading) != following->answered_gaps ||
                  (is_last && (following->answering->lists_events || following->answer_count == 0));
    if (!goes_on)
        reading_fail(reading, &error);
    else if (is_due && reading->inputs.traces.count)
        goes_on = reading_select(reading, following->merges) && answer(following);
    reading_sum_up(reading);
    following->error_count += reading->reporter.error_count;
    goes_on &= (!is_last || reading->has_given_up) &&
               !(reading->query.is_strict && following->error_count);
    if (has_enough(following)) {
        /* A mark does not vouch for a file that was cut. If that stays so, a last round tells. */
        goes_on &= rounds->holds_fault || following->faulty_since_ns;
        if (!following->enough_since_ns)
            following->enough_since_ns = monotonic_ns();
    }
    reading_close(reading);
    return goes_on;
}

/* False if whoever read the output has left, or the command was stopped. */
static bool pause_for(const struct following *following, int64_t pause_ms)
{
    const struct watch *watch = following->answering->watch;
    if (watch && watch->is_stopped)
        return false;
    struct pollfd output = {.fd = following->answering->prints_nothing ? -1 : STDOUT_FILENO};
    return poll(&output, 1, (int)MIN(pause_ms, INT32_MAX)) <= 0;
}

static bool take_census(struct following *following, bool wants_all)
{
    struct reading *reading = following->reading;
    struct census *census = &following->rounds.census;
    if ((!wants_all || resting_wake(census, true)) &&
        census_take(census, &reading->request, &reading->notices))
        return true;
    reading_out_of_memory(reading);
    return false;
}

static void follow(struct following *following)
{
    struct reading *reading = following->reading;
    struct rounds *rounds = &following->rounds;
    for (bool is_first = true;; is_first = false) {
        bool has_arrivals = arrivals_are_running();
        int64_t start_ns = monotonic_ns();
        if (!take_census(following, !following->answering->lists_events && !reading->resumes))
            return;
        bool has_writer = has_arrivals || rounds->census.has_writer;
        following->knows_end |= has_writer;
        bool is_last = (following->knows_end && !has_writer) ||
                       (arrivals_signal() && !has_arrivals) ||
                       has_lasted(following->enough_since_ns);
        /* The last round reports what is wrong with any trace. */
        if (is_last && rounds->census.resting.count && !take_census(following, true))
            return;
        /* Looking may take a fifth of the time, and answering afresh half. */
        int64_t pause_ms = MAX(4 * (monotonic_ns() - start_ns) / NS_PER_MS, PAUSE_MS);
        if (is_first || is_last || rounds->census.has_changed || rounds->holds_events ||
            following->awaits_mending || reading->has_given_up) {
            if (!run_round(following, is_last))
                return;
            if (!rounds->lists_events && rounds->has_news)
                pause_ms = MAX((monotonic_ns() - start_ns) / NS_PER_MS, PAUSE_BETWEEN_ANSWERS_MS);
        }
        if (!pause_for(following, following->knows_end && !has_writer ? 0 : pause_ms))
            return;
    }
}

void following_run(struct reading *reading, bool merges, const struct answering *answering)
{
    struct spur_error error;
    if (!reading->follows && !reading->shows_arrivals) {
        if (reading_open(reading, merges))
            answering->answer(reading, answering->context);
        return;
    }
    if (reading->query.shard.count || reading->query.intersects)
        usage_error("--follow cannot be combined with --shard or --stream-intersection");
    struct following following = {.reading = reading,
                                  .answering = answering,
                                  .merges = merges,
                                  .rounds = {.lists_events = answering->lists_events,
                                             .census.meet_writer = destination_follow}};
    reading->shows_progress = false;
    if (reading_await_inputs(reading, false, &error)) {
        following.knows_end = arrivals_are_used();
        follow(&following);
    } else {
        reading_fail(reading, &error);
    }
    reading->resumes = false;
    reading->reporter.said = NULL;
    reading->reporter.error_count += following.error_count;
    rounds_free(&following.rounds);
    table_free(&following.said);
}
