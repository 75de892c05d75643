#include "tracer/linux/writer.h"

#include <alloca.h>
#include <errno.h>

#include "tracer/linux/waiting.h"

enum {
    /* A debugger that single-steps would otherwise restart a move for ever. */
    MOST_RESTARTS = 10000,
    CLAIM_PAUSE_NS = 100 * 1000 * 1000,
    MOST_SEAT_TRIES = 64,
    FEW_SEATS = 4,
    /* After a longer pause, the thread may be in another time namespace. */
    CLOCK_CHECK_NS = 100 * MILLISECOND_NS,
    READING_ATTEMPTS = 3,
};

struct target {
    struct attachment *attachment;
    uint32_t group;
    struct lane *lane;
    bool is_seated;
    uint32_t depth; /* of the seat */
    struct ring_store *stores;
    struct receipt *receipt;
};

/* Finding a ring */

static struct ring *claim_ring(const struct target *target, struct ring *_Atomic *place,
                               int32_t cpu)
{
    const struct session *session = &target->attachment->session;
    int64_t now_ns = spur_clock_ns(CLOCK_MONOTONIC);
    if (target->attachment->ended || now_ns < target->lane->no_claims_before_ns)
        return NULL;
    spur_clock_check();
    struct ring *claimed = spur_claim_ring(session, target->group, spur_member_holder(),
                                           (struct ring_owner){spur_thread.process_id, cpu},
                                           spur_member_instance(target->attachment));
    struct ring *ring = NULL;
    if (!claimed) {
        target->lane->no_claims_before_ns = now_ns + CLAIM_PAUSE_NS;
        return *place;
    }
    if (!atomic_compare_exchange_strong(place, &ring, claimed)) {
        spur_claim_release(session, target->group, claimed);
        return ring;
    }
    /* Pairs with detach(): it sees our ring, or we see this. */
    if (target->attachment->ended)
        spur_member_retire_ring(target->attachment, target->group, place);
    return claimed;
}

static struct ring *ring_of_cpu(const struct target *target, uint32_t cpu)
{
    struct ring *ring = lane_cpu_ring(target->lane, cpu);
    return ring || cpu >= MOST_CPUS ? ring : claim_ring(target, &target->lane->by_cpu[cpu], cpu);
}

/* Asking the kernel who has died needs no destructor, and so works in handlers and destructors. */
static uint32_t take_seat(void)
{
    struct process_tables *tables = spur_process.tables;
    uint32_t taken = tables->seats_taken;
    uint32_t tries = taken < MOST_SEAT_TRIES || taken == MOST_SEATS ? taken : MOST_SEAT_TRIES;
    for (; tries; tries--) {
        uint32_t seat = tables->next_seat++ % taken;
        int32_t sitter = tables->sitters[seat];
        if (sitter && spur_thread_is_gone(sitter) &&
            atomic_compare_exchange_strong(&tables->sitters[seat], &sitter, spur_thread.id))
            return seat + 1;
    }
    while (taken < MOST_SEATS) {
        if (atomic_compare_exchange_weak(&tables->seats_taken, &taken, taken + 1)) {
            tables->sitters[taken] = spur_thread.id;
            return taken + 1;
        }
    }
    return 0;
}

static struct ring *ring_of_thread(const struct target *target)
{
    uint32_t depth = target->depth;
    if (depth < MOST_NESTED_EVENTS && !spur_thread.seats[depth])
        spur_thread.seats[depth] = take_seat();
    uint32_t seat = depth < MOST_NESTED_EVENTS ? spur_thread.seats[depth] : 0;
    struct ring *_Atomic *place = seat ? &target->lane->by_seat[seat] : NULL;
    struct ring *ring = place ? *place : NULL;
    return ring || !place ? ring : claim_ring(target, place, RING_NO_CPU);
}

static struct ring *find_ring(const struct target *target, uint32_t cpu)
{
    return target->is_seated ? ring_of_thread(target) : ring_of_cpu(target, cpu);
}

/* General moves */

/* Takes the ticks halfway between two readings around the clock's, if nothing came between. */
static struct clock_reading read_clock_once(const struct session *session)
{
    if (!spur_process.ticks_are_fit)
        return (struct clock_reading){.time_ns = spur_clock_now_ns()};
    struct clock_reading now = {.is_strict = session->header->is_strict};
    for (int i = 0; i < READING_ATTEMPTS && !now.has_ticks; i++) {
        uint64_t before_ticks = ticks_now();
        now.time_ns = spur_clock_now_ns();
        uint64_t took_ticks = ticks_now() - before_ticks;
        now.time_ticks = before_ticks + took_ticks / 2;
        now.has_ticks = took_ticks <= ticks_of_a_reading(now.is_strict);
    }
    return now;
}

static struct clock_reading read_clock(const struct session *session)
{
    struct clock_reading now = read_clock_once(session);
    /* The last event's time may be a little ahead of the clock. */
    if (now.time_ns + MILLISECOND_NS - spur_thread.latest_ns < CLOCK_CHECK_NS)
        return now;
    spur_clock_check();
    return read_clock_once(session);
}

