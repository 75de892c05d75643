#include "tracer/linux/transcript.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    RINGLESS_STREAM = SESSION_MOST_RINGS,
    MOST_THREADS_BYTES = 16 << 20,
    THREADS_DISK_PARTS = 32,
};

void spur_transcript_note_counted_fault(struct transcript *transcript, const char *text)
{
    if (!transcript->fault[0])
        snprintf(transcript->fault, sizeof transcript->fault, "%s", text);
}

void spur_transcript_note_fault(struct transcript *transcript, const char *format, ...)
{
    int cause = errno;
    char text[sizeof transcript->fault];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    spur_transcript_note_counted_fault(transcript, text);
    spur_transcript_note_missing(transcript, text);
    errno = cause;
}

void spur_transcript_note_missing(struct transcript *transcript, const char *reason)
{
    if (!transcript->missing[0])
        snprintf(transcript->missing, sizeof transcript->missing, "%s", reason);
}

/* What could not be written is counted, and spur_transcript_finish() sees that it is told. */
static void note_output_fault(struct transcript *transcript)
{
    const struct link *link = transcript->output.sender.link;
    int cause = errno;
    transcript->had_failed_write = true;
    if (transcript->fault[0])
        return;
    if (link)
        spur_link_explain(link, cause, transcript->fault, sizeof transcript->fault);
    else
        snprintf(transcript->fault, sizeof transcript->fault, "%s: cannot write the trace: %s",
                 transcript->directory, strerror(cause));
    errno = cause;
}

bool spur_transcript_open_link(struct transcript *transcript, struct link *link)
{
    *transcript = (struct transcript){.directory = link->url, .first_undescribed = 1};
    if (!spur_output_open_link(&transcript->output, link))
        note_output_fault(transcript);
    return !transcript->fault[0];
}

static bool open_at(struct transcript *transcript, int parent_fd, const char *name,
                    const char *directory)
{
    *transcript = (struct transcript){.directory = directory, .first_undescribed = 1};
    if (spur_output_open(&transcript->output, parent_fd, name))
        return true;
    if (errno == EWOULDBLOCK)
        spur_transcript_note_fault(transcript, "%s: another recording is writing there", directory);
    else if (errno == ENOTEMPTY)
        spur_transcript_note_fault(transcript, "%s: already exists and is not empty", directory);
    else
        note_output_fault(transcript);
    return false;
}

bool spur_transcript_open(struct transcript *transcript, const char *directory)
{
    return open_at(transcript, AT_FDCWD, directory, directory);
}

bool spur_transcript_open_within(struct transcript *transcript, const struct transcript *parent,
                                 const char *name, const char *path)
{
    return open_at(transcript, parent->output.directory_fd, name, path);
}

void spur_transcript_remove(struct transcript *transcript)
{
    if (transcript->output.sender.link)
        return;
    unlinkat(transcript->output.directory_fd, OUTPUT_METADATA, 0);
    spur_private_give_back(transcript->output.directory_fd, &transcript->output.tenure);
    spur_output_end(&transcript->output, 0);
    if (transcript->output.tenure.was_made)
        rmdir(transcript->directory);
}

void spur_transcript_close(struct transcript *transcript)
{
    spur_output_close(&transcript->output);
    free(transcript->streams);
    transcript->streams = NULL;
}

/* Metadata */

struct text {
    FILE *out;
    char *data;
    size_t size_bytes;
};

static const struct metadata_dialect *dialect_of(const struct transcript *transcript)
{
    return transcript->settings.is_ctf2 ? &spur_metadata_ctf2 : &spur_metadata_ctf1;
}

static bool begin_text(struct transcript *transcript, struct text *text)
{
    text->out = open_memstream(&text->data, &text->size_bytes);
    if (!text->out)
        note_output_fault(transcript);
    return text->out;
}

static bool append_text(struct transcript *transcript, struct text *text)
{
    bool complete = !ferror(text->out);
    complete = fclose(text->out) == 0 && complete &&
               (!text->size_bytes ||
                spur_output_append_metadata(&transcript->output, text->data, text->size_bytes));
    if (!complete)
        note_output_fault(transcript);
    free(text->data);
    return complete;
}

static struct manifest_printer manifest_printer_of(const struct transcript *transcript,
                                                   const struct text *text)
{
    return (struct manifest_printer){text->out, dialect_of(transcript)->syntax,
                                     transcript->output.metadata_bytes, false};
}

/* Over a link the collector closes the trace, since the files are its own. */
static bool close_manifest(struct transcript *transcript)
{
    struct text text;
    if (!begin_text(transcript, &text))
        return false;
    struct manifest_printer printer = manifest_printer_of(transcript, &text);
    if (transcript->missing[0])
        spur_manifest_print_missing(&printer, transcript->missing);
    if (!transcript->output.sender.link) {
        spur_manifest_begin_closed(&printer);
        spur_output_list_files(&transcript->output, &printer);
        spur_manifest_end_list(&printer);
    }
    return append_text(transcript, &text);
}

