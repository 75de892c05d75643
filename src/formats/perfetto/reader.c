/* Goes through the packets of a Perfetto trace, and gives each to the part that knows its kind. */
#include "formats/perfetto/reader.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/decompress.h"
#include "formats/perfetto/perfetto.h"
#include "model/file_trace.h"
#include "model/limits.h"
#include "model/window.h"

enum {
    WINDOW_BYTES = 256 << 10,
    PACKET_TAG = TRACE_PACKET << 3 | WIRE_BYTES,
    MOST_UNPACKED_BYTES = 32 << 20,
    MOST_PASSES = 3,
    /* That many in a row show where packets go on after damage. */
    CONVINCING_PACKETS = 3,
};

/* What is the same in packets of all kinds. */
struct packet_head {
    uint64_t time;
    uint32_t kind; /* the number of the field that has its data */
    struct literal data;
    uint32_t clock_id, sequence_id, flags;
    bool has_time, has_state, follows_loss, is_remote;
};

/* Kinds of packet */

static bool omit_kind(struct import *import, uint32_t number)
{
    /* Those with no name only say how the trace was made. */
    static const struct {
        uint32_t number;
        const char *name;
    } kinds[] = {{33, NULL},
                 {36, NULL},
                 {45, NULL},
                 {69, NULL},
                 {72, NULL},
                 {89, NULL},
                 {90, NULL},
                 {124, NULL},
                 {5, "chrome_events"},
                 {7, "sys_stats"},
                 {9, "process_stats"},
                 {37, "profile_packet"},
                 {38, "battery"},
                 {39, "android_log"},
                 {40, "power_rails"},
                 {46, "trigger"},
                 {47, "packages_list"},
                 {51, "chrome_metadata"},
                 {52, "gpu_counter_event"},
                 {53, "gpu_render_stage_event"},
                 {54, "streaming_profile_packet"},
                 {56, "heap_graph"},
                 {61, "module_symbols"},
                 {66, "perf_sample"},
                 {67, "cpu_info"},
                 {68, "smaps_packet"},
                 {73, "memory_tracker_snapshot"},
                 {76, "frame_timeline_event"},
                 {84, "statsd_atom"},
                 {95, "etw_events"}};
    char name[48];
    snprintf(name, sizeof name, "packets of kind %" PRIu32, number);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].number == number)
            return !kinds[i].name || import_omit(import, text_of(kinds[i].name), 1);
    return import_omit(import, text_of(name), 1);
}

static COLD bool omit_remote(struct perfetto_reader *reader)
{
    reader->has_remote_packets = true;
    return import_omit(reader->import, TEXT("packets of other machines"), 1);
}

static void take_stats(struct perfetto_reader *reader, struct message stats)
{
    uint64_t losses = 0;
    FOR_FIELDS (buffer, stats)
        FOR_FIELDS (field,
                    message_in(stats, buffer.number == STATS_BUFFERS ? buffer.bytes : TEXT(""))) {
            losses += field.number == BUFFER_WRITERS_LOST ? field.value : 0;
            reader->import->tells_of_drops |=
                field.value &&
                (field.number == BUFFER_OVERWRITTEN || field.number == BUFFER_DISCARDED ||
                 field.number == BUFFER_FAILED_PATCHES || field.number == BUFFER_VIOLATIONS);
        }
    reader->counted_losses = MAX(reader->counted_losses, losses);
}

static bool take_packet(struct perfetto_reader *reader, struct literal bytes, bool may_unpack);

static NOINLINE bool take_compressed(struct perfetto_reader *reader, struct field data, bool is_cut)
{
    struct buffer unpacked = {0};
    bool is_damaged =
        !decompress(data.number == PACKET_ZSTD ? COMPRESSED_BY_ZSTD : COMPRESSED_BY_ZLIB,
                    data.bytes.text, data.bytes.size, MOST_UNPACKED_BYTES, &unpacked) &&
        !is_cut;
    bool sound = !unpacked.failed || fail_memory(&reader->import->error);
    struct message all = {.is_damaged = &is_damaged};
    /* Bytes that fail their checksum may be wrong anywhere. */
    if (sound && !is_damaged)
        all = message_in(all, (struct literal){unpacked.data, unpacked.size});
    for (struct field field; sound && !reader->is_damaged && message_next(&all, &field);)
        sound = take_packet(reader, field.bytes, false);
    reader->is_damaged |= is_damaged;
    buffer_free(&unpacked);
    return sound;
}

