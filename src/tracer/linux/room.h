/*
 * The memory behind a session's rings. It follows what waits for the recorder, so that many
 * processes and threads fit a small /dev/shm.
 *
 * A ring starts with one slot, and a slot with one page, but for the first few. Writers add both as
 * they need them, within the session's budget: half of what /dev/shm has, less what others use.
 * Once a quarter of that is spent, memory is scarce. Packets then grow only as far as their ring
 * has fallen behind, and the recorder frees each slot that it has emptied.
 *
 * A disk can hold the recorder up for longer than a fast writer's ring lasts. So a session may have
 * large rings in reserve. They never make memory scarce, and keep none that they do not need.
 *
 * The writers' side is safe in signal handlers, and may change errno.
 */
#ifndef SPUR_TRACER_LINUX_ROOM_H
#define SPUR_TRACER_LINUX_ROOM_H

#include "tracer/linux/session.h"

/* Gives a new session's header its memory. Returns its thread log's capacity, or 0 with errno. */
uint32_t spur_room_open_header(int fd);

/* Whether the session can afford one more ring of the reserve, and that would be drained. */
bool spur_room_allows_reserve(const struct session *session);

/* Gives a new ring its first memory. The descriptor may be -1. */
bool spur_room_open(const struct session *session, int fd, uint32_t index, uint32_t group,
                    struct ring *ring);

/* For a ring that another process has used. */
bool spur_room_reopen(const struct session *session, uint32_t group, struct ring *ring);

enum room {
    ROOM_READY,
    ROOM_CHANGED, /* so ask again */
    ROOM_FULL,    /* until the recorder has taken a packet */
    ROOM_SHORT,   /* the same, though the ring would be larger if there were memory */
    ROOM_NONE,
};

/*
 * Step 1 of a move (see ring.h), up to the clock. It finds room for an event that the ring can
 * hold, or with NULL for a new packet. In flight mode it may give the oldest packet up.
 */
enum room spur_room_begin_move(const struct session *session, uint32_t group, struct ring *ring,
                               struct ring_move *move, const struct ring_event *event);

/* The recorder's side */

void spur_room_set_budget(const struct session *session, int fd);

/* For a packet that has been taken, just before `consumed` passes it. */
void spur_room_free_slot(const struct session *session, int fd, uint32_t index, uint32_t group,
                         struct ring *ring, uint32_t slot);

/* For a session that has ended, though a process may still have the ring. */
void spur_room_free_ring(const struct session *session, int fd, uint32_t index, uint32_t group);

#endif
