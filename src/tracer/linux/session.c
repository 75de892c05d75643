#include "tracer/linux/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    LARGEST_PAGE_BYTES = 64 << 10,
    MOST_ADOPTION_TRIES = 64,
};

static uint64_t whole_pages(uint64_t size_bytes)
{
    return (size_bytes + LARGEST_PAGE_BYTES - 1) / LARGEST_PAGE_BYTES * LARGEST_PAGE_BYTES;
}

size_t spur_session_ring_bytes(const struct settings *settings, uint32_t group)
{
    struct ring_geometry geometry = settings->groups[group].geometry;
    return whole_pages(ring_slot_offset(geometry.slot_bytes, geometry.slot_count));
}

static uint64_t ring_offset(const struct settings *settings, uint32_t index)
{
    size_t stride_bytes = 0;
    for (uint32_t group = 0; group < settings->group_count; group++)
        if (spur_session_ring_bytes(settings, group) > stride_bytes)
            stride_bytes = spur_session_ring_bytes(settings, group);
    return whole_pages(sizeof(struct session_header)) + (uint64_t)index * stride_bytes;
}

uint64_t spur_session_file_bytes(const struct settings *settings)
{
    return ring_offset(settings, settings->most_rings);
}

/* Creating and joining */

/* Growth may take half of the free space, so that some is left for those who come later. */
static int64_t count_spare_bytes(int fd)
{
    struct statvfs space;
    if (fstatvfs(fd, &space) != 0 || !space.f_blocks)
        return INT64_MAX;
    return (uint64_t)space.f_bavail * space.f_frsize / 2;
}

