/* OpenSSL takes longer to load than all the rest of a command's start, and few commands need it. */
#ifndef SPUR_BASE_OPENSSL_H
#define SPUR_BASE_OPENSSL_H

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "base/error.h"
#include "base/library.h"

/* clang-format off */
#define OPENSSL_CALLS(CALL) \
    CALL(CRYPTO_memcmp) CALL(ERR_clear_error) CALL(EVP_CIPHER_CTX_ctrl) CALL(EVP_CIPHER_CTX_free) \
    CALL(EVP_CIPHER_CTX_new) CALL(EVP_CipherFinal_ex) CALL(EVP_CipherInit_ex) \
    CALL(EVP_CipherUpdate) CALL(EVP_Digest) CALL(EVP_aes_256_gcm) CALL(EVP_md5) CALL(EVP_sha1) \
    CALL(EVP_sha256) CALL(HMAC) CALL(RAND_bytes) CALL(SHA256) CALL(SSL_CTX_ctrl) \
    CALL(SSL_CTX_free) CALL(SSL_CTX_get_ex_data) CALL(SSL_CTX_new) CALL(SSL_CTX_set_ciphersuites) \
    CALL(SSL_CTX_set_ex_data) CALL(SSL_CTX_set_num_tickets) CALL(SSL_CTX_set_options) \
    CALL(SSL_CTX_set_psk_client_callback) CALL(SSL_CTX_set_psk_server_callback) CALL(SSL_free) \
    CALL(SSL_get_SSL_CTX) CALL(SSL_get_error) CALL(SSL_new) CALL(SSL_read) \
    CALL(SSL_set_accept_state) CALL(SSL_set_connect_state) CALL(SSL_set_fd) CALL(SSL_set_verify) \
    CALL(SSL_want) CALL(SSL_write) CALL(TLS_method)
/* clang-format on */

/* Its members are set once openssl_load() has succeeded. A macro of OpenSSL's that stands for one
 * call may be written as a member too. */
extern struct openssl {
    OPENSSL_CALLS(LIBRARY_MEMBER)
} openssl;

bool openssl_load(struct spur_error *error);

#endif