bool spur_transcript_begin(struct transcript *transcript, struct session_header *header,
                           const struct settings *settings)
{
    transcript->header = header;
    transcript->settings = *settings;
    if (!transcript->streams && !(transcript->streams = calloc(RESCUED_STREAMS + SESSION_MOST_RINGS,
                                                               sizeof *transcript->streams))) {
        note_output_fault(transcript);
        return false;
    }
    /* A second text is never the shorter: it differs only by the command's ID. */
    transcript->output.total_bytes = transcript->output.metadata_bytes = 0;
    struct text text;
    if (!begin_text(transcript, &text))
        return false;
    dialect_of(transcript)->print_trace(text.out, settings, transcript->output.compressor);
    struct manifest_printer printer = manifest_printer_of(transcript, &text);
    spur_manifest_print_checksums(&printer, RECORDED_CRCS_AT);
    spur_manifest_print_processes(&printer, OUTPUT_PROCESS_AT);
    spur_manifest_print_open(&printer);
    return append_text(transcript, &text);
}

void spur_transcript_add_snapshot(struct transcript *transcript, const char *name, const char *uuid)
{
    struct text text;
    if (!begin_text(transcript, &text))
        return;
    struct manifest_printer printer = manifest_printer_of(transcript, &text);
    spur_manifest_print_snapshot(&printer, name, uuid);
    append_text(transcript, &text);
}

static bool is_described(const uint8_t *described, uint32_t id)
{
    return described[id / 8] >> id % 8 & 1;
}

/* Returns how many it printed, or -1 after a fault. */
static int print_new_classes(struct transcript *transcript, FILE *out, uint8_t *described)
{
    struct class_table *table = &transcript->header->classes;
    int count = 0;
    for (uint32_t id = transcript->first_undescribed, last = class_table_last_id(table); id <= last;
         id++) {
        if (is_described(described, id))
            continue;
        struct class_description class;
        char *copy = class_namer_read(transcript->namer, table, id, &class);
        if (!copy && errno == ENOENT)
            continue;
        if (!copy) {
            spur_transcript_note_fault(transcript, "%s",
                                       errno == EPROTO ? TRANSCRIPT_DAMAGED : strerror(errno));
            return -1;
        }
        dialect_of(transcript)->print_class(out, &transcript->settings, id, &class);
        free(copy);
        described[id / 8] |= 1 << id % 8;
        count++;
    }
    return count;
}

bool spur_transcript_add_classes(struct transcript *transcript)
{
    if (transcript->first_undescribed > class_table_last_id(&transcript->header->classes))
        return true;
    struct text text;
    uint8_t described[sizeof transcript->described];
    if (!begin_text(transcript, &text))
        return false;
    int count = print_new_classes(transcript, text.out,
                                  memcpy(described, transcript->described, sizeof described));
    if (count < 0)
        rewind(text.out);
    if (!append_text(transcript, &text) || count < 0)
        return false;
    memcpy(transcript->described, described, sizeof described);
    transcript->class_count += count;
    while (transcript->first_undescribed < CLASS_TABLE_IDS &&
           is_described(described, transcript->first_undescribed))
        transcript->first_undescribed++;
    return true;
}

static void append_threads(struct transcript *transcript, const struct thread_table *table,
                           bool only_unwritten, uint64_t most_disk_bytes)
{
    uint64_t most_bytes = most_disk_bytes / THREADS_DISK_PARTS;
    if (!most_disk_bytes || most_bytes > MOST_THREADS_BYTES)
        most_bytes = MOST_THREADS_BYTES;
    uint32_t left = only_unwritten ? table->unwritten_count : MOST_KNOWN_THREADS;
    struct text text;
    if (!left || !table->added_count || transcript->threads_bytes >= most_bytes ||
        !begin_text(transcript, &text))
        return;
    struct manifest_printer printer = manifest_printer_of(transcript, &text);
    spur_manifest_begin_threads(&printer);
    const struct known_thread *thread;
    for (uint32_t age = 0; left && (thread = spur_thread_table_get(table, age)); age++) {
        if (only_unwritten && !thread->is_unwritten)
            continue;
        const struct thread_sighting *seen = &thread->seen;
        spur_manifest_print_thread(&printer, &(struct manifest_thread){seen->process_instance,
                                                                       seen->thread_id,
                                                                       seen->since_ns, seen->name});
        left = transcript->threads_bytes + ftell(text.out) < most_bytes ? left - 1 : 0;
    }
    spur_manifest_end_list(&printer);
    size_t size_bytes = ftell(text.out);
    transcript->threads_bytes += size_bytes;
    if (!spur_output_trim(&transcript->output, size_bytes))
        rewind(text.out);
    append_text(transcript, &text);
}

