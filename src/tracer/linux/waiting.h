/* A writer whose ring has no room. All of this is safe in signal handlers, and may change errno. */
#ifndef SPUR_TRACER_LINUX_WAITING_H
#define SPUR_TRACER_LINUX_WAITING_H

#include "tracer/linux/room.h"

/*
 * Sleeps for a while, unless `consumed` has moved on. Returns false if the event is to be dropped
 * instead. The debt is the process's own, and starts at 0.
 *
 * Only blocking mode waits for a ring that has its full size. But where /dev/shm is too small for
 * that size, a crowd of writers could keep the recorder off the CPUs until all of it was taken.
 * They then give way, within bounds, to a recorder that gets on.
 */
bool spur_wait_for_room(const struct session *session, uint32_t group, struct ring *ring,
                        uint32_t consumed, enum room room, _Atomic int64_t *debt_until_ns);

/*
 * The recorder wakes one sleeper, since one may well fill the packet by itself. A writer that has
 * slept wakes the next when it has finished with that ring, which may be NULL.
 */
void spur_wake_next_sleeper(struct ring *ring);

#endif
