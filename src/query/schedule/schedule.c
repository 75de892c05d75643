#include "query/schedule/schedule.h"

#include <inttypes.h>
#include <strings.h>

#include "query/spans/threads.h"

const char *const thread_state_names[THREAD_STATES] = {"running", "runnable", "blocked", "unknown"};
const char *const cause_kind_names[CAUSE_KINDS] = {"running", "preempted", "thread", "disk",
                                                   "timer",   "network",   "other",  "unknown"};

/* One record on its way. */
struct step {
    struct schedule *schedule;
    struct pairing *pairing;
    const struct paired_stream *stream;
    int64_t now_ns;
};

static NOINLINE bool make_room(struct step *step, uint32_t thread, uint32_t cpu)
{
    struct schedule *schedule = step->schedule;
    bool sound = true;
    while (sound && schedule->threads.count <= thread)
        sound = VECTOR_PUSH(&schedule->threads, (struct scheduled_thread){0});
    while (sound && schedule->cpus.count <= cpu)
        sound = VECTOR_PUSH(&schedule->cpus, (struct scheduled_cpu){0});
    return sound || fail_memory(step->pairing->error);
}

/* Takes the highest tracks that it is about. */
static ALWAYS_INLINE bool begin_step(struct step *step, uint32_t thread, uint32_t cpu)
{
    struct schedule *schedule = step->schedule;
    if (UNLIKELY(!schedule->threads.count))
        schedule->times = (struct time_range){step->now_ns, step->now_ns};
    step->now_ns = schedule->times.end_ns = MAX(schedule->times.end_ns, step->now_ns);
    return LIKELY(thread < schedule->threads.count && cpu < schedule->cpus.count) ||
           make_room(step, thread, cpu);
}

static ALWAYS_INLINE struct scheduled_thread *thread_at(const struct step *step, uint32_t index)
{
    struct scheduled_thread *thread = &step->schedule->threads.items[index];
    if (UNLIKELY(!thread->trace) && step->stream) {
        thread->trace = step->stream->stream->trace;
        thread->life =
            (struct time_range){thread->life.end_ns ? thread->life.begin_ns : INT64_MIN, INT64_MAX};
    }
    return thread;
}

static ALWAYS_INLINE bool is_in_range(const struct step *step, int64_t time_ns)
{
    return time_ns >= step->schedule->range.begin_ns && time_ns <= step->schedule->range.end_ns;
}

static ALWAYS_INLINE uint64_t length_within(struct time_range times, struct time_range range)
{
    int64_t begin_ns = MAX(times.begin_ns, range.begin_ns),
            end_ns = MIN(times.end_ns, range.end_ns);
    return end_ns > begin_ns ? (uint64_t)end_ns - (uint64_t)begin_ns : 0;
}

/* Only its own CPU could take a thread off it, but any could wake it or run it. */
static ALWAYS_INLINE const struct gap_set *gaps_of(const struct scheduled_thread *thread)
{
    return thread->seen == SEEN_RUNNING ? &thread->stream->own_gaps : thread->stream->gaps;
}

/* Ending intervals */

static ALWAYS_INLINE bool end_interval(const struct step *step, struct scheduled_thread *thread,
                                       enum thread_state state, int64_t end_ns,
                                       const struct wake_source *source)
{
    struct schedule *schedule = step->schedule;
    struct interval interval = {{thread->since_ns, end_ns},
                                (uint32_t)(thread - schedule->threads.items),
                                thread->cpu,
                                state,
                                thread->is_uninterruptible,
                                source};
    thread->since_ns = end_ns;
    if (gap_set_meets(gaps_of(thread), interval.times)) {
        interval.times.end_ns = gap_set_whole_until(gaps_of(thread), interval.times);
        interval.source = NULL;
        thread->woken_ns = SPUR_NO_TIME;
    }
    uint64_t length_ns = length_within(interval.times, schedule->range);
    thread->times_ns[state] += length_ns;
    if (state == THREAD_RUNNING)
        *(thread->is_idle ? &schedule->cpus.items[thread->cpu].idle_ns
                          : &schedule->cpus.items[thread->cpu].busy_ns) += length_ns;
    return !schedule->listener || interval.times.end_ns <= interval.times.begin_ns ||
           schedule->listener->take(schedule->listener, step->pairing, &interval) ||
           fail_memory(step->pairing->error);
}

