#include "query/spans/folding.h"

#include <inttypes.h>

#include "query/spans/pass.h"

void span_memory_free(struct span_memory *memory)
{
    span_names_free(&memory->names);
    track_table_free(&memory->tracks);
}

struct folding *folding_new_with(struct inputs *inputs, const struct span_rules *rules,
                                 struct span_memory *memory)
{
    struct folding *folding = calloc(1, sizeof *folding);
    if (folding && (folding->memory = memory)) {
        folding->names = memory->names;
        folding->tracks = memory->tracks;
    }
    if (folding && span_classes_init(&folding->classes, inputs, rules, &folding->names))
        return folding;
    folding_free(folding);
    return NULL;
}

void folding_free(struct folding *folding)
{
    if (!folding)
        return;
    span_classes_free(&folding->classes);
    if (folding->memory) {
        folding->memory->names = folding->names;
        folding->memory->tracks = folding->tracks;
    } else {
        span_names_free(&folding->names);
        track_table_free(&folding->tracks);
    }
    arena_free(&folding->end_store.arena);
    span_index_free(&folding->index);
    table_free(&folding->surveys);
    free(folding);
}

bool folding_pair(struct folding *folding, const struct selection *selection, unsigned threads,
                  struct span_sink *open_spans, struct notices *warnings, struct spur_error *error)
{
    struct pass_request request = {.selection = selection,
                                   .folding = folding,
                                   .threads = threads,
                                   .kind = PASS_INDEX,
                                   .warnings = warnings,
                                   .sink = open_spans};
    struct pass_result result = {0};
    folding->reached_ns = folding->is_paired ? folding->reached_ns : SPUR_NO_TIME;
    if (!folding->is_paired && span_classes_need_pass(&folding->classes, selection->inputs)) {
        selection_expect_pass(selection);
        if (!pass_run(&request, &result, error))
            return false;
        folding->counts = result.counts;
        folding->reached_ns = result.reached_ns;
    }
    folding->is_paired = true;
    return true;
}

void folding_warn_of_doubt(const struct folding *folding, struct notices *warnings)
{
    if (folding->counts.doubtful)
        notices_warn(warnings,
                     "left out %" PRIu64 " of the spans, since events were lost during them and "
                     "their ends may be those of others",
                     folding->counts.doubtful);
    if (folding->tracks.void_number)
        notices_warn(warnings,
                     "two processes have a thread %" PRId64
                     " at one time, as in containers, so the kernel's events are not matched with "
                     "either; record the context pid_ns",
                     folding->tracks.void_number);
}

bool folding_begin_part(struct folding *folding, struct folder *folder, size_t stream, size_t part)
{
    return span_index_seek(&folding->index, &folder->cursor, stream, part);
}

void folder_free(struct folder *folder)
{
    index_cursor_free(&folder->cursor);
    decoding_free(&folder->decoding);
    if (folder->finder)
        track_finder_free(folder->finder);
    free(folder->finder);
    VECTOR_FREE(&folder->events);
    *folder = (struct folder){0};
}

/* One event on its way. */
struct fold {
    struct folding *folding;
    struct folder *folder;
    struct arena *arena;
    const struct span_class *class;
    const struct event *event;
};

static struct track *track_of(const struct folding *folding, uint32_t index)
{
    return index ? tracks_get(&folding->tracks, index) : NULL;
}

static ALWAYS_INLINE bool put_derived(const struct fold *fold, const struct event_class *class,
                                      const struct derivation *derivation)
{
    struct derivation *copy = arena_take(fold->arena, sizeof *copy);
    if (!class || !copy)
        return false;
    *copy = *derivation;
    copy->position = fold->event->position;
    return VECTOR_PUSH(&fold->folder->events,
                       (struct event){fold->event->time_ns, fold->event->ticks, class,
                                      fold->event->packet, .derived = copy});
}

static const struct numbered_span *number_span(const struct fold *fold,
                                               const struct class_role *role)
{
    struct decoding *decoding = &fold->folder->decoding;
    if (!decoding_run_as(decoding, fold->class->decoder, fold->event, NULL))
        return NULL;
    return span_classes_number(&fold->folding->classes, fold->event->class, role,
                               class_role_number(fold->class, role, fold->event, decoding->values),
                               fold->arena);
}

static const struct event_class *folded_class(const struct fold *fold,
                                              const struct class_role *role)
{
    const struct numbered_span *span = role->is_numbered ? number_span(fold, role) : NULL;
    return span ? span->folded : role->folded;
}

/* Details come latest first, and so the longer of two spans with one begin does. */
static bool put_spans(const struct fold *fold, const struct class_role *role,
                      struct index_entry entry)
{
    struct folding *folding = fold->folding;
    const struct event_class *class = folded_class(fold, role);
    struct derivation span = {.duration_ns = entry.value,
                              .track = track_of(folding, entry.track),
                              .end_track = track_of(folding, entry.end_track),
                              .fate = FATE_PAIRED,
                              .nests = entry.nests};
    if (LIKELY(!entry.has_details))
        return put_derived(fold, class, &span);
    for (uint64_t place = entry.value; place;) {
        struct span_details *details = span_index_details(&folding->index, place, fold->arena);
        if (!details)
            return false;
        span.duration_ns = details->duration_ns;
        span.end_track = track_of(folding, details->end_track);
        span.end_values =
            details->size_bytes
                ? end_values_unpack(details + 1, folding->classes.rules.end_field_count)
                : NULL;
        if (!put_derived(fold, class, &span))
            return false;
        place = details->earlier;
    }
    return true;
}

