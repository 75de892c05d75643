#include "query/spans/derived.h"

#include "model/formless.h"

static const char *const pairing_contexts[] = {SPAN_ID_CONTEXT, SPAN_DOUBT_CONTEXT,
                                               SPAN_BY_NAME_CONTEXT};

struct derived_class {
    struct event_class class;
    const struct event_class *source; /* NULL if none of its values is wanted */
    const uint8_t *end_slots;
    bool is_folded;
    /* The source's values that it leaves out. Each is a place in what the earlier ones leave. */
    uint32_t hidden[COUNT_OF(pairing_contexts)];
    uint32_t hidden_count;
    uint32_t member_count; /* of the source's frame */
};

static struct spur_value text_or_null(const char *text)
{
    struct spur_value value = plain_value(text ? SPUR_KIND_STRING : SPUR_KIND_NULL);
    value.count = text ? (uint32_t)strlen(text) : 0;
    value.as.text = text;
    return value;
}

static void put_unpaired(const struct derivation *derivation, struct spur_value *parts)
{
    parts[UNPAIRED_NAME] = text_or_null(derivation->span_name);
    parts[UNPAIRED_PHASE] = plain_value(SPUR_KIND_UNSIGNED);
    parts[UNPAIRED_PHASE].as.u64 = derivation->is_end ? PHASE_END : PHASE_BEGIN;
    parts[UNPAIRED_DOUBT] =
        plain_value(derivation->fate == FATE_DOUBTFUL ? SPUR_KIND_UNSIGNED : SPUR_KIND_NULL);
    parts[UNPAIRED_DOUBT].as.u64 = derivation->doubt;
}

static void put_thread(const struct event *event, struct spur_value *frame)
{
    const struct event_class *class = event->class;
    const struct track *track = event_derivation(event)->track;
    bool is_thread = track && track->kind == TRACK_THREAD;
    const char *name = is_thread ? track_name_at(track, event->time_ns) : NULL;
    struct spur_value *thread = &frame[class->thread_end - 1];
    *thread = plain_value(is_thread ? SPUR_KIND_SIGNED : SPUR_KIND_NULL);
    thread->as.i64 = is_thread ? track->number : 0;
    frame[class->thread_name_end - 1] = text_or_null(name);
}

static bool decode_derived(const struct event *event, struct spur_value *frame, struct arena *arena,
                           struct spur_error *error)
{
    const struct derived_class *class = (const struct derived_class *)event->class;
    const struct derivation *derivation = event->derived;
    if (class->is_folded) {
        struct spur_value *duration = &frame[class->class.duration_end - 1];
        *duration = plain_value(SPUR_KIND_UNSIGNED);
        duration->as.u64 = derivation->duration_ns;
    }
    put_thread(event, frame);
    if (UNLIKELY(class->class.unpaired_end))
        put_unpaired(derivation, frame + class->class.unpaired_end - UNPAIRED_PARTS);
    const struct spur_type *end_fields = class->class.end_fields;
    for (uint32_t i = 0; end_fields && i < end_fields->member_count; i++)
        frame[class->class.first_end_field + i] = derivation->end_values
                                                      ? derivation->end_values[class->end_slots[i]]
                                                      : plain_value(SPUR_KIND_NULL);
    struct event source = *event;
    source.class = class->source;
    source.position = derivation->position;
    if (!source.class)
        return true;
    bool is_decoded = source.class->decode(&source, frame, arena, error);
    for (uint32_t i = 0; i < class->hidden_count; i++)
        for (uint32_t at = class->hidden[i]; at + 1 < class->member_count; at++)
            frame[at] = frame[at + 1];
    return is_decoded;
}

static const struct event_class *narrow_derived(const struct event_class *class, const bool *wanted,
                                                struct arena *arena)
{
    struct derived_class *narrowed = arena_copy(arena, class, sizeof *narrowed);
    if (!narrowed)
        return NULL;
    const struct event_class *source = narrowed->source;
    if (source && narrowed->hidden_count) {
        bool *own = arena_copy(arena, wanted, source->frame_size * sizeof *wanted);
        if (!(wanted = own))
            return NULL;
        for (uint32_t i = narrowed->hidden_count; i--;) {
            uint32_t at = narrowed->hidden[i];
            memmove(own + at + 1, own + at, (narrowed->member_count - 1 - at) * sizeof *own);
            own[at] = false;
        }
    }
    if (!source || !memchr(wanted, true, source->frame_size))
        narrowed->source = NULL;
    else if (source->narrow && !(narrowed->source = source->narrow(source, wanted, arena)))
        return NULL;
    return &narrowed->class;
}

