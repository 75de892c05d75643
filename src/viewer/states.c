#include "viewer/states.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "query/schedule/sweep.h"
#include "query/state/answers.h"
#include "query/state/tracking.h"
#include "viewer/naming.h"

enum {
    SPANS_A_LOCK = 512
};

/* Under the summary's lock. */
static void trust_states(struct roster *roster, int32_t row)
{
    roster->version += !roster->rows[row].has_states;
    roster->rows[row].has_states = true;
}

/* The schedule */

/* What a thread is called on a CPU's row. */
struct thread_label {
    const char *name;
    int32_t number; /* in the roster; NO_NUMBER if there is none yet */
};

struct charting {
    struct schedule_listener listener;
    struct schedule schedule;
    struct trace_summary *summary;
    struct placing placing; /* of tracks only */
    struct placer placer;
    struct time_range range;
    VECTOR(struct thread_label) labels; /* by track */
    int32_t cause_names[CAUSE_KINDS];
    size_t count;
    struct stored_span spans[SPANS_A_LOCK];
    struct spur_error *error;
};

static bool flush(struct charting *charting)
{
    bool sound = true;
    summary_lock_last(charting->summary);
    for (size_t i = 0; sound && i < charting->count; i++)
        sound = summary_add_span(charting->summary, charting->spans[i], charting->error);
    grid_fit_budget(&charting->summary->grid);
    summary_unlock(charting->summary);
    charting->count = 0;
    return sound;
}

static bool add(struct charting *charting, struct stored_span span, int32_t row, int32_t name)
{
    span.row = (uint16_t)row;
    span.name = (uint32_t)name;
    charting->spans[charting->count++] = span;
    return row != NO_NUMBER && name != NO_NUMBER &&
           (charting->count < SPANS_A_LOCK || flush(charting));
}

static int32_t row_of(struct charting *charting, uint32_t track)
{
    return placing_find_row(&charting->placing, &charting->placer,
                            tracks_get(charting->placing.tracks, track));
}

static int32_t label_of(struct charting *charting, uint32_t thread, int64_t time_ns)
{
    while (charting->labels.count <= thread)
        if (!VECTOR_PUSH(&charting->labels, (struct thread_label){NULL, NO_NUMBER}))
            return NO_NUMBER;
    const struct track *track = tracks_get(charting->placing.tracks, thread);
    const char *name = track_name_at(track, time_ns);
    struct thread_label *label = &charting->labels.items[thread];
    if (label->number == NO_NUMBER || label->name != name) {
        char text[LABEL_BYTES];
        snprintf(text, sizeof text, "%.*s %" PRId64, LONGEST_THREAD_NAME, name ? name : "thread",
                 track->number);
        *label =
            (struct thread_label){name, roster_name(&charting->summary->roster, text, sizeof text)};
    }
    return label->number;
}

static bool take_interval(struct schedule_listener *listener, const struct pairing *pairing,
                          const struct interval *interval)
{
    struct charting *charting = (struct charting *)listener;
    /* The sweep has taken the tracks into a folding of its own. */
    charting->placing.tracks = &pairing->request->folding->tracks;
    struct time_range times = ranges_intersect(interval->times, charting->range);
    if (times.end_ns <= times.begin_ns ||
        charting->schedule.threads.items[interval->thread].is_idle)
        return true;
    const struct wake_source *source = interval->source;
    enum cause_kind kind = interval->state == THREAD_RUNNING    ? CAUSE_RUNNING
                           : interval->state == THREAD_RUNNABLE ? CAUSE_PREEMPTED
                           : source                             ? source->kind
                                                                : CAUSE_UNKNOWN;
    int32_t row = row_of(charting, interval->thread);
    struct stored_span span = {times.begin_ns, (uint64_t)times.end_ns - (uint64_t)times.begin_ns,
                               .begin_row = (uint16_t)row,
                               .end_row = kind == CAUSE_THREAD && source->thread &&
                                                  times.end_ns == interval->times.end_ns
                                              ? (uint16_t)row_of(charting, source->thread)
                                              : NO_ROW,
                               .lane = (uint8_t)(LANE_RUNNING + interval->state)};
    if (!add(charting, span, row, charting->cause_names[kind]))
        return false;
    span.lane = LANE_STAY;
    return interval->state != THREAD_RUNNING || !interval->cpu ||
           add(charting, span, row_of(charting, interval->cpu),
               label_of(charting, interval->thread, times.end_ns - 1));
}

