#include "transport/security.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "base/openssl.h"
#include "formats/ctf/seal.h"

#define TLS_IDENTITY "spur"

enum {
    KEY_BYTES = 32,
    NONCE_BYTES = 12,
    /* What a receiver needs to find a frame, and to see that it is encrypted. */
    CLEAR_BYTES = offsetof(struct frame_header, sender),
};

/* A run of frames with a key of its own, so that their numbers can serve as nonces. */
struct series_key {
    uint8_t identity[FRAME_SERIES_BYTES];
    uint8_t key[KEY_BYTES];
};

struct security {
    uint8_t tls_key[KEY_BYTES];
    uint8_t signing_key[KEY_BYTES];
    uint8_t encrypting_key[KEY_BYTES];
    SSL_CTX *context;
    EVP_CIPHER_CTX *cipher;

    struct series_key sent;
    pid_t sending_process; /* a child must not count on from where its parent does */
    uint64_t sent_count;
    struct series_key received; /* the latest */
};

static bool digest(const uint8_t key[KEY_BYTES], const void *data, size_t size,
                   uint8_t out[KEY_BYTES])
{
    return openssl.HMAC(openssl.EVP_sha256(), key, KEY_BYTES, data, size, out, NULL);
}

static unsigned give_key(SSL *tls, const char *identity, unsigned char *key, unsigned room)
{
    const struct security *security = openssl.SSL_CTX_get_ex_data(openssl.SSL_get_SSL_CTX(tls), 0);
    if (!identity || strcmp(identity, TLS_IDENTITY) != 0 || room < KEY_BYTES)
        return 0;
    memcpy(key, security->tls_key, KEY_BYTES);
    return KEY_BYTES;
}

static unsigned offer_key(SSL *tls, const char *hint, char *identity, unsigned identity_room,
                          unsigned char *key, unsigned room)
{
    (void)hint;
    snprintf(identity, identity_room, TLS_IDENTITY);
    return give_key(tls, identity, key, room);
}

static bool make_context(struct security *security)
{
    SSL_CTX *context = security->context = openssl.SSL_CTX_new(openssl.TLS_method());
    if (!context)
        return false;
    openssl.SSL_CTX_set_psk_server_callback(context, give_key);
    openssl.SSL_CTX_set_psk_client_callback(context, offer_key);
    openssl.SSL_CTX_set_mode(context,
                             SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
#ifdef SSL_OP_IGNORE_UNEXPECTED_EOF
    /* It is a frame that tells of the end. */
    openssl.SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
#endif
    return openssl.SSL_CTX_set_ex_data(context, 0, security) &&
           openssl.SSL_CTX_set_num_tickets(context, 0) &&
           openssl.SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
           openssl.SSL_CTX_set_ciphersuites(context,
                                            "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256");
}

static bool derive(const struct seal_key *key, const char *label, uint8_t out[KEY_BYTES])
{
    return digest(key->bytes, label, strlen(label), out);
}

static bool derive_series_key(const struct security *security, struct series_key *series)
{
    return digest(security->encrypting_key, series->identity, FRAME_SERIES_BYTES, series->key);
}

static bool make_cipher(struct security *security)
{
    return (security->cipher = openssl.EVP_CIPHER_CTX_new()) &&
           openssl.EVP_CipherInit_ex(security->cipher, openssl.EVP_aes_256_gcm(), NULL, NULL, NULL,
                                     1) &&
           derive_series_key(security, &security->received);
}

struct security *security_open(const char *key_path, struct spur_error *error)
{
    _Static_assert((int)SEAL_KEY_BYTES == (int)KEY_BYTES, "one kind of key file serves both");
    struct seal_key key;
    if (!openssl_load(error) || !seal_load_key(key_path, &key, error))
        return NULL;
    struct security *security = calloc(1, sizeof *security);
    bool is_ready = security && derive(&key, "spur tls", security->tls_key) &&
                    derive(&key, "spur frame", security->signing_key) &&
                    derive(&key, "spur encrypt", security->encrypting_key) &&
                    make_context(security) && make_cipher(security);
    explicit_bzero(&key, sizeof key);
    if (is_ready)
        return security;
    security_close(security);
    error_set(error, SPUR_EUNSUPPORTED,
              "%s: OpenSSL cannot set up TLS 1.3 and AES-GCM with this key", key_path);
    return NULL;
}

void security_close(struct security *security)
{
    if (!security)
        return;
    openssl.SSL_CTX_free(security->context);
    openssl.EVP_CIPHER_CTX_free(security->cipher);
    explicit_bzero(security, sizeof *security);
    free(security);
}

static bool run_cipher(EVP_CIPHER_CTX *cipher, const uint8_t key[KEY_BYTES], bool encrypts,
                       uint8_t *frame, size_t size)
{
    uint8_t nonce[NONCE_BYTES] = {0}, *number = frame + size + FRAME_SERIES_BYTES,
            *tag = number + sizeof(uint64_t), *hidden = frame + CLEAR_BYTES;
    int done;
    memcpy(nonce, number, sizeof(uint64_t));
    return openssl.EVP_CipherInit_ex(cipher, NULL, NULL, key, nonce, encrypts) &&
           openssl.EVP_CipherUpdate(cipher, NULL, &done, frame, CLEAR_BYTES) &&
           openssl.EVP_CipherUpdate(cipher, hidden, &done, hidden, (int)(size - CLEAR_BYTES)) &&
           (encrypts ||
            openssl.EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, FRAME_TAG_BYTES, tag) > 0) &&
           openssl.EVP_CipherFinal_ex(cipher, frame + size, &done) > 0 &&
           (!encrypts ||
            openssl.EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, FRAME_TAG_BYTES, tag) > 0);
}

