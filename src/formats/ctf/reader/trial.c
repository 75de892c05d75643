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
};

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
    struct scanner *scanner = stream_open_whole(stream);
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