static ALWAYS_INLINE struct packet_head read_head(struct message packet)
{
    struct packet_head head = {0};
    for (struct field field; message_next_is(&packet, &field, PACKET_TIMESTAMP, WIRE_VARINT) ||
                             message_next_is(&packet, &field, PACKET_EVENT, WIRE_BYTES) ||
                             message_next_is(&packet, &field, PACKET_SEQUENCE_ID, WIRE_VARINT) ||
                             message_next_is(&packet, &field, PACKET_FLAGS, WIRE_VARINT) ||
                             message_next(&packet, &field);) {
        switch (field.number) {
        case PACKET_TIMESTAMP:
            head.has_time = field.type == WIRE_VARINT;
            head.time = field.value;
            break;
        case PACKET_SEQUENCE_ID:
            head.sequence_id = (uint32_t)field.value;
            break;
        case PACKET_FLAGS:
            head.flags |= (uint32_t)field.value;
            break;
        case PACKET_STATE_CLEARED:
            head.flags |= field.value ? FLAG_STATE_CLEARED : 0;
            break;
        case PACKET_CLOCK_ID:
            head.clock_id = (uint32_t)field.value;
            break;
        case PACKET_INTERNED:
        case PACKET_DEFAULTS:
            head.has_state = true;
            break;
        case PACKET_MACHINE:
            head.is_remote = field.value;
            break;
        case PACKET_FOLLOWS_LOSS:
            head.follows_loss = field.value;
            break;
        default:
            if (field.type == WIRE_BYTES) {
                head.kind = field.number;
                head.data = field.bytes;
            }
        }
    }
    return head;
}

static NOINLINE bool update_sequence(struct perfetto_reader *reader, struct sequence *sequence,
                                     uint32_t flags, bool follows_loss, struct literal bytes)
{
    struct message packet = message_of(bytes, &reader->is_damaged);
    struct field defaults = message_find(packet, PACKET_DEFAULTS);
    /* Writers also say so of their first packet. */
    if (follows_loss && (sequence->latest_ns != NOT_TOLD || sequence->has_kernel_events)) {
        sequence->losses++;
        sequence->is_after_loss = !sequence->has_kernel_events;
        reader->kernel_gaps += sequence->has_kernel_events;
        reader->marked_losses++;
    }
    if (flags & FLAG_STATE_CLEARED)
        sequence_clear(reader, sequence);
    if (defaults.number &&
        !sequence_take_defaults(reader, sequence, message_in(packet, defaults.bytes)))
        return false;
    FOR_FIELDS (field, packet)
        if (field.number == PACKET_INTERNED &&
            !sequence_intern(reader, sequence, message_in(packet, field.bytes)))
            return false;
    return true;
}

static bool take_packet(struct perfetto_reader *reader, struct literal bytes, bool may_unpack)
{
    struct message packet = message_of(bytes, &reader->is_damaged);
    struct packet_head head = read_head(packet);
    if (UNLIKELY(reader->is_damaged))
        return true;
    /* Its clocks, CPUs and numbers of threads are its own. */
    if (UNLIKELY(head.is_remote))
        return omit_remote(reader);
    if (UNLIKELY(!reader->sequence || reader->sequence->id != head.sequence_id))
        reader->sequence = sequences_find(reader, head.sequence_id);
    struct sequence *sequence = reader->sequence;
    uint32_t news = head.has_state | head.follows_loss | (head.flags & FLAG_STATE_CLEARED);
    if (!sequence || (UNLIKELY(news) &&
                      !update_sequence(reader, sequence, head.flags, head.follows_loss, bytes)))
        return false;
    /* Spur never gives an ID a second meaning, so what it has interned still holds after a gap. */
    bool lacks_state = head.flags & FLAG_NEEDS_STATE && !reader->events.is_own_export &&
                       sequence->whole_since != sequence_gaps(reader, sequence);
    struct message data = message_in(packet, head.data);
    int64_t time_ns = NOT_TOLD;
    if (head.has_time && head.kind != PACKET_CLOCKS && !lacks_state) {
        /* Only the times of events show which clocks the trace uses. */
        bool used_own_clock = reader->uses_own_clock;
        uint32_t unrelated_clock_id = reader->unrelated_clock_id;
        time_ns =
            clocks_convert(reader, sequence,
                           head.clock_id ? head.clock_id : sequence->default_clock_id, head.time);
        if (UNLIKELY(head.kind != PACKET_EVENT)) {
            reader->uses_own_clock = used_own_clock;
            reader->unrelated_clock_id = unrelated_clock_id;
        }
    }
    switch (head.kind) {
    case 0:
        return true;
    case PACKET_EVENT:
        reader->skipped_count += lacks_state;
        return lacks_state || track_events_take(reader, sequence, head.data, time_ns);
    case PACKET_FTRACE:
        sequence->has_kernel_events = true;
        return kernel_events_take(reader, data);
    case PACKET_FTRACE_STATS:
        return kernel_events_take_stats(reader, data);
    case PACKET_TRACK:
        return descriptors_take_track(reader, data);
    case PACKET_PROCESS:
        return descriptors_take_process(reader, data);
    case PACKET_THREAD:
        return descriptors_take_thread(reader, sequence, data);
    case PACKET_PROCESS_TREE:
        return descriptors_take_tree(reader, data, time_ns);
    case PACKET_CLOCKS:
        return clocks_take_snapshot(reader, sequence, data);
    case PACKET_STATS:
        return take_stats(reader, data), true;
    case PACKET_DEFLATED:
    case PACKET_ZSTD:
        reader->is_damaged |= !may_unpack;
        return !may_unpack ||
               take_compressed(reader, (struct field){head.kind, .bytes = head.data}, false);
    default:
        return omit_kind(reader->import, head.kind);
    }
}

