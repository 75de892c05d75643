#include "tracer/linux/room.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum {
    /* By how much a packet's memory is multiplied at one go. */
    AMPLE_GROWTH = 4,
    SCARCE_GROWTH = 2,
    /* While memory is scarce, a packet may have this much for each one in the ring. */
    SCARCE_PACKET_BYTES = 8 << 10,
    /* Until this is spent a ring starts with a whole packet, so a lone program makes no call in it.
     */
    HEAD_START_BYTES = 2 << 20,
    /* For all the rings together. */
    RESERVE_ENDS_AT_BYTES = 1 << 30,
    RESERVE_SHARE_OF_PLACES = 8,
};

static bool would_be_scarce(const struct session_header *header, uint32_t more_bytes)
{
    return header->spent_bytes + more_bytes > header->budget_bytes / 4;
}

static bool is_scarce(const struct session_header *header)
{
    return would_be_scarce(header, 0);
}

/* The writers' side */

static struct ring_geometry geometry_of(const struct session *session, uint32_t group)
{
    return session->settings.groups[group].geometry;
}

/* Lets this process, and its core file, see that much of the ring. */
static bool reach(const struct session *session, uint32_t group, struct ring *ring,
                  uint32_t size_bytes)
{
    if (!spur_show(ring, size_bytes))
        return false;
    if (session->core_view)
        madvise(session_ring_place(session, group, ring), RING_GAP_BYTES + size_bytes, MADV_DODUMP);
    for (uint32_t known = ring->reach_bytes; known < size_bytes;)
        if (atomic_compare_exchange_weak(&ring->reach_bytes, &known, size_bytes))
            break;
    return true;
}

static bool reserve_may_take(const struct session_header *header, uint32_t size_bytes)
{
    return !would_be_scarce(header, size_bytes) &&
           header->spent_bytes + size_bytes <= RESERVE_ENDS_AT_BYTES;
}

bool spur_room_allows_reserve(const struct session *session)
{
    const struct session_header *header = session->header;
    return reserve_may_take(header, DEFAULT_BUFFER_BYTES) &&
           header->rings_claimed < session->settings.most_rings / RESERVE_SHARE_OF_PLACES &&
           !header->nobody_drains && spur_session_has_recorder(session);
}

bool spur_room_open(const struct session *session, int fd, uint32_t index, uint32_t group,
                    struct ring *ring)
{
    const size_t first_bytes = RING_HEADER_BYTES + RING_FIRST_BACKING_BYTES;
    /*
     * Writers that fault pages in side by side could share out the last memory so that none has a
     * ring. fallocate() takes all or nothing, for one of them at a time.
     */
    if (fd >= 0 &&
        fallocate(fd, FALLOC_FL_KEEP_SIZE, session_ring_offset(session, index), first_bytes) != 0 &&
        errno == ENOSPC)
        return false;
    /* With a second slot the ring can go on, in small packets, when /dev/shm has nothing left. */
    char *second = (char *)ring + ring_slot_offset(geometry_of(session, group).slot_bytes, 1);
    bool is_backed = spur_show(second, RING_FIRST_BACKING_BYTES) &&
                     spur_populate(second, RING_FIRST_BACKING_BYTES);
    spur_hide(second, RING_FIRST_BACKING_BYTES);
    if (!is_backed || !spur_show(ring, first_bytes) || !spur_populate(ring, first_bytes))
        return false;
    session->header->spent_bytes += first_bytes + RING_FIRST_BACKING_BYTES;
    return reach(session, group, ring, first_bytes);
}

bool spur_room_reopen(const struct session *session, uint32_t group, struct ring *ring)
{
    if (!spur_show(ring, RING_HEADER_BYTES))
        return false;
    uint32_t size_bytes = ring->reach_bytes;
    return size_bytes <= session_ring_bytes(session, group) &&
           reach(session, group, ring, size_bytes);
}

