/*
 * Turns a stream's segments into batches. Each batch reads one window of a file, and gets the whole
 * events in it; the next window starts at the first event that did not fit. Every fault of the
 * data is found here and reported, at its place among the events.
 *
 * A compressed or encrypted packet is restored whole. Until it is left, windows are copied from
 * that, and their offsets count as if it stood in the file.
 */
#include "formats/ctf/reader/scanner.h"
#include "base/bits.h"
#include "formats/ctf/decoder/missing.h"
#include "formats/ctf/instance.h"
#include "formats/ctf/reader/packet_times.h"
#include "formats/ctf/reader/probes.h"
#include "formats/ctf/reader/sealed.h"
#include "model/limits.h"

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
    s->previous_packet_bytes = s->segment->first_packet_bytes;
    if (s->has_previous)
        s->previous = s->segment[-1].last;
    /* So that notices get the same time whether or not this scanner read what came before. */
    if (s->stream->segments_are_parts)
        s->ticks = s->segment->first.begin_ticks;
    struct probe_point start;
    if (s->segment->is_coarse && s->stream->segments_are_parts && s->stream->stream.clock &&
        probes_bisect(&s->walker, s->segment, s->stream->stream.clock, s->request.range.begin_ns,
                      &start)) {
        s->offset = start.offset;
        s->has_previous = true;
        s->previous = start.before;
        s->ticks = start.after.begin_ticks;
    }
    return true;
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
        .packet = {.stream = &s->stream->stream,
                   .context = head->context,
                   .process_instance = instance_from_stored(head->process_instance),
                   .origin = packet_origin(s)},
        .end = (s->window_end - s->offset) * 8,
        .slots = slots,
        .path = s->segment->file->path,
        .offset_bytes = s->offset,
    };
    return status;
}

enum progress scanner_resume_at(struct ctf_scanner *s, uint64_t position)
{
    s->position = position;
    s->guessing.anchor = (struct suspect){position, s->ticks};
    s->guessing.first_event = s->batch->count;
    s->latest.class = NULL;
    return position < s->shared->end && next_byte(s) >= s->window_offset ? GO_ON : WINDOW_LEFT;
}

void scanner_leave_packet(struct ctf_scanner *s)
{
    if (s->damage)
        scanner_report_damage(s);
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
    s->walker.last_packet_bytes = s->previous_packet_bytes;
    walker_examine(&s->walker, s->segment->file, s->offset, s->segment->end_offset, &s->packet,
                   &finding);
    buffer_free(&s->walker.window);
    if (s->packet.kind == STRETCH_DAMAGED_PACKET && !(s->damage = strdup(finding.message)))
        s->failed = true;
    if (!stretch_has_packet(&s->packet)) {
        scanner_report(s, finding.code ? "bytes that are no packet" : "fill", finding.code,
                       finding.message);
        s->offset = s->packet.end_offset;
    }
    return stretch_has_packet(&s->packet);
}

/* Parts are cut by stored size, so one of compressed packets can hold far more than is wanted. */
static bool lies_outside_range(const struct ctf_scanner *s, const struct packet_marks *marks)
{
    return marks->has_begin && !marks->has_false_begin && packet_end_is_sound(marks) &&
           !s->stream->program->fixes_clocks && !s->stream->faults.event_before_packet &&
           !s->stream->faults.event_after_packet &&
           (end_time(s, marks) < s->request.range.begin_ns ||
            begin_time(s, marks) > s->request.range.end_ns);
}

static NOINLINE enum progress open_sealed_packet(struct ctf_scanner *s)
{
    struct packet_head *head = &s->packet.head;
    struct spur_error error;
    if (!sealed_packet_open(&s->walker, s->segment->file, s->offset, head, s->packet.is_cut,
                            &s->restored, &error)) {
        buffer_free(&s->restored);
        scanner_report(s, "a sealed packet that cannot be read", error.code, error.message);
        scanner_leave_packet(s);
    }
    if (!s->restored.size)
        return GO_ON;
    head->content_bits = (uint64_t)s->restored.size * 8;
    s->window_end = s->window_offset; /* it holds the stored bytes */
    return WINDOW_LEFT;
}

