#include "query/edges.h"

#include "query/copy_risks.h"
#include "query/spans/folding.h"

bool edges_exist(const struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->streams.count; i++) {
        const struct stream *stream = inputs->streams.items[i];
        if (stream->clock &&
            (stream->lacks_start || stream->lacks_end || stream->trace->lacks_stream))
            return true;
    }
    return false;
}

static bool make_loss(const struct selection *selection, const struct stream *stream,
                      const char *message, struct time_range times, struct notice *loss)
{
    /* If it is a fault at all, opening has said so. */
    *loss = (struct notice){
        .shown = {SPUR_NOTICE_LOST_PACKETS, message, 0, times.begin_ns, times.end_ns},
        .was_reported = true,
        .stream = stream};
    return times.begin_ns < times.end_ns &&
           notice_cut_to(loss, selection_range(selection, stream->index));
}

/* A key can pair events of any two inputs. */
static int64_t end_of_inputs(const struct inputs *inputs)
{
    return streams_range(inputs->streams.items, inputs->streams.count).end_ns;
}

bool edges_find_start(const struct selection *selection, const struct trace *trace,
                      int64_t first_ns, struct notice *loss)
{
    for (size_t i = 0; trace->lacks_stream && i < trace->stream_count; i++)
        if (trace->streams[i]->clock)
            return make_loss(selection, trace->streams[i], "a stream is missing",
                             (struct time_range){first_ns, end_of_inputs(selection->inputs)}, loss);
    const struct stream *stream = trace_latest_to_start(trace);
    return stream && make_loss(selection, stream, "a stream lacks its first packets",
                               (struct time_range){first_ns, stream->range.begin_ns}, loss);
}

bool edges_find_end(const struct selection *selection, const struct stream *stream,
                    struct notice *loss)
{
    return stream->lacks_end &&
           make_loss(selection, stream, "a stream lacks its last packets",
                     (struct time_range){stream->range.end_ns, end_of_inputs(selection->inputs)},
                     loss);
}

/* In one file, its threads would seem to keep their last states until the others' events end. */
static bool outlasts_kernel(const struct inputs *inputs, int64_t last_ns)
{
    for (size_t i = 0; last_ns != SPUR_NO_TIME && i < inputs->traces.count; i++) {
        const struct trace *trace = inputs->traces.items[i];
        int64_t end_ns = streams_range(trace->streams, trace->stream_count).end_ns;
        if (trace->has_switches && end_ns != SPUR_NO_TIME &&
            (int128_t)last_ns - end_ns > MOST_STOP_SKEW_NS)
            return true;
    }
    return false;
}

#define TIMELESS_LOSS(text)                                                      \
    {                                                                            \
        .shown = {SPUR_NOTICE_LOST_EVENTS, text, 0, SPUR_NO_TIME, SPUR_NO_TIME}, \
        .was_reported = true                                                     \
    }

const struct notice *edges_find_outside(const struct selection *selection, int64_t last_ns)
{
    static const struct notice
        loss = TIMELESS_LOSS("spans reach into a loss outside the selection"),
        guess = TIMELESS_LOSS("some ends in a task may have the wrong begin"),
        outlasted = TIMELESS_LOSS("the scheduler's events end before the others"),
        mixed = TIMELESS_LOSS("not all inputs ran under one scheduler"),
        thinned =
            TIMELESS_LOSS("it is a selection that lacks some events of its spans and threads");
    if (selection->mixes_machines)
        return &mixed;
    /* A folded span comes at its begin. */
    if (selection->folding && selection->folding->is_paired)
        last_ns = MAX(last_ns, MIN(selection->folding->reached_ns, selection->range.end_ns));
    if (selection->merges_traces && selection->inputs->traces.count > 1 &&
        outlasts_kernel(selection->inputs, last_ns))
        return &outlasted;
    if (selection->is_read_back && copy_may_mislead(selection))
        return &thinned;
    if (!selection->folding)
        return NULL;
    const struct pairing_counts *counts = &selection->folding->counts;
    return counts->meets_loss ? &loss : pairing_was_guessed(counts) ? &guess : NULL;
}