/* Gives that part of a slot memory. */
static bool back(const struct session *session, uint32_t group, struct ring *ring, uint32_t slot,
                 uint32_t from_bytes, uint32_t to_bytes, bool heeds_budget)
{
    struct session_header *header = session->header;
    struct ring_geometry geometry = geometry_of(session, group);
    if (slot >= geometry.slot_count || from_bytes >= to_bytes)
        return false;
    size_t offset_bytes = ring_slot_offset(geometry.slot_bytes, slot);
    uint32_t size_bytes = to_bytes - from_bytes;
    if (settings_is_reserve(&session->settings, group) && !reserve_may_take(header, size_bytes))
        return false;
    if ((heeds_budget && header->spent_bytes + size_bytes > header->budget_bytes) ||
        !reach(session, group, ring, offset_bytes + to_bytes) ||
        !spur_populate((char *)ring + offset_bytes + from_bytes, size_bytes)) {
        if (!header->lacked_memory)
            header->lacked_memory = true;
        return false;
    }
    header->spent_bytes += size_bytes;
    return true;
}

/* Raises a slot's room to at least that much. It counts only if the move is committed. */
static bool widen(const struct session *session, uint32_t group, struct ring *ring, uint32_t slot,
                  uint32_t *room_bytes, size_t needed_bytes, bool heeds_budget)
{
    uint32_t slot_bytes = geometry_of(session, group).slot_bytes;
    if (needed_bytes > ring_room_bytes(slot_bytes))
        return false;
    uint32_t from_bytes = ring_backing_bytes(*room_bytes);
    uint32_t to_bytes = from_bytes * (is_scarce(session->header) ? SCARCE_GROWTH : AMPLE_GROWTH);
    while (ring_room_bytes(to_bytes) < needed_bytes)
        to_bytes *= 2;
    to_bytes = to_bytes < slot_bytes ? to_bytes : slot_bytes;
    if (!back(session, group, ring, slot, from_bytes, to_bytes, heeds_budget))
        return false;
    *room_bytes = ring_room_bytes(to_bytes);
    return true;
}

static bool add_slot(const struct session *session, uint32_t group, struct ring *ring)
{
    uint32_t usable = atomic_load(&ring->usable_slots);
    bool is_second = usable == 1; /* it has had its memory from the start */
    if (!back(session, group, ring, usable, 0, RING_FIRST_BACKING_BYTES, !is_second))
        return false;
    /* If this fails, another writer has just done the same. */
    atomic_compare_exchange_strong(&ring->usable_slots, &usable, usable + 1);
    return true;
}

/* It is taken before the pages are, or threads that start together would each get one. */
static bool take_head_start(struct session_header *header, uint32_t slot_bytes)
{
    return header->spent_bytes < HEAD_START_BYTES && !is_scarce(header) &&
           header->head_start_bytes < HEAD_START_BYTES &&
           atomic_fetch_add(&header->head_start_bytes, slot_bytes) < HEAD_START_BYTES;
}

enum room spur_room_begin_move(const struct session *session, uint32_t group, struct ring *ring,
                               struct ring_move *move, const struct ring_event *event)
{
    uint32_t consumed = atomic_load(&ring->consumed);
    spur_ring_begin_move(ring, move);
    struct ring_window *window = &move->window;
    size_t event_bytes = event ? ring_event_most_bytes(event) : 0;
    size_t needed_bytes = event ? cursor_bytes(move->cursor) + event_bytes : SIZE_MAX;
    uint32_t slot_bytes = geometry_of(session, group).slot_bytes;
    if (move->cursor == RING_FIRST_CURSOR && take_head_start(session->header, slot_bytes))
        widen(session, group, ring, 0, &window->room_bytes, ring_room_bytes(slot_bytes), true);
    if (needed_bytes <= window->room_bytes)
        return ROOM_READY;

