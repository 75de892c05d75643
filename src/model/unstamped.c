#include "model/unstamped.h"

#include "model/batch.h"

enum {
    WINDOW_BYTES = 2 << 10,
    /* A stream may have no time at all, and opening must not read all of it. */
    MOST_BATCHES = (32 << 20) / WINDOW_BYTES,
    SAMPLED_GAPS = 32,
    LEAD_GAPS = 100,
};

struct start {
    int64_t lead_ns; /* from tick 0 to the earliest event after it, or span */
    int64_t widest_mean_gap_ns;
};

static bool widen_start(const struct stream *stream, struct batch *batch, struct start *start)
{
    struct scanner *scanner = stream_open_whole(stream);
    enum scan_status status = scanner ? SCAN_BATCH : SCAN_FAILED;
    int128_t first_ns = 0, last_ns = 0;
    int count = 0;
    for (int batches = 0; status == SCAN_BATCH && count <= SAMPLED_GAPS && batches < MOST_BATCHES;
         batches++) {
        batch_clear(batch);
        status = scanner->read(scanner, batch);
        for (uint32_t i = 0; i < batch->count && count <= SAMPLED_GAPS; i++)
            if (batch->events[i].class &&
                (batch->events[i].ticks || batch->events[i].class->duration_end)) {
                last_ns = batch->events[i].time_ns - clock_to_ns(stream->clock, 0);
                first_ns = count++ ? first_ns : last_ns;
            }
    }
    if (scanner)
        scanner->close(scanner);
    if (count)
        start->lead_ns = (int64_t)MIN(start->lead_ns, first_ns);
    if (count > 1)
        start->widest_mean_gap_ns = (int64_t)MIN(
            MAX(start->widest_mean_gap_ns, (last_ns - first_ns) / (count - 1)), INT64_MAX);
    return status != SCAN_FAILED;
}

bool unstamped_find(struct trace *trace, bool (*begins_at_zero)(const struct stream *stream))
{
    bool has_zero = false;
    for (size_t i = 0; i < trace->stream_count; i++)
        has_zero |= begins_at_zero(trace->streams[i]);
    if (!has_zero)
        return true;
    struct batch *batch = batch_new(WINDOW_BYTES);
    struct start start = {INT64_MAX, -1};
    bool has_memory = batch != NULL;
    /* Most traces that begin at 0 really do, which their first stream shows. */
    bool is_perfs = environment_has_tracer(&trace->environment, "perf");
    int64_t shortest_ns = is_perfs ? 1 : SHORTEST_LEAD_S * NS_PER_S;
    for (size_t i = 0; has_memory && i < trace->stream_count && start.lead_ns >= shortest_ns; i++)
        has_memory = !trace->streams[i]->clock || widen_start(trace->streams[i], batch, &start);
    batch_free(batch);
    bool starts_later = start.lead_ns != INT64_MAX && start.lead_ns >= shortest_ns &&
                        (is_perfs || (start.widest_mean_gap_ns >= 0 &&
                                      start.lead_ns / LEAD_GAPS > start.widest_mean_gap_ns));
    for (size_t i = 0; starts_later && i < trace->stream_count; i++)
        if (begins_at_zero(trace->streams[i])) {
            trace->streams[i]->has_unstamped = true;
            trace->streams[i]->range.begin_ns = SPUR_NO_TIME;
        }
    return has_memory;
}