/* Takes what the survey has settled about the packet's times, or settles it if that never saw it.
 */
static void settle_times(struct ctf_scanner *s)
{
    const struct segment *segment = s->segment;
    struct packet_marks *marks = &s->packet.head.marks;
    s->is_left_at_zero = false;
    if (UNLIKELY(!segment->first.has_begin)) {
        marks->has_begin = false;
    } else if (UNLIKELY(segment->is_seam || segment->first.has_false_begin ||
                        segment->first.has_false_end)) {
        s->is_left_at_zero = !marks->begin_ticks && !s->has_previous;
        marks->begin_ticks = segment->first.begin_ticks;
        marks->end_ticks =
            segment->first.has_false_end ? segment->first.end_ticks : marks->end_ticks;
        marks->has_false_begin = segment->first.has_false_begin;
        marks->has_false_end = segment->first.has_false_end;
        if (s->is_left_at_zero)
            return;
    } else if ((segment->is_indexed || segment->is_coarse) && s->offset > segment->offset) {
        packet_times_mend_unseen(&s->walker, segment, &s->previous, &s->packet);
    }
    if (UNLIKELY(marks->has_false_begin || marks->has_false_end))
        scanner_report_event(s, "false packet times", 0,
                             "a packet's %s not fit the packets around it, and %s set aside",
                             !marks->has_false_end     ? "begin time does"
                             : !marks->has_false_begin ? "end time does"
                                                       : "times do",
                             marks->has_false_begin && marks->has_false_end ? "are" : "is");
}

static COLD enum progress start_with_care(struct ctf_scanner *s, enum progress progress)
{
    enum progress next = s->packet.head.marks.has_false_begin
                             ? stamps_go_on_from(s, s->lowest_ticks)
                             : first_event_find(s);
    s->first_ticks = s->ticks;
    return progress == GO_ON ? next : progress;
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
                 !stretch_from_head(&s->packet, s->offset, s->segment->end_offset) ||
                 may_hide_packets(head, s->previous_packet_bytes)) &&
        (s->failed || !examine_trouble(s)))
        return GO_ON;
    s->position = head->head_bits;
    s->previous_packet_bytes = s->packet.end_offset - s->offset;
    if (UNLIKELY(!head_is_readable(status) || head->stream != s->stream->class)) {
        scanner_report_event(s, "a stray packet", SPUR_EINVALID,
                             "a packet does not belong to this file's stream; skipped it");
        scanner_leave_packet(s);
        return GO_ON;
    }
    s->in_packet = true;
    s->last_big_endian = head->last_big_endian;
    uint64_t previous_end_ticks =
        s->has_previous && s->previous.has_end ? s->previous.end_ticks : 0;
    if (UNLIKELY(s->packet.kind == STRETCH_DAMAGED_PACKET))
        packet_mend_counters(s->has_previous ? &s->previous : NULL, &head->marks,
                             s->packet.end_offset == s->segment->file->size_bytes);
    settle_times(s);
    s->lowest_ticks =
        s->has_previous ? MIN(packet_reached_ticks(&s->previous), head->marks.begin_ticks) : 0;
    scanner_report_marks(s, &head->marks);
    if (UNLIKELY(!overlaps_shard(s, s->segment, s->offset, s->offset + 1))) {
        scanner_leave_packet(s);
        return GO_ON;
    }
    s->ticks = head->marks.has_begin ? head->marks.begin_ticks : MAX(s->ticks, previous_end_ticks);
    s->ticks = clock_after(s->ticks, head->at_start);
    s->checks_begin = !s->stream->faults.event_before_packet && !head->marks.has_false_begin;
    s->highest_ticks = s->scale.highest_ticks;
    if (packet_end_is_sound(&head->marks) && !s->stream->faults.event_after_packet)
        s->highest_ticks = MIN(s->highest_ticks, head->marks.end_ticks);

    s->head_bytes.size = 0;
    buffer_append(&s->head_bytes, bytes, (head->head_bits + 7) / 8);
    s->failed |= s->head_bytes.failed;
    if ((seal_is_used(head->seal) && lies_outside_range(s, &head->marks)) ||
        (s->stream->program->schema->crcs_at && !content_check_packet(s))) {
        scanner_leave_packet(s);
        return GO_ON;
    }
    faults_enter_packet(s);
    enum progress progress = seal_is_used(head->seal) ? open_sealed_packet(s) : GO_ON;
    if (UNLIKELY(head->marks.has_false_begin || (head->is_unsized && !head->head_bits)) &&
        s->in_packet)
        return start_with_care(s, progress);
    return progress;
}