/* Whether this is the first event since a live recorder went to sleep: see rounds.h. */
static bool is_awaited(struct session_header *header)
{
    return atomic_load_explicit(&header->awaits_event, memory_order_relaxed) &&
           atomic_exchange(&header->awaits_event, false);
}

enum attempt {
    ATTEMPT_DONE,
    ATTEMPT_FAILED,
    ATTEMPT_FULL,
    ATTEMPT_SLEPT,
    ATTEMPT_RESTARTED,
};

static void drop(const struct target *target, struct ring *ring)
{
    atomic_fetch_add_explicit(ring ? &ring->lost
                                   : &target->attachment->session.header->lost_without_ring,
                              1, memory_order_relaxed);
}

/* A cpu of MOST_CPUS or more stands for a seat. */
static enum attempt attempt_move(const struct target *target, struct ring *ring, uint32_t cpu,
                                 struct ring_event *event)
{
    const struct session *session = &target->attachment->session;
    if (!ring || !event || target->attachment->ended)
        return ATTEMPT_FAILED;
    struct ring_move move;
    move.stores = target->stores;
    uint32_t consumed = atomic_load(&ring->consumed);
    enum room room = spur_room_begin_move(session, target->group, ring, &move, event);
    if (room == ROOM_CHANGED)
        return ATTEMPT_RESTARTED;
    if (room != ROOM_READY)
        return spur_wait_for_room(session, target->group, ring, consumed, room,
                                  &target->lane->debt_until_ns)
                   ? ATTEMPT_SLEPT
               : room == ROOM_FULL ? ATTEMPT_FULL
                                   : ATTEMPT_FAILED;
    event->thread_id = spur_thread.id;
    event->earliest_ns = spur_thread.latest_ns + 1;
    struct clock_reading now = read_clock(session);
    /* Shortcuts will use the new timebase without looking for changes: see member.h. */
    member_refresh();
    spur_ring_plan_move(ring, &move, event, &now);
    if (cpu >= MOST_CPUS)
        spur_ring_commit_move(ring, &move);
    else if (!sequence_commit_move(cpu, ring, &move))
        return ATTEMPT_RESTARTED;
    spur_thread.latest_ns = move.time_ns;
    *target->receipt = (struct receipt){ring, move.time_ns};
    if (session->settings.groups[target->group].mode != MODE_FLIGHT &&
        (is_awaited(session->header) || move.opens_packet))
        spur_session_ring_doorbell(session);
    return ATTEMPT_DONE;
}

static enum attempt attempt_in_reserve(const struct target *target, uint32_t cpu,
                                       struct ring_event *event)
{
    struct target reserve = *target;
    if (!(reserve.group =
              settings_reserve_of(&target->attachment->session.settings, target->group)))
        return ATTEMPT_FULL;
    reserve.lane = &target->attachment->tables->lanes[reserve.group];
    return attempt_move(&reserve, find_ring(&reserve, cpu), cpu, event);
}

/* Unless it is seated, the thread takes the ring of whichever CPU it is on. */
static void move_until_done(const struct target *target, struct ring_event *event)
{
    struct ring *slept_on = NULL;
    for (int restarts = 0;;) {
        uint32_t cpu = target->is_seated ? MOST_CPUS : sequence_cpu();
        struct ring *ring = find_ring(target, cpu);
        if (ring != slept_on) {
            spur_wake_next_sleeper(slept_on);
            slept_on = NULL;
        }
        enum attempt outcome =
            attempt_move(target, ring, cpu, restarts < MOST_RESTARTS ? event : NULL);
        if (outcome == ATTEMPT_FULL)
            outcome = attempt_in_reserve(target, cpu, event);
        if (outcome == ATTEMPT_SLEPT) {
            slept_on = ring;
        } else if (outcome == ATTEMPT_RESTARTED) {
            restarts++;
        } else {
            if (outcome != ATTEMPT_DONE)
                drop(target, ring);
            break;
        }
    }
    spur_wake_next_sleeper(slept_on);
}

static bool needs_seat(const struct target *target)
{
    const struct session *session = &target->attachment->session;
    uint32_t cpu = sequence_cpu();
    if (session->settings.is_per_thread || cpu >= MOST_CPUS)
        return true;
    return !lane_cpu_ring(target->lane, cpu) &&
           session->header->rings_claimed >= session->settings.most_rings / 4 &&
           (spur_thread.seats[0] || spur_process.tables->seats_taken < FEW_SEATS);
}

struct receipt spur_writer_move(struct attachment *attachment, uint32_t group,
                                struct ring_event *event)
{
    int saved_errno = errno;
    struct receipt receipt = {0};
    size_t store_count = RING_OWN_STORES + (event ? event->piece_count : 0);
    struct target target = {.attachment = attachment,
                            .group = group,
                            .lane = &attachment->tables->lanes[group],
                            .depth = atomic_load_explicit(&spur_thread.depth, memory_order_relaxed),
                            .stores = alloca(store_count * sizeof *target.stores),
                            .receipt = &receipt};
    target.is_seated = needs_seat(&target);
    writer_set_depth(target.depth + target.is_seated);
    move_until_done(&target, event);
    writer_set_depth(target.depth);
    errno = saved_errno;
    return receipt;
}