static struct track *find_own_track(const struct fold *fold)
{
    struct folder *folder = fold->folder;
    if (!folder->finder && (folder->finder = calloc(1, sizeof *folder->finder)))
        folder->finder->table = &fold->folding->tracks;
    if (!folder->finder ||
        !decoding_run_as(&folder->decoding, fold->class->decoder, fold->event, NULL))
        return NULL;
    struct owner owner =
        owner_of(&fold->class->owner, fold->event->packet, folder->decoding.values);
    struct track *track = tracks_find(folder->finder, &owner);
    return track ? track_at(track, fold->event->time_ns) : NULL;
}

/* Whether a stay of the thread that looks whole can be trusted to be. */
static bool is_covered(const struct fold *fold, const struct track *thread)
{
    void **survey =
        table_find_pair(&fold->folding->surveys, (uintptr_t)fold->event->class->trace, 0);
    return thread && (!survey || coverage_includes(coverage_judge(*survey), thread->coverage));
}

static bool put_unpaired(const struct fold *fold, const struct class_role *role,
                         struct index_entry entry)
{
    bool is_end = role->role.side == SIDE_END;
    const struct event_class *named = is_end ? fold->event->class : folded_class(fold, role);
    const char *name = is_end && role->role.name ? role->role.name : named ? named->name : NULL;
    return named && put_derived(fold, fold->class->unpaired,
                                &(struct derivation){.doubt = entry.value,
                                                     .track = track_of(fold->folding, entry.track),
                                                     .span_name = name ? name : "",
                                                     .fate = entry.fate,
                                                     .is_end = is_end});
}

static bool fold_event(const struct fold *fold)
{
    struct folding *folding = fold->folding;
    struct folder *folder = fold->folder;
    const struct span_class *class = fold->class;
    struct index_entry entry = {0};
    if (class->has_own_entry && !span_index_next(&folding->index, &folder->cursor, &entry))
        return false;
    struct derivation alone = {.duration_ns = entry.value,
                               /* A switch that names its own thread stays with that. */
                               .track = class->is_inferred ? track_of(folding, entry.track) : NULL,
                               .end_track = track_of(folding, entry.end_track),
                               .fate = entry.fate};
    if (alone.fate == FATE_HELD && !is_covered(fold, alone.end_track))
        alone.fate = FATE_NONE;
    /* A switch that --pair has made a record still has its own story to tell. */
    bool is_used = false;
    bool stays = alone.fate == FATE_HELD;
    for (const struct class_role *role = class->roles; role < class->roles + class->role_count;
         role++) {
        if (!span_index_next(&folding->index, &folder->cursor, &entry))
            return false;
        if (UNLIKELY(folder->keeps_records))
            entry.fate = FATE_NONE;
        if (LIKELY(entry.fate == FATE_PAIRED)) {
            is_used = true;
            if (role->role.side == SIDE_BEGIN && !put_spans(fold, role, entry))
                return false;
            continue;
        }
        /* A record that the pass has not seen has no track. */
        if (class->unpaired && entry.track) {
            is_used = true;
            if (!put_unpaired(fold, role, entry))
                return false;
            continue;
        }
        stays |= role->role.side == SIDE_BEGIN;
        alone.track = alone.track ? alone.track : track_of(folding, entry.track);
        if (alone.fate != FATE_HELD && entry.fate != FATE_NONE) {
            const struct event_class *span =
                class->annotated && entry.fate == FATE_OPEN ? folded_class(fold, role) : NULL;
            alone.fate = entry.fate;
            alone.nests = entry.nests;
            alone.span_name = span ? span->name : NULL;
        }
    }
    if (is_used && !stays)
        return true;
    if (!class->annotated)
        return VECTOR_PUSH(&folder->events, *fold->event);
    return (alone.track || (alone.track = find_own_track(fold))) &&
           put_derived(fold, class->annotated, &alone);
}

bool folding_apply(struct folding *folding, struct folder *folder, struct batch *batch)
{
    struct fold fold = {.folding = folding, .folder = folder, .arena = &batch->arena};
    folder->events.count = 0;
    for (const struct event *event = batch->events, *end = event + batch->count; event < end;
         event++) {
        fold.event = event;
        fold.class =
            event->class ? span_class_of(&folding->classes, event->class, fold.arena) : NULL;
        if (event->class && !fold.class)
            return false;
        bool is_derived = fold.class && (fold.class->role_count || fold.class->has_own_entry ||
                                         (fold.class->annotated && !folder->spares_threads));
        if (is_derived ? !fold_event(&fold) : !VECTOR_PUSH(&folder->events, *event))
            return false;
    }
    return batch_replace_events(batch, folder->events.items, folder->events.count);
}

bool folding_fold_event(struct folding *folding, struct folder *folder, struct event *event,
                        uint32_t name, struct derivation derivation, struct arena *arena)
{
    struct fold fold = {folding, folder, arena,
                        span_class_of(&folding->classes, event->class, arena), event};
    folder->events.count = 0;
    for (size_t i = 0; fold.class && i < fold.class->role_count; i++) {
        const struct class_role *role = &fold.class->roles[i];
        if (role->role.side != SIDE_BEGIN || (role->name != name && !role->is_numbered))
            continue;
        if (!put_derived(&fold, folded_class(&fold, role), &derivation))
            return false;
        *event = folder->events.items[0];
        break;
    }
    return fold.class;
}
