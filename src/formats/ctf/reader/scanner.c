/*
 * Turns a stream's segments into batches. Each batch reads one window of a file, and gets the whole
 * events in it; the next window starts at the first event that did not fit. Every fault of the
 * data is found and reported here, at its place among the events.
 *
 * A compressed or encrypted packet is restored whole. Until it is left, windows are copied from
 * that, and their offsets count as if it stood in the file.
 */
#include <inttypes.h>
#include <stdio.h>

#include "formats/ctf/decoder/missing.h"
#include "formats/ctf/reader/sealed.h"
#include "formats/ctf/reader/stream.h"
#include "model/limits.h"

/* The most that one step adds to a batch: an event or a packet's start, with its notices. */
enum {
    STEP_ITEMS = 6
};

struct ctf_scanner {
    struct scanner scanner;
    const struct ctf_stream *stream;
    struct scan_request request;
    struct walker walker;
    struct clock_scale scale;
    bool ticks_are_ns;
    bool failed; /* memory ran out */

    const struct segment *segment; /* NULL between segments */
    size_t next_segment;
    size_t end_segment;
    uint64_t shard_begin;
    uint64_t shard_end;
    bool has_previous;
    struct packet_marks previous;

    /* The packet at `offset`. */
    uint64_t offset;
    bool in_packet;
    struct stretch packet;
    struct buffer head_bytes; /* for its later batches, whose windows start past the head */
    char *damage;             /* to report after its events */
    struct buffer restored;   /* empty unless the packet is read from here */
    bool follows_restored;    /* so the next window may serve only for a head */
    uint64_t position;
    uint64_t ticks;
    uint64_t highest_ticks; /* past which an event needs a closer look */
    bool checks_begin;
    bool last_big_endian;
    struct slot *slots;

    /* The batch being filled. */
    struct batch *batch;
    uint64_t window_offset;
    uint64_t window_end;
    size_t next_window_bytes; /* 0 for the batch's usual size */
    struct ctf_packet *shared;
};

static int64_t time_at(const struct ctf_scanner *s, uint64_t ticks)
{
    const struct clock *clock = s->stream->stream.clock;
    return clock ? clock_to_ns_clamped(clock, ticks) : SPUR_NO_TIME;
}

/* Shards are equal runs of the stream's bytes, and a packet belongs where it starts. */
static bool overlaps_shard(const struct ctf_scanner *s, const struct segment *segment,
                           uint64_t offset, uint64_t end_offset)
{
    uint64_t position = segment->bytes_before + (offset - segment->offset);
    return position < s->shard_end && position + (end_offset - offset) > s->shard_begin;
}

static void add_notice(struct ctf_scanner *s, int64_t time_ns, struct notice notice)
{
    notice.stream = &s->stream->stream;
    if (notice.code != SPUR_ENOMEM && !overlaps_shard(s, s->segment, s->offset, s->offset + 1))
        return;
    if (notice.code == SPUR_ENOMEM || !batch_add_notice(s->batch, time_ns, &notice))
        s->failed = true;
}

/* A code of 0 makes a warning. */
static void report(struct ctf_scanner *s, const char *topic, int code, const char *message)
{
    int kind = code ? SPUR_NOTICE_ERROR : SPUR_NOTICE_WARNING;
    add_notice(s, time_at(s, s->ticks),
               (struct notice){.shown = {kind, message, 0, SPUR_NO_TIME, SPUR_NO_TIME},
                               .code = code,
                               .topic = topic});
}

static COLD PRINTF_LIKE(3, 4) void report_event(struct ctf_scanner *s, int code, const char *format,
                                                ...)
{
    struct spur_error line;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&line, code, format, arguments);
    va_end(arguments);
    uint64_t left = (s->packet.head.content_bits + 7) / 8 - s->position / 8;
    char outcome[80] = "";
    if (code)
        snprintf(outcome, sizeof outcome, "; skipped the packet's last %" PRIu64 " bytes", left);
    if (s->restored.size)
        error_set(&line, code,
                  "%s: byte %" PRIu64 ": at byte %" PRIu64 " of the restored packet: %s%s",
                  s->segment->file->path, s->offset, s->position / 8, line.message, outcome);
    else
        error_set(&line, code, "%s: byte %" PRIu64 ": %s%s", s->segment->file->path,
                  s->offset + s->position / 8, line.message, outcome);
    report(s, format, code, line.message);
}

