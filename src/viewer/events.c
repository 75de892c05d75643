/*
 * A page of the event table. Its place is a time and how many events of that time come before it,
 * so no event needs a number, and a page costs the same anywhere in any trace.
 */
#include "formats/formats.h"
#include "viewer/request.h"

enum {
    MOST_EVENTS_A_PAGE = 500,
    FURTHEST_MOVE = 100000,
    LONGEST_LINE_BYTES = 1 << 20,
    MOST_BYTES_READ_WHOLE = 64 << 20,
};

struct table_place {
    int64_t time_ns; /* SPUR_NO_TIME for the very first event */
    uint64_t skip;
};

/* Follows the place of each event that is read. */
struct paging {
    struct table_place place;
    bool has_place;
    struct time_range range; /* of the places that count */
    uint64_t count, limit;
    struct table_place *ring; /* or NULL; the places of the latest events */
    size_t ring_size;
    uint64_t unwanted_count;
    struct printer *printer;
    struct buffer line;
    struct buffer *out;
};

static bool put_event(struct paging *paging, const struct event *event, struct notices *faults)
{
    struct buffer *out = paging->out, *line = &paging->line;
    line->size = 0;
    if (!paging->printer->print(
            paging->printer,
            &(struct slice){.events = &event, .count = 1, .previous_time_ns = SPUR_NO_TIME}, line,
            faults))
        return false;
    json_put_comma(out);
    buffer_puts(out, "{");
    json_put_member(out, "time", paging->place.time_ns);
    json_put_member(out, "skip", (int64_t)paging->place.skip);
    buffer_puts(out, ",\"event\":");
    if (line->size && line->size <= LONGEST_LINE_BYTES) {
        buffer_append(out, line->data, line->size - 1);
    } else {
        buffer_puts(out, "{\"name\":");
        json_put_text(out, event->class->name ? event->class->name : "");
        buffer_printf(out, ",\"message\":\"(%s)\"}",
                      line->size ? "too large to show; download it" : "it cannot be decoded");
    }
    buffer_puts(out, "}");
    return true;
}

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
        if (paging->place.time_ns < paging->range.begin_ns ||
            paging->place.time_ns > paging->range.end_ns || paging->count == paging->limit)
            continue;
        if (paging->ring)
            paging->ring[paging->count % paging->ring_size] = paging->place;
        else if (paging->count >= paging->unwanted_count && !put_event(paging, event, faults))
            return false;
        paging->count++;
    }
    return true;
}

/* Selecting by time would leave out the events that go back to before the range. */
static bool must_read_whole(struct scene *scene)
{
    summary_lock(&scene->summary);
    bool goes_back = scene->summary.totals.goes_back;
    summary_unlock(&scene->summary);
    return goes_back && scene->size_bytes <= MOST_BYTES_READ_WHOLE;
}

static bool read_range(struct request *request, struct time_range range, uint64_t limit,
                       struct paging *paging)
{
    struct scene_query query;
    struct notices repeated = {0};
    bool is_whole = must_read_whole(request->scene);
    bool is_read = request_select(request, is_whole ? ALL_TIME : range, false, &query);
    query.selection.limit = is_whole ? NO_LIMIT : limit;
    paging->has_place = false;
    paging->range = range;
    paging->limit = limit;
    paging->count = 0;
    is_read =
        is_read &&
        (tally_in_order(&query.selection, query.filter ? request->scene->options->threads : 1,
                        &(struct visitor){take_events, paging}, &(struct tally){0}, &repeated) ||
         fail_memory(&request->error));
    scene_query_free(&query);
    notices_free(&repeated);
    return is_read;
}

/* Streams are read only forward, so ever wider stretches before the time are tried. */
static bool step_back(struct request *request, uint64_t count, struct table_place *place)
{
    const struct scene *scene = request->scene;
    struct paging paging = {.ring = calloc(count, sizeof *paging.ring), .ring_size = count};
    bool is_found = paging.ring || fail_memory(&request->error);
    int64_t end_ns = MIN(place->time_ns - 1, scene->range.end_ns);
    uint128_t reach_ns =
        (uint128_t)((uint64_t)scene->range.end_ns - (uint64_t)scene->range.begin_ns) * 64 * count /
            (scene->size_bytes + 1) +
        1;
    for (bool is_all = false; is_found && !is_all && paging.count < count; reach_ns *= 16) {
        is_all = (int128_t)end_ns - (int128_t)reach_ns <= scene->range.begin_ns;
        is_found = read_range(
            request,
            (struct time_range){is_all ? INT64_MIN : (int64_t)(end_ns - (int128_t)reach_ns),
                                place->time_ns - 1},
            NO_LIMIT, &paging);
    }
    *place = is_found && paging.count >= count ? paging.ring[paging.count % count]
                                               : (struct table_place){SPUR_NO_TIME, 0};
    free(paging.ring);
    return is_found;
}

bool answer_events(struct request *request)
{
    int64_t time_ns = SPUR_NO_TIME, skip = 0, move = 0, count = 50;
    if (!request_integer(request, "at", INT64_MIN + 1, INT64_MAX, &time_ns) ||
        !request_integer(request, "skip", 0, INT64_MAX / 2, &skip) ||
        !request_integer(request, "move", -FURTHEST_MOVE, FURTHEST_MOVE, &move) ||
        !request_integer(request, "count", 1, MOST_EVENTS_A_PAGE, &count))
        return false;
    struct table_place place = {time_ns, (uint64_t)MAX(skip + move, 0)};
    if (skip + move < 0 && time_ns != SPUR_NO_TIME &&
        !step_back(request, (uint64_t) - (skip + move), &place))
        return false;
    static const struct print_options options;
    struct paging paging = {.unwanted_count = place.skip,
                            .out = &request->json,
                            .printer = format_named("jsonl")->open_printer(
                                &options, request->scene->inputs.class_index_count)};
    if (!paging.printer)
        return fail_memory(&request->error);
    buffer_puts(&request->json, "{\"events\":[");
    bool is_read = read_range(request, (struct time_range){place.time_ns, INT64_MAX},
                              place.skip + (uint64_t)count, &paging);
    buffer_puts(&request->json, "]");
    request_put_warnings(request, "where", "filter");
    buffer_puts(&request->json, "}");
    paging.printer->close(paging.printer);
    buffer_free(&paging.line);
    return is_read;
}
