/* General moves. The protocol is in ring.h. */
#include "tracer/core/ring.h"

_Static_assert(sizeof(struct ring) <= RING_HEADER_BYTES, "the slots follow the ring");
_Static_assert(sizeof(struct ring_packet) <= RING_PACKET_HEADER_BYTES, "events follow it");

static struct ring_packet *packet_in(struct ring *ring, uint32_t slot)
{
    return (struct ring_packet *)((char *)ring + ring_slot_offset(ring->slot_bytes, slot));
}

static void aim_window(const struct ring *ring, struct ring_window *window, uint32_t slot)
{
    window->slot = slot;
    window->events_offset_bytes =
        ring_slot_offset(ring->slot_bytes, slot) + RING_PACKET_HEADER_BYTES;
    window->packet_number++;
}

void spur_ring_init(struct ring *ring, struct ring_geometry geometry, struct ring_owner owner,
                    uint64_t now_ns)
{
    ring->room_bytes = ring_room_bytes(geometry.slot_bytes);
    ring->slot_bytes = geometry.slot_bytes;
    ring->slot_count = geometry.slot_count;
    ring->owner = owner;
    ring->latest_ns = now_ns;
    ring->windows[0].timebase.start_ns = now_ns;
    aim_window(ring, &ring->windows[0], 0);
    packet_in(ring, 0)->start = (struct ring_packet_start){now_ns, owner, 0, 1};
    atomic_init(&ring->usable_slots, RING_FEWEST_SLOTS);
    atomic_init(&ring->consumed, 1);
    atomic_init(&ring->cursor, (uint64_t)1 << CURSOR_PACKET_SHIFT);
}

static bool find_free_slot(struct ring *ring, const struct ring_window *window, uint32_t *found)
{
    /* Pairs with the reader's store: it has finished with the slots that this frees. */
    uint32_t consumed = atomic_load_explicit(&ring->consumed, memory_order_acquire);
    uint32_t usable = atomic_load_explicit(&ring->usable_slots, memory_order_relaxed);
    uint32_t backlog = window->packet_number - consumed;
    if (backlog >= usable - 1)
        return false;
    for (uint32_t slot = 0; slot < usable; slot++) {
        if (slot != window->slot && packet_in(ring, slot)->end.number - consumed >= backlog) {
            *found = slot;
            return true;
        }
    }
    return false;
}

bool spur_ring_begin_move(struct ring *ring, struct ring_move *move, const struct ring_event *event)
{
    do {
        /* Pairs with the store that ends the previous move. */
        move->cursor = atomic_load_explicit(&ring->cursor, memory_order_acquire);
        move->window = ring->windows[cursor_window(move->cursor)];
        move->time_ns = ring->latest_ns;
        move->opens_packet = !event || cursor_bytes(move->cursor) + event->alignment_mask +
                                               EVENT_WIDE_HEADER_BYTES + event->payload_bytes >
                                           ring->room_bytes;
        if (!move->opens_packet)
            return true;
        /* Before the clock, so that the packet's end comes after the losses that it counts. */
        move->end.lost = atomic_load_explicit(&ring->lost, memory_order_relaxed);
        if (find_free_slot(ring, &move->window, &move->end.next_slot))
            return true;
        /* No commit will check this answer, so check here that the window was not torn. */
        atomic_thread_fence(memory_order_acquire);
    } while (move->cursor != atomic_load_explicit(&ring->cursor, memory_order_relaxed));
    return false;
}

void spur_ring_give_up_oldest(struct ring *ring, uint32_t consumed)
{
    atomic_compare_exchange_strong(&ring->consumed, &consumed, consumed + 1);
    /* Pairs with the fence in is_intact(): whoever sees the slot spoilt sees this too. */
    atomic_thread_fence(memory_order_seq_cst);
}

/* Returns the place after the store. */
static char *add_store(struct ring_move *move, void *to, const void *from, size_t size_bytes)
{
    if (size_bytes)
        move->stores[move->store_count++] = (struct ring_store){to, from, size_bytes};
    return (char *)to + size_bytes;
}

static void plan_next_packet(struct ring *ring, struct ring_move *move)
{
    struct ring_window *window = &move->window;
    move->end.time_ns = move->time_ns;
    move->end.cursor = move->cursor;
    move->end.number = window->packet_number;
    add_store(move, &packet_in(ring, window->slot)->end, &move->end, sizeof move->end);

    uint64_t events_before =
        packet_in(ring, window->slot)->start.events_before + cursor_events(move->cursor);
    aim_window(ring, window, move->end.next_slot);
    move->start = (struct ring_packet_start){move->time_ns, ring->owner, events_before,
                                             window->packet_number};
    add_store(move, &packet_in(ring, window->slot)->start, &move->start, sizeof move->start);
    move->next_cursor = (uint64_t)window->packet_number << CURSOR_PACKET_SHIFT |
                        (uint64_t)cursor_window(move->cursor) << CURSOR_WINDOW_SHIFT;
}

static size_t pack_header(struct ring_move *move, const struct ring_event *event)
{
    bool time_fits =
        move->opens_packet || move->time_ns - move->window.timebase.start_ns < 1 << EVENT_TIME_BITS;
    if (time_fits && event->id < EVENT_ESCAPE_ID) {
        move->header[0] = spur_pack_header(event->id, move->time_ns, event->thread_id);
        return EVENT_HEADER_BYTES;
    }
    event_wide_header(move->header, event->id, move->time_ns, event->thread_id);
    return EVENT_WIDE_HEADER_BYTES;
}

static void plan_event(struct ring *ring, struct ring_move *move, const struct ring_event *event)
{
    size_t header_bytes = pack_header(move, event);
    move->next_cursor += -cursor_bytes(move->next_cursor) & event->alignment_mask;
    char *place = (char *)ring + move->window.events_offset_bytes + cursor_bytes(move->next_cursor);
    place = add_store(move, place, move->header, header_bytes);
    for (const struct ring_piece *piece = event->pieces; piece < event->pieces + event->piece_count;
         piece++)
        place = add_store(move, place + piece->padding_bytes, piece->data, piece->size_bytes);
    move->next_cursor = cursor_after_event(move->next_cursor, header_bytes + event->payload_bytes);
}

void spur_ring_plan_move(struct ring *ring, struct ring_move *move, const struct ring_event *event,
                         const struct clock_reading *now)
{
    /* No two packets start at one time, so that recovery can tell which are in the file. */
    move->time_ns += move->opens_packet;
    if (event && event->earliest_ns > move->time_ns)
        move->time_ns = event->earliest_ns;
    if (now->time_ns > move->time_ns)
        move->time_ns = now->time_ns;
    move->store_count = 0;
    move->next_cursor = move->cursor;
    if (move->opens_packet)
        plan_next_packet(ring, move);
    if (event)
        plan_event(ring, move, event);

    spur_timebase_renew(&move->window.timebase, now);
    move->next_cursor ^= (uint64_t)1 << CURSOR_WINDOW_SHIFT;
    add_store(move, &ring->windows[cursor_window(move->next_cursor)], &move->window,
              sizeof move->window);
    add_store(move, &ring->latest_ns, &move->time_ns, sizeof move->time_ns);
}

void spur_ring_commit_move(struct ring *ring, const struct ring_move *move)
{
    for (size_t i = 0; i < move->store_count; i++)
        __builtin_memcpy(move->stores[i].to, move->stores[i].from, move->stores[i].size_bytes);
    /* Pairs with the reader's load of the cursor. */
    atomic_store_explicit(&ring->cursor, move->next_cursor, memory_order_release);
}
