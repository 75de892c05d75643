/*
 * Both events of a span have its number as the context `span_id`, by which a reader finds an end's
 * own begin whatever was lost, jumped over or handed to another thread.
 *
 * A thread takes a block of numbers from its process at a time. A child of fork() counts on from
 * where its parent was, so its spans differ from the open ones that it inherits. A signal handler
 * may get the number that its thread is just taking; those two spans nest, and so still pair.
 *
 * A program keeps one word from begin to end, the ticket, which must hold the number and the
 * sessions that wanted the begin. Numbers are shorter while a high slot has a session:
 *
 *     0 | number, 28 bits | sessions, 3 bits
 *     1 | number, 15 bits | sessions, 16 bits
 */
#ifndef SPUR_TRACER_LINUX_SPAN_IDS_H
#define SPUR_TRACER_LINUX_SPAN_IDS_H

#include "tracer/linux/member.h"

enum {
    SPAN_ID_BLOCK = 64,
    TICKET_FEW_SESSIONS = 3,
    TICKET_WIDE_BIT = 31,
    TICKET_NARROW_IDS = 1 << (TICKET_WIDE_BIT - TICKET_FEW_SESSIONS),
    TICKET_WIDE_IDS = 1 << (TICKET_WIDE_BIT - MOST_SESSIONS),
};

SPUR_HOT_INLINE uint32_t span_id_take(void)
{
    uint32_t id = spur_thread.next_span_id;
    if (SPUR_RARELY(id % SPAN_ID_BLOCK == 0))
        id = atomic_fetch_add_explicit(&spur_process.next_span_id, SPAN_ID_BLOCK,
                                       memory_order_relaxed);
    spur_thread.next_span_id = id + 1;
    return id;
}

static inline bool span_ids_half(void)
{
    return spur_process.next_span_id & TICKET_NARROW_IDS / 2;
}

/* For another copy of the tracer that uses that half. False if it is too late. */
static inline bool span_ids_avoid_half(bool half)
{
    uint32_t none = 0, other = half ? 0 : TICKET_NARROW_IDS / 2 + TICKET_WIDE_IDS / 2;
    atomic_compare_exchange_strong(&spur_process.next_span_id, &none, other);
    return span_ids_half() != half;
}

/* It has room for those sessions, which are still to be added to it. */
SPUR_HOT_INLINE uint32_t ticket_make(uint32_t id, uint32_t sessions)
{
    return sessions >> TICKET_FEW_SESSIONS ? id << MOST_SESSIONS | 1u << TICKET_WIDE_BIT
                                           : id << TICKET_FEW_SESSIONS & ~(1u << TICKET_WIDE_BIT);
}

SPUR_HOT_INLINE uint32_t ticket_session_bits(uint32_t ticket)
{
    return SPUR_RARELY(ticket >> TICKET_WIDE_BIT) ? MOST_SESSIONS : TICKET_FEW_SESSIONS;
}

SPUR_HOT_INLINE uint32_t ticket_room(uint32_t ticket)
{
    return (1u << ticket_session_bits(ticket)) - 1;
}

SPUR_HOT_INLINE uint32_t ticket_span_id(uint32_t ticket)
{
    return ticket >> ticket_session_bits(ticket);
}

#endif
