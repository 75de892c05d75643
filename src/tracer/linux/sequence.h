/*
 * Moves on a CPU's ring (see ring.h), as restartable sequences. Each processor's file gives:
 *
 *     sequence_step()          a whole ordinary move, on the ring of whichever CPU it is on
 *     sequence_commit_move()   step 3 of a general one
 *
 * Both return false, having committed nothing, if the move has to start again. If the thread is
 * preempted, moved or signalled within a sequence, the kernel resumes it at a label that must
 * follow the signature which the C library registered. The pointer to the descriptor is cleared
 * afterwards, since the kernel would follow it into a module that has been unloaded.
 *
 * Where there are no sequences, a thread is on no CPU, and so takes a ring of its own.
 */
#ifndef SPUR_TRACER_LINUX_SEQUENCE_H
#define SPUR_TRACER_LINUX_SEQUENCE_H

#include "tracer/linux/member.h"
#include "tracer/linux/ticks.h"

/* Where and when an event was recorded. */
struct receipt {
    struct ring *ring;
    uint64_t time_ns;
};

/* MOST_CPUS or more if the thread has no sequences, or is not identified. */
SPUR_HOT_INLINE uint32_t sequence_cpu(void)
{
    return (uint32_t)spur_thread.sequence_area->cpu;
}

#if defined(__LP64__) && defined(__GLIBC__) && __has_include(<sys/rseq.h>) && \
    (defined(__x86_64__) || defined(__aarch64__))

#include <sys/rseq.h>

_Static_assert(offsetof(struct rseq, cpu_id) == offsetof(struct sequence_area, cpu) &&
                   offsetof(struct rseq, rseq_cs) == offsetof(struct sequence_area, descriptor),
               "it is the start of the kernel's structure");
_Static_assert(offsetof(struct sequence_area, cpu) == 4 &&
                   offsetof(struct sequence_area, descriptor) == 8 &&
                   offsetof(struct ring, cursor) == 0 && offsetof(struct ring, latest_ns) == 8 &&
                   EVENT_HEADER_BYTES == 8 && SPUR_FEWEST_WORDS == 2 &&
                   sizeof(struct ring_store) == 24 && offsetof(struct ring_store, is_string) == 20,
               "the sequences know these");

/* It covers the code from label 1 to label 2, and starts again at 4. */
#define SEQUENCE_DESCRIPTOR               \
    ".pushsection .data.rel.ro, \"aw\"\n" \
    ".balign 32\n"                        \
    "3: .long 0, 0\n"                     \
    ".quad 1f, 2f - 1f, 4f\n"             \
    ".popsection\n"

#ifdef __x86_64__
#include "tracer/linux/sequence_x86_64.h"
#else
#include "tracer/linux/sequence_aarch64.h"
#endif

/* For a thread that it has not registered, the C library leaves a negative CPU there. */
static inline struct sequence_area *sequence_find_area(void)
{
    return (struct sequence_area *)(sequence_thread_pointer() + __rseq_offset);
}

static inline bool sequences_are_offered(void)
{
    return __rseq_size > 0;
}

#else

#define sequence_find_area() (&spur_no_sequence_area)
#define sequences_are_offered() false
#define sequence_step(lane, id, payload, receipt) \
    ((void)(lane), (void)(id), (void)(payload), (void)(receipt), false)
#define sequence_commit_move(...) false

#endif

/* Moves a value to the kind of register in which a sequence takes it. */
#ifndef SEQUENCE_PARK
#define SEQUENCE_PARK(value) ((void)0)
#endif

/* After a sequence: the value is still in the register of a first argument, which saves a move. */
#ifndef SEQUENCE_KEEP_FIRST
#define SEQUENCE_KEEP_FIRST(value) ((void)0)
#endif

#endif