static COLD void report_loss(struct ctf_scanner *s, enum spur_notice_kind kind, uint64_t count,
                             int64_t begin_ns, int64_t end_ns)
{
    struct spur_error line;
    const char *what = kind == SPUR_NOTICE_LOST_EVENTS ? "events" : "packets";
    error_set(&line, 0, "%s: byte %" PRIu64 ": the tracer discarded %s at or before this packet",
              s->segment->file->path, s->offset, what);
    bool has_range = begin_ns != SPUR_NO_TIME && end_ns != SPUR_NO_TIME;
    struct spur_notice loss = {kind, line.message, count, has_range ? begin_ns : SPUR_NO_TIME,
                               has_range ? MAX(begin_ns, end_ns) : SPUR_NO_TIME};
    int64_t place_ns = has_range ? begin_ns : time_at(s, s->ticks);
    if (s->packet.head.marks.has_begin)
        place_ns = MIN(place_ns, time_at(s, s->packet.head.marks.begin_ticks));
    add_notice(s, place_ns, (struct notice){.shown = loss, .topic = what});
}

static int64_t begin_time(const struct ctf_scanner *s, const struct packet_marks *marks)
{
    return marks->has_begin ? time_at(s, marks->begin_ticks) : SPUR_NO_TIME;
}

static int64_t end_time(const struct ctf_scanner *s, const struct packet_marks *marks)
{
    if (!marks->has_end)
        return SPUR_NO_TIME;
    return time_at(s, packet_end_is_sound(marks) ? marks->end_ticks : marks->begin_ticks);
}

static bool is_ctf_1_6(const struct ctf_scanner *s)
{
    return s->stream->program->schema->dialect == CTF_DIALECT_1_6;
}

static void report_losses(struct ctf_scanner *s, const struct packet_marks *marks)
{
    struct packet_losses losses =
        packet_losses_between(s->has_previous ? &s->previous : NULL, marks);
    if (losses.events || losses.maybe_events)
        report_loss(s, SPUR_NOTICE_LOST_EVENTS, losses.events,
                    s->has_previous ? end_time(s, &s->previous) : begin_time(s, marks),
                    is_ctf_1_6(s) ? begin_time(s, marks) : end_time(s, marks));
    if (losses.packets || losses.maybe_packets)
        report_loss(s, SPUR_NOTICE_LOST_PACKETS, losses.packets, end_time(s, &s->previous),
                    begin_time(s, marks));
    s->previous = *marks;
    s->has_previous = true;
}

/* At a segment's start it goes by packet times, since another scanner may have read the events. */
static void check_packet_order(struct ctf_scanner *s, const struct packet_marks *marks)
{
    const struct packet_marks *previous = &s->previous;
    if (!s->has_previous || !previous->has_begin || !marks->has_begin)
        return;
    uint64_t reached_ticks = s->offset > s->segment->offset ? s->ticks : previous->end_ticks;
    if (s->stream->faults.event_after_packet || reached_ticks < previous->begin_ticks)
        reached_ticks = previous->begin_ticks;
    if (marks->begin_ticks < reached_ticks)
        report_event(s, 0,
                     "time goes back by %" PRIu64
                     " ticks from the packet before, so events may be out of order",
                     reached_ticks - marks->begin_ticks);
}

/*
 * Packet times can be wrong (a crash leaves no end; some tracers stamp too early or too late), so a
 * segment is taken to reach from the start of the packet before it to the start of the one after.
 */
