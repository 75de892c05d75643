/*
 * What a scanner does about an event that is not plainly sound.
 *
 * In a packet, a fault costs the remainder. Bad bytes often still decode, so an event with an odd
 * time is believed only if it is not blank and the rest of its packet decodes too.
 *
 * A stream with no packets is one packet with no size. There a fault costs only the bytes up to
 * where resync.c finds events again, and perhaps the last few events before it.
 */
#include <inttypes.h>
#include <stdio.h>

#include "formats/ctf/reader/lookahead.h"
#include "model/limits.h"

enum {
    SHORTEST_FILL_BYTES = 16,
    SHORTEST_BLANK_BYTES = 16,
    SUDDEN_GAPS = 64,
};

struct cause {
    const char *topic;
    struct spur_error line;
    bool has_unknown_id;
    uint64_t unknown_id;
    bool may_be_cut;
    bool has_sound_header;
};

static uint64_t bytes_left(const struct ctf_scanner *s)
{
    return (s->packet.head.content_bits + 7) / 8 - s->position / 8;
}

static void find_fill(struct ctf_scanner *s)
{
    s->fill_bits =
        8 * (resync_find_fill(&s->walker, s->segment->file, next_byte(s), s->packet.end_offset) -
             s->offset);
}

void faults_enter_packet(struct ctf_scanner *s)
{
    const struct packet_head *head = &s->packet.head;
    s->is_vouched_for = s->doubts_last = false;
    s->fill_bits = UINT64_MAX;
    s->guessing.is_possible = false;
    s->vouched_bits = s->misfits.count = s->unexplained_count = 0;
    s->latest.class = NULL;
    s->first_item = s->batch->count;
    s->first_ticks = s->ticks;
    s->tally.packets += head->content_bits > head->head_bits;
    s->tally.content_bytes += (head->content_bits - head->head_bits) / 8;
    if (LIKELY(!head->is_unsized) || !s->stream->stream.clock || seal_is_used(head->seal))
        return;
    find_fill(s);
    s->guessing = (struct guessing){.is_possible = true, .first_event = s->batch->count};
}

static bool pass_fill(struct ctf_scanner *s)
{
    if (s->position < s->fill_bits || s->position == 0 || bytes_left(s) < SHORTEST_FILL_BYTES)
        return false;
    scanner_report_event(s, "fill", 0, "ignored %" PRIu64 " bytes of fill", bytes_left(s));
    scanner_leave_packet(s);
    return true;
}

/* Where the clock has never moved, blank bytes may well be events. */
bool faults_pass_fill(struct ctf_scanner *s)
{
    return s->ticks != 0 && pass_fill(s);
}

/* Steps over an event of the batch again. An end of 0 means that it could not be done. */
static struct suspect retrace(struct ctf_scanner *s, const struct event *event)
{
    const struct event_program *program = (const struct event_program *)event->class;
    struct roles roles = {.values[CTF_ROLE_CLOCK] = event->ticks};
    struct machine machine = {.origin = s->shared->packet.origin,
                              .position = event->position,
                              .end = s->shared->end,
                              .slots = s->slots,
                              .roles = &roles,
                              .values_left = LIMIT_EVENT_VALUES,
                              .last_big_endian = s->last_big_endian};
    bool is_passed =
        !(program->reads_header && machine_run(&machine, s->stream->class->event_header.ops, NULL));
    roles.values[CTF_ROLE_CLOCK] = event->ticks;
    is_passed = is_passed && !machine_run(&machine, program->skip.ops, NULL);
    return (struct suspect){is_passed ? machine.position : 0, roles.values[CTF_ROLE_CLOCK]};
}

/* The latest events, each with how many items of the batch stay if it is the last to be kept. */
struct suspects {
    struct suspect items[SUSPECT_EVENTS + 1];
    uint32_t batch_counts[SUSPECT_EVENTS + 1];
    size_t first;
};

static size_t find_suspects(struct ctf_scanner *s, struct suspects *found)
{
    struct guessing *guessing = &s->guessing;
    uint32_t at = s->batch->count;
    for (found->first = SUSPECT_EVENTS + 1; found->first > 0 && at > guessing->first_event; at--) {
        if (!s->batch->events[at - 1].class)
            continue;
        struct suspect suspect = retrace(s, &s->batch->events[at - 1]);
        if (!suspect.end_bits)
            break;
        found->items[--found->first] = suspect;
        found->batch_counts[found->first] = at;
    }
    if (found->first > 0 && at == guessing->first_event && guessing->has_anchor) {
        found->items[--found->first] = guessing->anchor;
        found->batch_counts[found->first] = at;
    }
    size_t count = SUSPECT_EVENTS + 1 - found->first;
    if (count > SUSPECT_EVENTS / 2 || !guessing->usual_gap)
        guessing->usual_gap = resync_usual_gap(found->items + found->first, count);
    return count;
}

