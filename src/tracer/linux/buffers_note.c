#include "tracer/linux/buffers_note.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tracer/linux/privacy.h"

bool spur_buffers_note_write(int directory_fd, const char *path)
{
    int fd = spur_private_open_file(directory_fd, BUFFERS_NOTE, O_EXCL);
    bool is_written = fd >= 0 && dprintf(fd, "%s\n", path) > 0;
    spur_close(fd);
    return is_written;
}

bool spur_buffers_note_read(int directory_fd, char path[SESSION_PATH_BYTES])
{
    memset(path, 0, SESSION_PATH_BYTES);
    int fd = spur_open(directory_fd, BUFFERS_NOTE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    ssize_t size_bytes = fd >= 0
                             ? read(fd, path, SESSION_PATH_BYTES - 1)
                             : readlinkat(directory_fd, BUFFERS_NOTE, path, SESSION_PATH_BYTES - 1);
    spur_close(fd);
    path[strcspn(path, "\n")] = '\0';
    return size_bytes > 0 && session_is_path(path);
}
