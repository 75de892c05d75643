#include "tracer/linux/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "tracer/linux/room.h"

enum {
    MOST_ADOPTION_TRIES = 64,
    TAKE_OVER_ATTEMPTS = 3,
};

struct claim {
    const struct session *session;
    int fd; /* -1 if the file can no longer be opened */
    uint32_t group;
    union ring_holder holder;
    struct ring_owner owner;
    uint32_t process_instance;
    bool is_private;
};

/* Mappings */

static size_t place_bytes(const struct session *session, uint32_t group)
{
    return session_view_bytes(session, group) + session_ring_bytes(session, group);
}

void spur_claim_release(const struct session *session, uint32_t group, struct ring *ring)
{
    munmap(session_ring_place(session, group, ring), place_bytes(session, group));
}

void spur_claim_retire(const struct session *session, uint32_t group, struct ring *ring)
{
    spur_replace_mapping(session_ring_place(session, group, ring), place_bytes(session, group));
}

/* All of it is hidden, and left out of core files, until room.c says otherwise. */
static struct ring *map_ring(const struct claim *claim, uint32_t index)
{
    const struct session *session = claim->session;
    uint64_t offset_bytes = session_ring_offset(session, index);
    size_t size_bytes = session_ring_bytes(session, claim->group);
    size_t view_bytes = session_view_bytes(session, claim->group);
    char *place = NULL;
    if (view_bytes && claim->fd >= 0)
        place = spur_map_for_cores(claim->fd, offset_bytes - RING_GAP_BYTES,
                                   view_bytes + size_bytes, 0);
    if (!place && !(place = spur_map_partly(-1, 0, view_bytes + size_bytes, 0)))
        return NULL;
    void *ring = claim->fd >= 0 || claim->is_private
                     ? spur_map_partly(claim->fd, offset_bytes, size_bytes, 0)
                     : spur_map_again(session->first_page, offset_bytes, size_bytes);
    if (!ring || !spur_move_mapping(ring, size_bytes, place + view_bytes)) {
        munmap(place, view_bytes + size_bytes);
        return NULL;
    }
    madvise(place, view_bytes + size_bytes, MADV_DONTFORK);
    madvise(place, view_bytes + size_bytes, MADV_DONTDUMP);
    return (struct ring *)(place + view_bytes);
}

/* Adopting */

static bool try_lock(const struct claim *claim, uint32_t index, short type)
{
    return claim->fd >= 0 && spur_lock_try(claim->fd, SESSION_LOCK_RINGS + index, type);
}

/* Closes the last owner's packet, so that each packet has the events of one process. */
static bool take_over(const struct claim *claim, struct ring *ring)
{
    struct ring_store stores[RING_OWN_STORES];
    struct ring_move move = {.stores = stores};
    enum room room = ROOM_CHANGED;
    for (int i = 0; i < TAKE_OVER_ATTEMPTS && room == ROOM_CHANGED; i++)
        room = spur_room_begin_move(claim->session, claim->group, ring, &move, NULL);
    if (room != ROOM_READY)
        return false;
    ring->owner = claim->owner;
    ring->process_instance = claim->process_instance;
    spur_ring_plan_move(ring, &move, NULL, &(struct clock_reading){.time_ns = spur_clock_now_ns()});
    spur_ring_commit_move(ring, &move);
    return true;
}

/* Whether its number means the same process to us, and that is another. */
static bool is_neighbour(union ring_holder other, union ring_holder own)
{
    return own.pid_namespace && other.pid_namespace == own.pid_namespace && other.process_id &&
           other.process_id != own.process_id;
}

