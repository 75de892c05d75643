/* Where the viewer answers. A file can keep that from run to run, for bookmarks. */
#ifndef SPUR_VIEWER_ADDRESS_H
#define SPUR_VIEWER_ADDRESS_H

#include <stdint.h>

#include "base/error.h"

enum {
    TOKEN_SIZE = 32,
    URL_BYTES = 80,
};

struct viewer_address {
    uint16_t port;              /* 0 for a free one */
    char token[TOKEN_SIZE + 1]; /* empty for a new one */
};

/* Gives it a random token, unless it has one. */
bool address_make_token(struct viewer_address *address, struct spur_error *error);

void address_spell(const struct viewer_address *address, char url[URL_BYTES]);

/*
 * Takes the token and, unless there is one already, the port. If the file is missing or empty, the
 * address stays as it is.
 */
bool address_load(struct viewer_address *address, const char *path, struct spur_error *error);

bool address_save(const struct viewer_address *address, const char *path, struct spur_error *error);

#endif
