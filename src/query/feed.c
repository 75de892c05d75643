#include "query/feed.h"

#include "query/spans/folding.h"

enum {
    EVENTS_A_DEAL = 4096
};

static bool folds(const struct selection *selection, const struct stream *stream)
{
    return selection->folding && folding_touches(selection->folding, stream);
}

static bool deals_events(const struct selection *selection, const struct stream *stream)
{
    return selection->shard.count > 1 && (!stream->deals_packets || folds(selection, stream));
}

/* Folding and dealing go by an event's position, so they must see every one from the start. */
static bool reads_whole(const struct selection *selection, const struct stream *stream)
{
    return folds(selection, stream) || deals_events(selection, stream);
}

size_t feed_count_parts(const struct selection *selection, size_t stream)
{
    const struct stream *source = selection->inputs->streams.items[stream];
    return reads_whole(selection, source) ? 1 : source->part_count;
}

bool feed_open(struct feed *feed, const struct selection *selection, size_t stream,
               size_t first_part, size_t end_part)
{
    const struct stream *source = selection->inputs->streams.items[stream];
    struct time_range range = selection->range;
    if (selection->stream_ranges)
        range = ranges_intersect(range, selection->stream_ranges[stream]);
    bool is_bounded = range.begin_ns != INT64_MIN || range.end_ns != INT64_MAX;
    struct scan_request request = {first_part, end_part, range, selection->is_thorough, {0}};
    /* Turning the numbers spreads streams that are too small to share. */
    if (selection->shard.count > 1 && !deals_events(selection, source))
        request.shard = (struct shard){(selection->shard.index + stream) % selection->shard.count,
                                       selection->shard.count};
    if (reads_whole(selection, source)) {
        request.end_part = source->part_count;
        request.range = ALL_TIME;
    }
    if (is_bounded && !source->clock)
        request.end_part = first_part;
    *feed = (struct feed){
        .scanner = selection->windows
                       ? window_open_scanner(&selection->windows[stream], source, &request)
                       : source->open(source, &request),
        .range = range,
        .selection = selection,
        .stream = source,
        .keeps_all = !is_bounded && !selection->verdicts,
        .deals_events = deals_events(selection, source),
        .reached_ns = INT64_MIN,
        .spans.stream = stream,
    };
    return feed->scanner != NULL;
}

/* Damage is always reported, since nobody can tell when the events that it hides took place. */
static bool keep_notice(const struct feed *feed, const struct notice *notice)
{
    struct spur_notice *loss = (struct spur_notice *)&notice->shown;
    if (!notice_is_loss(notice) || loss->begin_ns == SPUR_NO_TIME)
        return true;
    struct time_range kept =
        ranges_intersect(feed->range, (struct time_range){loss->begin_ns, loss->end_ns});
    /* Of a loss that is cut, nobody can tell how much fell inside. */
    if (kept.begin_ns != loss->begin_ns || kept.end_ns != loss->end_ns)
        loss->count = 0;
    loss->begin_ns = kept.begin_ns;
    loss->end_ns = kept.end_ns;
    return kept.begin_ns <= kept.end_ns;
}

static void keep_dealt(struct feed *feed, struct batch *batch)
{
    struct shard shard = feed->selection->shard;
    struct event *kept = batch->events;
    for (const struct event *event = kept, *end = event + batch->count; event < end; event++) {
        if ((feed->dealt / EVENTS_A_DEAL + feed->stream->index) % shard.count == shard.index)
            *kept++ = *event;
        feed->dealt += event->class != NULL;
    }
    batch->count = (uint32_t)(kept - batch->events);
}

static void keep_wanted(const struct feed *feed, struct batch *batch)
{
    const struct time_range range = feed->range;
    struct event *kept = batch->events;
    for (const struct event *event = kept, *end = event + batch->count; event < end; event++) {
        bool keep = UNLIKELY(!event->class)
                        ? keep_notice(feed, event->notice)
                        : event->time_ns >= range.begin_ns && event->time_ns <= range.end_ns &&
                              selection_wants_class(feed->selection, event->class);
        if (keep)
            *kept++ = *event;
    }
    batch->count = (uint32_t)(kept - batch->events);
}

/* An event that cannot be decoded gives its place to the notice that says so. */
static COLD bool put_fault(struct batch *batch, struct event *place, int64_t time_ns,
                           const struct spur_error *error)
{
    struct notice fault = notice_of_line(error, "an event that cannot be decoded");
    uint32_t count = batch->count;
    batch->count = (uint32_t)(place - batch->events);
    bool added = error->code != SPUR_ENOMEM && batch_add_notice(batch, time_ns, &fault);
    batch->count = count;
    return added;
}

/* False without memory. */
static bool keep_matching(struct feed *feed, struct batch *batch)
{
    struct probe *filter = feed->selection->filter;
    struct spur_error error;
    struct event *kept = batch->events;
    for (const struct event *event = kept, *end = event + batch->count; event < end; event++) {
        if (LIKELY(event->class)) {
            const struct class_probe *class = probe_class(filter, &feed->probing, event->class);
            if (UNLIKELY(!class))
                return false;
            if (class->is_never_true)
                continue;
            if (UNLIKELY(!probe_decode(class, &feed->probing, event, &error))) {
                if (!put_fault(batch, kept++, event->time_ns, &error))
                    return false;
                continue;
            }
            if (!probe_is_true(class->bindings, &feed->probing, event))
                continue;
        }
        *kept++ = *event;
    }
    batch->count = (uint32_t)(kept - batch->events);
    return true;
}

static uint32_t count_in_range(const struct feed *feed, const struct batch *batch)
{
    const struct event *events = batch->events;
    if (!batch->has_notices && events->time_ns >= feed->range.begin_ns &&
        feed->reached_ns <= feed->range.end_ns)
        return batch->count;
    uint32_t count = 0;
    for (uint32_t i = 0; i < batch->count; i++)
        count += events[i].class && events[i].time_ns >= feed->range.begin_ns &&
                 events[i].time_ns <= feed->range.end_ns;
    return count;
}

enum scan_status feed_read(struct feed *feed, struct batch *batch)
{
    const struct selection *selection = feed->selection;
    struct watch *watch = selection->watch;
    batch_clear(batch);
    if (watch && atomic_load_explicit(&watch->is_stopped, memory_order_relaxed))
        return SCAN_FAILED;
    enum scan_status status = feed->scanner->read(feed->scanner, batch);
    if (watch)
        atomic_fetch_add_explicit(&watch->read_bytes, batch->input_bytes, memory_order_relaxed);
    if (batch->count == 0)
        return status;
    feed->reached_ns = batch->events[batch->count - 1].time_ns;
    feed->read_events += count_in_range(feed, batch);
    if (folds(selection, feed->stream) && !folding_apply(selection->folding, &feed->spans, batch))
        return SCAN_FAILED;
    if (feed->deals_events)
        keep_dealt(feed, batch);
    if (!feed->keeps_all)
        keep_wanted(feed, batch);
    return !selection->filter || keep_matching(feed, batch) ? status : SCAN_FAILED;
}

void feed_close(struct feed *feed)
{
    if (feed->scanner)
        feed->scanner->close(feed->scanner);
    feed->scanner = NULL;
    probing_free(&feed->probing);
    ledger_cursor_free(&feed->spans);
}