/* Ends its interval as what it seemed to be. */
static bool end_as_seen(const struct step *step, struct scheduled_thread *thread)
{
    return (thread->seen != SEEN_RUNNING && thread->seen != SEEN_RUNNABLE &&
            thread->seen != SEEN_BLOCKED) ||
           end_interval(step, thread,
                        thread->seen == SEEN_RUNNING    ? THREAD_RUNNING
                        : thread->seen == SEEN_RUNNABLE ? THREAD_RUNNABLE
                                                        : THREAD_BLOCKED,
                        step->now_ns, NULL);
}

static void vacate(const struct step *step, struct scheduled_thread *thread, enum last_seen seen)
{
    if (thread->seen == SEEN_RUNNING)
        step->schedule->cpus.items[thread->cpu].thread = 0;
    thread->seen = seen;
    thread->since_ns = step->now_ns;
}

/* It is not where it was thought to be. If a loss explains that, the time before the loss holds. */
static NOINLINE bool lose_sight(const struct step *step, struct scheduled_thread *thread)
{
    bool is_explained =
        thread->seen != SEEN_NOT && thread->seen != SEEN_GONE &&
        gap_set_meets(gaps_of(thread), (struct time_range){thread->since_ns, step->now_ns});
    bool sound = !is_explained || end_as_seen(step, thread);
    step->schedule->mismatch_count +=
        !is_explained && thread->seen == SEEN_RUNNING && !thread->is_exiting &&
        !gap_set_meets(thread->stream->gaps, (struct time_range){thread->since_ns, step->now_ns});
    vacate(step, thread, SEEN_NOT);
    thread->is_waking = thread->is_in_softirq = false;
    return sound;
}

static ALWAYS_INLINE bool wake(const struct step *step, struct scheduled_thread *thread,
                               int64_t time_ns)
{
    bool was_waiting = thread->seen == SEEN_BLOCKED || thread->seen == SEEN_AWAY;
    time_ns = was_waiting ? MAX(time_ns, thread->since_ns) : time_ns;
    bool sound =
        !was_waiting || end_interval(step, thread, THREAD_BLOCKED, time_ns, &thread->source);
    thread->seen = SEEN_RUNNABLE;
    thread->since_ns = thread->woken_ns = time_ns;
    thread->is_waking = false;
    thread->stream = thread->stream ? thread->stream : step->stream;
    return sound;
}

/* Interrupts */

static bool end_interrupt(const struct step *step, const struct scheduled_cpu *cpu)
{
    struct schedule_listener *listener = step->schedule->listener;
    return !listener || !listener->take_interrupt ||
           listener->take_interrupt(listener, cpu->thread,
                                    (struct time_range){cpu->interrupted_ns, step->now_ns},
                                    cpu->context.interrupts[0].cause) ||
           fail_memory(step->pairing->error);
}

static NOINLINE bool suspend_softirq(const struct step *step, const struct scheduled_cpu *cpu)
{
    const struct cpu_context *context = &cpu->context;
    struct scheduled_thread *thread = &step->schedule->threads.items[cpu->thread];
    if (context->interrupts[0].level != LEVEL_SOFT ||
        !wakers_see_soft_exits(&step->schedule->wakers, context->stream->stream->trace) ||
        context->gap_count != context->stream->gap_count)
        return true;
    thread->is_in_softirq = true;
    thread->softirq = context->interrupts[0].cause;
    thread->suspended_ns = step->now_ns;
    return end_interrupt(step, cpu);
}

static NOINLINE void resume_softirq(const struct step *step, struct scheduled_cpu *cpu,
                                    struct scheduled_thread *thread)
{
    thread->is_in_softirq = false;
    if (gap_set_meets(step->stream->gaps, (struct time_range){thread->suspended_ns, step->now_ns}))
        return;
    cpu_context_enter(&cpu->context, LEVEL_SOFT, thread->softirq, NULL);
    cpu->interrupted_ns = step->now_ns;
}

/* Switches */

static void end_life(const struct step *step, struct scheduled_thread *thread)
{
    vacate(step, thread, SEEN_GONE);
    thread->life.end_ns = step->now_ns;
}

