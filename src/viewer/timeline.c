/* Some rows of a view, each with no more than its pixels can show. */
#include <math.h>

#include "base/threads.h"
#include "viewer/counting.h"
#include "viewer/request.h"

enum {
    MOST_ROWS_A_VIEW = 200,
    MOST_SPANS_A_VIEW = 1500000,
    /* Where the grid is this much finer than the pixels, only a few events are worth reading. */
    FINE_CELLS_A_PIXEL = 2,
    FEW_EVENTS = 200000,
    FEWEST_CELLS_A_VIEW = 16,
    NARROWEST_BOX = 2, /* in pixels; a shorter span only adds to their shares */
};

struct drawn_row {
    int32_t number;
    struct pixel *events;
    struct pixel *shares[LANES]; /* each NULL until it is needed */
    stored_spans spans;
};

struct drawing {
    struct request *request;
    struct raster raster;
    uint64_t box_ns;
    const char *where; /* or NULL */
    bool uses_grid;    /* for the spans that are in it */
    struct drawn_row rows[MOST_ROWS_A_VIEW];
    size_t row_count;
    uint8_t places[MOST_ROWS]; /* among those rows, plus 1 */
    struct placer *placers;
    pthread_mutex_t mutex;
    struct table names; /* those used, each with its place in the answer, plus 1 */
    struct buffer name_list;
    struct arena arena;
};

/* Events */

struct run {
    size_t x;
    uint32_t count, name;
};

/* Of a pixel's names the highest stays, so that the result does not depend on the workers. */
static void add_run(struct drawing *drawing, size_t place, struct run run)
{
    struct pixel *pixel = &drawing->rows[place].events[run.x];
    lock_eagerly(&drawing->mutex);
    *pixel = (struct pixel){pixel->amount + run.count, .name = MAX(pixel->name, run.name)};
    pthread_mutex_unlock(&drawing->mutex);
}

static bool draw_events(void *context, unsigned worker, const struct event *events, size_t count,
                        struct notices *faults)
{
    (void)faults;
    struct drawing *drawing = context;
    struct placer *placer = &drawing->placers[worker];
    struct run runs[MOST_ROWS_A_VIEW] = {0};
    placer_begin_batch(placer);
    for (const struct event *event = events; event < events + count; event++) {
        int32_t row;
        if (!event->class)
            continue;
        const struct placed_class *class =
            placing_place_quickly(&drawing->request->scene->placing, placer, event, &row);
        if (!class)
            return false;
        if (!drawing->places[row])
            continue;
        size_t place = drawing->places[row] - 1u,
               x = pixel_at(drawing->raster.view, drawing->raster.width, event->time_ns);
        struct run *run = &runs[place];
        if (run->count && run->x != x) {
            add_run(drawing, place, *run);
            *run = (struct run){0};
        }
        *run = (struct run){x, run->count + 1, MAX(run->name, (uint32_t) class->name + 1)};
    }
    for (size_t place = 0; place < drawing->row_count; place++)
        if (runs[place].count)
            add_run(drawing, place, runs[place]);
    return true;
}

