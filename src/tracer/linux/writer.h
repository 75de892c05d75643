/*
 * Finds the ring for an event and makes the move (see ring.h).
 *
 * A thread with restartable sequences writes to its CPU's ring. Any other takes a seat: rings of
 * its own, which pass to another thread after its death. A signal handler that interrupts an event
 * takes a further seat, so a seat never has two writers. Rings are claimed by the first event that
 * needs them. In a crowded session, a process's first few threads take seats in place of further
 * CPUs' rings, so that many small processes fit on a machine with many CPUs.
 *
 * An event that finds its ring full goes to the reserve's ring for the same CPU or seat, if there
 * is one to be had. If that fails too, the first ring counts the loss: its open packet spans it.
 *
 * All of this is safe in signal handlers, and keeps errno.
 */
#ifndef SPUR_TRACER_LINUX_WRITER_H
#define SPUR_TRACER_LINUX_WRITER_H

#include "tracer/linux/sequence.h"

/*
 * Records the event, or counts it as lost and gives a receipt with no ring. A NULL one is only
 * counted. Identify the thread first.
 */
struct receipt spur_writer_move(struct attachment *attachment, uint32_t group,
                                struct ring_event *event);

/* How many of its seats the thread is using. A handler leaves that as it found it. */
SPUR_HOT_INLINE void writer_set_depth(uint32_t depth)
{
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&spur_thread.depth, depth, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
}

/*
 * Ordinary moves, for an ID below the escape. Each returns false, having recorded nothing, if it
 * takes a general one. Only a payload of words is sure to get a receipt.
 */

SPUR_HOT_INLINE bool writer_step_alone(struct ring *ring, uint32_t id, struct small_payload payload,
                                       struct receipt *receipt)
{
#ifdef sequence_step_alone
    if (payload.form == SMALL_SHORT)
        return sequence_step_alone(ring, id, payload);
#endif
    struct ring_step step;
    int64_t size_bytes;
    if (SPUR_RARELY(
            !ring_plan_step(ring, &step, thread_header(id), spur_thread.latest_ns + 1, ticks_now) ||
            !small_store(payload, step.place + EVENT_HEADER_BYTES, step.room_bytes, &size_bytes)))
        return false;
    ring_commit_step(ring, &step, size_bytes);
    spur_thread.latest_ns = step.time_ns;
    *receipt = (struct receipt){ring, step.time_ns};
    return true;
}

SPUR_HOT_INLINE bool writer_step_from_seat(struct lane *lane, uint32_t id,
                                           struct small_payload payload, struct receipt *receipt)
{
    if (SPUR_RARELY(spur_word_differs((const uint32_t *)&spur_thread.depth, 0)))
        return false;
    writer_set_depth(1);
    /* A child of fork() finds no ring there, whatever seat its parent had. */
    struct ring *ring =
        atomic_load_explicit(&lane->by_seat[spur_thread.seats[0]], memory_order_acquire);
    bool is_done = !SPUR_RARELY(!ring) && writer_step_alone(ring, id, payload, receipt);
    writer_set_depth(0);
    return is_done;
}

SPUR_HOT_INLINE bool writer_step(struct lane *lane, uint32_t id, struct small_payload payload,
                                 struct receipt *receipt)
{
    return lane_cpu_ring(lane, sequence_cpu()) ? sequence_step(lane, id, payload, receipt)
                                               : writer_step_from_seat(lane, id, payload, receipt);
}

#endif