bool security_encrypt(struct security *security, uint8_t *frame, size_t size)
{
    struct series_key *series = &security->sent;
    /* AES-GCM's margin shrinks with the amount that one key encrypts. */
    if (security->sending_process != getpid() || security->sent_count > UINT32_MAX) {
        if (openssl.RAND_bytes(series->identity, FRAME_SERIES_BYTES) != 1 ||
            !derive_series_key(security, series))
            return false;
        security->sending_process = getpid();
        security->sent_count = 0;
    }
    uint64_t number = FRAME_64(security->sent_count++);
    memcpy(frame + size, series->identity, FRAME_SERIES_BYTES);
    memcpy(frame + size + FRAME_SERIES_BYTES, &number, sizeof number);
    return run_cipher(security->cipher, series->key, true, frame, size);
}

bool security_decrypt(struct security *security, uint8_t *frame, size_t size)
{
    if (memcmp(security->received.identity, frame + size, FRAME_SERIES_BYTES) != 0) {
        struct series_key series;
        memcpy(series.identity, frame + size, FRAME_SERIES_BYTES);
        if (!derive_series_key(security, &series))
            return false;
        security->received = series;
        explicit_bzero(&series, sizeof series);
    }
    return run_cipher(security->cipher, security->received.key, false, frame, size);
}

bool security_verify(const struct security *security, const uint8_t *frame, size_t size)
{
    uint8_t signature[KEY_BYTES];
    return digest(security->signing_key, frame, size, signature) &&
           openssl.CRYPTO_memcmp(signature, frame + size, FRAME_SIGNATURE_BYTES) == 0;
}

SSL *tls_begin(const struct security *security, int fd, bool is_server)
{
    SSL *tls = openssl.SSL_new(security->context);
    if (!tls || !openssl.SSL_set_fd(tls, fd)) {
        openssl.SSL_free(tls);
        return NULL;
    }
    if (is_server) {
        openssl.SSL_set_accept_state(tls);
        return tls;
    }
    /* No certificate is trusted, so a server can prove itself only by the key. */
    openssl.SSL_set_verify(tls, SSL_VERIFY_PEER, NULL);
    openssl.SSL_set_connect_state(tls);
    return tls;
}

static ssize_t outcome_of(SSL *tls, int result)
{
    int cause = errno;
    int error = openssl.SSL_get_error(tls, result);
    openssl.ERR_clear_error();
    if (error == SSL_ERROR_NONE || error == SSL_ERROR_ZERO_RETURN)
        return MAX(result, 0);
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        errno = EAGAIN;
    else if (error == SSL_ERROR_SYSCALL)
        errno = cause && cause != EAGAIN ? cause : ECONNRESET;
    else
        errno = EACCES;
    return -1;
}

ssize_t tls_read(SSL *tls, void *data, size_t size)
{
    return outcome_of(tls, openssl.SSL_read(tls, data, (int)MIN(size, INT_MAX)));
}

ssize_t tls_write(SSL *tls, const void *data, size_t size)
{
    ssize_t written = outcome_of(tls, openssl.SSL_write(tls, data, (int)MIN(size, INT_MAX)));
    if (written == 0)
        errno = EPIPE;
    return written ? written : -1;
}

short tls_wants(const SSL *tls)
{
    return openssl.SSL_want(tls) == SSL_READING ? POLLIN : POLLOUT;
}

void tls_end(SSL *tls)
{
    if (tls)
        openssl.SSL_free(tls);
}
