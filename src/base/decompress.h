#ifndef SPUR_BASE_DECOMPRESS_H
#define SPUR_BASE_DECOMPRESS_H

#include "base/buffer.h"

enum compressor {
    COMPRESSED_BY_ZLIB,
    COMPRESSED_BY_ZSTD,
};

/*
 * Appends what it can restore, and stops soon after `most_bytes`. Returns whether that was all, and
 * sound. READ_SLACK_BYTES follow it. Without memory it leaves the buffer failed.
 */
bool decompress(enum compressor compressor, const void *bytes, size_t size, size_t most_bytes,
                struct buffer *out);

#endif
