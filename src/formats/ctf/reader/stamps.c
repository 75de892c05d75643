/*
 * Timestamps that cannot be true.
 *
 * A narrow one holds only the clock's low bits, so a wrong one reads as a jump forward, the next as
 * the rest of a whole wrap, and every later event comes a wrap too late. An event is blamed if its
 * neighbours follow each other without it, and either the packet's end shows the wrap to be false,
 * or they are as close as events are thereabouts. If either of two events could be blamed, they
 * were swapped. A wide one is blamed if it is far from both.
 */
#include <inttypes.h>

#include "formats/ctf/reader/lookahead.h"

enum {
    NEAR_SIGHT_BYTES = 2 << 10,
    GAPS_A_SIDE = SUSPECT_EVENTS / 2,
    FEWEST_TIMES = 7,       /* to tell a usual gap by */
    USUAL_GAPS = 32,        /* which events may be apart and still count as close */
    CLOSE_SHARE = 32,       /* of a wrap, likewise */
    SPARSEST_SHARE = 128,   /* of a wrap; with wider usual gaps, a whole one may pass by chance */
    SLOWEST_PACE_SHARE = 8, /* of a wrap */
    UNEVEN_PACE = 4,        /* the widest gap, in usual ones */
    PACES_TO_SKIP = 3,
    NEAR_ZERO_SHARE = 1024, /* of a wrap */
    FAR_GAPS = 64,
    FAR_OUTSIDE_SHARE = 100, /* of a second, for a time outside its packet */
};

/* The narrow timestamps from a place on, up to a time that is stated in full. */
struct run {
    uint64_t last_ticks;
    uint64_t bound_ticks; /* UINT64_MAX if there is none */
    uint64_t end_bits;
    bool ends_at_event;
};

static bool has_true_end(const struct ctf_scanner *s)
{
    return packet_end_is_sound(&s->packet.head.marks) && !s->stream->faults.event_after_packet;
}

static struct run find_run(struct ctf_scanner *s, struct step step)
{
    struct lookahead ahead = lookahead_open(s, step.end, FURTHEST_LOOK_BYTES);
    struct run run = {.bound_ticks = packet_end_is_sound(&s->packet.head.marks)
                                         ? s->packet.head.marks.end_ticks
                                         : UINT64_MAX};
    do {
        run.last_ticks = step.ticks;
        run.end_bits = step.end;
    } while (lookahead_next(&ahead, &step) == STEP_WHOLE &&
             !(run.ends_at_event = step.mask == UINT64_MAX));
    if (run.ends_at_event)
        run.bound_ticks = step.ticks;
    lookahead_close(&ahead);
    return run;
}

/* A first timestamp that is so small bears out a packet's begin at 0. */
static bool starts_near_zero(struct ctf_scanner *s)
{
    struct lookahead ahead = lookahead_open(s, s->position, NEAR_SIGHT_BYTES);
    struct step step = {.end = s->position};
    bool is_near =
        lookahead_header(&ahead, &step) == STEP_WHOLE && step.ticks <= step.mask / NEAR_ZERO_SHARE;
    lookahead_close(&ahead);
    return is_near;
}

enum progress stamps_go_on_from(struct ctf_scanner *s, uint64_t lowest_ticks)
{
    uint64_t mask = s->stream->class->stamp_mask;
    s->ticks = lowest_ticks;
    if (mask == UINT64_MAX || (s->is_left_at_zero && !lowest_ticks && starts_near_zero(s)))
        return GO_ON;
    struct run run = find_run(s, (struct step){.end = s->position, .ticks = lowest_ticks});
    if (run.end_bits == s->position ||
        (run.last_ticks <= run.bound_ticks && run.bound_ticks - run.last_ticks <= mask))
        return GO_ON;
    uint64_t end_bits = run.ends_at_event ? run.end_bits : s->packet.head.content_bits;
    scanner_report_event(s, "unknown times", SPUR_EINVALID,
                         "left out %" PRIu64 " bytes of events whose timestamps count from a time "
                         "that is not known",
                         (end_bits - s->position) / 8);
    if (run.ends_at_event)
        return scanner_resume_at(s, end_bits);
    scanner_leave_packet(s);
    return GO_ON;
}

