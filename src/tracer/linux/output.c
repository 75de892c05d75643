#include "tracer/linux/output.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tracer/linux/system.h"

enum {
    FILE_MODE = 0666,
    DIRECTORY_MODE = 0777,
    NAME_BYTES = 48,
};

/* Failures show when the directory is opened. */
static void make_parents(const char *path)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%s", path);
    for (char *slash = strchr(parent, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (!slash[strspn(slash, "/")])
            break;
        *slash = '\0';
        mkdir(parent, DIRECTORY_MODE);
        *slash = '/';
    }
}

static bool is_empty(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(directory)) &&
           (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0))
        continue;
    bool empty = !entry;
    closedir(directory);
    errno = ENOTEMPTY;
    return empty;
}

bool spur_output_open(struct output *output, const char *path)
{
    make_parents(path);
    *output =
        (struct output){.directory_fd = -1, .made_directory = mkdir(path, DIRECTORY_MODE) == 0};
    if (!output->made_directory && errno != EEXIST)
        return false;
    int fd = spur_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0)
        return false;
    /* Some file systems cannot lock a directory. Recording works there all the same. */
    if ((flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || !is_empty(path)) {
        spur_close(fd);
        return false;
    }
    output->directory_fd = fd;
    return true;
}

static bool write_parts(int fd, struct iovec parts[2], uint64_t offset_bytes)
{
    while (parts[0].iov_len + parts[1].iov_len) {
        ssize_t written = pwritev(fd, parts, 2, offset_bytes);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return false;
        offset_bytes += written;
        for (struct iovec *part = parts; part < parts + 2 && written; part++) {
            size_t step = (size_t)written < part->iov_len ? (size_t)written : part->iov_len;
            *part = (struct iovec){(char *)part->iov_base + step, part->iov_len - step};
            written -= step;
        }
    }
    return true;
}

/* Opening each time costs little beside a packet, and thousands of streams need no descriptors. */
static bool append(struct output *output, const char *name, uint64_t offset_bytes,
                   struct iovec parts[2])
{
    size_t size_bytes = parts[0].iov_len + parts[1].iov_len;
    int flags = O_WRONLY | O_NOFOLLOW | (offset_bytes ? 0 : O_CREAT);
    int fd = spur_open(output->directory_fd, name, flags, FILE_MODE);
    if (fd < 0)
        return false;
    bool written = write_parts(fd, parts, offset_bytes);
    int cause = errno;
    if (written)
        output->total_bytes += size_bytes;
    else if (ftruncate(fd, offset_bytes) != 0)
        cause = errno;
    spur_close(fd);
    errno = cause;
    return written;
}

bool spur_output_append_metadata(struct output *output, const char *text, size_t size_bytes)
{
    struct iovec parts[2] = {{(void *)text, size_bytes}};
    if (!append(output, OUTPUT_METADATA, output->metadata_bytes, parts))
        return false;
    output->metadata_bytes += size_bytes;
    return true;
}

/* Readers do without an index, but warn of one that is incomplete. */
static void index_packet(struct output *output, struct output_stream *stream,
                         const struct packet_header *header)
{
    uint64_t entry[] = {stream->size_bytes,   header->packet_bits,     header->content_bits,
                        header->begin_ns,     header->end_ns,          header->lost,
                        header->stream_class, header->stream_instance, header->sequence_number};
    for (size_t i = 0; i < sizeof entry / sizeof *entry; i++)
        entry[i] = htobe64(entry[i]);
    uint32_t preamble[] = {htobe32(OUTPUT_INDEX_MAGIC), htobe32(1), htobe32(1),
                           htobe32(sizeof entry)};
    bool is_first = stream->packet_count == 0;
    struct iovec parts[2] = {{preamble, is_first ? sizeof preamble : 0}, {entry, sizeof entry}};
    uint64_t offset_bytes = is_first ? 0 : sizeof preamble + stream->packet_count * sizeof entry;

    char name[NAME_BYTES];
    snprintf(name, sizeof name,
             OUTPUT_INDEX "/" OUTPUT_STREAM_PREFIX "%" PRIu32 OUTPUT_INDEX_SUFFIX,
             stream->instance);
    if (is_first)
        mkdirat(output->directory_fd, OUTPUT_INDEX, DIRECTORY_MODE);
    stream->index_failed = !append(output, name, offset_bytes, parts);
    if (stream->index_failed && unlinkat(output->directory_fd, name, 0) == 0)
        output->total_bytes -= offset_bytes;
}

bool spur_output_append_packet(struct output *output, struct output_stream *stream,
                               struct packet_header *header, const void *events,
                               size_t events_bytes)
{
    header->magic = PACKET_MAGIC;
    header->stream_instance = stream->instance;
    header->sequence_number = stream->packet_count;
    header->content_bits = header->packet_bits = (sizeof *header + events_bytes) * 8;
    char name[NAME_BYTES];
    snprintf(name, sizeof name, OUTPUT_STREAM_PREFIX "%" PRIu32, stream->instance);
    struct iovec parts[2] = {{header, sizeof *header}, {(void *)events, events_bytes}};
    if (!append(output, name, stream->size_bytes, parts))
        return false;
    if (!stream->index_failed)
        index_packet(output, stream, header);
    stream->packet_count++;
    stream->size_bytes += sizeof *header + events_bytes;
    return true;
}
