#include "transport/run.h"

#include <inttypes.h>
#include <stdio.h>
#include <zstd.h>

#include "base/bits.h"
#include "formats/ctf/metadata/firmware.h"
#include "transport/bounds.h"

/* Metadata */

/* Packets are still counted afterwards, so that the closing line has their number. */
static void refuse(struct run *run, const char *cause)
{
    if (!run->is_refused)
        folder_tell(&run->folder, RECEIVER_ERROR, "%s", cause);
    run->is_refused = true;
}

static bool parse_metadata(struct run *run, size_t size)
{
    struct spur_error error;
    run->parsed_bytes = size;
    if (description_parse(&run->description, "its metadata", run->blocks.text.data, size, &error))
        return true;
    refuse(run, error.message);
    return false;
}

/* Firmware sends its own descriptions, which never grow. The file gets the text made from them. */
static bool store_descriptions(struct run *run, size_t size)
{
    if (run->metadata_bytes || !parse_metadata(run, size))
        return !run->is_refused;
    const struct ctf_schema *schema = run->description.schema;
    run->is_refused = !folder_add_metadata(&run->folder, schema, schema->text, schema->text_size);
    run->metadata_bytes = run->is_refused ? 0 : size;
    return !run->is_refused;
}

/* Returns whether the file now has the metadata that the header names. */
static bool store_metadata(struct run *run, const struct frame_header *header)
{
    const struct buffer *text = run->sends_metadata ? &run->blocks.text : &run->store->given.text;
    if (run->is_refused || (run->sends_metadata && !metadata_blocks_prove(&run->blocks, header)))
        return false;
    size_t size = run->sends_metadata ? run->blocks.proven_bytes : text->size;
    if (firmware_recognise(text->data, size))
        return store_descriptions(run, size);
    if (size == run->metadata_bytes)
        return true;
    if (run->sends_metadata && !run->parsed_bytes && !parse_metadata(run, size))
        return false;
    run->is_refused =
        !folder_add_metadata(&run->folder, run->files.description->schema,
                             text->data + run->metadata_bytes, size - run->metadata_bytes);
    run->metadata_bytes = run->is_refused ? run->metadata_bytes : size;
    return !run->is_refused;
}

static void take_metadata(struct run *run, const struct frame *frame)
{
    const struct frame_header *header = &frame->header;
    size_t offset = (size_t)header->part * FRAME_METADATA_BLOCK_BYTES;
    if (run->is_refused || offset + header->payload_bytes > header->metadata_bytes)
        return;
    if (header->metadata_bytes > MOST_METADATA_BYTES ||
        !metadata_blocks_add(&run->blocks, offset, frame->payload, header->payload_bytes))
        refuse(run, "its metadata is too large to hold, so nothing more of it is stored");
    store_metadata(run, header);
}

static bool has_other_metadata(const struct run *run, const struct frame *frame)
{
    const struct frame_header *header = &frame->header;
    if (run->sends_metadata != (header->metadata_bytes != 0))
        return true;
    return run->sends_metadata ? metadata_blocks_contradict(&run->blocks, frame)
                               : header->metadata_hash != run->first_hash;
}

static void check_given_metadata(struct run *run)
{
    const struct given_metadata *given = &run->store->given;
    struct spur_error cause;
    if (given->path && given->hash == run->first_hash)
        return;
    if (given->path)
        error_set(&cause, SPUR_EINVALID,
                  "the sender's metadata has the hash %08" PRIx32 ", but %s has %08" PRIx32
                  "; give the file that its program was built with",
                  run->first_hash, given->path, given->hash);
    else
        error_set(&cause, SPUR_EINVALID, "the sender sends no metadata; give it with --metadata");
    refuse(run, cause.message);
}

/* Packets */

static bool expand(struct run *run, const struct buffer *stored, struct spur_error *cause)
{
    unsigned long long size = ZSTD_getFrameContentSize(stored->data, stored->size);
    run->expanded.size = 0;
    if (size > MOST_PACKET_BYTES || !buffer_reserve(&run->expanded, size + READ_SLACK_BYTES) ||
        ZSTD_decompress(run->expanded.data, size, stored->data, stored->size) != size)
        return fail(cause, SPUR_EINVALID, "a compressed packet is damaged or too large");
    run->expanded.size = size;
    memset(run->expanded.data + size, 0, READ_SLACK_BYTES);
    return true;
}

