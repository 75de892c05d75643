/*
 * No event of a packet may be given before all of it has matched its checksum, but a window often
 * holds only its start. The rest is read ahead, and later windows are copied from that.
 */
#include <inttypes.h>

#include "formats/ctf/reader/scanner.h"
#include "tracer/metadata/crc32c.h"

enum {
    WINDOWS_AHEAD = 2,
    /* The next window starts with the event that this one cuts. */
    OVERLAP_BYTES = 512,
    SMALLEST_CHUNK_BYTES = 64 << 10,
};

static bool add_rest(struct ctf_scanner *s, uint64_t offset, uint64_t end, uint32_t *crc,
                     struct spur_error *error)
{
    size_t most_kept_bytes = WINDOWS_AHEAD * s->batch->window_bytes;
    for (size_t size; offset < end; offset += size) {
        size = MIN(end - offset, MAX(most_kept_bytes, (size_t)SMALLEST_CHUNK_BYTES));
        s->ahead.size = 0;
        if (!buffer_reserve(&s->ahead, size + READ_SLACK_BYTES))
            return fail_memory(error);
        if (!data_handle_read(&s->walker.handle, s->segment->file, offset, (uint8_t *)s->ahead.data,
                              size, error))
            return false;
        *crc = spur_crc32c(*crc, s->ahead.data, size);
        s->ahead.size = size;
        s->ahead_file = s->segment->file;
        s->ahead_offset = offset;
    }
    /* Windows are small where thousands of streams share the memory. */
    if (most_kept_bytes < SMALLEST_CHUNK_BYTES)
        buffer_free(&s->ahead);
    return true;
}

bool content_check_packet(struct ctf_scanner *s)
{
    const struct packet_head *head = &s->packet.head;
    const struct program *program = s->stream->program;
    /* It has its own error, and its whole events are all that can be saved of it. */
    if (s->packet.is_cut)
        return true;
    const uint8_t *bytes = s->batch->data + (s->offset - s->window_offset);
    uint64_t head_bytes = (head->head_bits + 7) / 8, end_bytes = (head->content_bits + 7) / 8;
    uint64_t held_bytes = s->window_end - s->offset;
    held_bytes = held_bytes >= end_bytes
                     ? end_bytes
                     : MAX(held_bytes, head_bytes + OVERLAP_BYTES) - OVERLAP_BYTES;
    uint32_t crc = spur_crc32c(0, bytes + head_bytes, held_bytes - head_bytes);
    struct spur_error line;
    if (!add_rest(s, s->offset + held_bytes, s->offset + end_bytes, &crc, &line)) {
        scanner_report(s, "a failed read", line.code, line.message);
        return false;
    }
    if (LIKELY(!head->fails_crc &&
               crc == crc_load(bytes, program->schema->crcs_at, CRC_OF_CONTENT)))
        return true;
    error_set(&line, SPUR_EINVALID,
              "%s: byte %" PRIu64 ": a packet does not match its checksum; %s",
              s->segment->file->path, s->offset,
              program->keeps_damaged ? "its events may be wrong"
                                     : "skipped it (--keep-damaged gives its events)");
    scanner_report_packet(s, "a wrong checksum", line.message);
    return program->keeps_damaged;
}

static bool read_part(struct ctf_scanner *s, uint64_t offset, uint64_t end,
                      struct spur_error *error)
{
    return data_handle_read(&s->walker.handle, s->segment->file, offset,
                            s->batch->data + (offset - s->window_offset), end - offset, error);
}

bool content_read_window(struct ctf_scanner *s, struct spur_error *error)
{
    uint64_t first = MAX(s->window_offset, s->ahead_offset);
    uint64_t end = MIN(s->window_end, s->ahead_offset + s->ahead.size);
    if (first >= end || s->ahead_file != s->segment->file)
        return read_part(s, s->window_offset, s->window_end, error);
    if (s->window_offset < first && !read_part(s, s->window_offset, first, error))
        return false;
    uint8_t *rest = mempcpy(s->batch->data + (first - s->window_offset),
                            s->ahead.data + (first - s->ahead_offset), end - first);
    memset(rest, 0, READ_SLACK_BYTES);
    return end == s->window_end || read_part(s, end, s->window_end, error);
}
