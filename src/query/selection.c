#include "query/selection.h"

#include <fnmatch.h>
#include <stdatomic.h>

enum verdict {
    NOT_ASKED,
    UNWANTED,
    WANTED,
};

static bool name_matches(const char *pattern, const char *name)
{
    name = name ? name : "";
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

bool selection_add_names(struct selection *selection, const char *pattern, struct notices *notices)
{
    const struct inputs *inputs = selection->inputs;
    if (!selection->verdicts)
        selection->verdicts = calloc(inputs->class_index_count, sizeof *selection->verdicts);
    bool may_match = inputs->traces.count == 0;
    for (size_t i = 0; i < inputs->traces.count && !may_match; i++) {
        const struct trace *trace = inputs->traces.items[i];
        may_match = trace->classes_to_come;
        for (size_t j = 0; j < trace->class_count && !may_match; j++)
            may_match = name_matches(pattern, trace->classes[j]->name);
    }
    if (!may_match)
        notices_warn(notices, "no event name matches \"%s\"; spur info lists them", pattern);
    return selection->verdicts && VECTOR_PUSH(&selection->patterns, pattern);
}

static NOINLINE bool judge_class(const struct selection *selection, const struct event_class *class)
{
    bool wanted = false;
    for (size_t i = 0; i < selection->patterns.count && !wanted; i++)
        wanted = name_matches(selection->patterns.items[i], class->name);
    if (class->index != OWN_CLASS_INDEX)
        atomic_store_explicit(&selection->verdicts[class->index], wanted ? WANTED : UNWANTED,
                              memory_order_relaxed);
    return wanted;
}

bool selection_wants_class(const struct selection *selection, const struct event_class *class)
{
    if (!selection->verdicts)
        return true;
    enum verdict verdict =
        atomic_load_explicit(&selection->verdicts[class->index], memory_order_relaxed);
    return LIKELY(verdict != NOT_ASKED) ? verdict == WANTED : judge_class(selection, class);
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
    free(selection->verdicts);
    VECTOR_FREE(&selection->patterns);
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
        .selection = selection,
        .keeps_all = !is_bounded && !selection->verdicts,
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
    return status;
}

void feed_close(struct feed *feed)
{
    if (feed->scanner)
        feed->scanner->close(feed->scanner);
    feed->scanner = NULL;
}
