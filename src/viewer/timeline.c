/* The rows of a view, each with no more than its pixels can show. */
#include "base/threads.h"
#include "viewer/request.h"

enum {
    MOST_ROWS_A_VIEW = 100,
    MOST_SPANS_A_VIEW = 1500000,
    /* The summary knows no filter, so a longer wait is the only way to its events. */
    MOST_EVENTS_TO_FILTER = 20 * MOST_EVENTS_A_VIEW,
};

struct drawn_row {
    struct row row; /* as it was when the request came */
    uint64_t *counts;
    uint8_t *lit;
    uint32_t *names;                /* of some event in each pixel, plus 1 */
    uint64_t *slivers[MOST_LEVELS]; /* likewise, of spans narrower than a pixel */
    VECTOR(struct stored_span) spans;
};

struct drawing {
    struct request *request;
    struct time_range view;
    size_t width;
    uint64_t pixel_ns;
    const char *where;    /* or NULL */
    bool has_short_spans; /* else the grid stands for them */
    struct drawn_row rows[MOST_ROWS_A_VIEW];
    size_t row_count;
    uint8_t places[MOST_ROWS]; /* among those rows, plus 1 */
    struct placer *placers;
    struct table names; /* those used, each with its place in the answer, plus 1 */
    struct buffer name_list;
    struct arena arena;
};

/* Workers may meet at a pixel. Of its names the highest stays, so that the result is always the
 * same. */