static bool may_hold_wanted_times(const struct ctf_scanner *s, size_t index)
{
    const struct segment *segment = &s->stream->segments[index];
    if (!s->stream->segments_are_parts || !s->stream->stream.clock || segment->has_unsound_end)
        return true;
    bool wholly_after =
        index > 0 && time_at(s, MIN(segment[-1].last.begin_ticks, segment->first.begin_ticks)) >
                         s->request.range.end_ns;
    bool wholly_before = index + 1 < s->stream->segment_count &&
                         segment[1].first.begin_ticks >= segment->last.begin_ticks &&
                         time_at(s, MAX(segment[1].first.begin_ticks, segment->highest_end_ticks)) <
                             s->request.range.begin_ns;
    return !wholly_after && !wholly_before;
}

static bool is_wanted(const struct ctf_scanner *s, size_t index)
{
    const struct segment *segment = &s->stream->segments[index];
    return overlaps_shard(s, segment, segment->offset, segment->end_offset) &&
           may_hold_wanted_times(s, index);
}

static bool enter_next_segment(struct ctf_scanner *s)
{
    while (s->next_segment < s->end_segment && !is_wanted(s, s->next_segment))
        s->next_segment++;
    if (s->next_segment == s->end_segment)
        return false;
    s->has_previous = s->next_segment > 0;
    s->segment = &s->stream->segments[s->next_segment++];
    s->offset = s->segment->offset;
    if (s->has_previous)
        s->previous = s->segment[-1].last;
    /* So that notices get the same time whether or not this scanner read what came before. */
    if (s->stream->segments_are_parts)
        s->ticks = s->segment->first.begin_ticks;
    return true;
}

static uint64_t next_byte(const struct ctf_scanner *s)
{
    return s->offset + (s->in_packet ? s->position / 8 : 0);
}

static uintptr_t packet_origin(const struct ctf_scanner *s)
{
    return (uintptr_t)s->batch->data + (s->offset - s->window_offset);
}

/* Reads the head into the batch, as what its events will share. */
static enum head_status share_head(struct ctf_scanner *s, const uint8_t *bytes, size_t size,
                                   struct packet_head *head)
{
    struct arena *arena = &s->batch->arena;
    struct head_request request = {s->stream->program, bytes, size, s->slots, arena};
    struct spur_error cause;
    cause.code = 0;
    enum head_status status = packet_read_head(&request, head, &cause);
    s->failed |= cause.code == SPUR_ENOMEM;
    if (!head_is_readable(status))
        return status;
    s->shared = arena_take(arena, sizeof *s->shared);
    struct slot *slots =
        arena_copy(arena, s->slots, head->stream->packet_slot_count * sizeof *slots);
    if (!s->shared || !slots) {
        s->failed = true;
        return HEAD_BAD;
    }
    *s->shared = (struct ctf_packet){
        .packet = {&s->stream->stream, head->context},
        .origin = packet_origin(s),
        .end = (s->window_end - s->offset) * 8,
        .slots = slots,
        .path = s->segment->file->path,
        .offset_bytes = s->offset,
    };
    return status;
}

static void leave_packet(struct ctf_scanner *s)
{
    if (s->damage)
        report(s, "a packet of the wrong size", SPUR_EINVALID, s->damage);
    free(s->damage);
    s->damage = NULL;
    s->offset = s->packet.end_offset;
    /* A whole end time waits for the next packet: a notice given that time would hold back, in the
     * merge, the events of a packet that starts a little earlier. */
    if (s->in_packet && !s->packet.head.marks.has_end)
        s->ticks = clock_after(s->ticks, s->packet.head.at_end);
    s->in_packet = false;
    if (s->restored.size) {
        s->follows_restored = true;
        s->window_end = s->window_offset = 0; /* it holds nothing of the file */
    }
    buffer_free(&s->restored);
}