/* Where the CPUs share a stream, one track stands for all their idle threads. */
static ALWAYS_INLINE struct scheduled_thread *recall_idle(struct schedule *schedule, uint32_t index)
{
    const struct scheduled_cpu *cpu = &schedule->cpus.items[index];
    struct scheduled_thread *thread = &schedule->threads.items[cpu->thread];
    if (!thread->is_idle)
        return NULL;
    thread->seen = SEEN_RUNNING;
    thread->since_ns = cpu->since_ns;
    thread->stream = cpu->context.stream;
    thread->cpu = index;
    return thread;
}

static ALWAYS_INLINE bool switch_out(const struct step *step, const struct span_record *record,
                                     uint32_t index)
{
    struct scheduled_cpu *cpu = &step->schedule->cpus.items[record->track];
    struct scheduled_thread *thread = thread_at(step, index);
    if (LIKELY(cpu->thread == index)
            ? !end_interval(step, thread, THREAD_RUNNING, step->now_ns, NULL)
            : (cpu->thread && !lose_sight(step, thread_at(step, cpu->thread))) ||
                  (!thread->is_idle && !lose_sight(step, thread)))
        return false;
    enum leaving leaving = record->of_switch.leaving;
    bool is_counted = is_in_range(step, step->now_ns);
    cpu->thread = 0;
    thread->switch_count += is_counted;
    thread->preemption_count += is_counted && leaving == LEAVES_RUNNABLE;
    thread->seen = leaving == LEAVES_RUNNABLE ? SEEN_RUNNABLE
                   : leaving == LEAVES_UNTOLD ? SEEN_AWAY
                                              : SEEN_BLOCKED;
    thread->is_uninterruptible = leaving == LEAVES_UNINTERRUPTIBLE;
    thread->is_waking &= thread->seen == SEEN_BLOCKED;
    thread->since_ns = step->now_ns;
    thread->woken_ns = SPUR_NO_TIME;
    thread->stream = step->stream;
    thread->cpu = record->track;
    thread->life.end_ns = INT64_MAX;
    if (UNLIKELY(leaving == LEAVES_DEAD ||
                 (thread->is_exiting && (leaving == LEAVES_TO_SLEEP || leaving == LEAVES_UNTOLD))))
        end_life(step, thread);
    return true;
}

static ALWAYS_INLINE bool end_wait(const struct step *step, struct scheduled_thread *thread,
                                   uint32_t cpu)
{
    struct schedule *schedule = step->schedule;
    if (thread->is_idle)
        return true;
    if (thread->is_waking && thread->seen != SEEN_RUNNING && thread->seen != SEEN_RUNNABLE) {
        thread->cpu = cpu;
        if (!wake(step, thread, thread->source.time_ns))
            return false;
    }
    /* Had it been blocked, something would have woken it. */
    if (thread->seen == SEEN_AWAY && schedule->has_wakeups) {
        thread->seen = SEEN_RUNNABLE;
        thread->preemption_count += is_in_range(step, thread->since_ns);
    }
    if (UNLIKELY(thread->seen != SEEN_RUNNABLE))
        return thread->seen == SEEN_BLOCKED && !schedule->has_wakeups ? end_as_seen(step, thread)
                                                                      : lose_sight(step, thread);
    thread->cpu = thread->cpu ? thread->cpu : cpu;
    return end_interval(step, thread, THREAD_RUNNABLE, step->now_ns, NULL) &&
           (!schedule->keeps_latencies || thread->woken_ns == SPUR_NO_TIME ||
            !is_in_range(step, step->now_ns) ||
            distribution_add_unsigned(&thread->latencies,
                                      (uint64_t)step->now_ns - (uint64_t)thread->woken_ns) ||
            fail_memory(step->pairing->error));
}

/* Zephyr's has an ordinary number. */
static ALWAYS_INLINE bool is_idle(const struct track *track, const struct span_record *record)
{
    const char *name = record->of_switch.is_of_rtos ? track_name_at(track, record->time_ns) : NULL;
    return track->number == IDLE_THREAD ||
           (name && strncasecmp(name, "idle", 4) == 0 && (!name[4] || name[4] == ' '));
}