    bool is_flight = session->settings.groups[group].mode == MODE_FLIGHT;
    uint32_t backlog = window->packet_number - consumed;
    bool prefers_wider =
        is_flight || !is_scarce(session->header) ||
        ring_backing_bytes(window->room_bytes) < (backlog + 1ull) * SCARCE_PACKET_BYTES;
    if (prefers_wider &&
        widen(session, group, ring, window->slot, &window->room_bytes, needed_bytes, true))
        return ROOM_READY;
    /* The budget would refuse a large event for good. */
    if (spur_ring_choose_slot(ring, move) &&
        (event_bytes <= move->next_room_bytes || widen(session, group, ring, move->end.next_slot,
                                                       &move->next_room_bytes, event_bytes, false)))
        return ROOM_READY;
    bool has_slot = move->opens_packet;
    if (!spur_ring_is_current(ring, move) || (!has_slot && add_slot(session, group, ring)))
        return ROOM_CHANGED;
    move->opens_packet = false;
    if (!prefers_wider &&
        widen(session, group, ring, window->slot, &window->room_bytes, needed_bytes, true))
        return ROOM_READY;
    if (!backlog || (is_flight && has_slot))
        return ROOM_NONE;
    if (settings_is_reserve(&session->settings, group))
        return ROOM_FULL;
    if (!is_flight)
        return ring->usable_slots < geometry_of(session, group).slot_count ? ROOM_SHORT : ROOM_FULL;
    spur_ring_give_up_oldest(ring, consumed);
    return ROOM_CHANGED;
}

/* The recorder's side */

static int64_t count_free_bytes(int fd)
{
    struct statvfs space;
    return fstatvfs(fd, &space) == 0 && space.f_blocks ? (int64_t)(space.f_bavail * space.f_frsize)
                                                       : INT64_MAX / 2;
}

/* This also makes up for writers that counted the same pages twice. */
uint32_t spur_room_open_header(int fd)
{
    const int64_t free_bytes_per_note = 32 << 10, free_bytes = count_free_bytes(fd);
    uint32_t capacity = THREAD_LOG_NOTES;
    while (capacity > THREAD_LOG_FEWEST_NOTES && capacity * free_bytes_per_note > free_bytes)
        capacity /= 2;
    size_t first_bytes = offsetof(struct session_header, threads.places) +
                         capacity * sizeof(struct thread_log_place);
    return fallocate(fd, 0, 0, first_bytes) == 0 &&
                   fallocate(fd, 0, offsetof(struct session_header, classes),
                             offsetof(struct class_table, data)) == 0
               ? capacity
               : 0;
}

void spur_room_set_budget(const struct session *session, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return;
    int64_t spent_bytes = (int64_t)status.st_blocks * STAT_BLOCK_BYTES;
    session->header->spent_bytes = spent_bytes;
    session->header->budget_bytes = (spent_bytes + count_free_bytes(fd)) / 2;
}

static bool punch(int fd, uint64_t offset_bytes, size_t size_bytes)
{
    return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_bytes, size_bytes) == 0;
}

void spur_room_free_slot(const struct session *session, int fd, uint32_t index, uint32_t group,
                         struct ring *ring, uint32_t slot)
{
    uint32_t slot_bytes = geometry_of(session, group).slot_bytes;
    size_t offset_bytes = ring_slot_offset(slot_bytes, slot);
    struct ring_packet_end *end = &((struct ring_packet *)((char *)ring + offset_bytes))->end;
    uint32_t backing_bytes = ring_end_backing_bytes(end, slot_bytes);
    bool stays = !is_scarce(session->header) && !settings_is_reserve(&session->settings, group);
    if (backing_bytes <= RING_FIRST_BACKING_BYTES || stays)
        return;
    end->backing_kib = 0;
    if (punch(fd, session_ring_offset(session, index) + offset_bytes + RING_FIRST_BACKING_BYTES,
              slot_bytes - RING_FIRST_BACKING_BYTES))
        session->header->spent_bytes -= backing_bytes - RING_FIRST_BACKING_BYTES;
}

void spur_room_free_ring(const struct session *session, int fd, uint32_t index, uint32_t group)
{
    size_t size_bytes = session_ring_bytes(session, group);
    /* A writer that is on its way may touch a page again, which must not fail. */
    if (count_free_bytes(fd) / 2 > DEFAULT_BUFFER_BYTES && size_bytes > LARGEST_PAGE_BYTES)
        punch(fd, session_ring_offset(session, index) + LARGEST_PAGE_BYTES,
              size_bytes - LARGEST_PAGE_BYTES);
}
