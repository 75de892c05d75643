#include "formats/ctf/reader/order.h"

int segments_compare_place(const void *a, const void *b)
{
    const struct segment *left = a, *right = b;
    return left->file != right->file ? COMPARE(left->file, right->file)
                                     : COMPARE(left->offset, right->offset);
}

static int compare_time(const void *a, const void *b)
{
    const struct packet_marks *left = &((const struct segment *)a)->first;
    const struct packet_marks *right = &((const struct segment *)b)->first;
    int order = COMPARE(left->begin_ticks, right->begin_ticks);
    order = order ? order : COMPARE(left->sequence_number, right->sequence_number);
    if (!order && !left->sequence_bits)
        order = COMPARE(left->end_ticks, right->end_ticks);
    return order ? order : segments_compare_place(a, b);
}

/*
 * Within one file, time goes back either because it is a dump of a circular buffer or because the
 * clock is faulty. Only in the first case does sorting give packets that follow on from each other.
 */
static bool follow_on_when_sorted(const segment_list *segments)
{
    for (size_t i = 0; i < segments->count; i++) {
        const struct segment *segment = &segments->items[i];
        const struct packet_marks *before = i ? &segment[-1].last : NULL;
        if (segment->first.sequence_bits) {
            if (before && before->sequence_number >= segment->first.sequence_number)
                return false;
        } else if (segment->has_unsound_end || !segment->first.has_end ||
                   (before && before->end_ticks > segment->first.begin_ticks)) {
            return false;
        }
    }
    return true;
}

static bool same_packet(const struct packet_marks *a, const struct packet_marks *b)
{
    return a->begin_ticks == b->begin_ticks &&
           (a->sequence_bits ? a->sequence_number == b->sequence_number
                             : a->end_ticks == b->end_ticks);
}

static uint64_t size_of(const struct segment *segment)
{
    return segment->end_offset - segment->offset;
}

static bool is_copy(const struct segment *a, const struct segment *b)
{
    if (a->file == b->file || a->packet_count != b->packet_count ||
        !same_packet(&a->first, &b->first) || !same_packet(&a->last, &b->last))
        return false;
    /* Of two copies of one packet, one may have been taken before it was full. */
    if (a->packet_count == 1 && a->first.sequence_bits)
        return true;
    return size_of(a) == size_of(b) && a->last.end_ticks == b->last.end_ticks &&
           a->first_content_bits == b->first_content_bits &&
           a->last_content_bits == b->last_content_bits;
}

static void sort_and_drop_copies(segment_list *segments)
{
    VECTOR_SORT(segments, compare_time);
    size_t kept = 0;
    for (size_t i = 0; i < segments->count; i++) {
        const struct segment *segment = &segments->items[i];
        if (kept == 0 || !is_copy(&segments->items[kept - 1], segment))
            segments->items[kept++] = *segment;
        else if (segment->first_content_bits > segments->items[kept - 1].first_content_bits)
            segments->items[kept - 1] = *segment;
    }
    segments->count = kept;
}

/* Cuts segments that overlap in time into single packets, which can be compared one by one. */
static bool split_overlapping(segment_list *segments, const struct program *program)
{
    struct survey split = {0};
    struct walker walker = {.program = program};
    uint64_t reached_ticks = 0;
    for (size_t i = 0; i < segments->count && !split.failed; i++) {
        const struct segment *segment = &segments->items[i];
        bool overlaps =
            (i > 0 && segment->first.begin_ticks <= reached_ticks) ||
            (i + 1 < segments->count && segment[1].first.begin_ticks <= segment->last.begin_ticks);
        reached_ticks = MAX(reached_ticks, segment->last.begin_ticks);
        survey_split(&split, &walker, segment, overlaps);
    }
    walker_close(&walker);
    return survey_hand_over(&split, segments);
}

/*
 * What a restarted collector lacks is not lost if the one before it has it. A lead-in takes the
 * number 0, so the packets after it in its file have numbers that are one too high.
 */
static void bridge_lead_ins(segment_list *segments)
{
    const struct data_file *shifted = NULL;
    for (size_t i = 0; i < segments->count; i++) {
        struct segment *segment = &segments->items[i];
        if (!segment->is_lead_in)
            continue;
        if (i > 0) {
            segment->is_bridge = true;
            segment->last = segment[-1].last;
            segment->last.sequence_number += segment[-1].file != shifted;
        }
        shifted = segment->file;
    }
}

bool segments_put_in_order(segment_list *segments, const struct program *program)
{
    bool in_order = true, one_file = true;
    for (size_t i = 0; i < segments->count; i++) {
        const struct segment *segment = &segments->items[i];
        if (!segment->first.has_begin)
            return true;
        in_order &= i == 0 || segment[-1].last.begin_ticks <= segment->first.begin_ticks;
        one_file &= segment->file == segments->items[0].file;
    }
    if (one_file && !in_order) {
        VECTOR_SORT(segments, compare_time);
        if (!follow_on_when_sorted(segments))
            VECTOR_SORT(segments, segments_compare_place);
    }
    if (one_file)
        return true;
    sort_and_drop_copies(segments);
    if (!split_overlapping(segments, program))
        return false;
    sort_and_drop_copies(segments);
    bridge_lead_ins(segments);
    return true;
}
