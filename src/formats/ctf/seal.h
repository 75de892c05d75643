/*
 * The transforms of a packet's content: compression, then encryption, then a checksum of the
 * result. They apply to the bytes from the first whole one after the packet context up to the
 * content size, which counts them as stored. Any thread may call these. Their errors give the cause
 * without the place.
 */
#ifndef SPUR_FORMATS_CTF_SEAL_H
#define SPUR_FORMATS_CTF_SEAL_H

#include "base/buffer.h"
#include "base/error.h"

/* These are the numbers in the packets. */
enum seal_compression {
    SEAL_UNCOMPRESSED,
    SEAL_BZIP2,
    SEAL_GZIP,
    SEAL_XZ,
    SEAL_ZSTD,
};

enum seal_cipher {
    SEAL_UNENCRYPTED,
    SEAL_AES_256_GCM, /* a 12-byte nonce, the ciphertext and a 16-byte tag */
};

enum seal_checksum {
    SEAL_UNCHECKED,
    SEAL_MD5,
    SEAL_SHA1,
    SEAL_CRC32,
};

enum {
    SEAL_KEY_BYTES = 32,
    SEAL_DIGEST_BYTES = 20, /* of the longest */
};

struct seal {
    uint8_t compression;
    uint8_t cipher;
    uint8_t checksum;
};

struct seal_key {
    uint8_t bytes[SEAL_KEY_BYTES];
};

/* Zeros follow its size. A field holds the leading bytes: an integer as a big-endian number. */
struct seal_digest {
    uint8_t bytes[SEAL_DIGEST_BYTES];
    uint8_t size;
};

static inline bool seal_is_used(struct seal seal)
{
    return seal.compression || seal.cipher || seal.checksum;
}

static inline bool seal_changes_bytes(struct seal seal)
{
    return seal.compression || seal.cipher;
}

/* Unlike the others, this names the file in its error. */
bool seal_load_key(const char *path, struct seal_key *key, struct spur_error *error);

/* Says that some content is past LIMIT_SEALED_BYTES, and returns false. */
bool seal_fail_size(struct spur_error *error);

/* Appends the stored form of the content to out. The key may be NULL if there is no cipher. */
bool seal_content(struct seal seal, const struct seal_key *key, const void *content, size_t size,
                  struct buffer *out, struct seal_digest *digest, struct spur_error *error);

bool seal_digest_of(enum seal_checksum checksum, const void *stored, size_t size,
                    struct seal_digest *digest, struct spur_error *error);

/* What an integer field of 1 to 64 bits holds of a digest. */
uint64_t seal_digest_number(const struct seal_digest *digest, unsigned size_bits);

/*
 * Appends the content to out, and overwrites the stored bytes as it decrypts. The checksum is the
 * caller's to compare first. The key may be NULL. Bytes that are cut short give what they hold.
 */
bool seal_restore(struct seal seal, const struct seal_key *key, uint8_t *stored, size_t size,
                  bool is_cut, struct buffer *out, struct spur_error *error);

#endif