static bool read_head(struct run *run, const struct buffer *packet, struct packet_head *head,
                      struct spur_error *cause)
{
    /* New event classes change no head, so the text is parsed again only if it has to be. */
    while (description_read_head(run->files.description, (const uint8_t *)packet->data,
                                 packet->size, head, cause) != HEAD_OK)
        if (run->parsed_bytes == run->blocks.proven_bytes ||
            !parse_metadata(run, run->blocks.proven_bytes))
            return false;
    return (packet->size * 8 >= head->content_bits && packet->size <= head->total_bytes) ||
           fail(cause, SPUR_EINVALID, "a packet of %zu bytes gives its size as %" PRIu64,
                packet->size, head->total_bytes);
}

static bool pad(struct buffer *packet, size_t size, struct spur_error *cause)
{
    if (!buffer_reserve(packet, size - packet->size))
        return fail_memory(cause);
    memset(packet->data + packet->size, 0, size - packet->size);
    return true;
}

static void store_packet(struct run *run, struct parcel *parcel)
{
    bool is_compressed = parcel->header.flags & FRAME_COMPRESSED;
    struct buffer *packet = is_compressed ? &run->expanded : &parcel->data;
    struct spur_error cause;
    struct packet_head head;
    if ((!is_compressed || expand(run, &parcel->data, &cause)) &&
        read_head(run, packet, &head, &cause) && pad(packet, head.total_bytes, &cause)) {
        packet_files_add(&run->files, parcel->header.stream, (uint8_t *)packet->data, &head);
        return;
    }
    if (!run->had_bad_packet)
        folder_tell(&run->folder, RECEIVER_ERROR, "packet %" PRIu64 ": %s; such ones count as lost",
                    parcel->sequence, cause.message);
    run->had_bad_packet = true;
    packet_files_lose(&run->files, 1);
}

static bool holds(const struct run *run, const struct promise *promise)
{
    return promise->is_made && run->sequencer.next >= promise->packet_count;
}

static void publish_marks(struct run *run)
{
    while (holds(run, &run->marks[0])) {
        struct promise mark = run->marks[holds(run, &run->marks[1])];
        run->marks[0] = run->marks[1];
        run->marks[1].is_made = false;
        if (mark.time_ticks <= run->mark_ticks)
            continue;
        run->mark_ticks = mark.time_ticks;
        packet_files_reach(&run->files, mark.time_ticks);
        folder_mark(&run->folder, mark.time_ticks);
    }
}

enum haste {
    PATIENT,
    GIVE_UP_GAPS,
    GIVE_UP_ALL, /* those that wait for metadata too */
};

static void store_packets(struct run *run, enum haste haste)
{
    struct sequencer *sequencer = &run->sequencer;
    for (;;) {
        struct parcel *parcel = sequencer_peek(sequencer, run->store->now_ms, haste != PATIENT);
        packet_files_lose(&run->files, sequencer->lost_count);
        sequencer->lost_count = 0;
        if (!parcel)
            break;
        if (store_metadata(run, &parcel->header)) {
            store_packet(run, parcel);
        } else if (run->is_refused || haste == GIVE_UP_ALL || sequencer_is_full(sequencer)) {
            run->lacked_metadata |= !run->is_refused;
            packet_files_lose(&run->files, 1);
        } else {
            break;
        }
        sequencer_pass(sequencer, run->store->now_ms);
    }
    publish_marks(run);
}

/* The run */

bool run_begin(struct run *run, struct store *store, const struct frame *first, const char *origin)
{
    struct folder folder;
    if (!folder_open(&folder, store, origin))
        return false;
    struct metadata_blocks blocks = run->blocks;
    blocks.all_held_bytes = &store->held_bytes;
    metadata_blocks_doubt(&blocks);
    *run = (struct run){.store = store,
                        .folder = folder,
                        .sequencer.all_held_bytes = &store->held_bytes,
                        .blocks = blocks,
                        .files.folder = &run->folder,
                        .sends_metadata = first->header.metadata_bytes,
                        .is_unique = first->header.flags & FRAME_UNIQUE,
                        .first_hash = first->header.metadata_hash};
    run->files.description = run->sends_metadata ? &run->description : &store->given.description;
    if (!run->sends_metadata)
        check_given_metadata(run);
    else if (!run->blocks.text.size)
        /* If it is the right one, a receiver that starts late need not wait. */
        metadata_blocks_add(&run->blocks, 0, store->given.text.data, store->given.text.size);
    return true;
}

