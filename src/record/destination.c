#include "record/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/own_files.h"
#include "tracer/linux/buffers_note.h"
#include "tracer/linux/privacy.h"

void destination_choose(char name[NAME_MAX + 1], const char *program)
{
    char moment[32] = "";
    struct tm local;
    if (localtime_r(&(time_t){time(NULL)}, &local))
        strftime(moment, sizeof moment, "%Y%m%d-%H%M%S", &local);
    const char *slash = strrchr(program, '/');
    int size = snprintf(name, NAME_MAX + 1, "trace-%.100s-%s", slash ? slash + 1 : program, moment);
    for (unsigned number = 2; access(name, F_OK) == 0; number++)
        snprintf(name + size, NAME_MAX + 1 - size, "-%u", number);
}

bool destination_follow(const char *path)
{
    char buffers[SESSION_PATH_BYTES];
    struct session session;
    int directory_fd = spur_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    int fd =
        spur_buffers_note_read(directory_fd, buffers) ? spur_session_map(&session, buffers) : -1;
    spur_close(directory_fd);
    if (fd < 0)
        return false;
    session.header->is_followed = true;
    spur_session_ring_doorbell(&session);
    spur_session_unmap(&session, fd);
    return true;
}

/* The note may be a copy, made while the recording that it names still runs. */
static void remove_orphaned_buffers(int directory_fd)
{
    char path[SESSION_PATH_BYTES];
    if (!spur_buffers_note_read(directory_fd, path))
        return;
    int fd = spur_open(AT_FDCWD, path, O_RDWR | O_NOFOLLOW, 0);
    if (fd >= 0 && spur_lock_holder(fd, SESSION_LOCK_RECORDER) == F_UNLCK)
        unlink(path);
    spur_close(fd);
}

static int open_replaced(int directory_fd)
{
    return spur_open(directory_fd, REPLACED_TRACE, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
}

/* Fails with errno. */
static bool move_entries(int from_fd, int to_fd, size_t *count)
{
    struct arena arena = {0};
    struct directory names = {0};
    bool moved = from_fd >= 0 && directory_list_names(from_fd, &arena, &names);
    for (size_t i = 0; moved && i < names.count; i++) {
        if (strcmp(names.items[i], REPLACED_TRACE) == 0)
            continue;
        moved = to_fd < 0 || renameat(from_fd, names.items[i], to_fd, names.items[i]) == 0;
        ++*count;
    }
    int cause = errno;
    VECTOR_FREE(&names);
    arena_free(&arena);
    errno = cause;
    return moved;
}

static void bring_back(int directory_fd)
{
    int fd = open_replaced(directory_fd);
    unlinkat(fd, UNFINISHED_TRACE, AT_REMOVEDIR);
    move_entries(fd, directory_fd, &(size_t){0});
    spur_close(fd);
    unlinkat(directory_fd, REPLACED_TRACE, AT_REMOVEDIR);
}

/* It is made beforehand, since a full disk would have no room for it. */
static bool make_place_for_unfinished(int replaced_fd)
{
    struct tenure tenure;
    int fd = spur_private_open_directory(replaced_fd, UNFINISHED_TRACE, &tenure);
    spur_private_hand_over(fd, &tenure);
    spur_close(fd);
    return fd >= 0;
}

static bool set_aside(int fd, const char *path, bool *has_old, struct spur_error *error)
{
    size_t count = 0;
    if (!own_files_check(fd, path, false, error))
        return false;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(error, SPUR_EIO, "%s: another recording is writing there", path);
    if (!move_entries(fd, -1, &count))
        return fail_errno(error, "%s", path);
    /* A command that was killed just now may have left one, which is then the old trace. */
    *has_old = count || faccessat(fd, REPLACED_TRACE, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    if (!count)
        return true;
    own_files_remove_directory(fd, REPLACED_TRACE);
    int to_fd = mkdirat(fd, REPLACED_TRACE, 0700) == 0 ? open_replaced(fd) : -1;
    bool is_aside =
        (to_fd >= 0 && move_entries(fd, to_fd, &count) && make_place_for_unfinished(to_fd)) ||
        fail_errno(error, "%s: cannot set the old trace aside", path);
    spur_close(to_fd);
    if (!is_aside)
        bring_back(fd);
    return is_aside;
}

bool replacement_begin(struct replacement *replacement, const char *path, struct spur_error *error)
{
    int fd = spur_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0)
        return errno == ENOENT || fail_errno(error, "%s", path);
    bool has_old = false, is_begun = set_aside(fd, path, &has_old, error);
    flock(fd, LOCK_UN);
    *replacement = (struct replacement){is_begun && has_old, fd};
    if (!replacement->is_pending)
        spur_close(fd);
    return is_begun;
}

void replacement_commit(struct replacement *replacement)
{
    if (!replacement->is_pending)
        return;
    int fd = open_replaced(replacement->directory_fd);
    remove_orphaned_buffers(fd);
    spur_close(fd);
    own_files_remove_directory(replacement->directory_fd, REPLACED_TRACE);
    spur_close(replacement->directory_fd);
    replacement->is_pending = false;
}

bool replacement_give_up(struct replacement *replacement)
{
    if (!replacement->is_pending)
        return false;
    int fd = replacement->directory_fd, old_fd = open_replaced(fd);
    int to_fd = spur_open(old_fd, UNFINISHED_TRACE, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    if (to_fd >= 0)
        own_files_remove(to_fd, NULL);
    bool is_moved = to_fd >= 0 && move_entries(fd, to_fd, &(size_t){0});
    if (is_moved)
        bring_back(fd);
    else
        move_entries(to_fd, fd, &(size_t){0});
    spur_close(to_fd);
    spur_close(old_fd);
    spur_close(fd);
    replacement->is_pending = false;
    return is_moved;
}

void replacement_undo(struct replacement *replacement)
{
    if (!replacement->is_pending)
        return;
    int fd = replacement->directory_fd;
    /* Another recorder may have taken the empty directory. */
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
        own_files_remove(fd, REPLACED_TRACE);
        bring_back(fd);
    }
    spur_close(fd);
    replacement->is_pending = false;
}
