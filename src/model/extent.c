#include "model/extent.h"

#include <string.h>
#include <sys/stat.h>

#include "base/directory.h"

struct extent_key extent_key_of(const char *path, const struct stat *status)
{
    const char *name = path_name(path);
    return (struct extent_key){status->st_dev, status->st_ino, hash_bytes(name, strlen(name))};
}

struct extent *extents_find(const struct extents *extents, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return NULL;
    struct extent_key key = extent_key_of(path, &status);
    return table_get(&extents->by_file, &key, sizeof key);
}
