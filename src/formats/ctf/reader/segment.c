#include "formats/ctf/reader/segment.h"

#include "formats/ctf/reader/packet_times.h"

static bool follows_on(const struct segment *segment, const struct packet_head *head)
{
    const struct packet_marks *last = &segment->last, *next = &head->marks;
    return segment->stream == head->stream && segment->has_stream_id == head->has_stream_id &&
           segment->stream_id == head->stream_id && last->has_begin == next->has_begin &&
           packet_times_are_plain(last, next, head->stream->class->clock);
}

static bool leads_in(const struct segment *segment, const struct packet_head *head)
{
    const struct packet_marks *own = &segment->first;
    return segment->offset == 0 && segment->packet_count == 1 && own->sequence_bits &&
           own->sequence_number == 0 && head->marks.sequence_number > 1 &&
           segment->first_content_bits == head->head_bits &&
           own->begin_ticks + 1 == head->marks.begin_ticks;
}

bool segments_add_packet(segment_list *segments, const struct data_file *file, uint64_t offset,
                         const struct stretch *packet, uint64_t most_bytes)
{
    const struct packet_head *head = &packet->head;
    struct segment *segment = segments->count ? &segments->items[segments->count - 1] : NULL;
    bool is_next = segments->count && segment->file == file && segment->end_offset == offset &&
                   follows_on(segment, head);
    if (is_next)
        segment->is_lead_in = leads_in(segment, head);
    if (is_next && !segment->is_lead_in && offset - segment->offset < most_bytes) {
        struct packet_losses losses = packet_losses_between(&segment->last, &head->marks);
        segment->has_overlap |=
            head->marks.has_begin && head->marks.begin_ticks < segment->last.end_ticks;
        segment->lost_events += losses.events;
        segment->lost_packets += losses.packets;
        segment->uncounted_losses += losses.maybe_events + losses.maybe_packets;
    } else {
        struct segment fresh = {
            .file = file,
            .offset = offset,
            .stream = head->stream,
            .stream_id = head->stream_id,
            .has_stream_id = head->has_stream_id,
            .first_packet_bytes = packet->end_offset - offset,
            .first_content_bits = head->content_bits,
            .first = head->marks,
        };
        if (!VECTOR_PUSH(segments, fresh))
            return false;
        segment = &segments->items[segments->count - 1];
    }
    segment->end_offset = packet->end_offset;
    segment->packet_count++;
    segment->has_seal |= seal_is_used(head->seal);
    segment->has_unsound_end |= head->marks.has_end && !packet_end_is_sound(&head->marks);
    segment->highest_end_ticks = MAX(segment->highest_end_ticks, head->marks.end_ticks);
    segment->last_content_bits = head->content_bits;
    segment->last = head->marks;
    return true;
}

static void note_damage(struct survey *survey, const struct spur_error *finding)
{
    if (!survey->first_damage && !(survey->first_damage = strdup(finding->message)))
        survey->failed = true;
}

uint64_t survey_walk(struct survey *survey, struct walker *walker, const struct data_file *file,
                     uint64_t from, uint64_t to, uint64_t limit, uint64_t most_bytes)
{
    segment_list *segments = &survey->segments;
    size_t first = segments->count;
    uint64_t offset = from;
    bool follows_end = false;
    if (from == 0)
        walker->last_packet_bytes = 0;
    /* Damage needs a segment to be reported from, even if the first packet lies past `to`. */
    while (offset < (offset > from && segments->count == first ? limit : to) && !survey->failed) {
        struct stretch stretch;
        struct spur_error finding;
        walker_examine(walker, file, offset, limit, &stretch, &finding);
        /* A scanner does not look ahead, so only a segment's end can tell it of lost bytes. */
        uint64_t end = stretch.kind == STRETCH_PACKET
                           ? walker_find_end(walker, file, offset, stretch.end_offset)
                           : stretch.end_offset;
        bool ends_segment = end < stretch.end_offset;
        if (ends_segment)
            walker_examine(walker, file, offset, end, &stretch, &finding);
        if (stretch.kind == STRETCH_DAMAGE || stretch.kind == STRETCH_DAMAGED_PACKET) {
            survey->failed |= finding.code == SPUR_ENOMEM;
            note_damage(survey, &finding);
        }
        if (stretch.kind == STRETCH_DAMAGED_PACKET)
            packet_mend_counters(
                segments->count > first ? &segments->items[segments->count - 1].last : NULL,
                &stretch.head.marks, stretch.end_offset == file->size_bytes);
        if (stretch_has_packet(&stretch))
            survey->failed |= !segments_add_packet(segments, file, offset, &stretch,
                                                   follows_end ? 0 : most_bytes);
        else if (segments->count > first)
            segments->items[segments->count - 1].end_offset = stretch.end_offset;
        else if (stretch.end_offset == limit && file->extent && file->extent->may_grow)
            break;
        else if (stretch.end_offset == limit && stretch.kind == STRETCH_DAMAGE)
            notices_add_error(&survey->notices, &finding);
        else if (stretch.end_offset == limit)
            notices_warn(&survey->notices, "%s", finding.message);
        if (segments->count > first &&
            (stretch.kind == STRETCH_DAMAGE || stretch.kind == STRETCH_DAMAGED_PACKET))
            segments->items[segments->count - 1].has_damage = true;
        offset = stretch.end_offset;
        follows_end = ends_segment;
    }
    if (segments->count > first)
        segments->items[first].offset = from;
    return offset;
}

void survey_split(struct survey *survey, struct walker *walker, const struct segment *segment,
                  bool by_packet)
{
    size_t count = survey->segments.count;
    if (by_packet && segment->packet_count > 1)
        survey_walk(survey, walker, segment->file, segment->offset, segment->end_offset,
                    segment->end_offset, 0);
    if (survey->segments.count == count)
        survey->failed |= !VECTOR_PUSH(&survey->segments, *segment);
}

bool survey_hand_over(struct survey *survey, segment_list *segments)
{
    segment_list old = *segments;
    *segments = survey->segments;
    survey->segments = old;
    bool failed = survey->failed;
    survey_free(survey);
    return !failed;
}

void survey_join(struct survey *survey, struct survey *later)
{
    for (size_t i = 0; i < later->segments.count; i++)
        survey->failed |= !VECTOR_PUSH(&survey->segments, later->segments.items[i]);
    for (size_t i = 0; i < later->notices.list.count; i++)
        notices_add(&survey->notices, &later->notices.list.items[i]);
    if (!survey->first_damage) {
        survey->first_damage = later->first_damage;
        later->first_damage = NULL;
    }
    survey->failed |= later->failed || later->notices.failed;
    survey_free(later);
}

void survey_free(struct survey *survey)
{
    VECTOR_FREE(&survey->segments);
    notices_free(&survey->notices);
    free(survey->first_damage);
    *survey = (struct survey){0};
}
