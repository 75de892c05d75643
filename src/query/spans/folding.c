#include "query/spans/folding.h"

#include <inttypes.h>

#include "model/formless.h"

enum {
    MOST_NUMBERED_CLASSES = 1 << 16
};

struct folded_class {
    struct event_class class;
    const struct event_class *begin;
};

/* What a folded event points to, in its batch. */
struct folded_event {
    uint64_t begin_position;
    struct ledger_entry entry;
};

static bool decode_folded(const struct event *event, struct spur_value *frame, struct arena *arena,
                          struct spur_error *error)
{
    const struct folded_class *class = (const struct folded_class *)event->class;
    const struct folded_event *folded = event->derived;
    struct event begin = *event;
    begin.class = class->begin;
    begin.position = folded->begin_position;
    struct spur_value *duration = &frame[class->class.duration_end - 1], *thread = duration + 1;
    *duration = plain_value(SPUR_KIND_UNSIGNED);
    duration->as.u64 = folded->entry.duration_ns;
    *thread = plain_value(folded->entry.thread < 0 ? SPUR_KIND_NULL : SPUR_KIND_SIGNED);
    thread->as.i64 = folded->entry.thread;
    return !begin.class || begin.class->decode(&begin, frame, arena, error);
}

bool class_is_folded(const struct event_class *class)
{
    return class->decode == decode_folded;
}

static const struct event_class *narrow_folded(const struct event_class *class, const bool *wanted,
                                               struct arena *arena)
{
    struct folded_class *narrowed = arena_copy(arena, class, sizeof *narrowed);
    if (!narrowed)
        return NULL;
    const struct event_class *begin = narrowed->begin;
    if (!memchr(wanted, true, begin->frame_size))
        narrowed->begin = NULL;
    else if (begin->narrow && !(narrowed->begin = begin->narrow(begin, wanted, arena)))
        return NULL;
    return &narrowed->class;
}

static const struct event_class *fold_class(const struct event_class *begin, const char *name,
                                            size_t index, struct arena *arena)
{
    struct folded_class *folded = ARENA_NEW(arena, struct folded_class);
    if (!folded || !name)
        return NULL;
    *folded = (struct folded_class){*begin, begin};
    struct event_class *class = &folded->class;
    class->decode = decode_folded;
    class->narrow = narrow_folded;
    class->index = (uint32_t)index;
    class->name = name;
    class->annotations.phase = PHASE_WHOLE;
    class->duration_end = ++class->frame_size;
    class->thread_end = ++class->frame_size;
    /* What a MODMED event keeps for its own writers has the tag in it. */
    class->annex_end = 0;
    /* A message with nothing filled in would only repeat the name and the tag. */
    class->message_end = begin->annotations.format || strchr(name, '%') ? begin->message_end : 0;
    return class;
}

static const void *compile_class(void *context, const struct event_class *class,
                                 struct arena *arena)
{
    const struct folding *folding = context;
    struct span_class *compiled = ARENA_NEW(arena, struct span_class);
    if (!compiled || !span_role_find(&folding->rules, class, arena, &compiled->role))
        return NULL;
    const struct span_role *role = &compiled->role;
    if (!role->begins && !role->ends && !role->next_thread.type)
        return compiled;
    struct place places[OWNER_PARTS + 2] = {role->number, role->next_thread};
    for (enum owner_part part = 0; part < OWNER_PARTS; part++)
        if (part != OWNER_THREAD_NAME)
            places[2 + part] = compiled->owner[part] = place_of_lane(class, part);
    size_t index =
        class->index == OWN_CLASS_INDEX ? OWN_CLASS_INDEX : folding->first_index + class->index;
    if (role->begins && !role->number.type &&
        !(compiled->folded = fold_class(class, role->name, index, arena)))
        return NULL;
    return (compiled->decoder = class_narrow(class, places, COUNT_OF(places), arena)) ? compiled
                                                                                      : NULL;
}

struct folding *folding_new(struct inputs *inputs, const struct span_rules *rules)
{
    struct folding *folding = calloc(1, sizeof *folding);
    if (!folding)
        return NULL;
    folding->rules = *rules;
    folding->first_index = inputs->class_index_count;
    inputs->class_index_count =
        2 * folding->first_index + (rules->of_calls ? MOST_NUMBERED_CLASSES : 0);
    if (class_cache_init(&folding->classes, folding->first_index, compile_class, folding) &&
        ledger_init(&folding->ledger, inputs->streams.count))
        return folding;
    folding_free(folding);
    return NULL;
}

void folding_free(struct folding *folding)
{
    if (!folding)
        return;
    class_cache_free(&folding->classes);
    table_free(&folding->numbered);
    ledger_free(&folding->ledger);
    free(folding);
}

static const struct event_class *fold_numbered(struct folding *folding,
                                               const struct span_role *role,
                                               const struct event_class *begin, uint64_t number,
                                               struct arena *own_arena)
{
    const uint64_t key[] = {begin->index, number};
    struct table *numbered = &folding->numbered;
    pthread_mutex_lock(&folding->classes.mutex);
    const struct event_class *class = table_get(numbered, key, sizeof key);
    if (!class) {
        bool is_kept = begin->index != OWN_CLASS_INDEX && numbered->count < MOST_NUMBERED_CLASSES;
        struct arena *arena = is_kept ? &numbered->keys : own_arena;
        const char *name = role->family == FAMILY_FUNCTION
                               ? arena_printf(arena, "0x%" PRIX64, number)
                               : arena_printf(arena, "%s %" PRId64, role->name, (int64_t)number);
        class = fold_class(begin, name,
                           is_kept ? 2 * folding->first_index + numbered->count : OWN_CLASS_INDEX,
                           arena);
        if (class && is_kept && !table_put(numbered, key, sizeof key, (void *)class))
            class = NULL;
    }
    pthread_mutex_unlock(&folding->classes.mutex);
    return class;
}

static bool fold_event(struct folding *folding, const struct span_class *class,
                       struct ledger_entry entry, struct event *event, struct decoding *decoding,
                       struct arena *arena)
{
    const struct event_class *folded = class->folded;
    if (!folded) {
        if (!decoding_run_as(decoding, class->decoder, event, NULL))
            return false;
        int64_t number = owner_number(
            place_value(class->role.number, event->packet->context, decoding->values), 0);
        folded = fold_numbered(folding, &class->role, event->class, (uint64_t)number, arena);
    }
    struct folded_event *derived = arena_take(arena, sizeof *derived);
    if (!folded || !derived)
        return false;
    *derived = (struct folded_event){event->position, entry};
    event->class = folded;
    event->derived = derived;
    return true;
}

bool folding_apply(struct folding *folding, struct ledger_cursor *cursor, struct batch *batch)
{
    struct decoding decoding = {0};
    struct event *kept = batch->events;
    bool sound = true;
    for (const struct event *event = kept, *end = event + batch->count; event < end && sound;
         event++) {
        const struct span_class *class =
            event->class ? class_cache_get(&folding->classes, event->class, &batch->arena) : NULL;
        struct ledger_entry entry = {NOT_PAIRED, -1};
        sound = class || !event->class;
        if (class && (class->role.begins || class->role.ends))
            sound = ledger_next(&folding->ledger, cursor, &entry, NULL);
        *kept = *event;
        if (entry.duration_ns != NOT_PAIRED && class->role.begins)
            sound = sound && fold_event(folding, class, entry, kept, &decoding, &batch->arena);
        kept += entry.duration_ns == NOT_PAIRED || class->role.begins;
    }
    batch->count = (uint32_t)(kept - batch->events);
    decoding_free(&decoding);
    return sound;
}
