#include "formats/ctf/reader/packet_times.h"

#include "base/bits.h"
#include "formats/ctf/reader/clock_faults.h"

enum {
    /* Tracers let packets overlap a little. It takes more to move a timestamp of 27 bits. */
    TOLERATED_OVERLAP_TICKS = 1 << 26,
    LONGEST_FIRST_PACKET = 32, /* in lengths of the second, if it is to begin at 0 */
    FURTHEST_NEIGHBOUR = 512,  /* in segments, where streams share a file */
};

/* Any of the three may be NULL. */
struct neighbours {
    const struct packet_marks *before;
    const struct packet_marks *after;
    const struct packet_marks *after_that;
    bool expects_wraps; /* by the user's word */
};

static bool overlaps_much(const struct packet_marks *earlier, const struct packet_marks *later)
{
    return earlier->end_ticks > later->begin_ticks &&
           earlier->end_ticks - later->begin_ticks > TOLERATED_OVERLAP_TICKS;
}

static bool ends_before_it_begins(const struct packet_marks *marks)
{
    return marks->end_ticks && marks->end_ticks < marks->begin_ticks;
}

static bool is_odd(const struct packet_marks *marks, const struct clock *clock)
{
    return ends_before_it_begins(marks) ||
           is_ages_after(marks->end_ticks, marks->begin_ticks, clock);
}

static bool was_left_at_zero(const struct packet_marks *first, const struct packet_marks *second)
{
    return !first->begin_ticks && second->begin_ticks &&
           ((first->has_end && !first->end_ticks) ||
            (second->end_ticks > second->begin_ticks &&
             second->begin_ticks / LONGEST_FIRST_PACKET > second->end_ticks - second->begin_ticks));
}

bool packet_times_are_plain(const struct packet_marks *earlier, const struct packet_marks *later,
                            const struct clock *clock)
{
    return !later->has_begin ||
           (earlier->begin_ticks <= later->begin_ticks && !overlaps_much(earlier, later) &&
            !is_odd(earlier, clock) && !is_odd(later, clock) &&
            !is_ages_after(later->begin_ticks, earlier->begin_ticks, clock) &&
            !was_left_at_zero(earlier, later));
}

static bool counts_on(const struct packet_marks *earlier, const struct packet_marks *later)
{
    uint64_t mask = later->sequence_bits ? bit_mask(later->sequence_bits) : 0;
    return ((later->sequence_number - earlier->sequence_number - 1) & mask) < mask / 4;
}

static bool first_has_false_begin(const struct packet_marks *own, struct neighbours around,
                                  const struct clock *clock)
{
    uint64_t begin = own->begin_ticks, end = own->end_ticks;
    if (!around.after)
        return end && is_ages_after(begin, end, clock) && !is_ages_after(end, 0, clock);
    uint64_t next = around.after->begin_ticks;
    if (begin > next && around.after_that && begin <= around.after_that->begin_ticks)
        return ends_before_it_begins(own);
    if (begin > next)
        return next &&
               (is_ages_after(begin, next, clock) || (ends_before_it_begins(own) && end <= next));
    return was_left_at_zero(own, around.after) ||
           (is_ages_after(next, begin, clock) && is_odd(own, clock));
}

static bool has_false_begin(const struct packet_marks *own, struct neighbours around,
                            const struct clock *clock)
{
    const struct packet_marks *before = around.before, *after = around.after;
    uint64_t begin = own->begin_ticks, end = own->end_ticks;
    if (end && begin >> 32 == 0 && looks_like_unwidened_wrap(begin, end) &&
        (around.expects_wraps || !before || end < packet_reached_ticks(before)))
        return false;
    if (!before)
        return first_has_false_begin(own, around, clock);
    if (!begin)
        return before->begin_ticks && (!end || end >= before->begin_ticks);
    if (after && after->begin_ticks < before->begin_ticks)
        return false;
    bool has_end_in_place = end >= MAX(before->begin_ticks, before->end_ticks) &&
                            (!after || before->end_ticks <= after->begin_ticks);
    if (has_end_in_place &&
        (begin > end || begin < before->begin_ticks || overlaps_much(before, own)))
        return true;
    if (is_ages_after(begin, before->begin_ticks, clock) ||
        is_ages_after(before->begin_ticks, begin, clock))
        return !after || begin > after->begin_ticks || begin < before->begin_ticks;
    /* Both times are out of place. With no sequence number, it may be the packet that is. */
    return after && (is_odd(own, clock) || (counts_on(before, own) && counts_on(own, after))) &&
           (begin < before->begin_ticks || begin > MAX(after->begin_ticks, after->end_ticks));
}

static bool is_astray(const struct packet_marks *marks, const struct packet_marks *before,
                      const struct clock *clock)
{
    return before && before->begin_ticks &&
           (!marks->begin_ticks || is_ages_after(marks->begin_ticks, before->begin_ticks, clock));
}

