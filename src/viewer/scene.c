#include "viewer/scene.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/threads.h"
#include "viewer/overview.h"
#include "viewer/plot.h"

enum {
    BYTES_A_CELL = 32 << 10,
    FEWEST_CELLS = 4096,
    GUESSED_EVENT_BYTES = 32,
};

static bool init_summary(struct scene *scene)
{
    struct trace_summary *summary = &scene->summary;
    *summary = (struct trace_summary){
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .totals = {.times = {INT64_MAX, SPUR_NO_TIME}, .reached_ns = SPUR_NO_TIME},
        .spans.fd = -1};
    grid_init(&summary->grid, scene->range,
              MAX(scene->size_bytes / BYTES_A_CELL, (uint64_t)FEWEST_CELLS));
    return roster_init(&summary->roster);
}

static void free_summary(struct trace_summary *summary)
{
    roster_free(&summary->roster);
    grid_free(&summary->grid);
    span_store_free(&summary->spans);
    VECTOR_FREE(&summary->gaps);
    if (summary->spans.fd >= 0)
        close(summary->spans.fd);
}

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
                            .summary.spans.fd = -1,
                            .cache = *cache,
                            .plot_mutex = PTHREAD_MUTEX_INITIALIZER};
    *bounds->inputs = (struct inputs){0};
    *cache = (struct cache_entry){0};
    bounds->stream_ranges = NULL;
    struct inputs *inputs = scene->bounds.inputs = &scene->inputs;
    scene->bounds.limit = NO_LIMIT;
    scene->bounds.watch = &scene->watch;
    bool is_made = (inputs_measure(inputs, true) || fail_memory(error)) &&
                   query_share_pairing(options->query, &scene->bounds, &scene->pairing, error) &&
                   check_query(scene, error) &&
                   (bounds->limit == NO_LIMIT || end_at_limit(scene, bounds->limit, error));
    scene->pairing.bounds.range = scene->bounds.range;
    for (size_t i = 0; i < inputs->streams.count; i++)
        scene->size_bytes += inputs->streams.items[i]->size_bytes;
    scene->range = ranges_intersect(streams_range(inputs->streams.items, inputs->streams.count),
                                    scene->bounds.range);
    if (scene->range.begin_ns > scene->range.end_ns || scene->range.begin_ns == SPUR_NO_TIME)
        scene->range = (struct time_range){SPUR_NO_TIME, SPUR_NO_TIME};
    if (is_made && ((init_summary(scene) &&
                     placing_init(&scene->placing, inputs, &scene->pairing.folding->tracks,
                                  &scene->summary.roster)) ||
                    fail_memory(error)))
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
    free_summary(&scene->summary);
    cache_free(&scene->cache);
    shared_pairing_free(&scene->pairing);
    free(scene->bounds.stream_ranges);
    inputs_close(&scene->inputs);
    notices_free(&scene->messages);
    free(scene);
}

uint64_t scene_estimate(struct scene *scene, struct time_range range)
{
    struct trace_summary *summary = &scene->summary;
    const struct query *query = scene->options->query;
    uint64_t count = 0;
    summary_lock(summary);
    bool is_counted =
        summary->totals.reached_ns >= range.end_ns && !query->where && !query->patterns.count;
    for (size_t i = 0; i < STREAM_LANES && is_counted; i++)
        count += grid_draw(&summary->grid, summary->totals.stream_lanes[i], range, 1, NULL, NULL);
    summary_unlock(summary);
    for (size_t i = 0; i < scene->inputs.streams.count && !is_counted; i++)
        count += overview_draw_stream(scene->inputs.streams.items[i], range, 1, NULL) /
                 GUESSED_EVENT_BYTES;
    return count;
}

static bool add_state(struct scene *scene, struct spur_error *error)
{
    const struct scene_options *options = scene->options;
    /* The state at a time comes from all the events before it. */
    struct selection all = scene->bounds;
    all.range.begin_ns = INT64_MIN;
    return summary_add_state(&scene->summary, &all, &options->query->rules,
                             options->state_glob ? options->state_glob : "cpu[*]/name",
                             options->threads, error);
}

static bool add_events(struct scene *scene, enum summary_parts parts, struct spur_error *error)
{
    struct scene_question question = {ALL_TIME, .wants_spans = parts & SUMMARY_SPANS,
                                      .wants_rows = true};
    struct scene_query query;
    bool is_added = scene_select(scene, question, &scene->watch, &query, error) &&
                    summary_add_events(&scene->summary, &scene->placing, &query.selection, parts,
                                       scene->options->threads, error);
    scene_query_free(&query);
    return is_added;
}

/* A selection can take one record of a span and leave the other, so then each has its own pass. */
static bool add_records_and_spans(struct scene *scene, struct spur_error *error)
{
    const struct query *query = scene->options->query;
    bool is_added =
        selection_is_all(&scene->bounds) && !query->where && !query->patterns.count &&
                (!query->folds || query->span_rules.pair_count)
            ? add_events(scene, SUMMARY_BOTH, error)
            : add_events(scene, SUMMARY_RECORDS, error) && add_events(scene, SUMMARY_SPANS, error);
    const struct notices *warnings = &scene->pairing.warnings;
    summary_lock(&scene->summary);
    for (size_t i = 0; is_added && i < warnings->list.count; i++)
        summary_warn(&scene->summary, warnings->list.items[i].shown.message);
    summary_unlock(&scene->summary);
    return is_added;
}

static void *summarise(void *argument)
{
    struct scene *scene = argument;
    struct trace_summary *summary = &scene->summary;
    struct spur_error *error = &scene->failure;
    bool has_state = scene->options->state_glob != NULL;
    for (size_t i = 0; i < scene->inputs.traces.count; i++)
        has_state |= scene->inputs.traces.items[i]->has_switches;
    has_state &= scene->range.begin_ns != SPUR_NO_TIME;
    scene->watch.total_bytes += scene->size_bytes * has_state;
    bool is_made = add_records_and_spans(scene, error) && (!has_state || add_state(scene, error));
    summary_lock(summary);
    is_made = is_made && span_store_flush(&summary->spans, error);
    summary_unlock(summary);
    /* Nothing changes it any more. A cache that cannot be written costs only time. */
    if (is_made && scene->cache.draft_path && summary_save(summary, scene->cache.stamp, NULL))
        cache_keep_draft(&scene->cache);
    error->code = is_made ? 0 : error->code;
    scene->is_summarised = true;
    return NULL;
}

void scene_summarise(struct scene *scene, bool waits)
{
    struct span_store *spans = &scene->summary.spans;
    if ((spans->fd = cache_open(&scene->cache)) >= 0) {
        scene->is_summarised = summary_load(&scene->summary, scene->cache.stamp);
        if (scene->is_summarised)
            return;
        free_summary(&scene->summary);
        if (!init_summary(scene))
            error_set(&scene->failure, SPUR_ENOMEM, "out of memory");
    }
    spans->name = scene->cache.path;
    if ((spans->fd = cache_open_draft(&scene->cache)) < 0) {
        spans->name = "the temporary file";
        spans->fd = file_open_temporary(&scene->failure);
    }
    if (scene->failure.code)
        scene->is_summarised = true;
    else if (waits || !(scene->has_thread = thread_start(&scene->thread, summarise, scene)))
        summarise(scene);
}
