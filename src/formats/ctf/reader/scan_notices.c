/* The notices that a scanner puts among its events. */
#include <inttypes.h>

#include "formats/ctf/reader/scanner.h"

static void add_notice(struct ctf_scanner *s, int64_t time_ns, struct notice notice)
{
    notice.stream = &s->stream->stream;
    if (notice.code != SPUR_ENOMEM && !overlaps_shard(s, s->segment, s->offset, s->offset + 1))
        return;
    if (notice.code == SPUR_ENOMEM || !batch_add_notice(s->batch, time_ns, &notice))
        s->failed = true;
}

void scanner_report(struct ctf_scanner *s, const char *topic, int code, const char *message)
{
    int kind = code ? SPUR_NOTICE_ERROR : SPUR_NOTICE_WARNING;
    add_notice(s, time_at(s, s->ticks),
               (struct notice){.shown = {kind, message, 0, SPUR_NO_TIME, SPUR_NO_TIME},
                               .code = code,
                               .topic = topic});
}

void scanner_report_damage(struct ctf_scanner *s)
{
    add_notice(
        s, time_at(s, s->ticks),
        (struct notice){.shown = {SPUR_NOTICE_ERROR, s->damage, 0, SPUR_NO_TIME, SPUR_NO_TIME},
                        .code = SPUR_EINVALID,
                        .spares_events = s->packet.has_all_content,
                        .topic = "a packet of the wrong size"});
}

void scanner_report_packet(struct ctf_scanner *s, const char *topic, const char *message)
{
    const struct packet_head *head = &s->packet.head;
    bool has_range = !head->fails_crc && head->marks.has_begin && packet_end_is_sound(&head->marks);
    struct spur_notice damage = {SPUR_NOTICE_ERROR, message, 0,
                                 has_range ? begin_time(s, &head->marks) : SPUR_NO_TIME,
                                 has_range ? end_time(s, &head->marks) : SPUR_NO_TIME};
    add_notice(s, time_at(s, s->ticks),
               (struct notice){.shown = damage, .code = SPUR_EINVALID, .topic = topic});
}

void scanner_report_event(struct ctf_scanner *s, const char *topic, int code, const char *format,
                          ...)
{
    struct spur_error line;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&line, code, format, arguments);
    va_end(arguments);
    if (s->restored.size)
        error_set(&line, code,
                  "%s: byte %" PRIu64 ": at byte %" PRIu64 " of the restored packet: %s",
                  s->segment->file->path, s->offset, s->position / 8, line.message);
    else
        error_set(&line, code, "%s: byte %" PRIu64 ": %s", s->segment->file->path,
                  s->offset + s->position / 8, line.message);
    scanner_report(s, topic, code, line.message);
}

static COLD void report_loss(struct ctf_scanner *s, enum spur_notice_kind kind, uint64_t count,
                             bool has_uncounted, int64_t begin_ns, int64_t end_ns)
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
    if (count)
        add_notice(s, place_ns, (struct notice){.shown = loss, .topic = what});
    loss.count = 0;
    if (has_uncounted)
        add_notice(s, place_ns, (struct notice){.shown = loss, .topic = what});
}

static void report_losses(struct ctf_scanner *s, const struct packet_marks *marks)
{
    struct packet_losses losses =
        packet_losses_between(s->has_previous ? &s->previous : NULL, marks);
    if (UNLIKELY(losses.events || losses.packets))
        stream_discount_stand_ins(s->stream, marks->sequence_number, &losses);
    if (UNLIKELY(losses.events || losses.maybe_events))
        report_loss(s, SPUR_NOTICE_LOST_EVENTS, losses.events, losses.maybe_events,
                    s->has_previous ? end_time(s, &s->previous) : begin_time(s, marks),
                    is_ctf_1_6(s) ? begin_time(s, marks) : end_time(s, marks));
    if (UNLIKELY(losses.packets || losses.maybe_packets))
        report_loss(s, SPUR_NOTICE_LOST_PACKETS, losses.packets, losses.maybe_packets,
                    end_time(s, &s->previous), begin_time(s, marks));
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
    if (marks->begin_ticks >= reached_ticks)
        return;
    bool is_wrap = looks_like_unwidened_wrap(reached_ticks, marks->begin_ticks);
    if (!is_wrap || !s->stream->program->fixes_clocks)
        scanner_report_event(s, "packets that go back in time", 0,
                             "time goes back by %" PRIu64
                             " ticks from the packet before, so events may be out of order%s",
                             reached_ticks - marks->begin_ticks,
                             is_wrap ? UNWIDENED_WRAP_HINT : "");
}

void scanner_report_marks(struct ctf_scanner *s, const struct packet_marks *marks)
{
    if (s->segment->is_bridge) {
        s->previous = s->segment->last;
        s->has_previous = true;
        return;
    }
    check_packet_order(s, marks);
    report_losses(s, marks);
}
