#include "tracer/linux/waiting.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    RECORDER_CHECK_NS = 200 * MILLISECOND_NS,
    MOST_STALL_NS = 100 * MILLISECOND_NS,
    /* A process gives way for one part in so many of its time, and for a second at a stretch. */
    GIVING_SHARE = 10,
};

static void sleep_on(const struct session *session, struct ring *ring, uint32_t consumed,
                     long limit_ns)
{
    /* Pairs with release_packet(): it sees the sleeper, or the futex sees the new count. */
    atomic_fetch_add(&ring->sleepers, 1);
    /* Whoever closed the last packet may have died before ringing. */
    spur_session_ring_doorbell(session);
    spur_futex_wait(&ring->consumed, consumed, &(struct timespec){.tv_nsec = limit_ns});
    atomic_fetch_sub(&ring->sleepers, 1);
}

static bool is_real_time(void)
{
    long policy = syscall(SYS_sched_getscheduler, 0) & ~SCHED_RESET_ON_FORK;
    return policy != SCHED_OTHER && policy != SCHED_BATCH && policy != SCHED_IDLE;
}

static bool give_way(const struct session *session, struct ring *ring, uint32_t consumed,
                     _Atomic int64_t *debt_until_ns)
{
    struct session_header *header = session->header;
    uint32_t taken = header->packets_taken;
    if (header->stalled_at == taken + 1)
        return false;
    int64_t before_ns = spur_clock_ns(CLOCK_MONOTONIC);
    int64_t until_ns = *debt_until_ns;
    if (until_ns - before_ns > (int64_t)GIVING_SHARE * SECOND_NS || is_real_time())
        return false;
    sleep_on(session, ring, consumed, MOST_STALL_NS);
    int64_t took_ns = spur_clock_ns(CLOCK_MONOTONIC) - before_ns;
    /* Threads that sleep side by side count once. */
    atomic_compare_exchange_strong(debt_until_ns, &until_ns,
                                   (until_ns > before_ns ? until_ns : before_ns) +
                                       took_ns * GIVING_SHARE);
    if (took_ns >= MOST_STALL_NS && header->packets_taken == taken)
        header->stalled_at = taken + 1;
    return true;
}

bool spur_wait_for_room(const struct session *session, uint32_t group, struct ring *ring,
                        uint32_t consumed, enum room room, _Atomic int64_t *debt_until_ns)
{
    struct session_header *header = session->header;
    if (room == ROOM_NONE || header->nobody_drains || header->ended)
        return false;
    if (session->settings.groups[group].mode != MODE_BLOCKING)
        return room == ROOM_SHORT && give_way(session, ring, consumed, debt_until_ns);
    sleep_on(session, ring, consumed, RECORDER_CHECK_NS);
    if (atomic_load(&ring->consumed) == consumed && !spur_session_has_recorder(session))
        header->nobody_drains = true;
    return true;
}

void spur_wake_next_sleeper(struct ring *ring)
{
    if (ring && atomic_load(&ring->sleepers))
        spur_futex_wake_one(&ring->consumed);
}
