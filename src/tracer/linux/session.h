/*
 * A session: one recording's shared memory. It is a sparse file in /dev/shm, for its owner only,
 * which the recorder creates and each traced process, a member, maps.
 *
 *     | struct session_header, with the event classes | ring 0 | ring 1 | ...
 *
 * Who is alive. Locks on single bytes of the file tell. Each is held through a mapping, so it
 * survives the closing of descriptors, and the kernel drops it at exit, exec or death.
 *
 *     SESSION_LOCK_RECORDER    the recorder's
 *     SESSION_LOCK_MEMBERS     shared by the members, and inherited by fork(); the recorder waits
 *                              for it to learn that the last has gone, and then none can join
 *     SESSION_LOCK_RINGS + n   that of the process that writes ring n; not inherited
 *
 * Rings. A member adopts a ring whose lock is free, or else takes the next new number, sets the
 * ring up, and publishes it in ring_states. So short-lived processes share a few streams.
 *
 * The doorbell. After closing a packet or adding a class, a member increments `doorbell`, and wakes
 * the recorder if `recorder_sleeps`. The recorder reads `doorbell`, does its work, sets
 * `recorder_sleeps`, and sleeps unless `doorbell` has changed. All of this is sequentially
 * consistent, so one side sees the other. Only the recorder clears its flag, so a member that dies
 * halfway cannot make it deaf.
 *
 * The recorder takes nothing here on trust: it has its own copy of the geometry.
 */
#ifndef SPUR_TRACER_LINUX_SESSION_H
#define SPUR_TRACER_LINUX_SESSION_H

#include <pthread.h>

#include "tracer/core/ring.h"
#include "tracer/linux/system.h"

#define SESSION_PATH_PREFIX "/dev/shm/spur-"
/* The recorder's children find the session's path in this variable. */
#define SESSION_VARIABLE "SPUR_SESSION"

enum {
    SESSION_PATH_BYTES = 64,
    SESSION_MOST_RINGS = 4096,
    SESSION_CLASS_BYTES = 8 << 20,
    SESSION_CLASS_BUCKETS = 4096,
    SESSION_NO_CLASS = 1 << EVENT_WIDE_ID_BITS,
};

enum session_lock {
    SESSION_LOCK_RECORDER,
    SESSION_LOCK_MEMBERS,
    SESSION_LOCK_RINGS,
};

enum ring_state {
    RING_STATE_UNUSED,
    RING_STATE_LOCKED, /* its writer holds its lock, or is gone */
    RING_STATE_PINNED, /* its writer could not take the lock, so nobody else may adopt it */
};

struct session_geometry {
    uint32_t slot_bytes;
    uint32_t slot_count;
    uint32_t most_rings;
};

/* In `classes`, each aligned to its type, and followed by what spur_class_encode() wrote. */
struct session_class {
    uint32_t size_bytes; /* of what follows */
    uint32_t id;         /* counted from 1 */
    uint32_t next;       /* in its bucket: an offset plus one, or 0 */
};

struct session_header {
    char magic[8];
    uint32_t header_bytes; /* differs between word sizes and C libraries */
    struct session_geometry geometry;
    _Atomic bool blocking;
    int32_t founder_id; /* the program that started the recorder for SPUR_OUTPUT, or 0 */
    _Atomic int32_t recorder_id;

    _Atomic bool founder_gone;
    _Atomic bool stop_wanted;
    _Atomic bool ended;
    _Atomic uint32_t doorbell;
    _Atomic uint32_t recorder_sleeps;
    _Atomic uint64_t lost_without_ring;

    _Atomic int64_t spare_slots; /* by how many the rings may still grow, all together */
    _Atomic uint32_t rings_claimed;
    _Atomic uint32_t next_to_adopt; /* where the last search for a ring to adopt ended */
    _Atomic uint8_t ring_states[SESSION_MOST_RINGS];

    /* Members append under the mutex, and commit by storing classes_bytes. */
    pthread_mutex_t classes_mutex;
    uint32_t class_count;
    uint32_t classes_populated_bytes;
    _Atomic uint32_t classes_bytes;
    uint32_t class_buckets[SESSION_CLASS_BUCKETS];
    _Alignas(struct session_class) char classes[SESSION_CLASS_BYTES];
};

/* One process's view of a session. */
struct session {
    struct session_header *header;
    struct session_geometry geometry;
    void *membership; /* the mapping that holds SESSION_LOCK_MEMBERS */
    char path[SESSION_PATH_BYTES];
};

static inline size_t session_class_stride(size_t size_bytes)
{
    const size_t alignment = _Alignof(struct session_class);
    return (sizeof(struct session_class) + size_bytes + alignment - 1) / alignment * alignment;
}

/* The recorder's side */

/* Returns a descriptor that holds SESSION_LOCK_RECORDER, or -1 with errno. */
int spur_session_create(struct session *session, const char *name, size_t buffer_bytes);

/* Maps a ring that is published in ring_states. Returns NULL on failure. */
struct ring *spur_session_map_ring(const struct session *session, int fd, uint32_t index);

/* A member's side */

/* Fails with errno: EPROTO for another layout, and ESRCH if the recording is over. */
bool spur_session_join(struct session *session, const char *path);

/* Gives up SESSION_LOCK_MEMBERS. The header and the rings stay mapped. */
void spur_session_leave(struct session *session);

/* Returns the ID of that class, adding it if it is new, or SESSION_NO_CLASS if there is no room. */
uint32_t spur_session_add_class(struct session *session, const struct spur_site_class *declaration);

/* Both sides. These are safe in signal handlers, but may change errno. */

/* Returns a ring with an empty open packet for that owner alone, or NULL. */
struct ring *spur_session_claim_ring(const struct session *session, struct ring_owner owner);
void spur_session_unmap_ring(const struct session *session, struct ring *ring);

/* Makes one more slot usable. False if there is none, or no memory for it. */
bool spur_session_grow_ring(const struct session *session, struct ring *ring);

void spur_session_ring_doorbell(const struct session *session);
bool spur_session_has_recorder(const struct session *session);

#endif
