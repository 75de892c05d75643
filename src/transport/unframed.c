#include "transport/unframed.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/bits.h"
#include "formats/heph/heph.h"
#include "tracer/linux/output.h"
#include "transport/bounds.h"
#include "transport/sequencer.h"

#define HEPH_FILE "trace.heph"

struct heph_stream {
    uint32_t id;
    struct sequencer sequencer;
};

struct unframed {
    struct folder folder;
    struct packet_files files;
    bool is_heph;
    bool has_packets;
    uint64_t file_bytes; /* if there is just one file */
    uint64_t dropped_bytes;
    VECTOR(struct heph_stream *) heph_streams;
    struct table stream_numbers;
};

struct unframed *unframed_open(struct store *store, const char *origin, bool is_heph)
{
    struct unframed *trace = calloc(1, sizeof *trace);
    if (!trace || !folder_open(&trace->folder, store, origin)) {
        store_tell(store, RECEIVER_ERROR,
                   "%s: refused, since there are too many senders; run another collector", origin);
        free(trace);
        return NULL;
    }
    trace->files =
        (struct packet_files){.folder = &trace->folder, .description = &store->given.description};
    trace->is_heph = is_heph;
    if (!is_heph)
        folder_add_metadata(&trace->folder, store->given.description.schema, store->given.text.data,
                            store->given.text.size);
    return trace;
}

/* Raw CTF */

/* With no packets to go by, nothing after a gap could be read. */
void unframed_add_bytes(struct unframed *trace, const uint8_t *bytes, size_t size)
{
    if (trace->folder.has_failed || !folder_append(&trace->folder, OUTPUT_STREAM_PREFIX "0",
                                                   &trace->file_bytes, bytes, size, false))
        trace->dropped_bytes += size;
}

void unframed_add_packet(struct unframed *trace, uint8_t *bytes, const struct packet_head *head)
{
    uint64_t key[] = {head->stream->class->id, head->stream_id};
    struct table *numbers = &trace->stream_numbers;
    uint32_t *number = table_get(numbers, key, sizeof key);
    if (!number && numbers->count <= UINT16_MAX &&
        (number = ARENA_NEW(&trace->files.arena, uint32_t))) {
        *number = (uint32_t)numbers->count;
        number = table_put(numbers, key, sizeof key, number) ? number : NULL;
    }
    trace->has_packets = true;
    bool has_metadata = trace->folder.size_bytes;
    if (number && has_metadata)
        packet_files_add(&trace->files, *number, bytes, head);
    else
        packet_files_lose(&trace->files, 1);
}

/* Heph */

size_t heph_packet_bytes(const uint8_t *prefix)
{
    uint32_t magic = load_be32(prefix);
    uint32_t size = load_be32(prefix + HEPH_AT_SIZE);
    bool is_sound = (magic == HEPH_METADATA_MAGIC && size > HEPH_AT_OPTION) ||
                    (magic == HEPH_EVENT_MAGIC && size > HEPH_AT_DESCRIPTION);
    return is_sound && size <= MOST_PACKET_BYTES ? size : 0;
}

void unframed_add_heph(struct unframed *trace, const uint8_t *packets, size_t size)
{
    if (!folder_append(&trace->folder, HEPH_FILE, &trace->file_bytes, packets, size, false))
        trace->dropped_bytes += size;
}

/* A gap needs no note, since the reader finds it in the counters. */
static void store_heph_packets(struct unframed *trace, struct sequencer *sequencer, bool is_urgent)
{
    int64_t now_ms = trace->folder.store->now_ms;
    for (const struct parcel *parcel; (parcel = sequencer_peek(sequencer, now_ms, is_urgent));
         sequencer_pass(sequencer, now_ms))
        unframed_add_heph(trace, (const uint8_t *)parcel->data.data, parcel->data.size);
}