/* One way to explain a fault: an event is wrong, and those on either side of it are right. */
struct blame {
    bool is_possible;
    uint64_t ticks; /* of the event after it */
    uint64_t gap;   /* between those two */
    uint64_t miss;  /* by how much its own time is out of their range */
    bool is_outside_packet;
};

static struct blame blame_between(const struct ctf_scanner *s, uint64_t low, uint64_t own,
                                  uint64_t high, uint64_t mask)
{
    const struct packet_marks *marks = &s->packet.head.marks;
    uint64_t miss = own < low ? low - own : own - high;
    if (mask != UINT64_MAX)
        miss = MIN(miss, (low - own) & mask);
    return (struct blame){low <= high && (own < low || own > high), high, high - low, miss,
                          has_true_end(s) && (own < marks->begin_ticks || own > marks->end_ticks)};
}

/* The events around the one that is judged. */
struct scene {
    struct suspect times[2 * GAPS_A_SIDE + 1];
    size_t count;
    size_t own;
    bool has_previous; /* so the time before its own is an event's, and not the packet's begin */
    bool is_last;
    uint64_t next_mask;
};

static void look_around(struct ctf_scanner *s, struct step step, struct scene *scene)
{
    const struct batch *batch = s->batch;
    uint64_t before[GAPS_A_SIDE];
    size_t count = 0;
    uint32_t at = batch->count;
    for (; at > s->first_item && count < GAPS_A_SIDE; at--)
        if (batch->events[at - 1].class)
            before[count++] = batch->events[at - 1].ticks;
    *scene =
        (struct scene){.has_previous = at < batch->count && batch->events[batch->count - 1].class};
    if (count < GAPS_A_SIDE && (s->first_ticks || s->packet.head.marks.has_begin))
        before[count++] = s->first_ticks;
    while (count)
        scene->times[scene->count++].ticks = before[--count];
    scene->times[scene->own = scene->count++].ticks = step.ticks;
    struct lookahead ahead = lookahead_open(s, step.end, NEAR_SIGHT_BYTES);
    for (size_t i = 0; i < GAPS_A_SIDE; i++) {
        enum stepping stepping = lookahead_header(&ahead, &step);
        scene->is_last |= i == 0 && stepping == STEP_PACKET_END;
        /* Where packets state no times, the clock runs on from one to the next. */
        const struct packet_marks *marks = &s->packet.head.marks;
        if (scene->is_last && !marks->has_begin && !marks->has_end &&
            lookahead_next_packet(s, &step)) {
            scene->next_mask = step.mask;
            scene->times[scene->count++].ticks = step.ticks;
        }
        if (stepping != STEP_WHOLE)
            break;
        scene->next_mask = i ? scene->next_mask : step.mask;
        scene->times[scene->count++].ticks = step.ticks;
        if (lookahead_body(&ahead, &step) != STEP_WHOLE)
            break;
    }
    lookahead_close(&ahead);
}

static struct blame blame_own(const struct ctf_scanner *s, const struct scene *scene, uint64_t mask)
{
    uint64_t ticks = scene->times[scene->own].ticks;
    if (!scene->own)
        return (struct blame){0};
    if (scene->next_mask && (mask != UINT64_MAX || scene->next_mask == UINT64_MAX)) {
        struct clock_update next = {scene->times[scene->own + 1].ticks, scene->next_mask};
        return blame_between(s, s->ticks, ticks, clock_after(s->ticks, next), mask);
    }
    /* No event after it can say anything, since there is none or it counts from this one. */
    if (has_true_end(s) && (scene->is_last || scene->next_mask))
        return blame_between(s, s->ticks, ticks, s->packet.head.marks.end_ticks, mask);
    bool is_far = scene->is_last && is_ages_after(ticks, s->ticks, s->stream->stream.clock);
    return is_far && s->ticks ? blame_between(s, s->ticks, ticks, s->ticks, mask)
                              : (struct blame){0};
}

