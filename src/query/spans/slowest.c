#include "query/spans/slowest.h"

#include "query/feed.h"

static int compare_places(const void *a, const void *b)
{
    const struct span *left = a, *right = b;
    int order = COMPARE(left->stream, right->stream);
    order = order ? order : COMPARE(left->part, right->part);
    return order ? order : COMPARE(left->event, right->event);
}

/* Those that have their lines come last. */
static int compare_needs(const void *a, const void *b)
{
    int order = COMPARE(((const struct slow_span *)a)->line != NULL,
                        ((const struct slow_span *)b)->line != NULL);
    return order ? order : compare_places(a, b);
}

static int compare_lengths(const void *a, const void *b)
{
    const struct span *left = a, *right = b;
    int order = COMPARE(right->duration_ns, left->duration_ns);
    order = order ? order : COMPARE(left->begin_ns, right->begin_ns);
    return order ? order : compare_places(a, b);
}

void slowest_sort(struct slowest *slowest)
{
    VECTOR_SORT(&slowest->spans, compare_lengths);
    while (slowest->spans.count > slowest->wanted)
        free(slowest->spans.items[--slowest->spans.count].line);
}

bool slowest_can_print(struct slowest *slowest)
{
    slowest_sort(slowest);
    for (size_t i = 0; i < slowest->spans.count; i++)
        if (!slowest->spans.items[i].line && slowest->spans.items[i].span.part == EARLIER_PART)
            return false;
    return true;
}

/* The list grows to twice its size and is cut back, which settles the least that can enter. */
bool slowest_add(struct slowest *slowest, const struct span *span)
{
    if (!VECTOR_PUSH(&slowest->spans, (struct slow_span){.span = *span}))
        return false;
    if (slowest->spans.count == 2 * slowest->wanted + 64) {
        slowest_sort(slowest);
        slowest->least_ns = slowest->spans.items[slowest->wanted - 1].span.duration_ns;
    }
    return true;
}

struct rereading {
    const struct pass_request *pass;
    struct printer *printer;
    struct batch *batch;
    struct folder folder;
    struct buffer line;
};

static bool print_span(struct rereading *reading, struct event event, struct slow_span *slow)
{
    struct folding *folding = reading->pass->folding;
    const struct event *events = &event;
    struct derivation derivation = {.duration_ns = slow->span.duration_ns,
                                    .track = tracks_get(&folding->tracks, slow->span.track),
                                    .fate = FATE_PAIRED};
    reading->line.size = 0;
    if (!folding_fold_event(folding, &reading->folder, &event, slow->span.name, derivation,
                            &reading->batch->arena) ||
        !reading->printer->print(reading->printer,
                                 &(struct slice){&events, 1, .previous_time_ns = SPUR_NO_TIME},
                                 &reading->line, reading->pass->notices) ||
        !(slow->line = malloc(reading->line.size + 1)))
        return false;
    if ((slow->size = reading->line.size))
        memcpy(slow->line, reading->line.data, slow->size);
    return true;
}

/* Takes those of one part. */
static bool print_part(struct rereading *reading, struct slow_span *next, struct slow_span *end)
{
    struct batch *batch = reading->batch;
    struct feed feed;
    enum scan_status status =
        feed_open_unselected(&feed, reading->pass->selection, next->span.stream, next->span.part,
                             reading->pass->kind == PASS_FOLDED)
            ? SCAN_BATCH
            : SCAN_FAILED;
    uint32_t number = 0;
    while (next < end && status == SCAN_BATCH && (status = feed_read(&feed, batch)) == SCAN_BATCH) {
        for (const struct event *event = batch->events; event < batch->events + batch->count;
             event++) {
            for (; event->class && next < end && next->span.event == number; next++)
                status = print_span(reading, *event, next) ? status : SCAN_FAILED;
            number += event->class != NULL;
        }
    }
    feed_close(&feed);
    return status != SCAN_FAILED;
}

bool slowest_print(struct slowest *slowest, const struct pass_request *pass,
                   struct printer *printer)
{
    slowest_sort(slowest);
    VECTOR_SORT(&slowest->spans, compare_needs);
    size_t count = 0;
    while (count < slowest->spans.count && !slowest->spans.items[count].line)
        count++;
    struct rereading reading = {pass, printer, .batch = batch_new(USUAL_WINDOW_BYTES)};
    bool sound = reading.batch;
    for (size_t first = 0, end = 0; sound && first < count; first = end) {
        struct slow_span *spans = slowest->spans.items;
        while (end < count && spans[end].span.stream == spans[first].span.stream &&
               spans[end].span.part == spans[first].span.part)
            end++;
        sound = print_part(&reading, spans + first, spans + end);
    }
    slowest_sort(slowest);
    batch_free(reading.batch);
    folder_free(&reading.folder);
    buffer_free(&reading.line);
    return sound;
}

void slowest_free(struct slowest *slowest)
{
    for (size_t i = 0; i < slowest->spans.count; i++)
        free(slowest->spans.items[i].line);
    VECTOR_FREE(&slowest->spans);
    *slowest = (struct slowest){.wanted = slowest->wanted};
}
