#include "viewer/assets.h"

#include <string.h>

const struct asset *asset_named(const char *name)
{
    for (const struct asset *asset = assets; asset->name; asset++)
        if (strcmp(asset->name, name) == 0)
            return asset;
    return NULL;
}

bool asset_is_module(const struct asset *asset)
{
    return strcmp(strrchr(asset->name, '.'), ".js") == 0;
}

const char *asset_type(const struct asset *asset)
{
    const char *extension = strrchr(asset->name, '.');
    return asset_is_module(asset)           ? "text/javascript; charset=utf-8"
           : strcmp(extension, ".css") == 0 ? "text/css; charset=utf-8"
           : strcmp(extension, ".svg") == 0 ? "image/svg+xml"
                                            : "text/html; charset=utf-8";
}
