#include "query/spans/derived.h"

#include "model/formless.h"

struct derived_class {
    struct event_class class;
    const struct event_class *source; /* NULL if none of its values is wanted */
    const uint8_t *end_slots;
    bool is_folded;
};

static void put_thread(const struct event *event, struct spur_value *frame)
{
    const struct event_class *class = event->class;
    const struct track *track = event_derivation(event)->track;
    bool is_thread = track && track->kind == TRACK_THREAD;
    const char *name = is_thread ? track_name_at(track, event->time_ns) : NULL;
    struct spur_value *thread = &frame[class->thread_end - 1];
    struct spur_value *thread_name = &frame[class->thread_name_end - 1];
    *thread = plain_value(is_thread ? SPUR_KIND_SIGNED : SPUR_KIND_NULL);
    thread->as.i64 = is_thread ? track->number : 0;
    *thread_name = plain_value(name ? SPUR_KIND_STRING : SPUR_KIND_NULL);
    thread_name->count = name ? (uint32_t)strlen(name) : 0;
    thread_name->as.text = name;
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
    const struct spur_type *end_fields = class->class.end_fields;
    for (uint32_t i = 0; end_fields && i < end_fields->member_count; i++)
        frame[class->class.first_end_field + i] = derivation->end_values
                                                      ? derivation->end_values[class->end_slots[i]]
                                                      : plain_value(SPUR_KIND_NULL);
    struct event source = *event;
    source.class = class->source;
    source.position = derivation->position;
    return !source.class || source.class->decode(&source, frame, arena, error);
}

static const struct event_class *narrow_derived(const struct event_class *class, const bool *wanted,
                                                struct arena *arena)
{
    struct derived_class *narrowed = arena_copy(arena, class, sizeof *narrowed);
    if (!narrowed)
        return NULL;
    const struct event_class *source = narrowed->source;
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
    class->narrow = narrow_derived;
    class->locate = NULL;
    class->index = index;
    class->is_derived = true;
    class->thread_end = ++class->frame_size;
    class->thread_name_end = ++class->frame_size;
    return derived;
}

const struct event_class *class_annotate(const struct event_class *class, uint32_t index,
                                         struct arena *arena)
{
    struct derived_class *derived = derive(class, index, arena);
    return derived ? &derived->class : NULL;
}

const struct event_class *class_fold(const struct event_class *begin, const char *name,
                                     const struct spur_type *end_fields, const uint8_t *end_slots,
                                     uint32_t index, struct arena *arena)
{
    struct derived_class *derived = name ? derive(begin, index, arena) : NULL;
    if (!derived)
        return NULL;
    derived->is_folded = true;
    derived->end_slots = end_slots;
    struct event_class *class = &derived->class;
    class->name = name;
    class->annotations.phase = PHASE_WHOLE;
    class->duration_end = ++class->frame_size;
    class->end_fields = end_fields;
    class->first_end_field = class->frame_size;
    class->frame_size += end_fields ? end_fields->member_count : 0;
    /* What a MODMED event keeps for its own writers has the tag in it. */
    class->annex_end = 0;
    /* A message with nothing filled in would only repeat the name and the tag. */
    class->message_end = begin->annotations.format || strchr(name, '%') ? begin->message_end : 0;
    return class;
}