void spur_transcript_add_threads(struct transcript *transcript, const struct thread_table *table,
                                 uint64_t most_disk_bytes)
{
    append_threads(transcript, table, false, most_disk_bytes);
}

void spur_transcript_add_new_threads(struct transcript *transcript, struct thread_table *table)
{
    append_threads(transcript, table, true, transcript->output.most_bytes);
    for (uint32_t age = 0; table->unwritten_count; age++) {
        struct known_thread *thread = spur_thread_table_get(table, age);
        table->unwritten_count -= thread->is_unwritten;
        thread->is_unwritten = false;
    }
}

/* Packets */

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static bool append_packet(struct transcript *transcript, struct transcript_stream *stream,
                          struct packet_header header, const char *events, uint64_t cursor)
{
    memcpy(header.uuid, transcript->settings.identity.uuid, sizeof header.uuid);
    if (!spur_output_append_packet(&transcript->output, &stream->file, &header, events,
                                   cursor_bytes(cursor), cursor_events(cursor))) {
        note_output_fault(transcript);
        return false;
    }
    stream->end_ns = header.end_ns;
    stream->reported_lost = header.lost;
    return true;
}

bool spur_transcript_add_packet(struct transcript *transcript, uint32_t index,
                                const struct ring_packet *packet, const char *events)
{
    struct transcript_stream *stream = &transcript->streams[index];
    uint32_t event_count = cursor_events(packet->end.cursor);
    uint64_t ring_lost = later(packet->end.lost, stream->ring_lost);
    transcript->lost_count += ring_lost - stream->ring_lost;
    stream->ring_lost = ring_lost;
    stream->file.instance = index;
    struct packet_header header = {
        .process_instance = packet->start.process_instance,
        .begin_ns = later(packet->start.time_ns, stream->end_ns),
        .cpu = packet->start.owner.cpu,
        .process_id = packet->start.owner.process_id,
    };
    uint64_t lost = later(ring_lost + stream->output_lost, stream->reported_lost);
    if (!event_count && lost == stream->reported_lost && !stream->file.ends_in_gap)
        return true;

    /*
     * Readers take losses and gaps from the rise between two packets, so the first has none. It is
     * a little earlier, since Babeltrace orders a stream's files by their times alone.
     */
    struct packet_header first = header;
    first.end_ns = first.begin_ns -= first.begin_ns > 0;
    bool written = stream->file.packet_count || !(lost || transcript->output.most_bytes) ||
                   append_packet(transcript, stream, first, NULL, 0);
    header.end_ns = later(packet->end.time_ns, header.begin_ns);
    header.lost = lost;
    written =
        written && (!event_count || spur_transcript_add_classes(transcript)) &&
        append_packet(transcript, stream, header, events, event_count ? packet->end.cursor : 0);
    if (written) {
        transcript->event_count += event_count;
    } else {
        transcript->lost_count += event_count;
        stream->output_lost += event_count;
    }
    return written;
}

static void add_empty_packet(struct transcript *transcript, uint32_t index, uint64_t end_ns,
                             uint64_t ring_lost)
{
    struct ring_packet packet = {
        .start = {.time_ns = transcript->settings.identity.start_ns, .owner.cpu = RING_NO_CPU},
        .end = {.time_ns = end_ns, .lost = ring_lost}};
    spur_transcript_add_packet(transcript, index, &packet, NULL);
}

void spur_transcript_copy_ring(struct transcript *transcript, const struct ring *ring,
                               uint32_t index, uint32_t group, struct ring_copy *copy)
{
    struct ring_geometry geometry = transcript->settings.groups[group].geometry;
    *copy = (struct ring_copy){index, 0, geometry.slot_bytes,
                               malloc((size_t)geometry.slot_bytes * geometry.slot_count)};
    if (!copy->slots)
        spur_transcript_note_fault(transcript, "cannot copy a buffer: %s", strerror(errno));
    else if (!(copy->packet_count = spur_ring_copy(ring, geometry, copy->slots, copy->slot_bytes)))
        spur_transcript_note_fault(transcript, TRANSCRIPT_DAMAGED);
}