static void mend(struct packet_marks *own, struct neighbours around, const struct clock *clock)
{
    if (around.after && is_astray(around.after, around.before, clock) &&
        (!around.after->begin_ticks ||
         (around.after_that && !is_astray(around.after_that, around.before, clock))))
        around = (struct neighbours){around.before, around.after_that, NULL, around.expects_wraps};
    if (around.after && !around.after->begin_ticks)
        around.after = NULL;
    const struct packet_marks *before = around.before, *after = around.after;
    uint64_t stated_begin = own->begin_ticks, end = own->end_ticks;
    uint64_t next = after ? after->begin_ticks : UINT64_MAX;
    if ((own->has_false_begin = has_false_begin(own, around, clock))) {
        uint64_t reached = before ? packet_reached_ticks(before) : end ? end : next;
        own->begin_ticks = before && reached > next ? before->begin_ticks : MIN(reached, next);
    }
    bool has_next = after && next >= own->begin_ticks;
    if (own->has_false_begin)
        own->has_false_end =
            end < own->begin_ticks || (end < stated_begin && stated_begin <= next && after);
    own->has_false_end |=
        (is_ages_after(end, own->begin_ticks, clock) && (!has_next || end > next)) ||
        (has_next && overlaps_much(own, after) && packet_end_is_sound(after) &&
         end > after->end_ticks && (own->has_false_begin || counts_on(own, after)));
    own->has_false_end &= own->has_end;
    if (own->has_false_end)
        own->end_ticks = has_next ? next : 0;
}

static struct segment *find_neighbour(const segment_list *segments, const struct segment *own,
                                      ptrdiff_t step)
{
    size_t at = own ? (size_t)(own - segments->items) : 0;
    for (int i = 0; own && i < FURTHEST_NEIGHBOUR && (at += (size_t)step) < segments->count; i++) {
        struct segment *other = &segments->items[at];
        if (other->file != own->file)
            break;
        if (other->stream == own->stream && other->stream_id == own->stream_id)
            return other;
    }
    return NULL;
}

/* The survey ends a segment wherever times are not plain, so only its edges can be in doubt. */
static bool is_in_doubt(const segment_list *segments, const struct segment *own)
{
    const struct clock *clock = own->stream->class->clock;
    if (!own->first.has_begin)
        return false;
    const struct segment *before = find_neighbour(segments, own, -1);
    const struct segment *after = find_neighbour(segments, own, 1);
    return is_odd(&own->first, clock) ||
           (before && !packet_times_are_plain(&before->last, &own->first, clock)) ||
           (after && !packet_times_are_plain(&own->last, &after->first, clock));
}

static bool split_doubtful(segment_list *segments, const struct program *program)
{
    struct survey split = {0};
    struct walker walker = {.program = program};
    for (size_t i = 0; i < segments->count && !split.failed; i++) {
        const struct segment *segment = &segments->items[i];
        size_t first = split.segments.count;
        survey_split(&split, &walker, segment, is_in_doubt(segments, segment));
        for (; first < split.segments.count; first++)
            split.segments.items[first].is_indexed = segment->is_indexed;
    }
    walker_close(&walker);
    return survey_hand_over(&split, segments);
}

/* Where no packet of a file has been given a begin, the clock runs on from one to the next. */
static void drop_unwritten_begins(segment_list *segments)
{
    struct segment *items = segments->items;
    for (size_t first = 0, end = 0; first < segments->count; first = end) {
        bool are_all_zero = true;
        for (; end < segments->count && items[end].file == items[first].file; end++)
            are_all_zero &= items[end].first.has_begin && !items[end].last.begin_ticks;
        if (!are_all_zero || (end == first + 1 && items[first].packet_count == 1))
            continue;
        for (size_t i = first; i < end; i++) {
            items[i].first.has_begin = items[i].last.has_begin = false;
            items[i].first.has_false_begin = true;
        }
    }
}

static bool has_checked_heads(const struct program *program)
{
    return program->schema->crcs_at && !program->keeps_damaged;
}

bool packet_times_mend_segments(segment_list *segments, const struct program *program)
{
    if (has_checked_heads(program))
        return true;
    drop_unwritten_begins(segments);
    bool has_doubt = false;
    for (size_t i = 0; i < segments->count && !has_doubt; i++)
        has_doubt = is_in_doubt(segments, &segments->items[i]);
    if (has_doubt && !split_doubtful(segments, program))
        return false;
    for (size_t i = 0; has_doubt && i < segments->count; i++) {
        struct segment *own = &segments->items[i];
        if (own->packet_count > 1 || !is_in_doubt(segments, own))
            continue;
        const struct segment *before = find_neighbour(segments, own, -1);
        const struct segment *after = find_neighbour(segments, own, 1);
        const struct segment *third = find_neighbour(segments, after, 1);
        mend(&own->first,
             (struct neighbours){before ? &before->last : NULL, after ? &after->first : NULL,
                                 third ? &third->first : NULL, program->fixes_clocks},
             own->stream->class->clock);
        own->last = own->first;
        own->highest_end_ticks = own->first.end_ticks;
        own->has_unsound_end = own->first.has_end && !packet_end_is_sound(&own->first);
    }
    return true;
}

void packet_times_mend_unseen(struct walker *walker, const struct segment *segment,
                              const struct packet_marks *before, struct stretch *packet)
{
    struct packet_marks *own = &packet->head.marks;
    const struct clock *clock = segment->stream->class->clock;
    if (!own->has_begin || has_checked_heads(walker->program) ||
        packet->end_offset >= segment->end_offset ||
        (packet_times_are_plain(before, own, clock) &&
         MAX(own->begin_ticks, own->end_ticks) <= segment->highest_end_ticks))
        return;
    struct stretch next;
    struct spur_error finding;
    walker_examine(walker, segment->file, packet->end_offset, segment->end_offset, &next, &finding);
    buffer_free(&walker->window);
    mend(own,
         (struct neighbours){before, stretch_has_packet(&next) ? &next.head.marks : &segment->last,
                             &segment->last, walker->program->fixes_clocks},
         clock);
}
