#include "tracer/linux/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/linux/migration.h"
#include "tracer/linux/room.h"

enum {
    JOIN_ATTEMPTS = 2000,
    JOIN_PAUSE_NS = MILLISECOND_NS,
};

static void lay_out(struct session *session, size_t header_bytes, size_t gap_bytes)
{
    size_t ring_bytes = 0;
    for (uint32_t group = 0; group < session->settings.group_count; group++)
        if (session_ring_bytes(session, group) > ring_bytes)
            ring_bytes = session_ring_bytes(session, group);
    session->first_ring_bytes = session_whole_pages(header_bytes) + gap_bytes;
    session->ring_stride_bytes = ring_bytes + gap_bytes;
}

/* With the first page of the gap after it, as the spare one. */
static size_t header_view_bytes(void)
{
    return session_whole_pages(sizeof(struct session_header)) + RING_GAP_BYTES;
}

static struct session_header *map_header(int fd)
{
    const size_t size_bytes = sizeof(struct session_header);
    return spur_map_partly(fd, 0, size_bytes, size_bytes - CLASS_TABLE_HIDDEN_BYTES);
}

/* Creating and joining */

int spur_session_create(struct session *session, const struct settings *settings)
{
    *session = (struct session){.settings = *settings};
    snprintf(session->path, sizeof session->path, SESSION_PATH_PREFIX "%s",
             settings->identity.uuid_text);
    lay_out(session, sizeof *session->header, RING_GAP_BYTES);
    uint32_t *most_rings = &session->settings.most_rings;
    while (*most_rings && !spur_file_may_have(session_file_bytes(session)))
        --*most_rings;
    if (!*most_rings) {
        errno = EFBIG;
        return -1;
    }
    int fd = spur_open(AT_FDCWD, session->path, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -1;
    struct session_header *header = NULL;
    uint32_t thread_notes = 0;
    if (spur_lock_try(fd, SESSION_LOCK_RECORDER, F_WRLCK) &&
        ftruncate(fd, session_file_bytes(session)) == 0 &&
        (thread_notes = spur_room_open_header(fd)))
        header = map_header(fd);
    if (!header) {
        int cause = errno;
        unlink(session->path);
        spur_close(fd);
        errno = cause;
        return -1;
    }
    session->header = header;
    header->header_bytes = sizeof *header;
    header->word_bytes = sizeof(void *);
    header->settings = session->settings;
    header->recorder_id = getpid();
    header->threads.capacity = thread_notes;
    spur_room_set_budget(session, fd);
    memcpy(header->magic, SESSION_MAGIC, sizeof header->magic);
    return fd;
}

bool spur_session_adopt_header(struct session *session, struct session_header *header,
                               size_t header_bytes, size_t gap_bytes)
{
    session->header = header;
    session->settings = header->settings;
    if (header->header_bytes != header_bytes || header->word_bytes != sizeof(void *) ||
        !spur_settings_check(&session->settings))
        return false;
    lay_out(session, header_bytes, gap_bytes);
    return true;
}

static bool take_header(struct session *session, int fd, uint64_t file_bytes)
{
    struct session_header *header = session->header;
    if (memcmp(header->magic, SESSION_MAGIC, sizeof header->magic) == 0)
        return spur_session_adopt_header(session, header, sizeof *header, RING_GAP_BYTES);
    if (spur_lock_holder(fd, SESSION_LOCK_RECORDER) == F_WRLCK ||
        !(session->header = spur_map_private(sizeof *header))) {
        session->header = header;
        return false;
    }
    bool is_taken = spur_show(header, sizeof *header) &&
                    spur_migrate_header(session, session->header, (const char *)header, file_bytes);
    munmap(header, sizeof *header);
    return is_taken;
}

int spur_session_map(struct session *session, const char *path)
{
    *session = (struct session){0};
    memcpy(session->path, path, strnlen(path, sizeof session->path - 1));
    int fd = spur_open(AT_FDCWD, path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
    struct stat status;
    if (fd < 0)
        return -1;
    bool is_large = fstat(fd, &status) == 0 && status.st_size >= (off_t)sizeof *session->header;
    if (is_large && (session->header = map_header(fd)) &&
        take_header(session, fd, status.st_size) &&
        (uint64_t)status.st_size >= session_file_bytes(session))
        return fd;
    int cause = is_large && !session->header ? errno : EPROTO;
    spur_session_unmap(session, fd);
    errno = cause;
    return -1;
}

void spur_session_unmap(struct session *session, int fd)
{
    if (session->header)
        munmap(session->header, sizeof *session->header);
    if (session->core_view)
        munmap(session->core_view, header_view_bytes());
    if (session->first_page)
        munmap(session->first_page, 1);
    session->header = session->core_view = session->first_page = NULL;
    spur_close(fd);
}

void spur_session_retire(const struct session *session)
{
    spur_replace_mapping(session->header, sizeof *session->header);
    spur_replace_mapping(session->first_page, 1);
    if (session->core_view)
        munmap(session->core_view, header_view_bytes());
}

/* The recorder holds the lock for a moment whenever it finds no members. */
static bool lock_as_member(const struct session *session, int fd)
{
    for (int i = 0; i < JOIN_ATTEMPTS && !session->header->ended &&
                    spur_lock_holder(fd, SESSION_LOCK_RECORDER) == F_WRLCK;
         i++) {
        if (spur_lock_try(fd, SESSION_LOCK_MEMBERS, F_RDLCK))
            return true;
        nanosleep(&(struct timespec){.tv_nsec = JOIN_PAUSE_NS}, NULL);
    }
    errno = ESRCH;
    return false;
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
    /* Opened afresh, so that no other mapping keeps the lock. */
    int member_fd = spur_open(AT_FDCWD, path, O_RDWR, 0);
    if (member_fd >= 0 && lock_as_member(session, member_fd) &&
        (session->first_page = spur_map_partly(fd, 0, 1, 0)))
        session->membership = spur_map_partly(member_fd, LARGEST_PAGE_BYTES, 1, 0);
    int cause = errno;
    spur_close(member_fd);
    if (!session->membership) {
        spur_session_unmap(session, fd);
        errno = cause;
        return false;
    }
    madvise(session->header, sizeof *session->header, MADV_DONTDUMP);
    madvise(session->first_page, 1, MADV_DONTDUMP);
    if (!session->settings.stays_out_of_cores)
        session->core_view =
            spur_map_for_cores(fd, 0, header_view_bytes(), header_view_bytes() - RING_GAP_BYTES);
    spur_close(fd);
    session->header->join_count++;
    spur_clock_join(session->header->clock_origin);
    return true;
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

struct ring *spur_session_map_ring(const struct session *session, int fd, uint32_t index,
                                   uint32_t group)
{
    size_t size_bytes = session_ring_bytes(session, group);
    struct ring *ring = spur_map(fd, session_ring_offset(session, index), size_bytes);
    if (ring)
        madvise(ring, size_bytes, MADV_DONTFORK);
    return ring;
}
