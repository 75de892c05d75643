#include "formats/ctf/seal.h"

#define ZLIB_CONST

#include <bzlib.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/bits.h"
#include "base/file.h"
#include "base/openssl.h"
#include "model/limits.h"

enum {
    NONCE_BYTES = 12,
    TAG_BYTES = 16,
    GZIP_WINDOW_BITS = 15 + 16, /* the 16 asks zlib for the gzip wrapper */
    ANY_WRAPPER_WINDOW_BITS = 15 + 32,
    XZ_PRESET = 2,
    LONGEST_KEY_FILE_BYTES = 4096,
};

static const char *const compression_names[] = {
    [SEAL_BZIP2] = "bzip2", [SEAL_GZIP] = "gzip", [SEAL_XZ] = "xz", [SEAL_ZSTD] = "zstd"};

bool seal_load_key(const char *path, struct seal_key *key, struct spur_error *error)
{
    struct buffer file = {0};
    bool loaded = file_load(path, LONGEST_KEY_FILE_BYTES, &file, error);
    if (loaded && file.size != SEAL_KEY_BYTES)
        loaded = fail(error, SPUR_EUSAGE,
                      "%s: a key is %d raw bytes, but the file has %zu; make one with "
                      "'head -c %d /dev/urandom'",
                      path, SEAL_KEY_BYTES, file.size, SEAL_KEY_BYTES);
    if (loaded)
        memcpy(key->bytes, file.data, SEAL_KEY_BYTES);
    if (file.data)
        explicit_bzero(file.data, file.size);
    buffer_free(&file);
    return loaded;
}

static bool check_schemes(struct seal seal, const struct seal_key *key, struct spur_error *error)
{
    if (seal.compression > SEAL_ZSTD)
        return fail(error, SPUR_EUNSUPPORTED, "compression scheme %u is not known",
                    seal.compression);
    if (seal.cipher > SEAL_AES_256_GCM)
        return fail(error, SPUR_EUNSUPPORTED, "encryption scheme %u is not known", seal.cipher);
    if (seal.cipher && !key)
        return fail(error, SPUR_EINVALID, "it is encrypted, and no key was given (use --key-file)");
    return !seal.cipher || openssl_load(error);
}

bool seal_fail_size(struct spur_error *error)
{
    return fail(error, SPUR_ELIMIT, "its content is past the limit of %d MiB for a sealed packet",
                LIMIT_SEALED_BYTES >> 20);
}

bool seal_digest_of(enum seal_checksum checksum, const void *stored, size_t size,
                    struct seal_digest *digest, struct spur_error *error)
{
    *digest = (struct seal_digest){0};
    if (checksum == SEAL_UNCHECKED)
        return true;
    if (checksum > SEAL_CRC32)
        return fail(error, SPUR_EUNSUPPORTED, "checksum scheme %u is not known", checksum);
    if (checksum == SEAL_CRC32) {
        uint32_t crc = htobe32((uint32_t)crc32_z(0, stored, size));
        memcpy(digest->bytes, &crc, sizeof crc);
        digest->size = sizeof crc;
        return true;
    }
    unsigned digest_size = 0;
    if (!openssl_load(error))
        return false;
    if (!openssl.EVP_Digest(stored, size, digest->bytes, &digest_size,
                            checksum == SEAL_MD5 ? openssl.EVP_md5() : openssl.EVP_sha1(), NULL))
        return fail(error, SPUR_EUNSUPPORTED, "OpenSSL cannot compute %s here",
                    checksum == SEAL_MD5 ? "MD5" : "SHA-1");
    digest->size = (uint8_t)digest_size;
    return true;
}

uint64_t seal_digest_number(const struct seal_digest *digest, unsigned size_bits)
{
    unsigned used_bits = MIN(size_bits, digest->size * 8u);
    return used_bits ? load_be64(digest->bytes) >> (64 - used_bits) : 0;
}

