#include "tracer/linux/rescue.h"

#include <errno.h>
#include <stdlib.h>

enum {
    LEAST_ROOM_BYTES = 256,
    MOST_ROOM_BYTES = 32 << 10,
};

enum offer_state {
    OFFER_FREE,
    OFFER_FILLING,
    OFFER_READY,
};

/* The two events follow it. */
struct offered_span {
    struct rescue_origin origins[2];
    uint32_t sizes_bytes[2];
};

/* NULL unless that much of its room is there. */
static char *room_of(struct class_table *table, const struct rescue_offer *offer, size_t size_bytes)
{
    uint32_t offset = *(const volatile uint32_t *)&offer->offset;
    return offset && (uint64_t)offset + size_bytes <= spur_class_table_reach(table)
               ? table->data + offset
               : NULL;
}

static char *make_room(struct class_table *table, struct rescue_offer *offer, size_t size_bytes)
{
    uint32_t room_bytes = LEAST_ROOM_BYTES;
    while (room_bytes < size_bytes)
        room_bytes *= 2;
    if (room_bytes > offer->room_bytes) {
        offer->offset = spur_class_table_allocate(table, room_bytes);
        offer->room_bytes = offer->offset ? room_bytes : 0;
    }
    return room_of(table, offer, size_bytes);
}

static char *put_event(char *place, const struct ring_event *event, uint64_t time_ns)
{
    uint64_t header[2];
    event_wide_header(header, event->id, time_ns, event->thread_id);
    place = mempcpy(place, header, sizeof header);
    for (const struct ring_piece *piece = event->pieces; piece < event->pieces + event->piece_count;
         place += piece++->size_bytes) {
        memset(place, 0, piece->padding_bytes);
        place += piece->padding_bytes;
        if (piece->is_string)
            string_copy(place, piece->data, piece->size_bytes);
        else if (piece->size_bytes)
            memcpy(place, piece->data, piece->size_bytes);
    }
    return place;
}

void spur_rescue_offer(const struct session *session, const struct ring_event events[2],
                       const struct rescue_origin origins[2])
{
    struct session_header *header = session->header;
    struct offered_span span = {{origins[0], origins[1]},
                                {EVENT_WIDE_HEADER_BYTES + events[0].payload_bytes,
                                 EVENT_WIDE_HEADER_BYTES + events[1].payload_bytes}};
    size_t size_bytes = sizeof span + span.sizes_bytes[0] + span.sizes_bytes[1];
    int saved_errno = errno;
    for (size_t i = 0; i < SESSION_RESCUE_OFFERS && size_bytes <= MOST_ROOM_BYTES; i++) {
        struct rescue_offer *offer = &header->offers[i];
        if (!atomic_compare_exchange_strong(&offer->state, &(uint32_t){OFFER_FREE}, OFFER_FILLING))
            continue;
        char *place = make_room(&header->classes, offer, size_bytes);
        if (place)
            put_event(put_event(mempcpy(place, &span, sizeof span), &events[0], origins[0].time_ns),
                      &events[1], origins[1].time_ns);
        offer->state = place ? OFFER_READY : OFFER_FREE;
        break;
    }
    errno = saved_errno;
}

static size_t collect(struct class_table *table, const struct rescue_offer *offer,
                      struct rescued_event *events)
{
    struct offered_span span;
    const char *place = room_of(table, offer, sizeof span);
    if (!place)
        return 0;
    memcpy(&span, place, sizeof span);
    uint64_t size_bytes = (uint64_t)sizeof span + span.sizes_bytes[0] + span.sizes_bytes[1];
    if (size_bytes > MOST_ROOM_BYTES || !(place = room_of(table, offer, size_bytes)))
        return 0;
    place += sizeof span;
    size_t count = 0;
    for (size_t i = 0; i < 2; place += span.sizes_bytes[i++]) {
        char *data =
            span.origins[i].ring_index < SESSION_MOST_RINGS ? malloc(span.sizes_bytes[i]) : NULL;
        if (data)
            events[count++] = (struct rescued_event){span.origins[i], span.sizes_bytes[i],
                                                     memcpy(data, place, span.sizes_bytes[i])};
    }
    return count;
}

static int compare_times(const void *a, const void *b)
{
    const struct rescued_event *left = a, *right = b;
    return (left->origin.time_ns > right->origin.time_ns) -
           (left->origin.time_ns < right->origin.time_ns);
}

size_t spur_rescue_collect(const struct session *session,
                           struct rescued_event events[2 * SESSION_RESCUE_OFFERS])
{
    size_t count = 0;
    for (size_t i = 0; i < SESSION_RESCUE_OFFERS; i++) {
        struct rescue_offer *offer = &session->header->offers[i];
        if (offer->state != OFFER_READY)
            continue;
        count += collect(&session->header->classes, offer, events + count);
        offer->state = OFFER_FREE;
    }
    qsort(events, count, sizeof *events, compare_times);
    return count;
}
