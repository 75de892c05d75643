#include "query/follow/window.h"

/* The two parts at the window's edges each get a scanner of their own, whose items are counted. */
struct window_scanner {
    struct scanner scanner;
    struct stream_window window;
    const struct stream *stream;
    struct scan_request request; /* what is still to be opened */
    struct scanner *inner;
    struct item_counts seen, least, most;
    bool is_at_edge;
    bool doubts_counts;
};

static bool open_next(struct window_scanner *s)
{
    const struct stream_window *window = &s->window;
    struct scan_request request = s->request;
    bool is_first = request.first_part == window->begin.part,
         is_last = request.first_part == window->end.part;
    s->is_at_edge = is_first || is_last;
    s->seen = (struct item_counts){0};
    s->least = is_first ? window->begin.items : s->seen;
    s->most = is_last ? window->end.items : (struct item_counts){UINT64_MAX, UINT64_MAX};
    request.end_part =
        s->is_at_edge ? request.first_part + 1 : MIN(request.end_part, window->end.part);
    request.range = s->is_at_edge ? ALL_TIME : request.range;
    s->request.first_part = request.end_part;
    return (s->inner = s->stream->open(s->stream, &request)) != NULL;
}

static void keep_inside(struct window_scanner *s, struct batch *batch)
{
    struct event *kept = batch->events;
    for (const struct event *event = kept, *end = event + batch->count; event < end; event++) {
        uint64_t number = event->class ? s->seen.events++ : s->seen.notices++;
        if (event->class ? number >= s->least.events && number < s->most.events
                         : number >= s->least.notices && number < s->most.notices)
            *kept++ = *event;
    }
    batch->count = (uint32_t)(kept - batch->events);
}

static void forget_counts(struct window_scanner *s, const struct batch *batch)
{
    for (uint32_t i = 0; i < batch->count && (s->doubts_counts &= !batch->events[i].class); i++) {
        struct spur_notice *shown = &((struct notice *)batch->events[i].notice)->shown;
        if (shown->kind == SPUR_NOTICE_LOST_PACKETS || shown->kind == SPUR_NOTICE_LOST_EVENTS)
            shown->count = 0;
    }
}

static enum scan_status read_batch(struct scanner *scanner, struct batch *batch)
{
    struct window_scanner *s = (struct window_scanner *)scanner;
    if (!s->inner && s->request.first_part >= s->request.end_part)
        return SCAN_END;
    if (!s->inner && !open_next(s))
        return SCAN_FAILED;
    bool has_all = s->seen.events >= s->most.events && s->seen.notices >= s->most.notices;
    enum scan_status status = has_all ? SCAN_END : s->inner->read(s->inner, batch);
    if (s->is_at_edge)
        keep_inside(s, batch);
    forget_counts(s, batch);
    if (status != SCAN_END)
        return status;
    s->inner->close(s->inner);
    s->inner = NULL;
    return SCAN_BATCH;
}

static void close_scanner(struct scanner *scanner)
{
    struct window_scanner *s = (struct window_scanner *)scanner;
    if (s->inner)
        s->inner->close(s->inner);
    free(s);
}

struct scanner *window_open_scanner(const struct stream_window *window, const struct stream *stream,
                                    const struct scan_request *request)
{
    struct window_scanner *s = malloc(sizeof *s);
    if (!s)
        return NULL;
    *s = (struct window_scanner){.scanner = {read_batch, close_scanner},
                                 .window = *window,
                                 .stream = stream,
                                 .request = *request,
                                 /* A recording's first file is one empty packet, which stays. */
                                 .doubts_counts = window->is_outrun && request->first_part <= 1};
    s->request.first_part = MAX(request->first_part, window->begin.part);
    s->request.end_part = MIN(request->end_part, window->end.part + 1);
    return &s->scanner;
}
