/* The reading side of the protocols in ring.h and session.h. */
#include "tracer/linux/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tracer/core/classes.h"

#define DAMAGED "the program has overwritten its trace buffers; some events are missing"

struct recorder_stream {
    struct ring *ring; /* NULL until it is published */
    bool damaged;
    uint32_t packet_number; /* the first that is not consumed, and its slot */
    uint32_t slot;
    uint64_t end_ns;        /* of the last packet in the file */
    uint64_t ring_lost;     /* the ring's count, as of the last packet taken */
    uint64_t output_lost;   /* events in packets that could not be written */
    uint64_t reported_lost; /* the sum of the two, as of the last packet in the file */
    struct output_stream file;
};

static SPUR_PRINTF(2, 3) void note_fault(struct recorder *recorder, const char *format, ...)
{
    if (recorder->fault[0])
        return;
    int cause = errno;
    va_list values;
    va_start(values, format);
    vsnprintf(recorder->fault, sizeof recorder->fault, format, values);
    va_end(values);
    errno = cause;
}

static void note_output_fault(struct recorder *recorder)
{
    note_fault(recorder, "%s: cannot write the trace: %s", recorder->options.directory,
               strerror(errno));
}

/* Metadata */

struct text {
    FILE *out;
    char *data;
    size_t size_bytes;
};

static bool begin_text(struct recorder *recorder, struct text *text)
{
    text->out = open_memstream(&text->data, &text->size_bytes);
    if (!text->out)
        note_output_fault(recorder);
    return text->out;
}

static bool append_text(struct recorder *recorder, struct text *text)
{
    bool complete = !ferror(text->out);
    complete = fclose(text->out) == 0 && complete &&
               spur_output_append_metadata(&recorder->output, text->data, text->size_bytes);
    if (!complete)
        note_output_fault(recorder);
    free(text->data);
    return complete;
}

static bool print_classes(const struct recorder *recorder, FILE *out, const char *data,
                          size_t size_bytes)
{
    for (size_t at = 0; at < size_bytes;) {
        struct session_class entry;
        struct spur_site_class declaration;
        struct spur_site_field fields[SPUR_MOST_FIELDS];
        if (size_bytes - at < sizeof entry)
            return false;
        memcpy(&entry, data + at, sizeof entry);
        if (entry.size_bytes > size_bytes - at - sizeof entry ||
            !spur_class_decode(data + at + sizeof entry, entry.size_bytes, &declaration, fields))
            return false;
        recorder->options.dialect->print_class(out, entry.id, &declaration);
        at += session_class_stride(entry.size_bytes);
    }
    return true;
}

/* Returns whether the metadata now describes every event that was committed before the call. */
static bool copy_new_classes(struct recorder *recorder)
{
    struct session_header *header = recorder->session.header;
    /* Pairs with the store in find_or_append(). */
    uint32_t end_bytes = atomic_load(&header->classes_bytes);
    uint32_t begin_bytes = recorder->classes_copied_bytes;
    if (end_bytes == begin_bytes)
        return true;
    if (end_bytes < begin_bytes || end_bytes > SESSION_CLASS_BYTES) {
        note_fault(recorder, DAMAGED);
        return false;
    }
    /* A copy cannot change between being checked and being printed. */
    size_t size_bytes = end_bytes - begin_bytes;
    char *copy = malloc(size_bytes);
    struct text text;
    if (!copy || !begin_text(recorder, &text)) {
        note_output_fault(recorder);
        free(copy);
        return false;
    }
    memcpy(copy, header->classes + begin_bytes, size_bytes);
    bool intact = print_classes(recorder, text.out, copy, size_bytes);
    free(copy);
    if (!intact) {
        note_fault(recorder, DAMAGED);
        rewind(text.out);
    }
    if (!append_text(recorder, &text) || !intact)
        return false;
    recorder->classes_copied_bytes = end_bytes;
    return true;
}

/* Packets */

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static bool append_packet(struct recorder *recorder, struct recorder_stream *stream,
                          struct packet_header header, const char *events, size_t events_bytes)
{
    memcpy(header.uuid, recorder->identity.uuid, sizeof header.uuid);
    if (!spur_output_append_packet(&recorder->output, &stream->file, &header, events,
                                   events_bytes)) {
        note_output_fault(recorder);
        return false;
    }
    stream->end_ns = header.end_ns;
    stream->reported_lost = header.lost;
    return true;
}

