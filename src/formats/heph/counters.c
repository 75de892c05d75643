#include "formats/heph/counters.h"

struct counted_stream {
    struct stream_count next;
    bool has_events;
    uint64_t lost; /* for the next gap to show */
};

/* An ID that events bring along holds for their whole trace, and a kernel's for all that it ran. */
static struct counted_stream *find_stream(struct counters *counters, const struct stream *source,
                                          struct stream_owner owner)
{
    const struct trace *trace = !owner.id_end                             ? NULL
                                : source->trace->kernel && !owner.process ? source->trace->kernel
                                                                          : source->trace;
    const uint64_t key[] = {trace ? (uintptr_t)trace : (uintptr_t)source, owner.id_end,
                            (uint64_t)owner.process, (uint64_t)owner.instance};
    void **slot = table_slot(&counters->streams, key, sizeof key);
    if (slot && !*slot)
        *slot = ARENA_NEW(&counters->streams.keys, struct counted_stream);
    return slot ? *slot : NULL;
}

/* Readers would nest the spans of two streams that share an ID. */
static bool take_id(struct counters *counters, uint64_t stream_id_end, uint32_t *id)
{
    *id = stream_id_end ? (uint32_t)(stream_id_end - 1) : counters->spare_id++;
    while (table_get(&counters->taken_ids, id, sizeof *id)) {
        counters->changed_ids |= stream_id_end != 0;
        *id = counters->spare_id++;
    }
    return table_put(&counters->taken_ids, id, sizeof *id, counters);
}

static void show_losses(struct counters *counters, struct counted_stream *loser, uint32_t *gap)
{
    /* A longer step would read as a restart. */
    uint32_t shown = (uint32_t)MIN(loser->lost, (uint64_t)INT32_MAX - 1 - *gap);
    loser->lost -= shown;
    counters->unshown_losses -= shown;
    counters->has_gaps |= shown != 0;
    *gap += shown;
}

bool counters_count_event(struct counters *counters, const struct stream *source,
                          struct stream_owner owner, struct stream_count *count)
{
    struct counted_stream *stream = find_stream(counters, source, owner);
    if (!stream || (!stream->has_events && !take_id(counters, owner.id_end, &stream->next.id)))
        return false;
    /* Only a gap after an earlier event of the stream shows a loss. */
    if (counters->unshown_losses && stream->has_events) {
        struct counted_stream *whole_source =
            find_stream(counters, source, (struct stream_owner){0});
        uint32_t gap = 0;
        if (!whole_source)
            return false;
        show_losses(counters, stream, &gap);
        show_losses(counters, whole_source, &gap);
        stream->next.counter += gap;
    }
    stream->has_events = true;
    *count = stream->next;
    stream->next.counter++;
    return true;
}

bool counters_add_loss(struct counters *counters, const struct notice *loss)
{
    struct counted_stream *stream =
        find_stream(counters, loss->stream, (struct stream_owner){.id_end = loss->stream_id_end});
    bool is_countable = loss->shown.kind == SPUR_NOTICE_LOST_EVENTS && loss->shown.count;
    if (stream && is_countable)
        stream->lost += loss->shown.count;
    counters->unshown_losses += is_countable ? loss->shown.count : 1;
    return stream != NULL;
}

void counters_free(struct counters *counters)
{
    table_free(&counters->streams);
    table_free(&counters->taken_ids);
}
