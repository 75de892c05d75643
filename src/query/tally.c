#include "query/tally.h"

#include "base/threads.h"
#include "query/feed.h"
#include "query/prefetch.h"

struct task {
    size_t stream;
    size_t part;
    struct tally tally;
    struct notices notices;
};

struct job {
    const struct selection *selection;
    const struct visitor *visitor;
    VECTOR(struct task) tasks;
    struct batch *batches[MOST_THREADS];
};

void tally_add(struct tally *tally, const struct tally *more)
{
    tally->events += more->events;
    tally->read_events += more->read_events;
    tally->lost_events += more->lost_events;
    tally->lost_packets += more->lost_packets;
    tally->uncounted_losses += more->uncounted_losses;
    tally->damaged_places += more->damaged_places;
}

void tally_notice(struct tally *tally, struct notices *notices, const struct notice *notice)
{
    if (notice->shown.kind == SPUR_NOTICE_LOST_EVENTS)
        tally->lost_events += notice->shown.count;
    if (notice->shown.kind == SPUR_NOTICE_LOST_PACKETS)
        tally->lost_packets += notice->shown.count;
    tally->uncounted_losses += notice_is_loss(notice) && notice->shown.count == 0;
    tally->damaged_places += notice->shown.kind == SPUR_NOTICE_ERROR;
    if (!notice->was_reported)
        notices_add_or_count(notices, notice);
}

static void run_task(void *context, size_t item, unsigned worker)
{
    struct job *job = context;
    struct task *task = &job->tasks.items[item];
    const struct visitor *visitor = job->visitor;
    if (!job->batches[worker])
        job->batches[worker] = batch_new(USUAL_WINDOW_BYTES);
    struct batch *batch = job->batches[worker];
    struct feed feed = {0};
    bool is_open =
        batch && feed_open(&feed, job->selection, task->stream, task->part, task->part + 1);
    enum scan_status status = is_open ? SCAN_BATCH : SCAN_FAILED;
    while (status == SCAN_BATCH && (status = feed_read(&feed, batch)) == SCAN_BATCH) {
        task->tally.events += batch->count;
        for (uint32_t i = 0; batch->has_notices && i < batch->count; i++)
            if (!batch->events[i].class) {
                task->tally.events--;
                tally_notice(&task->tally, &task->notices, batch->events[i].notice);
            }
        if (visitor &&
            !visitor->visit(visitor->context, worker, batch->events, batch->count, &task->notices))
            status = SCAN_FAILED;
    }
    task->notices.failed |= status == SCAN_FAILED;
    task->tally.read_events = feed.read_events;
    feed_close(&feed);
}

bool tally_in_order(const struct selection *selection, unsigned threads,
                    const struct visitor *visitor, struct tally *tally, struct notices *notices)
{
    return tally_listening(selection, threads, visitor, NULL, tally, notices);
}

bool tally_listening(const struct selection *selection, unsigned threads,
                     const struct visitor *visitor, notice_listener *listener, struct tally *tally,
                     struct notices *notices)
{
    *tally = (struct tally){0};
    struct prefetch *prefetch = prefetch_open(selection, threads);
    struct event *events = malloc(SLICE_EVENTS * sizeof *events);
    const struct slice *slice;
    enum scan_status status = prefetch && events ? SCAN_BATCH : SCAN_FAILED;
    while (status == SCAN_BATCH && (status = prefetch_next(prefetch, &slice)) == SCAN_BATCH) {
        tally->events += slice->count;
        for (size_t i = 0; visitor && i < slice->count; i++) {
            __builtin_prefetch(slice->events[i + PREFETCH_EVENTS]);
            events[i] = *slice->events[i];
        }
        if (visitor && !visitor->visit(visitor->context, 0, events, slice->count, notices))
            status = SCAN_FAILED;
        if (slice->notice && visitor && listener &&
            !listener(visitor->context, slice->notice, slice->notice_time_ns))
            status = SCAN_FAILED;
        if (slice->notice)
            tally_notice(tally, notices, slice->notice);
    }
    /* Past a limit, how much was read ahead depends on the threads. */
    if (status == SCAN_END)
        tally->read_events = tally->events == selection->limit ||
                                     (selection->stops_at_fault && tally->damaged_places)
                                 ? tally->events
                                 : prefetch_count_read(prefetch);
    prefetch_close(prefetch);
    free(events);
    return status == SCAN_END && !notices->failed;
}

bool tally_events(const struct selection *selection, unsigned threads,
                  const struct visitor *visitor, struct tally *tally, struct notices *notices)
{
    /* Only the merge can tell which events are the first. */
    if (selection->limit != NO_LIMIT || selection->stops_at_fault)
        return tally_in_order(selection, threads, visitor, tally, notices);
    *tally = (struct tally){0};
    struct job job = {.selection = selection, .visitor = visitor};
    bool sound = true;
    for (size_t i = 0; i < selection->inputs->streams.count; i++)
        for (size_t part = 0; part < selection->inputs->streams.items[i]->part_count && sound;
             part++)
            sound = VECTOR_PUSH(&job.tasks, (struct task){.stream = i, .part = part});
    if (sound)
        threads_for_each(threads, job.tasks.count, run_task, &job);
    for (size_t i = 0; i < job.tasks.count; i++) {
        struct task *task = &job.tasks.items[i];
        tally_add(tally, &task->tally);
        for (size_t j = 0; j < task->notices.list.count; j++)
            notices_add_or_count(notices, &task->notices.list.items[j]);
        sound &= !task->notices.failed;
        notices_free(&task->notices);
    }
    for (size_t i = 0; i < selection->inputs->gaps.list.count; i++)
        tally_notice(tally, notices, &selection->inputs->gaps.list.items[i]);
    for (unsigned i = 0; i < threads; i++)
        batch_free(job.batches[i]);
    VECTOR_FREE(&job.tasks);
    return sound && !notices->failed;
}

void put_json_losses(struct buffer *out, const struct tally *tally)
{
    if (tally->is_of_spans) {
        json_add_integer(out, "unmatched_begins", tally->pairing.unmatched_begins);
        json_add_integer(out, "unmatched_ends", tally->pairing.unmatched_ends);
        json_add_integer(out, "across_losses", tally->pairing.doubtful);
    }
    json_add_bool(out, "complete", tally_is_complete(tally));
    json_add_integer(out, "discarded_events", tally->lost_events);
    json_add_integer(out, "discarded_packets", tally->lost_packets);
    json_add_integer(out, "uncounted_losses", tally->uncounted_losses);
    json_add_integer(out, "damaged_places", tally->damaged_places);
}

bool tally_meet_classes(struct inputs *inputs, unsigned threads)
{
    struct selection all = selection_of_all(inputs);
    struct notices repeated = {0};
    struct tally tally;
    bool sound =
        !inputs_have_late_classes(inputs) || tally_events(&all, threads, NULL, &tally, &repeated);
    notices_free(&repeated);
    return sound;
}
