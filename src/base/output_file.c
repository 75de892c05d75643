#include "base/output_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
    file->final_path = exists ? realpath(path, NULL) : strdup(path);
    if (!file->final_path ||
        asprintf(&file->draft_path, "%s.%d.partial", file->final_path, getpid()) < 0)
        file->draft_path = NULL;
    else
        file->fd = open(file->draft_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                        exists ? status.st_mode & 0777 : 0666);
    if (file->fd >= 0)
        return true;
    error_set_errno(error, "%s", path);
    free(file->final_path);
    free(file->draft_path);
    return false;
}

void output_file_abandon(struct output_file *file)
{
    if (file->path && file->fd >= 0)
        close(file->fd);
    if (file->draft_path)
        unlink(file->draft_path);
    free(file->final_path);
    free(file->draft_path);
    *file = (struct output_file){.fd = -1};
}

bool output_file_commit(struct output_file *file, struct spur_error *error)
{
    bool committed = !file->path || close(file->fd) == 0;
    file->fd = -1;
    if (committed && file->draft_path &&
        (committed = rename(file->draft_path, file->final_path) == 0)) {
        free(file->draft_path);
        file->draft_path = NULL;
    }
    if (!committed)
        error_set_errno(error, "%s", file->path);
    output_file_abandon(file);
    return committed;
}
