#include "formats/ctf/reader/data_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/file.h"

/* Across all readers, since the limit on descriptors is the process's. */
static atomic_uint kept_count;

static bool may_keep_another(void)
{
    enum {
        ALWAYS_AFFORDABLE = 4
    };
    unsigned kept = atomic_fetch_add(&kept_count, 1);
    struct rlimit limit;
    if (kept < ALWAYS_AFFORDABLE ||
        (getrlimit(RLIMIT_NOFILE, &limit) == 0 && kept < limit.rlim_cur / 4))
        return true;
    atomic_fetch_sub(&kept_count, 1);
    return false;
}

void data_handle_close(struct data_handle *handle)
{
    if (!handle->open_file)
        return;
    close(handle->fd);
    atomic_fetch_sub(&kept_count, 1);
    handle->open_file = NULL;
}

bool data_handle_read(struct data_handle *handle, const struct data_file *file, uint64_t offset,
                      uint8_t *out, size_t size, struct spur_error *error)
{
    if (handle->open_file != file) {
        data_handle_close(handle);
        handle->fd = open(file->path, O_RDONLY | O_CLOEXEC);
        if (handle->fd < 0)
            return fail_errno(error, "%s", file->path);
        handle->open_file = may_keep_another() ? file : NULL;
    }
    ssize_t got = file_read_at(handle->fd, out, size, offset);
    if (got < 0)
        error_set_errno(error, "%s: byte %" PRIu64, file->path, offset);
    else if ((size_t)got < size)
        error_set(error, SPUR_EIO, "%s: byte %" PRIu64 ": the file shrank while it was being read",
                  file->path, offset + (uint64_t)got);
    if (!handle->open_file)
        close(handle->fd);
    memset(out + size, 0, READ_SLACK_BYTES);
    return got >= 0 && (size_t)got == size;
}
