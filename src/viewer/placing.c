#include "viewer/placing.h"

#include <inttypes.h>
#include <stdio.h>

#include "model/tasks.h"

struct placed_class {
    int32_t name;
    struct standing_places places;
    const struct event_class *decoder; /* NULL if nothing needs decoding */
};

static const void *compile_class(void *context, const struct event_class *class,
                                 struct arena *arena)
{
    struct placing *placing = context;
    struct placed_class *compiled = ARENA_NEW(arena, struct placed_class);
    if (!compiled || (compiled->name = roster_name(placing->roster, class->name ? class->name : "",
                                                   LONGEST_NAME)) == NO_NUMBER)
        return NULL;
    compiled->places = standing_places_of(class);
    const struct place *parts = compiled->places.owner.parts;
    const struct place wanted[] = {compiled->places.duration, parts[OWNER_SUBSTREAM],
                                   parts[OWNER_THREAD], parts[OWNER_PROCESS],
                                   parts[OWNER_NAMESPACE]};
    /* A derived event comes with its track. */
    size_t count = class->is_derived ? 2 : COUNT_OF(wanted);
    bool needs_frame = false;
    for (size_t i = 0; i < count; i++)
        needs_frame |= wanted[i].type && !wanted[i].in_packet;
    return !needs_frame || (compiled->decoder = class_narrow(class, wanted, count, arena))
               ? compiled
               : NULL;
}

bool placing_init(struct placing *placing, const struct inputs *inputs, struct track_table *tracks,
                  struct roster *roster)
{
    *placing = (struct placing){.inputs = inputs, .tracks = tracks, .roster = roster};
    return class_cache_init(&placing->classes, inputs->class_index_count, compile_class, placing);
}

static void put_text(struct buffer *label, const struct spur_value *text)
{
    buffer_append(label, text->as.text, MIN(text->count, (uint32_t)LONGEST_THREAD_NAME));
}

/* The event is one of the thread's, or NULL. */
static void put_thread_label(struct buffer *label, const struct track *thread,
                             const struct event *event)
{
    struct decoding decoding = {0};
    const struct spur_value *told_name = NULL, *id = NULL;
    if (event && decoding_run_as(&decoding, event->class, event, NULL)) {
        struct standing_places places = standing_places_of(event->class);
        told_name = thread_name_told(&places, event, decoding.values);
        id = place_value(places.owner.parts[OWNER_THREAD], event->packet->context, decoding.values);
    }
    const char *name = track_name_at(thread, INT64_MAX);
    if (told_name && !name)
        put_text(label, told_name);
    else
        buffer_printf(label, "%.*s", LONGEST_THREAD_NAME, name ? name : "thread");
    buffer_puts(label, " ");
    if (id && id->kind == SPUR_KIND_STRING)
        put_text(label, id);
    else
        buffer_printf(label, "%" PRId64, thread->number);
    decoding_free(&decoding);
}

/* Leaves out the directories that all names have at their start or end, such as "ust/uid/0". */
static void put_trace_label(struct buffer *label, const trace_list *traces, const char *name)
{
    size_t size = strlen(name), head = size, tail = size;
    for (size_t i = 0; i < traces->count; i++) {
        const char *other = traces->items[i]->name;
        size_t other_size = strlen(other), same = 0;
        while (same < head && name[same] == other[same])
            same++;
        head = same;
        for (same = 0;
             same < MIN(tail, other_size) && name[size - 1 - same] == other[other_size - 1 - same];)
            same++;
        tail = same;
    }
    while (head && name[head - 1] != '/')
        head--;
    while (tail && (name[size - tail] != '/' || size - tail <= head))
        tail--;
    buffer_printf(label, " (%.*s)", (int)(size - tail - head), name + head);
}

static COLD int32_t find_row(struct placing *placing, const struct track *track, int64_t slot,
                             const struct event *event)
{
    const trace_list *traces = &placing->inputs->traces;
    bool is_process = track->kind == TRACK_PROCESS;
    struct row_key key = {is_process || track->kind == TRACK_THREAD ? ROW_THREAD : ROW_STREAM,
                          .subject = track->fingerprint, .slot = slot,
                          .process = is_process ? track->number : track->process->number,
                          .thread = is_process ? INT64_MAX : track->number};
    while (strcmp(traces->items[key.trace]->name, track->trace_name) != 0)
        key.trace++;
    struct buffer label = {0};
    if (track->kind == TRACK_THREAD)
        put_thread_label(&label, track, event);
    else if (track->kind == TRACK_STREAM)
        buffer_puts(&label, track->stream_name);
    else if (track->number != NO_NUMBER_TOLD)
        buffer_printf(&label, "%s %" PRId64, is_process ? "process" : "CPU", track->number);
    if (slot)
        buffer_printf(&label, "%stasks %" PRId64, label.size ? ", " : "", slot);
    if (traces->count > 1)
        put_trace_label(&label, traces, track->trace_name);
    buffer_append(&label, "", 1);
    int32_t row = label.failed ? NO_NUMBER : roster_row(placing->roster, &key, label.data);
    buffer_free(&label);
    return row;
}

int32_t placing_find_tasks(struct placing *placing, const struct track *home, uint32_t slot)
{
    return find_row(placing, home, (int64_t)slot + 1, NULL);
}

static ALWAYS_INLINE int32_t row_of(struct placing *placing, struct placer *placer,
                                    const struct track *track, const struct event *event)
{
    while (UNLIKELY(placer->rows.count <= track->index))
        if (!VECTOR_PUSH(&placer->rows, NO_NUMBER))
            return NO_NUMBER;
    int32_t *row = &placer->rows.items[track->index];
    return LIKELY(*row != NO_NUMBER) ? *row : (*row = find_row(placing, track, 0, event));
}

bool placing_place(struct placing *placing, struct placer *placer, const struct event *event,
                   struct placed *placed)
{
    static const struct standing_places nowhere;
    struct probing *probing = &placer->probing;
    if (UNLIKELY(event->class->index == OWN_CLASS_INDEX))
        arena_reset(&probing->own_arena);
    const struct placed_class *class =
        class_cache_get(&placing->classes, event->class, &probing->own_arena);
    if (UNLIKELY(!class))
        return false;
    bool is_decoded =
        !class->decoder || decoding_run_as(&probing->decoding, class->decoder, event, NULL);
    struct standing standing;
    placer->finder.table = placing->tracks;
    if (!standing_of(&placer->finder, is_decoded ? &class->places : &nowhere, event,
                     probing->decoding.values, &standing))
        return false;
    *placed = (struct placed){class->name,
                              class->name,
                              row_of(placing, placer, standing.track, event),
                              NO_NUMBER,
                              standing.state,
                              standing.duration_ns,
                              standing.task,
                              standing.task && standing.nests
                                  ? task_home(standing.track, event->packet->stream->trace)
                                  : NULL};
    if (standing.end_track &&
        (placed->end_row = row_of(placing, placer, standing.end_track, NULL)) == NO_NUMBER)
        return false;
    if (UNLIKELY(standing.state == SPAN_OPEN))
        placed->span_name = roster_name(placing->roster, standing.name, LONGEST_NAME);
    return placed->row != NO_NUMBER && placed->span_name != NO_NUMBER;
}

void placer_free(struct placer *placer)
{
    probing_free(&placer->probing);
    track_finder_free(&placer->finder);
    VECTOR_FREE(&placer->rows);
}
