/*
 * Reads LTTng's index of a stream file, which spares a walk over its packets.
 *
 * An index can be stale or wrong, so it is checked against the packets at both ends of each
 * segment and wherever it tells of a loss, and it is set aside if its times are out of order.
 * Scanners then follow the packets' own heads, and a bad index can cost time but no event.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/file.h"
#include "formats/ctf/index.h"
#include "formats/ctf/reader/segment.h"

enum {
    CHUNK_BYTES = 32 << 10
};

struct index_reader {
    segment_list *segments;
    struct walker *walker;
    const struct data_file *file;
    uint64_t most_bytes;
    struct stretch packet; /* the latest; the first one's head gives what entries leave out */
    uint64_t offset;
};

static uint64_t word_of(const uint8_t *entry, enum entry_word word)
{
    return load_be64(entry + 8 * word);
}

static bool examine(const struct index_reader *reader, struct stretch *packet)
{
    struct spur_error finding;
    reader->walker->last_step_bytes = 0;
    walker_examine(reader->walker, reader->file, reader->offset, reader->file->size_bytes, packet,
                   &finding);
    return packet->kind == STRETCH_PACKET;
}

static bool matches_file(const struct index_reader *reader)
{
    const struct packet_head *listed = &reader->packet.head;
    struct stretch real;
    return examine(reader, &real) && real.end_offset == reader->packet.end_offset &&
           real.head.stream == listed->stream && real.head.stream_id == listed->stream_id &&
           real.head.content_bits == listed->content_bits &&
           real.head.marks.begin_ticks == listed->marks.begin_ticks &&
           real.head.marks.end_ticks == listed->marks.end_ticks &&
           real.head.marks.discarded_events == listed->marks.discarded_events &&
           real.head.marks.sequence_number == listed->marks.sequence_number;
}

static bool take_entry(struct index_reader *reader, const uint8_t *entry)
{
    struct packet_head *head = &reader->packet.head;
    uint64_t total_bits = word_of(entry, WORD_TOTAL_BITS);
    if (word_of(entry, WORD_OFFSET_BYTES) != reader->offset || total_bits == 0 || total_bits % 8 ||
        total_bits / 8 > reader->file->size_bytes - reader->offset ||
        word_of(entry, WORD_STREAM_CLASS_ID) != head->stream->class->id)
        return false;
    const struct packet_marks previous = head->marks;
    head->content_bits = word_of(entry, WORD_CONTENT_BITS);
    head->marks.begin_ticks = word_of(entry, WORD_BEGIN_TICKS);
    head->marks.end_ticks = word_of(entry, WORD_END_TICKS);
    if (head->marks.discarded_bits)
        head->marks.discarded_events = word_of(entry, WORD_DISCARDED_EVENTS);
    if (head->marks.sequence_bits)
        head->marks.sequence_number = word_of(entry, WORD_SEQUENCE_NUMBER);
    reader->packet.end_offset = reader->offset + total_bits / 8;
    if (reader->offset > 0 &&
        head->marks.begin_ticks < MAX(previous.begin_ticks, previous.end_ticks))
        return false;

    size_t count = reader->segments->count;
    if (!segments_add_packet(reader->segments, reader->file, reader->offset, &reader->packet,
                             reader->most_bytes))
        return false;
    const struct segment *segment = &reader->segments->items[reader->segments->count - 1];
    bool is_at_edge = reader->segments->count > count ||
                      segment->end_offset - segment->offset >= reader->most_bytes ||
                      segment->end_offset == reader->file->size_bytes;
    struct packet_losses losses = packet_losses_between(&previous, &head->marks);
    if ((is_at_edge || losses.events || losses.packets) && !matches_file(reader))
        return false;
    reader->offset = reader->packet.end_offset;
    return true;
}

static bool read_index(struct index_reader *reader, int fd)
{
    uint8_t chunk[CHUNK_BYTES];
    if (file_read_at(fd, chunk, INDEX_HEADER_BYTES, 0) != INDEX_HEADER_BYTES ||
        load_be32(chunk) != INDEX_MAGIC || load_be32(chunk + 4) != 1 ||
        !examine(reader, &reader->packet))
        return false;
    const struct packet_marks *marks = &reader->packet.head.marks;
    size_t entry_bytes = load_be32(chunk + 12);
    size_t needed_words = marks->sequence_bits ? WORD_COUNT : WORD_STREAM_ID;
    if (!marks->has_begin || !marks->has_end || entry_bytes < 8 * needed_words ||
        entry_bytes > sizeof chunk)
        return false;
    for (uint64_t at = INDEX_HEADER_BYTES;;) {
        ssize_t got = file_read_at(fd, chunk, sizeof chunk / entry_bytes * entry_bytes, at);
        if (got <= 0 || (size_t)got % entry_bytes)
            return got == 0 && reader->offset == reader->file->size_bytes;
        for (size_t done = 0; done < (size_t)got; done += entry_bytes)
            if (!take_entry(reader, chunk + done))
                return false;
        at += (uint64_t)got;
    }
}