/* Only the whole pass tells whether a trace has all the switches of a thread, or of a CPU. */
static void trust_covered(struct charting *charting, const struct folding *folding)
{
    const struct schedule *schedule = &charting->schedule;
    struct roster *roster = &charting->summary->roster;
    for (uint32_t track = 1; track < charting->placer.rows.count; track++) {
        int32_t row = charting->placer.rows.items[track];
        const struct trace *of_cpu =
            track < schedule->cpus.count ? schedule->cpus.items[track].trace : NULL;
        if (row == NO_NUMBER || row == MOST_ROWS - 1)
            continue;
        if (of_cpu ? schedule_coverage(folding, of_cpu) == COVERS_ALL
                   : schedule_covers(schedule, folding, track))
            trust_states(roster, row);
        if (track >= schedule->threads.count)
            continue;
        const struct scheduled_thread *thread = &schedule->threads.items[track];
        roster->rows[row].has_ended = thread->seen == SEEN_GONE;
        roster->rows[row].running_ns = thread->is_idle ? 0 : thread->times_ns[THREAD_RUNNING];
        roster->rows[row].end_ns = thread->life.end_ns;
        if (thread->process > 0) {
            struct row_facts facts = roster_facts(roster, (size_t)row);
            facts.process = thread->process;
            roster_row(roster, &facts);
        }
    }
}

bool summary_add_schedule(struct trace_summary *summary, const struct selection *selection,
                          unsigned threads, struct spur_error *error)
{
    struct charting *charting = calloc(1, sizeof *charting);
    if (!charting)
        return fail_memory(error);
    charting->listener.take = take_interval;
    charting->schedule = (struct schedule){ALL_TIME, .listener = &charting->listener};
    charting->summary = summary;
    charting->placing = (struct placing){selection->inputs, .roster = &summary->roster};
    charting->range = selection->range;
    charting->error = error;
    for (enum cause_kind kind = 0; kind < CAUSE_KINDS; kind++)
        charting->cause_names[kind] =
            roster_name(&summary->roster, cause_kind_names[kind], LONGEST_NAME);
    struct notices warnings = {0}, repeated = {0};
    bool sound =
        sweep_run(&(struct sweep){selection, threads, &charting->schedule, .warnings = &repeated},
                  &(struct tally){0}, error) &&
        flush(charting);
    if (sound) {
        schedule_review(&charting->schedule, selection->folding, &warnings);
        summary_lock(summary);
        trust_covered(charting, selection->folding);
        for (size_t i = 0; i < warnings.list.count; i++)
            summary_warn(summary, warnings.list.items[i].shown.message);
        summary_unlock(summary);
    }
    notices_free(&warnings);
    notices_free(&repeated);
    schedule_free(&charting->schedule);
    placer_free(&charting->placer);
    VECTOR_FREE(&charting->labels);
    free(charting);
    return sound;
}

/* The state */

struct staying {
    struct trace_summary *summary;
    const struct watch *watch;
    struct buffer text;
    struct spur_error error;
};

static bool add_stay(void *context, const struct stay *stay)
{
    struct staying *staying = context;
    struct trace_summary *summary = staying->summary;
    struct row_facts facts = row_facts_of_path(stay->path);
    staying->text.size = 0;
    state_value_put_key(stay->value, &staying->text);
    buffer_append(&staying->text, "", 1);
    int32_t row = roster_row(&summary->roster, &facts);
    int32_t name = staying->text.failed
                       ? NO_NUMBER
                       : roster_name(&summary->roster, staying->text.data, staying->text.size);
    if (row == NO_NUMBER || name == NO_NUMBER || staying->watch->is_stopped)
        return fail_memory(&staying->error);
    struct stored_span span = {stay->begin_ns,   (uint64_t)stay->end_ns - (uint64_t)stay->begin_ns,
                               (uint32_t)name,   (uint16_t)row,
                               NO_ROW,           NO_ROW,
                               .lane = LANE_STAY};
    summary_lock_last(summary);
    trust_states(&summary->roster, row);
    bool added = summary_add_span(summary, span, &staying->error);
    grid_fit_budget(&summary->grid);
    summary_unlock(summary);
    return added;
}

bool summary_add_state(struct trace_summary *summary, const struct selection *selection,
                       const struct state_rules *rules, const char *glob, unsigned threads,
                       struct spur_error *error)
{
    static const uint8_t no_stamp[STAMP_BYTES];
    struct staying staying = {.summary = summary, .watch = selection->watch};
    struct state_question question = {glob, summary->grid.range, add_stay, &staying, false};
    struct journal journal = {.fd = file_open_temporary(error), .name = "the temporary file"};
    struct state_answer answer = {0};
    struct notices repeated = {0};
    bool added = journal.fd >= 0 &&
                 state_track(selection, rules, threads, &journal, &repeated, error) &&
                 journal_finish(&journal, no_stamp, error) &&
                 state_answer(&journal, &question, &answer, error);
    if (staying.error.code)
        *error = staying.error;
    state_answer_free(&answer);
    notices_free(&repeated);
    buffer_free(&staying.text);
    journal_free(&journal);
    if (journal.fd >= 0)
        close(journal.fd);
    return added;
}