static struct ring *adopt_ring(const struct claim *claim, uint32_t index)
{
    const struct session *session = claim->session;
    if (session_group_of(session, index) != claim->group)
        return NULL;
    _Atomic uint64_t *word = &session->header->ring_holders[index];
    union ring_holder last = {*word};
    union ring_holder own = claim->holder;
    own.has_lock = last.has_lock;
    bool is_gone = is_neighbour(last, own);
    if (last.word == own.word || (is_gone && (kill(last.process_id, 0) == 0 || errno != ESRCH)))
        return NULL;
    own.has_lock = try_lock(claim, index, F_WRLCK);
    uint64_t expected = last.word;
    if ((is_gone || (own.has_lock && last.has_lock)) &&
        atomic_compare_exchange_strong(word, &expected, own.word)) {
        struct ring *ring = map_ring(claim, index);
        if (ring && spur_room_reopen(session, claim->group, ring) && take_over(claim, ring)) {
            if (session->settings.groups[claim->group].mode != MODE_FLIGHT)
                spur_session_ring_doorbell(session);
            return ring;
        }
        if (ring)
            spur_claim_release(session, claim->group, ring);
        *word = last.word;
    }
    if (own.has_lock)
        try_lock(claim, index, F_UNLCK);
    return NULL;
}

/* Each try is a system call, so few are made while new rings are to be had. */
static struct ring *adopt_any_ring(const struct claim *claim)
{
    struct session_header *header = claim->session->header;
    uint32_t most_rings = claim->session->settings.most_rings;
    uint32_t count = atomic_load(&header->rings_claimed);
    uint32_t tries = count < MOST_ADOPTION_TRIES ? count : MOST_ADOPTION_TRIES;
    if (count >= most_rings || header->lacked_memory)
        tries = count = count < most_rings ? count : most_rings;
    uint32_t next = atomic_load(&header->next_to_adopt);
    struct ring *ring = NULL;
    for (; tries && !ring; tries--)
        ring = adopt_ring(claim, next++ % count);
    atomic_store(&header->next_to_adopt, next);
    return ring;
}

/* Creating */

static struct ring *create_ring(const struct claim *claim)
{
    const struct session *session = claim->session;
    struct session_header *header = session->header;
    uint32_t places = session_ring_places(session, claim->group);
    uint32_t index = atomic_fetch_add(&header->rings_claimed, places);
    struct ring *ring =
        (uint64_t)index + places <= session->settings.most_rings ? map_ring(claim, index) : NULL;
    if (ring && spur_room_open(session, claim->fd, index, claim->group, ring)) {
        ring->process_instance = claim->process_instance;
        spur_ring_init(ring, session->settings.groups[claim->group].geometry, claim->owner,
                       spur_clock_now_ns());
        memcpy(ring->label.session_uuid, session->settings.identity.uuid, UUID_BYTES);
        ring->label.index = index;
        ring->label.group = header->ring_groups[index] = claim->group;
        memcpy(ring->label.magic, RING_MAGIC, sizeof ring->label.magic);
        union ring_holder own = claim->holder;
        own.has_lock = try_lock(claim, index, F_WRLCK);
        header->ring_holders[index] = own.word;
        atomic_store(&header->ring_states[index], !claim->is_private);
        return ring;
    }
    if (ring) {
        header->lacked_memory = true;
        spur_claim_release(session, claim->group, ring);
    }
    /* Hands the number back, unless a later one is out already. */
    uint32_t claimed = index + places;
    atomic_compare_exchange_strong(&header->rings_claimed, &claimed, index);
    return NULL;
}

struct ring *spur_claim_ring(const struct session *session, uint32_t group,
                             union ring_holder holder, struct ring_owner owner,
                             uint32_t process_instance)
{
    struct claim claim = {session, spur_open(AT_FDCWD, session->path, O_RDWR, 0),
                          group,   holder,
                          owner,   process_instance,
                          false};
    struct ring *ring = adopt_any_ring(&claim);
    if (!ring &&
        (!settings_is_reserve(&session->settings, group) || spur_room_allows_reserve(session)))
        ring = create_ring(&claim);
    spur_close(claim.fd);
    return ring;
}

struct ring *spur_claim_private_ring(const struct session *session, uint32_t group,
                                     struct ring_owner owner)
{
    session->header->has_private_rings = true;
    return create_ring(&(struct claim){session, -1, group, {0}, owner, 0, true});
}
