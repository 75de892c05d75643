#include "query/stats/kept_values.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

enum {
    MOST_IN_MEMORY = 12 << 20,
    /* The fewest that are worth a file, and how many are added to one between two rests. */
    STEP = 4096,
};

static atomic_size_t in_memory;

/* Its blocks are claimed at once, since a full disk would otherwise raise SIGBUS. */
static uint64_t *map_file(size_t size_bytes)
{
    int fd = file_open_temporary(NULL);
    if (fd < 0)
        return NULL;
    void *items = posix_fallocate(fd, 0, (off_t)size_bytes) == 0
                      ? mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                      : MAP_FAILED;
    close(fd);
    return items == MAP_FAILED ? NULL : items;
}

static bool move(struct kept_values *values, uint32_t count, uint32_t room)
{
    size_t size_bytes = room * sizeof *values->items;
    bool wants_file = values->is_in_file || (room > STEP && in_memory + room > MOST_IN_MEMORY);
    uint64_t *mapped = wants_file ? map_file(size_bytes) : NULL;
    bool stays = !mapped && !values->is_in_file;
    uint64_t *items = mapped ? mapped : realloc(stays ? values->items : NULL, size_bytes);
    if (!items)
        return false;
    if (stays) {
        in_memory -= values->room;
    } else {
        if (count)
            memcpy(items, values->items, count * sizeof *items);
        kept_values_free(values);
    }
    in_memory += mapped ? 0 : room;
    *values = (struct kept_values){items, room, room, mapped != NULL};
    return true;
}

bool kept_values_grow(struct kept_values *values, uint32_t count, uint32_t wanted, uint32_t most)
{
    if (wanted > values->room && !move(values, count, MIN(MAX(2 * values->room, wanted), most)))
        return false;
    if (values->is_in_file)
        values->capacity = MIN(wanted + STEP, values->room);
    kept_values_rest(values);
    return true;
}

void kept_values_rest(const struct kept_values *values)
{
    if (values->is_in_file)
        madvise(values->items, values->room * sizeof *values->items, MADV_DONTNEED);
}

void kept_values_free(struct kept_values *values)
{
    if (values->is_in_file) {
        munmap(values->items, values->room * sizeof *values->items);
    } else {
        in_memory -= values->room;
        free(values->items);
    }
    *values = (struct kept_values){0};
}
