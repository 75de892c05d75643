#include "tracer/linux/output.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tracer/linux/live.h"
#include "tracer/linux/system.h"

enum {
    FILE_MODE = 0666,
    DIRECTORY_MODE = 0777,
    NAME_BYTES = 64,
    /* Room for a stream's last, empty packets and their index. */
    STREAM_RESERVE_BYTES = 512,
};

struct output_file {
    struct output_stream *stream;
    uint64_t number;
    uint64_t size_bytes; /* with its index */
    uint64_t event_count;
    struct output_file *next;
};

static void name_file(char name[NAME_BYTES], uint32_t instance, uint64_t number, bool is_index)
{
    /* With a precision of 0, the number 0 prints as nothing. */
    snprintf(name, NAME_BYTES, "%s" OUTPUT_STREAM_PREFIX "%" PRIu32 "%s%.0" PRIu64 "%s",
             is_index ? OUTPUT_INDEX "/" : "", instance, number ? "_" : "", number,
             is_index ? OUTPUT_INDEX_SUFFIX : "");
}

void spur_output_make_parents(const char *path)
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
    spur_output_make_parents(path);
    *output = (struct output){
        .directory_fd = -1, .live_fd = -1, .made_directory = mkdir(path, DIRECTORY_MODE) == 0};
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

bool spur_output_open_link(struct output *output, struct link *link)
{
    *output = (struct output){.directory_fd = -1, .live_fd = -1};
    return spur_sender_open(&output->sender, link);
}

bool spur_output_is_ready(struct output *output)
{
    return !output->sender.link || spur_sender_prepare(&output->sender);
}

void spur_output_mark(struct output *output, uint64_t time_ns)
{
    if (!output->sender.link)
        spur_live_mark(output->live_fd, time_ns);
    else if (spur_output_is_ready(output))
        spur_sender_send_mark(&output->sender, time_ns);
}

bool spur_output_end(struct output *output, uint64_t time_ns)
{
    spur_live_end(output->directory_fd, output->live_fd);
    output->live_fd = -1;
    return !output->sender.link ||
           (spur_output_is_ready(output) && spur_sender_send_end(&output->sender, time_ns));
}

void spur_output_close(struct output *output)
{
    spur_sender_close(&output->sender);
    spur_close(output->live_fd);
    spur_close(output->directory_fd);
    output->directory_fd = output->live_fd = -1;
    for (struct output_file *next; output->oldest; output->oldest = next) {
        next = output->oldest->next;
        free(output->oldest);
    }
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
    if (output->sender.link
            ? !spur_sender_put_metadata(&output->sender, output->metadata_bytes, text, size_bytes)
            : !append(output, OUTPUT_METADATA, output->metadata_bytes, parts))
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
    bool is_first = stream->file_packets == 0;
    struct iovec parts[2] = {{preamble, is_first ? sizeof preamble : 0}, {entry, sizeof entry}};
    uint64_t offset_bytes = is_first ? 0 : sizeof preamble + stream->file_packets * sizeof entry;

    char name[NAME_BYTES];
    name_file(name, stream->instance, stream->file_number, true);
    if (is_first)
        mkdirat(output->directory_fd, OUTPUT_INDEX, DIRECTORY_MODE);
    stream->index_failed = !append(output, name, offset_bytes, parts);
    if (stream->index_failed && unlinkat(output->directory_fd, name, 0) == 0)
        output->total_bytes -= offset_bytes;
}

/* Rotation */

static void delete_oldest(struct output *output)
{
    struct output_file *file = output->oldest;
    char name[NAME_BYTES];
    for (int is_index = 1; is_index >= 0; is_index--) {
        name_file(name, file->stream->instance, file->number, is_index);
        unlinkat(output->directory_fd, name, 0);
    }
    output->total_bytes -= file->size_bytes;
    output->deleted_events += file->event_count;
    if (file->stream->file == file) {
        file->stream->file = NULL;
        file->stream->ends_in_gap = true;
    }
    output->oldest = file->next;
    free(file);
}

static bool begin_file(struct output *output, struct output_stream *stream)
{
    struct output_file *file = malloc(sizeof *file);
    if (!file)
        return false;
    *file = (struct output_file){.stream = stream, .number = ++stream->file_number};
    *(output->oldest ? &output->newest->next : &output->oldest) = file;
    output->newest = stream->file = file;
    stream->file_packets = stream->size_bytes = 0;
    stream->index_failed = false;
    return true;
}

bool spur_output_trim(struct output *output, size_t more_bytes)
{
    uint64_t needed_bytes =
        more_bytes + (uint64_t)(output->stream_count + 1) * STREAM_RESERVE_BYTES;
    while (output->most_bytes && output->total_bytes + needed_bytes > output->most_bytes) {
        errno = EDQUOT;
        if (!output->oldest)
            return false;
        delete_oldest(output);
    }
    return true;
}

static bool rotate(struct output *output, struct output_stream *stream, size_t events_bytes)
{
    if (events_bytes && !spur_output_trim(output, events_bytes))
        return false;
    bool has_room = stream->file &&
                    (!stream->size_bytes ||
                     stream->size_bytes + events_bytes <= output->most_bytes / OUTPUT_LIMIT_PARTS);
    return has_room || begin_file(output, stream);
}

static bool send_packet(struct output *output, struct output_stream *stream,
                        const struct iovec parts[2], uint32_t event_count)
{
    if (!spur_output_is_ready(output))
        return false;
    /* Part of it may arrive, so its number is not used again. */
    stream->packet_count++;
    stream->size_bytes += parts[0].iov_len + parts[1].iov_len;
    size_t sent_bytes = spur_sender_send_packet(&output->sender, (uint16_t)stream->instance, parts,
                                                output->confirms_events ? event_count : 0);
    output->total_bytes += sent_bytes;
    return sent_bytes;
}

bool spur_output_append_packet(struct output *output, struct output_stream *stream,
                               struct packet_header *header, const void *events,
                               size_t events_bytes, uint32_t event_count)
{
    if (output->most_bytes && stream->packet_count && !rotate(output, stream, events_bytes))
        return false;
    header->magic = PACKET_MAGIC;
    header->stream_instance = stream->instance;
    header->sequence_number = stream->packet_count;
    header->content_bits = header->packet_bits = (sizeof *header + events_bytes) * 8;
    struct iovec parts[2] = {{header, sizeof *header}, {(void *)events, events_bytes}};
    if (output->sender.link)
        return send_packet(output, stream, parts, event_count);
    char name[NAME_BYTES];
    name_file(name, stream->instance, stream->file_number, false);
    uint64_t before_bytes = output->total_bytes;
    if (!append(output, name, stream->size_bytes, parts))
        return false;
    if (!stream->index_failed)
        index_packet(output, stream, header);
    if (stream->file) {
        stream->file->size_bytes += output->total_bytes - before_bytes;
        stream->file->event_count += event_count;
    }
    output->stream_count += stream->packet_count == 0;
    stream->packet_count++;
    stream->file_packets++;
    stream->size_bytes += sizeof *header + events_bytes;
    stream->ends_in_gap = false;
    return true;
}
