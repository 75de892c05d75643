#include "tracer/linux/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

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

void spur_close_between(unsigned first, unsigned last)
{
    struct rlimit limit;
    if (first > last || syscall(SYS_close_range, first, last, 0) == 0 ||
        getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    for (unsigned fd = first; fd <= last && fd < limit.rlim_cur; fd++)
        spur_close(fd);
}

void *spur_map(int fd, uint64_t offset_bytes, size_t size_bytes)
{
    void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset_bytes);
    return memory == MAP_FAILED ? NULL : memory;
}

void *spur_map_private(size_t size_bytes)
{
    void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    /* One touched word would otherwise cost a huge page. */
    madvise(memory, size_bytes, MADV_NOHUGEPAGE);
    return memory;
}

void spur_replace_mapping(void *memory, size_t size_bytes)
{
    /* MAP_FIXED could fail for want of memory after it had removed the old mapping. */
    void *zeroes = spur_map_private(size_bytes);
    if (zeroes &&
        mremap(zeroes, size_bytes, size_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, memory) == MAP_FAILED)
        munmap(zeroes, size_bytes);
}

bool spur_populate(void *memory, size_t size_bytes)
{
    size_t page_bytes = getpagesize();
    char *page = (char *)memory - (uintptr_t)memory % page_bytes;
    char *end = (char *)memory + size_bytes;
    if (madvise(page, end - page, MADV_POPULATE_WRITE) == 0)
        return true;
    if (errno != EINVAL)
        return false;
    /* Before Linux 5.14. Looking up a shared futex faults its page in, or fails with EFAULT. */
    for (; page < end; page += page_bytes)
        if (syscall(SYS_futex, page, FUTEX_WAKE, 1, NULL, NULL, 0) < 0)
            return false;
    return true;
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