static void go_back_to(struct ctf_scanner *s, const struct suspects *suspects, size_t index)
{
    s->batch->count = suspects->batch_counts[index];
    s->position = suspects->items[index].end_bits;
    s->ticks = suspects->items[index].ticks;
    s->guessing.has_anchor = true;
}

/* In a packet that is only a last event whose time leaps, which the next may show to be false. */
static bool hold_back_leap(struct ctf_scanner *s)
{
    struct batch *batch = s->batch;
    const struct event *last = batch->events + batch->count - 1;
    if (batch->count < s->first_item + 3 || !last->class || !last[-1].class || !last[-2].class ||
        last->ticks <= last[-1].ticks ||
        (last->ticks - last[-1].ticks) / SUDDEN_GAPS <= last[-1].ticks - last[-2].ticks ||
        has_bitmaps(s) || s->stream->program->schema->crcs_at)
        return false;
    struct suspect before = retrace(s, last - 1);
    if (!before.end_bits || before.end_bits % 8)
        return false;
    batch->count--;
    s->position = before.end_bits;
    s->ticks = before.ticks;
    return true;
}

bool faults_doubt_last(struct ctf_scanner *s)
{
    if (s->doubts_last || s->packet.head.marks.has_begin || s->packet.head.is_unsized ||
        s->stream->class->stamp_mask <= NARROWEST_JUDGED_MASK)
        return false;
    return s->doubts_last = hold_back_leap(s);
}

static void hold_back_suspects(struct ctf_scanner *s)
{
    struct suspects suspects;
    if (s->in_packet && s->batch->count > s->guessing.first_event + 2 * SUSPECT_EVENTS &&
        find_suspects(s, &suspects) > SUSPECT_EVENTS) {
        /* Two events that were swapped must stay in one batch to be put in order. */
        size_t last = 0;
        while (last < SUSPECT_EVENTS && suspects.items[last + 1].ticks < suspects.items[last].ticks)
            last++;
        go_back_to(s, &suspects, last);
    }
    s->guessing.has_anchor |=
        s->batch->count > s->guessing.first_event && s->batch->events[s->batch->count - 1].class;
    s->guessing.anchor = (struct suspect){s->position, s->ticks};
    s->guessing.first_event = 0;
}

void faults_hold_back(struct ctf_scanner *s)
{
    if (UNLIKELY(s->guessing.is_possible))
        hold_back_suspects(s);
    else if (s->in_packet)
        hold_back_leap(s);
    if (s->in_packet && s->batch->count > s->first_item)
        s->latest = s->batch->events[s->batch->count - 1];
}

/* The event before a fault is its likeliest cause. */
static const char *name_last_event(const struct ctf_scanner *s)
{
    const struct event_class *class = s->batch->count > s->first_item
                                          ? s->batch->events[s->batch->count - 1].class
                                          : s->latest.class;
    return class ? class->name : NULL;
}

static bool guess_next_event(struct ctf_scanner *s, const struct cause *cause,
                             enum progress *progress)
{
    struct suspects suspects;
    size_t count = find_suspects(s, &suspects);
    struct resync_request request = {&s->walker,
                                     s->segment->file,
                                     s->offset,
                                     s->stream->class,
                                     s->slots,
                                     s->position,
                                     s->packet.head.content_bits,
                                     s->fill_bits,
                                     suspects.items + suspects.first,
                                     count,
                                     s->guessing.usual_gap,
                                     cause->has_unknown_id,
                                     cause->unknown_id,
                                     cause->may_be_cut};
    struct resync_result result;
    if (!resync_find(&request, &result))
        return false;
    if (result.kept_count)
        go_back_to(s, &suspects, suspects.first + result.kept_count - 1);
    uint64_t skipped_from = s->offset + s->position / 8;
    s->position = request.fault_bits;
    const char *name = cause->has_sound_header ? NULL : name_last_event(s);
    scanner_report_event(s, cause->topic, cause->line.code,
                         "%s; %s%s%sskipped from byte %" PRIu64 " to byte %" PRIu64
                         ", where events decode again, which is a guess",
                         cause->line.message, name ? "after an event " : "", name ? name : "",
                         name ? ", " : "", skipped_from, s->offset + result.resume_bits / 8);
    s->tally.skipped_bytes +=
        s->offset + result.resume_bits / 8 - MIN(skipped_from, s->offset + result.resume_bits / 8);
    *progress = scanner_resume_at(s, result.resume_bits);
    return true;
}

