#include "transport/packet_files.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/bits.h"
#include "base/own_files.h"
#include "transport/bounds.h"

enum {
    /* A narrow sequence number shows a long gap in several steps. */
    MOST_NOTES = 1024
};

struct stream_file {
    char name[24];
    uint64_t size_bytes;
    size_t listing; /* its place among them, once it has a packet */
    bool is_shifted;
    struct packet_marks marks; /* of its last packet */
};

static bool append_packet(struct packet_files *files, struct stream_file *stream,
                          uint64_t stream_id, const uint8_t *bytes, size_t size, bool is_note)
{
    bool is_first = !stream->size_bytes;
    if (is_first) {
        stream->listing = files->listings.count;
        if (!VECTOR_PUSH(&files->listings,
                         (struct manifest_file){.name = stream->name, .stream_id = stream_id}))
            return false;
    }
    if (!folder_append(files->folder, stream->name, &stream->size_bytes, bytes, size, is_note)) {
        files->listings.count -= is_first;
        return false;
    }
    files->listings.items[stream->listing].packet_count++;
    files->listings.items[stream->listing].size_bytes = stream->size_bytes;
    return true;
}

static bool is_sealed(const struct packet_head *head)
{
    static const struct seal none;
    return memcmp(&head->seal, &none, sizeof none) != 0;
}

/* Makes a copy of a head that of a packet with no events. Returns its size, or 0 if that fails. */
static size_t make_empty(const struct packet_files *files, uint64_t class_id, uint8_t *head,
                         uint64_t head_bits, uint64_t sequence_number, uint64_t time_ticks)
{
    const struct description *description = files->description;
    size_t size = (head_bits + 7) / 8;
    description_set(description, class_id, head, CTF_ROLE_CLOCK, time_ticks);
    description_set(description, class_id, head, CTF_ROLE_END_TICKS, time_ticks);
    description_set(description, class_id, head, CTF_ROLE_DISCARDED_EVENTS, 0);
    description_set(description, class_id, head, CTF_ROLE_TOTAL_BITS, size * 8);
    description_set(description, class_id, head, CTF_ROLE_CONTENT_BITS, head_bits);
    struct packet_head check;
    bool is_numbered =
        description_set(description, class_id, head, CTF_ROLE_SEQUENCE_NUMBER, sequence_number);
    description_renew_crcs(description, head, head_bits, true);
    bool is_empty = is_numbered &&
                    description_read_head(description, head, size, &check, NULL) == HEAD_OK &&
                    check.total_bytes == size && check.content_bits == head_bits;
    return is_empty ? size : 0;
}

static bool put_empty_in_front(struct packet_files *files, struct stream_file *stream,
                               const uint8_t *bytes, const struct packet_head *head)
{
    uint8_t empty[MOST_HEAD_BYTES + READ_SLACK_BYTES] = {0};
    memcpy(empty, bytes, (head->head_bits + 7) / 8);
    uint64_t time_ticks = head->marks.begin_ticks - (head->marks.begin_ticks > 0);
    size_t size = make_empty(files, head->stream->class->id, empty, head->head_bits, 0, time_ticks);
    if (!size)
        return true;
    stream->is_shifted = true;
    stream->marks = head->marks;
    stream->marks.sequence_number = 0;
    return append_packet(files, stream, head->stream_id, empty, size, false);
}

static struct stream_file *find_stream(struct packet_files *files, uint32_t number)
{
    void **slot = table_slot(&files->streams, &number, sizeof number);
    if (slot && !*slot && (*slot = ARENA_NEW(&files->arena, struct stream_file)))
        snprintf(((struct stream_file *)*slot)->name, sizeof(struct stream_file){0}.name,
                 "stream_%" PRIu32, number);
    return slot ? *slot : NULL;
}

static void keep_model(struct packet_files *files, const uint8_t *bytes,
                       const struct packet_head *head)
{
    size_t size = (head->head_bits + 7) / 8;
    files->model.bytes = arena_zeroed(&files->arena, size + READ_SLACK_BYTES, 1);
    if (files->model.bytes)
        memcpy(files->model.bytes, bytes, size);
    files->model.size_bits = head->head_bits;
    files->model.stream_class_id = head->stream->class->id;
    files->model.sequence_bits = head->marks.sequence_bits;
    files->sound_ticks = files->sound_ticks ? files->sound_ticks : head->marks.begin_ticks;
}

