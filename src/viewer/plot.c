/* The least and the greatest value of an expression in each pixel. */
#include "viewer/plot.h"

#include <math.h>

#include "base/threads.h"
#include "viewer/request.h"

enum {
    KEPT_PLOTS = 16,
    KEPT_CELLS = 1 << 18,
    FEWEST_CELLS_A_VIEW = 200,
};

struct extremes {
    double lowest, highest; /* NaN if there is no value */
};

struct kept_plot {
    struct kept_plot *next;
    char *text;
    char *where;
    struct extremes cells[KEPT_CELLS];
};

struct plotting {
    struct time_range view;
    size_t width;
    struct extremes *cells;
    pthread_mutex_t mutex;
    struct probe probe;
    struct probing probings[MOST_THREADS];
};

static void widen(struct extremes *cell, struct extremes by)
{
    *cell = (struct extremes){fmin(cell->lowest, by.lowest), fmax(cell->highest, by.highest)};
}

static void clear(struct extremes *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        cells[i] = (struct extremes){NAN, NAN};
}

static void add_run(struct plotting *plotting, size_t x, struct extremes run)
{
    lock_eagerly(&plotting->mutex);
    widen(&plotting->cells[x], run);
    pthread_mutex_unlock(&plotting->mutex);
}

static bool plot_events(void *context, unsigned worker, const struct event *events, size_t count,
                        struct notices *faults)
{
    (void)faults;
    struct plotting *plotting = context;
    struct probing *probing = &plotting->probings[worker];
    struct extremes run = {INFINITY, -INFINITY};
    size_t run_x = SIZE_MAX;
    for (const struct event *event = events; event < events + count; event++) {
        const struct class_probe *class =
            event->class ? probe_class(&plotting->probe, probing, event->class) : NULL;
        if (event->class && !class)
            return false;
        if (!class || !probe_decode(class, probing, event, NULL))
            continue;
        struct filter_value value = probe_value(class->bindings, probing, event);
        double number = filter_is_number(&value) ? filter_to_double(&value) : NAN;
        if (!isfinite(number))
            continue;
        size_t x = pixel_at(plotting->view, plotting->width, event->time_ns);
        if (x != run_x && run_x != SIZE_MAX)
            add_run(plotting, run_x, run);
        run = x == run_x ? (struct extremes){MIN(run.lowest, number), MAX(run.highest, number)}
                         : (struct extremes){number, number};
        run_x = x;
    }
    if (run_x != SIZE_MAX)
        add_run(plotting, run_x, run);
    return true;
}

static bool read_plot(struct request *request, const char *text, struct time_range view,
                      size_t width, struct extremes *cells)
{
    struct scene *scene = request->scene;
    struct plotting plotting = {
        .view = view, .width = width, .cells = cells, .mutex = PTHREAD_MUTEX_INITIALIZER};
    struct scene_query query;
    struct notices repeated = {0};
    clear(cells, width);
    bool is_read =
        request_select(request, (struct scene_question){view, .plot = text}, &query) &&
        ((probe_init(&plotting.probe, &query.plot, 1, scene->inputs.class_index_count) &&
          tally_events(&query.selection, scene->options->threads,
                       &(struct visitor){plot_events, &plotting}, &(struct tally){0}, &repeated)) ||
         fail_memory(&request->error));
    for (size_t i = 0; i < MOST_THREADS; i++)
        probing_free(&plotting.probings[i]);
    probe_free(&plotting.probe);
    scene_query_free(&query);
    notices_free(&repeated);
    return is_read;
}

void plots_free(struct kept_plot *plots)
{
    while (plots) {
        struct kept_plot *next = plots->next;
        free(plots->text);
        free(plots->where);
        free(plots);
        plots = next;
    }
}

/* Under the mutex of the plots. */
static const struct kept_plot *keep_plot(struct request *request, const char *text)
{
    struct scene *scene = request->scene;
    const char *where = request_filter(request) ? request_filter(request) : "";
    struct kept_plot **place = &scene->plots;
    for (int count = 1; *place; place = &(*place)->next, count++) {
        if (strcmp((*place)->text, text) == 0 && strcmp((*place)->where, where) == 0)
            return *place;
        if (count == KEPT_PLOTS)
            break;
    }
    plots_free(*place);
    *place = NULL;
    struct kept_plot *plot = calloc(1, sizeof *plot);
    if ((plot && (plot->text = strdup(text)) && (plot->where = strdup(where)))
            ? read_plot(request, text, scene->range, KEPT_CELLS, plot->cells)
            : fail_memory(&request->error)) {
        plot->next = scene->plots;
        return scene->plots = plot;
    }
    plots_free(plot);
    return NULL;
}

static bool draw_kept(struct request *request, const char *text, struct time_range view,
                      size_t width, struct extremes *pixels)
{
    struct scene *scene = request->scene;
    double cell_ns =
        ((double)((uint64_t)scene->range.end_ns - (uint64_t)scene->range.begin_ns) + 1) /
        KEPT_CELLS;
    clear(pixels, width);
    if (!watch_lock(&request->watch, &scene->plot_mutex, &request->error))
        return false;
    const struct kept_plot *plot = keep_plot(request, text);
    for (size_t cell = pixel_at(scene->range, KEPT_CELLS, view.begin_ns);
         plot && cell <= pixel_at(scene->range, KEPT_CELLS, view.end_ns); cell++)
        widen(&pixels[pixel_at(
                  view, width,
                  (int64_t)((uint64_t)scene->range.begin_ns + (uint64_t)((double)cell * cell_ns)))],
              plot->cells[cell]);
    pthread_mutex_unlock(&scene->plot_mutex);
    return plot != NULL;
}

bool answer_plot(struct request *request)
{
    struct scene *scene = request->scene;
    struct buffer *out = &request->json;
    const char *text = request_text(request, "of") ? request_text(request, "of") : "";
    struct time_range view;
    size_t width;
    if (!request_view(request, &view, &width))
        return false;
    struct extremes pixels[WIDEST_VIEW];
    size_t cell_count = pixel_at(scene->range, KEPT_CELLS, view.end_ns) -
                        pixel_at(scene->range, KEPT_CELLS, view.begin_ns);
    /* What is kept of a live trace would be out of date before it had served a second view. */
    bool is_drawn = (request->is_live || cell_count < FEWEST_CELLS_A_VIEW ||
                             scene_estimate(scene, view) <= 2 * (uint64_t)MOST_EVENTS_A_VIEW
                         ? read_plot
                         : draw_kept)(request, text, view, width, pixels);
    json_open_object(out, NULL);
    json_open_array(out, "points");
    for (size_t x = 0; is_drawn && x < width; x++) {
        if (isnan(pixels[x].lowest))
            continue;
        json_add_integer(out, NULL, x);
        json_add_float(out, NULL, pixels[x].lowest);
        json_add_float(out, NULL, pixels[x].highest);
    }
    json_close_array(out);
    request_put_warnings(request, "of", "plot");
    json_close_object(out);
    return is_drawn;
}
