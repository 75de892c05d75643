#include "viewer/paging.h"

enum {
    MOST_BYTES_READ_WHOLE = 64 << 20
};

static bool take_events(void *context, unsigned worker, const struct event *events, size_t count,
                        struct notices *faults)
{
    (void)worker;
    struct paging *paging = context;
    for (const struct event *event = events; event < events + count; event++) {
        /* An event whose time goes back is found from the time before it. */
        if (paging->has_place && event->time_ns <= paging->place.time_ns)
            paging->place.skip++;
        else
            paging->place = (struct table_place){event->time_ns, 0};
        paging->has_place = true;
        if (paging->place.time_ns < paging->range.begin_ns)
            continue;
        paging->is_past_range =
            paging->place.time_ns > paging->range.end_ns || paging->count == paging->limit;
        if (paging->is_past_range || !paging->take(paging, event, faults))
            return false;
        paging->count++;
    }
    return true;
}

/* Selecting by time leaves out the events that go back to before the range, or have no time. */
static bool must_read_from_start(struct scene *scene, struct time_range range)
{
    summary_lock(scene->summary);
    bool goes_back = scene->summary->totals.goes_back;
    summary_unlock(scene->summary);
    if (goes_back && scene->size_bytes <= MOST_BYTES_READ_WHOLE)
        return true;
    bool is_open_at_start_only = range.begin_ns == INT64_MIN && range.end_ns != INT64_MAX;
    for (size_t i = 0; is_open_at_start_only && i < scene->inputs.streams.count; i++)
        if (!scene->inputs.streams.items[i]->clock)
            return true;
    return false;
}

bool paging_read(struct paging *paging, struct request *request, struct time_range range,
                 uint64_t limit)
{
    struct scene_query query;
    struct notices repeated = {0};
    bool is_from_start = must_read_from_start(request->scene, range);
    struct scene_question question = {is_from_start ? ALL_TIME : range,
                                      .wants_rows = paging->wants_threads};
    bool is_read = request_select(request, question, &query);
    query.selection.limit = is_from_start ? NO_LIMIT : limit;
    *paging = (struct paging){paging->take, paging->wants_threads, .range = range, .limit = limit};
    is_read =
        is_read &&
        (tally_in_order(&query.selection, query.query.where ? request->scene->options->threads : 1,
                        &(struct visitor){take_events, paging}, &(struct tally){0}, &repeated) ||
         paging->is_past_range || fail_memory(&request->error));
    scene_query_free(&query);
    notices_free(&repeated);
    return is_read;
}

void json_put_place(struct buffer *out, struct table_place place)
{
    json_add_time(out, "time", place.time_ns);
    json_add_integer(out, "skip", place.skip);
}
