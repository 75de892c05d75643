#include "tracer/linux/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* Sanitizers make munlock() do nothing. */
static void unlock(void *memory, size_t size_bytes)
{
    syscall(SYS_munlock, memory, size_bytes);
}

/* Takes over the page, whatever happens. */
static void *extend(void *page, size_t size_bytes)
{
    void *memory = mremap(page, 1, size_bytes, MREMAP_MAYMOVE);
    if (memory != MAP_FAILED)
        return memory;
    munmap(page, 1);
    return NULL;
}

static void *map_hidden(int flags, int fd, uint64_t offset_bytes, size_t size_bytes)
{
    void *memory = mmap(NULL, size_bytes, PROT_NONE, flags, fd, offset_bytes);
    if (memory != MAP_FAILED) {
        unlock(memory, size_bytes);
        return memory;
    }
    /* It would pass the limit on locked memory. An unlocked page may grow to any size. */
    void *page = errno == EAGAIN && size_bytes > 1 ? map_hidden(flags, fd, offset_bytes, 1) : NULL;
    return page ? extend(page, size_bytes) : NULL;
}

void *spur_map_partly(int fd, uint64_t offset_bytes, size_t size_bytes, size_t shown_bytes)
{
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    void *memory = map_hidden(flags, fd, offset_bytes, size_bytes);
    /* One touched word would otherwise cost a huge page. */
    if (memory && fd < 0)
        madvise(memory, size_bytes, MADV_NOHUGEPAGE);
    if (!memory || !shown_bytes || spur_show(memory, shown_bytes))
        return memory;
    munmap(memory, size_bytes);
    return NULL;
}

void *spur_map_again(void *hidden_page, uint64_t offset_bytes, size_t size_bytes)
{
    uint64_t end_bytes = offset_bytes + size_bytes;
    unlock(hidden_page, 1);
    /* With an old size of 0, mremap() maps the same file again, as far as we like. */
    char *file = end_bytes == (size_t)end_bytes ? mremap(hidden_page, 0, end_bytes, MREMAP_MAYMOVE)
                                                : MAP_FAILED;
    if (file == MAP_FAILED)
        return NULL;
    munmap(file, offset_bytes);
    return file + offset_bytes;
}

void *spur_map_for_cores(int fd, uint64_t offset_bytes, size_t size_bytes,
                         size_t spare_offset_bytes)
{
    char *view = map_hidden(MAP_PRIVATE | MAP_NORESERVE, fd, offset_bytes, size_bytes);
    if (!view)
        return NULL;
    /* All of it is shown meanwhile, so that it stays one mapping. */
    bool is_written = spur_show(view, size_bytes) && spur_populate(view + spare_offset_bytes, 1);
    spur_hide(view, size_bytes);
    if (!is_written) {
        munmap(view, size_bytes);
        return NULL;
    }
    /* Our copy of the page stays. */
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_bytes + spare_offset_bytes,
              getpagesize());
    return view;
}

static char *page_of(void *memory)
{
    return (char *)memory - (uintptr_t)memory % getpagesize();
}

static bool protect(void *memory, size_t size_bytes, int protection)
{
    char *page = page_of(memory);
    return mprotect(page, (char *)memory + size_bytes - page, protection) == 0;
}

bool spur_show(void *memory, size_t size_bytes)
{
    return protect(memory, size_bytes, PROT_READ | PROT_WRITE);
}

void spur_hide(void *memory, size_t size_bytes)
{
    protect(memory, size_bytes, PROT_NONE);
}

bool spur_populate(void *memory, size_t size_bytes)
{
    char *page = page_of(memory);
    char *end = (char *)memory + size_bytes;
    if (madvise(page, end - page, MADV_POPULATE_WRITE) == 0)
        return true;
    if (errno != EINVAL)
        return false;
    /* Before Linux 5.14. Looking up a shared futex faults its page in, or fails with EFAULT. */
    for (; page < end; page += getpagesize())
        if (syscall(SYS_futex, page, FUTEX_WAKE, 1, NULL, NULL, 0) < 0)
            return false;
    return true;
}

bool spur_move_mapping(void *memory, size_t size_bytes, void *place)
{
    if (mremap(memory, size_bytes, size_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, place) != MAP_FAILED)
        return true;
    munmap(memory, size_bytes);
    return false;
}

void spur_replace_mapping(void *memory, size_t size_bytes)
{
    /* MAP_FIXED could fail for want of memory after it had removed the old mapping. */
    void *zeroes = spur_map_private(size_bytes);
    if (zeroes)
        spur_move_mapping(zeroes, size_bytes, memory);
}
