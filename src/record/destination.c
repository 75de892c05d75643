#include "record/destination.h"

#include <byteswap.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tracer/linux/buffers_note.h"
#include "tracer/linux/live.h"
#include "tracer/linux/output.h"

#define METADATA_PACKET_MAGIC 0x75D11D57
#define TSDL_SIGNATURE "/* CTF 1"
#define CTF2_SIGNATURE "\x1e{"

void destination_choose(char name[NAME_MAX + 1], const char *program)
{
    char moment[32] = "";
    struct tm local;
    if (localtime_r(&(time_t){time(NULL)}, &local))
        strftime(moment, sizeof moment, "%Y%m%d-%H%M%S", &local);
    const char *slash = strrchr(program, '/');
    int size = snprintf(name, NAME_MAX + 1, "trace-%.100s-%s", slash ? slash + 1 : program, moment);
    for (unsigned number = 2; access(name, F_OK) == 0; number++)
        snprintf(name + size, NAME_MAX + 1 - size, "-%u", number);
}

struct file_start {
    char bytes[sizeof TSDL_SIGNATURE];
    ssize_t size; /* -1 for what is not a readable, regular file */
};

static struct file_start read_start(int directory_fd, const char *name)
{
    struct file_start start = {.size = -1};
    struct stat status;
    if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return start;
    int fd = spur_open(directory_fd, name, O_RDONLY | O_NOFOLLOW, 0);
    if (fd >= 0)
        start.size = file_read_at(fd, start.bytes, sizeof start.bytes - 1, 0);
    spur_close(fd);
    return start;
}

static bool has_magic(const struct file_start *start, uint32_t magic)
{
    uint32_t found;
    memcpy(&found, start->bytes, sizeof found);
    return found == magic || found == bswap_32(magic);
}

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_metadata(const struct file_start *start)
{
    return has_magic(start, METADATA_PACKET_MAGIC) || has_prefix(start->bytes, TSDL_SIGNATURE) ||
           has_prefix(start->bytes, CTF2_SIGNATURE);
}

/* Applies visit to each entry of a directory, until it returns false. */
static bool visit_entries(int parent_fd, const char *name, bool (*visit)(int fd, const char *name))
{
    int fd = spur_open(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        spur_close(fd);
        return false;
    }
    bool passed = true;
    for (const struct dirent *entry; passed && (entry = readdir(directory));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            passed = visit(fd, entry->d_name);
    int cause = errno;
    closedir(directory);
    errno = cause;
    return passed;
}

static bool refuse_any(int directory_fd, const char *name)
{
    (void)directory_fd;
    (void)name;
    return false;
}

static bool belongs_to_index(int directory_fd, const char *name)
{
    struct file_start start = read_start(directory_fd, name);
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, OUTPUT_INDEX_SUFFIX) == 0 &&
           (start.size == 0 || has_magic(&start, OUTPUT_INDEX_MAGIC));
}

bool destination_follow(const char *path)
{
    char buffers[SESSION_PATH_BYTES];
    struct session session;
    int directory_fd = spur_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    int fd =
        spur_buffers_note_read(directory_fd, buffers) ? spur_session_map(&session, buffers) : -1;
    spur_close(directory_fd);
    if (fd < 0)
        return false;
    session.header->is_followed = true;
    spur_session_ring_doorbell(&session);
    spur_session_unmap(&session, fd);
    return true;
}

/* One that a killed recorder did not finish is hidden. */
static bool is_snapshot(const char *name)
{
    return has_prefix(name + (*name == '.'), OUTPUT_SNAPSHOT_PREFIX);
}

static bool belongs_to_trace(int directory_fd, const char *name)
{
    char path[SESSION_PATH_BYTES];
    if (strcmp(name, BUFFERS_NOTE) == 0)
        return spur_buffers_note_read(directory_fd, path);
    if (strcmp(name, OUTPUT_INDEX) == 0)
        return visit_entries(directory_fd, name, belongs_to_index);
    if (is_snapshot(name))
        return visit_entries(directory_fd, name, belongs_to_trace);
    struct file_start start = read_start(directory_fd, name);
    if (strcmp(name, LIVE_FILE) == 0)
        return start.size >= 0;
    if (strcmp(name, OUTPUT_METADATA) == 0)
        return is_metadata(&start);
    return has_magic(&start, PACKET_MAGIC) ||
           (start.size == 0 && has_prefix(name, OUTPUT_STREAM_PREFIX));
}

/* The note may be a copy, made while the recording that it names still runs. */
static void remove_orphaned_buffers(int directory_fd)
{
    char path[SESSION_PATH_BYTES];
    if (!spur_buffers_note_read(directory_fd, path))
        return;
    int fd = spur_open(AT_FDCWD, path, O_RDWR | O_NOFOLLOW, 0);
    if (fd >= 0 && spur_lock_holder(fd, SESSION_LOCK_RECORDER) == F_UNLCK)
        unlink(path);
    spur_close(fd);
}

static bool remove_file(int directory_fd, const char *name)
{
    return unlinkat(directory_fd, name, 0) == 0;
}

static bool remove_part(int directory_fd, const char *name)
{
    if (strcmp(name, OUTPUT_INDEX) != 0 && !is_snapshot(name))
        return remove_file(directory_fd, name);
    return visit_entries(directory_fd, name, remove_part) &&
           unlinkat(directory_fd, name, AT_REMOVEDIR) == 0;
}

/* The metadata goes last, so that what a failure leaves is still a trace. */
static bool remove_unless_metadata(int directory_fd, const char *name)
{
    return strcmp(name, OUTPUT_METADATA) == 0 || remove_part(directory_fd, name);
}

static bool clear_trace(int fd, const char *path, struct spur_error *error)
{
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(error, SPUR_EIO, "%s: another recording is writing there", path);
    if (visit_entries(fd, ".", refuse_any))
        return true;
    if (faccessat(fd, OUTPUT_METADATA, F_OK, 0) != 0 || !visit_entries(fd, ".", belongs_to_trace))
        return fail(error, SPUR_EUSAGE,
                    "%s: holds files that are not part of a trace, which --force never deletes; "
                    "choose another directory",
                    path);
    remove_orphaned_buffers(fd);
    if (!visit_entries(fd, ".", remove_unless_metadata) || !remove_file(fd, OUTPUT_METADATA))
        return fail_errno(error, "%s: cannot remove the old trace", path);
    return true;
}

bool destination_clear(const char *path, struct spur_error *error)
{
    int fd = spur_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0)
        return errno == ENOENT || fail_errno(error, "%s", path);
    bool cleared = clear_trace(fd, path, error);
    spur_close(fd);
    return cleared;
}
