/*
 * The writer for one core with interrupts masked.
 *
 *     | struct spur_bare_ring | slot 0 | slot 1 | ... |       a slot: a packet of core/packet.h
 *
 * Slots are used in turn, and one packet is open. As in core/ring.h, the last store commits, and
 * those before it mean nothing until then. So the processor may be stopped at any instruction:
 *
 *   - an event lies beyond content_bits until the low word of that is stored;
 *   - a slot has no magic number while its header is written;
 *   - the open packet's end is only an upper bound of its times. It also serves as the wide clock.
 *
 * Whoever reads an image of memory takes the slots that have the magic number, in the order of
 * their sequence numbers, and brings the last one's losses up to date from the label.
 *
 * <spur/bare-port.h> has the ordinary event and the commit.
 *
 * An interrupt that cannot be masked may find the ring busy. It then touches only `refused`.
 */
#include "spur/bare.h"

#include <stdbool.h>

#include "tracer/core/packet.h"

#ifndef SPUR_DISABLE

#define PORT spur_bare_the_port

enum {
    HEADER_BITS = sizeof(struct packet_header) * 8,
};

_Static_assert(offsetof(struct spur_bare_ring, label) + sizeof(struct spur_bare_label) ==
                   sizeof(struct spur_bare_ring),
               "the slots follow the label");
_Static_assert(offsetof(struct packet_header, end_ns) == SPUR_BARE_END_AT &&
                   offsetof(struct packet_header, content_bits) == SPUR_BARE_CONTENT_AT,
               "<spur/bare-port.h> knows these places");

__attribute__((weak)) uint32_t spur_port_core(void)
{
    return 0;
}

__attribute__((weak)) uint32_t spur_port_context(void)
{
    return 0;
}

static struct packet_header *open_packet(const struct spur_bare_ring *ring)
{
    return (void *)ring->open;
}

static struct packet_header *packet_in(struct spur_bare_ring *ring, uint32_t slot)
{
    return (void *)((char *)(ring + 1) + slot * PORT.packet_bytes);
}

/* Packets */

static void begin_packet(struct spur_bare_ring *ring, uint32_t core, uint64_t time_ticks,
                         uint64_t sequence_number, uint64_t lost)
{
    struct packet_header *packet = packet_in(ring, ring->open_slot);
    packet->magic = 0;
    SPUR_KEEP_ORDER_();
    for (size_t i = 0; i < UUID_BYTES / sizeof(spur_bare_half); i++)
        ((volatile spur_bare_half *)(void *)packet->uuid)[i] = spur_bare_build_id[i];
    packet->stream_instance = core;
    packet->begin_ns = packet->end_ns = ring->event_ticks = time_ticks;
    packet->content_bits = HEADER_BITS;
    packet->sequence_number = sequence_number;
    packet->lost = lost;
    /* Spans pair within a process, and each core has a thread mode of its own. */
    packet->cpu = packet->process_id = (int32_t)core;
    SPUR_KEEP_ORDER_();
    packet->magic = PACKET_MAGIC;
    ring->open = (char *)packet;
}

static uint32_t unreported_losses(const struct spur_bare_ring *ring)
{
    return ring->label.dropped + ring->label.refused - (uint32_t)open_packet(ring)->lost;
}

/* Returns false if no slot can be had. */
SPUR_OUT_OF_LINE bool change_packet(struct spur_bare_ring *ring)
{
    if (ring->closed_count + 1 < PORT.packet_count)
        ring->closed_count++;
    else if (!PORT.overwrites || ring->is_lent)
        return false;
    struct packet_header *packet = open_packet(ring);
    packet->lost += unreported_losses(ring);
    packet->packet_bits = packet->content_bits;
    ring->owes_flush = false;
    ring->open_slot = ring->open_slot + 1 < PORT.packet_count ? ring->open_slot + 1 : 0;
    begin_packet(ring, (uint32_t)packet->cpu, packet->end_ns, packet->sequence_number + 1,
                 packet->lost);
    return true;
}

/* Taking the ring */

SPUR_OUT_OF_LINE void start(struct spur_bare_ring *ring, uint32_t core, uint64_t time_ticks)
{
    begin_packet(ring, core, time_ticks & PORT.clock_mask, 0, 0);
    SPUR_KEEP_ORDER_();
    ring->label.magic[0] = SPUR_BARE_LABEL;
    ring->label.magic[1] = ~SPUR_BARE_LABEL;
}

/*
 * Masks interrupts and reads the clock. Only an event is refused a busy ring: the other calls may
 * come from a fault handler, which never returns to what it interrupted.
 */
