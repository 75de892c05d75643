#include "formats/ctf/reader/probes.h"

enum {
    PACKETS_AT_AN_EDGE = 8, /* which are walked, and tell the usual size */
    PACKETS_A_SEGMENT = 2048,
    PACKETS_LEFT_TO_WALK = 4,
};

static bool is_in_order(const struct packet_marks *earlier, const struct packet_marks *later)
{
    return later->has_begin && packet_end_is_sound(later) &&
           earlier->begin_ticks <= later->begin_ticks && earlier->end_ticks <= later->end_ticks &&
           (!later->sequence_bits || earlier->sequence_number <= later->sequence_number);
}

static bool examine(struct walker *walker, const struct segment *like, uint64_t offset,
                    struct stretch *packet)
{
    struct spur_error finding;
    if (offset >= like->file->size_bytes)
        return false;
    walker_examine(walker, like->file, offset, like->file->size_bytes, packet, &finding);
    return packet->kind == STRETCH_PACKET && packet->head.stream == like->stream &&
           packet->head.stream_id == like->stream_id && !seal_is_used(packet->head.seal);
}

/* That a second packet follows shows that the first is no likeness inside some event. */
static bool probe(struct walker *walker, const struct segment *like, uint64_t near,
                  struct probe_point *point)
{
    uint64_t size_bytes = like->file->size_bytes;
    uint64_t offset = near - near % like->first_packet_bytes;
    if (walker_has_magic(walker))
        offset = walker_find_packet(walker, like->file, offset, size_bytes);
    struct stretch first, second;
    if (!examine(walker, like, offset, &first) || !examine(walker, like, first.end_offset, &second))
        return false;
    *point = (struct probe_point){first.head.marks, second.head.marks, first.end_offset};
    return is_in_order(&point->before, &point->after);
}

static bool stretch_to(segment_list *segments, const struct probe_point *point)
{
    struct segment *last = &segments->items[segments->count - 1];
    if (point->offset <= last->end_offset || !is_in_order(&last->last, &point->before))
        return false;
    last->end_offset = point->offset;
    last->last = point->before;
    last->highest_end_ticks = point->before.end_ticks;
    last->is_coarse = true;
    return true;
}

static bool walk_on(struct survey *survey, struct walker *walker, const struct data_file *file,
                    uint64_t from, uint64_t to)
{
    size_t first = survey->segments.count;
    struct survey more = {0};
    survey_walk(&more, walker, file, from, to, file->size_bytes, UINT64_MAX);
    bool is_plain = more.segments.count == 1 && !more.first_damage && !more.notices.list.count &&
                    !more.segments.items->has_unsound_end && !more.segments.items->has_seal &&
                    more.segments.items->first.has_begin;
    survey_join(survey, &more);
    return is_plain && !survey->failed && survey->segments.count == first + 1;
}

static bool add_probed(struct survey *survey, struct walker *walker, const struct data_file *file)
{
    segment_list *segments = &survey->segments;
    if (!walk_on(survey, walker, file, 0, 1) ||
        file->size_bytes / segments->items->first_packet_bytes < PACKETS_AT_AN_EDGE)
        return false;
    uint64_t usual_bytes = segments->items->first_packet_bytes;
    struct stretch next;
    for (uint64_t i = 1, offset = usual_bytes; i < PACKETS_AT_AN_EDGE;
         i++, offset = next.end_offset) {
        if (!examine(walker, segments->items, offset, &next) ||
            !is_in_order(&segments->items->first, &next.head.marks))
            return false;
        usual_bytes = MAX(usual_bytes, next.end_offset - offset);
    }
    if (file->size_bytes / usual_bytes < PACKETS_A_SEGMENT / 8)
        return false;
    uint64_t tail = file->size_bytes - PACKETS_AT_AN_EDGE * usual_bytes;
    for (uint64_t near = 0; near < tail;) {
        near = MIN(near + PACKETS_A_SEGMENT * usual_bytes, tail);
        near = tail - near < PACKETS_AT_AN_EDGE * usual_bytes ? tail : near;
        struct probe_point point;
        if (!probe(walker, segments->items, near, &point) || !stretch_to(segments, &point) ||
            !walk_on(survey, walker, file, point.offset,
                     near == tail ? file->size_bytes : point.offset + 1))
            return false;
    }
    return true;
}

bool survey_from_probes(struct survey *survey, struct walker *walker, const struct data_file *file)
{
    walker->leaps = true;
    bool is_probed = add_probed(survey, walker, file);
    walker->leaps = false;
    if (!is_probed)
        survey_free(survey);
    return is_probed;
}

static bool bisect(struct walker *walker, const struct segment *segment, const struct clock *clock,
                   int64_t time_ns, struct probe_point *found)
{
    struct probe_point low = {.after = segment->first, .offset = segment->offset}, middle;
    if (clock_to_ns_clamped(clock, low.after.begin_ticks) >= time_ns)
        return false;
    struct packet_marks high = segment->last;
    for (uint64_t end = segment->end_offset;
         end > low.offset + PACKETS_LEFT_TO_WALK * segment->first_packet_bytes;) {
        uint64_t near = low.offset + (end - low.offset) / 2;
        if (!probe(walker, segment, near, &middle) || middle.offset <= low.offset)
            break;
        bool is_inside = middle.offset < segment->end_offset;
        if (is_inside && (!is_in_order(&low.after, &middle.before) ||
                          (middle.offset < end && !is_in_order(&middle.before, &high))))
            return false;
        if (is_inside && clock_to_ns_clamped(clock, middle.after.begin_ticks) < time_ns) {
            low = middle;
        } else {
            end = near;
            high = is_inside ? middle.after : high;
        }
    }
    *found = low;
    return low.offset > segment->offset;
}

bool probes_bisect(struct walker *walker, const struct segment *segment, const struct clock *clock,
                   int64_t time_ns, struct probe_point *found)
{
    walker->leaps = true;
    bool is_found = bisect(walker, segment, clock, time_ns, found);
    walker->leaps = false;
    return is_found;
}