static ALWAYS_INLINE bool switch_in(const struct step *step, const struct span_record *record,
                                    const struct track *next)
{
    struct scheduled_cpu *cpu = &step->schedule->cpus.items[record->track];
    struct scheduled_thread *thread = thread_at(step, next->index);
    thread->is_idle = is_idle(next, record);
    if ((UNLIKELY(cpu->thread) && !lose_sight(step, thread_at(step, cpu->thread))) ||
        !end_wait(step, thread, record->track))
        return false;
    thread->seen = SEEN_RUNNING;
    thread->is_waking = false;
    thread->since_ns = step->now_ns;
    thread->stream = step->stream;
    thread->cpu = record->track;
    thread->urgency = record->of_switch.urgency;
    thread->life.end_ns = INT64_MAX;
    cpu->thread = next->index;
    cpu->since_ns = step->now_ns;
    if (UNLIKELY(thread->is_in_softirq))
        resume_softirq(step, cpu, thread);
    cpu->switch_count += is_in_range(step, step->now_ns);
    return true;
}

bool schedule_take_switch(struct schedule *schedule, struct pairing *pairing, size_t stream,
                          const struct span_record *record, const struct track *before,
                          const struct track *next)
{
    struct step step = {schedule, pairing, &pairing->streams[stream], record->time_ns};
    if (UNLIKELY(record->time_ns == SPUR_NO_TIME))
        return true;
    if (!begin_step(&step, MAX(before ? before->index : 0, next ? next->index : 0), record->track))
        return false;
    struct scheduled_cpu *cpu = &schedule->cpus.items[record->track];
    schedule->has_switches = true;
    cpu->trace = step.stream->stream->trace;
    recall_idle(schedule, record->track);
    if (UNLIKELY(cpu->context.depth) && before && cpu->thread == before->index &&
        before->number != IDLE_THREAD && !suspend_softirq(&step, cpu))
        return false;
    cpu_context_switch(&cpu->context, step.stream);
    return (!before || switch_out(&step, record, before->index)) &&
           (!next || switch_in(&step, record, next));
}

/* Other events */

bool schedule_take_fork(struct schedule *schedule, struct pairing *pairing,
                        const struct span_record *record, const struct track *child)
{
    const struct track *parent =
        threads_track_at(pairing, (uint32_t)record->scope, record->time_ns);
    struct step step = {schedule, pairing, NULL, record->time_ns};
    if (record->time_ns == SPUR_NO_TIME)
        return true;
    if (!begin_step(&step, MAX(child->index, parent ? parent->index : 0), 0))
        return false;
    struct scheduled_thread *thread = &schedule->threads.items[child->index];
    thread->life = (struct time_range){step.now_ns, INT64_MAX};
    const struct scheduled_thread *maker = parent ? &schedule->threads.items[parent->index] : NULL;
    /* Without the flags, it may be either. */
    if (maker && schedule->has_clones)
        thread->process = !maker->clones_thread ? child->number
                          : maker->process      ? maker->process
                                                : MAX(parent->process->number, 0);
    return true;
}

static bool take_wakeup(const struct step *step, const struct span_record *record, uint32_t index,
                        uint32_t maker)
{
    struct schedule *schedule = step->schedule;
    struct scheduled_thread *thread = thread_at(step, index);
    schedule->has_wakeups = true;
    /* Linux wakes only a thread that has gone to sleep, so this one has run unseen. */
    if (UNLIKELY(record->of_wakeup.is_early && thread->seen == SEEN_RUNNABLE &&
                 thread->woken_ns != SPUR_NO_TIME) &&
        !lose_sight(step, thread))
        return false;
    if (thread->seen == SEEN_RUNNABLE || thread->seen == SEEN_GONE || thread->is_idle)
        return true;
    if (record->of_wakeup.is_early || !thread->is_waking)
        wakers_find(schedule, step->pairing, step->stream, record, maker, thread);
    /* One that is still on its CPU may yet leave it, until the second event has come. */
    thread->is_waking = record->of_wakeup.is_early;
    if (thread->is_waking || thread->seen == SEEN_RUNNING)
        return true;
    thread->cpu = record->of_wakeup.cpu;
    return wake(step, thread, step->now_ns);
}

