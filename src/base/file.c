#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

ssize_t file_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)done;
}

bool file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const char *)data + done, size - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno == EAGAIN) /* whoever shares the descriptor made it non-blocking */
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* Not /tmp, which is often memory. */
const char *file_temporary_directory(void)
{
    const char *directory = secure_getenv("TMPDIR");
    return directory && *directory ? directory : "/var/tmp";
}

int file_open_temporary(struct spur_error *error)
{
    const char *directory = file_temporary_directory();
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/spur-XXXXXX", directory);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        error_set_errno(error, "cannot make a temporary file in %s (TMPDIR says where)", directory);
    else
        unlink(path);
    return fd;
}

static bool load_open_file(int fd, const char *path, size_t limit_bytes, struct buffer *out,
                           struct spur_error *error)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno(error, "%s", path);
    size_t start = out->size;
    /* The size is only a hint: the file may be a pipe, or still growing. */
    size_t expected = (size_t)status.st_size;
    while (expected <= limit_bytes) {
        if (!buffer_reserve(out, expected - (out->size - start) + 4096))
            return fail_memory(error);
        ssize_t got = read(fd, out->data + out->size, out->capacity - out->size);
        if (got == 0)
            return true;
        if (got > 0)
            out->size += (size_t)got;
        else if (errno != EINTR)
            return fail_errno(error, "%s", path);
        expected = MAX(expected, out->size - start);
    }
    return fail(error, SPUR_ELIMIT, "%s: larger than the limit of %zu MiB", path,
                limit_bytes >> 20);
}

bool file_load(const char *path, size_t limit_bytes, struct buffer *out, struct spur_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "%s", path);
    bool loaded = load_open_file(fd, path, limit_bytes, out, error);
    close(fd);
    return loaded;
}
