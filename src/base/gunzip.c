#include "base/gunzip.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"

enum {
    BLOCK_BYTES = 64 << 10,
    WITH_GZIP_HEADER = 16,
};

struct gunzip {
    z_stream stream;
    int fd;
    uint64_t offset;
    bool is_after_member;
    enum gunzip_fault fault;
    Bytef in[BLOCK_BYTES], out[BLOCK_BYTES];
};

bool gunzip_open(const char *path, struct gunzip **gunzip, struct spur_error *error)
{
    char magic[2] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    *gunzip = NULL;
    if (fd < 0)
        return fail_errno(error, "%s", path);
    bool is_gzip =
        file_read_at(fd, magic, sizeof magic, 0) > 0 && memcmp(magic, "\x1F\x8B", 2) == 0;
    struct gunzip *own = is_gzip ? calloc(1, sizeof *own) : NULL;
    if (own && inflateInit2(&own->stream, MAX_WBITS + WITH_GZIP_HEADER) == Z_OK) {
        (*gunzip = own)->fd = fd;
        return true;
    }
    free(own);
    close(fd);
    return !is_gzip || fail_memory(error);
}

size_t gunzip_read(struct gunzip *gunzip, const void **bytes)
{
    z_stream *stream = &gunzip->stream;
    *bytes = stream->next_out = gunzip->out;
    stream->avail_out = BLOCK_BYTES;
    while (stream->avail_out && !gunzip->fault) {
        if (!stream->avail_in) {
            ssize_t got = file_read_at(gunzip->fd, gunzip->in, BLOCK_BYTES, gunzip->offset);
            stream->next_in = gunzip->in;
            gunzip->offset += stream->avail_in = (uInt)MAX(got, 0);
        }
        if (gunzip->is_after_member && !stream->avail_in)
            break;
        /* Zeros may fill the file up to a whole block. */
        if (gunzip->is_after_member && !*stream->next_in) {
            stream->next_in++;
            stream->avail_in--;
            continue;
        }
        if (gunzip->is_after_member)
            inflateReset(stream);
        int status = inflate(stream, Z_NO_FLUSH);
        gunzip->is_after_member = status == Z_STREAM_END;
        if (status != Z_OK && status != Z_STREAM_END)
            gunzip->fault = status == Z_BUF_ERROR ? GUNZIP_CUT
                            : stream->total_out   ? GUNZIP_DAMAGED
                                                  : GUNZIP_JUNK;
    }
    return BLOCK_BYTES - stream->avail_out;
}

enum gunzip_fault gunzip_fault(const struct gunzip *gunzip)
{
    return gunzip->fault;
}

void gunzip_close(struct gunzip *gunzip)
{
    if (!gunzip)
        return;
    inflateEnd(&gunzip->stream);
    close(gunzip->fd);
    free(gunzip);
}
