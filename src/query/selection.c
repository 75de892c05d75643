#include "query/selection.h"

#include <fnmatch.h>

bool selection_add_names(struct selection *selection, const char *pattern, struct notices *notices)
{
    const struct inputs *inputs = selection->inputs;
    if (!selection->classes &&
        !(selection->classes = calloc(inputs->classes.count + 1, sizeof(bool))))
        return false;
    bool matched = false;
    for (size_t i = 0; i < inputs->classes.count; i++) {
        const char *name = inputs->classes.items[i]->name;
        if (name && (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0))
            matched = selection->classes[i] = true;
    }
    if (!matched && inputs->traces.count)
        notices_warn(notices, "no event name matches \"%s\"; spur info lists them", pattern);
    return true;
}

static struct time_range intersect(struct time_range a, struct time_range b)
{
    return (struct time_range){MAX(a.begin_ns, b.begin_ns), MIN(a.end_ns, b.end_ns)};
}

static struct time_range common_time(const struct trace *trace, struct notices *notices)
{
    struct time_range common = ALL_TIME;
    for (size_t i = 0; i < trace->stream_count; i++)
        if (trace->streams[i]->range.begin_ns != SPUR_NO_TIME)
            common = intersect(common, trace->streams[i]->range);
    if (common.begin_ns > common.end_ns) {
        struct spur_error error;
        error_set(&error, SPUR_EINVALID,
                  "%s: its streams have no time in common, so their intersection is empty",
                  trace->path);
        notices_add_error(notices, &error);
    }
    return common;
}

bool selection_intersect_streams(struct selection *selection, struct notices *notices)
{
    struct inputs *inputs = selection->inputs;
    selection->stream_ranges = calloc(inputs->streams.count + 1, sizeof(struct time_range));
    if (!selection->stream_ranges || !inputs_measure(inputs, true))
        return false;
    for (size_t i = 0; i < inputs->traces.count; i++) {
        struct time_range common = common_time(inputs->traces.items[i], notices);
        for (size_t j = 0; j < inputs->streams.count; j++)
            if (inputs->streams.items[j]->trace == inputs->traces.items[i])
                selection->stream_ranges[j] = inputs->streams.items[j]->clock ? common : ALL_TIME;
    }
    return true;
}

void selection_free(struct selection *selection)
{
    free(selection->stream_ranges);
    free(selection->classes);
    *selection = selection_of_all(selection->inputs);
}

bool feed_open(struct feed *feed, const struct selection *selection, size_t stream,
               size_t first_part, size_t end_part)
{
    const struct stream *source = selection->inputs->streams.items[stream];
    struct time_range range = selection->range;
    if (selection->stream_ranges)
        range = intersect(range, selection->stream_ranges[stream]);
    bool is_bounded = range.begin_ns != INT64_MIN || range.end_ns != INT64_MAX;
    if (is_bounded && !source->clock)
        end_part = first_part;
    struct scan_request request = {first_part, end_part, range, selection->strict};
    *feed = (struct feed){
        .scanner = source->open(source, &request),
        .range = range,
        .classes = selection->classes,
        .keeps_all = !is_bounded && !selection->classes,
        .reached_ns = INT64_MIN,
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
        intersect(feed->range, (struct time_range){loss->begin_ns, loss->end_ns});
    /* Of a loss that is cut, nobody can tell how much fell inside. */
    if (kept.begin_ns != loss->begin_ns || kept.end_ns != loss->end_ns)
        loss->count = 0;
    loss->begin_ns = kept.begin_ns;
    loss->end_ns = kept.end_ns;
    return kept.begin_ns <= kept.end_ns;
}

enum scan_status feed_read(struct feed *feed, struct batch *batch)
{
    batch_clear(batch);
    enum scan_status status = feed->scanner->read(feed->scanner, batch);
    if (feed->keeps_all || batch->count == 0)
        return status;
    feed->reached_ns = batch->events[batch->count - 1].time_ns;
    const struct time_range range = feed->range;
    const bool *classes = feed->classes;
    struct event *kept = batch->events;
    for (const struct event *event = kept, *end = event + batch->count; event < end; event++) {
        bool keep = UNLIKELY(!event->class)
                        ? keep_notice(feed, event->notice)
                        : event->time_ns >= range.begin_ns && event->time_ns <= range.end_ns &&
                              (!classes || classes[event->class->index]);
        if (keep)
            *kept++ = *event;
    }
    batch->count = (uint32_t)(kept - batch->events);
    return status;
}

void feed_close(struct feed *feed)
{
    if (feed->scanner)
        feed->scanner->close(feed->scanner);
    feed->scanner = NULL;
}