int spur_session_create(struct session *session, const struct settings *settings)
{
    *session = (struct session){.settings = *settings};
    snprintf(session->path, sizeof session->path, SESSION_PATH_PREFIX "%s",
             settings->identity.uuid_text);
    uint32_t *most_rings = &session->settings.most_rings;
    while (*most_rings && !spur_file_may_have(ring_offset(settings, *most_rings)))
        --*most_rings;
    if (!*most_rings) {
        errno = EFBIG;
        return -1;
    }
    int fd = spur_open(AT_FDCWD, session->path, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -1;
    struct session_header *header = NULL;
    if (spur_lock_try(fd, SESSION_LOCK_RECORDER, F_WRLCK) &&
        ftruncate(fd, ring_offset(settings, *most_rings)) == 0 &&
        fallocate(fd, 0, 0, offsetof(struct session_header, classes.data)) == 0)
        header = spur_map(fd, 0, sizeof *header);
    if (!header) {
        int cause = errno;
        unlink(session->path);
        spur_close(fd);
        errno = cause;
        return -1;
    }
    header->header_bytes = sizeof *header;
    header->word_bytes = sizeof(void *);
    header->settings = session->settings;
    header->recorder_id = getpid();
    header->spare_bytes = count_spare_bytes(fd);
    memcpy(header->magic, SESSION_MAGIC, sizeof header->magic);
    session->header = header;
    return fd;
}

bool spur_session_adopt_header(struct session *session, struct session_header *header)
{
    session->header = header;
    session->settings = header->settings;
    return memcmp(header->magic, SESSION_MAGIC, sizeof header->magic) == 0 &&
           header->header_bytes == sizeof *header && header->word_bytes == sizeof(void *) &&
           spur_settings_check(&session->settings);
}

int spur_session_map(struct session *session, const char *path)
{
    *session = (struct session){0};
    memcpy(session->path, path, strnlen(path, sizeof session->path - 1));
    int fd = spur_open(AT_FDCWD, path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
    struct stat status;
    if (fd < 0)
        return -1;
    errno = EPROTO;
    if (fstat(fd, &status) == 0 && status.st_size >= (off_t)sizeof *session->header)
        session->header = spur_map(fd, 0, sizeof *session->header);
    if (session->header && spur_session_adopt_header(session, session->header) &&
        (uint64_t)status.st_size >= spur_session_file_bytes(&session->settings))
        return fd;
    spur_session_unmap(session, fd);
    return -1;
}

void spur_session_unmap(struct session *session, int fd)
{
    if (session->header)
        munmap(session->header, sizeof *session->header);
    session->header = NULL;
    spur_close(fd);
}

/* Opens the file afresh, so that no other mapping keeps the lock. The page has no magic in it. */
static void *map_membership(const char *path)
{
    int fd = spur_open(AT_FDCWD, path, O_RDWR, 0);
    if (fd < 0)
        return NULL;
    void *membership = NULL;
    if (spur_lock_holder(fd, SESSION_LOCK_RECORDER) == F_WRLCK &&
        spur_lock_try(fd, SESSION_LOCK_MEMBERS, F_RDLCK))
        membership = spur_map(fd, LARGEST_PAGE_BYTES, 1);
    else
        errno = ESRCH;
    spur_close(fd);
    return membership;
}

bool spur_session_join(struct session *session, const char *path)
{
    if (strlen(path) >= sizeof session->path) {
        errno = ENAMETOOLONG;
        return false;
    }
    int fd = spur_session_map(session, path);
    if (fd < 0)
        return false;
    spur_close(fd);
    session->membership = map_membership(path);
    if (!session->membership)
        spur_session_unmap(session, -1);
    return session->membership;
}

void spur_session_leave(struct session *session)
{
    /* One thread may be exiting while another finds that the session has ended. */
    void *membership = __atomic_exchange_n(&session->membership, NULL, __ATOMIC_SEQ_CST);
    if (membership)
        munmap(membership, 1);
}

void spur_session_ring_doorbell(const struct session *session)
{
    atomic_fetch_add(&session->header->doorbell, 1);
    if (atomic_load(&session->header->recorder_sleeps))
        spur_futex_wake_one(&session->header->doorbell);
}

void spur_session_want_snapshot(const struct session *session)
{
    /* Pairs with the recorder's exchange: one that is wanted and not begun will have our events. */
    int saved_errno = errno;
    if (!atomic_exchange(&session->header->snapshot_wanted, true))
        spur_session_ring_doorbell(session);
    errno = saved_errno;
}

bool spur_session_has_recorder(const struct session *session)
{
    int fd = spur_open(AT_FDCWD, session->path, O_RDWR, 0);
    if (fd < 0)
        return kill(session->header->recorder_id, 0) == 0 || errno == EPERM;
    bool alive = spur_lock_holder(fd, SESSION_LOCK_RECORDER) == F_WRLCK;
    spur_close(fd);
    return alive;
}

/* Changes */

void spur_session_announce(const struct session *session, const struct rules *rules)
{
    struct session_header *header = session->header;
    uint32_t next = header->generation + 1;
    if (next % (1 << GENERATION_BITS) == 0)
        next += 2;
    /* Pairs with the fence in spur_plan_renew(), which may still be reading these. */
    atomic_thread_fence(memory_order_seq_cst);
    header->rules[next % 2] = *rules;
    header->generation = next;
    spur_futex_wake_all(&header->generation);
}

void spur_session_await_heeding(void)
{
    struct timespec left = {.tv_nsec = 2 * TIMEBASE_LONGEST_REACH_NS};
    while (nanosleep(&left, &left) != 0)
        continue;
}

/* Rings */

struct ring *spur_session_map_ring(const struct session *session, int fd, uint32_t index,
                                   uint32_t group)
{
    size_t size_bytes = spur_session_ring_bytes(&session->settings, group);
    struct ring *ring = spur_map(fd, ring_offset(&session->settings, index), size_bytes);
    if (ring)
        madvise(ring, size_bytes, MADV_DONTFORK);
    return ring;
}

void spur_session_empty_ring(const struct session *session, int fd, uint32_t index)
{
    uint64_t begin_bytes = ring_offset(&session->settings, index) + LARGEST_PAGE_BYTES;
    uint64_t end_bytes = ring_offset(&session->settings, index + 1);
    /* A writer that is on its way may touch a page again, which must not fail. */
    if (count_spare_bytes(fd) > DEFAULT_BUFFER_BYTES && end_bytes > begin_bytes)
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, begin_bytes,
                  end_bytes - begin_bytes);
}

/*
 * For a process that can no longer open the file, having changed its user or its root. With an old
 * size of 0, mremap() maps the same file again, as far as we like.
 */
static struct ring *map_ring_through_header(const struct session *session, uint32_t index,
                                            uint32_t group)
{
    uint64_t offset_bytes = ring_offset(&session->settings, index);
    uint64_t end_bytes = offset_bytes + spur_session_ring_bytes(&session->settings, group);
    if (end_bytes != (size_t)end_bytes)
        return NULL;
    char *file = mremap(session->header, 0, end_bytes, MREMAP_MAYMOVE);
    if (file == MAP_FAILED)
        return NULL;
    munmap(file, offset_bytes);
    madvise(file + offset_bytes, end_bytes - offset_bytes, MADV_DONTFORK);
    return (struct ring *)(file + offset_bytes);
}

static bool grow_ring(const struct session *session, struct ring_geometry geometry,
                      struct ring *ring)
{
    uint32_t usable = atomic_load(&ring->usable_slots);
    if (usable >= geometry.slot_count || session->header->spare_bytes < geometry.slot_bytes ||
        !spur_populate((char *)ring + ring_slot_offset(geometry.slot_bytes, usable),
                       geometry.slot_bytes))
        return false;
    /* If this fails, another writer has just done the same. */
    if (atomic_compare_exchange_strong(&ring->usable_slots, &usable, usable + 1))
        session->header->spare_bytes -= geometry.slot_bytes;
    return true;
}

bool spur_session_make_room(const struct session *session, uint32_t group, struct ring *ring,
                            uint32_t consumed)
{
    if (grow_ring(session, session->settings.groups[group].geometry, ring))
        return true;
    if (session->settings.groups[group].mode != MODE_FLIGHT)
        return false;
    spur_ring_give_up_oldest(ring, consumed);
    return true;
}

/* Closes the last owner's packet, so that each packet has the events of one process. */
static bool take_over(const struct session *session, uint32_t group, struct ring *ring,
                      struct ring_owner owner)
{
    struct ring_move move;
    uint32_t consumed = ring->consumed;
    if (!spur_ring_begin_move(ring, &move, NULL) &&
        !(spur_session_make_room(session, group, ring, consumed) &&
          spur_ring_begin_move(ring, &move, NULL)))
        return false;
    ring->owner = owner;
    struct clock_reading now = {.time_ns = spur_clock_ns(CLOCK_MONOTONIC)};
    spur_ring_plan_move(ring, &move, NULL, &now);
    spur_ring_commit_move(ring, &move);
    return true;
}

static struct ring *adopt_ring(const struct session *session, int fd, uint32_t index,
                               uint32_t group, struct ring_owner owner)
{
    if (atomic_load(&session->header->ring_states[index]) != RING_STATE_LOCKED ||
        session->header->ring_groups[index] != group ||
        !spur_lock_try(fd, SESSION_LOCK_RINGS + index, F_WRLCK))
        return NULL;
    struct ring *ring = spur_session_map_ring(session, fd, index, group);
    if (ring && take_over(session, group, ring, owner)) {
        if (session->settings.groups[group].mode != MODE_FLIGHT)
            spur_session_ring_doorbell(session);
        return ring;
    }
    if (ring)
        munmap(ring, spur_session_ring_bytes(&session->settings, group));
    spur_lock_try(fd, SESSION_LOCK_RINGS + index, F_UNLCK);
    return NULL;
}

/* Each try walks the kernel's list of locks, so few are made while new rings are to be had. */
static struct ring *adopt_any_ring(const struct session *session, int fd, uint32_t group,
                                   struct ring_owner owner)
{
    struct session_header *header = session->header;
    uint32_t count = atomic_load(&header->rings_claimed);
    uint32_t tries = count < MOST_ADOPTION_TRIES ? count : MOST_ADOPTION_TRIES;
    if (count >= session->settings.most_rings)
        tries = count = session->settings.most_rings;
    uint32_t next = atomic_load(&header->next_to_adopt);
    struct ring *ring = NULL;
    for (; tries && !ring; tries--)
        ring = adopt_ring(session, fd, next++ % count, group, owner);
    atomic_store(&header->next_to_adopt, next);
    return ring;
}

/*
 * Writers that fault pages in side by side could share out the last memory so that none has a ring.
 * fallocate() takes all or nothing, for one of them at a time.
 */
static bool back_new_ring(const struct session *session, int fd, uint32_t index, struct ring *ring,
                          size_t size_bytes)
{
    off_t offset_bytes = ring_offset(&session->settings, index);
    if (fd >= 0 && fallocate(fd, FALLOC_FL_KEEP_SIZE, offset_bytes, size_bytes) != 0 &&
        errno == ENOSPC)
        return false;
    return spur_populate(ring, size_bytes);
}

static struct ring *create_ring(const struct session *session, int fd, uint32_t group,
                                struct ring_owner owner)
{
    struct session_header *header = session->header;
    struct ring_geometry geometry = session->settings.groups[group].geometry;
    uint32_t index = atomic_fetch_add(&header->rings_claimed, 1);
    bool locked = false;
    struct ring *ring = NULL;
    if (index < session->settings.most_rings) {
        locked = fd >= 0 && spur_lock_try(fd, SESSION_LOCK_RINGS + index, F_WRLCK);
        ring = locked ? spur_session_map_ring(session, fd, index, group)
                      : map_ring_through_header(session, index, group);
    }
    size_t first_bytes = ring_slot_offset(geometry.slot_bytes, RING_FEWEST_SLOTS);
    if (ring && back_new_ring(session, fd, index, ring, first_bytes)) {
        spur_ring_init(ring, geometry, owner, spur_clock_ns(CLOCK_MONOTONIC));
        memcpy(ring->label.session_uuid, session->settings.identity.uuid, UUID_BYTES);
        ring->label.index = index;
        ring->label.group = header->ring_groups[index] = group;
        memcpy(ring->label.magic, RING_MAGIC, sizeof ring->label.magic);
        atomic_store(&header->ring_states[index], locked ? RING_STATE_LOCKED : RING_STATE_PINNED);
        return ring;
    }
    if (ring)
        munmap(ring, spur_session_ring_bytes(&session->settings, group));
    /* Hands the number back, unless a later one is out already. */
    uint32_t claimed = index + 1;
    atomic_compare_exchange_strong(&header->rings_claimed, &claimed, index);
    return NULL;
}

struct ring *spur_session_claim_ring(const struct session *session, uint32_t group,
                                     struct ring_owner owner)
{
    int fd = spur_open(AT_FDCWD, session->path, O_RDWR, 0);
    struct ring *ring = fd >= 0 ? adopt_any_ring(session, fd, group, owner) : NULL;
    if (!ring)
        ring = create_ring(session, fd, group, owner);
    spur_close(fd);
    return ring;
}
