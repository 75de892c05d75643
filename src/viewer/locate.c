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
    const struct row *row; /* or NULL for any */
    const char *name;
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

static bool consider(struct paging *paging, const struct event *event, struct notices *faults)
{
    (void)faults;
    struct search *search = (struct search *)paging;
    struct placed placed;
    if (!placing_place(search->placing, &search->placer, event, &placed))
        return false;
    const struct row *row = search->row;
    /* Only the summary knows which of its home's rows a task has. */
    if (row && (row->key.slot ? !placed.home || placed.home->fingerprint != row->key.subject
                              : row != &search->placing->roster->rows[placed.row]))
        return true;
    enum likeness likeness = compare_name(event->class, search->name);
    if (likeness > search->best) {
        search->best = likeness;
        search->found = paging->place;
    }
    if (likeness == HAS_NAME)
        paging->limit = paging->count + 1;
    return true;
}

/* No event is in a row of the state: any one may have changed it. */
static bool find_row(struct request *request, const struct row **row)
{
    const struct roster *roster = &request->scene->summary.roster;
    int64_t number = MOST_ROWS;
    size_t count;
    if (!request_integer(request, "row", 0, MOST_ROWS, &number))
        return false;
    const struct row **order = roster_order(roster, &count);
    if (!order)
        return fail_memory(&request->error);
    *row = (size_t)number < count && order[number]->key.kind != ROW_STATE ? order[number] : NULL;
    free(order);
    return true;
}

bool answer_locate(struct request *request)
{
    struct search search = {.paging = {.take = consider, .wants_threads = true},
                            .placing = &request->scene->placing,
                            .name = request_text(request, "name")};
    struct time_range range = ALL_TIME;
    bool is_searched = request_range(request, &range) && find_row(request, &search.row) &&
                       paging_read(&search.paging, request, range, NO_LIMIT);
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
