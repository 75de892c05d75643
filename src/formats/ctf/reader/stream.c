#include "formats/ctf/reader/stream.h"

#include "base/bits.h"
#include "formats/ctf/metadata/firmware.h"
#include "formats/ctf/reader/order.h"
#include "formats/ctf/reader/snapshots.h"
#include "tracer/core/packet.h"

static int64_t version_part(const struct environment *environment, const char *name)
{
    const char *text = environment_text(environment, name, true);
    return text ? MIN(MAX(strtoll(text, NULL, 10), 0), 999) : 0;
}

#define VERSION(major, minor, patch) (((major)*1000 + (minor)) * 1000 + (patch))

static struct tracer_faults find_tracer_faults(const struct environment *environment)
{
    const char *name = environment_text(environment, "tracer_name", false);
    if (!name || !environment_text(environment, "tracer_major", true))
        return (struct tracer_faults){0};
    int64_t version = VERSION(version_part(environment, "tracer_major"),
                              version_part(environment, "tracer_minor"),
                              MAX(version_part(environment, "tracer_patch"),
                                  version_part(environment, "tracer_patchlevel")));
    bool early_modules = version < VERSION(2, 9, 13) ||
                         (version >= VERSION(2, 10, 0) && version < VERSION(2, 10, 10));
    return (struct tracer_faults){
        .event_after_packet = (strcmp(name, "lttng-ust") == 0 && version < VERSION(2, 11, 0)) ||
                              (strcmp(name, "lttng-modules") == 0 && early_modules),
        .event_before_packet = strcmp(name, "barectf") == 0 && version < VERSION(2, 3, 1),
    };
}

/* Files can share a stream only if their packets say which stream, and when. */
static bool spans_files(const struct segment *segment)
{
    return segment->has_stream_id && segment->first.has_begin;
}

static int compare_stream(const struct segment *a, const struct segment *b)
{
    int order = COMPARE(spans_files(b), spans_files(a));
    if (!order && !spans_files(a))
        order = COMPARE(a->file, b->file);
    order = order ? order : COMPARE(a->stream, b->stream);
    return order ? order : COMPARE(a->stream_id, b->stream_id);
}

static int compare_stream_and_place(const void *a, const void *b)
{
    int order = compare_stream(a, b);
    order = order ? order
                  : COMPARE(((const struct segment *)a)->snapshot,
                            ((const struct segment *)b)->snapshot);
    return order ? order : segments_compare_place(a, b);
}

static void sum_up(struct ctf_stream *stream)
{
    struct stream *total = &stream->stream;
    uint64_t begin_ticks = UINT64_MAX, end_ticks = 0;
    bool has_begin = true;
    for (size_t i = 0; i < stream->segment_count; i++) {
        const struct segment *segment = &stream->segments[i];
        struct packet_losses losses =
            segment->is_bridge
                ? (struct packet_losses){0}
                : packet_losses_between(i ? &segment[-1].last : NULL, &segment->first);
        total->size_bytes += segment->end_offset - segment->offset;
        total->packet_count += segment->packet_count;
        total->lost_events += segment->lost_events + losses.events;
        total->lost_packets += segment->lost_packets + losses.packets;
        total->uncounted_losses +=
            segment->uncounted_losses + losses.maybe_events + losses.maybe_packets;
        has_begin &= segment->first.has_begin;
        begin_ticks = MIN(begin_ticks, segment->first.begin_ticks);
        end_ticks = MAX(end_ticks, segment->highest_end_ticks);
    }
    /* A wrap that is to be undone shows only to a scanner that has read all before it. */
    has_begin &= !stream->program->fixes_clocks;
    total->deals_packets = stream->segments_are_parts = has_begin || !total->clock;
    total->part_count = stream->segments_are_parts ? stream->segment_count : 1;
    total->range = (struct time_range){SPUR_NO_TIME, SPUR_NO_TIME};
    const struct packet_marks *first = &stream->segments->first;
    total->may_begin_early = has_begin;
    if (has_begin && !first->has_false_begin && (begin_ticks || first->end_ticks))
        total->range.begin_ns = clock_to_ns_clamped(total->clock, begin_ticks);
    if (packet_end_is_sound(&stream->segments[stream->segment_count - 1].last) &&
        !stream->faults.event_after_packet && !stream->program->fixes_clocks)
        total->range.end_ns = clock_to_ns_clamped(total->clock, end_ticks);
}

