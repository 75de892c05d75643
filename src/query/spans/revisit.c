#include "query/spans/revisit.h"

#include "base/threads.h"
#include "query/feed.h"

struct revisit {
    struct revisitor *revisitor;
    const char *items;
    size_t item_bytes;
    VECTOR(size_t) starts; /* of each part's spans, and their count at the end */
    _Atomic bool has_failed;
    struct {
        struct batch *batch;
        struct folder folder;
    } workers[MOST_THREADS];
};

int spans_compare_places(const void *a, const void *b)
{
    const struct span *left = a, *right = b;
    int order = COMPARE(left->stream, right->stream);
    order = order ? order : COMPARE(left->part, right->part);
    return order ? order : COMPARE(left->event, right->event);
}

static const struct span *span_at(const struct revisit *revisit, size_t index)
{
    return (const void *)(revisit->items + index * revisit->item_bytes);
}

static bool visit_span(struct revisit *revisit, struct event event, size_t index, unsigned worker)
{
    struct folding *folding = revisit->revisitor->selection->folding;
    const struct span *span = span_at(revisit, index);
    struct derivation derivation = {.duration_ns = span->duration_ns,
                                    .track = tracks_get(&folding->tracks, span->track),
                                    .fate = FATE_PAIRED};
    return folding_fold_event(folding, &revisit->workers[worker].folder, &event, span->name,
                              derivation, &revisit->workers[worker].batch->arena) &&
           revisit->revisitor->visit(revisit->revisitor, index, &event, worker);
}

static void visit_part(void *context, size_t item, unsigned worker)
{
    struct revisit *revisit = context;
    size_t next = revisit->starts.items[item], end = revisit->starts.items[item + 1];
    struct batch **batch = &revisit->workers[worker].batch;
    struct feed feed = {0};
    enum scan_status status =
        (*batch || (*batch = batch_new(USUAL_WINDOW_BYTES))) &&
                feed_open_unselected(&feed, revisit->revisitor->selection,
                                     span_at(revisit, next)->stream, span_at(revisit, next)->part,
                                     revisit->revisitor->are_folded)
            ? SCAN_BATCH
            : SCAN_FAILED;
    uint32_t number = 0;
    while (next < end && status == SCAN_BATCH &&
           (status = feed_read(&feed, *batch)) == SCAN_BATCH) {
        for (const struct event *event = (*batch)->events;
             event < (*batch)->events + (*batch)->count && next < end; event++) {
            for (; event->class && next < end && span_at(revisit, next)->event == number; next++)
                status = visit_span(revisit, *event, next, worker) ? status : SCAN_FAILED;
            number += event->class != NULL;
        }
    }
    feed_close(&feed);
    if (status == SCAN_FAILED)
        revisit->has_failed = true;
}

bool spans_revisit(struct revisitor *revisitor, const void *items, size_t count, size_t item_bytes)
{
    struct revisit revisit = {.revisitor = revisitor, .items = items, .item_bytes = item_bytes};
    for (size_t i = 0; i <= count; i++)
        if ((i == 0 || i == count ||
             span_at(&revisit, i)->stream != span_at(&revisit, i - 1)->stream ||
             span_at(&revisit, i)->part != span_at(&revisit, i - 1)->part) &&
            !VECTOR_PUSH(&revisit.starts, i))
            revisit.has_failed = true;
    if (!revisit.has_failed && count)
        threads_for_each(revisitor->threads, revisit.starts.count - 1, visit_part, &revisit);
    for (size_t i = 0; i < MOST_THREADS; i++) {
        batch_free(revisit.workers[i].batch);
        folder_free(&revisit.workers[i].folder);
    }
    VECTOR_FREE(&revisit.starts);
    return !revisit.has_failed;
}