static struct blame blame_previous(const struct ctf_scanner *s, const struct scene *scene,
                                   uint64_t mask)
{
    uint64_t ticks = scene->times[scene->own].ticks;
    if (!scene->has_previous)
        return (struct blame){0};
    if (scene->own < 2)
        return is_ages_after(s->ticks, ticks, s->stream->stream.clock)
                   ? blame_between(s, ticks, s->ticks, ticks, mask)
                   : (struct blame){0};
    uint64_t low = scene->times[scene->own - 2].ticks;
    if (s->ticks - low > mask)
        return (struct blame){0};
    return blame_between(s, low, s->ticks, clock_after(low, (struct clock_update){ticks, mask}),
                         mask);
}

static bool is_far_out(const struct ctf_scanner *s, const struct blame *blame, uint64_t usual_gap)
{
    uint64_t second = s->stream->stream.clock->frequency_hz;
    return blame->miss / FAR_GAPS > (uint128_t)blame->gap + usual_gap &&
           blame->miss > (blame->is_outside_packet ? second / FAR_OUTSIDE_SHARE : second);
}

/* Events that are few may come at a steady pace, which both gaps of the blamed one break. */
static bool breaks_pace(const struct scene *scene, size_t blamed, const struct blame *blame,
                        uint64_t usual_gap, uint64_t mask)
{
    uint64_t widest = 0, shorter = UINT64_MAX;
    for (size_t i = 1; i < scene->count; i++) {
        uint64_t gap = scene->times[i].ticks - scene->times[i - 1].ticks;
        if (i == blamed || i == blamed + 1)
            shorter = MIN(shorter, gap);
        else
            widest = MAX(widest, gap);
    }
    return widest <= mask / SLOWEST_PACE_SHARE && widest / UNEVEN_PACE <= usual_gap && usual_gap &&
           blame->gap <= PACES_TO_SKIP * widest && shorter > usual_gap + usual_gap / 2;
}

static bool is_false_wrap(struct ctf_scanner *s, const struct blame *blame, struct step step,
                          uint64_t usual_gap, bool is_out_of_pace)
{
    uint64_t mask = step.mask;
    bool is_close = blame->gap <= mask / CLOSE_SHARE;
    bool stands_out =
        is_out_of_pace || (is_close && blame->gap && usual_gap <= mask / SPARSEST_SHARE &&
                           blame->gap <= USUAL_GAPS * usual_gap);
    if (!has_true_end(s))
        return stands_out;
    uint64_t end_ticks = s->packet.head.marks.end_ticks;
    if (blame->ticks > end_ticks || step.end < s->vouched_bits)
        return false;
    if (end_ticks - blame->ticks + blame->gap <= mask)
        return true;
    if (!is_close && !stands_out)
        return false;
    struct run run = find_run(s, step);
    if (run.last_ticks > run.bound_ticks)
        return true;
    if (run.bound_ticks - run.last_ticks > mask / CLOSE_SHARE)
        return stands_out;
    s->vouched_bits = run.end_bits;
    return false;
}

/* A packet that is said to begin after its first event makes that one a wrap too late. */
static bool has_late_begin(const struct ctf_scanner *s, struct step step)
{
    const struct packet_marks *marks = &s->packet.head.marks;
    return s->position == s->packet.head.head_bits && marks->has_begin && has_true_end(s) &&
           step.mask != UINT64_MAX && step.ticks > marks->end_ticks && step.ticks > step.mask &&
           step.ticks - step.mask > s->lowest_ticks &&
           looks_like_swap(step.ticks - s->ticks, step.mask);
}

static void report_false(struct ctf_scanner *s, const struct event_class *class)
{
    scanner_report_event(s, "a false time", SPUR_EINVALID,
                         "left out an event %s, whose timestamp does not fit those around it",
                         class && class->name ? class->name : "with no name");
}

static enum progress leave_out_own(struct ctf_scanner *s, const struct event_class *class,
                                   struct step step, const struct scene *scene)
{
    report_false(s, class);
    enum progress progress = scanner_resume_at(s, step.end);
    bool gave_high_bits =
        step.mask == UINT64_MAX && scene->next_mask && scene->next_mask != UINT64_MAX;
    return gave_high_bits ? stamps_go_on_from(s, s->ticks) : progress;
}

