/* Where an event stands in the model: its thread, its task, and the span that it is. */
#ifndef SPUR_MODEL_STANDING_H
#define SPUR_MODEL_STANDING_H

#include "model/derivation.h"
#include "model/tracks.h"

enum {
    LONGEST_THREAD_NAME = 64 /* that is shown */
};

/* Where a class's events tell it. */
struct standing_places {
    struct owner_places owner; /* less what pairing has added to the class */
    struct place duration;
};

static inline struct standing_places standing_places_of(const struct event_class *class)
{
    struct standing_places places = {owner_places_of(class),
                                     place_of_extra(class->duration_end, SPUR_KIND_UNSIGNED)};
    struct place *name = &places.owner.parts[OWNER_THREAD_NAME];
    if (!name->in_packet && name->index + 1 == class->thread_name_end)
        *name = (struct place){0};
    return places;
}

enum span_state {
    NO_SPAN, /* also an end that has no begin, and either record of a doubtful pair */
    SPAN_WHOLE,
    SPAN_OPEN,
};

struct standing {
    const struct track *track;
    const struct track *end_track; /* of a span that was folded; else NULL */
    const char *name;              /* the span's, or else the event's; it lasts as the event does */
    uint64_t task;                 /* or 0 */
    uint64_t duration_ns;
    enum span_state state;
    bool nests;
};

/* Takes the event's decoded frame. False without memory. */
static ALWAYS_INLINE bool standing_of(struct track_finder *finder,
                                      const struct standing_places *places,
                                      const struct event *event, const struct spur_value *frame,
                                      struct standing *standing)
{
    const struct event_class *class = event->class;
    const struct derivation *derivation = event_derivation(event);
    int64_t task = number_told(places->owner.parts[OWNER_SUBSTREAM], event->packet, frame);
    *standing = (struct standing){.name = class->name ? class->name : "",
                                  .task = task == NO_NUMBER_TOLD ? 0 : (uint64_t)task,
                                  .nests = true};
    if (places->duration.type) {
        standing->state = SPAN_WHOLE;
        standing->duration_ns = (uint64_t)number_told(places->duration, event->packet, frame);
    }
    if (derivation && derivation->fate == FATE_PAIRED) {
        standing->end_track = derivation->end_track;
        standing->nests = derivation->nests;
    } else if (derivation && derivation->fate == FATE_OPEN && derivation->span_name) {
        standing->state = SPAN_OPEN;
        standing->name = derivation->span_name;
        standing->nests = derivation->nests;
    }
    if (derivation && (standing->track = derivation->track))
        return true;
    struct owner owner = owner_of(&places->owner, event->packet, frame);
    struct track *first = tracks_find(finder, &owner);
    standing->track = first ? track_at(first, event->time_ns) : NULL;
    return first;
}

/* The name that the event itself gives its thread, or NULL. It outranks that of the track. */
static ALWAYS_INLINE const struct spur_value *thread_name_told(const struct standing_places *places,
                                                               const struct event *event,
                                                               const struct spur_value *frame)
{
    const struct spur_value *name =
        place_value(places->owner.parts[OWNER_THREAD_NAME], event->packet->context, frame);
    return name && name->kind == SPUR_KIND_STRING && name->count ? name : NULL;
}

#endif
