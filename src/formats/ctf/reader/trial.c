#include "formats/ctf/reader/trial.h"

#include "formats/ctf/reader/scanner.h"

enum {
    WINDOW_BYTES = 2 << 10,
    MOST_SAMPLED_BYTES = 1 << 20,
    CONVINCING_RUN = 32, /* of events with no fault between */
    FEWEST_FAULTS = 3,
    EVENTS_A_FAULT = 8,
    CHANCE_EVENTS = 2, /* which bytes of any kind may give before the first fault */
    FEWEST_SKIPPED_BYTES = 256,
    FEWEST_MISFIT_CLASSES = 2,

    SAMPLED_GAPS = 32,
    SHORTEST_LEAD_S = 10,
    LEAD_GAPS = 100,
};

static struct scanner *open_whole(const struct stream *stream)
{
    return stream->open(stream,
                        &(struct scan_request){.end_part = stream->part_count, .range = ALL_TIME});
}

/* Whether the metadata fits */

struct sample {
    uint64_t events;
    uint64_t fixed_size_events; /* a string can make up for a wrong size, so only these prove one */
    uint64_t longest_run;
    uint64_t bytes;
    struct fault_tally faults;
    struct spur_error first_fault;
};

static bool has_fixed_size(const struct event_class *class)
{
    const struct op *op = ((const struct event_program *)class)->skip.ops;
    while (op->code == OP_RUN)
        op++;
    return op->code == OP_END;
}

static bool take_sample(const struct stream *stream, struct batch *batch, struct sample *sample)
{
    struct scanner *scanner = open_whole(stream);
    enum scan_status status = scanner ? SCAN_BATCH : SCAN_FAILED;
    *sample = (struct sample){0};
    for (uint64_t run = 0; status == SCAN_BATCH && sample->longest_run < CONVINCING_RUN &&
                           sample->bytes < MOST_SAMPLED_BYTES;
         sample->bytes += batch->input_bytes) {
        batch_clear(batch);
        status = scanner->read(scanner, batch);
        for (const struct event *item = batch->events; item < batch->events + batch->count;
             item++) {
            bool is_fault = !item->class && item->notice->code;
            if (is_fault && !sample->first_fault.code)
                error_set(&sample->first_fault, item->notice->code, "%s",
                          item->notice->shown.message);
            run = is_fault ? 0 : run + (item->class != NULL);
            sample->events += item->class != NULL;
            sample->fixed_size_events += item->class && has_fixed_size(item->class);
            sample->longest_run = MAX(sample->longest_run, run);
        }
    }
    if (scanner) {
        sample->faults = ((struct ctf_scanner *)scanner)->tally;
        scanner->close(scanner);
    }
    return status != SCAN_FAILED;
}

static bool is_foreign(const struct sample *sample, bool has_clock)
{
    const struct fault_tally *faults = &sample->faults;
    if (sample->longest_run >= CONVINCING_RUN)
        return false;
    bool is_hardly_read = faults->skipped_bytes >= FEWEST_SKIPPED_BYTES &&
                          faults->skipped_bytes >= faults->content_bytes / 8 * 7 && has_clock &&
                          (faults->unexplained ? sample->events <= CHANCE_EVENTS
                                               : !sample->events && faults->packets == 1);
    bool fails_throughout = faults->unexplained >= FEWEST_FAULTS &&
                            faults->unexplained * EVENTS_A_FAULT >= sample->events &&
                            4 * faults->unexplained >= 3 * faults->packets;
    bool has_mostly_misfits =
        faults->misfit_classes >= FEWEST_MISFIT_CLASSES &&
        faults->misfit_events >
            sample->fixed_size_events *
                (faults->misfit_classes > FEWEST_MISFIT_CLASSES ? 2 : EVENTS_A_FAULT);
    return is_hardly_read || fails_throughout || has_mostly_misfits;
}