static struct sequencer *find_sequencer(struct unframed *trace, uint32_t id)
{
    for (size_t i = 0; i < trace->heph_streams.count; i++)
        if (trace->heph_streams.items[i]->id == id)
            return &trace->heph_streams.items[i]->sequencer;
    struct store *store = trace->folder.store;
    bool has_room =
        trace->heph_streams.count < MOST_HEPH_STREAMS && store->held_bytes < MOST_HELD_BYTES / 2;
    struct heph_stream *stream = has_room ? calloc(1, sizeof *stream) : NULL;
    if (!stream || !VECTOR_PUSH(&trace->heph_streams, stream)) {
        free(stream);
        return NULL;
    }
    store->held_bytes += sizeof *stream;
    stream->id = id;
    stream->sequencer.all_held_bytes = &store->held_bytes;
    return &stream->sequencer;
}

void unframed_add_heph_datagram(struct unframed *trace, const uint8_t *packet, size_t size)
{
    struct sequencer *sequencer = load_be32(packet) == HEPH_EVENT_MAGIC
                                      ? find_sequencer(trace, load_be32(packet + HEPH_AT_STREAM))
                                      : NULL;
    if (!sequencer) {
        unframed_add_heph(trace, packet, size);
        return;
    }
    struct frame part = {.header = {.payload_bytes = (uint16_t)size,
                                    .sequence = load_be32(packet + HEPH_AT_COUNTER)},
                         .payload = packet,
                         .checksum = (uint32_t)crc32_z(0, packet, size)};
    if (sequencer_sees_restart(sequencer, &part, trace->folder.store->now_ms)) {
        store_heph_packets(trace, sequencer, true);
        sequencer_clear(sequencer);
    }
    sequencer_add(sequencer, &part);
    store_heph_packets(trace, sequencer, false);
}

int64_t unframed_tick(struct unframed *trace)
{
    int64_t next_ms = NEVER_MS;
    for (size_t i = 0; i < trace->heph_streams.count; i++) {
        struct sequencer *sequencer = &trace->heph_streams.items[i]->sequencer;
        store_heph_packets(trace, sequencer, false);
        int64_t due_ms = sequencer_deadline(sequencer);
        next_ms = MIN(next_ms, due_ms);
    }
    return next_ms;
}

/* Datagrams have no end but the collector's, and Heph's counters show what fell between them. */
static void conclude_heph(struct unframed *trace, bool is_finished)
{
    if (!trace->file_bytes || (!trace->dropped_bytes && (is_finished || trace->heph_streams.count)))
        return;
    struct buffer option = {0};
    heph_put_missing(&option);
    folder_append(&trace->folder, HEPH_FILE, &trace->file_bytes, option.data, option.size, true);
    buffer_free(&option);
}

static void conclude_bytes(struct unframed *trace, bool is_finished)
{
    struct manifest_file file = {.name = OUTPUT_STREAM_PREFIX "0", .size_bytes = trace->file_bytes};
    const char *missing = trace->dropped_bytes ? "the collector could not store them" : NULL;
    folder_conclude(&trace->folder,
                    &(struct conclusion){is_finished, missing, &file, trace->file_bytes > 0});
}

void unframed_close(struct unframed *trace, const char *ending, bool is_cut)
{
    if (!trace)
        return;
    for (size_t i = 0; i < trace->heph_streams.count; i++) {
        store_heph_packets(trace, &trace->heph_streams.items[i]->sequencer, true);
        sequencer_clear(&trace->heph_streams.items[i]->sequencer);
        trace->folder.store->held_bytes -= sizeof(struct heph_stream);
        free(trace->heph_streams.items[i]);
    }
    bool is_finished = !is_cut && !trace->folder.store->is_stopped;
    if (trace->has_packets) {
        packet_files_finish(&trace->files, ending, (struct conclusion){.is_finished = is_finished});
    } else {
        folder_tell(&trace->folder, trace->dropped_bytes ? RECEIVER_WARNING : RECEIVER_PROGRESS,
                    "%s; stored %" PRIu64 " bytes, dropped %" PRIu64, ending, trace->file_bytes,
                    trace->dropped_bytes);
        (trace->is_heph ? conclude_heph : conclude_bytes)(trace, is_finished);
    }
    folder_close(&trace->folder);
    VECTOR_FREE(&trace->heph_streams);
    table_free(&trace->stream_numbers);
    free(trace);
}