/* Lets the walker judge what is not plainly a whole packet. True if there is one to read. */
static COLD bool examine_trouble(struct ctf_scanner *s)
{
    struct spur_error finding;
    walker_examine(&s->walker, s->segment->file, s->offset, s->segment->end_offset, &s->packet,
                   &finding);
    buffer_free(&s->walker.window);
    if (s->packet.kind == STRETCH_DAMAGED_PACKET && !(s->damage = strdup(finding.message)))
        s->failed = true;
    if (!stretch_has_packet(&s->packet)) {
        report(s, finding.code ? "bytes that are no packet" : "fill", finding.code,
               finding.message);
        s->offset = s->packet.end_offset;
    }
    return stretch_has_packet(&s->packet);
}

enum progress {
    GO_ON,
    WINDOW_SHORT, /* the next head or event goes on past the window */
    RESTORED,     /* the packet's events are not in the window at all */
};

/* Parts are cut by stored size, so one of compressed packets can hold far more than is wanted. */
static bool lies_outside_range(const struct ctf_scanner *s, const struct packet_marks *marks)
{
    return marks->has_begin && packet_end_is_sound(marks) &&
           !s->stream->faults.event_before_packet && !s->stream->faults.event_after_packet &&
           (end_time(s, marks) < s->request.range.begin_ns ||
            begin_time(s, marks) > s->request.range.end_ns);
}

static NOINLINE enum progress open_sealed_packet(struct ctf_scanner *s)
{
    struct packet_head *head = &s->packet.head;
    struct spur_error error;
    if (lies_outside_range(s, &head->marks)) {
        leave_packet(s);
        return GO_ON;
    }
    if (!sealed_packet_open(&s->walker, s->segment->file, s->offset, head, &s->restored, &error)) {
        buffer_free(&s->restored);
        report(s, "a sealed packet that cannot be read", error.code, error.message);
        leave_packet(s);
    }
    if (!s->restored.size)
        return GO_ON;
    head->content_bits = (uint64_t)s->restored.size * 8;
    return RESTORED;
}

static enum progress enter_packet(struct ctf_scanner *s)
{
    struct packet_head *head = &s->packet.head;
    const uint8_t *bytes = (const uint8_t *)packet_origin(s);
    size_t size = s->window_end - s->offset;
    enum head_status status = share_head(s, bytes, size, head);
    if (status == HEAD_SHORT && s->window_end < s->segment->end_offset && size < LIMIT_EVENT_BYTES)
        return WINDOW_SHORT;
    if (UNLIKELY(status != HEAD_OK ||
                 !stretch_from_head(&s->packet, s->offset, s->segment->end_offset)) &&
        (s->failed || !examine_trouble(s)))
        return GO_ON;
    s->position = head->head_bits;
    if (UNLIKELY(!head_is_readable(status) || head->stream != s->stream->class)) {
        report_event(s, SPUR_EINVALID, "a packet does not belong to this file's stream");
        leave_packet(s);
        return GO_ON;
    }
    s->in_packet = true;
    s->last_big_endian = head->last_big_endian;
    uint64_t previous_end_ticks =
        s->has_previous && s->previous.has_end ? s->previous.end_ticks : 0;
    check_packet_order(s, &head->marks);
    report_losses(s, &head->marks);
    if (UNLIKELY(!overlaps_shard(s, s->segment, s->offset, s->offset + 1))) {
        leave_packet(s);
        return GO_ON;
    }
    s->ticks = head->marks.has_begin ? head->marks.begin_ticks : MAX(s->ticks, previous_end_ticks);
    s->ticks = clock_after(s->ticks, head->at_start);
    s->checks_begin = !s->stream->faults.event_before_packet;
    s->highest_ticks = s->scale.highest_ticks;
    if (s->request.strict && packet_end_is_sound(&head->marks) &&
        !s->stream->faults.event_after_packet)
        s->highest_ticks = MIN(s->highest_ticks, head->marks.end_ticks);

    s->head_bytes.size = 0;
    buffer_append(&s->head_bytes, bytes, (head->head_bits + 7) / 8);
    s->failed |= s->head_bytes.failed;
    return seal_is_used(head->seal) ? open_sealed_packet(s) : GO_ON;
}