static void write_packet(struct recorder *recorder, struct recorder_stream *stream,
                         const struct ring_packet *packet, const char *events)
{
    uint32_t event_count = cursor_events(packet->end.cursor);
    uint64_t ring_lost = later(packet->end.lost, stream->ring_lost);
    recorder->lost_count += ring_lost - stream->ring_lost;
    stream->ring_lost = ring_lost;
    struct packet_header header = {
        .begin_ns = later(packet->start.time_ns, stream->end_ns),
        .cpu = packet->start.owner.cpu,
        .process_id = packet->start.owner.process_id,
    };
    uint64_t lost = ring_lost + stream->output_lost;
    if (!event_count && lost == stream->reported_lost)
        return;

    /* Readers take losses from the rise between two packets, so the first must have none. */
    header.end_ns = header.begin_ns;
    bool written =
        stream->file.packet_count || !lost || append_packet(recorder, stream, header, NULL, 0);
    header.end_ns = later(packet->end.time_ns, header.begin_ns);
    header.lost = lost;
    written = written && (!event_count || copy_new_classes(recorder)) &&
              append_packet(recorder, stream, header, events, cursor_bytes(packet->end.cursor));
    if (written) {
        recorder->event_count += event_count;
    } else {
        recorder->lost_count += event_count;
        stream->output_lost += event_count;
    }
}

static const char *current_slot(const struct recorder *recorder,
                                const struct recorder_stream *stream)
{
    return (const char *)stream->ring +
           ring_slot_offset(recorder->session.geometry.slot_bytes, stream->slot);
}

static bool take_packet(struct recorder *recorder, struct recorder_stream *stream,
                        const struct ring_packet *packet)
{
    const struct session_geometry *geometry = &recorder->session.geometry;
    uint64_t cursor = packet->end.cursor;
    if (cursor >> CURSOR_PACKET_SHIFT != (stream->packet_number & CURSOR_PACKET_MASK) ||
        cursor_bytes(cursor) > ring_room_bytes(geometry->slot_bytes) ||
        packet->end.next_slot >= geometry->slot_count)
        return false;
    write_packet(recorder, stream, packet,
                 current_slot(recorder, stream) + RING_PACKET_HEADER_BYTES);
    return true;
}

static void release_packet(struct recorder_stream *stream, uint32_t next_slot)
{
    stream->slot = next_slot;
    /* Pairs with find_free_slot(), and with await_room(). */
    atomic_store(&stream->ring->consumed, ++stream->packet_number);
    if (atomic_load(&stream->ring->sleepers))
        spur_futex_wake_one(&stream->ring->consumed);
}

/* Streams */

/* Takes the closed packets, and with is_last also what the open one holds. False on damage. */
static bool drain_ring(struct recorder *recorder, struct recorder_stream *stream, bool is_last)
{
    /* Pairs with the store that ends a move. */
    uint64_t cursor = atomic_load_explicit(&stream->ring->cursor, memory_order_acquire);
    uint32_t closed =
        ((cursor >> CURSOR_PACKET_SHIFT) - stream->packet_number) & CURSOR_PACKET_MASK;
    if (closed >= recorder->session.geometry.slot_count)
        return false;
    struct ring_packet packet;
    for (; closed; closed--) {
        memcpy(&packet, current_slot(recorder, stream), sizeof packet);
        if (!take_packet(recorder, stream, &packet))
            return false;
        release_packet(stream, packet.end.next_slot);
    }
    if (!is_last)
        return true;
    memcpy(&packet.start, current_slot(recorder, stream), sizeof packet.start);
    packet.end = (struct ring_packet_end){.cursor = cursor, .lost = stream->ring->lost};
    packet.end.time_ns = later(stream->ring->latest_ns, spur_clock_ns(CLOCK_MONOTONIC));
    if (!take_packet(recorder, stream, &packet))
        return false;
    /* If that could not be written, an empty packet may still fit, to tell of the loss. */
    packet.end.cursor = 0;
    write_packet(recorder, stream, &packet, NULL);
    return true;
}

static void drain_rings(struct recorder *recorder, bool is_last)
{
    const struct session *session = &recorder->session;
    for (uint32_t index = 0; index < session->geometry.most_rings; index++) {
        struct recorder_stream *stream = &recorder->streams[index];
        if (!is_last && index >= session->header->rings_claimed)
            break;
        if (session->header->ring_states[index] == RING_STATE_UNUSED || stream->damaged)
            continue;
        if (!stream->ring)
            *stream = (struct recorder_stream){
                .ring = spur_session_map_ring(session, recorder->session_fd, index),
                .packet_number = 1,
                .file.instance = index};
        if (!stream->ring) {
            note_fault(recorder, "%s: cannot map a buffer: %s", session->path, strerror(errno));
        } else if (!drain_ring(recorder, stream, is_last)) {
            stream->damaged = true;
            note_fault(recorder, DAMAGED);
        } else {
            continue;
        }
        /* Nobody will make room in that ring, so no writer may wait for it. */
        session->header->blocking = false;
    }
}

/* Events that found no ring get a stream of their own, with nothing in it but their number. */
static void write_losses_without_ring(struct recorder *recorder)
{
    struct recorder_stream stream = {.file.instance = SESSION_MOST_RINGS};
    struct ring_packet packet = {
        .start = {recorder->start_ns, {.cpu = RING_NO_CPU}},
        .end = {.lost = recorder->session.header->lost_without_ring},
    };
    packet.end.time_ns = spur_clock_ns(CLOCK_MONOTONIC);
    write_packet(recorder, &stream, &packet, NULL);
}

/* The recorder's life */

