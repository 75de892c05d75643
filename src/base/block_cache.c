#include "base/block_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum {
    BLOCK_BYTES = 16 << 10
};

bool block_cache_open(struct block_cache *cache, const char *path, size_t block_count,
                      struct spur_error *error)
{
    struct stat status;
    *cache = (struct block_cache){.path = path, .fd = open(path, O_RDONLY | O_CLOEXEC)};
    if (cache->fd < 0 || fstat(cache->fd, &status) < 0)
        return fail_errno(error, "%s", path);
    cache->size_bytes = (uint64_t)status.st_size;
    cache->block_count = block_count;
    cache->blocks = malloc(block_count * BLOCK_BYTES);
    cache->numbers = calloc(block_count, sizeof *cache->numbers);
    return (cache->blocks && cache->numbers) || fail_memory(error);
}

static COLD bool fail_shrunk(const struct block_cache *cache, uint64_t offset,
                             struct spur_error *error)
{
    return fail(error, SPUR_EIO, "%s: byte %" PRIu64 ": the file shrank while it was being read",
                cache->path, offset);
}

static NOINLINE bool load_block(struct block_cache *cache, uint64_t number, size_t place,
                                struct spur_error *error)
{
    uint64_t offset = number * BLOCK_BYTES;
    size_t size = MIN(cache->size_bytes - offset, (uint64_t)BLOCK_BYTES);
    ssize_t got = file_read_at(cache->fd, cache->blocks + place * BLOCK_BYTES, size, offset);
    cache->numbers[place] = got == (ssize_t)size ? number + 1 : 0;
    if (got < 0)
        return fail_errno(error, "%s: byte %" PRIu64, cache->path, offset);
    return got == (ssize_t)size || fail_shrunk(cache, offset + (uint64_t)got, error);
}

bool block_cache_read(struct block_cache *cache, uint64_t offset, void *out, size_t size,
                      struct spur_error *error)
{
    if (offset + size > cache->size_bytes)
        return fail_shrunk(cache, cache->size_bytes, error);
    for (uint64_t end = offset + size; offset < end; offset += size) {
        uint64_t number = offset / BLOCK_BYTES;
        size_t place = number & (cache->block_count - 1);
        if (UNLIKELY(cache->numbers[place] != number + 1) &&
            !load_block(cache, number, place, error))
            return false;
        size = MIN(end - offset, BLOCK_BYTES - offset % BLOCK_BYTES);
        out = mempcpy(out, cache->blocks + place * BLOCK_BYTES + offset % BLOCK_BYTES, size);
    }
    return true;
}

void block_cache_close(struct block_cache *cache)
{
    if (cache->path && cache->fd >= 0)
        close(cache->fd);
    free(cache->blocks);
    free(cache->numbers);
    *cache = (struct block_cache){0};
}