SPUR_OUT_OF_LINE struct spur_bare_ring *enter(bool is_event)
{
    uintptr_t interrupts = spur_port_mask();
    uint32_t core = PORT.core_count > 1 ? spur_port_core() : 0;
    bool is_known = core < PORT.core_count;
    struct spur_bare_ring *ring = (void *)(PORT.rings + (is_known ? core * PORT.ring_bytes : 0));
    SPUR_KEEP_ORDER_();
    if (SPUR_RARELY(!is_known || (ring->is_busy && is_event))) {
        ring->label.refused += is_event;
        spur_port_unmask(interrupts);
        return NULL;
    }
    spur_bare_take(ring, interrupts);
    uint64_t time_ticks = spur_port_clock();
    if (SPUR_RARELY(!ring->open))
        start(ring, core, time_ticks);
    spur_bare_advance(ring->open, time_ticks, PORT.clock_mask);
    return ring;
}

/* Events */

/* Returns where the event goes, or 0 if it is lost. */
static size_t make_room(struct spur_bare_ring *ring, size_t size_bytes)
{
    size_t at = spur_bare_next_at(ring->open);
    if (at + size_bytes <= PORT.packet_bytes)
        return at;
    at = sizeof(struct packet_header);
    return at + size_bytes <= PORT.packet_bytes && change_packet(ring) ? at : 0;
}

/* The wide header suits every case. Choosing would save 8 bytes a packet, and take more code. */
struct spur_bare_ring *spur_bare_reserve_any(const void *record, size_t payload_bytes)
{
    struct spur_bare_ring *ring = enter(true);
    if (!ring)
        return NULL;
    uintptr_t offset_bytes = spur_bare_offset(record);
    size_t size_bytes = EVENT_WIDE_HEADER_BYTES + payload_bytes;
    /* A record that the linker left elsewhere would be read as another event. */
    size_t at =
        offset_bytes < spur_bare_offset(spur_bare_classes_end) ? make_room(ring, size_bytes) : 0;
    if (!at) {
        ring->label.dropped++;
        spur_bare_leave(ring);
        return NULL;
    }
    char *place = ring->open + at;
    ring->event_ticks = open_packet(ring)->end_ns;
    ring->payload = place + EVENT_WIDE_HEADER_BYTES;
    ring->next_bits = (uint32_t)(at + size_bytes) * 8;
    uint64_t header[2];
    event_wide_header(header, (uint32_t)(offset_bytes / SPUR_BARE_ID_BYTES), ring->event_ticks,
                      spur_bare_context(ring));
    spur_bare_store_word(place, header[0]);
    spur_bare_store_word(place + EVENT_HEADER_BYTES, header[1]);
    return ring;
}

void spur_bare_store_string(char *place, const char *text, size_t size_bytes)
{
    for (const volatile char *next = text; next != text + size_bytes;) {
        char byte = *next++;
        *place++ = byte ? byte : (char)SPUR_STRING_FILLER_;
    }
    *place = '\0';
}

void spur_bare_end_span(struct spur_span *span)
{
    struct spur_bare_ring *ring =
        span->sessions ? spur_bare_reserve(span->end, sizeof span->substream_id) : NULL;
    span->sessions = 0;
    if (ring) {
        spur_bare_store_word(ring->payload, span->substream_id);
        spur_bare_commit(ring);
    }
}

void spur_bare_set_task(uint32_t task)
{
    uint32_t core = PORT.core_count > 1 ? spur_port_core() : 0;
    struct spur_bare_ring *ring =
        (void *)(PORT.rings + (core < PORT.core_count ? core * PORT.ring_bytes : 0));
    if (core < PORT.core_count)
        ring->task = task;
}

/* Taking packets out */

void spur_bare_tick(void)
{
    struct spur_bare_ring *ring = enter(false);
    if (ring)
        spur_bare_leave(ring);
}

/* It gives no packet up, so in a full ring it waits for a release. */
SPUR_OUT_OF_LINE void flush_and_leave(struct spur_bare_ring *ring)
{
    if (ring->owes_flush && ring->closed_count + 1 < PORT.packet_count)
        change_packet(ring);
    spur_bare_leave(ring);
}

void spur_bare_flush(void)
{
    struct spur_bare_ring *ring = enter(false);
    if (!ring)
        return;
    ring->owes_flush =
        (uint32_t)open_packet(ring)->content_bits != HEADER_BITS || unreported_losses(ring);
    flush_and_leave(ring);
}

const void *spur_bare_borrow(size_t *size_bytes)
{
    struct spur_bare_ring *ring = enter(false);
    struct packet_header *packet = NULL;
    *size_bytes = 0;
    if (!ring)
        return NULL;
    if (ring->closed_count) {
        uint32_t slot = ring->open_slot - ring->closed_count;
        packet = packet_in(ring, slot < PORT.packet_count ? slot : slot + PORT.packet_count);
        *size_bytes = (size_t)packet->content_bits / 8;
        ring->is_lent = true;
    }
    spur_bare_leave(ring);
    return packet;
}

void spur_bare_release(void)
{
    struct spur_bare_ring *ring = enter(false);
    if (!ring)
        return;
    ring->closed_count -= ring->is_lent;
    ring->is_lent = false;
    flush_and_leave(ring);
}

#endif
