#include "query/schedule/usage.h"

#include "base/threads.h"
#include "model/derivation.h"
#include "query/schedule/sweep.h"

/* Whether the selection chooses among events, so that only threads with such an event are listed.
 * It must then have paired. */
static bool usage_is_selective(const struct selection *selection)
{
    return selection->patterns.count || selection->filter || selection->limit != NO_LIMIT ||
           selection->shard.count > 1;
}

static bool note_threads(void *context, unsigned worker, const struct event *events, size_t count,
                         struct notices *faults)
{
    (void)faults;
    for (const struct event *event = events; event < events + count; event++) {
        const struct derivation *derivation = event->class ? event_derivation(event) : NULL;
        if (derivation && derivation->track &&
            !table_slot_pair((struct table *)context + worker, derivation->track->index, 0))
            return false;
    }
    return true;
}

static int compare_rows(const void *a, const void *b)
{
    const struct usage_row *left = a, *right = b;
    int order = COMPARE(right->times_ns[THREAD_RUNNING], left->times_ns[THREAD_RUNNING]);
    order = order ? order : strcmp(left->trace_name, right->trace_name);
    order = order ? order : COMPARE(left->thread, right->thread);
    return order ? order : COMPARE(left->times_ns[THREAD_UNKNOWN], right->times_ns[THREAD_UNKNOWN]);
}

static int compare_processes(const struct usage_row *left, const struct usage_row *right)
{
    int order = strcmp(left->trace_name, right->trace_name);
    return order ? order : COMPARE(left->process, right->process);
}

/* A process goes by the name of its first thread. */
static int compare_members(const void *a, const void *b)
{
    const struct usage_row *left = a, *right = b;
    int order = compare_processes(left, right);
    order = order ? order : COMPARE(left->thread != left->process, right->thread != right->process);
    return order ? order : compare_rows(a, b);
}

static int compare_cpus(const void *a, const void *b)
{
    const struct track *left = ((const struct cpu_row *)a)->track,
                       *right = ((const struct cpu_row *)b)->track;
    int order = strcmp(left->trace_name, right->trace_name);
    order = order ? order : COMPARE(left->number, right->number);
    return order ? order : COMPARE(left->fingerprint, right->fingerprint);
}

static bool was_seen(const struct schedule *schedule, const struct track *track)
{
    return track->index < schedule->threads.count && schedule->threads.items[track->index].trace;
}

/* Events that tell a number's process do not tell which of the threads of that number is meant. */
static void note_reused_numbers(struct schedule *schedule, const struct folding *folding)
{
    for (uint32_t index = 1; index < schedule->threads.count; index++) {
        const struct track *track = tracks_get(&folding->tracks, index), *next = track->successor;
        if (!was_seen(schedule, track))
            continue;
        while (next && !was_seen(schedule, next))
            next = next->successor;
        if (next)
            schedule->threads.items[index].shares_number =
                schedule->threads.items[next->index].shares_number = true;
    }
}

static int64_t process_of(const struct scheduled_thread *thread, const struct track *track)
{
    return thread->process                                    ? thread->process
           : thread->shares_number && !track->is_process_sure ? NO_NUMBER_TOLD
                                                              : track->process->number;
}

/* `chosen` has a set of tracks for each worker, or is NULL. */
static bool list_threads(struct usage *usage, const struct folding *folding,
                         const struct table *chosen)
{
    struct schedule *schedule = &usage->schedule;
    note_reused_numbers(schedule, folding);
    for (uint32_t index = 1; index < schedule->threads.count; index++) {
        struct scheduled_thread *thread = &schedule->threads.items[index];
        const struct track *track = tracks_get(&folding->tracks, index);
        bool is_chosen = !chosen;
        for (size_t worker = 0; !is_chosen && worker < MOST_THREADS; worker++)
            is_chosen = table_find_pair(&chosen[worker], index, 0);
        if (!thread->trace || thread->is_idle || track->number == IDLE_THREAD || !is_chosen ||
            thread->life.begin_ns > schedule->range.end_ns ||
            thread->life.end_ns < schedule->range.begin_ns)
            continue;
        if (!schedule_covers(schedule, folding, index))
            distribution_free(&thread->latencies);
        struct usage_row row = {track->trace_name,
                                track_name_at(track, schedule->range.end_ns),
                                track->number,
                                process_of(thread, track),
                                1,
                                .switch_count = thread->switch_count,
                                .preemption_count = thread->preemption_count,
                                .latencies = distribution_sum_up(&thread->latencies),
                                .track = index};
        memcpy(row.times_ns, thread->times_ns, sizeof row.times_ns);
        row.process = row.process < 0 ? NO_NUMBER_TOLD : row.process;
        if (!VECTOR_PUSH(&usage->threads, row))
            return false;
    }
    return true;
}