bool run_is_succeeded_by(const struct run *run, const struct frame *frame)
{
    const struct frame_header *header = &frame->header;
    if (has_other_metadata(run, frame))
        return true;
    return header->kind == FRAME_PACKET &&
           ((run_is_over(run) &&
             sequencer_widen(&run->sequencer, header->sequence) >= (int64_t)run->sequencer.next) ||
            sequencer_sees_restart(&run->sequencer, frame, run->store->now_ms));
}

static void take_promise(struct run *run, const struct frame *frame)
{
    int64_t count = sequencer_widen(&run->sequencer, frame->header.sequence);
    bool has_time = frame->header.payload_bytes >= sizeof(uint64_t);
    /* It was overtaken, or is from a new run whose first packet is still to come. */
    if (count < (int64_t)run->sequencer.next)
        return;
    sequencer_expect(&run->sequencer, count);
    struct promise promise = {true, count, has_time ? load_le64(frame->payload) : 0};
    if (frame->header.kind == FRAME_END) {
        run->end = promise;
        run->end_header = frame->header;
    } else if (frame->header.kind == FRAME_MARK) {
        run->marks[run->marks[0].is_made] = promise;
    }
}

bool run_take(struct run *run, const struct frame *frame)
{
    enum frame_kind kind = frame->header.kind;
    if (!run_is_over(run)) {
        if (has_other_metadata(run, frame))
            refuse(run, "the sender has changed its metadata, so nothing more of it is stored");
        if (kind == FRAME_PACKET)
            sequencer_add(&run->sequencer, frame);
        else if (kind == FRAME_METADATA)
            take_metadata(run, frame);
        else
            take_promise(run, frame);
        /* Echoes come over connections, where nothing is overtaken. */
        if (kind == FRAME_ECHO)
            store_packets(run, GIVE_UP_GAPS);
        run_tick(run);
    }
    return kind == FRAME_ECHO && !run->is_refused && !run->folder.has_failed &&
           !run->had_bad_packet && !run->lacked_metadata && !run->sequencer.first;
}

int64_t run_tick(struct run *run)
{
    if (run_is_over(run))
        return NEVER_MS;
    store_packets(run, PATIENT);
    if (holds(run, &run->end) && (run->metadata_bytes || run->is_refused))
        run_finish(run, NULL);
    return run_is_over(run) ? NEVER_MS : sequencer_deadline(&run->sequencer);
}

/* Firmware never tells of an end, so its trace ends with its run or its input. */
static struct conclusion conclude(struct run *run)
{
    struct conclusion conclusion = {.is_finished = run->end.is_made ||
                                                   !(run->is_unique || run->store->is_stopped)};
    if (run->is_refused)
        conclusion.missing = "the collector refused, or could not store, the sender's metadata";
    /* It is there that a sender says what it knows to be missing. */
    else if (run->end.is_made && !store_metadata(run, &run->end_header))
        conclusion.missing = "the end of the sender's metadata did not arrive";
    return conclusion;
}

void run_finish(struct run *run, const char *ending)
{
    if (run_is_over(run))
        return;
    if (run->sequencer.last)
        sequencer_expect(&run->sequencer, run->sequencer.last->sequence + 1);
    store_packets(run, GIVE_UP_ALL);
    if (run->lacked_metadata)
        folder_tell(&run->folder, RECEIVER_ERROR,
                    "packets were dropped, since their metadata did not arrive in full; start "
                    "before the sender does, or give it with --metadata");
    packet_files_reach(&run->files, run->end.time_ticks);
    char words[80] = "ended";
    if (!run->end.is_made)
        snprintf(words, sizeof words, "%s, so its end may be missing", ending);
    packet_files_finish(&run->files, words, conclude(run));
    folder_close(&run->folder);
    description_free(&run->description);
    buffer_free(&run->expanded);
}

void run_free(struct run *run)
{
    metadata_blocks_free(&run->blocks);
}