/* The file */

/* Returns the start of the packet's body, which need not be there yet; or NULL. */
static ALWAYS_INLINE const char *find_body(const char *at, const char *end, uint64_t *size)
{
    at = at < end && *at == PACKET_TAG ? varint_take(at + 1, end, size) : NULL;
    return at && *size <= LIMIT_EVENT_BYTES ? at : NULL;
}

/*
 * Counts the sound packets in a row, up to `most`, that have a time, a sequence or a track. The
 * bytes' end is as good as all that are left, if some were found or one's start is sound.
 */
static int count_packets(const char *at, const char *end, int most)
{
    int count = 0;
    for (uint64_t size; count < most && at < end; at += size) {
        if (!(at = find_body(at, end, &size)))
            return count;
        if (size > (uint64_t)(end - at))
            return count ? most : 0;
        bool is_damaged = false;
        struct packet_head head = read_head((struct message){at, at + size, &is_damaged});
        if (is_damaged || !size)
            return count;
        count += head.has_time || head.sequence_id || head.kind == PACKET_TRACK ||
                 head.kind == PACKET_FTRACE || head.kind == PACKET_CLOCKS ||
                 head.kind == PACKET_PROCESS_TREE || head.kind == PACKET_DEFLATED ||
                 head.kind == PACKET_ZSTD;
    }
    return count && at == end ? most : count;
}

static bool advance(struct import *import, struct window *window, size_t size)
{
    struct spur_error error;
    if (window_advance(window, size, &error))
        return true;
    if (error.code == SPUR_ENOMEM)
        return fail_memory(&import->error);
    import_report(import, error.code, "%s: byte %" PRIu64 ": %s", import->path,
                  window_offset(window), error.message);
    window->is_last = true;
    window->at = window->bytes.size;
    return true;
}

static bool pass_damage(struct import *import, struct window *window)
{
    for (window->at++;; window->at++) {
        if (window->bytes.size - window->at < WINDOW_BYTES / 2 && !window->is_last &&
            !advance(import, window, WINDOW_BYTES))
            return false;
        const char *at = window->bytes.data + window->at,
                   *end = window->bytes.data + window->bytes.size;
        if (at == end ||
            (*at == PACKET_TAG && count_packets(at, end, CONVINCING_PACKETS) == CONVINCING_PACKETS))
            return true;
    }
}

/* Of a compressed packet, it takes the packets that are whole, and moves to its last byte. */
static bool take_cut_packet(struct perfetto_reader *reader, struct window *window, const char *at)
{
    const char *end = window->bytes.data + window->bytes.size;
    uint64_t tag = 0, size;
    at = varint_take(at, end, &tag);
    struct field data = {(uint32_t)(tag >> 3), (enum wire_type)(tag & 7), 0, {NULL, 0}};
    if (!at || data.type != WIRE_BYTES ||
        (data.number != PACKET_DEFLATED && data.number != PACKET_ZSTD) ||
        !(at = varint_take(at, end, &size)))
        return true;
    data.bytes = (struct literal){at, (size_t)MIN(size, (uint64_t)(end - at))};
    window->at = (size_t)(at - window->bytes.data) + data.bytes.size - 1;
    return take_compressed(reader, data, true);
}

