#include "viewer/scene.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/threads.h"
#include "viewer/overview.h"
#include "viewer/plot.h"
#include "viewer/summarising.h"

enum {
    GUESSED_EVENT_BYTES = 32
};

static bool note_time(void *time_ns, unsigned worker, const struct event *events, size_t count,
                      struct notices *faults)
{
    (void)worker, (void)faults;
    if (count && events[count - 1].time_ns != SPUR_NO_TIME)
        *(int64_t *)time_ns = events[count - 1].time_ns;
    return true;
}

/* Each request reads another range, so a limit on the number of events becomes one on their time.
 */
static bool end_at_limit(struct scene *scene, uint64_t limit, struct spur_error *error)
{
    for (size_t i = 0; i < scene->inputs.streams.count; i++) {
        if (!scene->inputs.streams.items[i]->clock) {
            notices_warn(&scene->messages, "--limit is not applied, since a stream has no clock");
            return true;
        }
    }
    struct scene_query query;
    struct notices repeated = {0};
    struct tally tally;
    int64_t last_ns = INT64_MIN;
    bool is_found = scene_select(scene, (struct scene_question){.range = ALL_TIME}, &scene->watch,
                                 &query, error);
    query.selection.limit = limit;
    is_found =
        is_found && (tally_in_order(&query.selection, 1, &(struct visitor){note_time, &last_ns},
                                    &tally, &repeated) ||
                     fail_memory(error));
    if (is_found && tally.events == limit)
        scene->bounds.range.end_ns = last_ns;
    scene_query_free(&query);
    notices_free(&repeated);
    return is_found;
}

static bool select_as_far_as(struct scene *scene, struct scene_question question,
                             enum query_step last, struct query_run run, struct scene_query *own,
                             struct spur_error *error)
{
    const struct query *wide = scene->options->query;
    struct query *query = &own->query;
    run.threads = scene->options->threads;
    run.shared = &scene->pairing;
    if (!query_narrow(query, wide, question.where, error) ||
        (question.plot && !(own->plot = query_parse(query, question.plot, "plot", error))))
        return false;
    /* Each request would need a pass of its own over the whole trace. */
    for (size_t i = 0; i < query->expressions.count; i++)
        if (query->expressions.items[i]->lookups)
            return fail(error, SPUR_EUSAGE, "the viewer cannot look up %s; spur cat and stats can",
                        query->expressions.items[i]->lookups->text);
    /* The end of a pair has fields of its own, which folding would hide. */
    query->folds &= !query->span_rules.pair_count;
    own->names_spans = query->where && selection_needs_spans_for(&scene->folded, query->where);
    query->folds |= own->names_spans;
    query->implied_spans = question.wants_spans ? IMPLIES_CALLS : IMPLIES_NO_SPANS;
    query->span_rules.tells_threads = question.wants_rows && scene->pairing.has_kernel;
    bool is_selected = query_select(query, run, last, error);
    own->selection.range = ranges_intersect(own->selection.range, question.range);
    return is_selected;
}

static struct query_run begin_query(struct scene *scene, struct scene_query *query,
                                    struct watch *watch, struct notices *notices)
{
    *query = (struct scene_query){.selection = scene->bounds};
    query->selection.is_within_another = true;
    query->selection.watch = watch;
    return (struct query_run){&query->selection, .notices = notices};
}

bool scene_select(struct scene *scene, struct scene_question question, struct watch *watch,
                  struct scene_query *query, struct spur_error *error)
{
    struct notices repeated = {0};
    bool is_selected = select_as_far_as(scene, question, QUERY_WHOLE,
                                        begin_query(scene, query, watch, &repeated), query, error);
    notices_free(&repeated);
    return is_selected;
}

bool scene_check(struct scene *scene, struct scene_question question, struct scene_query *query,
                 struct spur_error *error)
{
    struct notices repeated = {0};
    bool is_sound = select_as_far_as(scene, question, QUERY_UNPAIRED,
                                     begin_query(scene, query, NULL, &repeated), query, error);
    notices_free(&repeated);
    return is_sound;
}