static void resume_packet(struct ctf_scanner *s)
{
    struct packet_head head;
    const uint8_t *bytes = arena_copy(&s->batch->arena, s->head_bytes.data, s->head_bytes.size);
    s->failed |= !bytes || !head_is_readable(share_head(s, bytes, s->head_bytes.size, &head));
}

/* False if the event has no time that can be told. */
static COLD bool judge_odd_time(struct ctf_scanner *s, uint64_t ticks)
{
    if (ticks < s->scale.lowest_ticks || ticks > s->scale.highest_ticks) {
        report_event(s, SPUR_ELIMIT,
                     "an event's time, %" PRIu64 " ticks, does not fit 64 bits of nanoseconds",
                     ticks);
        return false;
    }
    bool is_first = s->position == s->packet.head.head_bits && s->packet.head.marks.has_begin;
    if (ticks > s->highest_ticks) {
        report_event(s, 0, "an event is later than the end of its packet");
        s->highest_ticks = s->scale.highest_ticks;
    } else if (!is_first) {
        report_event(s, 0, "time goes back by %" PRIu64 " ticks, so events may be out of order",
                     s->ticks - ticks);
    } else if (s->checks_begin && s->request.strict) {
        report_event(s, 0, "an event is earlier than the start of its packet");
    }
    return true;
}

static COLD enum progress abandon_packet(struct ctf_scanner *s, const struct machine *machine,
                                         enum fault fault)
{
    if (fault != FAULT_OVERRUN) {
        char cause[160];
        int code = machine_explain(machine, fault, cause, sizeof cause);
        report_event(s, code, "cannot decode an event: %s", cause);
    } else if (machine->end < s->packet.head.content_bits) {
        if (s->window_end - next_byte(s) < LIMIT_EVENT_BYTES)
            return WINDOW_SHORT;
        report_event(s, SPUR_ELIMIT, "an event is past the limit of %d MiB",
                     LIMIT_EVENT_BYTES >> 20);
    } else if (s->restored.size ||
               s->offset + (machine->end + 7) / 8 < s->segment->file->size_bytes) {
        report_event(s, SPUR_EINVALID, "an event runs past the end of its packet");
    } else if (!s->damage) {
        report_event(s, SPUR_EINVALID, "an event runs past the end of the file");
    }
    leave_packet(s);
    return GO_ON;
}

static uint64_t readable_end(const struct ctf_scanner *s)
{
    return MIN(s->packet.head.content_bits, s->shared->end);
}

/* Reads one event with the machine, which can deal with anything. */
static enum progress step_with_care(struct ctf_scanner *s)
{
    const struct stream_program *class = s->stream->class;
    struct roles roles;
    roles.seen = 0;
    roles.values[CTF_ROLE_EVENT_CLASS_ID] = 0;
    roles.values[CTF_ROLE_CLOCK] = s->ticks;
    struct machine machine = {
        .origin = s->shared->origin,
        .position = s->position,
        .end = readable_end(s),
        .slots = s->slots,
        .roles = &roles,
        .values_left = LIMIT_EVENT_VALUES,
        .last_big_endian = s->last_big_endian,
    };
    enum fault fault = machine_run(&machine, class->event_header.ops, NULL);
    if (UNLIKELY(fault))
        return abandon_packet(s, &machine, fault);
    const struct event_program *event = program_find_event(class, &roles);
    if (UNLIKELY(!event)) {
        report_event(s, SPUR_EINVALID,
                     "an event has ID %" PRIu64 ", which the metadata does not declare",
                     roles.values[CTF_ROLE_EVENT_CLASS_ID]);
        leave_packet(s);
        return GO_ON;
    }
    uint64_t ticks = roles.values[CTF_ROLE_CLOCK];
    uint64_t start = event->reads_header ? s->position : machine.position;
    if (UNLIKELY(roles.seen & CTF_ROLE_BIT(CTF_ROLE_MISSING_FIELDS)))
        fault = missing_pass_bitmap(event, &machine, &start);
    fault = fault ? fault : machine_run(&machine, event->skip.ops, NULL);
    if (UNLIKELY(fault))
        return abandon_packet(s, &machine, fault);
    if (UNLIKELY(machine.position == s->position)) {
        report_event(s, SPUR_EINVALID, "an event has a size of 0 bits");
        leave_packet(s);
        return GO_ON;
    }
    if (UNLIKELY(ticks < s->ticks || ticks > s->highest_ticks || ticks < s->scale.lowest_ticks) &&
        !judge_odd_time(s, ticks)) {
        leave_packet(s);
        return GO_ON;
    }
    s->batch->events[s->batch->count++] = (struct event){
        (int64_t)(s->scale.base_ns + ticks), ticks, &event->class, &s->shared->packet, {start}};
    s->position = machine.position;
    s->ticks = roles.values[CTF_ROLE_CLOCK];
    s->last_big_endian = machine.last_big_endian;
    return GO_ON;
}

