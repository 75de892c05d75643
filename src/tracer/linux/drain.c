#include "tracer/linux/drain.h"

#include <errno.h>
#include <string.h>

#include "tracer/linux/room.h"

enum {
    SAMPLE_ATTEMPTS = 1000
};

enum outcome {
    OUTCOME_DONE,
    OUTCOME_LEFT,
    OUTCOME_DAMAGE,
};

struct recorder_ring *spur_drain_find_ring(struct recorder *recorder, uint32_t index)
{
    const struct session *session = &recorder->session;
    struct recorder_ring *found = &recorder->rings[index];
    if (found->ring)
        return found->damaged ? NULL : found;
    uint32_t group = session_group_of(session, index);
    if (group == MOST_GROUPS)
        return NULL;
    *found = (struct recorder_ring){
        .ring = spur_session_map_ring(session, recorder->session_fd, index, group),
        .group = group,
        .packet_number = 1};
    if (found->ring)
        return found;
    spur_transcript_note_fault(&recorder->transcript, "%s: cannot map a buffer: %s", session->path,
                               strerror(errno));
    session->header->nobody_drains = true;
    return NULL;
}

/* The time of an event that follows one in a window, or a packet, that started at start_ns. */
static uint64_t event_time_ns(const char *event, uint64_t start_ns)
{
    const uint64_t mask = (1 << EVENT_TIME_BITS) - 1;
    const bool is_little = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
    uint64_t header;
    memcpy(&header, event, sizeof header);
    uint64_t id = is_little ? header & EVENT_ESCAPE_ID : header >> (64 - EVENT_ID_BITS);
    uint64_t time_bits = header >> (is_little ? EVENT_ID_BITS : EVENT_THREAD_BITS);
    /* One with the whole time is read rightly whatever came before. */
    return id == EVENT_ESCAPE_ID ? UINT64_MAX : start_ns + ((time_bits - start_ns) & mask);
}

/* Takes the first packet that is not consumed. An open one has no end of its own. False on damage.
 */
static bool take_packet(struct recorder *recorder, uint32_t index,
                        const struct ring_packet_end *open_end)
{
    struct recorder_ring *source = &recorder->rings[index];
    struct ring_geometry geometry = drain_group_of(recorder, source)->geometry;
    const char *slot =
        (const char *)source->ring + ring_slot_offset(geometry.slot_bytes, source->slot);
    struct ring_packet packet;
    memcpy(&packet, slot, sizeof packet);
    if (open_end)
        packet.end = *open_end;
    uint64_t cursor = packet.end.cursor;
    uint32_t first_byte = cursor_bytes(source->taken_cursor);
    uint32_t count = cursor_events(cursor) - cursor_events(source->taken_cursor);
    if (count && recorder->session.settings.is_aligned)
        first_byte += -first_byte % sizeof(uint64_t);
    if (cursor >> CURSOR_PACKET_SHIFT != (source->packet_number & CURSOR_PACKET_MASK) ||
        cursor_bytes(cursor) > ring_room_bytes(geometry.slot_bytes) ||
        cursor_bytes(cursor) < first_byte || count > cursor_events(cursor) ||
        packet.end.next_slot >= geometry.slot_count)
        return false;

    const char *events = slot + RING_PACKET_HEADER_BYTES + first_byte;
    uint64_t *end_ns = &recorder->transcript.streams[index].end_ns;
    if (count && recorder->is_live) {
        /* A move that was cut off may have given the last piece an end that is later than the next
         * event, whose short time would then read as 134 ms later. */
        uint64_t first_ns =
            event_time_ns(events, source->taken_cursor ? source->window_ns : packet.start.time_ns);
        *end_ns = first_ns < *end_ns ? first_ns : *end_ns;
    }
    /* The later of this and the last end is the start, also if the last piece was not written. */
    if (source->taken_cursor && source->window_ns > packet.start.time_ns)
        packet.start.time_ns = source->window_ns;
    packet.end.cursor =
        (uint64_t)count << CURSOR_EVENTS_SHIFT | (cursor_bytes(cursor) - first_byte);
    bool written = spur_transcript_add_packet(&recorder->transcript, index, &packet, events);
    *(written ? &source->ring->delivered : &source->ring->undelivered) += count;
    if (open_end)
        return true;
    spur_room_free_slot(&recorder->session, recorder->session_fd, index, source->group,
                        source->ring, source->slot);
    source->slot = packet.end.next_slot;
    return true;
}