static enum progress take_back_previous(struct ctf_scanner *s, const struct blame *blame)
{
    const struct event *wrong = &s->batch->events[--s->batch->count];
    uint64_t position = s->position;
    s->position = wrong->position;
    s->ticks = blame->ticks - blame->gap;
    report_false(s, wrong->class);
    return scanner_resume_at(s, position);
}

enum stamp_verdict stamps_judge(struct ctf_scanner *s, const struct event_class *class,
                                uint64_t *ticks, uint64_t mask, uint64_t end_bits,
                                enum progress *progress)
{
    if (s->stream->is_literal || mask <= NARROWEST_JUDGED_MASK ||
        (mask != UINT64_MAX && mask != s->stream->class->stamp_mask) ||
        s->stream->program->schema->crcs_at)
        return STAMP_STANDS;
    struct step step = {.end = end_bits, .ticks = *ticks, .mask = mask};
    struct scene scene;
    look_around(s, step, &scene);
    struct blame own = blame_own(s, &scene, mask), previous = blame_previous(s, &scene, mask);
    uint64_t usual_gap = (own.is_possible || previous.is_possible) && scene.count >= FEWEST_TIMES
                             ? resync_usual_gap(scene.times, scene.count)
                             : 0;
    if (own.is_possible && previous.is_possible && usual_gap > mask / SPARSEST_SHARE) {
        bool breaks_own = breaks_pace(&scene, scene.own, &own, usual_gap, mask);
        bool breaks_previous = breaks_pace(&scene, scene.own - 1, &previous, usual_gap, mask);
        own.is_possible = breaks_own || !breaks_previous;
        previous.is_possible = breaks_previous || !breaks_own;
    }
    bool is_own = own.is_possible && (!previous.is_possible || own.gap <= previous.gap);
    const struct blame *blame = is_own ? &own : &previous;
    bool has_next_stamp = !is_own || scene.next_mask;
    bool is_out_of_pace = breaks_pace(&scene, scene.own - !is_own, blame, usual_gap, mask);
    if (!blame->is_possible || !(mask != UINT64_MAX && has_next_stamp
                                     ? is_false_wrap(s, blame, step, usual_gap, is_out_of_pace)
                                     : is_far_out(s, blame, usual_gap))) {
        if (!has_late_begin(s, step))
            return STAMP_STANDS;
        *ticks -= mask + 1;
        scanner_report_event(s, "an early event", 0,
                             "an event is earlier than the start of its packet");
        return STAMP_CORRECTED;
    }
    /* If it is only a little late, it may be the first of a swap, which the next one will show. */
    if (mask != UINT64_MAX && is_own && *ticks - s->ticks <= mask / 2 &&
        blame->miss / USUAL_GAPS <= usual_gap && scene.next_mask)
        return STAMP_STANDS;
    if (mask != UINT64_MAX && own.is_possible && previous.is_possible && *ticks > mask) {
        *ticks -= mask + 1;
        s->swapped_byte = s->swapped_byte ? s->swapped_byte : next_byte(s);
        return STAMP_CORRECTED;
    }
    if (misfits_explain(s, progress))
        return STAMP_LEFT_OUT;
    *progress = is_own ? leave_out_own(s, class, step, &scene) : take_back_previous(s, blame);
    return STAMP_LEFT_OUT;
}

void stamps_settle_swaps(struct ctf_scanner *s)
{
    uint64_t byte = s->swapped_byte;
    s->swapped_byte = 0;
    if (s->in_packet && byte >= next_byte(s))
        return;
    clock_restore_order(s->batch->events, s->batch->count);
    struct spur_error line;
    error_set(&line, 0,
              "%s: byte %" PRIu64
              ": an event is a little earlier than the one before it, as when an "
              "interrupt swapped them; they were put in order",
              s->segment->file->path, byte);
    struct notice notice = notice_of_line(&line, "a swap");
    notice.stream = &s->stream->stream;
    s->failed |= !batch_add_notice(s->batch, time_at(s, s->ticks), &notice);
}
