/* A page of the event table. */
#include "formats/formats.h"
#include "viewer/hex_fields.h"
#include "viewer/paging.h"

enum {
    MOST_EVENTS_A_PAGE = 500,
    FURTHEST_MOVE = 100000,
    LONGEST_LINE_BYTES = 1 << 20,
};

struct page {
    struct paging paging;
    uint64_t unwanted_count;
    struct printer *printer;
    struct buffer line;
    struct buffer *out;
    struct placing *placing; /* or NULL, while the threads of events are not known */
    struct placer placer;
    const struct roster *roster;
};

static bool put_event(struct paging *paging, const struct event *event, struct notices *faults)
{
    struct page *page = (struct page *)paging;
    struct buffer *out = page->out, *line = &page->line;
    if (paging->count < page->unwanted_count)
        return true;
    line->size = 0;
    if (!page->printer->print(
            page->printer,
            &(struct slice){.events = &event, .count = 1, .previous_time_ns = SPUR_NO_TIME}, line,
            faults))
        return false;
    struct placed placed = {.row = NO_NUMBER};
    if (page->placing && !placing_place(page->placing, &page->placer, event, &placed))
        return false;
    json_open_object(out, NULL);
    json_add_row(out, "row", page->roster, placed.row);
    json_put_place(out, paging->place);
    json_put_hex_fields(out, event->class);
    json_start_value(out, "event");
    if (line->size && line->size <= LONGEST_LINE_BYTES) {
        buffer_append(out, line->data, line->size - 1);
    } else {
        json_open_object(out, NULL);
        json_add_string(out, "name", event->class->name ? event->class->name : "");
        json_add_string(out, "message",
                        line->size ? "(too large to show; download it)" : "(it cannot be decoded)");
        json_close_object(out);
    }
    json_close_object(out);
    return true;
}

struct stepping {
    struct paging paging;
    struct table_place *ring; /* the places of the latest events */
    size_t ring_size;
};

static bool note_place(struct paging *paging, const struct event *event, struct notices *faults)
{
    (void)event, (void)faults;
    struct stepping *stepping = (struct stepping *)paging;
    stepping->ring[paging->count % stepping->ring_size] = paging->place;
    return true;
}

/* Streams are read only forward, so ever wider stretches before the time are tried. */
static bool step_back(struct request *request, uint64_t count, struct table_place *place)
{
    const struct scene *scene = request->scene;
    struct stepping stepping = {{.take = note_place}, calloc(count, sizeof *stepping.ring), count};
    struct paging *paging = &stepping.paging;
    bool is_found = stepping.ring || fail_memory(&request->error);
    int64_t end_ns = MIN(place->time_ns - 1, scene->range.end_ns);
    uint128_t reach_ns =
        (uint128_t)((uint64_t)scene->range.end_ns - (uint64_t)scene->range.begin_ns) * 64 * count /
            (scene->size_bytes + 1) +
        1;
    for (bool is_all = false; is_found && !is_all && paging->count < count; reach_ns *= 16) {
        is_all = (int128_t)end_ns - (int128_t)reach_ns <= scene->range.begin_ns;
        is_found = paging_read(
            paging, request,
            (struct time_range){is_all ? INT64_MIN : (int64_t)(end_ns - (int128_t)reach_ns),
                                place->time_ns - 1},
            NO_LIMIT);
    }
    *place = is_found && paging->count >= count ? stepping.ring[paging->count % count]
                                                : (struct table_place){SPUR_NO_TIME, 0};
    free(stepping.ring);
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
    struct buffer *out = &request->json;
    struct scene *scene = request->scene;
    bool knows_threads = !scene->pairing.has_kernel || scene->pairing.state == PAIRED;
    struct page page = {.paging = {.take = put_event, .wants_threads = knows_threads},
                        .placing = knows_threads ? &scene->placing : NULL,
                        .roster = &scene->summary->roster,
                        .unwanted_count = place.skip,
                        .out = out,
                        .printer = format_named("jsonl")->open_printer(
                            &options, request->scene->inputs.class_index_count)};
    if (!page.printer)
        return fail_memory(&request->error);
    uint64_t limit = place.skip + (uint64_t)count;
    json_open_object(out, NULL);
    json_open_array(out, "events");
    bool is_read =
        paging_read(&page.paging, request, (struct time_range){place.time_ns, INT64_MAX}, limit);
    json_close_array(out);
    /* With a filter and no times, nothing else tells where the table ends. */
    if (page.paging.has_place && page.paging.count < limit) {
        json_open_object(out, "last");
        json_put_place(out, page.paging.place);
        json_close_object(out);
    }
    request_put_warnings(request, "where", "filter");
    json_close_object(out);
    page.printer->close(page.printer);
    buffer_free(&page.line);
    placer_free(&page.placer);
    return is_read;
}
