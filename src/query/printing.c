/*
 * Each worker takes the next slice from the merge, prints it into a buffer of its own, and queues
 * that. Whoever finds the oldest one ready writes it out, so nobody waits for a turn. A worker that
 * finds the merge busy reads ahead for it instead, which keeps the serial part small.
 */
#include "query/printing.h"

#include "base/threads.h"
#include "query/gap_times.h"
#include "query/merge.h"

enum {
    PAGES_A_WORKER = 3
};

struct page {
    struct merged merged;
    struct buffer text;
    struct notices faults;
    bool failed;    /* memory ran out */
    bool is_queued; /* from when it is taken until it is written */
    bool is_ready;
    struct page *next; /* in the queue */
};

struct pipeline {
    const struct print_job *job;
    struct merge *merge;
    struct page *pages;
    bool times_damage;
    pthread_mutex_t merge_mutex;
    uint64_t event_count;       /* under that mutex */
    struct gap_times gap_times; /* likewise */
    struct buffer collected;    /* for whoever is writing */

    pthread_mutex_t mutex; /* guards all below, and the pages' flags and links */
    pthread_cond_t page_freed;
    struct page *oldest;
    struct page *newest;
    bool is_writing;
    bool failed;
    struct spur_error *error;
};

static bool write_page(struct pipeline *pipeline, struct page *page)
{
    const struct print_job *job = pipeline->job;
    if (page->failed || page->faults.failed)
        return fail_memory(pipeline->error);
    struct buffer *text = &page->text;
    if (job->exporter && job->exporter->collect) {
        text = &pipeline->collected;
        text->size = 0;
        if (!job->exporter->collect(job->exporter, &page->merged.slice, &page->text, text,
                                    pipeline->error))
            return false;
    }
    if (job->write && !job->write(job->context, text->data, text->size, pipeline->error))
        return false;
    for (size_t i = 0; i < page->faults.list.count; i++)
        job->on_notice(job->context, &page->faults.list.items[i]);
    if (page->merged.slice.notice)
        job->on_notice(job->context, page->merged.slice.notice);
    return true;
}

static void hand_in(struct pipeline *pipeline, struct page *page)
{
    lock_eagerly(&pipeline->mutex);
    page->is_ready = true;
    while (!pipeline->is_writing && (page = pipeline->oldest) && page->is_ready) {
        pipeline->is_writing = true;
        bool failed = pipeline->failed;
        pthread_mutex_unlock(&pipeline->mutex);
        failed = failed || !write_page(pipeline, page);
        notices_free(&page->faults);
        merge_release(pipeline->merge, &page->merged);
        lock_eagerly(&pipeline->mutex);
        pipeline->failed = failed;
        pipeline->oldest = page->next;
        page->is_queued = pipeline->is_writing = false;
        pthread_cond_broadcast(&pipeline->page_freed);
    }
    pthread_mutex_unlock(&pipeline->mutex);
}

/* Prefers the first, which is the likeliest to be in the cache. NULL after a failure. */
static struct page *await_free_page(struct pipeline *pipeline, struct page *own)
{
    struct page *page = NULL;
    lock_eagerly(&pipeline->mutex);
    while (!page && !pipeline->failed) {
        for (int i = PAGES_A_WORKER; i-- > 0;)
            page = own[i].is_queued ? page : &own[i];
        if (!page)
            pthread_cond_wait(&pipeline->page_freed, &pipeline->mutex);
    }
    pthread_mutex_unlock(&pipeline->mutex);
    return page;
}

/* Whoever reads the output could not tell for how long events are missing. False without memory. */
static bool time_damage(struct pipeline *pipeline, const struct slice *slice)
{
    /* One that has a stream belongs to its batch. */
    struct notice *damage = (struct notice *)slice->notice;
    if (!damage || !damage->stream || damage->shown.kind != SPUR_NOTICE_ERROR ||
        damage->shown.end_ns != SPUR_NO_TIME || slice->notice_time_ns == SPUR_NO_TIME)
        return true;
    struct time_range gap = {slice->notice_time_ns, SPUR_NO_TIME};
    if (!gap_times_find(&pipeline->gap_times, damage->stream, &gap, &(bool){false}))
        return false;
    if (gap.end_ns != SPUR_NO_TIME && gap.end_ns != INT64_MAX) {
        damage->shown.begin_ns = gap.begin_ns;
        damage->shown.end_ns = gap.end_ns;
    }
    return true;
}

static enum scan_status take_slice(struct pipeline *pipeline, struct page *page)
{
    while (pthread_mutex_trylock(&pipeline->merge_mutex) != 0)
        if (!merge_read_ahead(pipeline->merge) && lock_briefly(&pipeline->merge_mutex))
            break;
    enum scan_status status = merge_next(pipeline->merge, &page->merged);
    if (status == SCAN_BATCH && pipeline->times_damage &&
        !time_damage(pipeline, &page->merged.slice))
        status = SCAN_FAILED;
    if (status != SCAN_END) {
        page->merged.slice.events_before = pipeline->event_count;
        pipeline->event_count += page->merged.slice.count;
        lock_eagerly(&pipeline->mutex);
        page->is_queued = true;
        page->is_ready = false;
        page->next = NULL;
        *(pipeline->oldest ? &pipeline->newest->next : &pipeline->oldest) = page;
        pipeline->newest = page;
        pthread_mutex_unlock(&pipeline->mutex);
    }
    pthread_mutex_unlock(&pipeline->merge_mutex);
    return status;
}

static void work(void *context, unsigned worker)
{
    struct pipeline *pipeline = context;
    const struct print_job *job = pipeline->job;
    struct exporter *exporter = job->exporter;
    struct printer *printer =
        exporter ? exporter->open_printer(exporter)
                 : job->open_printer(job->options, job->selection->inputs->class_index_count);
    struct page *page;
    enum scan_status status;
    while ((page = await_free_page(pipeline, &pipeline->pages[worker * PAGES_A_WORKER])) &&
           (status = take_slice(pipeline, page)) != SCAN_END) {
        page->text.size = 0;
        page->failed = status == SCAN_FAILED || !printer ||
                       !printer->print(printer, &page->merged.slice, &page->text, &page->faults);
        bool failed = page->failed;
        hand_in(pipeline, page);
        if (failed)
            break;
        if (exporter && exporter->catch_up)
            exporter->catch_up(exporter, worker);
    }
    if (printer)
        printer->close(printer);
}

bool print_events(const struct print_job *job, struct spur_error *error)
{
    size_t page_count = job->threads * PAGES_A_WORKER;
    struct selection selection = *job->selection;
    /* A stream that is followed may yet go on. */
    selection.tells_edges = !selection.windows && (job->exporter || job->options->losses);
    struct pipeline pipeline = {
        .job = job,
        .merge = merge_open(&selection, job->threads),
        .pages = calloc(page_count, sizeof *pipeline.pages),
        /* A conversion has no options, and leaves that to its storing. */
        .times_damage = selection.tells_edges && job->options,
        .merge_mutex = PTHREAD_MUTEX_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .page_freed = PTHREAD_COND_INITIALIZER,
        .error = error,
    };
    if (pipeline.merge && pipeline.pages)
        threads_run(job->threads, work, &pipeline);
    else
        pipeline.failed = !fail_memory(error);
    for (size_t i = 0; pipeline.pages && i < page_count; i++)
        buffer_free(&pipeline.pages[i].text);
    free(pipeline.pages);
    buffer_free(&pipeline.collected);
    gap_times_free(&pipeline.gap_times);
    merge_close(pipeline.merge);
    return !pipeline.failed;
}