static struct derived_class *derive(const struct event_class *source, uint32_t index,
                                    struct arena *arena)
{
    struct derived_class *derived = ARENA_NEW(arena, struct derived_class);
    if (!derived)
        return NULL;
    *derived = (struct derived_class){.class = *source, .source = source};
    struct event_class *class = &derived->class;
    class->decode = decode_derived;
    class->decode_run = NULL;
    class->narrow = narrow_derived;
    class->locate = NULL;
    class->lay_out = NULL;
    class->index = index;
    class->is_derived = true;
    class->thread_end = ++class->frame_size;
    class->thread_name_end = ++class->frame_size;
    return derived;
}

static bool hide_context(struct derived_class *derived, const char *name, struct arena *arena)
{
    struct event_class *class = &derived->class;
    struct place place = place_of_name(class, IN_CONTEXT, name, 0);
    if (!place.type || place.in_packet)
        return true;
    uint32_t common_count = scope_size(class, SCOPE_COMMON_CONTEXT);
    enum scope scope = place.index < common_count ? SCOPE_COMMON_CONTEXT : SCOPE_SPECIFIC_CONTEXT;
    uint32_t count = scope_size(class, scope) - 1;
    uint32_t at = place.index < common_count ? place.index : place.index - common_count;
    struct spur_type *type = ARENA_NEW(arena, struct spur_type);
    struct member *members =
        arena_copy(arena, class->scopes[scope]->members, (count + 1) * sizeof *members);
    if (!type || !members)
        return false;
    memmove(members + at, members + at + 1, (count - at) * sizeof *members);
    *type = (struct spur_type){.kind = SPUR_KIND_STRUCT, .member_count = count, .members = members};
    class->scopes[scope] = count ? type : NULL;
    derived->hidden[derived->hidden_count++] = place.index;
    return true;
}

/* For what pairing has settled: an event that stands for a span, or for the lack of one. */
static struct derived_class *derive_settled(const struct event_class *source, const char *name,
                                            uint32_t index, struct arena *arena)
{
    struct derived_class *derived = derive(source, index, arena);
    if (!derived)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(pairing_contexts); i++)
        if (!hide_context(derived, pairing_contexts[i], arena))
            return NULL;
    for (enum scope scope = SCOPE_COMMON_CONTEXT; scope < SCOPE_COUNT; scope++)
        derived->member_count += scope_size(source, scope);
    /* What a MODMED event keeps for its own writers has the tag in it. */
    derived->class.annex_end = 0;
    /* A message with nothing filled in would only repeat the name and the tag. */
    if (!source->annotations.format && !strchr(name, '%'))
        derived->class.message_end = 0;
    return derived;
}

const struct event_class *class_leave_unpaired(const struct event_class *class, uint32_t index,
                                               struct arena *arena)
{
    struct derived_class *derived =
        derive_settled(class, class->name ? class->name : "", index, arena);
    if (!derived)
        return NULL;
    derived->class.unpaired_end = derived->class.frame_size += UNPAIRED_PARTS;
    return &derived->class;
}

const struct event_class *class_annotate(const struct event_class *class, uint32_t index,
                                         struct arena *arena)
{
    struct derived_class *derived = derive(class, index, arena);
    return derived ? &derived->class : NULL;
}

const struct event_class *class_fold(const struct event_class *begin, const char *name,
                                     bool is_system_call, const struct spur_type *end_fields,
                                     const uint8_t *end_slots, uint32_t index, struct arena *arena)
{
    struct derived_class *derived = name ? derive_settled(begin, name, index, arena) : NULL;
    if (!derived)
        return NULL;
    derived->is_folded = true;
    derived->end_slots = end_slots;
    struct event_class *class = &derived->class;
    class->name = name;
    class->is_system_call = is_system_call;
    class->begin_name = begin->name;
    class->annotations.phase = PHASE_WHOLE;
    class->duration_end = ++class->frame_size;
    class->end_fields = end_fields;
    class->first_end_field = class->frame_size;
    class->frame_size += end_fields ? end_fields->member_count : 0;
    return class;
}
