/* The TLS, encryption of frames and compression that spur record lends to its link or its files. */
#ifndef SPUR_TRANSPORT_EXTRAS_H
#define SPUR_TRANSPORT_EXTRAS_H

#include "base/buffer.h"
#include "tracer/linux/link.h"
#include "transport/security.h"

struct extras {
    struct link_extras base;
    struct security *security;
    struct ssl_st *tls;
    struct ZSTD_CCtx_s *compressor;
    struct buffer packed;
};

/* The path may be NULL. A key lasts as long as the process. */
bool extras_init(struct extras *extras, const char *key_path, bool compresses,
                 struct spur_error *error);

void extras_free_compressor(struct extras *extras);

#endif
