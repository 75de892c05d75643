#include "query/feed.h"

#include "base/stopping.h"

/* Folding and dealing go by an event's place in its part, so they must see all of that. */
static bool goes_by_parts(const struct feed *feed)
{
    return feed->folding || feed->deals_events;
}

static bool open_scanner(struct feed *feed)
{
    const struct selection *selection = feed->selection;
    const struct stream *source = feed->stream;
    struct scan_request request = {feed->part,
                                   feed->end_part,
                                   feed->is_selective ? feed->range : ALL_TIME,
                                   selection->is_thorough,
                                   {0}};
    /* Turning the numbers spreads streams that are too small to share. */
    if (feed->is_selective && selection->shard.count > 1 && !feed->deals_events)
        request.shard =
            (struct shard){(selection->shard.index + source->index) % selection->shard.count,
                           selection->shard.count};
    if (goes_by_parts(feed) && feed->part < feed->end_part) {
        bool is_wanted = stream_part_may_meet(source, feed->part, request.range);
        bool is_folded =
            feed->folding && folding_begin_part(feed->folding, &feed->folder, source->index,
                                                is_wanted ? feed->part : NO_PART);
        request.range = is_folded || (is_wanted && feed->deals_events) ? ALL_TIME : request.range;
        request.end_part = feed->part + 1;
        feed->dealt = 0;
    }
    feed->scanner = selection->windows
                        ? window_open_scanner(&selection->windows[source->index], source, &request)
                        : source->open(source, &request);
    return feed->scanner != NULL;
}

static struct feed bare_feed(const struct selection *selection, size_t stream, size_t first_part,
                             size_t end_part)
{
    return (struct feed){.range = selection_range(selection, stream),
                         .selection = selection,
                         .stream = selection->inputs->streams.items[stream],
                         .part = first_part,
                         .end_part = end_part,
                         .keeps_all = true,
                         .reached_ns = INT64_MIN};
}

bool feed_open(struct feed *feed, const struct selection *selection, size_t stream,
               size_t first_part, size_t end_part)
{
    *feed = bare_feed(selection, stream, first_part, end_part);
    bool is_bounded = range_is_bounded(feed->range);
    feed->folding = selection_derives_events(selection) ? selection->folding : NULL;
    feed->folder.keeps_records = selection->keeps_records;
    feed->folder.spares_threads = selection->spares_threads;
    feed->is_selective = true;
    feed->keeps_all = !is_bounded && !selection->verdicts;
    feed->deals_events =
        selection->shard.count > 1 && (!feed->stream->deals_packets || feed->folding);
    if (selection->windows) {
        feed->part = MAX(first_part, selection->windows[stream].begin.part);
        feed->end_part = MIN(end_part, selection->windows[stream].end.part + 1);
    }
    if ((is_bounded && !feed->stream->clock) || feed->part > feed->end_part)
        feed->end_part = feed->part = first_part;
    return open_scanner(feed);
}

bool feed_open_unselected(struct feed *feed, const struct selection *selection, size_t stream,
                          size_t part, bool folds)
{
    *feed = bare_feed(selection, stream, part, part + 1);
    feed->folding = folds && folding_changes_events(selection->folding) ? selection->folding : NULL;
    return open_scanner(feed);
}

static void keep_dealt(struct feed *feed, struct batch *batch)
{
    struct shard shard = feed->selection->shard;
    struct event *kept = batch->events;
    for (const struct event *event = kept, *end = event + batch->count; event < end; event++) {
        if (shard_has_event(shard, feed->stream, feed->part, feed->dealt))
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
                        ? notice_cut_to((struct notice *)event->notice, range)
                        : event->time_ns >= range.begin_ns && event->time_ns <= range.end_ns &&
                              selection_wants_class(feed->selection, event->class);
        *kept = *event;
        kept += keep;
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
    struct spur_error error;
    struct event *kept = batch->events;
    for (const struct event *event = kept, *end = event + batch->count; event < end; event++) {
        int verdict = LIKELY(event->class)
                          ? selection_judge_event(feed->selection, &feed->probing, event, &error)
                          : 1;
        if (verdict > 0)
            *kept++ = *event;
        else if (UNLIKELY(verdict < 0) && !put_fault(batch, kept++, event->time_ns, &error))
            return false;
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
    if (watch && !stopping_allows_more(NULL))
        watch->is_stopped = true;
    if (watch && atomic_load_explicit(&watch->is_stopped, memory_order_relaxed))
        return SCAN_FAILED;
    enum scan_status status = feed->scanner->read(feed->scanner, batch);
    if (watch)
        atomic_fetch_add_explicit(&watch->read_bytes, batch->input_bytes, memory_order_relaxed);
    if (status == SCAN_END && goes_by_parts(feed) && feed->part + 1 < feed->end_part) {
        feed->scanner->close(feed->scanner);
        feed->part++;
        return open_scanner(feed) ? SCAN_BATCH : SCAN_FAILED;
    }
    if (batch->count == 0)
        return status;
    feed->reached_ns = batch->events[batch->count - 1].time_ns;
    feed->read_events += count_in_range(feed, batch);
    if (UNLIKELY(feed->stamps_sequence) && !sequence_stamp(&feed->sequence, batch))
        return SCAN_FAILED;
    if (feed->folding && !folding_apply(feed->folding, &feed->folder, batch))
        return SCAN_FAILED;
    if (feed->deals_events)
        keep_dealt(feed, batch);
    if (!feed->keeps_all)
        keep_wanted(feed, batch);
    return !selection->filter || !feed->is_selective || keep_matching(feed, batch) ? status
                                                                                   : SCAN_FAILED;
}

void feed_close(struct feed *feed)
{
    if (feed->scanner)
        feed->scanner->close(feed->scanner);
    feed->scanner = NULL;
    decoding_free(&feed->sequence.decoding);
    probing_free(&feed->probing);
    folder_free(&feed->folder);
}