static enum progress go_on_after(struct ctf_scanner *s, const struct cause *cause)
{
    /* With no clock, fill shows only by a fault, so it has not been looked for. */
    if (s->packet.head.is_unsized && !s->stream->stream.clock && !s->restored.size)
        find_fill(s);
    if (pass_fill(s))
        return GO_ON;
    enum progress progress;
    /* With no times to refute it, some wrong size would explain any cut. */
    if ((!cause->may_be_cut || s->stream->class->stamp_mask > NARROWEST_JUDGED_MASK) &&
        misfits_explain(s, &progress))
        return progress;
    s->tally.unexplained += !cause->has_sound_header && !cause->may_be_cut;
    if (s->guessing.is_possible && guess_next_event(s, cause, &progress))
        return progress;
    uint64_t left = bytes_left(s);
    if (!s->restored.size) {
        /* The packet's size may be what is wrong, and it may then cover others. */
        s->packet.end_offset = walker_find_packet(&s->walker, s->segment->file,
                                                  s->offset + (s->packet.head.head_bits + 7) / 8,
                                                  s->packet.end_offset);
        buffer_free(&s->walker.window);
        left = MIN(left, s->packet.end_offset - MIN(next_byte(s), s->packet.end_offset));
    }
    s->tally.skipped_bytes += left;
    scanner_report_event(s, cause->topic, cause->line.code,
                         "%s; skipped the %s last %" PRIu64 " bytes", cause->line.message,
                         s->packet.head.is_unsized ? "file's" : "packet's", left);
    scanner_leave_packet(s);
    return GO_ON;
}

static PRINTF_LIKE(3, 4) enum progress
    meet(struct ctf_scanner *s, int code, const char *format, ...)
{
    struct cause cause = {.topic = format};
    va_list arguments;
    va_start(arguments, format);
    error_vset(&cause.line, code, format, arguments);
    va_end(arguments);
    return go_on_after(s, &cause);
}

enum progress faults_meet_unknown_id(struct ctf_scanner *s, const struct roles *header)
{
    uint64_t id = header->values[CTF_ROLE_EVENT_CLASS_ID], ticks = header->values[CTF_ROLE_CLOCK];
    struct cause cause = {.topic = "an unknown ID", .has_unknown_id = true, .unknown_id = id};
    cause.has_sound_header = !s->stream->stream.clock ||
                             is_soon_after(ticks - s->ticks, roles_stamp_mask(header)) ||
                             (packet_end_is_sound(&s->packet.head.marks) && ticks >= s->ticks &&
                              ticks <= s->packet.head.marks.end_ticks);
    error_set(&cause.line, SPUR_EINVALID,
              "an event has ID %" PRIu64 ", which the metadata does not declare", id);
    return go_on_after(s, &cause);
}

enum progress faults_meet_impassable(struct ctf_scanner *s, const struct event_class *class)
{
    return meet(s, SPUR_EINVALID,
                "an event %s does not fit its declaration, and its end cannot be found",
                class->name ? class->name : "with no name");
}

enum progress faults_meet_empty_event(struct ctf_scanner *s)
{
    return meet(s, SPUR_EINVALID, "an event has a size of 0 bits");
}

enum progress faults_meet_undecodable(struct ctf_scanner *s, const struct machine *machine,
                                      enum fault fault)
{
    if (fault != FAULT_OVERRUN) {
        char cause[160];
        int code = machine_explain(machine, fault, cause, sizeof cause);
        return meet(s, code, "cannot decode an event: %s", cause);
    }
    if (machine->end < s->packet.head.content_bits)
        return s->window_end - next_byte(s) < LIMIT_EVENT_BYTES
                   ? WINDOW_SHORT
                   : meet(s, SPUR_ELIMIT, "an event is past the limit of %d MiB",
                          LIMIT_EVENT_BYTES >> 20);
    if (s->restored.size ? !s->packet.is_cut
                         : s->offset + (machine->end + 7) / 8 < s->segment->file->size_bytes)
        return meet(s, SPUR_EINVALID, "an event runs past the end of its packet");
    if (!s->damage) {
        struct cause cut = {.topic = "a cut event", .may_be_cut = true};
        error_set(&cut.line, SPUR_EINVALID, "an event runs past the end of the file");
        return go_on_after(s, &cut);
    }
    scanner_leave_packet(s);
    return GO_ON;
}

/* The event and what follows it, to rule chance out. 0 if the packet ends too soon for that. */
static uint64_t blank_end(const struct ctf_scanner *s, uint64_t end_bits)
{
    uint64_t end = MAX(end_bits / 8, (s->position + 7) / 8 + SHORTEST_BLANK_BYTES);
    return 8 * end <= s->packet.head.content_bits ? end : 0;
}

