#include "model/timeline/switch_chain.h"

#include <inttypes.h>

#include "model/derivation.h"
#include "model/timeline/timeline.h"

enum {
    CPU_NUMBERS = 1024 /* that Perfetto takes */
};

struct scheduled_cpu {
    const struct row *row;
    const struct row *unknown;
    uint32_t number;
    bool has_switched;
    struct runner running;
    uint64_t known_until_ns;
};

static bool find_thread(struct track_finder *finder, const struct event *event, struct place place,
                        const struct spur_value *frame, const struct track **track)
{
    struct owner owner = {event->packet->stream, number_told(place, event->packet, frame),
                          NO_NUMBER_TOLD, 0};
    struct track *first = owner.thread == NO_NUMBER_TOLD ? NULL : tracks_find(finder, &owner);
    *track = first ? track_at(first, event->time_ns) : NULL;
    return first || owner.thread == NO_NUMBER_TOLD;
}

static int32_t small_number(const struct event *event, struct place place,
                            const struct spur_value *frame)
{
    return (int32_t)owner_number(place_value(place, event->packet->context, frame), 0);
}

bool scheduling_of(struct track_finder *finder, const struct meaning *meaning,
                   struct place cpu_place, const struct event *event,
                   const struct spur_value *frame, struct scheduling *scheduling)
{
    const struct place *parts = meaning->parts;
    const struct derivation *derivation = event_derivation(event);
    bool is_held = derivation && derivation->fate == FATE_HELD;
    *scheduling = (struct scheduling){
        tracks_find_cpu(finder, event->packet->stream,
                        number_told(cpu_place, event->packet, frame)),
        .held_ns = is_held ? derivation->duration_ns : 0,
        .before_priority = small_number(event, parts[PART_OTHER_PRIORITY], frame),
        .next_priority = small_number(event, parts[PART_PRIORITY], frame),
        .target_cpu = small_number(event, parts[PART_CPU], frame),
        .leaving = leaving_of(number_told(parts[PART_OTHER_STATE], event->packet, frame)),
        .is_wakeup = meaning->kind == MEANS_WAKEUP,
        .is_held = is_held,
        .has_idle_threads = meaning->kind == MEANS_SWITCH};
    return scheduling->cpu &&
           find_thread(finder, event, parts[PART_OTHER_THREAD], frame, &scheduling->before) &&
           find_thread(finder, event, parts[PART_THREAD], frame,
                       meaning->kind == MEANS_SWITCH_OUT ? &scheduling->before : &scheduling->next);
}

static bool choose_number(struct switch_chain *chain, const struct track *track, uint32_t *number)
{
    bool fits = track->kind == TRACK_CPU && track->number >= 0 && track->number < CPU_NUMBERS;
    *number = fits ? (uint32_t)track->number : 0;
    while (table_find_pair(&chain->taken_numbers, *number, 0))
        *number = chain->next_spare_number++;
    return table_slot_pair(&chain->taken_numbers, *number, 0);
}

static struct scheduled_cpu *find_cpu(struct timeline *timeline, const struct track *track)
{
    struct switch_chain *chain = &timeline->chain;
    void **known = table_find_pair(&chain->by_track, track->index, 0);
    if (known)
        return *known;
    struct scheduled_cpu *cpu = ARENA_NEW(&timeline->arena, struct scheduled_cpu);
    if (!cpu || !choose_number(chain, track, &cpu->number))
        return NULL;
    cpu->row = rows_find_extra(&timeline->rows, CPU_PROCESS_NAME, ROW_CPU, track,
                               arena_printf(&timeline->arena, "CPU %" PRIu32, cpu->number));
    cpu->unknown = !timeline->style->put_wakeup ? cpu->row
                                                : rows_find_extra(&timeline->rows, CPU_PROCESS_NAME,
                                                                  ROW_THREAD, track, "unknown");
    cpu->running.row = cpu->unknown;
    void **place = table_slot_pair(&chain->by_track, track->index, 0);
    return place && cpu->row && cpu->unknown && VECTOR_PUSH(&chain->cpus, cpu) ? *place = cpu
                                                                               : NULL;
}

static void put_switch(struct timeline *timeline, struct scheduled_cpu *cpu,
                       struct cpu_switch change)
{
    change.cpu = cpu->row;
    change.cpu_number = cpu->number;
    change.before = cpu->running;
    timeline->style->put_switch(timeline->out, &change);
    cpu->has_switched = true;
    cpu->running = change.next;
    cpu->known_until_ns = change.time_ns + change.held_ns;
}

/* For a stay whose closing switch was not selected. */
static void end_stay(struct timeline *timeline, struct scheduled_cpu *cpu)
{
    if (cpu->running.row != cpu->unknown)
        put_switch(timeline, cpu,
                   (struct cpu_switch){.time_ns = cpu->known_until_ns, .next.row = cpu->unknown});
}

/* Sets *row to NULL for an idle thread. */
static bool find_runner(struct timeline *timeline, const struct scheduling *scheduling,
                        const struct track *track, struct row **row)
{
    bool is_idle = !track || (scheduling->has_idle_threads && track->number == 0);
    *row = is_idle ? NULL : rows_find(&timeline->rows, track, NULL, 0);
    return is_idle || *row;
}

bool switch_chain_take(struct timeline *timeline, const struct scheduling *scheduling,
                       const struct row *own, uint64_t time_ns)
{
    if (scheduling->is_wakeup && !timeline->style->put_wakeup)
        return true;
    struct scheduled_cpu *cpu = find_cpu(timeline, scheduling->cpu);
    struct row *before, *next;
    if (!cpu || !find_runner(timeline, scheduling, scheduling->before, &before) ||
        !find_runner(timeline, scheduling, scheduling->next, &next))
        return false;
    if (scheduling->is_wakeup) {
        struct runner waker = {own->track->kind != TRACK_THREAD ? cpu->unknown
                               : own->track->number             ? own
                                                                : NULL,
                               0};
        /* Linux tells of one wake-up twice. */
        if (next && !next->is_woken)
            timeline->style->put_wakeup(
                timeline->out, &(struct wakeup){cpu->number, time_ns, waker,
                                                (struct runner){next, scheduling->next_priority},
                                                scheduling->target_cpu});
        if (next)
            next->is_woken = true;
        return true;
    }
    if (cpu->known_until_ns < time_ns)
        end_stay(timeline, cpu);
    /* The thread that leaves did run, if for an unknown time, and only so can it get its state. */
    if (scheduling->before && cpu->running.row != before) {
        struct runner leaver = {before, scheduling->before_priority};
        if (cpu->has_switched)
            put_switch(timeline, cpu, (struct cpu_switch){.time_ns = time_ns, .next = leaver});
        cpu->running = leaver;
    }
    if (before)
        before->is_woken = false;
    if (next)
        next->is_woken = false;
    struct cpu_switch change = {.time_ns = time_ns,
                                .next = {cpu->unknown, 0},
                                .leaving = scheduling->leaving,
                                .is_held = scheduling->is_held,
                                .held_ns = MIN(scheduling->held_ns, INT64_MAX - 1 - time_ns)};
    if (scheduling->is_held)
        change.next = (struct runner){next, scheduling->next_priority};
    if (cpu->running.row != cpu->unknown || change.is_held)
        put_switch(timeline, cpu, change);
    return true;
}

void switch_chain_finish(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->chain.cpus.count; i++)
        end_stay(timeline, timeline->chain.cpus.items[i]);
}

void switch_chain_free(struct switch_chain *chain)
{
    table_free(&chain->by_track);
    table_free(&chain->taken_numbers);
    VECTOR_FREE(&chain->cpus);
}
