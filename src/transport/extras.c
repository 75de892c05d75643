#include "transport/extras.h"

#include <errno.h>
#include <zstd.h>

enum {
    FAST_LEVEL = 1
};

static struct extras *extras_of(struct link_extras *base)
{
    return (struct extras *)base;
}

static bool begin_tls(struct link_extras *base, int fd)
{
    return (extras_of(base)->tls = tls_begin(extras_of(base)->security, fd, false));
}

static ssize_t read_tls(struct link_extras *base, void *data, size_t size)
{
    return tls_read(extras_of(base)->tls, data, size);
}

static ssize_t write_tls(struct link_extras *base, const void *data, size_t size)
{
    return tls_write(extras_of(base)->tls, data, size);
}

static short wants_of_tls(struct link_extras *base)
{
    return tls_wants(extras_of(base)->tls);
}

static void end_tls(struct link_extras *base)
{
    tls_end(extras_of(base)->tls);
    extras_of(base)->tls = NULL;
}

static bool encrypt_frame(struct link_extras *base, uint8_t *frame, size_t size)
{
    errno = EIO;
    return security_encrypt(extras_of(base)->security, frame, size);
}

/* Each packet stands alone, so that losing one costs no other. */
static struct iovec compress(struct link_extras *base, const struct iovec parts[2])
{
    struct extras *extras = extras_of(base);
    size_t size = parts[0].iov_len + parts[1].iov_len;
    if (!buffer_reserve(&extras->packed, ZSTD_compressBound(size)))
        return (struct iovec){0};
    ZSTD_CCtx_reset(extras->compressor, ZSTD_reset_session_only);
    ZSTD_CCtx_setPledgedSrcSize(extras->compressor, size);
    ZSTD_outBuffer out = {extras->packed.data, ZSTD_compressBound(size), 0};
    ZSTD_inBuffer head = {parts[0].iov_base, parts[0].iov_len, 0};
    ZSTD_inBuffer events = {parts[1].iov_base, parts[1].iov_len, 0};
    bool fits =
        !ZSTD_isError(ZSTD_compressStream2(extras->compressor, &out, &head, ZSTD_e_continue)) &&
        head.pos == head.size &&
        ZSTD_compressStream2(extras->compressor, &out, &events, ZSTD_e_end) == 0;
    return (struct iovec){out.dst, fits ? out.pos : 0};
}

bool extras_init(struct extras *extras, const char *key_path, bool compresses,
                 struct spur_error *error)
{
    *extras = (struct extras){0};
    if (key_path) {
        if (!(extras->security = security_open(key_path, error)))
            return false;
        extras->base = (struct link_extras){begin_tls, read_tls,      write_tls, wants_of_tls,
                                            end_tls,   encrypt_frame, NULL};
    }
    if (!compresses)
        return true;
    if (!(extras->compressor = ZSTD_createCCtx()))
        return fail_memory(error);
    ZSTD_CCtx_setParameter(extras->compressor, ZSTD_c_compressionLevel, FAST_LEVEL);
    extras->base.compress = compress;
    return true;
}

void extras_free_compressor(struct extras *extras)
{
    ZSTD_freeCCtx(extras->compressor);
    buffer_free(&extras->packed);
}