/* Checksums prove a recording, and a followed file may have been left behind in part. */
static bool is_worth_trying(const struct ctf_stream *stream)
{
    const struct extent *extent = stream->segments->file->extent;
    return !stream->program->schema->crcs_at && !stream->segments->has_seal &&
           !(extent && extent->start);
}

static void refuse(struct ctf_stream *stream, const struct sample *sample, struct notices *notices)
{
    struct spur_error line;
    error_set(&line, SPUR_EINVALID,
              "%s: the metadata does not fit this stream, and may be of another release of the "
              "tracer; no event of it is given%s%s",
              stream->stream.path, sample->first_fault.code ? ". The first fault: " : "",
              sample->first_fault.message);
    struct notice notice = notice_of_line(&line, "metadata that does not fit");
    notices_add(notices, &notice);
    stream->is_foreign = true;
}

/* The longest of a class's streams speaks for the others, unless they show themselves sound. */
static bool check_class(struct trace *trace, const struct stream *longest, struct batch *batch,
                        struct notices *notices)
{
    struct sample sample;
    if (!take_sample(longest, batch, &sample))
        return false;
    bool is_suspect = is_foreign(&sample, longest->clock);
    for (size_t i = 0; is_suspect && i < trace->stream_count; i++) {
        struct ctf_stream *stream = (struct ctf_stream *)trace->streams[i];
        if (stream->stream.class_id != longest->class_id)
            continue;
        if (!take_sample(&stream->stream, batch, &sample))
            return false;
        if (sample.first_fault.code && sample.longest_run < CONVINCING_RUN)
            refuse(stream, &sample, notices);
    }
    return true;
}

bool trial_check_fit(struct trace *trace, struct notices *notices)
{
    if (!trace->stream_count)
        return true;
    const struct program *program = ((const struct ctf_stream *)trace->streams[0])->program;
    size_t class_count = program->schema->stream_class_count;
    const struct stream **longest = calloc(class_count, sizeof(const struct stream *));
    struct batch *batch = batch_new(WINDOW_BYTES);
    bool has_memory = longest && batch;
    for (size_t i = 0; has_memory && i < trace->stream_count; i++) {
        const struct ctf_stream *stream = (const struct ctf_stream *)trace->streams[i];
        const struct stream **best = &longest[stream->class - program->streams];
        if (is_worth_trying(stream) && (!*best || stream->stream.size_bytes > (*best)->size_bytes))
            *best = &stream->stream;
    }
    for (size_t i = 0; has_memory && i < class_count; i++)
        has_memory = !longest[i] || check_class(trace, longest[i], batch, notices);
    batch_free(batch);
    free(longest);
    return has_memory;
}

/* Where a trace starts */

struct start {
    int64_t lead_ns; /* from tick 0 to the earliest event after it */
    int64_t widest_mean_gap_ns;
};

static bool widen_start(const struct stream *stream, struct batch *batch, struct start *start)
{
    struct scanner *scanner = open_whole(stream);
    enum scan_status status = scanner ? SCAN_BATCH : SCAN_FAILED;
    int128_t first_ns = 0, last_ns = 0;
    int count = 0;
    enum {
        /* A stream may have no time at all, and opening must not read all of it. */
        MOST_BATCHES = (32 << 20) / WINDOW_BYTES
    };
    for (int batches = 0; status == SCAN_BATCH && count <= SAMPLED_GAPS && batches < MOST_BATCHES;
         batches++) {
        batch_clear(batch);
        status = scanner->read(scanner, batch);
        for (uint32_t i = 0; i < batch->count && count <= SAMPLED_GAPS; i++)
            if (batch->events[i].class && batch->events[i].ticks) {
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

static bool begins_at_zero(const struct stream *stream)
{
    const struct ctf_stream *ctf = (const struct ctf_stream *)stream;
    return stream->clock && !ctf->segments->first.begin_ticks &&
           (ctf->segments->first.has_begin || ctf->class->stamp_mask == UINT64_MAX ||
            ctf->class->stamp_mask / stream->clock->frequency_hz >= SHORTEST_LEAD_S);
}

bool trial_find_start(struct trace *trace)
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
