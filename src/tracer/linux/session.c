#include "tracer/linux/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "tracer/core/classes.h"

enum {
    LARGEST_PAGE_BYTES = 64 << 10,
    SMALLEST_SLOT_BYTES = 4 << 10,
    LARGEST_SLOT_BYTES = 256 << 10,
    PREFERRED_SLOT_COUNT = 8,
    MOST_ADOPTION_TRIES = 64,
};

/* The last byte is the layout's version. */
static const char session_magic[8] = "SpurShm\1";

static uint64_t whole_pages(uint64_t size_bytes)
{
    return (size_bytes + LARGEST_PAGE_BYTES - 1) / LARGEST_PAGE_BYTES * LARGEST_PAGE_BYTES;
}

static size_t ring_bytes(const struct session_geometry *geometry)
{
    return whole_pages(ring_slot_offset(geometry->slot_bytes, geometry->slot_count));
}

static uint64_t ring_offset(const struct session_geometry *geometry, uint32_t index)
{
    return whole_pages(sizeof(struct session_header)) + (uint64_t)index * ring_bytes(geometry);
}

/* Creating and joining */

static struct session_geometry choose_geometry(size_t buffer_bytes)
{
    struct session_geometry geometry = {LARGEST_SLOT_BYTES, 0, SESSION_MOST_RINGS};
    while (geometry.slot_bytes > SMALLEST_SLOT_BYTES &&
           buffer_bytes / geometry.slot_bytes < PREFERRED_SLOT_COUNT)
        geometry.slot_bytes /= 2;
    geometry.slot_count = buffer_bytes / geometry.slot_bytes;