/* Runs AES-256-GCM in place. Decrypting checks the tag after the text; encrypting writes it. */
static bool run_cipher(const struct seal_key *key, uint8_t *nonce, size_t text_size, bool encrypts)
{
    uint8_t *text = nonce + NONCE_BYTES, *tag = text + text_size;
    EVP_CIPHER_CTX *context = openssl.EVP_CIPHER_CTX_new();
    int done = 0;
    bool is_sound = context &&
                    openssl.EVP_CipherInit_ex(context, openssl.EVP_aes_256_gcm(), NULL, key->bytes,
                                              nonce, encrypts) > 0 &&
                    openssl.EVP_CipherUpdate(context, text, &done, text, (int)text_size) > 0 &&
                    (encrypts || openssl.EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG,
                                                             TAG_BYTES, tag) > 0) &&
                    openssl.EVP_CipherFinal_ex(context, tag, &done) > 0 &&
                    (!encrypts || openssl.EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG,
                                                              TAG_BYTES, tag) > 0);
    openssl.EVP_CIPHER_CTX_free(context);
    return is_sound;
}

/* The bytes that a compressor may still read and write. */
struct flow {
    const uint8_t *in;
    size_t in_size;
    uint8_t *out;
    size_t out_size;
};

static bool pack_gzip(struct flow *flow)
{
    z_stream stream = {.next_in = flow->in,
                       .avail_in = (uInt)flow->in_size,
                       .next_out = flow->out,
                       .avail_out = (uInt)flow->out_size};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    bool packed = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    flow->out_size = stream.total_out;
    deflateEnd(&stream);
    return packed;
}

/* Leaves the size that it wrote in out_size. With enough room only memory can fail it. */
static bool pack(enum seal_compression compression, struct flow *flow)
{
    size_t room = flow->out_size;
    unsigned narrow_size = (unsigned)room;
    switch (compression) {
    case SEAL_BZIP2:
        if (BZ2_bzBuffToBuffCompress((char *)flow->out, &narrow_size, (char *)flow->in,
                                     (unsigned)flow->in_size,
                                     (int)MIN(flow->in_size / 100000 + 1, 9), 0, 0) != BZ_OK)
            return false;
        flow->out_size = narrow_size;
        return true;
    case SEAL_GZIP:
        return pack_gzip(flow);
    case SEAL_XZ:
        flow->out_size = 0;
        return lzma_easy_buffer_encode(XZ_PRESET, LZMA_CHECK_CRC32, NULL, flow->in, flow->in_size,
                                       flow->out, &flow->out_size, room) == LZMA_OK;
    case SEAL_ZSTD:
        flow->out_size =
            ZSTD_compress(flow->out, room, flow->in, flow->in_size, ZSTD_CLEVEL_DEFAULT);
        return !ZSTD_isError(flow->out_size);
    default:
        memcpy(flow->out, flow->in, flow->in_size);
        flow->out_size = flow->in_size;
        return true;
    }
}

bool seal_content(struct seal seal, const struct seal_key *key, const void *content, size_t size,
                  struct buffer *out, struct seal_digest *digest, struct spur_error *error)
{
    if (!check_schemes(seal, key, error))
        return false;
    if (size > LIMIT_SEALED_BYTES)
        return seal_fail_size(error);
    /* More than any of the four can make of data that does not compress. */
    size_t room = size + size / 32 + 1024;
    if (!buffer_reserve(out, NONCE_BYTES + room + TAG_BYTES))
        return fail_memory(error);
    uint8_t *stored = (uint8_t *)out->data + out->size;
    struct flow flow = {size ? content : "", size, stored + (seal.cipher ? NONCE_BYTES : 0), room};
    if (!pack(seal.compression, &flow))
        return fail_memory(error);
    size_t stored_size = flow.out_size + (seal.cipher ? NONCE_BYTES + TAG_BYTES : 0);
    if (stored_size > LIMIT_SEALED_BYTES)
        return seal_fail_size(error);
    if (seal.cipher && (openssl.RAND_bytes(stored, NONCE_BYTES) <= 0 ||
                        !run_cipher(key, stored, flow.out_size, true)))
        return fail(error, SPUR_EUNSUPPORTED, "OpenSSL cannot encrypt with AES-256-GCM here");
    out->size += stored_size;
    return seal_digest_of(seal.checksum, stored, stored_size, digest, error);
}

