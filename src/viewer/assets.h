/* The files of web/, which the build puts into the command. */
#ifndef SPUR_VIEWER_ASSETS_H
#define SPUR_VIEWER_ASSETS_H

#include <stdbool.h>
#include <stddef.h>

struct asset {
    const char *name;
    const unsigned char *data;
    size_t size;
};

/* Ends with a zeroed one. cmake/embed.cmake writes it. */
extern const struct asset assets[];

/* NULL if there is none. */
const struct asset *asset_named(const char *name);

bool asset_is_module(const struct asset *asset);
const char *asset_type(const struct asset *asset);

#endif