static void resume_packet(struct ctf_scanner *s)
{
    struct packet_head head;
    const uint8_t *bytes = arena_copy(&s->batch->arena, s->head_bytes.data, s->head_bytes.size);
    s->failed |= !bytes || !head_is_readable(share_head(s, bytes, s->head_bytes.size, &head));
    s->first_item = 0;
    s->first_ticks = s->ticks;
}

static uint64_t readable_end(const struct ctf_scanner *s)
{
    return MIN(s->packet.head.content_bits, s->shared->end);
}

/*
 * Up to here the next event's time needs no closer look. A false wrap would pass the packet's end,
 * unless there is none or it is further off; then each wrap needs one, as a leap of ages does.
 */
static uint64_t plain_ticks_bound(const struct ctf_scanner *s, uint64_t mask)
{
    if (mask == UINT64_MAX && s->ticks &&
        is_ages_after(s->highest_ticks, s->ticks, s->stream->stream.clock))
        return s->ticks + (s->stream->stream.clock->frequency_hz << AGE_SHIFT);
    if (mask < NARROWEST_JUDGED_MASK || mask == UINT64_MAX ||
        (s->packet.head.marks.has_end &&
         (s->highest_ticks - s->ticks <= mask || mask == NARROWEST_JUDGED_MASK ||
          s->stream->program->schema->crcs_at)))
        return s->highest_ticks;
    return MIN(s->highest_ticks,
               MIN(s->ticks | mask, s->ticks + MIN(mask / 2, UINT64_MAX - s->ticks)));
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
        .origin = s->shared->packet.origin,
        .position = s->position,
        .end = readable_end(s),
        .slots = s->slots,
        .roles = &roles,
        .values_left = LIMIT_EVENT_VALUES,
        .last_big_endian = s->last_big_endian,
    };
    enum fault fault = machine_run(&machine, class->event_header.ops, NULL);
    if (UNLIKELY(fault))
        return faults_meet_undecodable(s, &machine, fault);
    const struct event_program *event = program_find_event(class, &roles);
    if (UNLIKELY(!event))
        return faults_meet_unknown_id(s, &roles);
    enum progress progress;
    if (UNLIKELY(event->is_doubtful || misfits_find(&s->misfits, event)))
        return misfits_meet(s, &progress) ? progress : faults_meet_impassable(s, &event->class);
    uint64_t ticks = roles.values[CTF_ROLE_CLOCK];
    uint64_t mask = roles_stamp_mask(&roles);
    uint64_t start = event->reads_header ? s->position : machine.position;
    if (UNLIKELY(roles.seen & CTF_ROLE_BIT(CTF_ROLE_MISSING_FIELDS)))
        fault = missing_pass_bitmap(event, &machine, &start);
    fault = fault ? fault : machine_run(&machine, event->skip.ops, NULL);
    if (UNLIKELY(fault))
        return faults_meet_undecodable(s, &machine, fault);
    if (UNLIKELY(machine.position == s->position))
        return faults_meet_empty_event(s);
    if (UNLIKELY(ticks < s->ticks || ticks > plain_ticks_bound(s, mask) ||
                 ticks < s->scale.lowest_ticks || s->doubts_last)) {
        uint64_t later_ticks = roles.values[CTF_ROLE_CLOCK] - ticks;
        if (!faults_judge_time(s, &event->class, &ticks, mask, machine.position, &progress))
            return progress;
        roles.values[CTF_ROLE_CLOCK] = ticks + later_ticks;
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
        .origin = s->shared->packet.origin,
        .position = s->position,
        .end = MIN(readable_end(s), s->fill_bits),
        .ticks = s->ticks,
        .highest_ticks = plain_ticks_bound(s, s->stream->class->strides.header.time.mask),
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
    if (s->stream->class->strides.count && !s->misfits.count && s->ticks >= s->scale.lowest_ticks &&
        s->ticks <= s->highest_ticks)
        step_quickly(s);
    if (is_past_content(s, s->position)) {
        if (UNLIKELY(!s->packet.head.marks.has_end) && has_room(s) && faults_doubt_last(s))
            return step_with_care(s);
        scanner_leave_packet(s);
    } else if (has_room(s) && (LIKELY(s->position < s->fill_bits) || !faults_pass_fill(s))) {
        return step_with_care(s);
    }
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
    } else if (!content_read_window(s, &error)) {
        scanner_report(s, "a failed read", error.code, error.message);
        if (s->in_packet)
            scanner_leave_packet(s);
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

/* How far the file has been read, to show progress by. */
static uint64_t stored_byte(const struct ctf_scanner *s)
{
    return s->restored.size ? s->offset : next_byte(s);
}

static enum scan_status read_batch(struct scanner *scanner, struct batch *batch)
{
    struct ctf_scanner *s = (struct ctf_scanner *)scanner;
    if (!s->segment && !enter_next_segment(s))
        return SCAN_END;
    s->batch = batch;
    uint64_t first_byte = stored_byte(s);
    if (!load_window(s))
        return s->failed ? SCAN_FAILED : SCAN_BATCH;
    if (s->in_packet)
        resume_packet(s);
    enum progress progress = GO_ON;
    while (progress == GO_ON && has_room(s) && (s->in_packet || s->offset < s->window_end))
        progress = s->in_packet ? step_in_packet(s) : enter_packet(s);
    choose_next_window(s, progress);
    faults_hold_back(s);
    if (UNLIKELY(s->swapped_byte))
        stamps_settle_swaps(s);
    batch->input_bytes = MAX(stored_byte(s), first_byte) - first_byte;
    if (s->offset >= s->segment->end_offset)
        s->segment = NULL;
    bool fixes_clock = s->stream->program->fixes_clocks && s->stream->stream.clock;
    if (UNLIKELY(fixes_clock)) {
        clock_unwrap(&s->unwrapping, batch->events, batch->count, s->scale.highest_ticks);
        clock_restore_order(batch->events, batch->count);
    }
    if (!s->ticks_are_ns || fixes_clock)
        scale_times(s);
    return s->failed ? SCAN_FAILED : SCAN_BATCH;
}

static void close_scanner(struct scanner *scanner)
{
    struct ctf_scanner *s = (struct ctf_scanner *)scanner;
    walker_close(&s->walker);
    buffer_free(&s->head_bytes);
    buffer_free(&s->restored);
    buffer_free(&s->ahead);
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
        .unwrapping = {.clock_hz = stream->clock ? stream->clock->frequency_hz : 0,
                       .may_be_scaled = ctf->class->stamp_mask == UINT64_MAX},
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
    if (ctf->is_foreign)
        s->end_segment = s->next_segment;
    if (!s->slots) {
        close_scanner(&s->scanner);
        return NULL;
    }
    return &s->scanner;
}
