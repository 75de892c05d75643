/* Finds the place in the table of what was chosen on the timeline. */
#include "viewer/paging.h"

enum likeness {
    UNLIKE,
    IN_ROW,
    HAS_NAME_INSIDE, /* as a system call's entry has its span's */
    HAS_NAME,
};

struct search {
    struct paging paging;
    struct placing *placing;
    struct placer placer;
    int32_t row; /* or NO_NUMBER for any */
    const char *name;
    struct probe *probe; /* or NULL: of a plot, whose value the event must have */
    double value;
    enum likeness best;
    struct table_place found;
};

static enum likeness compare_name(const struct event_class *class, const char *name)
{
    const char *own = class->name ? class->name : "";
    if (!name || strcmp(own, name) == 0 ||
        (class->annotations.phase == PHASE_BEGIN && span_name_size(class) == strlen(name) &&
         strncmp(own, name, strlen(name)) == 0))
        return HAS_NAME;
    return strstr(own, name) && class->annotations.phase != PHASE_END ? HAS_NAME_INSIDE : IN_ROW;
}

/* 1 or 0, or -1 without memory. */
static int has_value(struct search *search, const struct event *event)
{
    struct probing *probing = &search->placer.probing;
    const struct class_probe *class = probe_class(search->probe, probing, event->class);
    if (!class || !probe_decode(class, probing, event, NULL))
        return class ? 0 : -1;
    struct filter_value value = probe_value(class->bindings, probing, event);
    return filter_is_number(&value) && filter_to_double(&value) == search->value;
}

static bool consider(struct paging *paging, const struct event *event, struct notices *faults)
{
    (void)faults;
    struct search *search = (struct search *)paging;
    struct placed placed;
    if (!placing_place(search->placing, &search->placer, event, &placed))
        return false;
    int fits = search->row != NO_NUMBER && search->row != placed.row ? 0
               : search->probe                                       ? has_value(search, event)
                                                                     : 1;
    if (fits <= 0)
        return fits == 0;
    enum likeness likeness = compare_name(event->class, search->name);
    if (likeness > search->best) {
        search->best = likeness;
        search->found = paging->place;
    }
    if (likeness == HAS_NAME)
        paging->limit = paging->count + 1;
    return true;
}

static bool note_point(void *context, unsigned worker, const struct event *events, size_t count,
                       struct notices *faults)
{
    (void)worker, (void)faults;
    struct search *search = context;
    for (const struct event *event = events; event < events + count && !search->name; event++) {
        int fits = event->class ? has_value(search, event) : 0;
        struct placed placed;
        if (fits < 0 || (fits && !placing_place(search->placing, &search->placer, event, &placed)))
            return false;
        if (!fits)
            continue;
        search->row = placed.row;
        search->name = search->placing->roster->names[placed.name];
        search->found.time_ns = event->time_ns;
    }
    return true;
}

/* A plot of durations has spans where the table has their records, so the point is found first. */
static bool search_plot(struct request *request, struct search *search, struct time_range range)
{
    struct scene *scene = request->scene;
    const char *text = request_text(request, "of"), *only = request_text(request, "only");
    struct scene_question question = {range, only ? only : request_filter(request),
                                      text ? text : "", .wants_rows = true};
    struct scene_query query;
    struct probe probe = {0};
    struct notices repeated = {0};
    search->probe = &probe;
    search->name = NULL;
    bool sound = scene_select(scene, question, &request->watch, &query, &request->error) &&
                 ((probe_init(&probe, &query.plot, 1, scene->inputs.class_index_count) &&
                   tally_in_order(&query.selection, 1, &(struct visitor){note_point, search},
                                  &(struct tally){0}, &repeated)) ||
                  fail_memory(&request->error));
    search->probe = sound && !expression_needs_spans(query.plot) ? &probe : NULL;
    range = (struct time_range){search->found.time_ns, search->found.time_ns};
    sound = sound && (!search->name || paging_read(&search->paging, request, range, NO_LIMIT));
    search->probe = NULL;
    probe_free(&probe);
    scene_query_free(&query);
    notices_free(&repeated);
    return sound;
}

bool answer_locate(struct request *request)
{
    const char *row = request_text(request, "row"), *value = request_text(request, "value");
    struct search search = {.paging = {.take = consider, .wants_threads = true},
                            .placing = &request->scene->placing,
                            .row = row ? request_find_row(request, row, &row) : NO_NUMBER,
                            .name = request_text(request, "name"),
                            .value = value ? strtod(value, NULL) : 0};
    if (row && search.row == NO_NUMBER)
        return fail(&request->error, SPUR_EUSAGE, "row must be a key from api/rows");
    struct time_range range = ALL_TIME;
    bool is_searched = request_range(request, &range) &&
                       (value ? search_plot(request, &search, range)
                              : paging_read(&search.paging, request, range, NO_LIMIT));
    placer_free(&search.placer);
    struct buffer *out = &request->json;
    json_open_object(out, NULL);
    if (search.best) {
        json_open_object(out, "place");
        json_put_place(out, search.found);
        json_close_object(out);
    } else {
        json_add_null(out, "place");
    }
    json_close_object(out);
    return is_searched;
}