    /* The limit on file size counts holes too, and passing it raises SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0)
        while (geometry.most_rings && ring_offset(&geometry, geometry.most_rings) > limit.rlim_cur)
            geometry.most_rings--;
    return geometry;
}

/* Growth may take half of the free space, so that some is left for those who come later. */
static int64_t count_spare_slots(int fd, struct session_geometry geometry)
{
    struct statvfs space;
    if (fstatvfs(fd, &space) != 0 || !space.f_blocks)
        return INT64_MAX;
    return (uint64_t)space.f_bavail * space.f_frsize / 2 / geometry.slot_bytes;
}

static void init_header(struct session_header *header, struct session_geometry geometry)
{
    memcpy(header->magic, session_magic, sizeof header->magic);
    header->header_bytes = sizeof *header;
    header->geometry = geometry;
    header->recorder_id = getpid();
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&header->classes_mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

int spur_session_create(struct session *session, const char *name, size_t buffer_bytes)
{
    *session = (struct session){.geometry = choose_geometry(buffer_bytes)};
    snprintf(session->path, sizeof session->path, SESSION_PATH_PREFIX "%s", name);
    if (!session->geometry.most_rings) {
        errno = EFBIG;
        return -1;
    }
    int fd = spur_open(AT_FDCWD, session->path, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -1;
    if (spur_lock_try(fd, SESSION_LOCK_RECORDER, F_WRLCK) &&
        ftruncate(fd, ring_offset(&session->geometry, session->geometry.most_rings)) == 0 &&
        fallocate(fd, 0, 0, offsetof(struct session_header, classes)) == 0)
        session->header = spur_map(fd, 0, sizeof *session->header);
    if (!session->header) {
        int cause = errno;
        unlink(session->path);
        spur_close(fd);
        errno = cause;
        return -1;
    }
    init_header(session->header, session->geometry);
    session->header->spare_slots = count_spare_slots(fd, session->geometry);
    return fd;
}

static struct session_header *map_header(const char *path)
{
    int fd = spur_open(AT_FDCWD, path, O_RDWR | O_NOFOLLOW, 0);
    if (fd < 0)
        return NULL;
    struct session_header *header = NULL;
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_size >= (off_t)sizeof *header)
        header = spur_map(fd, 0, sizeof *header);
    else
        errno = EPROTO;
    spur_close(fd);
    if (header && (memcmp(header->magic, session_magic, sizeof header->magic) != 0 ||
                   header->header_bytes != sizeof *header)) {
        munmap(header, sizeof *header);
        errno = EPROTO;
        return NULL;
    }
    return header;
}

/* Opens the file afresh, so that no other mapping keeps the lock. */
static void *map_membership(const char *path)
{
    int fd = spur_open(AT_FDCWD, path, O_RDWR, 0);
    if (fd < 0)
        return NULL;
    void *membership = NULL;
    if (spur_lock_holder(fd, SESSION_LOCK_RECORDER) != F_UNLCK &&
        spur_lock_try(fd, SESSION_LOCK_MEMBERS, F_RDLCK))
        membership = spur_map(fd, 0, 1);
    else
        errno = ESRCH;
    spur_close(fd);
    return membership;
}

bool spur_session_join(struct session *session, const char *path)
{
    struct session joined = {0};
    if (snprintf(joined.path, sizeof joined.path, "%s", path) >= (int)sizeof joined.path) {
        errno = ENAMETOOLONG;
        return false;
    }
    joined.header = map_header(path);
    if (!joined.header)
        return false;
    joined.membership = map_membership(path);
    if (!joined.membership) {
        munmap(joined.header, sizeof *joined.header);
        return false;
    }
    joined.geometry = joined.header->geometry;
    *session = joined;
    return true;
}

void spur_session_leave(struct session *session)
{
    if (session->membership)
        munmap(session->membership, 1);
    session->membership = NULL;
}

void spur_session_ring_doorbell(const struct session *session)
{
    atomic_fetch_add(&session->header->doorbell, 1);
    if (atomic_load(&session->header->recorder_sleeps))
        spur_futex_wake_one(&session->header->doorbell);
}

bool spur_session_has_recorder(const struct session *session)
{
    int fd = spur_open(AT_FDCWD, session->path, O_RDWR, 0);
    if (fd < 0)
        return kill(session->header->recorder_id, 0) == 0 || errno == EPERM;
    bool alive = spur_lock_holder(fd, SESSION_LOCK_RECORDER) != F_UNLCK;
    spur_close(fd);
    return alive;
}

/* Event classes */

static struct session_class *class_at(struct session_header *header, size_t offset_bytes)
{
    return (struct session_class *)(header->classes + offset_bytes);
}

static uint32_t *bucket_of(struct session_header *header, const struct session_class *entry)
{
    const unsigned char *data = (const unsigned char *)(entry + 1);
    uint32_t hash = 0;
    for (size_t i = 0; i < entry->size_bytes; i++)
        hash = hash * 31 + data[i];
    return &header->class_buckets[hash % SESSION_CLASS_BUCKETS];
}

static bool make_room_for_classes(struct session_header *header, size_t end_bytes)
{
    size_t populated_bytes = header->classes_populated_bytes;
    if (end_bytes <= populated_bytes)
        return true;
    if (end_bytes > SESSION_CLASS_BYTES ||
        !spur_populate(header->classes + populated_bytes, whole_pages(end_bytes) - populated_bytes))
        return false;
    header->classes_populated_bytes = whole_pages(end_bytes);
    return true;
}

static uint32_t find_or_append(struct session_header *header,
                               const struct spur_site_class *declaration)
{
    size_t offset_bytes = atomic_load_explicit(&header->classes_bytes, memory_order_relaxed);
    size_t size_bytes = spur_class_encode(declaration, NULL);
    size_t end_bytes = offset_bytes + session_class_stride(size_bytes);
    if (!make_room_for_classes(header, end_bytes))
        return SESSION_NO_CLASS;
    struct session_class *entry = class_at(header, offset_bytes);
    entry->size_bytes = spur_class_encode(declaration, (char *)(entry + 1));

    uint32_t *bucket = bucket_of(header, entry);
    for (uint32_t link = *bucket; link; link = class_at(header, link - 1)->next) {
        const struct session_class *known = class_at(header, link - 1);
        if (known->size_bytes == size_bytes && memcmp(known + 1, entry + 1, size_bytes) == 0)
            return known->id;
    }
    /* Dying between these steps costs only an unused ID, or a class that is listed twice. */
    entry->id = ++header->class_count;
    entry->next = *bucket;
    /* Pairs with the recorder's load, in copy_new_classes(). */
    atomic_store(&header->classes_bytes, end_bytes);
    *bucket = offset_bytes + 1;
    return entry->id;
}

uint32_t spur_session_add_class(struct session *session, const struct spur_site_class *declaration)
{
    pthread_mutex_t *mutex = &session->header->classes_mutex;
    int status = pthread_mutex_lock(mutex);
    if (status == EOWNERDEAD)
        status = pthread_mutex_consistent(mutex);
    if (status != 0)
        return SESSION_NO_CLASS;
    uint32_t id = find_or_append(session->header, declaration);
    pthread_mutex_unlock(mutex);
    return id;
}

/* Rings */

struct ring *spur_session_map_ring(const struct session *session, int fd, uint32_t index)
{
    struct ring *ring =
        spur_map(fd, ring_offset(&session->geometry, index), ring_bytes(&session->geometry));
    if (ring)
        madvise(ring, ring_bytes(&session->geometry), MADV_DONTFORK);
    return ring;
}

void spur_session_unmap_ring(const struct session *session, struct ring *ring)
{
    munmap(ring, ring_bytes(&session->geometry));
}

/*
 * For a process that can no longer open the file, having changed its user or its root. With an old
 * size of 0, mremap() maps the same file again, as far as we like.
 */
static struct ring *map_ring_through_header(const struct session *session, uint32_t index)
{
    uint64_t offset_bytes = ring_offset(&session->geometry, index);
    uint64_t end_bytes = offset_bytes + ring_bytes(&session->geometry);
    if (end_bytes != (size_t)end_bytes)
        return NULL;
    char *file = mremap(session->header, 0, end_bytes, MREMAP_MAYMOVE);
    if (file == MAP_FAILED)
        return NULL;
    munmap(file, offset_bytes);
    madvise(file + offset_bytes, end_bytes - offset_bytes, MADV_DONTFORK);
    return (struct ring *)(file + offset_bytes);
}

bool spur_session_grow_ring(const struct session *session, struct ring *ring)
{
    uint32_t usable = atomic_load(&ring->usable_slots);
    char *slot = (char *)ring + ring_slot_offset(ring->slot_bytes, usable);
    if (usable >= ring->slot_count || session->header->spare_slots <= 0 ||
        !spur_populate(slot, ring->slot_bytes))
        return false;
    /* If this fails, another writer has just done the same. */
    if (atomic_compare_exchange_strong(&ring->usable_slots, &usable, usable + 1))
        session->header->spare_slots--;
    return true;
}

/* Closes the last owner's packet, so that each packet has the events of one process. */
static bool take_over(const struct session *session, struct ring *ring, struct ring_owner owner)
{
    struct ring_move move;
    while (!spur_ring_begin_move(ring, &move, NULL))
        if (!spur_session_grow_ring(session, ring))
            return false;
    ring->owner = owner;
    struct clock_reading now = {.time_ns = spur_clock_ns(CLOCK_MONOTONIC)};
    spur_ring_plan_move(ring, &move, NULL, &now);
    spur_ring_commit_move(ring, &move);
    return true;
}

static struct ring *adopt_ring(const struct session *session, int fd, uint32_t index,
                               struct ring_owner owner)
{
    if (atomic_load(&session->header->ring_states[index]) != RING_STATE_LOCKED ||
        !spur_lock_try(fd, SESSION_LOCK_RINGS + index, F_WRLCK))
        return NULL;
    struct ring *ring = spur_session_map_ring(session, fd, index);
    if (ring && take_over(session, ring, owner)) {
        spur_session_ring_doorbell(session);
        return ring;
    }
    if (ring)
        spur_session_unmap_ring(session, ring);
    spur_lock_try(fd, SESSION_LOCK_RINGS + index, F_UNLCK);
    return NULL;
}

/* Each try walks the kernel's list of locks, so only a few are made while new rings are to be had.
 */
static struct ring *adopt_any_ring(const struct session *session, int fd, struct ring_owner owner)
{
    struct session_header *header = session->header;
    uint32_t count = atomic_load(&header->rings_claimed);
    uint32_t tries = count < MOST_ADOPTION_TRIES ? count : MOST_ADOPTION_TRIES;
    if (count >= session->geometry.most_rings)
        tries = count = session->geometry.most_rings;
    uint32_t next = atomic_load(&header->next_to_adopt);
    struct ring *ring = NULL;
    for (; tries && !ring; tries--)
        ring = adopt_ring(session, fd, next++ % count, owner);
    atomic_store(&header->next_to_adopt, next);
    return ring;
}

static struct ring *create_ring(const struct session *session, int fd, struct ring_owner owner)
{
    struct session_header *header = session->header;
    const struct session_geometry *geometry = &session->geometry;
    uint32_t index = atomic_fetch_add(&header->rings_claimed, 1);
    bool locked = false;
    struct ring *ring = NULL;
    if (index < geometry->most_rings) {
        locked = fd >= 0 && spur_lock_try(fd, SESSION_LOCK_RINGS + index, F_WRLCK);
        ring = locked ? spur_session_map_ring(session, fd, index)
                      : map_ring_through_header(session, index);
    }
    if (ring && spur_populate(ring, ring_slot_offset(geometry->slot_bytes, RING_FEWEST_SLOTS))) {
        spur_ring_init(ring, geometry->slot_bytes, geometry->slot_count, owner,
                       spur_clock_ns(CLOCK_MONOTONIC));
        atomic_store(&header->ring_states[index], locked ? RING_STATE_LOCKED : RING_STATE_PINNED);
        return ring;
    }
    if (ring)
        spur_session_unmap_ring(session, ring);
    /* Hands the number back, unless a later one is out already. */
    uint32_t claimed = index + 1;
    atomic_compare_exchange_strong(&header->rings_claimed, &claimed, index);
    return NULL;
}

struct ring *spur_session_claim_ring(const struct session *session, struct ring_owner owner)
{
    int fd = spur_open(AT_FDCWD, session->path, O_RDWR, 0);
    struct ring *ring = fd >= 0 ? adopt_any_ring(session, fd, owner) : NULL;
    if (!ring)
        ring = create_ring(session, fd, owner);
    spur_close(fd);
    return ring;
}
