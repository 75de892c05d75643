/* Copying a ring while it is written. The protocol is in ring.h. */
#include "tracer/core/ring.h"

enum {
    /* One fails only if the writers go once round the ring while a single packet is copied. */
    MOST_ATTEMPTS = 1000
};

struct copier {
    const struct ring *ring;
    struct ring_geometry geometry; /* with only the usable slots */
    bool takes_events;
};

static const struct ring_packet *packet_at(const struct copier *copier, uint32_t slot)
{
    return (const struct ring_packet *)((const char *)copier->ring +
                                        ring_slot_offset(copier->geometry.slot_bytes, slot));
}

/* Searches downward from *slot, since a full ring uses its slots in order. */
static bool find_closed(const struct copier *copier, uint32_t number, uint32_t *slot)
{
    for (uint32_t left = copier->geometry.slot_count; left; left--) {
        *slot = (*slot ? *slot : copier->geometry.slot_count) - 1;
        if (packet_at(copier, *slot)->end.number == number)
            return true;
    }
    return false;
}

static bool is_intact(const struct ring *ring, uint32_t number)
{
    /* Pairs with the fence in spur_ring_give_up_oldest(). */
    atomic_thread_fence(memory_order_acquire);
    return (int32_t)(number - atomic_load_explicit(&ring->consumed, memory_order_relaxed)) >= 0;
}

static bool copy_packet(const struct copier *copier, uint32_t slot, struct ring_packet_end end,
                        char *out)
{
    struct ring_packet packet = {packet_at(copier, slot)->start, end};
    __builtin_memcpy(out, &packet, sizeof packet);
    if (packet.start.number != end.number ||
        cursor_bytes(end.cursor) > ring_room_bytes(copier->geometry.slot_bytes) ||
        end.cursor >> CURSOR_PACKET_SHIFT != (end.number & CURSOR_PACKET_MASK))
        return false;
    if (copier->takes_events)
        __builtin_memcpy(out + RING_PACKET_HEADER_BYTES,
                         (const char *)packet_at(copier, slot) + RING_PACKET_HEADER_BYTES,
                         cursor_bytes(end.cursor));
    return is_intact(copier->ring, end.number);
}

static uint32_t attempt_copy(struct copier copier, char *out, size_t stride_bytes)
{
    const struct ring *ring = copier.ring;
    uint32_t consumed = atomic_load_explicit(&ring->consumed, memory_order_acquire);
    /* Pairs with the store that ends a move. */
    uint64_t cursor = atomic_load_explicit(&ring->cursor, memory_order_acquire);
    uint32_t open = consumed + (((cursor >> CURSOR_PACKET_SHIFT) - consumed) & CURSOR_PACKET_MASK);
    uint32_t usable = atomic_load_explicit(&ring->usable_slots, memory_order_relaxed);
    if (usable > copier.geometry.slot_count || open - consumed >= usable)
        return 0;
    copier.geometry.slot_count = usable;

    uint32_t slot = 0;
    if (open != 1)
        slot = find_closed(&copier, open - 1, &slot) ? packet_at(&copier, slot)->end.next_slot
                                                     : usable;
    struct ring_packet_end end = {
        .time_ns = ring->latest_ns, .cursor = cursor, .lost = ring->lost, .number = open};
    if (slot >= usable || !copy_packet(&copier, slot, end, out))
        return 0;
    uint32_t count = 1;
    while (count <= open - consumed && find_closed(&copier, open - count, &slot)) {
        end = packet_at(&copier, slot)->end;
        end.number = open - count;
        if (!copy_packet(&copier, slot, end, out + count * stride_bytes))
            break;
        count++;
    }
    return count;
}

uint32_t spur_ring_copy(const struct ring *ring, struct ring_geometry geometry, char *out,
                        size_t stride_bytes)
{
    struct copier copier = {ring, geometry, stride_bytes > RING_PACKET_HEADER_BYTES};
    uint32_t count = 0;
    for (int i = 0; i < MOST_ATTEMPTS && !count; i++)
        count = attempt_copy(copier, out, stride_bytes);
    return count;
}
