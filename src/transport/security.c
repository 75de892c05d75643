#include "transport/security.h"

#include <errno.h>
#include <limits.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>
#include <poll.h>

#include "formats/ctf/seal.h"

#define TLS_IDENTITY "spur"

enum {
    KEY_BYTES = 32
};

struct security {
    uint8_t tls_key[KEY_BYTES];
    uint8_t frame_key[KEY_BYTES];
    SSL_CTX *context;
};

static bool digest(const uint8_t key[KEY_BYTES], const void *data, size_t size,
                   uint8_t out[KEY_BYTES])
{
    return HMAC(EVP_sha256(), key, KEY_BYTES, data, size, out, NULL);
}

static unsigned give_key(SSL *tls, const char *identity, unsigned char *key, unsigned room)
{
    const struct security *security = SSL_CTX_get_app_data(SSL_get_SSL_CTX(tls));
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
    SSL_CTX *context = security->context = SSL_CTX_new(TLS_method());
    if (!context)
        return false;
    SSL_CTX_set_psk_server_callback(context, give_key);
    SSL_CTX_set_psk_client_callback(context, offer_key);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
#ifdef SSL_OP_IGNORE_UNEXPECTED_EOF
    /* It is a frame that tells of the end. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
#endif
    return SSL_CTX_set_app_data(context, security) && SSL_CTX_set_num_tickets(context, 0) &&
           SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
           SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256");
}

struct security *security_open(const char *key_path, struct spur_error *error)
{
    _Static_assert((int)SEAL_KEY_BYTES == (int)KEY_BYTES, "one kind of key file serves both");
    struct seal_key key;
    if (!seal_load_key(key_path, &key, error))
        return NULL;
    struct security *security = calloc(1, sizeof *security);
    bool is_ready = security &&
                    digest(key.bytes, "spur tls", strlen("spur tls"), security->tls_key) &&
                    digest(key.bytes, "spur frame", strlen("spur frame"), security->frame_key) &&
                    make_context(security);
    OPENSSL_cleanse(&key, sizeof key);
    if (is_ready)
        return security;
    security_close(security);
    error_set(error, SPUR_EUNSUPPORTED, "%s: OpenSSL cannot set up TLS 1.3 with this key",
              key_path);
    return NULL;
}

void security_close(struct security *security)
{
    if (!security)
        return;
    SSL_CTX_free(security->context);
    OPENSSL_cleanse(security, sizeof *security);
    free(security);
}

bool security_sign(const struct security *security, const void *frame, size_t size,
                   uint8_t signature[FRAME_SIGNATURE_BYTES])
{
    uint8_t whole[KEY_BYTES];
    if (!digest(security->frame_key, frame, size, whole))
        return false;
    memcpy(signature, whole, FRAME_SIGNATURE_BYTES);
    return true;
}

bool security_verify(const struct security *security, const uint8_t *frame, size_t size)
{
    uint8_t signature[FRAME_SIGNATURE_BYTES];
    return security_sign(security, frame, size, signature) &&
           CRYPTO_memcmp(signature, frame + size, sizeof signature) == 0;
}

SSL *tls_begin(const struct security *security, int fd, bool is_server)
{
    SSL *tls = SSL_new(security->context);
    if (!tls || !SSL_set_fd(tls, fd)) {
        SSL_free(tls);
        return NULL;
    }
    if (is_server) {
        SSL_set_accept_state(tls);
        return tls;
    }
    /* No certificate is trusted, so a server can prove itself only by the key. */
    SSL_set_verify(tls, SSL_VERIFY_PEER, NULL);
    SSL_set_connect_state(tls);
    return tls;
}

static ssize_t outcome_of(SSL *tls, int result)
{
    int cause = errno;
    int error = SSL_get_error(tls, result);
    ERR_clear_error();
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
    return outcome_of(tls, SSL_read(tls, data, (int)MIN(size, INT_MAX)));
}

ssize_t tls_write(SSL *tls, const void *data, size_t size)
{
    ssize_t written = outcome_of(tls, SSL_write(tls, data, (int)MIN(size, INT_MAX)));
    if (written == 0)
        errno = EPIPE;
    return written ? written : -1;
}

short tls_wants(const SSL *tls)
{
    return SSL_want_read(tls) ? POLLIN : POLLOUT;
}

void tls_end(SSL *tls)
{
    SSL_free(tls);
}