enum unpacking {
    UNPACK_MORE,
    UNPACK_DONE,
    UNPACK_SHORT, /* of input */
    UNPACK_DAMAGED,
    UNPACK_NO_MEMORY,
};

union unpacker {
    bz_stream bzip2;
    z_stream gzip;
    lzma_stream xz;
    ZSTD_DStream *zstd;
};

static bool start_unpacker(enum seal_compression compression, union unpacker *unpacker)
{
    memset(unpacker, 0, sizeof *unpacker);
    switch (compression) {
    case SEAL_BZIP2:
        return BZ2_bzDecompressInit(&unpacker->bzip2, 0, 0) == BZ_OK;
    case SEAL_GZIP:
        return inflateInit2(&unpacker->gzip, ANY_WRAPPER_WINDOW_BITS) == Z_OK;
    case SEAL_XZ:
        return lzma_stream_decoder(&unpacker->xz, LIMIT_SEALED_BYTES, 0) == LZMA_OK;
    default:
        unpacker->zstd = ZSTD_createDStream();
        return unpacker->zstd != NULL;
    }
}

static void end_unpacker(enum seal_compression compression, union unpacker *unpacker)
{
    if (compression == SEAL_BZIP2)
        BZ2_bzDecompressEnd(&unpacker->bzip2);
    else if (compression == SEAL_GZIP)
        inflateEnd(&unpacker->gzip);
    else if (compression == SEAL_XZ)
        lzma_end(&unpacker->xz);
    else
        ZSTD_freeDStream(unpacker->zstd);
}

static enum unpacking settle(struct flow *flow, size_t in_left, size_t out_left, bool goes_on,
                             bool is_done, bool lacks_memory)
{
    flow->in += flow->in_size - in_left;
    flow->in_size = in_left;
    flow->out_size = out_left;
    if (is_done)
        return UNPACK_DONE;
    /* One that stops with room left has run out of input. */
    if (goes_on)
        return out_left ? UNPACK_SHORT : UNPACK_MORE;
    return lacks_memory ? UNPACK_NO_MEMORY : UNPACK_DAMAGED;
}

static enum unpacking unpack_bzip2(bz_stream *stream, struct flow *flow)
{
    stream->next_in = (char *)flow->in;
    stream->avail_in = (unsigned)flow->in_size;
    stream->next_out = (char *)flow->out;
    stream->avail_out = (unsigned)flow->out_size;
    int result = BZ2_bzDecompress(stream);
    return settle(flow, stream->avail_in, stream->avail_out, result == BZ_OK,
                  result == BZ_STREAM_END, result == BZ_MEM_ERROR);
}

static enum unpacking unpack_gzip(z_stream *stream, struct flow *flow)
{
    stream->next_in = flow->in;
    stream->avail_in = (uInt)flow->in_size;
    stream->next_out = flow->out;
    stream->avail_out = (uInt)flow->out_size;
    int result = inflate(stream, Z_NO_FLUSH);
    return settle(flow, stream->avail_in, stream->avail_out,
                  result == Z_OK || result == Z_BUF_ERROR, result == Z_STREAM_END,
                  result == Z_MEM_ERROR);
}