static void add_run(struct drawn_row *row, size_t x, uint64_t count, uint32_t name)
{
    __atomic_fetch_add(&row->counts[x], count, __ATOMIC_RELAXED);
    for (uint32_t old = __atomic_load_n(&row->names[x], __ATOMIC_RELAXED); old < name;)
        if (__atomic_compare_exchange_n(&row->names[x], &old, name, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            break;
}

static bool draw_events(void *context, unsigned worker, const struct event *events, size_t count,
                        struct notices *faults)
{
    (void)faults;
    struct drawing *drawing = context;
    struct {
        size_t x;
        uint32_t count, name;
    } runs[MOST_ROWS_A_VIEW] = {0};
    for (const struct event *event = events; event < events + count; event++) {
        struct placed placed;
        if (!event->class)
            continue;
        if (!placing_place(&drawing->request->scene->placing, &drawing->placers[worker], event,
                           &placed))
            return false;
        if (!drawing->places[placed.row])
            continue;
        size_t place = drawing->places[placed.row] - 1u,
               x = pixel_at(drawing->view, drawing->width, event->time_ns);
        if (runs[place].count && runs[place].x != x) {
            add_run(&drawing->rows[place], runs[place].x, runs[place].count, runs[place].name);
            runs[place].count = runs[place].name = 0;
        }
        runs[place].x = x;
        runs[place].count++;
        runs[place].name = MAX(runs[place].name, (uint32_t)placed.name + 1);
    }
    for (size_t place = 0; place < drawing->row_count; place++)
        if (runs[place].count)
            add_run(&drawing->rows[place], runs[place].x, runs[place].count, runs[place].name);
    return true;
}

static bool read_events(struct drawing *drawing)
{
    struct request *request = drawing->request;
    unsigned threads = request->scene->options->threads;
    struct scene_query query;
    struct notices repeated = {0};
    drawing->placers = ARENA_ARRAY(&drawing->arena, struct placer, threads);
    struct scene_question question = {drawing->view, drawing->where, .wants_rows = true};
    bool is_read =
        scene_select(request->scene, question, &request->watch, &query, &request->error) &&
        ((drawing->placers &&
          tally_events(&query.selection, threads, &(struct visitor){draw_events, drawing},
                       &(struct tally){0}, &repeated)) ||
         fail_memory(&request->error));
    for (unsigned i = 0; drawing->placers && i < threads; i++)
        placer_free(&drawing->placers[i]);
    scene_query_free(&query);
    notices_free(&repeated);
    return is_read;
}

static uint64_t *slivers_of(struct drawing *drawing, struct drawn_row *row, size_t level)
{
    if (!row->slivers[level])
        row->slivers[level] = ARENA_ARRAY(&drawing->arena, uint64_t, drawing->width);
    return row->slivers[level];
}

static bool draw_spans(void *context, const struct stored_span *spans, size_t count)
{
    struct drawing *drawing = context;
    for (const struct stored_span *span = spans; span < spans + count; span++) {
        if (span->row >= MOST_ROWS || !drawing->places[span->row] ||
            span->begin_ns > drawing->view.end_ns || span_end(span) < drawing->view.begin_ns)
            continue;
        struct drawn_row *row = &drawing->rows[drawing->places[span->row] - 1];
        if (span->level >= row->row.level_count)
            continue;
        /* Only spans that overlap on the last level can be more than the pixels. */
        if (span->duration_ns >= drawing->pixel_ns &&
            row->spans.count < drawing->width * (row->row.level_count + 1)) {
            if (!VECTOR_PUSH(&row->spans, *span))
                return false;
        } else if (drawing->has_short_spans) {
            uint64_t *slivers = slivers_of(drawing, row, span->level);
            if (!slivers)
                return false;
            slivers[pixel_at(drawing->view, drawing->width, span->begin_ns)] = span->name + 1;
        }
    }
    return !drawing->request->watch.is_stopped;
}

/* Under the summary's lock. */
static bool take_row(struct drawing *drawing, const struct row *source, bool reads_events)
{
    const struct trace_summary *summary = &drawing->request->scene->summary;
    struct drawn_row *row = &drawing->rows[drawing->row_count++];
    drawing->places[source - summary->roster.rows] = (uint8_t)drawing->row_count;
    *row = (struct drawn_row){.row = *source,
                              .counts = ARENA_ARRAY(&drawing->arena, uint64_t, drawing->width),
                              .lit = ARENA_ARRAY(&drawing->arena, uint8_t, drawing->width),
                              .names = ARENA_ARRAY(&drawing->arena, uint32_t, drawing->width)};
    if (!row->counts || !row->lit || !row->names)
        return false;
    if (!reads_events)
        grid_draw(&summary->grid, source->event_lane, drawing->view, drawing->width, row->counts,
                  row->lit);
    for (size_t level = 0; level < source->level_count && !drawing->has_short_spans; level++) {
        if (!slivers_of(drawing, row, level))
            return false;
        grid_draw(&summary->grid, source->span_lanes[level], drawing->view, drawing->width,
                  row->slivers[level], NULL);
    }
    return true;
}

/* Also opens the answer, with the number of levels of every row. */
static bool consult_summary(struct drawing *drawing, size_t first, size_t count, bool reads_events,
                            struct span_extract *extract)
{
    struct trace_summary *summary = &drawing->request->scene->summary;
    struct buffer *out = &drawing->request->json;
    size_t row_count;
    const struct row **order = roster_order(&summary->roster, &row_count);
    bool is_taken = order != NULL;
    summary_lock(summary);
    span_store_extract(&summary->spans, drawing->view, 0, extract);
    if (!(drawing->has_short_spans = extract->most_count <= MOST_SPANS_A_VIEW)) {
        span_extract_free(extract);
        span_store_extract(&summary->spans, drawing->view, drawing->pixel_ns, extract);
    }
    json_open_object(out, NULL);
    json_add_time(out, "known_until",
                  reads_events ? drawing->view.end_ns
                               : MIN(summary->totals.reached_ns, drawing->view.end_ns));
    json_add_integer(out, "first_row", first);
    /* A state's row has no line for events, which a negative number tells. */
    json_open_array(out, "levels");
    for (size_t i = 0; is_taken && i < row_count; i++) {
        json_add_integer(out, NULL,
                         order[i]->key.kind == ROW_STATE ? -1 : (int64_t)order[i]->level_count);
        is_taken = i < first || i - first >= count || take_row(drawing, order[i], reads_events);
    }
    json_close_array(out);
    summary_unlock(summary);
    free(order);
    return is_taken;
}

/* The answer lists only the names that it uses. A number of 0 stands for none, and gives -1. */
static void put_name(struct drawing *drawing, uint64_t number)
{
    const struct roster *roster = &drawing->request->scene->summary.roster;
    void **slot = number && number <= roster->name_count
                      ? table_slot(&drawing->names, &number, sizeof number)
                      : NULL;
    if (slot && !*slot) {
        *slot = (void *)(uintptr_t)drawing->names.count;
        json_add_string(&drawing->name_list, NULL, roster->names[number - 1]);
    }
    json_add_integer(&drawing->request->json, NULL, slot ? (int64_t)(uintptr_t)*slot - 1 : -1);
}

static void put_slivers(struct drawing *drawing, const uint64_t *slivers, size_t level)
{
    struct buffer *out = &drawing->request->json;
    for (size_t x = 0, end; slivers && x < drawing->width; x = end) {
        for (end = x + 1; end < drawing->width && slivers[end] == slivers[x];)
            end++;
        if (!slivers[x])
            continue;
        json_add_integer(out, NULL, x);
        json_add_integer(out, NULL, (int64_t)(end - x));
        json_add_integer(out, NULL, level);
        put_name(drawing, slivers[x]);
    }
}

static void put_row(struct drawing *drawing, const struct drawn_row *row)
{
    struct buffer *out = &drawing->request->json;
    json_open_object(out, NULL);
    json_add_string(out, "label", row->row.label);
    json_open_array(out, "events");
    for (size_t x = 0; x < drawing->width; x++) {
        if (!row->counts[x] && !row->lit[x])
            continue;
        json_add_integer(out, NULL, x);
        json_add_integer(out, NULL, row->counts[x]);
        put_name(drawing, row->names[x]);
    }
    json_close_array(out);
    json_open_array(out, "slivers");
    for (size_t level = 0; level < row->row.level_count; level++)
        put_slivers(drawing, row->slivers[level], level);
    json_close_array(out);
    json_open_array(out, "spans");
    for (const struct stored_span *span = row->spans.items;
         span && span < row->spans.items + row->spans.count; span++) {
        json_add_integer(out, NULL,
                         (int64_t)((uint64_t)span->begin_ns - (uint64_t)drawing->view.begin_ns));
        json_add_integer(out, NULL, (int64_t)MIN(span->duration_ns, (uint64_t)INT64_MAX));
        json_add_integer(out, NULL, span->level);
        put_name(drawing, span->name + 1);
    }
    json_close_array(out);
    json_open_array(out, "open");
    for (size_t i = 0; row->spans.items && i < row->spans.count; i++)
        if (row->spans.items[i].is_open)
            json_add_integer(out, NULL, i);
    json_close_array(out);
    json_close_object(out);
}

/* A burst within a few cells of the grid can be seen only by reading it. */
static bool should_read(struct scene *scene, struct time_range view, uint64_t most_events)
{
    summary_lock(&scene->summary);
    bool is_within_cells =
        ((uint64_t)view.end_ns - (uint64_t)view.begin_ns) >> scene->summary.grid.shift < 16;
    summary_unlock(&scene->summary);
    return is_within_cells || scene_estimate(scene, view) <= most_events;
}

static bool draw(struct drawing *drawing, size_t first, size_t count)
{
    struct request *request = drawing->request;
    struct buffer *out = &request->json;
    struct span_extract extract = {0};
    bool reads_events = should_read(request->scene, drawing->view,
                                    drawing->where ? MOST_EVENTS_TO_FILTER : MOST_EVENTS_A_VIEW);
    unsigned rows_before = request->scene->summary.roster.row_count;
    bool is_drawn = consult_summary(drawing, first, count, reads_events, &extract) &&
                    span_extract_read(&extract, draw_spans, drawing);
    span_extract_free(&extract);
    if (!is_drawn)
        return fail_memory(&request->error);
    if (reads_events && !read_events(drawing))
        return false;
    json_add_bool(out, "is_filtered", reads_events && drawing->where);
    json_add_bool(out, "has_new_rows", request->scene->summary.roster.row_count > rows_before);
    json_open_array(out, "rows");
    for (size_t i = 0; i < drawing->row_count; i++)
        put_row(drawing, &drawing->rows[i]);
    json_close_array(out);
    json_open_array(out, "names");
    json_add_all(out, &drawing->name_list);
    json_close_array(out);
    json_close_object(out);
    return !drawing->name_list.failed || fail_memory(&request->error);
}

bool answer_timeline(struct request *request)
{
    struct drawing *drawing = calloc(1, sizeof *drawing);
    if (!drawing)
        return fail_memory(&request->error);
    int64_t first = 0, count = MOST_ROWS_A_VIEW;
    drawing->request = request;
    drawing->where = request_filter(request);
    bool is_drawn = request_view(request, &drawing->view, &drawing->width) &&
                    request_integer(request, "first_row", 0, MOST_ROWS, &first) &&
                    request_integer(request, "count", 0, MOST_ROWS_A_VIEW, &count);
    if (is_drawn) {
        drawing->pixel_ns =
            ((uint64_t)drawing->view.end_ns - (uint64_t)drawing->view.begin_ns) / drawing->width;
        is_drawn = draw(drawing, (size_t)first, (size_t)count);
    }
    for (size_t i = 0; i < drawing->row_count; i++)
        VECTOR_FREE(&drawing->rows[i].spans);
    table_free(&drawing->names);
    buffer_free(&drawing->name_list);
    arena_free(&drawing->arena);
    free(drawing);
    return is_drawn;
}
