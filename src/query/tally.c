#include "query/tally.h"

#include "base/threads.h"
#include "query/merge.h"

struct task {
    size_t stream;
    size_t part;
    struct tally tally;
    struct notices notices;
};

struct job {
    const struct selection *selection;
    VECTOR(struct task) tasks;
    struct batch *batches[MOST_THREADS];
};

static void count_notice(struct tally *tally, struct notices *notices, const struct notice *notice)
{
    if (notice->shown.kind == SPUR_NOTICE_LOST_EVENTS)
        tally->lost_events += notice->shown.count;
    if (notice->shown.kind == SPUR_NOTICE_LOST_PACKETS)
        tally->lost_packets += notice->shown.count;
    notices_add_or_count(notices, notice);
}

static void run_task(void *context, size_t item, unsigned worker)
{
    struct job *job = context;
    struct task *task = &job->tasks.items[item];
    if (!job->batches[worker])
        job->batches[worker] = batch_new(USUAL_WINDOW_BYTES);
    struct batch *batch = job->batches[worker];
    struct feed feed = {0};
    enum scan_status status = SCAN_FAILED;
    if (batch && feed_open(&feed, job->selection, task->stream, task->part, task->part + 1))
        while ((status = feed_read(&feed, batch)) == SCAN_BATCH) {
            task->tally.events += batch->count;
            for (uint32_t i = 0; batch->has_notices && i < batch->count; i++)
                if (!batch->events[i].class) {
                    task->tally.events--;
                    count_notice(&task->tally, &task->notices, batch->events[i].notice);
                }
        }
    task->notices.failed |= status == SCAN_FAILED;
    feed_close(&feed);
}

static void widen(struct time_range *times, const struct slice *slice)
{
    for (size_t i = 0; i < slice->count; i++) {
        int64_t time_ns = slice->events[i]->time_ns;
        if (time_ns == SPUR_NO_TIME)
            continue;
        if (times->begin_ns == SPUR_NO_TIME || time_ns < times->begin_ns)
            times->begin_ns = time_ns;
        times->end_ns = MAX(times->end_ns, time_ns);
    }
}

bool tally_in_order(const struct selection *selection, struct tally *tally,
                    struct time_range *times, struct notices *notices)
{
    *tally = (struct tally){0};
    *times = (struct time_range){SPUR_NO_TIME, SPUR_NO_TIME};
    struct merge *merge = merge_open(selection);
    struct merged merged;
    enum scan_status status = merge ? SCAN_BATCH : SCAN_FAILED;
    while (status == SCAN_BATCH) {
        status = merge_next(merge, &merged);
        tally->events += merged.slice.count;
        widen(times, &merged.slice);
        if (merged.slice.notice)
            count_notice(tally, notices, merged.slice.notice);
        merge_release(merge, &merged);
    }
    merge_close(merge);
    return status == SCAN_END && !notices->failed;
}

bool tally_events(const struct selection *selection, unsigned threads, struct tally *tally,
                  struct notices *notices)
{
    /* Only the merge can tell which events are the first. */
    if (selection->limit != NO_LIMIT)
        return tally_in_order(selection, tally, &(struct time_range){0}, notices);
    *tally = (struct tally){0};
    const struct inputs *inputs = selection->inputs;
    struct job job = {.selection = selection};
    bool sound = true;
    for (size_t i = 0; i < inputs->streams.count; i++)
        for (size_t part = 0; part < inputs->streams.items[i]->part_count && sound; part++)
            sound = VECTOR_PUSH(&job.tasks, (struct task){.stream = i, .part = part});
    if (sound)
        threads_for_each(threads, job.tasks.count, run_task, &job);
    for (size_t i = 0; i < job.tasks.count; i++) {
        struct task *task = &job.tasks.items[i];
        tally->events += task->tally.events;
        tally->lost_events += task->tally.lost_events;
        tally->lost_packets += task->tally.lost_packets;
        for (size_t j = 0; j < task->notices.list.count; j++)
            notices_add_or_count(notices, &task->notices.list.items[j]);
        sound &= !task->notices.failed;
        notices_free(&task->notices);
    }
    for (unsigned i = 0; i < threads; i++)
        batch_free(job.batches[i]);
    VECTOR_FREE(&job.tasks);
    return sound && !notices->failed;
}
