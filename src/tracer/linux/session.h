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
 *     SESSION_LOCK_CONTROL     that of the controller whose request is being answered
 *     SESSION_LOCK_RINGS + n   that of the process that writes ring n; not inherited
 *
 * Rings. A member adopts a ring of the group whose lock is free, or else takes the next new number,
 * sets the ring up, and publishes it in ring_states. So short-lived processes share a few streams.
 *
 * The doorbell. After closing a packet or adding a class, a member increments `doorbell`, and wakes
 * the recorder if `recorder_sleeps`. The recorder reads `doorbell`, does its work, sets
 * `recorder_sleeps`, and sleeps unless `doorbell` has changed. All of this is sequentially
 * consistent, so one side sees the other. Only the recorder clears its flag, so a member that dies
 * halfway cannot make it deaf.
 *
 * Changes. Only the recorder changes the rules or a class's conditions, or ends the session, and it
 * then raises `generation`. member.h tells how members learn of it.
 *
 * Requests. A controller fills `request`, increments `asked` and rings the doorbell. The recorder
 * fills in the answer, and sets `answered` to the same number.
 *
 * Nobody takes anything here on trust, and each has its own copy of the settings.
 */
#ifndef SPUR_TRACER_LINUX_SESSION_H
#define SPUR_TRACER_LINUX_SESSION_H

#include <limits.h>

#include "tracer/linux/class_table.h"
#include "tracer/linux/rules.h"
#include "tracer/linux/settings.h"

#define SESSION_FOLDER "/dev/shm"
#define SESSION_PATH_PREFIX SESSION_FOLDER "/spur-"
/* The recorder's children find the paths of their sessions here, with colons between them. */
#define SESSION_VARIABLE "SPUR_SESSION"

/* The last byte is the layout's version. */
#define SESSION_MAGIC "SpurShm\2"
#define RING_MAGIC "SpurRng\2"

enum {
    SESSION_PATH_BYTES = 64,
    SESSION_LINE_BYTES = 1024,
    REQUEST_TEXT_BYTES = 4096,
    /* Members remember this much of a generation, which is never all zeroes. */
    GENERATION_BITS = 22,
};

enum session_lock {
    SESSION_LOCK_RECORDER,
    SESSION_LOCK_MEMBERS,
    SESSION_LOCK_CONTROL,
    SESSION_LOCK_RINGS,
};

enum ring_state {
    RING_STATE_UNUSED,
    RING_STATE_LOCKED, /* its writer holds its lock, or is gone */
    RING_STATE_PINNED, /* its writer could not take the lock, so nobody else may adopt it */
};

enum request_kind {
    REQUEST_ENABLE,
    REQUEST_DISABLE,
    REQUEST_FILTER,
    REQUEST_SNAPSHOT,
};

struct session_request {
    uint32_t kind;
    uint32_t level;
    char text[REQUEST_TEXT_BYTES]; /* and then the answer */
    int32_t error;                 /* an errno */
};

struct session_header {
    char magic[8];
    uint32_t header_bytes;
    uint32_t word_bytes;
    struct settings settings;
    char directory[PATH_MAX]; /* only to be shown, and to tell sessions apart */
    int32_t founder_id;       /* the program that started the recorder for SPUR_OUTPUT, or 0 */
    _Atomic int32_t recorder_id;

    _Alignas(CACHE_LINE_BYTES) _Atomic uint32_t generation;
    _Atomic uint8_t has_conditions;
    _Atomic uint8_t ended;
    _Atomic uint8_t nobody_drains; /* so no writer may wait for room */
    _Atomic uint8_t founder_gone;
    _Atomic uint8_t stop_wanted;
    _Atomic uint8_t is_followed;  /* a reader wants events as they happen */
    _Atomic uint8_t awaits_event; /* see rounds.h */
    _Atomic uint8_t is_exact; /* every event reads the clock itself, as the kernel's events do */
    struct rules rules[2];    /* the generation's lowest bit tells which is in force */

    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t sequence;

    _Alignas(CACHE_LINE_BYTES) _Atomic uint32_t doorbell;
    _Atomic uint32_t recorder_sleeps;
    _Atomic uint8_t snapshot_wanted;
    _Atomic uint8_t had_oversized_event;
    _Atomic uint8_t had_unknown_class;
    _Atomic uint64_t lost_without_ring;
    _Atomic uint32_t asked;
    _Atomic uint32_t answered;
    struct session_request request;

    _Atomic int64_t spare_bytes; /* by how much the rings may still grow, all together */
    _Atomic uint32_t rings_claimed;
    _Atomic uint32_t next_to_adopt; /* where the last search for a ring to adopt ended */
    _Atomic uint8_t ring_states[SESSION_MOST_RINGS];
    uint8_t ring_groups[SESSION_MOST_RINGS];

    struct class_table classes;
};

/* One process's view of a session. */
struct session {
    struct session_header *header;
    struct settings settings;
    void *membership; /* the mapping that holds SESSION_LOCK_MEMBERS */
    char path[SESSION_PATH_BYTES];
};

/* The size of a ring's mapping. */
size_t spur_session_ring_bytes(const struct settings *settings, uint32_t group);

uint64_t spur_session_file_bytes(const struct settings *settings);

/* The group of a ring that is published, or else MOST_GROUPS. */
static inline uint32_t session_group_of(const struct session *session, uint32_t index)
{
    uint32_t group = session->header->ring_states[index] == RING_STATE_UNUSED
                         ? MOST_GROUPS
                         : session->header->ring_groups[index];
    return group < session->settings.group_count ? group : MOST_GROUPS;
}

/* Takes the settings from a header, and checks both. */
bool spur_session_adopt_header(struct session *session, struct session_header *header);

/* The side of the recorder and of controllers */

/* Returns a descriptor that holds SESSION_LOCK_RECORDER, or -1 with errno. */
int spur_session_create(struct session *session, const struct settings *settings);

/* Maps the header. Returns a descriptor, or -1 with errno: EPROTO for another layout. */
int spur_session_map(struct session *session, const char *path);
void spur_session_unmap(struct session *session, int fd);

/* Returns NULL on failure. */
struct ring *spur_session_map_ring(const struct session *session, int fd, uint32_t index,
                                   uint32_t group);

/* Frees the memory of a ring's slots. */
void spur_session_empty_ring(const struct session *session, int fd, uint32_t index);

/* Raises the generation, with these rules in force. */
void spur_session_announce(const struct session *session, const struct rules *rules);

/* Returns when every event that begins will heed what was announced, or posted to a mailbox. */
void spur_session_await_heeding(void);

/* A member's side. These and the rest are safe in signal handlers, but may change errno. */

/* Fails with errno: EPROTO for another layout, and ESRCH if the recording is over. */
bool spur_session_join(struct session *session, const char *path);

/* Gives up SESSION_LOCK_MEMBERS. The header and the rings stay mapped. */
void spur_session_leave(struct session *session);

/* Returns a ring with an empty open packet for that owner alone, or NULL. */
struct ring *spur_session_claim_ring(const struct session *session, uint32_t group,
                                     struct ring_owner owner);

/*
 * For a ring that has no free slot, with what `consumed` was before that was found. Makes one more
 * slot usable, or else in flight mode gives the oldest packet up. False if it can do neither.
 */
bool spur_session_make_room(const struct session *session, uint32_t group, struct ring *ring,
                            uint32_t consumed);

void spur_session_ring_doorbell(const struct session *session);
/* This one keeps errno. */
void spur_session_want_snapshot(const struct session *session);
bool spur_session_has_recorder(const struct session *session);

#endif
