/* General moves. The protocol is in ring.h. */
#include "tracer/core/ring.h"

#include "tracer/core/string_copy.h"

_Static_assert(sizeof(struct ring) <= RING_HEADER_BYTES, "the slots follow the ring");
_Static_assert(sizeof(struct ring_window) ==
                       1 << (CURSOR_WINDOW_SHIFT - CURSOR_WINDOW_BYTES_SHIFT) &&
                   offsetof(struct ring, consumed) == 192,
               "as in the images of release 1.0");
_Static_assert(sizeof(struct ring_packet) <= RING_PACKET_HEADER_BYTES, "events follow it");

static struct ring_packet *packet_in(struct ring *ring, uint32_t slot)
{
    return (struct ring_packet *)((char *)ring + ring_slot_offset(ring->slot_bytes, slot));
}

static void aim_window(const struct ring *ring, struct ring_window *window, uint32_t slot,
                       uint32_t room_bytes)
{
    window->slot = slot;
    window->room_bytes = room_bytes;
    window->events_offset_bytes =
        ring_slot_offset(ring->slot_bytes, slot) + RING_PACKET_HEADER_BYTES;
    window->packet_number++;
}

void spur_ring_init(struct ring *ring, struct ring_geometry geometry, struct ring_owner owner,
                    uint64_t now_ns)
{
    ring->slot_bytes = geometry.slot_bytes;
    ring->slot_count = geometry.slot_count;
    ring->owner = owner;
    ring->latest_ns = now_ns;
    ring->windows[0].timebase.start_ns = now_ns;
    aim_window(ring, &ring->windows[0], 0, ring_room_bytes(RING_FIRST_BACKING_BYTES));
    packet_in(ring, 0)->start = (struct ring_packet_start){
        now_ns, owner, .number = 1, .process_instance = ring->process_instance};
    atomic_init(&ring->usable_slots, 1);
    atomic_init(&ring->consumed, 1);
    atomic_init(&ring->cursor, RING_FIRST_CURSOR);
}

void spur_ring_begin_move(struct ring *ring, struct ring_move *move)
{
    /* Pairs with the store that ends the previous move. */
    move->cursor = atomic_load_explicit(&ring->cursor, memory_order_acquire);
    move->window = ring->windows[cursor_window(move->cursor)];
    move->baseline = ring->baselines[cursor_window(move->cursor)];
    move->time_ns = ring->latest_ns;
    move->opens_packet = false;
}

bool spur_ring_choose_slot(struct ring *ring, struct ring_move *move)
{
    /* Before the clock, so that the packet's end comes after the losses that it counts. */
    move->end.lost = atomic_load_explicit(&ring->lost, memory_order_relaxed);
    /* Pairs with the reader's store: it has finished with the slots that this frees. */
    uint32_t consumed = atomic_load_explicit(&ring->consumed, memory_order_acquire);
    uint32_t usable = atomic_load_explicit(&ring->usable_slots, memory_order_relaxed);
    uint32_t backlog = move->window.packet_number - consumed;
    for (uint32_t slot = 0; backlog < usable - 1 && slot < usable; slot++) {
        const struct ring_packet_end *end = &packet_in(ring, slot)->end;
        if (slot != move->window.slot && end->number - consumed >= backlog) {
            move->end.next_slot = slot;
            move->next_room_bytes = ring_room_bytes(ring_end_backing_bytes(end, ring->slot_bytes));
            return move->opens_packet = true;
        }
    }
    return false;
}

bool spur_ring_is_current(const struct ring *ring, const struct ring_move *move)
{
    atomic_thread_fence(memory_order_acquire);
    return move->cursor == atomic_load_explicit(&ring->cursor, memory_order_relaxed);
}

void spur_ring_give_up_oldest(struct ring *ring, uint32_t consumed)
{
    atomic_compare_exchange_strong(&ring->consumed, &consumed, consumed + 1);
    /* Pairs with the fence in is_intact(): whoever sees the slot spoilt sees this too. */
    atomic_thread_fence(memory_order_seq_cst);
}

static void add_store(struct ring_move *move, void *to, const void *from, size_t size_bytes)
{
    move->stores[move->store_count++] = (struct ring_store){to, from, size_bytes, false};
}

static void plan_next_packet(struct ring *ring, struct ring_move *move)
{
    struct ring_window *window = &move->window;
    move->end.time_ns = move->time_ns;
    move->end.cursor = move->cursor;
    move->end.number = window->packet_number;
    move->end.backing_kib = (ring_backing_bytes(window->room_bytes) + 1023) >> 10;
    add_store(move, &packet_in(ring, window->slot)->end, &move->end, sizeof move->end);

    uint64_t events_before =
        packet_in(ring, window->slot)->start.events_before + cursor_events(move->cursor);
    aim_window(ring, window, move->end.next_slot, move->next_room_bytes);
    move->start = (struct ring_packet_start){move->time_ns, ring->owner, events_before,
                                             .number = window->packet_number,
                                             .process_instance = ring->process_instance};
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
    add_store(move, place, move->header, header_bytes);
    place += header_bytes;
    for (const struct ring_piece *piece = event->pieces; piece < event->pieces + event->piece_count;
         place += piece++->size_bytes) {
        place += piece->padding_bytes;
        if (piece->size_bytes)
            move->stores[move->store_count++] =
                (struct ring_store){place, piece->data, piece->size_bytes, piece->is_string};
    }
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

    spur_timebase_renew(&move->window.timebase, &move->baseline, now);
    move->window.last_short_byte = move->window.room_bytes - RING_SHORT_EVENT_BYTES;
    move->next_cursor ^= (uint64_t)1 << CURSOR_WINDOW_SHIFT;
    uint32_t next = cursor_window(move->next_cursor);
    add_store(move, &ring->windows[next], &move->window, sizeof move->window);
    add_store(move, &ring->baselines[next], &move->baseline, sizeof move->baseline);
    add_store(move, &ring->latest_ns, &move->time_ns, sizeof move->time_ns);
}

void spur_ring_commit_move(struct ring *ring, const struct ring_move *move)
{
    for (const struct ring_store *store = move->stores; store < move->stores + move->store_count;
         store++) {
        if (store->is_string)
            string_copy(store->to, store->from, store->size_bytes);
        else
            __builtin_memcpy(store->to, store->from, store->size_bytes);
    }
    /* Pairs with the reader's load of the cursor. */
    atomic_store_explicit(&ring->cursor, move->next_cursor, memory_order_release);
}
