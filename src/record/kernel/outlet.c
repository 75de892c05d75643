#include "record/kernel/outlet.h"

#include <string.h>

#include "tracer/linux/claim.h"
#include "tracer/linux/drain.h"
#include "tracer/linux/room.h"

static const struct session *session_of(const struct outlet *outlet)
{
    return &outlet->recorder->session;
}

static size_t ring_bytes(const struct outlet *outlet)
{
    return session_ring_bytes(session_of(outlet), outlet->group);
}

bool outlet_open(struct outlet *outlet, struct recorder *recorder, uint32_t group,
                 struct ring_owner owner, bool is_private)
{
    const struct settings *settings = &recorder->session.settings;
    struct ring *ring =
        is_private ? spur_claim_private_ring(&recorder->session, group, owner)
                   : spur_claim_ring(&recorder->session, group, (union ring_holder){0}, owner, 0);
    if (!ring)
        return false;
    /* A program that overwrites the ring could otherwise lead us to a part that is hidden. */
    if (!spur_show(ring, session_ring_bytes(&recorder->session, group))) {
        spur_claim_release(&recorder->session, group, ring);
        return false;
    }
    if (is_private)
        recorder->rings[ring->label.index] =
            (struct recorder_ring){.ring = ring, .group = group, .packet_number = 1};
    *outlet =
        (struct outlet){.recorder = recorder,
                        .ring = ring,
                        .group = group,
                        .room_bytes = ring_room_bytes(settings->groups[group].geometry.slot_bytes),
                        .alignment_mask = settings->is_aligned ? 7 : 0,
                        .cursor = ring->cursor,
                        .latest_ns = ring->latest_ns,
                        .window = ring->windows[cursor_window(ring->cursor)]};
    return true;
}

void outlet_close(struct outlet *outlet)
{
    if (outlet->ring)
        spur_claim_release(session_of(outlet), outlet->group, outlet->ring);
}

static bool is_intact(const struct outlet *outlet)
{
    struct ring_geometry geometry = session_of(outlet)->settings.groups[outlet->group].geometry;
    const struct ring *ring = outlet->ring;
    return ring->cursor == outlet->cursor && ring->slot_bytes == geometry.slot_bytes &&
           ring->usable_slots && ring->usable_slots <= geometry.slot_count &&
           outlet->window.packet_number - ring->consumed < geometry.slot_count &&
           ring->windows[cursor_window(outlet->cursor)].slot == outlet->window.slot;
}

static bool stays_inside(const struct outlet *outlet, const struct ring_move *move)
{
    size_t size_bytes = ring_bytes(outlet);
    for (size_t i = 0; i < move->store_count; i++)
        if ((uintptr_t)move->stores[i].to - (uintptr_t)outlet->ring >
            size_bytes - move->stores[i].size_bytes)
            return false;
    return move->window.room_bytes <= outlet->room_bytes &&
           move->window.events_offset_bytes <= size_bytes - outlet->room_bytes;
}

static bool give_up(struct outlet *outlet)
{
    outlet->is_damaged = true;
    spur_transcript_note_fault(&outlet->recorder->transcript, TRANSCRIPT_DAMAGED);
    outlet_lose(outlet, 1);
    return true;
}

static bool make_general_move(struct outlet *outlet, const struct outlet_event *from)
{
    struct ring *ring = outlet->ring;
    struct ring_event event = {
        .id = from->id,
        .thread_id = from->thread_id,
        .alignment_mask = outlet->alignment_mask,
        .piece_count = 1,
        .payload_bytes = from->payload_bytes,
        .pieces = &(struct ring_piece){from->payload, from->payload_bytes, 0, false}};
    struct ring_store stores[RING_OWN_STORES + 1];
    struct ring_move move = {.stores = stores};
    for (enum room room = ROOM_CHANGED; room != ROOM_READY;) {
        if (outlet->is_damaged || !is_intact(outlet))
            return give_up(outlet);
        room = spur_room_begin_move(session_of(outlet), outlet->group, ring, &move, &event);
        if (room == ROOM_NONE)
            outlet_lose(outlet, 1);
        if (room != ROOM_READY && room != ROOM_CHANGED)
            return room == ROOM_NONE;
    }
    spur_ring_plan_move(ring, &move, &event, &(struct clock_reading){.time_ns = from->time_ns});
    if (!stays_inside(outlet, &move))
        return give_up(outlet);
    spur_ring_commit_move(ring, &move);
    outlet->cursor = move.next_cursor;
    outlet->latest_ns = move.time_ns;
    outlet->window = move.window;
    return true;
}

bool outlet_write(struct outlet *outlet, const struct outlet_event *event)
{
    const struct session *session = session_of(outlet);
    if (event->payload_bytes > session->settings.most_payload_bytes ||
        event->payload_bytes > outlet->room_bytes - EVENT_WIDE_HEADER_BYTES) {
        session->header->had_oversized_event = true;
        outlet_lose(outlet, 1);
        return true;
    }
    /* The kernel's fast clock may step back by a few nanoseconds while it is being adjusted. */
    uint64_t time_ns = event->time_ns > outlet->latest_ns ? event->time_ns : outlet->latest_ns;
    uint64_t cursor = outlet->cursor + (-cursor_bytes(outlet->cursor) & outlet->alignment_mask);
    size_t size_bytes = EVENT_HEADER_BYTES + event->payload_bytes;
    if (cursor_bytes(cursor) + size_bytes > outlet->window.room_bytes ||
        event->id >= EVENT_ESCAPE_ID ||
        time_ns - outlet->window.timebase.start_ns >= 1 << EVENT_TIME_BITS)
        return make_general_move(outlet, event);

    char *place = (char *)outlet->ring + outlet->window.events_offset_bytes + cursor_bytes(cursor);
    uint64_t header = spur_pack_header(event->id, time_ns, event->thread_id);
    memcpy(place, &header, sizeof header);
    memcpy(place + sizeof header, event->payload, event->payload_bytes);
    outlet->ring->latest_ns = outlet->latest_ns = time_ns;
    outlet->cursor = cursor_after_event(cursor, size_bytes);
    /* Pairs with the load of the cursor by those who list or recover the session. */
    atomic_store_explicit(&outlet->ring->cursor, outlet->cursor, memory_order_release);
    return true;
}
