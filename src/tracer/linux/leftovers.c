#include "tracer/linux/leftovers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

struct leftovers {
    uint64_t size_bytes;
    unsigned count;
};

/* Another user's file cannot be opened, so it may as well be in use. */
static void weigh(int folder_fd, const char *name, struct leftovers *found)
{
    char path[SESSION_PATH_BYTES];
    struct stat status;
    if (snprintf(path, sizeof path, SESSION_FOLDER "/%s", name) >= (int)sizeof path ||
        !session_is_path(path))
        return;
    int fd = spur_open(folder_fd, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
    if (fd >= 0 && spur_lock_holder(fd, SESSION_LOCK_RECORDER) == F_UNLCK &&
        fstat(fd, &status) == 0) {
        found->size_bytes += (uint64_t)status.st_blocks * STAT_BLOCK_BYTES;
        found->count++;
    }
    spur_close(fd);
}

bool spur_leftovers_describe(char text[SESSION_LINE_BYTES])
{
    int cause = errno;
    struct leftovers found = {0};
    struct statvfs space;
    DIR *folder = opendir(SESSION_FOLDER);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        weigh(dirfd(folder), entry->d_name, &found);
    bool matters = found.count && fstatvfs(dirfd(folder), &space) == 0 && space.f_blocks &&
                   found.size_bytes > (uint64_t)space.f_bavail * space.f_frsize;
    if (folder)
        closedir(folder);
    if (matters)
        snprintf(text, SESSION_LINE_BYTES,
                 "buffers left by %u killed recorder%s take %" PRIu64 " KiB of " SESSION_FOLDER
                 ", more than is free; spur sessions lists them, spur recover saves one, and "
                 "spur stop --force ID deletes one",
                 found.count, found.count == 1 ? "" : "s", found.size_bytes >> 10);
    errno = cause;
    return matters;
}