static bool write_packet(struct packet_files *files, struct stream_file *stream, uint8_t *bytes,
                         const struct packet_head *head)
{
    struct packet_marks marks = head->marks;
    if (!stream->size_bytes && marks.sequence_bits && marks.sequence_number && !is_sealed(head) &&
        !put_empty_in_front(files, stream, bytes, head))
        return false;
    if (stream->is_shifted) {
        marks.sequence_number = (marks.sequence_number + 1) & bit_mask(MAX(marks.sequence_bits, 1));
        description_set(files->description, head->stream->class->id, bytes,
                        CTF_ROLE_SEQUENCE_NUMBER, marks.sequence_number);
        description_renew_crcs(files->description, bytes, head->head_bits, false);
    }
    uint64_t shown = stream->size_bytes ? packet_losses_between(&stream->marks, &marks).packets : 0;
    if (!append_packet(files, stream, head->stream_id, bytes, head->total_bytes, false))
        return false;
    stream->marks = marks;
    /* Raw packets have no other numbers by which a loss could have been counted. */
    files->lost_count += shown - MIN(shown, files->unshown_count);
    files->unshown_count -= MIN(shown, files->unshown_count);
    return true;
}

bool packet_files_add(struct packet_files *files, uint32_t stream_number, uint8_t *bytes,
                      const struct packet_head *head)
{
    if (!files->model.bytes && head->marks.sequence_bits && !is_sealed(head))
        keep_model(files, bytes, head);
    files->highest_stream_id = MAX(files->highest_stream_id, head->stream_id);
    uint64_t end_ticks = MAX(head->marks.begin_ticks, head->marks.end_ticks);
    files->latest_ticks = MAX(files->latest_ticks, end_ticks);
    struct stream_file *stream = find_stream(files, stream_number);
    if (!stream || !write_packet(files, stream, bytes, head)) {
        packet_files_lose(files, 1);
        return false;
    }
    files->packet_count++;
    if (!files->unshown_count && files->streams.count == 1)
        files->sound_ticks = end_ticks;
    return true;
}

void packet_files_lose(struct packet_files *files, uint64_t count)
{
    files->lost_count += count;
    files->unshown_count += count;
}

void packet_files_reach(struct packet_files *files, uint64_t time_ticks)
{
    files->latest_ticks = MAX(files->latest_ticks, time_ticks);
    if (!files->unshown_count)
        files->sound_ticks = MAX(files->sound_ticks, time_ticks);
}

static void show_remaining_losses(struct packet_files *files, struct stream_file *stream)
{
    uint8_t *head = files->model.bytes;
    uint64_t class_id = files->model.stream_class_id;
    uint64_t longest_gap = MAX(bit_mask(files->model.sequence_bits) / 4, 2) - 1;
    uint64_t sequence_number = 0;
    description_set(files->description, class_id, head, CTF_ROLE_STREAM_ID,
                    files->highest_stream_id + 1);
    for (int i = 0; i < MOST_NOTES && files->unshown_count; i++) {
        uint64_t gap = i ? MIN(files->unshown_count, longest_gap) : 0;
        sequence_number += i ? gap + 1 : 0;
        size_t size = make_empty(files, class_id, head, files->model.size_bits, sequence_number,
                                 i ? files->latest_ticks : files->sound_ticks);
        struct packet_head made;
        if (!size ||
            description_read_head(files->description, head, size, &made, NULL) != HEAD_OK ||
            !append_packet(files, stream, made.stream_id, head, size, true))
            return;
        files->unshown_count -= gap;
    }
}

void packet_files_finish(struct packet_files *files, const char *ending,
                         struct conclusion conclusion)
{
    struct stream_file lost = {.name = STREAM_OF_LOSSES};
    if (files->model.bytes && files->folder->fd >= 0)
        show_remaining_losses(files, &lost);
    if (files->unshown_count && !conclusion.missing)
        conclusion.missing = "packets were lost on their way to the collector's disk";
    conclusion.files = files->listings.items;
    conclusion.file_count = files->listings.count;
    folder_conclude(files->folder, &conclusion);
    if (files->unshown_count)
        folder_tell(files->folder, RECEIVER_WARNING,
                    "the trace cannot show the loss of %" PRIu64 " packet%s, since %s",
                    files->unshown_count, files->unshown_count == 1 ? "" : "s",
                    files->packet_count ? "there is no sequence number to show it with"
                                        : "none was stored");
    if (files->folder->fd >= 0)
        folder_tell(files->folder, files->lost_count ? RECEIVER_LOSS : RECEIVER_PROGRESS,
                    "%s; stored %" PRIu64 " packet%s, lost %" PRIu64, ending, files->packet_count,
                    files->packet_count == 1 ? "" : "s", files->lost_count);
    VECTOR_FREE(&files->listings);
    table_free(&files->streams);
    arena_free(&files->arena);
}