void spur_transcript_add_copy(struct transcript *transcript, const struct ring_copy *copy,
                              uint64_t end_ns)
{
    if (!copy->packet_count)
        return;
    struct transcript_stream *stream = &transcript->streams[copy->index];
    const struct ring_packet *oldest = ring_copy_packet(copy, copy->packet_count - 1);
    if (stream->file.size_bytes <= output_header_bytes(&transcript->output) &&
        oldest->start.events_before) {
        stream->output_lost = oldest->start.events_before;
        transcript->lost_count += stream->output_lost;
        transcript->forgotten_count += stream->output_lost;
        add_empty_packet(transcript, copy->index, oldest->start.time_ns, 0);
    }
    for (uint32_t age = copy->packet_count; age--;) {
        struct ring_packet *packet = ring_copy_packet(copy, age);
        if (age == 0)
            packet->end.time_ns = later(packet->end.time_ns, end_ns);
        spur_transcript_add_packet(transcript, copy->index, packet,
                                   (const char *)packet + RING_PACKET_HEADER_BYTES);
    }
}

void spur_transcript_add_rescued(struct transcript *transcript, const struct rescued_event *event)
{
    const struct rescue_origin *origin = &event->origin;
    struct ring_packet packet = {
        .start = {.time_ns = origin->time_ns,
                  .owner = origin->owner,
                  .process_instance = origin->process_instance},
        .end = {.time_ns = origin->time_ns, .cursor = cursor_after_event(0, event->size_bytes)}};
    if (!spur_transcript_add_packet(transcript, RESCUED_STREAMS + origin->ring_index, &packet,
                                    event->data))
        spur_transcript_note_missing(transcript, transcript->fault);
}

static bool has_untold_loss(const struct transcript *transcript)
{
    for (uint32_t index = 0; index <= RINGLESS_STREAM; index++) {
        const struct transcript_stream *stream = &transcript->streams[index];
        if (stream->ring_lost + stream->output_lost > stream->reported_lost ||
            stream->file.ends_in_gap)
            return true;
    }
    return false;
}

static bool read_note(const struct transcript *transcript, size_t index,
                      char note[SESSION_NOTE_BYTES])
{
    memcpy(note, transcript->header->notes[index], SESSION_NOTE_BYTES);
    note[SESSION_NOTE_BYTES - 1] = '\0';
    return note[0];
}

void spur_transcript_finish(struct transcript *transcript, uint64_t end_ns)
{
    spur_transcript_add_classes(transcript);
    char note[SESSION_NOTE_BYTES];
    if (read_note(transcript, 0, note))
        spur_transcript_note_missing(transcript, note);
    /* If a packet could not be written, an empty one may still fit, to tell of the loss. */
    for (uint32_t index = 0; index < SESSION_MOST_RINGS; index++)
        if (transcript->streams[index].output_lost || transcript->streams[index].file.ends_in_gap)
            add_empty_packet(transcript, index, end_ns, 0);
    add_empty_packet(transcript, RINGLESS_STREAM, end_ns, transcript->header->lost_without_ring);
    if (has_untold_loss(transcript))
        spur_transcript_note_missing(transcript, transcript->fault);
    /* A collector that is told of the end takes all before it for whole. */
    bool may_end = close_manifest(transcript) || !transcript->output.sender.link;
    if (may_end && !spur_output_end(&transcript->output, end_ns))
        note_output_fault(transcript);
}

void spur_transcript_summarize(const struct transcript *transcript, const char *verb,
                               transcript_speaker *say)
{
    if (transcript->fault[0])
        say("%s", transcript->fault);
    if (transcript->header->lost_without_ring)
        say("events were lost because no buffer could be made for them; is /dev/shm full?");
    else if (transcript->header->lacked_memory && transcript->lost_count)
        say("the buffers could not grow as far as they had to; /dev/shm needs more room");
    if (transcript->header->had_oversized_event)
        say("events were lost because they were too large; see --packet-size and --max-event-size");
    if (transcript->header->had_unknown_class)
        say("events were lost because there was no room for their class, or its filter was not "
            "compiled in time");
    char note[SESSION_NOTE_BYTES];
    for (size_t i = 0; i < SESSION_MOST_NOTES && read_note(transcript, i, note); i++)
        say("%s", note);
    if (transcript->header->untimed_spans)
        say("--trigger was not tested for %" PRIu32 " spans, since too many were open at one time",
            transcript->header->untimed_spans);
    if (transcript->forgotten_count)
        say("%" PRIu64 " older events had left the buffers, and count as lost",
            transcript->forgotten_count);
    if (transcript->output.deleted_events)
        say("the oldest %" PRIu64 " of the events were deleted again, to stay within --max-disk",
            transcript->output.deleted_events);

    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    uint64_t tenths = transcript->output.total_bytes * 10 / 1024;
    for (; tenths >= 10240 && unit + 1 < sizeof units / sizeof *units; unit++)
        tenths /= 1024;
    say("%s %" PRIu64 " event%s, lost %" PRIu64 ", wrote %" PRIu64 ".%d %s to %s", verb,
        transcript->event_count, transcript->event_count == 1 ? "" : "s", transcript->lost_count,
        tenths / 10, (int)(tenths % 10), units[unit], transcript->directory);
}
