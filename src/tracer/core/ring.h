/*
 * A ring: the buffer behind one stream, in memory that its writers share with one reader.
 *
 *     | struct ring | slot 0 | slot 1 | ... |        a slot: | struct ring_packet | events |
 *
 * Events are stored as the trace file gets them. Packets are numbered from 1, and exactly one is
 * open. The next one takes the lowest free slot, so slots beyond the worst backlog are never
 * touched, and need no memory. Nor does all of a slot: its room is the part that has memory behind
 * it. The window has the open packet's room, and a closed packet's end has that of its slot. Only
 * the reader lowers that, before it frees the slot.
 *
 * Writing. All that a writer does is one move:
 *
 *   1. Load the cursor. Then read the window that it names, latest_ns and the clock, in that order.
 *   2. Work out a list of stores, and the next cursor.
 *   3. If the cursor is still the same, make the stores, and store the cursor last.
 *
 * Step 3 must exclude other writers: it is a restartable sequence on a per-CPU ring, and plain code
 * on a ring with one owner. Every move changes the cursor, so if step 3 finds it unchanged, step 1
 * saw a consistent state and no event has a later time. A move may be cut off before any store, by
 * a restart or by death, because nothing that it stores means anything until the cursor does:
 *
 *   - an event lies beyond the cursor;
 *   - a new window goes into the one of the two that the cursor does not name;
 *   - a packet's end is not read while that packet is open, nor a start before it is;
 *   - latest_ns is only an upper bound of the committed times.
 *
 * An ordinary move stores one event. A general one also renews the window, and may widen the open
 * packet, or close it and open the next. A killed writer therefore leaves whole events and no hole.
 *
 * Reading. Packets from `consumed` up to the open one are closed, and each names the slot of the
 * next. The reader loads the cursor, copies them, and advances `consumed`, which frees their slots.
 * It may also copy the open packet as far as the cursor, but never closes it.
 *
 * Overwriting. In a flight recorder's ring it is the writers that advance `consumed`, by a
 * compare-and-swap, when they find no free slot. That gives the oldest packet up before anything is
 * stored in its slot. It is not part of a move: if it is all that a writer did, a slot is free
 * early.
 *
 * Copying. A snapshot writes nothing to the ring. It loads the cursor, copies packets from the open
 * one backward, and after each checks that `consumed` has not passed it. So what it keeps is whole
 * and has no gap. The open packet's slot is named by the end of the one before, which lasts even if
 * that one is given up. tests/model/ring.pml is a model of all this.
 *
 * Losses. A writer that finds no free slot adds to `lost`. The move that closes a packet stores
 * that total in it, with a time after those losses.
 */
#ifndef SPUR_TRACER_CORE_RING_H
#define SPUR_TRACER_CORE_RING_H

#include <stdatomic.h>

#include "tracer/core/packet.h"
#include "tracer/core/timebase.h"

/* The cursor, from its lowest bit: the open packet's bytes and events, the window, the packet. */
enum {
    CURSOR_EVENTS_SHIFT = 24,
    CURSOR_WINDOW_SHIFT = 45,
    CURSOR_WINDOW_BYTES_SHIFT = CURSOR_WINDOW_SHIFT - 6, /* gives its offset */
    CURSOR_PACKET_SHIFT = 46,
    CURSOR_PACKET_MASK = (1 << (64 - CURSOR_PACKET_SHIFT)) - 1,
};

#define RING_FIRST_CURSOR ((uint64_t)1 << CURSOR_PACKET_SHIFT)

enum {
    CACHE_LINE_BYTES = 64,
    RING_HEADER_BYTES = 4096,
    RING_PACKET_HEADER_BYTES = 64,
    /* Payloads are copied in whole words, which may reach this far past their end. */
    RING_SLACK_BYTES = SPUR_FEWEST_WORDS * 8,
    RING_FEWEST_SLOTS = 2,
    /* Every usable slot has this much memory behind it. */
    RING_FIRST_BACKING_BYTES = 4096,
    RING_NO_CPU = -1,
    /* With its header. Nearly all events of numbers are so short, and their size is not added. */
    RING_SHORT_EVENT_BYTES = EVENT_HEADER_BYTES + 4 + SPUR_FEWEST_WORDS * 8,
};

struct ring_owner {
    int32_t process_id;
    int32_t cpu; /* or RING_NO_CPU */
};

struct ring_packet {
    struct ring_packet_start {
        uint64_t time_ns;
        struct ring_owner owner;
        uint64_t events_before; /* in all the ring's earlier packets */
        /* In the images of release 1.0 these two are one number, the packet's. */
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
        uint32_t number;
        uint32_t process_instance;
#else
        uint32_t process_instance;
        uint32_t number;
#endif
    } start;
    struct ring_packet_end {
        uint64_t time_ns;
        uint64_t cursor;
        uint64_t lost;
        uint32_t number;
        /* In the images of release 1.0 these two are one number, the slot. */
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
        uint16_t next_slot;
        uint16_t backing_kib;
#else
        uint16_t backing_kib;
        uint16_t next_slot;
#endif
    } end;
};