static bool read_packets(struct perfetto_reader *reader, struct window *window)
{
    struct import *import = reader->import;
    for (;;) {
        const char *at = window->bytes.data + window->at,
                   *end = window->bytes.data + window->bytes.size;
        uint64_t size = 0, offset = window_offset(window);
        const char *body = find_body(at, end, &size);
        bool is_whole = body && size <= (uint64_t)(end - body);
        if (UNLIKELY(!is_whole) && (body || end - at <= VARINT_ROOM) && !window->is_last) {
            if (!advance(import, window, MAX((size_t)size, (size_t)WINDOW_BYTES)))
                return false;
            continue;
        }
        if (at == end)
            return true;
        reader->is_damaged = !is_whole;
        if (is_whole && !take_packet(reader, (struct literal){body, (size_t)size}, true))
            return false;
        if (LIKELY(!reader->is_damaged)) {
            window->at = (size_t)(body + size - window->bytes.data);
            continue;
        }
        /* Its size is borne out if sound packets follow it. */
        bool is_followed = is_whole && count_packets(body + size, end, 1);
        const char *cause = is_whole ? "a packet is damaged"
                            : body || (*at == PACKET_TAG && end - at <= VARINT_ROOM)
                                ? "a packet runs past the end of the file"
                                : "no packet starts here";
        reader->is_damaged = false;
        if (body && !is_whole && !take_cut_packet(reader, window, body))
            return false;
        if (is_followed)
            window->at = (size_t)(body + size - window->bytes.data);
        else if (!pass_damage(import, window))
            return false;
        reader->damages++;
        reader->kernel_gaps++;
        import_report(import, SPUR_EINVALID, "%s: byte %" PRIu64 ": %s; skipped %" PRIu64 " bytes",
                      import->path, offset, cause, window_offset(window) - offset);
    }
}

static void report_doubts(const struct perfetto_reader *reader)
{
    struct import *import = reader->import;
    char reason[160];
    snprintf(reason, sizeof reason,
             "%" PRIu64 " events have no known time or name, since earlier packets of their "
             "writers are gone",
             reader->skipped_count);
    if (reader->skipped_count)
        notices_add_missing(&import->notices, import->path, reason);
    /* Skipped events stand for the loss that caused them, and a marked loss is stored in place. */
    import->tells_of_drops =
        !reader->skipped_count &&
        (import->tells_of_drops || reader->counted_losses > reader->marked_losses ||
         (reader->marked_losses && !import->loss_count));
    if (reader->has_remote_packets)
        notices_add_missing(&import->notices, import->path, "those of other machines are not read");
    if (reader->unrelated_clock_id && reader->uses_own_clock)
        import_report(import, 0,
                      "%s: no snapshot relates clock %" PRIu32 " to the trace's other clocks, so "
                      "the order of their events may be wrong",
                      import->path, reader->unrelated_clock_id);
}

static bool read_pass(struct import *import, struct knowledge *known)
{
    struct perfetto_reader reader = {import, known, .events = {.import = import}};
    struct window window;
    bool sound = window_open(&window, import->path, false, &import->error);
    window.end_offset = import->size_bytes;
    known->pass++;
    known->came_late = false;
    if ((sound = sound && read_packets(&reader, &window) && kernel_events_finish(&reader)))
        report_doubts(&reader);
    window_close(&window);
    sequences_free(&reader);
    table_free(&reader.cpus);
    table_free(&reader.cpu_drops);
    table_free(&reader.atrace_processes);
    buffer_free(&reader.text);
    return sound;
}

/* Tracks and clocks are nearly always described before they are used. Otherwise it starts again. */
static bool read_file(struct import *import)
{
    struct knowledge known = {.clock_id = BOOT_CLOCK};
    bool sound = read_pass(import, &known);
    while (sound && known.came_late && known.pass < MOST_PASSES)
        sound = import_restart(import) && read_pass(import, &known);
    clocks_free(&known);
    table_free(&known.tracks);
    table_free(&known.first_tracks);
    table_free(&known.other_tracks);
    return sound;
}

/* The format has no magic number. */
static bool claims(const struct location *location, bool *failed)
{
    char start[1 + VARINT_ROOM];
    uint64_t size;
    if (!find_body(start, start + file_trace_peek(location, start, sizeof start), &size))
        return false;
    size = MIN(size, (uint64_t)MOST_UNPACKED_BYTES) + (64 << 10);
    char *bytes = malloc(size);
    *failed |= !bytes;
    bool is_own = bytes && count_packets(bytes, bytes + file_trace_peek(location, bytes, size),
                                         CONVINCING_PACKETS) == CONVINCING_PACKETS;
    free(bytes);
    return is_own;
}

static bool open_traces(const struct location *locations, size_t count, unsigned threads,
                        trace_list *traces, struct notices *notices)
{
    return import_open(&(struct importer){"perfetto", read_file}, locations, count, threads, traces,
                       notices);
}

const struct source_format perfetto_source = {true, claims, open_traces, .is_foreign = true};
