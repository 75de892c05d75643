#include "viewer/placing.h"

#include "viewer/naming.h"

static uint8_t find_words(const struct event_class *class, struct placed_class *compiled)
{
    const struct place *parts = compiled->places.owner.parts;
    struct place thread = parts[OWNER_THREAD], process = parts[OWNER_PROCESS];
    bool is_plain = !class->is_derived &&
                    (!parts[OWNER_NAMESPACE].type || parts[OWNER_NAMESPACE].in_packet) &&
                    (thread.in_packet || word_place_find(class, thread, &compiled->thread)) &&
                    (process.in_packet || word_place_find(class, process, &compiled->process));
    if (is_plain)
        return 1 + (compiled->thread.mask != 0) + 2 * (compiled->process.mask != 0);
    compiled->thread = compiled->process = (struct word_place){0};
    return 0;
}

/* Spur's own traces may have both kinds. Its recorder lists the threads on the kernel's behalf. */
static bool is_of_kernel(const struct event_class *class)
{
    return (class->trace && environment_is_of_kernel(&class->trace->environment)) ||
           place_of_name(class, IN_CONTEXT, MODE_CONTEXT, 0).type ||
           (class->name && strcmp(class->name, "process_tree") == 0);
}

static const void *compile_class(void *context, const struct event_class *class,
                                 struct arena *arena)
{
    struct placing *placing = context;
    struct placed_class *compiled = ARENA_NEW(arena, struct placed_class);
    if (!compiled || (compiled->name = roster_name(placing->roster, class->name ? class->name : "",
                                                   LONGEST_NAME)) == NO_NUMBER)
        return NULL;
    compiled->places = standing_places_of(class);
    compiled->is_of_kernel = is_of_kernel(class);
    compiled->form = find_words(class, compiled);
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

static COLD int32_t add_row(struct placing *placing, const struct track *track, uint32_t slot,
                            const struct event *event)
{
    struct row_facts facts;
    return row_facts_of(&placing->inputs->traces, track, slot, event, &facts)
               ? roster_row(placing->roster, &facts)
               : NO_NUMBER;
}

int32_t placing_find_tasks(struct placing *placing, const struct track *home, uint32_t slot)
{
    return add_row(placing, home, slot + 1, NULL);
}

static ALWAYS_INLINE int32_t row_of(struct placing *placing, struct placer *placer,
                                    const struct track *track, const struct event *event)
{
    while (UNLIKELY(placer->rows.count <= track->index))
        if (!VECTOR_PUSH(&placer->rows, NO_NUMBER))
            return NO_NUMBER;
    int32_t *row = &placer->rows.items[track->index];
    return LIKELY(*row != NO_NUMBER) ? *row : (*row = add_row(placing, track, 0, event));
}

int32_t placing_find_row(struct placing *placing, struct placer *placer, const struct track *track)
{
    return row_of(placing, placer, track, NULL);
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
    *placed = (struct placed){class->name, row_of(placing, placer, standing.track, event),
                              standing.state, standing.duration_ns, class->is_of_kernel};
    return placed->row != NO_NUMBER;
}

bool placing_refresh(struct placing *placing)
{
    for (uint32_t index = 1; index <= placing->tracks->count; index++) {
        const struct track *track = tracks_get(placing->tracks, index);
        if (track->kind == TRACK_THREAD &&
            roster_find(placing->roster, row_key_of(track, 0)) != NO_NUMBER &&
            add_row(placing, track, 0, NULL) == NO_NUMBER)
            return false;
    }
    return true;
}

void placer_free(struct placer *placer)
{
    probing_free(&placer->probing);
    track_finder_free(&placer->finder);
    VECTOR_FREE(&placer->rows);
}