static bool open_output(struct recorder *recorder)
{
    const char *directory = recorder->options.directory;
    if (spur_output_open(&recorder->output, directory))
        return true;
    if (errno == EWOULDBLOCK)
        note_fault(recorder, "%s: another recording is writing there", directory);
    else if (errno == ENOTEMPTY)
        note_fault(recorder, "%s: already exists and is not empty", directory);
    else
        note_output_fault(recorder);
    return false;
}

static bool open_session(struct recorder *recorder)
{
    recorder->streams = calloc(SESSION_MOST_RINGS, sizeof *recorder->streams);
    if (recorder->streams && spur_metadata_identify(&recorder->identity))
        recorder->session_fd = spur_session_create(&recorder->session, recorder->identity.uuid_text,
                                                   recorder->options.buffer_bytes);
    if (recorder->session_fd < 0) {
        note_fault(recorder, "cannot create buffers in /dev/shm: %s", strerror(errno));
        return false;
    }
    recorder->session.header->blocking = recorder->options.blocking;
    return true;
}

static bool begin_trace(struct recorder *recorder)
{
    struct text text;
    if (!begin_text(recorder, &text))
        return false;
    recorder->options.dialect->print_trace(text.out, &recorder->identity);
    if (!append_text(recorder, &text))
        return false;
    /* A file system without links can still hold a trace. */
    if (symlinkat(recorder->session.path, recorder->output.directory_fd, OUTPUT_BUFFERS_LINK) ==
            0 ||
        errno == EPERM || errno == EOPNOTSUPP)
        return true;
    note_output_fault(recorder);
    return false;
}

bool spur_recorder_open(struct recorder *recorder, const struct recorder_options *options)
{
    *recorder = (struct recorder){
        .options = *options, .session_fd = -1, .start_ns = spur_clock_ns(CLOCK_MONOTONIC)};
    if (!open_output(recorder))
        return false;
    if (open_session(recorder) && begin_trace(recorder))
        return true;
    int cause = errno;
    spur_recorder_cancel(recorder);
    errno = cause;
    return false;
}

static void remove_session(const struct recorder *recorder)
{
    if (recorder->session_fd >= 0)
        unlink(recorder->session.path);
    unlinkat(recorder->output.directory_fd, OUTPUT_BUFFERS_LINK, 0);
}

void spur_recorder_run(struct recorder *recorder)
{
    struct session_header *header = recorder->session.header;
    for (;;) {
        uint32_t rung = atomic_load(&header->doorbell);
        if (recorder->stop_wanted || header->stop_wanted)
            break;
        copy_new_classes(recorder);
        drain_rings(recorder, false);
        atomic_store(&header->recorder_sleeps, true);
        spur_futex_wait(&header->doorbell, rung, NULL);
        atomic_store(&header->recorder_sleeps, false);
    }
    header->ended = true;
    copy_new_classes(recorder);
    drain_rings(recorder, true);
    write_losses_without_ring(recorder);
    remove_session(recorder);
    spur_close(recorder->output.directory_fd);
}

void spur_recorder_stop(struct recorder *recorder)
{
    recorder->stop_wanted = true;
    atomic_fetch_add(&recorder->session.header->doorbell, 1);
    spur_futex_wake_one(&recorder->session.header->doorbell);
}

bool spur_recorder_has_members(const struct recorder *recorder)
{
    return spur_lock_holder(recorder->session_fd, SESSION_LOCK_MEMBERS) != F_UNLCK;
}

void spur_recorder_await_members(const struct recorder *recorder)
{
    spur_lock_await(recorder->session_fd, SESSION_LOCK_MEMBERS, F_WRLCK);
}

void spur_recorder_summarize(const struct recorder *recorder,
                             void (*say)(const char *format, ...) SPUR_PRINTF(1, 2))
{
    if (recorder->fault[0])
        say("%s", recorder->fault);
    if (recorder->session.header->lost_without_ring)
        say("events were lost because no buffer could be made for them; is /dev/shm full?");

    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    uint64_t tenths = recorder->output.total_bytes * 10 / 1024;
    for (; tenths >= 10240 && unit + 1 < sizeof units / sizeof *units; unit++)
        tenths /= 1024;
    say("recorded %" PRIu64 " event%s, lost %" PRIu64 ", wrote %" PRIu64 ".%d %s to %s",
        recorder->event_count, recorder->event_count == 1 ? "" : "s", recorder->lost_count,
        tenths / 10, (int)(tenths % 10), units[unit], recorder->options.directory);
}

void spur_recorder_cancel(struct recorder *recorder)
{
    remove_session(recorder);
    unlinkat(recorder->output.directory_fd, OUTPUT_METADATA, 0);
    if (recorder->output.made_directory)
        rmdir(recorder->options.directory);
    spur_recorder_release(recorder);
}

void spur_recorder_release(struct recorder *recorder)
{
    if (recorder->session.header)
        munmap(recorder->session.header, sizeof *recorder->session.header);
    spur_close(recorder->session_fd);
    spur_close(recorder->output.directory_fd);
    free(recorder->streams);
}