/* Whether the bytes up to that end are only zeros or only ones. */
static bool is_blank(const struct ctf_scanner *s, uint64_t end)
{
    uint64_t first = (s->position + 7) / 8;
    const uint8_t *bytes = byte_at(s->shared->packet.origin, 8 * first);
    return end && (*bytes == 0 || *bytes == 0xFF) && memcmp(bytes, bytes + 1, end - first - 1) == 0;
}

/* What cannot be read, for whatever cause, is left for the scanner to meet. */
static bool rest_decodes(struct ctf_scanner *s)
{
    struct lookahead ahead = lookahead_open(s, s->position, FURTHEST_LOOK_BYTES);
    struct step step = {.end = s->position};
    enum stepping stepping;
    while ((stepping = lookahead_next(&ahead, &step)) == STEP_WHOLE)
        continue;
    lookahead_close(&ahead);
    return stepping < STEP_UNKNOWN_ID;
}

static void warn_of_step_back(struct ctf_scanner *s, uint64_t ticks)
{
    bool is_wrap = looks_like_unwidened_wrap(s->ticks, ticks);
    bool is_first = s->position == s->packet.head.head_bits && s->packet.head.marks.has_begin;
    if (is_wrap && s->stream->program->fixes_clocks)
        return;
    if (!is_first || is_wrap)
        scanner_report_event(s, "a step back", 0,
                             "time goes back by %" PRIu64 " ticks, so events may be out of order%s",
                             s->ticks - ticks, is_wrap ? UNWIDENED_WRAP_HINT : "");
    else if (s->checks_begin && s->request.is_thorough)
        scanner_report_event(s, "an early event", 0,
                             "an event is earlier than the start of its packet");
}

static bool is_false_event(struct ctf_scanner *s, uint64_t ticks, uint64_t mask, uint64_t end_bits,
                           enum progress *progress)
{
    bool is_odd = ticks < s->ticks || ticks > s->highest_ticks;
    uint64_t end = is_odd || mask > NARROWEST_JUDGED_MASK ? blank_end(s, end_bits) : 0;
    if (8 * end > s->shared->end)
        *progress = WINDOW_SHORT;
    else if (is_blank(s, end))
        *progress = meet(s, SPUR_EINVALID, "the bytes are blank where an event should be");
    else if (is_odd && !s->packet.head.is_unsized && !s->is_vouched_for &&
             !(s->is_vouched_for = rest_decodes(s)))
        *progress = meet(s, SPUR_EINVALID,
                         "an event's time is out of place, and what follows it does not decode");
    else
        return false;
    return true;
}

bool faults_judge_time(struct ctf_scanner *s, const struct event_class *class, uint64_t *ticks,
                       uint64_t mask, uint64_t end_bits, enum progress *progress)
{
    uint64_t gap = *ticks - s->ticks;
    /* A long pause within a packet's own times is no reason to doubt the declarations. */
    bool is_odd = *ticks < s->ticks || *ticks > s->highest_ticks ||
                  (looks_like_swap(gap, mask) && !packet_end_is_sound(&s->packet.head.marks));
    if (is_false_event(s, *ticks, mask, end_bits, progress) ||
        (is_odd && misfits_explain_time(s, progress)))
        return false;
    if (!s->stream->program->fixes_clocks || !looks_like_swap(gap, mask)) {
        enum stamp_verdict verdict = stamps_judge(s, class, ticks, mask, end_bits, progress);
        if (verdict != STAMP_STANDS)
            return verdict == STAMP_CORRECTED;
    }
    if (*ticks < s->scale.lowest_ticks || *ticks > s->scale.highest_ticks) {
        *progress =
            meet(s, SPUR_ELIMIT,
                 "an event's time, %" PRIu64 " ticks, does not fit 64 bits of nanoseconds", *ticks);
        return false;
    }
    bool is_late = *ticks > s->highest_ticks;
    if (*ticks < s->ticks) {
        warn_of_step_back(s, *ticks);
    } else if (looks_like_swap(gap, mask) && *ticks > mask &&
               *ticks - mask > s->scale.lowest_ticks &&
               (s->position > s->packet.head.head_bits || s->packet.head.marks.has_begin)) {
        if (s->stream->program->fixes_clocks) {
            *ticks -= mask + 1;
            return true;
        }
        scanner_report_event(s, "a swap", 0,
                             "time jumps by %" PRIu64
                             " ticks, nearly a whole wrap of its counter; it is likely that an "
                             "interrupt swapped two events, which --clock-fix corrects",
                             gap);
    } else if (is_late) {
        scanner_report_event(s, "a late event", 0, "an event is later than the end of its packet");
    }
    if (is_late)
        s->highest_ticks = s->scale.highest_ticks;
    return true;
}
