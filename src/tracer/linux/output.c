#include "tracer/linux/output.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tracer/linux/live.h"
#include "tracer/linux/system.h"

enum {
    NAME_BYTES = 64,
    /* Room for a stream's last, empty packets and their index. */
    STREAM_RESERVE_BYTES = 512,
    /* Room for the manifest's last records, and for each file in them. */
    CLOSING_RESERVE_BYTES = 1024,
    LISTING_RESERVE_BYTES = 48,
    INSTANCE_AT = RECORDED_CRCS_AT + CRCS_BYTES,
};

_Static_assert(offsetof(struct packet_header, stream_instance) == RECORDED_CRCS_AT, "");

struct output_file {
    struct output_stream *stream;
    uint64_t number;
    uint64_t size_bytes; /* with its index */
    uint64_t packet_count;
    uint64_t packet_bytes;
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

bool spur_output_open(struct output *output, int parent_fd, const char *path)
{
    if (parent_fd == AT_FDCWD)
        spur_private_make_parents(path);
    *output = (struct output){.directory_fd = -1, .live_fd = -1};
    int fd = spur_private_open_directory(parent_fd, path, &output->tenure);
    if (fd >= 0 && !output->tenure.is_taken) {
        spur_close(fd);
        errno = ENOTEMPTY;
        return false;
    }
    output->directory_fd = fd;
    return fd >= 0;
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

static void list_file(struct manifest_printer *printer, const struct output_stream *stream,
                      uint64_t number, uint64_t packet_count, uint64_t size_bytes)
{
    char name[NAME_BYTES];
    name_file(name, stream->instance, number, false);
    struct manifest_file file = {name, stream->instance, packet_count, size_bytes, NULL, 0};
    if (packet_count)
        spur_manifest_print_file(printer, &file);
}

void spur_output_list_files(const struct output *output, struct manifest_printer *printer)
{
    for (const struct output_stream *stream = output->streams; stream; stream = stream->next)
        list_file(printer, stream, 0, stream->first_file_packets, stream->first_file_bytes);
    for (const struct output_file *file = output->oldest; file; file = file->next)
        list_file(printer, file->stream, file->number, file->packet_count, file->packet_bytes);
}

bool spur_output_end(struct output *output, uint64_t time_ns)
{
    if (output->index_tenure.is_taken) {
        int fd =
            spur_open(output->directory_fd, OUTPUT_INDEX, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
        spur_private_hand_over(fd, &output->index_tenure);
        spur_close(fd);
    }
    spur_private_hand_over(output->directory_fd, &output->tenure);
    spur_live_end(output->directory_fd, output->live_fd);
    output->live_fd = -1;
    return !output->sender.link ||
           (spur_output_is_ready(output) && spur_sender_send_end(&output->sender, time_ns));
}

void spur_output_close(struct output *output)
{
    spur_deleter_await(&output->deleter);
    spur_sender_close(&output->sender);
    spur_close(output->live_fd);
    spur_close(output->directory_fd);
    output->directory_fd = output->live_fd = -1;
    free(output->packet);
    output->packet = NULL;
    output->packet_room_bytes = 0;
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
static bool try_append(struct output *output, const char *name, uint64_t offset_bytes,
                       const struct iovec parts[2])
{
    size_t size_bytes = parts[0].iov_len + parts[1].iov_len;
    int fd = offset_bytes ? spur_open(output->directory_fd, name, O_WRONLY | O_NOFOLLOW, 0)
                          : spur_private_open_file(output->directory_fd, name, 0);
    if (fd < 0)
        return false;
    bool written = write_parts(fd, (struct iovec[]){parts[0], parts[1]}, offset_bytes);
    int cause = errno;
    if (written)
        output->total_bytes += size_bytes;
    else if (ftruncate(fd, offset_bytes) != 0)
        cause = errno;
    spur_close(fd);
    errno = cause;
    return written;
}

static bool append(struct output *output, const char *name, uint64_t offset_bytes,
                   const struct iovec parts[2])
{
    return try_append(output, name, offset_bytes, parts) ||
           ((errno == ENOSPC || errno == EDQUOT) && spur_deleter_await(&output->deleter) &&
            try_append(output, name, offset_bytes, parts));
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
    uint64_t entry[] = {stream->size_bytes,   header->packet_bits, header->content_bits,
                        header->begin_ns,     header->end_ns,      header->lost,
                        header->stream_class, header->ring_index,  header->sequence_number};
    for (size_t i = 0; i < sizeof entry / sizeof *entry; i++)
        entry[i] = htobe64(entry[i]);
    uint32_t preamble[] = {htobe32(OUTPUT_INDEX_MAGIC), htobe32(1), htobe32(1),
                           htobe32(sizeof entry)};
    bool is_first = stream->file_packets == 0;
    struct iovec parts[2] = {{preamble, is_first ? sizeof preamble : 0}, {entry, sizeof entry}};
    uint64_t offset_bytes = is_first ? 0 : sizeof preamble + stream->file_packets * sizeof entry;

    char name[NAME_BYTES];
    name_file(name, stream->instance, stream->file_number, true);
    if (is_first && !output->index_tenure.is_taken)
        spur_close(
            spur_private_open_directory(output->directory_fd, OUTPUT_INDEX, &output->index_tenure));
    stream->index_failed = !append(output, name, offset_bytes, parts);
    if (stream->index_failed && unlinkat(output->directory_fd, name, 0) == 0)
        output->total_bytes -= offset_bytes;
}

/* Rotation */

static void delete_oldest(struct output *output)
{
    struct output_file *file = output->oldest;
    char index[NAME_BYTES], name[NAME_BYTES];
    name_file(index, file->stream->instance, file->number, true);
    name_file(name, file->stream->instance, file->number, false);
    spur_deleter_delete(&output->deleter, output->directory_fd, (const char *[]){index, name});
    output->total_bytes -= file->size_bytes;
    output->deleted_events += file->event_count;
    if (file->stream->file == file) {
        file->stream->file = NULL;
        file->stream->ends_in_gap = true;
    }
    output->oldest = file->next;
    output->file_count--;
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
    output->file_count++;
    stream->file_packets = stream->size_bytes = 0;
    stream->index_failed = false;
    return true;
}

bool spur_output_trim(struct output *output, size_t more_bytes)
{
    uint64_t needed_bytes = more_bytes + CLOSING_RESERVE_BYTES +
                            (uint64_t)(output->stream_count + 1) * STREAM_RESERVE_BYTES +
                            (uint64_t)output->file_count * LISTING_RESERVE_BYTES;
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

/* A program could change its buffer between the checksum and the write, so both take a copy. */
static bool assemble_packet(struct output *output, const struct packet_header *header,
                            const void *events, size_t events_bytes)
{
    size_t header_bytes = output_header_bytes(output);
    if (output->packet_room_bytes < header_bytes + events_bytes) {
        free(output->packet);
        output->packet = malloc(header_bytes + events_bytes);
        output->packet_room_bytes = output->packet ? header_bytes + events_bytes : 0;
    }
    uint8_t *packet = output->packet;
    if (!packet)
        return false;
    if (events_bytes)
        memcpy(packet + header_bytes, events, events_bytes);
    memcpy(packet + OUTPUT_HEADER_BYTES, &(uint64_t){events_bytes ? OUTPUT_ZSTD_SCHEME : 0},
           header_bytes - OUTPUT_HEADER_BYTES);
    memcpy(packet, header, RECORDED_CRCS_AT);
    memcpy(packet + INSTANCE_AT, (const char *)header + RECORDED_CRCS_AT,
           OUTPUT_HEADER_BYTES - INSTANCE_AT);
    crc_store(packet, RECORDED_CRCS_AT, CRC_OF_CONTENT,
              spur_crc32c(0, packet + header_bytes, events_bytes));
    crc_store(packet, RECORDED_CRCS_AT, CRC_OF_HEAD,
              crc32c_of_head(packet, header_bytes, RECORDED_CRCS_AT));
    return true;
}

bool spur_output_load_header(const uint8_t *stored, size_t size_bytes, struct packet_header *header,
                             uint32_t *content_crc)
{
    memcpy(header, stored, RECORDED_CRCS_AT);
    memcpy((char *)header + RECORDED_CRCS_AT, stored + INSTANCE_AT,
           OUTPUT_HEADER_BYTES - INSTANCE_AT);
    *content_crc = crc_load(stored, RECORDED_CRCS_AT, CRC_OF_CONTENT);
    return crc_load(stored, RECORDED_CRCS_AT, CRC_OF_HEAD) ==
           crc32c_of_head(stored, size_bytes, RECORDED_CRCS_AT);
}

static void count_in_first_file(struct output *output, struct output_stream *stream,
                                size_t size_bytes)
{
    if (!stream->first_file_packets++) {
        stream->next = output->streams;
        output->streams = stream;
        output->stream_count++;
    }
    stream->first_file_bytes += size_bytes;
}

bool spur_output_append_packet(struct output *output, struct output_stream *stream,
                               struct packet_header *header, const void *events,
                               size_t events_bytes, uint32_t event_count)
{
    if (output->compressor && events_bytes) {
        struct iovec packed = output->compressor->compress(
            output->compressor, (struct iovec[2]){{(void *)events, events_bytes}});
        errno = ENOMEM;
        if (!packed.iov_len)
            return false;
        events = packed.iov_base;
        events_bytes = packed.iov_len;
    }
    if (output->most_bytes && stream->packet_count && !rotate(output, stream, events_bytes))
        return false;
    header->magic = PACKET_MAGIC;
    header->ring_index = stream->instance;
    header->sequence_number = stream->packet_count;
    size_t header_bytes = output_header_bytes(output), size_bytes = header_bytes + events_bytes;
    header->content_bits = header->packet_bits = size_bytes * 8;
    if (!assemble_packet(output, header, events, events_bytes))
        return false;
    struct iovec parts[2] = {{output->packet, header_bytes},
                             {output->packet + header_bytes, events_bytes}};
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
        stream->file->packet_count++;
        stream->file->packet_bytes += size_bytes;
    } else {
        count_in_first_file(output, stream, size_bytes);
    }
    stream->packet_count++;
    stream->file_packets++;
    stream->size_bytes += size_bytes;
    stream->ends_in_gap = false;
    return true;
}
