/* Many small reads from one file, most of them near each other. */
#ifndef SPUR_BASE_BLOCK_CACHE_H
#define SPUR_BASE_BLOCK_CACHE_H

#include "base/error.h"

/* A zeroed one is closed. */
struct block_cache {
    const char *path; /* must outlast it */
    int fd;
    uint64_t size_bytes; /* of the file, when it was opened */
    size_t block_count;
    uint8_t *blocks;
    uint64_t *numbers; /* of the block in each place, plus 1 */
};

/* block_count is a power of two. */
bool block_cache_open(struct block_cache *cache, const char *path, size_t block_count,
                      struct spur_error *error);
bool block_cache_read(struct block_cache *cache, uint64_t offset, void *out, size_t size,
                      struct spur_error *error);
void block_cache_close(struct block_cache *cache);

#endif