static void step_quickly(struct ctf_scanner *s)
{
    struct batch *batch = s->batch;
    struct stride_cursor cursor = {
        .origin = s->shared->origin,
        .position = s->position,
        .end = readable_end(s),
        .ticks = s->ticks,
        .highest_ticks = s->highest_ticks,
        .offset_ns = s->scale.base_ns,
        .packet = &s->shared->packet,
    };
    const struct event *end =
        stride_over_events(&s->stream->class->strides, &cursor, batch->events + batch->count,
                           batch->events + batch->capacity - STEP_ITEMS);
    batch->count = (uint32_t)(end - batch->events);
    s->position = cursor.position;
    s->ticks = cursor.ticks;
}

static bool has_room(const struct ctf_scanner *s)
{
    return s->batch->count + STEP_ITEMS < s->batch->capacity && !s->failed;
}

static enum progress step_in_packet(struct ctf_scanner *s)
{
    if (s->stream->class->strides.count && s->ticks >= s->scale.lowest_ticks &&
        s->ticks <= s->highest_ticks)
        step_quickly(s);
    /* Where the content's size is known only in bytes, less than one is padding. */
    unsigned padding_bits = s->restored.size || is_ctf_1_6(s) ? 7 : 0;
    if (s->position + padding_bits >= s->packet.head.content_bits)
        leave_packet(s);
    else if (has_room(s))
        return step_with_care(s);
    return GO_ON;
}

static bool load_window(struct ctf_scanner *s)
{
    struct batch *batch = s->batch;
    s->window_offset = next_byte(s);
    uint64_t limit = s->segment->end_offset;
    size_t size = s->next_window_bytes ? s->next_window_bytes : batch->window_bytes;
    /* Padding that would fill the rest of the window is not worth reading. */
    if (s->restored.size || (s->in_packet && s->packet.end_offset >= s->window_offset + size))
        limit = s->offset + (s->packet.head.content_bits + 7) / 8;
    if (s->follows_restored)
        size = SMALLEST_WINDOW_BYTES;
    s->follows_restored = false;
    size = MIN(size, limit - s->window_offset);
    s->window_end = s->window_offset + size;
    struct spur_error error;
    if (!batch_reserve_data(batch, size)) {
        s->failed = true;
    } else if (s->restored.size) {
        memcpy(batch->data, s->restored.data + s->position / 8, size);
        memset(batch->data + size, 0, READ_SLACK_BYTES);
    } else if (!data_handle_read(&s->walker.handle, s->segment->file, s->window_offset, batch->data,
                                 size, &error)) {
        report(s, "a failed read", error.code, error.message);
        if (s->in_packet)
            leave_packet(s);
        s->segment = NULL;
        return false;
    }
    return !s->failed;
}