static struct part_place place_part(const struct stream *stream, size_t part)
{
    const struct segment *segment = &((const struct ctf_stream *)stream)->segments[part];
    struct packet_losses losses =
        packet_losses_between(part ? &segment[-1].last : NULL, &segment->first);
    struct part_place place = {segment->file,
                               segment->offset,
                               {SPUR_NO_TIME, SPUR_NO_TIME},
                               segment->end_offset - segment->offset,
                               segment->lost_events || segment->lost_packets || losses.events ||
                                   losses.packets,
                               segment->has_damage};
    if (segment->first.has_begin)
        place.times.begin_ns = clock_to_ns_clamped(stream->clock, segment->first.begin_ticks);
    if (segment->first.has_begin && packet_end_is_sound(&segment->last))
        place.times.end_ns = clock_to_ns_clamped(stream->clock, segment->highest_end_ticks);
    return place;
}

static struct ctf_stream *make_stream(const struct trace *trace, const struct program *program,
                                      segment_list *ordered, struct arena *arena)
{
    for (size_t i = 0, bytes = 0; i < ordered->count; i++) {
        ordered->items[i].bytes_before = bytes;
        bytes += ordered->items[i].end_offset - ordered->items[i].offset;
    }
    struct ctf_stream *stream = ARENA_NEW(arena, struct ctf_stream);
    const struct segment *segments =
        arena_copy(arena, ordered->items, ordered->count * sizeof *segments);
    if (!stream || !segments)
        return NULL;
    stream->segments = segments;
    stream->segment_count = ordered->count;
    stream->program = program;
    stream->class = segments->stream;
    stream->faults = find_tracer_faults(&program->schema->environment);
    stream->stream = (struct stream){
        .trace = trace,
        .name = stream->segments->file->name,
        .path = stream->segments->file->path,
        .class_id = stream->class->class->id,
        .id = segments->stream_id,
        .clock = stream->class->class->clock,
        .lacks_start =
            stream->segments->first.sequence_bits && stream->segments->first.sequence_number,
        .open = ctf_scanner_open,
        .place_part = place_part,
    };
    sum_up(stream);
    return stream;
}

/* The stream from which the events of this one were rescued, or NULL. */
static const struct ctf_stream *find_rescued_buffer(const struct trace *trace, uint64_t id)
{
    for (size_t i = 0; id >= RESCUED_STREAMS && i < trace->stream_count; i++) {
        const struct ctf_stream *stream = (const struct ctf_stream *)trace->streams[i];
        if (stream->stream.id == id - RESCUED_STREAMS)
            return stream;
    }
    return NULL;
}

/* Takes all that the files have of one stream, snapshot by snapshot. There may be nothing left. */
static bool assemble(const struct trace *trace, const struct program *program,
                     const struct segment *segments, size_t count, struct arena *arena,
                     struct ctf_stream **result)
{
    VECTOR(struct ctf_stream *) runs = {0};
    segment_list list = {0};
    struct ctf_stream *stream = NULL;
    bool made = true;
    for (size_t i = 0; i < count && made; i++) {
        made = VECTOR_PUSH(&list, segments[i]);
        if (i + 1 < count && segments[i + 1].snapshot == segments[i].snapshot)
            continue;
        made = made && segments_put_in_order(&list, program) &&
               (stream = make_stream(trace, program, &list, arena)) && VECTOR_PUSH(&runs, stream);
        list.count = 0;
    }
    const struct ctf_stream *buffer = find_rescued_buffer(trace, segments->stream_id);
    if (made && buffer) {
        stream = NULL;
        made = snapshots_join_rescued(runs.items, runs.count, buffer, &list) &&
               (!list.count || (stream = make_stream(trace, program, &list, arena)));
    } else if (made && runs.count > 1) {
        made = snapshots_join(runs.items, runs.count, &list) &&
               (stream = make_stream(trace, program, &list, arena)) &&
               (stream->snapshots = arena_copy(arena, runs.items, runs.count * sizeof *runs.items));
        if (made)
            stream->snapshot_count = runs.count;
    }
    VECTOR_FREE(&list);
    VECTOR_FREE(&runs);
    *result = stream;
    return made;
}

void stream_take_stand_ins(struct ctf_stream *stream, const struct manifest_file *file)
{
    struct stream *total = &stream->stream;
    stream->stand_ins = file->stand_ins;
    stream->stand_in_count = file->stand_in_count;
    for (size_t i = 0; i < file->stand_in_count; i++) {
        enum stand_in_kind kind = file->stand_ins[i].kind;
        uint64_t *count = kind == STAND_IN_PACKETS ? &total->lost_packets : &total->lost_events;
        *count -= *count > 0;
        total->uncounted_losses += kind != STAND_IN_MISSING;
    }
}

