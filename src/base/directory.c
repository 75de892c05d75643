#include "base/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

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

static bool is_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* readdir() allocates, which a signal handler may not. */
struct entries {
    int fd;
    long size_bytes;
    long next;
    _Alignas(struct dirent64) char bytes[2048];
};

/* NULL at the end, with a negative size_bytes after a failure. */
static const char *next_name(struct entries *entries)
{
    for (;;) {
        if (entries->next >= entries->size_bytes) {
            entries->next = 0;
            entries->size_bytes =
                syscall(SYS_getdents64, entries->fd, entries->bytes, sizeof entries->bytes);
        }
        if (entries->size_bytes <= 0)
            return NULL;
        const char *entry = entries->bytes + entries->next;
        unsigned short entry_bytes;
        memcpy(&entry_bytes, entry + offsetof(struct dirent64, d_reclen), sizeof entry_bytes);
        entries->next += entry_bytes;
        if (!is_dots(entry + offsetof(struct dirent64, d_name)))
            return entry + offsetof(struct dirent64, d_name);
    }
}

bool directory_list_names(int directory_fd, struct arena *arena, struct directory *names)
{
    struct entries entries = {.fd = directory_fd};
    if (lseek(directory_fd, 0, SEEK_SET) < 0)
        return false;
    for (const char *name; (name = next_name(&entries));) {
        const char *copy = arena_string(arena, name, strlen(name));
        if (!copy || !VECTOR_PUSH(names, copy)) {
            errno = ENOMEM;
            return false;
        }
    }
    VECTOR_SORT(names, compare_paths);
    return entries.size_bytes == 0;
}

static bool remove_at(int parent_fd, const char *name, int depth_left)
{
    enum {
        /* Another thread may still be adding files. */
        ATTEMPTS = 8
    };
    if (unlinkat(parent_fd, name, 0) == 0 || errno == ENOENT)
        return true;
    struct entries entries = {
        .fd = depth_left ? openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                         : -1};
    if (entries.fd < 0)
        return false;
    bool is_removed = unlinkat(parent_fd, name, AT_REMOVEDIR) == 0, is_stuck = false;
    for (int i = 0; i < ATTEMPTS && !is_removed && !is_stuck; i++) {
        lseek(entries.fd, 0, SEEK_SET);
        for (const char *child; (child = next_name(&entries));)
            is_stuck |= !remove_at(entries.fd, child, depth_left - 1);
        is_removed = unlinkat(parent_fd, name, AT_REMOVEDIR) == 0;
    }
    close(entries.fd);
    return is_removed;
}

void directory_remove(const char *path)
{
    remove_at(AT_FDCWD, path, DEEPEST_REMOVAL);
}