/* Doubles a window that one event outgrew, and shrinks one whose events outgrew the batch. */
static void choose_next_window(struct ctf_scanner *s, enum progress progress)
{
    size_t usual = s->batch->window_bytes, size = s->window_end - s->window_offset;
    uint64_t used = next_byte(s) - s->window_offset;
    if (progress == WINDOW_SHORT && used == 0)
        s->next_window_bytes = MIN(MAX(size * 2, usual), LIMIT_EVENT_BYTES);
    else if (!has_room(s))
        s->next_window_bytes = MIN(MAX(used - used / 16, SMALLEST_WINDOW_BYTES / 8), usual);
    else if (s->next_window_bytes > usual)
        s->next_window_bytes = s->batch->count > 2 ? 0 : s->next_window_bytes;
    else if (s->next_window_bytes)
        s->next_window_bytes = MIN(s->next_window_bytes + s->next_window_bytes / 64, usual);
}

static void scale_times(const struct ctf_scanner *s)
{
    struct clock_scale scale = s->scale;
    struct event *end = s->batch->events + s->batch->count;
    for (struct event *event = s->batch->events; event < end; event++)
        if (event->class)
            event->time_ns = clock_scale_to_ns(&scale, event->ticks);
}

static enum scan_status read_batch(struct scanner *scanner, struct batch *batch)
{
    struct ctf_scanner *s = (struct ctf_scanner *)scanner;
    if (!s->segment && !enter_next_segment(s))
        return SCAN_END;
    s->batch = batch;
    uint64_t first_byte = s->offset;
    if (!load_window(s))
        return s->failed ? SCAN_FAILED : SCAN_BATCH;
    if (s->in_packet)
        resume_packet(s);
    enum progress progress = GO_ON;
    while (progress == GO_ON && has_room(s) && (s->in_packet || s->offset < s->window_end))
        progress = s->in_packet ? step_in_packet(s) : enter_packet(s);
    choose_next_window(s, progress);
    batch->input_bytes = s->offset - first_byte;
    if (s->offset >= s->segment->end_offset)
        s->segment = NULL;
    if (!s->ticks_are_ns)
        scale_times(s);
    return s->failed ? SCAN_FAILED : SCAN_BATCH;
}

static void close_scanner(struct scanner *scanner)
{
    struct ctf_scanner *s = (struct ctf_scanner *)scanner;
    walker_close(&s->walker);
    buffer_free(&s->head_bytes);
    buffer_free(&s->restored);
    free(s->damage);
    free(s->slots);
    free(s);
}

struct scanner *ctf_scanner_open(const struct stream *stream, const struct scan_request *request)
{
    const struct ctf_stream *ctf = (const struct ctf_stream *)stream;
    struct ctf_scanner *s = malloc(sizeof *s);
    if (!s)
        return NULL;
    uint32_t shard_count = MAX(request->shard.count, 1);
    /* With no clock the ticks stay 0, and every time comes out as the base. */
    const struct clock_scale no_clock = {.base_ns = (uint64_t)SPUR_NO_TIME};
    *s = (struct ctf_scanner){
        .scanner = {read_batch, close_scanner},
        .stream = ctf,
        .request = *request,
        .walker.program = ctf->program,
        .scale = stream->clock ? ctf->class->scale : no_clock,
        .ticks_are_ns = !stream->clock || stream->clock->frequency_hz == NS_PER_S,
        .next_segment = request->first_part * (ctf->segments_are_parts ? 1 : ctf->segment_count),
        .end_segment = request->end_part * (ctf->segments_are_parts ? 1 : ctf->segment_count),
        .shard_begin =
            (uint64_t)((uint128_t)stream->size_bytes * request->shard.index / shard_count),
        .shard_end =
            (uint64_t)((uint128_t)stream->size_bytes * (request->shard.index + 1) / shard_count),
        .slots = calloc(MAX(ctf->class->slot_count, ctf->program->packet_slot_count) + 1,
                        sizeof *s->slots),
    };
    if (!s->slots) {
        close_scanner(&s->scanner);
        return NULL;
    }
    return &s->scanner;
}