bool survey_from_index(struct survey *survey, struct walker *walker, const struct data_file *file,
                       uint64_t most_bytes)
{
    char *path;
    if (asprintf(&path, "%.*sindex/%s.idx", (int)(file->name - file->path), file->path,
                 file->name) < 0)
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    free(path);
    if (fd < 0)
        return false;
    struct index_reader reader = {
        .segments = &survey->segments, .walker = walker, .file = file, .most_bytes = most_bytes};
    bool fits = read_index(&reader, fd);
    close(fd);
    if (!fits)
        survey->segments.count = 0;
    for (size_t i = 0; i < survey->segments.count; i++)
        survey->segments.items[i].is_indexed = true;
    return fits;
}

/* What an index proves */

enum {
    NEEDED_ENTRY_BYTES = 8 * (WORD_END_TICKS + 1)
};

struct index_file {
    int fd;
    uint64_t entry_bytes;
    uint64_t entry_count;
};

static bool read_entry(const struct index_file *index, uint64_t number, uint8_t *entry)
{
    return file_read_at(index->fd, entry, NEEDED_ENTRY_BYTES,
                        INDEX_HEADER_BYTES + number * index->entry_bytes) == NEEDED_ENTRY_BYTES;
}

static bool count_entries(struct index_file *index)
{
    uint8_t header[INDEX_HEADER_BYTES];
    struct stat status;
    if (fstat(index->fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        file_read_at(index->fd, header, sizeof header, 0) != sizeof header ||
        load_be32(header) != INDEX_MAGIC || load_be32(header + 4) != 1 ||
        (index->entry_bytes = load_be32(header + 12)) < NEEDED_ENTRY_BYTES)
        return false;
    index->entry_count = ((uint64_t)status.st_size - sizeof header) / index->entry_bytes;
    return index->entry_count > 0;
}

static bool describes(const uint8_t *entry, const struct stretch *packet)
{
    const struct packet_head *head = &packet->head;
    return packet->kind == STRETCH_PACKET &&
           word_of(entry, WORD_TOTAL_BITS) / 8 == head->total_bytes &&
           word_of(entry, WORD_CONTENT_BITS) == head->content_bits &&
           word_of(entry, WORD_BEGIN_TICKS) == head->marks.begin_ticks &&
           word_of(entry, WORD_END_TICKS) == head->marks.end_ticks;
}

static bool lists_packet(const struct index_file *index, const struct stretch *packet)
{
    uint8_t entry[NEEDED_ENTRY_BYTES];
    for (uint64_t i = 0; i < index->entry_count && read_entry(index, i, entry); i++)
        if (describes(entry, packet))
            return true;
    return false;
}

/* Entries that are merely wrong must not pass for packets that are gone. */
static bool is_in_order(const struct index_file *index)
{
    uint8_t entry[NEEDED_ENTRY_BYTES];
    for (uint64_t i = 0, offset = 0, ticks = 0; i < index->entry_count; i++) {
        if (!read_entry(index, i, entry) || word_of(entry, WORD_OFFSET_BYTES) != offset ||
            word_of(entry, WORD_BEGIN_TICKS) < ticks)
            return false;
        offset += word_of(entry, WORD_TOTAL_BITS) / 8;
        ticks = word_of(entry, WORD_BEGIN_TICKS);
    }
    return true;
}

static bool lacks_last_packet(struct walker *walker, const struct data_file *file,
                              const struct index_file *index, uint64_t last_offset)
{
    struct stretch first, last = {.kind = STRETCH_FILL};
    struct spur_error finding;
    if (last_offset < file->size_bytes)
        walker_examine(walker, file, last_offset, file->size_bytes, &last, &finding);
    if (last.kind != STRETCH_FILL)
        return false;
    walker_examine(walker, file, 0, file->size_bytes, &first, &finding);
    return first.kind == STRETCH_PACKET && lists_packet(index, &first);
}

bool index_lists_more(const struct program *program, const char *index_path, const char *path,
                      struct spur_error *finding)
{
    struct index_file index = {.fd = open(index_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (index.fd < 0)
        return false;
    uint8_t last[NEEDED_ENTRY_BYTES];
    bool lists_more = count_entries(&index) && read_entry(&index, index.entry_count - 1, last);
    /* A tracer that still runs writes a packet before its entry, so the size is taken last. */
    struct stat status = {0};
    bool exists = stat(path, &status) == 0;
    if (lists_more && status.st_size > 0) {
        struct walker walker = {.program = program};
        struct data_file file = {path, path, (uint64_t)status.st_size, NULL};
        lists_more = lacks_last_packet(&walker, &file, &index, word_of(last, WORD_OFFSET_BYTES));
        walker_close(&walker);
    }
    lists_more = lists_more && is_in_order(&index);
    close(index.fd);
    if (lists_more)
        error_set(finding, SPUR_EINVALID,
                  "%s: the file %s, but its index lists %" PRIu64 " packet%s in %" PRIu64 " bytes",
                  path,
                  !exists          ? "is missing"
                  : status.st_size ? "lacks some of its packets"
                                   : "is empty",
                  index.entry_count, index.entry_count == 1 ? "" : "s",
                  word_of(last, WORD_OFFSET_BYTES) + word_of(last, WORD_TOTAL_BITS) / 8);
    return lists_more;
}
