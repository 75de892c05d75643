#include "base/decompress.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/arena.h"

enum {
    STEP_BYTES = 128 << 10
};

bool decompress(enum compressor compressor, const void *bytes, size_t size, size_t most_bytes,
                struct buffer *out)
{
    z_stream deflated = {.next_in = bytes, .avail_in = (uInt)size};
    ZSTD_inBuffer in = {bytes, size, 0};
    ZSTD_DStream *zstd = compressor == COMPRESSED_BY_ZSTD ? ZSTD_createDStream() : NULL;
    out->failed |= compressor == COMPRESSED_BY_ZSTD ? !zstd : inflateInit(&deflated) != Z_OK;
    bool is_whole = false, goes_on = true;
    while (goes_on && !is_whole && out->size <= most_bytes && !out->failed &&
           buffer_reserve(out, STEP_BYTES + READ_SLACK_BYTES)) {
        ZSTD_outBuffer room = {out->data + out->size, STEP_BYTES, 0};
        if (zstd) {
            size_t left = ZSTD_decompressStream(zstd, &room, &in);
            is_whole = !left && in.pos == in.size;
            goes_on = !ZSTD_isError(left) && (room.pos || in.pos < in.size);
        } else {
            deflated.next_out = room.dst;
            deflated.avail_out = STEP_BYTES;
            int status = inflate(&deflated, Z_NO_FLUSH);
            room.pos = STEP_BYTES - deflated.avail_out;
            is_whole = status == Z_STREAM_END;
            goes_on = status == Z_OK;
        }
        out->size += room.pos;
    }
    inflateEnd(&deflated);
    ZSTD_freeDStream(zstd);
    return is_whole;
}