static bool list_processes(struct usage *usage)
{
    bool sound = true;
    VECTOR_SORT(&usage->threads, compare_members);
    for (size_t first = 0, end; sound && first < usage->threads.count; first = end) {
        const struct usage_row *rows = usage->threads.items;
        struct usage_row sum = {rows[first].trace_name, rows[first].name, rows[first].process,
                                .process = rows[first].process};
        struct distribution latencies = {0};
        for (end = first;
             end < usage->threads.count && compare_processes(&rows[first], &rows[end]) == 0;
             end++) {
            for (enum thread_state state = 0; state < THREAD_STATES; state++)
                sum.times_ns[state] += rows[end].times_ns[state];
            sum.thread_count++;
            sum.switch_count += rows[end].switch_count;
            sum.preemption_count += rows[end].preemption_count;
            sound = sound &&
                    (sum.process == NO_NUMBER_TOLD ||
                     distribution_join(&latencies,
                                       &usage->schedule.threads.items[rows[end].track].latencies));
        }
        sum.latencies = distribution_sum_up(&latencies);
        distribution_free(&latencies);
        sound = sound && (sum.process == NO_NUMBER_TOLD || VECTOR_PUSH(&usage->processes, sum));
    }
    VECTOR_SORT(&usage->threads, compare_rows);
    VECTOR_SORT(&usage->processes, compare_rows);
    return sound;
}

static bool list_cpus(struct usage *usage, const struct folding *folding)
{
    for (uint32_t index = 1; index < usage->schedule.cpus.count; index++)
        if (usage->schedule.cpus.items[index].trace &&
            !VECTOR_PUSH(&usage->cpus, (struct cpu_row){tracks_get(&folding->tracks, index),
                                                        &usage->schedule.cpus.items[index]}))
            return false;
    VECTOR_SORT(&usage->cpus, compare_cpus);
    return true;
}

/* Whether the range has time of some CPUs from before the first packet that is left of another. */
static bool starts_unevenly(const struct schedule *schedule)
{
    struct time_range times = ranges_intersect(schedule->range, schedule->times);
    for (size_t i = 0; i < schedule->cpus.count && times.begin_ns <= times.end_ns; i++) {
        const struct trace *trace = schedule->cpus.items[i].trace;
        const struct stream *latest = trace ? trace_latest_to_start(trace) : NULL;
        if (latest && latest->range.begin_ns > times.begin_ns)
            return true;
    }
    return false;
}

bool usage_gather(const struct selection *selection, unsigned threads, struct usage *usage,
                  struct notices *notices, struct spur_error *error)
{
    struct table chosen[MOST_THREADS] = {0};
    struct notices unheard = {0};
    bool is_selective = usage_is_selective(selection);
    usage->schedule = (struct schedule){selection->range, .keeps_latencies = true};
    for (size_t i = 0; i < selection->inputs->streams.count; i++)
        usage->schedule.range =
            ranges_intersect(usage->schedule.range, selection_range(selection, i));
    struct sweep sweep = {selection, threads, &usage->schedule, .notices = notices,
                          .warnings = &unheard};
    bool sound = (!is_selective ||
                  tally_events(selection, threads, &(struct visitor){note_threads, chosen},
                               &(struct tally){0}, &unheard) ||
                  fail_memory(error)) &&
                 sweep_run(&sweep, &usage->tally, error) &&
                 ((list_threads(usage, selection->folding, is_selective ? chosen : NULL) &&
                   list_processes(usage) && list_cpus(usage, selection->folding)) ||
                  fail_memory(error));
    usage->tally.lacks_switches =
        sound && (!schedule_review(&usage->schedule, selection->folding, notices) ||
                  starts_unevenly(&usage->schedule));
    for (size_t i = 0; i < MOST_THREADS; i++)
        table_free(&chosen[i]);
    notices_free(&unheard);
    return sound;
}

void usage_free(struct usage *usage)
{
    VECTOR_FREE(&usage->threads);
    VECTOR_FREE(&usage->processes);
    VECTOR_FREE(&usage->cpus);
    schedule_free(&usage->schedule);
}
