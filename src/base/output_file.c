#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/drafts.h"
#include "base/own_files.h"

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
                 file->final_path, name, unique) >= 0) {
        drafts_add(file->draft_path);
        return true;
    }
    file->draft_path = NULL;
    return fail_memory(error);
}

/* For a draft that was never made, and so must not be removed. */
static bool forget(struct output_file *file)
{
    if (file->draft_path)
        drafts_drop(file->draft_path);
    free(file->final_path);
    free(file->draft_path);
    *file = (struct output_file){.fd = -1};
    return false;
}

static bool make_file(struct output_file *file, mode_t mode)
{
    file->fd = open(file->draft_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0666);
    return file->fd >= 0;
}

static bool make_directory(struct output_file *file, mode_t mode)
{
    return mkdir(file->draft_path, mode) == 0;
}

/* Which group a file gets shows only once it is made, and by then someone may have it open. */
static bool make_draft(struct output_file *file, bool (*make)(struct output_file *, mode_t),
                       const struct stat *replaced, struct spur_error *error)
{
    if (!name_draft(file, replaced, error))
        return forget(file);
    struct audience *audience = &file->terms.audience;
    mode_t mode = replaced ? replaced->st_mode & 0777 : 0777;
    bool is_made = make(file, mode & audience_mode(*audience));
    if (is_made && !audience_suits(*audience, file->draft_path)) {
        if (file->fd >= 0)
            close(file->fd);
        directory_remove(file->draft_path);
        audience->kind = AUDIENCE_OWNER;
        is_made = make(file, mode & audience_mode(*audience));
    }
    return is_made || fail_errno(error, "%s", file->path) || forget(file);
}

static bool fail_exists(const char *path, struct spur_error *error)
{
    return fail(error, SPUR_EIO, "%s: already exists; --force replaces it", path);
}

bool output_file_open(struct output_file *file, const char *path, struct output_terms terms,
                      struct spur_error *error)
{
    *file = (struct output_file){.fd = STDOUT_FILENO};
    if (!path || strcmp(path, "-") == 0)
        return true;
    *file = (struct output_file){.fd = -1, .path = path, .terms = terms};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        file->fd = open(path, O_WRONLY | O_CLOEXEC);
        return file->fd >= 0 || fail_errno(error, "%s", path);
    }
    if (!terms.replace && lstat(path, &(struct stat){0}) == 0)
        return fail_exists(path, error);
    file->replaces = exists;
    return make_draft(file, make_file, exists ? &status : NULL, error);
}

/* Sets `replaces`. */
static bool may_replace_directory(struct output_file *file, const char *path,
                                  struct spur_error *error)
{
    struct arena arena = {0};
    struct directory names = {0};
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool may = (fd >= 0 && directory_list_names(fd, &arena, &names)) ||
               fail_errno(error, "%s", file->path);
    file->replaces = names.count > 0;
    may = may && own_files_check(fd, file->path, true, error) &&
          (!file->replaces || file->terms.replace || fail_exists(file->path, error));
    if (fd >= 0)
        close(fd);
    VECTOR_FREE(&names);
    arena_free(&arena);
    return may;
}

bool output_directory_open(struct output_file *file, const char *path, struct output_terms terms,
                           struct spur_error *error)
{
    *file = (struct output_file){.fd = -1, .path = path, .terms = terms};
    if (strcmp(path, "-") == 0)
        return fail(error, SPUR_EUSAGE,
                    "this format is a directory, so it cannot go to standard output");
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISDIR(status.st_mode))
        return fail(error, SPUR_EIO, "%s: is a file, but this format is a directory", path);
    return (!exists || may_replace_directory(file, path, error)) &&
           make_draft(file, make_directory, exists ? &status : NULL, error);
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

/* Its directory has kept others out so far, but a file may be copied out of that with its mode. */
static bool narrow_entries(int directory_fd, mode_t allowed, struct arena *arena)
{
    struct directory names = {0};
    bool narrowed = directory_list_names(directory_fd, arena, &names);
    for (size_t i = 0; narrowed && i < names.count; i++) {
        struct stat status;
        int fd = openat(directory_fd, names.items[i], O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        narrowed = fd >= 0 && fstat(fd, &status) == 0 &&
                   (!S_ISDIR(status.st_mode) || narrow_entries(fd, allowed, arena));
        /* Some file systems have no modes. */
        if (narrowed)
            fchmod(fd, status.st_mode & (allowed | S_ISGID));
        if (fd >= 0)
            close(fd);
    }
    VECTOR_FREE(&names);
    return narrowed;
}

static bool narrow_directory(const struct output_file *file)
{
    if (file->terms.audience.kind == AUDIENCE_ANYBODY)
        return true;
    struct arena arena = {0};
    int fd = open(file->draft_path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool narrowed = fd >= 0 && narrow_entries(fd, audience_mode(file->terms.audience), &arena);
    int cause = errno;
    if (fd >= 0)
        close(fd);
    arena_free(&arena);
    errno = cause;
    return narrowed;
}

/* Someone may have put a file there since the start. */
static bool commit_directory(struct output_file *file, struct spur_error *error)
{
    if (file->replaces && !may_replace_directory(file, file->final_path, error))
        return false;
    int fd = open(file->draft_path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool is_noted = (fd >= 0 && own_files_note_traces(fd)) || fail_errno(error, "%s", file->path);
    if (fd >= 0)
        close(fd);
    if (!is_noted)
        return false;
    return (narrow_directory(file) &&
            (file->replaces ? swap_directories(file)
                            : rename(file->draft_path, file->final_path) == 0)) ||
           fail_errno(error, "%s", file->path);
}

static bool commit_file(struct output_file *file, struct spur_error *error)
{
    bool is_closed = close(file->fd) == 0;
    file->fd = -1;
    if (!is_closed || !file->draft_path)
        return is_closed || fail_errno(error, "%s", file->path);
    if (!file->terms.replace && lstat(file->final_path, &(struct stat){0}) == 0)
        return fail_exists(file->path, error);
    return rename(file->draft_path, file->final_path) == 0 || fail_errno(error, "%s", file->path);
}

bool output_file_commit(struct output_file *file, struct spur_error *error)
{
    bool committed = !file->path || (file->fd < 0 ? commit_directory : commit_file)(file, error);
    output_file_abandon(file);
    return committed;
}
