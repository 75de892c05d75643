/*
 * Finds the ring for an event and makes the move (see ring.h).
 *
 * A thread with restartable sequences writes to its CPU's ring. Any other takes a seat: rings of
 * its own, which pass to another thread after its death. A signal handler that interrupts an event
 * takes a further seat, so a seat never has two writers. Rings are claimed by the first event that
 * needs them. In a crowded session, a process's first few threads take seats in place of further
 * CPUs' rings, so that many small processes fit on a machine with many CPUs.
 *
 * All of this is safe in signal handlers, and keeps errno.
 */
#ifndef SPUR_TRACER_LINUX_WRITER_H
#define SPUR_TRACER_LINUX_WRITER_H

#include "tracer/linux/member.h"
#include "tracer/linux/processor.h"

/* Records the event, or counts it as lost; a NULL one is only counted. Identify the thread first.
 */
void spur_writer_move(struct attachment *attachment, uint32_t group, struct ring_event *event);

/* A handler that interrupts either of these leaves the depth as it found it. */
SPUR_HOT_INLINE uint32_t writer_enter_seat(void)
{
    uint32_t depth = atomic_load_explicit(&spur_thread.depth, memory_order_relaxed);
    atomic_store_explicit(&spur_thread.depth, depth + 1, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return depth;
}

SPUR_HOT_INLINE void writer_leave_seat(uint32_t depth)
{
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&spur_thread.depth, depth, memory_order_relaxed);
}

/* NULL if the thread has no seat at that depth. */
SPUR_HOT_INLINE struct ring *_Atomic *writer_seat_ring(struct lane *lane, uint32_t depth)
{
    return depth < MOST_NESTED_EVENTS && spur_thread.seats[depth] &&
                   spur_thread.process_id == spur_process.tables->process_id
               ? &lane->by_seat[spur_thread.seats[depth] - 1]
               : NULL;
}

/*
 * Ordinary moves. Each returns false, having recorded nothing, if it takes a general one. They
 * compare the stamp after they have loaded the ring: see member.h.
 */

struct small_event {
    uint32_t stamp;
    uint32_t id; /* below the escape */
    const uint64_t *words;
    size_t size_bytes;
};

SPUR_HOT_INLINE bool writer_plan_step(struct ring *ring, struct ring_step *step,
                                      struct small_event event)
{
    return event.stamp == atomic_load_explicit(&spur_process.stamp, memory_order_relaxed) &&
           spur_thread.id &&
           ring_plan_step(ring, step, event.id, spur_thread.id, spur_thread.earliest_ns,
                          event.size_bytes, processor_ticks);
}

SPUR_HOT_INLINE struct ring *writer_cpu_ring(struct lane *lane, uint32_t cpu)
{
    /* Pairs with the exchange in claim_ring(). */
    return cpu < MOST_CPUS ? atomic_load_explicit(&lane->by_cpu[cpu], memory_order_acquire) : NULL;
}

SPUR_HOT_INLINE bool writer_step_on_cpu(struct ring *ring, uint32_t cpu, struct small_event event)
{
    struct ring_step step;
    if (SPUR_RARELY(!writer_plan_step(ring, &step, event) ||
                    !processor_commit_step(spur_process.rseq_offset, cpu, ring, &step, event.words,
                                           event.size_bytes)))
        return false;
    spur_thread.earliest_ns = step.time_ns + 1;
    return true;
}

SPUR_HOT_INLINE bool writer_step_from_seat(struct lane *lane, struct small_event event)
{
    uint32_t depth = writer_enter_seat();
    struct ring *_Atomic *place = writer_seat_ring(lane, depth);
    struct ring *ring = place ? atomic_load_explicit(place, memory_order_acquire) : NULL;
    struct ring_step step;
    if (SPUR_RARELY(!ring || !writer_plan_step(ring, &step, event))) {
        writer_leave_seat(depth);
        return false;
    }
    ring_commit_step(ring, &step, event.words, event.size_bytes);
    spur_thread.earliest_ns = step.time_ns + 1;
    writer_leave_seat(depth);
    return true;
}

SPUR_HOT_INLINE bool writer_step(struct lane *lane, struct small_event event)
{
    uint32_t cpu = processor_cpu(spur_process.rseq_offset);
    struct ring *ring = writer_cpu_ring(lane, cpu);
    return ring ? writer_step_on_cpu(ring, cpu, event) : writer_step_from_seat(lane, event);
}

#endif
