#include "tracer/linux/live.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "tracer/linux/privacy.h"
#include "tracer/linux/system.h"

/* It is locked under this name, so that no follower finds it unlocked and takes us for dead. */
#define UNLOCKED_FILE LIVE_FILE "-new"

int spur_live_begin(int directory_fd)
{
    unlinkat(directory_fd, UNLOCKED_FILE, 0);
    int fd = spur_private_open_file(directory_fd, UNLOCKED_FILE, O_EXCL);
    if (fd < 0)
        return -1;
    flock(fd, LOCK_EX | LOCK_NB);
    if (renameat(directory_fd, UNLOCKED_FILE, directory_fd, LIVE_FILE) == 0)
        return fd;
    int cause = errno;
    unlinkat(directory_fd, UNLOCKED_FILE, 0);
    spur_close(fd);
    errno = cause;
    return -1;
}

void spur_live_mark(int fd, uint64_t time_ticks)
{
    char line[24];
    int size = snprintf(line, sizeof line, "%020" PRIu64 "\n", time_ticks);
    /* After a failure the old mark stands, and is still true. */
    while (pwrite(fd, line, size, 0) < 0 && errno == EINTR)
        continue;
}

void spur_live_end(int directory_fd, int fd)
{
    if (fd >= 0)
        unlinkat(directory_fd, LIVE_FILE, 0);
    spur_close(fd);
}