bool schedule_take(struct schedule *schedule, struct pairing *pairing, size_t stream,
                   const struct span_record *record)
{
    struct step step = {schedule, pairing, &pairing->streams[stream], record->time_ns};
    const struct track *about = threads_track_at(pairing, (uint32_t)record->scope, record->time_ns);
    const struct track *maker =
        threads_track_at(pairing, (uint32_t)(record->scope >> 32), record->time_ns);
    uint32_t index = about ? about->index : 0, maker_index = maker ? maker->index : 0;
    bool has_target = record->kind == RECORD_WAKEUP || record->kind == RECORD_MIGRATION;
    if (UNLIKELY(record->time_ns == SPUR_NO_TIME))
        return true;
    if (!begin_step(&step, MAX(index, maker_index),
                    MAX(record->track, has_target ? record->of_wakeup.cpu : 0)))
        return false;
    struct scheduled_cpu *cpu = &schedule->cpus.items[record->track];
    if (record->kind == RECORD_INTERRUPT || record->kind == RECORD_DISK_DONE) {
        bool was_interrupted = cpu->context.depth;
        wakers_take(&schedule->wakers, &cpu->context, step.stream, record);
        if (!was_interrupted)
            cpu->interrupted_ns = step.now_ns;
        else if (!cpu->context.depth)
            return end_interrupt(&step, cpu);
    } else if (record->kind == RECORD_CLONE) {
        schedule->threads.items[maker ? maker_index : cpu->thread].clones_thread = record->name;
        schedule->has_clones = true;
    } else if (about && record->kind == RECORD_WAKEUP) {
        return take_wakeup(&step, record, index, maker_index);
    } else if (about && record->kind == RECORD_MIGRATION) {
        struct scheduled_thread *thread = &schedule->threads.items[index];
        if (thread->seen != SEEN_RUNNABLE)
            return true;
        bool sound = end_as_seen(&step, thread);
        thread->cpu = record->of_wakeup.cpu;
        return sound;
    } else if (about) {
        struct scheduled_thread *thread = thread_at(&step, index);
        thread->is_exiting = true;
        /* Only in an RTOS can a thread be ended while it does not run. */
        if (thread->seen != SEEN_RUNNING && record->of_wakeup.is_of_rtos) {
            bool sound = end_as_seen(&step, thread);
            end_life(&step, thread);
            return sound;
        }
    }
    return true;
}

bool schedule_peek(const struct schedule *schedule, uint32_t index, int64_t now_ns,
                   struct interval *interval)
{
    const struct scheduled_thread *thread =
        index < schedule->threads.count ? &schedule->threads.items[index] : NULL;
    if (!thread || thread->seen != SEEN_RUNNING)
        return false;
    *interval = (struct interval){{thread->since_ns, MAX(now_ns, thread->since_ns)},
                                  index,
                                  thread->cpu,
                                  .state = THREAD_RUNNING};
    interval->times.end_ns = gap_set_whole_until(gaps_of(thread), interval->times);
    return true;
}

bool schedule_peek_cpu(const struct schedule *schedule, uint32_t index, int64_t now_ns,
                       struct interval *interval)
{
    const struct scheduled_cpu *cpu = &schedule->cpus.items[index];
    if (!cpu->thread)
        return false;
    *interval = (struct interval){
        {cpu->since_ns, MAX(now_ns, cpu->since_ns)}, cpu->thread, index, .state = THREAD_RUNNING};
    interval->times.end_ns = gap_set_whole_until(&cpu->context.stream->own_gaps, interval->times);
    return true;
}

/* The end */

enum coverage schedule_coverage(const struct folding *folding, const struct trace *trace)
{
    void **survey = table_find_pair(&folding->surveys, (uintptr_t)trace, 0);
    return survey ? coverage_judge(*survey) : COVERS_ALL;
}

bool schedule_covers(const struct schedule *schedule, const struct folding *folding,
                     uint32_t thread)
{
    const struct trace *trace =
        thread < schedule->threads.count ? schedule->threads.items[thread].trace : NULL;
    return trace && coverage_includes(schedule_coverage(folding, trace),
                                      tracks_get(&folding->tracks, thread)->coverage);
}

/* A kernel's trace may have stopped before the others. */
static struct time_range times_of(const struct schedule *schedule, const struct trace *trace)
{
    struct time_range own = streams_range(trace->streams, trace->stream_count);
    return own.begin_ns == SPUR_NO_TIME || own.end_ns == SPUR_NO_TIME
               ? schedule->times
               : ranges_intersect(own, schedule->times);
}

