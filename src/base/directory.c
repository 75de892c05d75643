#include "base/directory.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>

char *path_join(struct arena *arena, const char *directory, const char *name)
{
    size_t size = strlen(directory);
    return arena_printf(arena, "%s%s%s", directory, size && directory[size - 1] != '/' ? "/" : "",
                        name);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_parent(struct arena *arena, const char *path)
{
    size_t size = (size_t)(path_name(path) - path);
    return size ? arena_string(arena, path, MAX(size - 1, 1)) : arena_string(arena, ".", 1);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool directory_list(const char *path, struct arena *arena, struct directory *directory,
                    struct spur_error *error)
{
    DIR *stream = opendir(path);
    if (!stream)
        return fail_errno(error, "%s", path);
    bool listed = true;
    while (listed) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry) {
            listed = errno == 0 || fail_errno(error, "%s", path);
            break;
        }
        if (entry->d_name[0] == '.')
            continue;
        const char *joined = path_join(arena, path, entry->d_name);
        listed = (joined && VECTOR_PUSH(directory, joined)) || fail_memory(error);
    }
    closedir(stream);
    VECTOR_SORT(directory, compare_paths);
    return listed;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void directory_remove(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
