/* What a shared key gives both ends: TLS on connections, and encrypted frames on other links. */
#ifndef SPUR_TRANSPORT_SECURITY_H
#define SPUR_TRANSPORT_SECURITY_H

#include <sys/types.h>

#include "base/error.h"
#include "tracer/core/frame.h"

enum {
    /* A read of this much leaves nothing behind that poll() would not see. */
    TLS_RECORD_BYTES = 16384
};

struct security;
struct ssl_st;

struct security *security_open(const char *key_path, struct spur_error *error);
/* Accepts NULL. */
void security_close(struct security *security);

/*
 * These take the size of a frame's header and plain payload, which lie together and are changed in
 * place. The trailer follows them. One thread at a time may call them.
 */
bool security_encrypt(struct security *security, uint8_t *frame, size_t size);
/* False if the frame was not made with this key, or was altered. Its bytes are then useless. */
bool security_decrypt(struct security *security, uint8_t *frame, size_t size);

/* For a frame that is only signed, whose signature follows that many bytes. */
bool security_verify(const struct security *security, const uint8_t *frame, size_t size);

/* For a socket that does not block. SIGPIPE should be blocked. NULL without memory. */
struct ssl_st *tls_begin(const struct security *security, int fd, bool is_server);

/*
 * Like read() and write(), with the handshake on the way. Besides the socket's errors they fail
 * with EACCES if the peer has no key or another. For EAGAIN, tls_wants() gives what to poll for.
 */
ssize_t tls_read(struct ssl_st *tls, void *data, size_t size);
ssize_t tls_write(struct ssl_st *tls, const void *data, size_t size);
short tls_wants(const struct ssl_st *tls);

/* Accepts NULL, and leaves the socket open. */
void tls_end(struct ssl_st *tls);

#endif