bool schedule_finish(struct schedule *schedule, struct pairing *pairing)
{
    const struct folding *folding = pairing->request->folding;
    const struct trace *trace = NULL;
    schedule->times.end_ns = MAX(schedule->times.end_ns, pairing->reached_ns);
    struct time_range times = schedule->times;
    for (uint32_t index = 1; index < schedule->threads.count; index++) {
        struct scheduled_thread *thread = &schedule->threads.items[index];
        if (!thread->trace)
            continue;
        if (thread->trace != trace)
            times = times_of(schedule, trace = thread->trace);
        struct step step = {schedule, pairing, thread->stream, MAX(times.end_ns, thread->since_ns)};
        /* There, nothing would have told that it was switched in. */
        bool holds = schedule_coverage(folding, trace) != COVERS_DEPARTURES && !thread->is_idle;
        if (holds && ((thread->is_waking && thread->seen == SEEN_BLOCKED &&
                       thread->source.time_ns >= thread->since_ns &&
                       !wake(&step, thread, thread->source.time_ns)) ||
                      !end_as_seen(&step, thread)))
            return false;
        if (!schedule_covers(schedule, folding, index))
            memset(thread->times_ns, 0, sizeof thread->times_ns);
        thread->life = ranges_intersect(thread->life, times);
        uint64_t life_ns = length_within(thread->life, schedule->range);
        uint64_t known_ns = thread->times_ns[THREAD_RUNNING] + thread->times_ns[THREAD_RUNNABLE] +
                            thread->times_ns[THREAD_BLOCKED];
        thread->times_ns[THREAD_UNKNOWN] = life_ns - MIN(known_ns, life_ns);
    }
    for (struct scheduled_cpu *cpu = schedule->cpus.items;
         cpu && cpu < schedule->cpus.items + schedule->cpus.count; cpu++) {
        if (!cpu->trace)
            continue;
        times = times_of(schedule, cpu->trace);
        struct scheduled_thread *idle =
            recall_idle(schedule, (uint32_t)(cpu - schedule->cpus.items));
        if (idle && schedule_coverage(folding, cpu->trace) != COVERS_DEPARTURES &&
            !end_as_seen(
                &(struct step){schedule, pairing, idle->stream, MAX(times.end_ns, idle->since_ns)},
                idle))
            return false;
        if (schedule_coverage(folding, cpu->trace) != COVERS_ALL)
            cpu->busy_ns = cpu->idle_ns = 0;
        uint64_t whole_ns = length_within(times, schedule->range);
        cpu->unknown_ns = whole_ns - MIN(cpu->busy_ns + cpu->idle_ns, whole_ns);
    }
    return true;
}

bool schedule_review(const struct schedule *schedule, const struct folding *folding,
                     struct notices *warnings)
{
    const struct trace *partial = NULL;
    for (size_t i = 0; i < schedule->cpus.count; i++)
        if (schedule->cpus.items[i].trace &&
            schedule_coverage(folding, schedule->cpus.items[i].trace) != COVERS_ALL)
            partial = schedule->cpus.items[i].trace;
    if (partial)
        notices_warn_once(warnings,
                          "%s: it has the switches of only some threads, so the time of the others "
                          "is unknown; spur record --scheduler has all",
                          partial->path);
    else if (schedule->mismatch_count)
        notices_warn_once(warnings,
                          "switches are missing in %" PRIu64
                          " place%s, and the time around %s is unknown",
                          schedule->mismatch_count, schedule->mismatch_count == 1 ? "" : "s",
                          schedule->mismatch_count == 1 ? "it" : "them");
    if (schedule->has_switches && !schedule->has_wakeups)
        notices_warn_once(warnings, "the trace has no wake-ups, so a thread counts as blocked "
                                    "until it runs again, even if it was waiting for a CPU");
    return !partial && !schedule->mismatch_count;
}

void schedule_free(struct schedule *schedule)
{
    for (size_t i = 0; i < schedule->threads.count; i++)
        distribution_free(&schedule->threads.items[i].latencies);
    VECTOR_FREE(&schedule->threads);
    VECTOR_FREE(&schedule->cpus);
}
