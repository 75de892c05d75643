#include "tracer/linux/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

int64_t spur_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * SECOND_NS + now.tv_nsec;
}

void spur_futex_wait(_Atomic uint32_t *word, uint32_t value, const struct timespec *limit)
{
    syscall(SYS_futex, word, FUTEX_WAIT, value, limit, NULL, 0);
}

void spur_futex_wake_one(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void spur_futex_wake_all(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

bool spur_thread_is_gone(int32_t thread_id)
{
    return syscall(SYS_tgkill, getpid(), thread_id, 0) != 0 && errno == ESRCH;
}

bool spur_file_may_have(uint64_t size_bytes)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size_bytes <= limit.rlim_cur;
}

int spur_avoid_standard_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    spur_close(fd);
    return moved;
}

int spur_open(int directory_fd, const char *path, int flags, mode_t mode)
{
    return spur_avoid_standard_streams(
        syscall(SYS_openat, directory_fd, path, flags | O_CLOEXEC | O_LARGEFILE, mode));
}

void spur_close(int fd)
{
    if (fd >= 0)
        syscall(SYS_close, fd);
}

#ifndef SYS_close_range
#define SYS_close_range 436 /* on all architectures but Alpha and MIPS */
#endif

void spur_close_between(unsigned first, unsigned last)
{
    struct rlimit limit;
    if (first > last || syscall(SYS_close_range, first, last, 0) == 0 ||
        getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    for (unsigned fd = first; fd <= last && fd < limit.rlim_cur; fd++)
        spur_close(fd);
}

bool spur_read_text(const char *path, char *text, size_t size_bytes)
{
    int fd = spur_open(AT_FDCWD, path, O_RDONLY, 0);
    long count = fd < 0 ? -1 : syscall(SYS_read, fd, text, size_bytes - 1);
    spur_close(fd);
    text[count > 0 ? count : 0] = '\0';
    return count > 0;
}

static struct flock lock_of(off_t byte, short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

bool spur_lock_try(int fd, off_t byte, short type)
{
    struct flock lock = lock_of(byte, type);
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

bool spur_lock_await(int fd, off_t byte, short type)
{
    struct flock lock = lock_of(byte, type);
    while (fcntl(fd, F_OFD_SETLKW, &lock) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

int spur_lock_holder(int fd, off_t byte)
{
    struct flock lock = lock_of(byte, F_WRLCK);
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 ? lock.l_type : F_UNLCK;
}