static void release_packet(struct recorder_ring *source)
{
    source->taken_cursor = 0;
    /* Pairs with spur_ring_choose_slot(), and with sleep_on(). */
    atomic_store(&source->ring->consumed, ++source->packet_number);
    if (atomic_load(&source->ring->sleepers))
        spur_futex_wake_one(&source->ring->consumed);
}

/* Reads the cursor with the times that go with it. False if the writers leave no moment for that.
 */
static bool sample(const struct ring *ring, struct ring_packet_end *end, uint64_t *window_ns)
{
    for (int i = 0; i < SAMPLE_ATTEMPTS; i++) {
        end->lost = ring->lost;
        /* Pairs with the store that ends a move. */
        end->cursor = atomic_load_explicit(&ring->cursor, memory_order_acquire);
        end->time_ns = ring->latest_ns;
        *window_ns = ring->windows[cursor_window(end->cursor)].timebase.start_ns;
        atomic_thread_fence(memory_order_acquire);
        if (end->cursor == atomic_load_explicit(&ring->cursor, memory_order_relaxed))
            return true;
    }
    return false;
}

/* While the collector is away the ring keeps the events, unless that could make the program wait.
 */
static bool must_leave(struct recorder *recorder, const struct recorder_ring *source,
                       enum drain_depth depth)
{
    return depth != DRAIN_LAST && drain_group_of(recorder, source)->mode != MODE_BLOCKING &&
           !spur_output_is_ready(&recorder->transcript.output);
}

static enum outcome drain_ring(struct recorder *recorder, uint32_t index, enum drain_depth depth)
{
    struct recorder_ring *source = &recorder->rings[index];
    struct ring_packet_end end = {0};
    uint64_t window_ns;
    bool is_steady = sample(source->ring, &end, &window_ns);
    uint32_t closed =
        ((end.cursor >> CURSOR_PACKET_SHIFT) - source->packet_number) & CURSOR_PACKET_MASK;
    if (closed >= drain_group_of(recorder, source)->geometry.slot_count)
        return OUTCOME_DAMAGE;
    for (; closed; closed--) {
        if (must_leave(recorder, source, depth))
            return OUTCOME_LEFT;
        if (!take_packet(recorder, index, NULL))
            return OUTCOME_DAMAGE;
        release_packet(source);
        recorder->session.header->packets_taken++;
    }
    if (depth == DRAIN_LAST) {
        uint64_t now_ns = spur_clock_now_ns();
        end.time_ns = now_ns > end.time_ns ? now_ns : end.time_ns;
        end.lost = source->ring->lost;
    } else if (depth == DRAIN_CLOSED ||
               cursor_events(end.cursor) == cursor_events(source->taken_cursor)) {
        return OUTCOME_DONE;
    } else if (!is_steady || must_leave(recorder, source, depth)) {
        return OUTCOME_LEFT;
    }
    if (!take_packet(recorder, index, &end))
        return OUTCOME_DAMAGE;
    source->taken_cursor = end.cursor;
    source->window_ns = window_ns;
    return OUTCOME_DONE;
}

bool spur_drain_rings(struct recorder *recorder, enum drain_depth depth)
{
    const struct session *session = &recorder->session;
    bool took_all = true;
    for (uint32_t index = 0; index < session->settings.most_rings &&
                             (depth == DRAIN_LAST || index < session->header->rings_claimed);
         index++) {
        struct recorder_ring *source = spur_drain_find_ring(recorder, index);
        if (!source || drain_group_of(recorder, source)->mode == MODE_FLIGHT)
            continue;
        enum outcome outcome = drain_ring(recorder, index, depth);
        took_all &= outcome != OUTCOME_LEFT;
        if (outcome != OUTCOME_DAMAGE)
            continue;
        source->damaged = true;
        spur_transcript_note_fault(&recorder->transcript, TRANSCRIPT_DAMAGED);
        session->header->nobody_drains = true;
    }
    return took_all;
}