static bool read_events(struct drawing *drawing)
{
    struct request *request = drawing->request;
    unsigned threads = request->scene->options->threads;
    struct scene_query query;
    struct notices repeated = {0};
    drawing->placers = ARENA_ARRAY(&drawing->arena, struct placer, threads);
    bool is_read =
        request_select(request, (struct scene_question){drawing->raster.view, .wants_rows = true},
                       &query) &&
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

/* A filter's first wide view costs a pass, whose counts serve the later ones. */
static bool fill_sieve(struct request *request, const char *where)
{
    struct scene *scene = request->scene;
    struct sieve *sieve = &scene->sieve;
    if (sieve->where && strcmp(sieve->where, where) == 0)
        return true;
    free(sieve->where);
    summary_release(sieve->summary);
    *sieve = (struct sieve){.summary = summary_new(scene->range, scene->size_bytes)};
    struct scene_query query;
    bool sound =
        request_select(request, (struct scene_question){ALL_TIME, .wants_rows = true}, &query) &&
        ((sieve->summary &&
          count_selection(sieve->summary, &scene->placing, &query.selection,
                          scene->options->threads) &&
          (sieve->where = strdup(where))) ||
         fail_memory(&request->error));
    scene_query_free(&query);
    return sound;
}

static void draw_counted(struct drawing *drawing, struct trace_summary *summary)
{
    summary_lock(summary);
    for (struct drawn_row *row = drawing->rows; row < drawing->rows + drawing->row_count; row++)
        grid_draw(&summary->grid, summary->roster.rows[row->number].event_lane, true,
                  &drawing->raster, row->events);
    summary_unlock(summary);
}

static bool draw_sieved(struct drawing *drawing)
{
    struct request *request = drawing->request;
    if (!watch_lock(&request->watch, &request->scene->sieve_mutex, &request->error))
        return false;
    bool is_filled = fill_sieve(request, drawing->where);
    if (is_filled)
        draw_counted(drawing, request->scene->sieve.summary);
    pthread_mutex_unlock(&request->scene->sieve_mutex);
    return is_filled;
}

/* A burst within a few cells of the grid can be seen only by reading it. */
static bool should_read(const struct drawing *drawing)
{
    struct scene *scene = drawing->request->scene;
    struct time_range view = drawing->raster.view;
    summary_lock(scene->summary);
    uint64_t cell_count =
        ((uint64_t)view.end_ns - (uint64_t)view.begin_ns) >> scene->summary->grid.shift;
    bool is_fine = scene->summary->totals.is_whole && !drawing->where &&
                   cell_count >= FINE_CELLS_A_PIXEL * drawing->raster.width;
    summary_unlock(scene->summary);
    /* In a trace of a kernel, a reading would wait for a whole pass. */
    if (!scene->is_summarised && scene->pairing.has_kernel && scene->pairing.state != PAIRED)
        return false;
    /* The sieve of a live trace would cost a whole pass for each view. */
    return cell_count < FEWEST_CELLS_A_VIEW || (drawing->where && drawing->request->is_live) ||
           scene_estimate(scene, view) <= (is_fine ? FEW_EVENTS : MOST_EVENTS_A_VIEW);
}

/* Spans */

static struct pixel *shares_of(struct drawing *drawing, struct drawn_row *row, size_t lane)
{
    if (!row->shares[lane])
        row->shares[lane] = ARENA_ARRAY(&drawing->arena, struct pixel, drawing->raster.width);
    return row->shares[lane];
}

static bool draw_spans(void *context, const struct stored_span *spans, size_t count)
{
    struct drawing *drawing = context;
    const struct raster *raster = &drawing->raster;
    for (const struct stored_span *span = spans; span < spans + count; span++) {
        if (span->row >= MOST_ROWS || !drawing->places[span->row] || span->lane >= LANES ||
            span->begin_ns > raster->view.end_ns || span_end(span) < raster->view.begin_ns)
            continue;
        struct drawn_row *row = &drawing->rows[drawing->places[span->row] - 1];
        /* Only spans that share a last lane can be more than the pixels. */
        if ((span->duration_ns >= drawing->box_ns || span->is_open) &&
            row->spans.count < MOST_LEVELS * raster->width) {
            if (!VECTOR_PUSH(&row->spans, *span))
                return false;
        } else if (!drawing->uses_grid || !span->is_in_grid) {
            struct pixel *shares = shares_of(drawing, row, span->lane);
            if (!shares)
                return false;
            raster_spread(raster, shares, span->begin_ns, span->duration_ns,
                          (double)span->duration_ns, span->name + 1);
        }
    }
    return !drawing->request->watch.is_stopped;
}

static bool draw_all_spans(struct drawing *drawing)
{
    struct trace_summary *summary = drawing->request->scene->summary;
    struct span_wish wish = {drawing->raster.view, 0, STORED_SPANS};
    struct span_extract extract = {0};
    bool sound = true;
    summary_lock(summary);
    for (size_t i = 0; i < drawing->row_count; i++)
        wish.kinds |= summary->roster.rows[drawing->rows[i].number].has_states ? STORED_STATES : 0;
    summary_extract(summary, wish, &extract);
    bool is_fine = ldexp(FINE_CELLS_A_PIXEL, (int)summary->grid.shift) <= drawing->raster.pixel_ns;
    if ((drawing->uses_grid = extract.most_count > (is_fine ? FEW_EVENTS : MOST_SPANS_A_VIEW))) {
        span_extract_free(&extract);
        wish.least_ns = drawing->box_ns;
        summary_extract(summary, wish, &extract);
    }
    for (size_t i = 0; sound && drawing->uses_grid && i < drawing->row_count; i++) {
        const uint32_t *lanes = summary->roster.rows[drawing->rows[i].number].lanes;
        for (size_t lane = 0; sound && lane < LANES; lane++)
            if (lanes[lane] && (sound = shares_of(drawing, &drawing->rows[i], lane)))
                grid_draw(&summary->grid, lanes[lane], false, &drawing->raster,
                          drawing->rows[i].shares[lane]);
    }
    summary_unlock(summary);
    extract.failed |= !sound;
    return span_extract_read(&extract, draw_spans, drawing) ||
           fail_memory(&drawing->request->error);
}

/* The answer */

/* It lists only the names that it uses. A number of 0 stands for none, and gives -1. */
static void put_name(struct drawing *drawing, uint64_t number)
{
    const struct roster *roster = &drawing->request->scene->summary->roster;
    void **slot =
        number && number <= roster->name_count ? table_slot_pair(&drawing->names, number, 0) : NULL;
    if (slot && !*slot) {
        *slot = (void *)(uintptr_t)drawing->names.count;
        json_add_string(&drawing->name_list, NULL, roster->names[number - 1]);
    }
    json_add_integer(&drawing->request->json, NULL, slot ? (int64_t)(uintptr_t)*slot - 1 : -1);
}

/* Only a pixel that is covered from side to side has 100. */
static int percent_of(const struct drawing *drawing, const struct pixel *pixel)
{
    double percent = 100 * pixel->amount / drawing->raster.pixel_ns;
    return percent >= 99.95 ? 100 : (int)MIN(round(percent), 99.0);
}

static void put_shares(struct drawing *drawing, const struct pixel *pixels, size_t lane)
{
    struct buffer *out = &drawing->request->json;
    for (size_t x = 0, end; pixels && x < drawing->raster.width; x = end) {
        int percent = percent_of(drawing, &pixels[x]);
        for (end = x + 1; end < drawing->raster.width && pixels[end].name == pixels[x].name &&
                          percent_of(drawing, &pixels[end]) == percent;)
            end++;
        if (!pixels[x].name)
            continue;
        json_add_integer(out, NULL, x);
        json_add_integer(out, NULL, end - x);
        json_add_integer(out, NULL, lane);
        put_name(drawing, pixels[x].name);
        json_add_integer(out, NULL, percent);
    }
}

static void put_row(struct drawing *drawing, const struct drawn_row *row)
{
    struct buffer *out = &drawing->request->json;
    json_open_object(out, NULL);
    json_add_row(out, "key", &drawing->request->scene->summary->roster, row->number);
    json_add_string(
        out, "label",
        roster_facts(&drawing->request->scene->summary->roster, (size_t)row->number).label);
    json_open_array(out, "events");
    for (size_t x = 0; x < drawing->raster.width; x++) {
        if (!row->events[x].name)
            continue;
        json_add_integer(out, NULL, x);
        json_add_integer(out, NULL, (int64_t)row->events[x].amount);
        put_name(drawing, row->events[x].name);
    }
    json_close_array(out);
    json_open_array(out, "shares");
    for (size_t lane = 0; lane < LANES; lane++)
        put_shares(drawing, row->shares[lane], lane);
    json_close_array(out);
    json_open_array(out, "spans");
    for (size_t i = 0; i < row->spans.count; i++) {
        const struct stored_span *span = &row->spans.items[i];
        json_add_integer(out, NULL, (int128_t)span->begin_ns - drawing->raster.view.begin_ns);
        json_add_integer(out, NULL, span->duration_ns);
        json_add_integer(out, NULL, span->lane);
        put_name(drawing, span->name + 1);
        json_add_integer(out, NULL, span->is_open);
    }
    json_close_array(out);
    json_close_object(out);
}

/* By their keys, or else by their places in api/rows. */
static bool take_rows(struct drawing *drawing)
{
    struct request *request = drawing->request;
    const char *keys = request_text(request, "rows");
    int64_t first = 0, count = MOST_ROWS_A_VIEW,
            row_count = request->scene->summary->roster.row_count;
    if (!request_integer(request, "first_row", 0, MOST_ROWS, &first) ||
        !request_integer(request, "count", 0, MOST_ROWS_A_VIEW, &count))
        return false;
    for (int64_t i = 0; (keys ? *keys != '\0' : first + i < row_count) && i < count; i++) {
        int32_t number = keys ? request_find_row(request, keys, &keys) : (int32_t)(first + i);
        if (keys)
            keys += *keys == ',';
        if (number == NO_NUMBER || drawing->places[number])
            continue;
        struct drawn_row *row = &drawing->rows[drawing->row_count++];
        drawing->places[row->number = number] = (uint8_t)drawing->row_count;
        if (!(row->events = ARENA_ARRAY(&drawing->arena, struct pixel, drawing->raster.width)))
            return fail_memory(&request->error);
    }
    return true;
}

static bool draw(struct drawing *drawing)
{
    struct request *request = drawing->request;
    struct buffer *out = &request->json;
    bool reads = should_read(drawing), is_whole = request->scene->is_summarised;
    if (!take_rows(drawing) || !draw_all_spans(drawing) || (reads && !read_events(drawing)) ||
        (!reads && drawing->where && !draw_sieved(drawing)))
        return false;
    if (!reads && !drawing->where)
        draw_counted(drawing, request->scene->summary);
    json_open_object(out, NULL);
    json_add_bool(out, "has_all_events", reads || is_whole);
    json_add_bool(out, "is_exact", reads);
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
    struct time_range view;
    size_t width;
    if (!request_view(request, &view, &width))
        return false;
    struct drawing *drawing = calloc(1, sizeof *drawing);
    if (!drawing)
        return fail_memory(&request->error);
    drawing->request = request;
    drawing->where = request_filter(request);
    drawing->raster = raster_of(view, width);
    drawing->box_ns = (uint64_t)MIN(NARROWEST_BOX * drawing->raster.pixel_ns, 0x1p63);
    drawing->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    bool is_drawn = draw(drawing);
    for (size_t i = 0; i < drawing->row_count; i++)
        VECTOR_FREE(&drawing->rows[i].spans);
    table_free(&drawing->names);
    buffer_free(&drawing->name_list);
    arena_free(&drawing->arena);
    free(drawing);
    return is_drawn;
}