static enum unpacking unpack_xz(lzma_stream *stream, struct flow *flow)
{
    stream->next_in = flow->in;
    stream->avail_in = flow->in_size;
    stream->next_out = flow->out;
    stream->avail_out = flow->out_size;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    return settle(flow, stream->avail_in, stream->avail_out, result == LZMA_OK,
                  result == LZMA_STREAM_END, result == LZMA_MEM_ERROR);
}

static enum unpacking unpack_zstd(ZSTD_DStream *stream, struct flow *flow)
{
    ZSTD_inBuffer in = {flow->in, flow->in_size, 0};
    ZSTD_outBuffer out = {flow->out, flow->out_size, 0};
    size_t result = ZSTD_decompressStream(stream, &out, &in);
    return settle(flow, in.size - in.pos, out.size - out.pos, !ZSTD_isError(result), result == 0,
                  ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation);
}

/* Stops with UNPACK_MORE once out is larger than most_bytes. */
static enum unpacking unpack_frame(enum seal_compression compression, struct flow *flow,
                                   struct buffer *out, size_t most_bytes)
{
    union unpacker unpacker;
    enum unpacking state = start_unpacker(compression, &unpacker) ? UNPACK_MORE : UNPACK_NO_MEMORY;
    while (state == UNPACK_MORE && out->size <= most_bytes) {
        size_t allowed = most_bytes + 1 - out->size;
        if (!buffer_reserve(out, MIN(4 * flow->in_size + 4096, allowed))) {
            state = UNPACK_NO_MEMORY;
            break;
        }
        size_t room = MIN(out->capacity - out->size, allowed);
        flow->out = (uint8_t *)out->data + out->size;
        flow->out_size = room;
        state = compression == SEAL_BZIP2  ? unpack_bzip2(&unpacker.bzip2, flow)
                : compression == SEAL_GZIP ? unpack_gzip(&unpacker.gzip, flow)
                : compression == SEAL_XZ   ? unpack_xz(&unpacker.xz, flow)
                                           : unpack_zstd(unpacker.zstd, flow);
        out->size += room - flow->out_size;
    }
    end_unpacker(compression, &unpacker);
    return state;
}

/* All four formats let one frame follow another. */
static bool unpack(enum seal_compression compression, struct flow *flow, bool is_cut,
                   struct buffer *out, struct spur_error *error)
{
    size_t most_bytes = out->size + LIMIT_SEALED_BYTES;
    while (flow->in_size) {
        enum unpacking state = unpack_frame(compression, flow, out, most_bytes);
        if (out->size > most_bytes)
            return seal_fail_size(error);
        if (state == UNPACK_NO_MEMORY)
            return fail_memory(error);
        if (state == UNPACK_SHORT && is_cut)
            break;
        if (state != UNPACK_DONE)
            return fail(error, SPUR_EINVALID, "its %s data is damaged or cut short",
                        compression_names[compression]);
    }
    return true;
}

bool seal_restore(struct seal seal, const struct seal_key *key, uint8_t *stored, size_t size,
                  bool is_cut, struct buffer *out, struct spur_error *error)
{
    if (!check_schemes(seal, key, error))
        return false;
    if (size > LIMIT_SEALED_BYTES)
        return seal_fail_size(error);
    struct flow flow = {.in = stored, .in_size = size};
    if (seal.cipher) {
        if (is_cut)
            return fail(error, SPUR_EINVALID,
                        "it is encrypted, and has lost the tag that proves it");
        if (size < NONCE_BYTES + TAG_BYTES)
            return fail(error, SPUR_EINVALID, "it is too short to hold a nonce and a tag");
        flow.in += NONCE_BYTES;
        flow.in_size -= NONCE_BYTES + TAG_BYTES;
        if (!run_cipher(key, stored, flow.in_size, false))
            return fail(error, SPUR_EINVALID, "the key is wrong, or the packet was changed");
    }
    if (seal.compression)
        return unpack(seal.compression, &flow, is_cut, out, error);
    buffer_append(out, flow.in, flow.in_size);
    return !out->failed || fail_memory(error);
}
