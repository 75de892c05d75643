#include "cli/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static bool drain(int from, int to, const char *name, struct spur_error *error)
{
    char chunk[64 << 10];
    for (ssize_t got; (got = read(from, chunk, sizeof chunk)) != 0;) {
        if (got < 0 && errno != EINTR)
            return fail_errno(error, "%s", name);
        if (got > 0 && !file_write_all(to, chunk, (size_t)got))
            return fail_errno(
                error, "%s: cannot keep it in a temporary file; set TMPDIR to a place with room",
                name);
    }
    return true;
}

bool spool_if_piped(const char **path, struct arena *arena, struct spur_error *error)
{
    bool is_standard = strcmp(*path, "-") == 0 || strcmp(*path, "/dev/stdin") == 0;
    struct stat status;
    if (is_standard && isatty(STDIN_FILENO))
        return fail(error, SPUR_EIO,
                    "standard input is a terminal; send a trace into it, or name one");
    if (is_standard)
        *path = "/dev/stdin";
    if (stat(*path, &status) < 0 ||
        (is_standard ? S_ISREG(status.st_mode) : !S_ISFIFO(status.st_mode)))
        return true;
    int from = is_standard ? STDIN_FILENO : open(*path, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return fail_errno(error, "%s", *path);
    /* The file takes the pipe's descriptor, and so its name under /dev. */
    int file = file_open_temporary(error);
    bool spooled = file >= 0 && drain(from, file, *path, error) &&
                   (dup2(file, from) >= 0 || fail_errno(error, "%s", *path));
    if (file >= 0)
        close(file);
    return spooled &&
           (is_standard || (*path = arena_printf(arena, "/dev/fd/%d", from)) || fail_memory(error));
}