void scene_query_free(struct scene_query *query)
{
    selection_free(&query->selection);
    query_free(&query->query);
}

/* Says once what is wrong with the scene's own query. */
static bool check_query(struct scene *scene, struct spur_error *error)
{
    struct scene_query query;
    bool is_sound = select_as_far_as(
        scene, (struct scene_question){ALL_TIME, .wants_spans = true}, QUERY_UNPAIRED,
        begin_query(scene, &query, NULL, &scene->messages), &query, error);
    scene_query_free(&query);
    return is_sound;
}

struct scene *scene_new(const struct scene_options *options, struct selection *bounds,
                        struct cache_entry *cache, struct spur_error *error)
{
    struct scene *scene = malloc(sizeof *scene);
    if (!scene) {
        (void)fail_memory(error);
        return NULL;
    }
    *scene = (struct scene){.options = options,
                            .inputs = *bounds->inputs,
                            .bounds = *bounds,
                            .user_count = 1,
                            .cache = *cache,
                            .plot_mutex = PTHREAD_MUTEX_INITIALIZER,
                            .sieve_mutex = PTHREAD_MUTEX_INITIALIZER};
    *bounds->inputs = (struct inputs){0};
    *cache = (struct cache_entry){0};
    bounds->stream_ranges = NULL;
    struct inputs *inputs = scene->bounds.inputs = &scene->inputs;
    scene->bounds.limit = NO_LIMIT;
    scene->bounds.watch = &scene->watch;
    bool is_made = ((inputs_measure(inputs, true) && inputs_find_start(inputs, &scene->start_ns)) ||
                    fail_memory(error)) &&
                   query_share_pairing(options->query, &scene->bounds, &scene->pairing, error);
    scene->folded = scene->bounds;
    scene->folded.folding = scene->pairing.folding;
    is_made = is_made && check_query(scene, error) &&
              (bounds->limit == NO_LIMIT || end_at_limit(scene, bounds->limit, error));
    scene->pairing.bounds.range = scene->bounds.range;
    for (size_t i = 0; i < inputs->streams.count; i++)
        scene->size_bytes += inputs->streams.items[i]->size_bytes;
    scene->range = ranges_intersect(streams_range(inputs->streams.items, inputs->streams.count),
                                    scene->bounds.range);
    if (scene->range.begin_ns > scene->range.end_ns || scene->range.begin_ns == SPUR_NO_TIME)
        scene->range = (struct time_range){SPUR_NO_TIME, SPUR_NO_TIME};
    if (is_made)
        return scene;
    scene_release(scene);
    return NULL;
}

void scene_release(struct scene *scene)
{
    if (!scene || --scene->user_count > 0)
        return;
    scene->watch.is_stopped = true;
    if (scene->has_thread)
        pthread_join(scene->thread, NULL);
    plots_free(scene->plots);
    class_cache_free(&scene->placing.classes);
    summariser_free(scene->summariser);
    summary_release(scene->summary);
    summary_release(scene->sieve.summary);
    free(scene->sieve.where);
    cache_free(&scene->cache);
    shared_pairing_free(&scene->pairing);
    free(scene->bounds.stream_ranges);
    inputs_close(&scene->inputs);
    notices_free(&scene->messages);
    free(scene);
}

uint64_t scene_estimate(struct scene *scene, struct time_range range)
{
    struct trace_summary *summary = scene->summary;
    const struct query *query = scene->options->query;
    const struct raster raster = raster_of(range, 1);
    uint64_t count = 0;
    summary_lock(summary);
    bool is_counted = summary->totals.is_whole && !query->where && !query->patterns.count;
    for (size_t i = 0; i < STREAM_LANES && is_counted; i++)
        count += (uint64_t)grid_draw(&summary->grid, summary->totals.stream_lanes[i].lane, true,
                                     &raster, NULL);
    summary_unlock(summary);
    for (size_t i = 0; i < scene->inputs.streams.count && !is_counted; i++)
        count += overview_draw_stream(scene->inputs.streams.items[i], &raster, NULL) /
                 GUESSED_EVENT_BYTES;
    return count;
}
