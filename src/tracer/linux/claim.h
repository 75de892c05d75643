/*
 * Finding a ring to write to. A writer adopts a ring of the group whose holder has gone, or else
 * takes the next new number, sets the ring up, and publishes it in `ring_states`. So short-lived
 * processes share a few streams.
 *
 * `ring_holders` names each holder, so within one PID namespace the kernel can be asked whether it
 * is still there. That works even for a process that has changed its user or its root, and so can
 * no longer open the file. Across namespaces and after an exec, the ring's lock tells (see
 * session.h). Whichever way it has found out, the adopter is the one that swaps the holder's word.
 *
 * All of this is safe in signal handlers, and may change errno.
 */
#ifndef SPUR_TRACER_LINUX_CLAIM_H
#define SPUR_TRACER_LINUX_CLAIM_H

#include "tracer/linux/session.h"

union ring_holder {
    uint64_t word;
    struct {
        uint64_t pid_namespace : 32; /* its inode, or 0 if that is not known */
        uint64_t process_id : EVENT_THREAD_BITS;
        uint64_t program : 9; /* most likely differs after an exec */
        uint64_t has_lock : 1;
    };
};

/* Returns a ring with an empty open packet for that holder alone, or NULL. */
struct ring *spur_claim_ring(const struct session *session, uint32_t group,
                             union ring_holder holder, struct ring_owner owner,
                             uint32_t process_instance);

/* One that has a number, but lies in this process's own memory and is never published. */
struct ring *spur_claim_private_ring(const struct session *session, uint32_t group,
                                     struct ring_owner owner);

/* Unmaps a ring that no other thread has seen. */
void spur_claim_release(const struct session *session, uint32_t group, struct ring *ring);

/* Puts zeroed memory in the place of a ring that other threads may be writing to. */
void spur_claim_retire(const struct session *session, uint32_t group, struct ring *ring);

#endif