void stream_discount_stand_ins(const struct ctf_stream *stream, uint64_t sequence_number,
                               struct packet_losses *losses)
{
    /* The packet that had the count may itself be gone, and then the next one shows it. */
    uint64_t first_number = sequence_number - MIN(sequence_number, losses->packets);
    size_t low = 0;
    for (size_t high = stream->stand_in_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (stream->stand_ins[middle].sequence_number < first_number)
            low = middle + 1;
        else
            high = middle;
    }
    for (;
         low < stream->stand_in_count && stream->stand_ins[low].sequence_number <= sequence_number;
         low++) {
        enum stand_in_kind kind = stream->stand_ins[low].kind;
        uint64_t *count = kind == STAND_IN_PACKETS ? &losses->packets : &losses->events;
        *count -= *count > 0;
        losses->maybe_events |= kind == STAND_IN_EVENTS;
        losses->maybe_packets |= kind == STAND_IN_PACKETS;
    }
}

/*
 * Takes one file's segments, whose packets name their CPUs and no stream. They may be of one writer
 * that moved between CPUs, and its counters then run on from each packet to the next.
 */
static bool has_one_writer(const struct segment *segments, size_t count)
{
    bool is_numbered_through = true, is_counted_through = true, has_losses = false, moves = false;
    for (size_t i = 1; i < count; i++) {
        const struct packet_marks *last = &segments[i - 1].last, *next = &segments[i].first;
        if (segments[i].stream != segments[i - 1].stream ||
            segments[i].stream_id == segments[i - 1].stream_id)
            continue;
        bool is_later = next->begin_ticks >= MAX(last->begin_ticks, last->end_ticks);
        uint64_t mask = next->sequence_bits ? bit_mask(next->sequence_bits) : 0;
        uint64_t missed = (next->sequence_number - last->sequence_number - 1) & mask;
        is_numbered_through &= mask && (!missed || (is_later && missed < mask / 4));
        is_counted_through &=
            !next->sequence_bits && is_later && next->discarded_events >= last->discarded_events;
        has_losses |= last->discarded_events != 0;
        moves = true;
    }
    return moves && (is_numbered_through || (is_counted_through && has_losses));
}

/* CPUs may share the numbers of their packets, and yet each count its own losses. */
static bool shares_only_numbers(const struct segment *segments, size_t count)
{
    bool falls = false;
    for (size_t i = 1; i < count; i++) {
        const struct packet_marks *last = &segments[i - 1].last, *next = &segments[i].first;
        if (!next->sequence_bits || packet_losses_between(last, next).packets)
            return false;
        falls |= segments[i].stream_id != segments[i - 1].stream_id && next->discarded_bits >= 32 &&
                 next->discarded_events < last->discarded_events;
    }
    return falls;
}

static void join_moving_writers(segment_list *segments)
{
    for (size_t first = 0, end = 0; first < segments->count; first = end) {
        struct segment *items = segments->items;
        while (end < segments->count && items[end].file == items[first].file)
            end++;
        if (items[first].has_stream_id || !has_one_writer(items + first, end - first))
            continue;
        bool stays_apart = shares_only_numbers(items + first, end - first);
        for (size_t i = first; i < end; i++)
            if ((items[i].shares_numbers = stays_apart))
                items[i].first.sequence_bits = items[i].last.sequence_bits = 0;
            else
                items[i].stream_id = 0;
    }
}

bool streams_assemble(struct trace *trace, const struct program *program, segment_list *segments,
                      struct arena *arena)
{
    join_moving_writers(segments);
    /* Two runs of firmware may begin packets at the very same times, and are yet no copies. */
    if (program->signature.has_uuid && firmware_is_source_of(&program->schema->environment))
        for (size_t i = 0; i < segments->count; i++)
            segments->items[i].has_stream_id = false;
    VECTOR_SORT(segments, compare_stream_and_place);
    trace->streams = ARENA_ARRAY(arena, struct stream *, segments->count);
    if (!trace->streams)
        return false;
    uint64_t next_id = 0;
    for (size_t first = 0, end = 0; first < segments->count; first = end) {
        const struct segment *segment = &segments->items[first];
        while (end < segments->count && compare_stream(segment, &segments->items[end]) == 0)
            end++;
        struct ctf_stream *stream;
        if (!assemble(trace, program, segment, end - first, arena, &stream))
            return false;
        if (!stream)
            continue;
        if (!segment->has_stream_id)
            stream->stream.id = next_id++;
        trace->streams[trace->stream_count++] = &stream->stream;
    }
    return true;
}
