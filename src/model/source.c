#include "model/source.h"

/* Damage is always reported, since nobody can tell when the events that it hides took place. */
bool notice_cut_to(struct notice *notice, struct time_range range)
{
    struct spur_notice *loss = &notice->shown;
    if (!notice_is_loss(notice) || loss->begin_ns == SPUR_NO_TIME)
        return true;
    struct time_range kept =
        ranges_intersect(range, (struct time_range){loss->begin_ns, loss->end_ns});
    /* Of a loss that is cut, nobody can tell how much fell inside. */
    if (kept.begin_ns != loss->begin_ns || kept.end_ns != loss->end_ns)
        loss->count = 0;
    loss->begin_ns = kept.begin_ns;
    loss->end_ns = kept.end_ns;
    return kept.begin_ns <= kept.end_ns;
}

struct time_range stream_part_times(const struct stream *stream, size_t part)
{
    return stream->part_count > 1 && stream->place_part && stream->clock
               ? stream->place_part(stream, part).times
               : (struct time_range){SPUR_NO_TIME, SPUR_NO_TIME};
}

/* Some tracers put an event outside its packet's times, so the neighbours' begins are the bounds.
 */
bool stream_part_may_meet(const struct stream *stream, size_t part, struct time_range range)
{
    struct time_range own = stream_part_times(stream, part);
    if (own.begin_ns == SPUR_NO_TIME)
        return true;
    if (part && MIN(stream_part_times(stream, part - 1).begin_ns, own.begin_ns) > range.end_ns)
        return false;
    int64_t next_ns =
        part + 1 < stream->part_count ? stream_part_times(stream, part + 1).begin_ns : SPUR_NO_TIME;
    return next_ns < own.begin_ns || MAX(next_ns, own.end_ns) >= range.begin_ns;
}

const struct stream *trace_latest_to_start(const struct trace *trace)
{
    const struct stream *latest = NULL;
    for (size_t i = 0; i < trace->stream_count; i++) {
        const struct stream *stream = trace->streams[i];
        if (stream->lacks_start && (!latest || stream->range.begin_ns > latest->range.begin_ns))
            latest = stream;
    }
    return latest;
}
