#include "query/spans/threads.h"

#include "query/schedule/schedule.h"
#include "query/spans/pairing_steps.h"

struct cpu_state {
    struct track *running; /* or NULL */
    bool has_switched;
    bool has_entry;
    bool is_awaited;
    size_t stream; /* in which it did, and the gaps there had been */
    uint64_t gap_count;
    int64_t since_ns;
    uint64_t entry;
    uint32_t entry_track;
};

static struct cpu_state *find_cpu(struct pairing *pairing, uint32_t track)
{
    while (pairing->cpus.count <= track)
        if (!VECTOR_PUSH(&pairing->cpus, (struct cpu_state){0}))
            return NULL;
    struct cpu_state *cpu = &pairing->cpus.items[track];
    if (cpu->running && cpu->gap_count != pairing->streams[cpu->stream].gap_count)
        cpu->running = NULL;
    return cpu;
}

struct track *threads_find_running(struct pairing *pairing, const struct span_record *record)
{
    struct track *track = threads_track_at(pairing, record->track, record->time_ns);
    const struct cpu_state *cpu = find_cpu(pairing, record->track);
    pairing->needs_earlier |= cpu && !cpu->has_switched && record->is_visible &&
                              (record->is_in_range || pairing->awaited_count);
    return !cpu ? NULL : cpu->running ? cpu->running : track;
}

static bool survey_switch(struct pairing *pairing, size_t stream, const struct cpu_state *cpu,
                          struct track *before, struct track *next)
{
    struct table *surveys = &pairing->request->folding->surveys;
    const struct trace *trace = pairing->streams[stream].stream->trace;
    void **slot = table_find_pair(surveys, (uintptr_t)trace, 0);
    slot = slot ? slot : table_slot_pair(surveys, (uintptr_t)trace, 0);
    if (!slot || (!*slot && !(*slot = ARENA_NEW(&surveys->keys, struct coverage_survey))))
        return fail_memory(pairing->error);
    struct coverage_survey *survey = *slot;
    survey->mismatch_count += cpu->running && cpu->running != before;
    coverage_take_switch(survey, trace, before->number, &before->coverage, next->number,
                         &next->coverage);
    return true;
}

bool threads_take_switch(struct pairing *pairing, size_t stream, const struct span_record *record)
{
    struct cpu_state *cpu = find_cpu(pairing, record->track);
    if (!cpu)
        return fail_memory(pairing->error);
    struct track *before =
        threads_track_at(pairing, (uint32_t)(record->scope >> 32), record->time_ns);
    struct track *next = threads_track_at(pairing, (uint32_t)record->scope, record->time_ns);
    struct schedule *schedule = pairing->request->schedule;
    if (before && next &&
        (schedule || (pairing->index && pairing->request->folding->classes.rules.tells_fates)) &&
        !survey_switch(pairing, stream, cpu, before, next))
        return false;
    if (schedule && !schedule_take_switch(schedule, pairing, stream, record, before, next))
        return false;
    /* Switches that were not recorded lie between, unless this one ends what the last began. */
    bool is_held = cpu->running && (!before || before == cpu->running);
    if (pairing->index && cpu->has_entry && is_held &&
        !span_index_amend(pairing->index, cpu->stream, cpu->entry,
                          (struct index_entry){(uint64_t)MAX(record->time_ns, cpu->since_ns) -
                                                   (uint64_t)cpu->since_ns,
                                               cpu->entry_track, cpu->running->index, FATE_HELD, 0,
                                               0},
                          pairing->error))
        return false;
    if (cpu->is_awaited) {
        pairing->awaited_count--;
        pairing->awaited_until_ns = MAX(pairing->awaited_until_ns, record->time_ns);
    }
    const struct paired_stream *source = &pairing->streams[stream];
    bool has_entry =
        record->of_switch.has_entry && pairing->request->folding->classes.rules.tells_fates;
    const struct track *own = before ? before : next;
    *cpu = (struct cpu_state){next,
                              true,
                              has_entry,
                              has_entry && next && record->is_in_range,
                              stream,
                              source->gap_count,
                              record->time_ns,
                              source->entry,
                              own ? own->index : 0};
    pairing->awaited_count += cpu->is_awaited;
    pairing->has_switched = true;
    return true;
}

bool threads_take_event(struct pairing *pairing, size_t stream, const struct span_record *record)
{
    uint32_t before = (uint32_t)(record->scope >> 32), next = (uint32_t)record->scope;
    const struct track *track =
        before || next ? threads_track_at(pairing, before ? before : next, record->time_ns)
                       : threads_find(pairing, record);
    const struct track *next_track = threads_track_at(pairing, next, record->time_ns);
    return track ? span_index_add(
                       pairing->index, stream,
                       (struct index_entry){.track = track->index,
                                            .end_track = next_track ? next_track->index : 0},
                       &pairing->streams[stream].entry, pairing->error)
                 : fail_memory(pairing->error);
}

static void settle_process(struct track *thread, struct track *process)
{
    thread->process = process;
    thread->is_process_sure = true;
}

bool threads_take_claim(struct pairing *pairing, const struct span_record *record)
{
    struct track *thread = threads_track_at(pairing, record->track, record->time_ns);
    while (pairing->partners.count <= MAX(record->track, thread->index))
        if (!VECTOR_PUSH(&pairing->partners, ((struct partner){0, INT64_MIN})))
            return fail_memory(pairing->error);
    struct partner *own = &pairing->partners.items[record->track],
                   *latest = &pairing->partners.items[thread->index];
    /* A new thread may start with the exit of a call, but with no other end. */
    bool is_rival =
        own->track == thread->index || record->time_ns < latest->until_ns ||
        (record->kind == RECORD_END && match_family(record->match) != FAMILY_SYSTEM_CALL);
    struct track_table *tracks = &pairing->request->folding->tracks;
    const struct track *stand_in = tracks_get(tracks, record->track);
    if (!latest->track)
        settle_process(thread, stand_in->process);
    else if (is_rival && latest->track != record->track)
        tracks_refute_claim(tracks, stand_in);
    latest->track = record->track;
    own->track = thread->index;
    if (record->kind == RECORD_WHOLE)
        latest->until_ns =
            MAX(latest->until_ns, end_of(&(struct span){.begin_ns = record->time_ns,
                                                        .duration_ns = record->duration_ns}));
    return true;
}

bool threads_take_news(struct pairing *pairing, const struct span_record *record)
{
    struct track_table *tracks = &pairing->request->folding->tracks;
    struct track *first = tracks_get(tracks, record->track);
    if (record->kind == RECORD_FORK) {
        struct track *child = tracks_renew(tracks, first, record->time_ns);
        if (child)
            child->coverage.is_followed = true;
        if (!child)
            return fail_memory(pairing->error);
        return !pairing->request->schedule ||
               schedule_take_fork(pairing->request->schedule, pairing, record, child);
    }
    struct track *track = track_at(first, record->time_ns);
    if (record->kind == RECORD_PROCESS) {
        settle_process(track, tracks_get(tracks, (uint32_t)record->scope));
        return true;
    }
    return track_name_at(track, record->time_ns) == record->text ||
           tracks_name(tracks, track, record->time_ns, record->text) || fail_memory(pairing->error);
}
