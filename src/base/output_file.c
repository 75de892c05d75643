#include "base/output_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"

static bool name_draft(struct output_file *file, bool exists, struct spur_error *error)
{
    file->final_path = exists ? realpath(file->path, NULL) : strdup(file->path);
    if (!file->final_path)
        return fail_errno(error, "%s", file->path);
    for (size_t size = strlen(file->final_path); size > 1 && file->final_path[size - 1] == '/';)
        file->final_path[--size] = '\0';
    uint32_t unique = (uint32_t)getpid();
    if (getrandom(&unique, sizeof unique, GRND_NONBLOCK) < 0)
        errno = 0;
    const char *name = path_name(file->final_path);
    if (asprintf(&file->draft_path, "%.*s.%.100s.%08x.partial", (int)(name - file->final_path),
                 file->final_path, name, unique) >= 0)
        return true;
    file->draft_path = NULL;
    return fail_memory(error);
}

/* For a draft that was never made, and so must not be removed. */
static bool forget(struct output_file *file)
{
    free(file->final_path);
    free(file->draft_path);
    *file = (struct output_file){.fd = -1};
    return false;
}

bool output_file_open(struct output_file *file, const char *path, bool replace,
                      struct spur_error *error)
{
    *file = (struct output_file){.fd = STDOUT_FILENO};
    if (!path || strcmp(path, "-") == 0)
        return true;
    *file = (struct output_file){.fd = -1, .path = path};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        file->fd = open(path, O_WRONLY | O_CLOEXEC);
        return file->fd >= 0 || fail_errno(error, "%s", path);
    }
    if (exists && !replace)
        return fail(error, SPUR_EIO, "%s: already exists; --force replaces it", path);
    file->replaces = exists;
    if (!name_draft(file, exists, error))
        return forget(file);
    file->fd = open(file->draft_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    exists ? status.st_mode & 0777 : 0666);
    return file->fd >= 0 || fail_errno(error, "%s", path) || forget(file);
}

static bool is_described(int directory, const char *path)
{
    struct stat status;
    return fstatat(directory, path, &status, 0) == 0 && S_ISREG(status.st_mode);
}

/* Which files of a directory are a trace's. */
enum owned_files {
    OWNS_NONE,
    OWNS_ALL,
    OWNS_TABLES,
};

static bool is_table(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, ".parquet") == 0;
}

/* Counts the entries. Returns -1 if any file below lies outside a trace, or cannot be seen. */
static long count_trace_entries(int parent, const char *name, enum owned_files owned)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        if (fd >= 0)
            close(fd);
        return -1;
    }
    bool is_trace = is_described(fd, "metadata"), has_tables = is_described(fd, TABLE_OF_LOSSES);
    long count = 0;
    for (const struct dirent *entry; count >= 0 && (entry = readdir(directory));) {
        const char *child = entry->d_name;
        struct stat status;
        if (strcmp(child, ".") == 0 || strcmp(child, "..") == 0)
            continue;
        enum owned_files below = is_trace && strcmp(child, "index") == 0              ? OWNS_ALL
                                 : has_tables && strcmp(child, TABLES_OF_EVENTS) == 0 ? OWNS_TABLES
                                                                                      : OWNS_NONE;
        bool belongs = fstatat(fd, child, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                       (S_ISDIR(status.st_mode) ? count_trace_entries(fd, child, below) >= 0
                                                : is_trace || owned == OWNS_ALL ||
                                                      (owned == OWNS_TABLES && is_table(child)) ||
                                                      strcmp(child, TABLE_OF_LOSSES) == 0);
        count = belongs ? count + 1 : -1;
    }
    closedir(directory);
    return count;
}

bool output_directory_open(struct output_file *file, const char *path, bool replace,
                           struct spur_error *error)
{
    *file = (struct output_file){.fd = -1, .path = path};
    if (strcmp(path, "-") == 0)
        return fail(error, SPUR_EUSAGE,
                    "this format is a directory, so it cannot go to standard output");
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISDIR(status.st_mode))
        return fail(error, SPUR_EIO, "%s: is a file, but this format is a directory", path);
    long count = exists ? count_trace_entries(AT_FDCWD, path, OWNS_NONE) : 0;
    if (count < 0)
        return fail(
            error, SPUR_EIO,
            "%s: already exists and holds more than traces, so not even --force replaces it", path);
    if (count > 0 && !replace)
        return fail(error, SPUR_EIO, "%s: already exists; --force replaces it", path);
    file->replaces = count > 0;
    if (!name_draft(file, exists, error))
        return forget(file);
    return mkdir(file->draft_path, exists ? status.st_mode & 0777 : 0777) == 0 ||
           fail_errno(error, "%s", path) || forget(file);
}

void output_file_abandon(struct output_file *file)
{
    if (file->path && file->fd >= 0)
        close(file->fd);
    if (file->draft_path)
        directory_remove(file->draft_path);
    forget(file);
}

/* Leaves the old directory at the draft's path. */
static bool swap_directories(const struct output_file *file)
{
    if (renameat2(AT_FDCWD, file->draft_path, AT_FDCWD, file->final_path, RENAME_EXCHANGE) == 0)
        return true;
    /* Not every file system can do that in one step. */
    char *aside;
    if (asprintf(&aside, "%s.old", file->draft_path) < 0)
        return false;
    bool swapped = rename(file->final_path, aside) == 0;
    if (swapped) {
        swapped = rename(file->draft_path, file->final_path) == 0;
        int cause = errno;
        rename(aside, swapped ? file->draft_path : file->final_path);
        errno = cause;
    }
    free(aside);
    return swapped;
}

bool output_file_commit(struct output_file *file, struct spur_error *error)
{
    bool swaps = file->replaces && file->fd < 0;
    bool committed = !file->path || file->fd < 0 || close(file->fd) == 0;
    file->fd = -1;
    if (committed && file->draft_path)
        committed =
            swaps ? swap_directories(file) : rename(file->draft_path, file->final_path) == 0;
    if (!committed)
        error_set_errno(error, "%s", file->path);
    output_file_abandon(file);
    return committed;
}