/* What an ordinary move needs to know. An event at timebase.start_ns or later is committed. */
struct ring_window {
    _Alignas(CACHE_LINE_BYTES) struct timebase timebase;
    uint32_t events_offset_bytes; /* of the open packet's events, from the ring */
    uint32_t room_bytes;          /* for them */
    uint32_t last_short_byte;     /* at which a short event may start */
    uint32_t packet_number;
    uint32_t slot;
};

struct ring {
    _Atomic uint64_t cursor;
    uint64_t latest_ns;
    _Atomic uint32_t reach_bytes; /* nothing beyond it has been used; the port raises it */
    uint32_t slot_bytes;
    uint32_t slot_count;
    _Atomic uint32_t usable_slots; /* those that have memory behind them; the port raises it */
    struct ring_owner owner;
    _Atomic uint64_t lost;
    uint32_t process_instance; /* the owner's, or 0; the port sets it with the owner */

    struct ring_window windows[2];

    _Alignas(CACHE_LINE_BYTES) _Atomic uint32_t consumed;
    _Atomic uint32_t sleepers;  /* for the port: writers that wait for `consumed` to change */
    _Atomic uint64_t delivered; /* the reader's counts of the events that it has consumed */
    _Atomic uint64_t undelivered;

    /* By this the ring is found in an image of memory. The port fills it in. */
    _Alignas(CACHE_LINE_BYTES) struct ring_label {
        char magic[8];
        uint8_t session_uuid[16];
        uint32_t index;
        uint32_t group;
    } label;

    struct baseline baselines[2]; /* each goes with a window */
};

struct ring_geometry {
    uint32_t slot_bytes;
    uint32_t slot_count;
};

struct ring_piece {
    const void *data;
    uint32_t size_bytes;
    uint16_t padding_bytes; /* before it */
    bool is_string;         /* see string_copy.h */
};

struct ring_event {
    uint32_t id;
    uint32_t thread_id;
    uint64_t earliest_ns;
    uint32_t alignment_mask; /* of its header: 0, or 7 for naturally aligned fields */
    uint32_t piece_count;
    size_t payload_bytes; /* of all the pieces, with their padding */
    struct ring_piece *pieces;
};

static inline uint32_t cursor_bytes(uint64_t cursor)
{
    return cursor & ((1 << CURSOR_EVENTS_SHIFT) - 1);
}

static inline uint32_t cursor_events(uint64_t cursor)
{
    return cursor >> CURSOR_EVENTS_SHIFT & ((1 << (CURSOR_WINDOW_SHIFT - CURSOR_EVENTS_SHIFT)) - 1);
}

static inline uint32_t cursor_window(uint64_t cursor)
{
    return cursor >> CURSOR_WINDOW_SHIFT & 1;
}

static inline uint64_t cursor_after_event(uint64_t cursor, size_t size_bytes)
{
    return cursor + (1 << CURSOR_EVENTS_SHIFT) + size_bytes;
}

static inline size_t ring_slot_offset(uint32_t slot_bytes, uint32_t slot)
{
    return RING_HEADER_BYTES + (size_t)slot * slot_bytes;
}

/* The room for events in a slot that has that much memory, and the other way round. */
static inline uint32_t ring_room_bytes(uint32_t backing_bytes)
{
    return backing_bytes - RING_PACKET_HEADER_BYTES - RING_SLACK_BYTES;
}

static inline uint32_t ring_backing_bytes(uint32_t room_bytes)
{
    return room_bytes + RING_PACKET_HEADER_BYTES + RING_SLACK_BYTES;
}

static inline uint32_t ring_end_backing_bytes(const struct ring_packet_end *end,
                                              uint32_t slot_bytes)
{
    uint32_t size_bytes = (uint32_t)end->backing_kib << 10;
    return size_bytes < RING_FIRST_BACKING_BYTES ? RING_FIRST_BACKING_BYTES
           : size_bytes < slot_bytes             ? size_bytes
                                                 : slot_bytes;
}

/* Ordinary moves */

struct ring_step {
    uint64_t cursor;
    uint64_t time_ns;
    uint64_t header;
    char *place;
    int64_t room_bytes; /* for the payload */
};

/*
 * Steps 1 and 2, for an ID below the escape. The header has all but the time, which is not below
 * earliest_ns. That was read before. Returns false if it takes a general move.
 */
SPUR_HOT_INLINE bool ring_plan_step(struct ring *ring, struct ring_step *step,
                                    uint64_t timeless_header, uint64_t earliest_ns,
                                    uint64_t (*read_ticks)(void))
{
    /* Pairs with the store that ends the previous move. */
    uint64_t cursor = atomic_load_explicit(&ring->cursor, memory_order_acquire);
    /* Before the clock: later, a restarted move may have left a time far beyond the window. */
    uint64_t latest_ns = ring->latest_ns > earliest_ns ? ring->latest_ns : earliest_ns;
    const struct ring_window *window =
        (const struct ring_window *)((const char *)ring->windows +
                                     (cursor >> CURSOR_WINDOW_BYTES_SHIFT & sizeof *window));
    /* Work that comes before the counter is read overlaps with that. */
    __asm__ volatile("" : "+r"(timeless_header), "+r"(latest_ns), "+r"(window)::"memory");
    uint64_t time_ns;
    if (SPUR_RARELY(!timebase_convert(&window->timebase, read_ticks(), &time_ns)))
        return false;
    step->cursor = cursor;
    step->time_ns = time_ns > latest_ns ? time_ns : latest_ns;
    step->header = timeless_header | spur_pack_header(0, step->time_ns, 0);
    step->place = (char *)ring + window->events_offset_bytes + cursor_bytes(cursor);
    step->room_bytes = (int64_t)window->room_bytes - cursor_bytes(cursor) - EVENT_HEADER_BYTES;
    return true;
}

/* Step 3 for a ring's only owner, who has stored the payload after the header's place. */
SPUR_HOT_INLINE void ring_commit_step(struct ring *ring, const struct ring_step *step,
                                      size_t payload_bytes)
{
    __builtin_memcpy(step->place, &step->header, EVENT_HEADER_BYTES);
    ring->latest_ns = step->time_ns;
    /* Pairs with the reader's load of the cursor. */
    atomic_store_explicit(&ring->cursor,
                          cursor_after_event(step->cursor, EVENT_HEADER_BYTES + payload_bytes),
                          memory_order_release);
}

/* General moves */

struct ring_store {
    void *to;
    const void *from;
    uint32_t size_bytes;
    uint32_t is_string;
};

enum {
    /* Both ends of a packet, the window, its baseline, the time and the header. */
    RING_OWN_STORES = 6
};

struct ring_move {
    uint64_t cursor;
    uint64_t next_cursor;
    bool opens_packet;
    uint32_t next_room_bytes; /* of the packet that it opens */
    size_t store_count;
    struct ring_store *stores; /* the caller's: RING_OWN_STORES, and one for each piece */

    /* What the stores copy from. */
    struct ring_window window;
    struct baseline baseline;
    struct ring_packet_start start;
    struct ring_packet_end end;
    uint64_t time_ns;
    uint64_t header[2];
};

/* Sets up zeroed memory, of which the header and the first slot must be usable. */
void spur_ring_init(struct ring *ring, struct ring_geometry geometry, struct ring_owner owner,
                    uint64_t now_ns);

/* The largest payload that fits an empty packet. */
static inline uint32_t ring_most_payload_bytes(uint32_t slot_bytes)
{
    return ring_room_bytes(slot_bytes) - EVENT_WIDE_HEADER_BYTES;
}

static inline size_t ring_event_most_bytes(const struct ring_event *event)
{
    return event->alignment_mask + EVENT_WIDE_HEADER_BYTES + event->payload_bytes;
}

/* Step 1 up to the clock. The port then sees to the room, and may raise that of the window. */
void spur_ring_begin_move(struct ring *ring, struct ring_move *move);

/* Lets the move open a packet, whose room the port may raise. False if no usable slot is free. */
bool spur_ring_choose_slot(struct ring *ring, struct ring_move *move);

/* For a move that is given up, since no commit will check that its window was not torn. */
bool spur_ring_is_current(const struct ring *ring, const struct ring_move *move);

/* Step 2, with a reading taken after all that. With a NULL event the move only opens a packet. */
void spur_ring_plan_move(struct ring *ring, struct ring_move *move, const struct ring_event *event,
                         const struct clock_reading *now);

/* Step 3 for a ring's only owner. */
void spur_ring_commit_move(struct ring *ring, const struct ring_move *move);

/* When no slot is free, with what `consumed` was before the move began. */
void spur_ring_give_up_oldest(struct ring *ring, uint32_t consumed);

/*
 * Copies the packets that are not consumed, newest first, and takes nothing on trust. `out` has
 * room for all slots, stride_bytes apart: their size, or RING_PACKET_HEADER_BYTES to leave events
 * out. The open packet gets an end. Returns how many there are, or 0 if the ring is damaged.
 */
uint32_t spur_ring_copy(const struct ring *ring, struct ring_geometry geometry, char *out,
                        size_t stride_bytes);

#endif
