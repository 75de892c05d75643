#include "viewer/scene.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/file.h"
#include "base/threads.h"
#include "query/spans/folding.h"
#include "viewer/overview.h"
#include "viewer/plot.h"

enum {
    BYTES_A_CELL = 32 << 10,
    FEWEST_CELLS = 4096,
    GUESSED_EVENT_BYTES = 32,
    LOCK_PAUSE_MS = 2,
    MOST_UNASKED_END_FIELDS = 8,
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
static bool end_at_limit(struct scene *scene, uint64_t limit)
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
    bool is_found = scene_select(scene, ALL_TIME, NULL, false, &scene->watch, &query, NULL);
    query.selection.limit = limit;
    is_found =
        is_found && tally_in_order(&query.selection, 1, &(struct visitor){note_time, &last_ns},
                                   &tally, &repeated);
    if (is_found && tally.events == limit)
        scene->bounds.range.end_ns = last_ns;
    scene_query_free(&query);
    notices_free(&repeated);
    return is_found;
}

static void check_patterns(struct scene *scene)
{
    const struct scene_options *options = scene->options;
    struct selection folded = scene->bounds;
    folded.folding = scene->folding;
    for (size_t i = 0; i < options->pattern_count; i++)
        selection_check_pattern(&folded, options->patterns[i], &scene->messages);
    for (size_t i = 0; i < 2 * options->span_rules.pair_count; i++)
        selection_check_pattern(&scene->bounds, options->span_rules.pairs[i / 2].names[i % 2],
                                &scene->messages);
}

/* Filters come after the pairing, and each field that it keeps costs space for every span. */
static void keep_likely_fields(struct span_rules *rules, const struct event_class *class)
{
    struct arena arena = {0};
    struct meaning meaning = meaning_of(class);
    struct span_role roles[MOST_ROLES];
    int count = span_roles_find(rules, class, &meaning, &arena, roles);
    for (int i = 0; i < count && roles[i].side == SIDE_END; i++) {
        for (uint32_t j = 0; j < scope_size(class, SCOPE_PAYLOAD); j++) {
            const char *name = class->scopes[SCOPE_PAYLOAD]->members[j].name;
            if (rules->end_field_count < MOST_UNASKED_END_FIELDS &&
                (roles[i].family >= FAMILY_PAIR ||
                 (roles[i].family == FAMILY_SYSTEM_CALL && strcmp(name, "ret") == 0)))
                span_rules_keep(rules, name);
        }
    }
    arena_free(&arena);
}

static struct folding *plan_folding(struct scene *scene)
{
    struct span_rules rules = scene->options->span_rules;
    rules.tells_threads = rules.tells_fates = true;
    for (size_t i = 0; i < scene->inputs.traces.count; i++) {
        const struct trace *trace = scene->inputs.traces.items[i];
        scene->has_kernel |= trace->has_switches || trace->has_kernel_events;
        for (size_t j = 0; !trace->classes_to_come && j < trace->class_count; j++)
            keep_likely_fields(&rules, trace->classes[j]);
    }
    return folding_new(&scene->inputs, &rules);
}

struct scene *scene_new(const struct scene_options *options, struct selection *bounds,
                        struct journal_cache *cache)
{
    struct scene *scene = malloc(sizeof *scene);
    if (!scene)
        return NULL;
    *scene = (struct scene){.options = options,
                            .inputs = *bounds->inputs,
                            .bounds = *bounds,
                            .user_count = 1,
                            .pairing_mutex = PTHREAD_MUTEX_INITIALIZER,
                            .summary.spans.fd = -1,
                            .cache = *cache,
                            .plot_mutex = PTHREAD_MUTEX_INITIALIZER};
    *bounds->inputs = (struct inputs){0};
    *cache = (struct journal_cache){0};
    bounds->stream_ranges = NULL;
    struct inputs *inputs = scene->bounds.inputs = &scene->inputs;
    scene->bounds.limit = NO_LIMIT;
    bool is_made = (scene->folding = plan_folding(scene)) && inputs_measure(inputs, true) &&
                   (bounds->limit == NO_LIMIT || end_at_limit(scene, bounds->limit));
    if (is_made)
        check_patterns(scene);
    for (size_t i = 0; i < inputs->streams.count; i++)
        scene->size_bytes += inputs->streams.items[i]->size_bytes;
    scene->range = ranges_intersect(streams_range(inputs->streams.items, inputs->streams.count),
                                    scene->bounds.range);
    if (scene->range.begin_ns > scene->range.end_ns || scene->range.begin_ns == SPUR_NO_TIME)
        scene->range = (struct time_range){SPUR_NO_TIME, SPUR_NO_TIME};
    if (is_made && init_summary(scene) &&
        placing_init(&scene->placing, inputs, &scene->folding->tracks, &scene->summary.roster))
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
    folding_free(scene->folding);
    free(scene->bounds.stream_ranges);
    inputs_close(&scene->inputs);
    notices_free(&scene->messages);
    free(scene);
}

static void keep_warnings(struct scene *scene, struct notices *warnings)
{
    /* A summary from the cache has them. */
    if (scene->is_summarised)
        return;
    folding_warn_of_doubt(scene->folding, warnings);
    summary_lock(&scene->summary);
    for (size_t i = 0; i < warnings->list.count; i++)
        summary_warn(&scene->summary, warnings->list.items[i].shown.message);
    summary_unlock(&scene->summary);
}

bool scene_lock(pthread_mutex_t *mutex, const struct watch *watch, struct spur_error *error)
{
    while (pthread_mutex_trylock(mutex) != 0) {
        if (watch->is_stopped)
            return fail(error, SPUR_EIO, "the request was given up");
        poll(NULL, 0, LOCK_PAUSE_MS);
    }
    return true;
}

/* It serves all later requests, so it does not stop with the one that began it. */
static bool pair(struct scene *scene, const struct watch *watch, struct spur_error *error)
{
    if (!scene_lock(&scene->pairing_mutex, watch, error))
        return false;
    struct selection all = scene->bounds;
    struct notices warnings = {0};
    all.watch = &scene->watch;
    if (scene->pairing == NOT_PAIRED_YET) {
        bool is_made =
            folding_pair(scene->folding, &all, scene->options->threads, NULL, &warnings, error);
        keep_warnings(scene, &warnings);
        scene->pairing = is_made ? PAIRED : PAIRING_FAILED;
    } else if (scene->pairing == PAIRING_FAILED) {
        error_set(error, SPUR_EIO, "the spans could not be paired");
    }
    bool is_paired = scene->pairing == PAIRED;
    pthread_mutex_unlock(&scene->pairing_mutex);
    notices_free(&warnings);
    return is_paired;
}

struct expression *scene_parse(const struct scene *scene, const char *text, const char *place,
                               struct spur_error *error)
{
    const struct inputs *inputs = &scene->inputs;
    struct expression *expression = expression_parse(text, place, error);
    if (expression && expression->lookups) {
        error_set(error, SPUR_EUSAGE, "%s: the viewer cannot look up %s; spur cat and stats can",
                  place, expression->lookups->text);
        expression_free(expression);
        return NULL;
    }
    if (expression)
        expression_resolve_times(
            expression, streams_range(inputs->streams.items, inputs->streams.count).begin_ns,
            scene->options->in_utc);
    return expression;
}

/* The user's own is parsed alone first, so that an error has its column. */
static bool parse_filters(const struct scene *scene, const char *first, const char *second,
                          struct scene_query *query, struct spur_error *error)
{
    if (!first && !second)
        return true;
    if (!(query->filter = scene_parse(scene, second ? second : first, "filter", error)) || !first ||
        !second)
        return query->filter != NULL;
    struct expression *alone = query->filter;
    const char *both = arena_printf(&alone->arena, "(%s) && (%s)", first, second);
    query->filter = both ? scene_parse(scene, both, "filter", error) : NULL;
    expression_free(alone);
    return query->filter || (!both && fail_memory(error));
}

static bool keep_records(struct scene *scene, struct scene_query *query, struct spur_error *error)
{
    struct selection *selection = &query->selection;
    selection->spares_threads = false;
    if (selection->folding)
        return true;
    selection->folding = scene->folding;
    selection->keeps_records = true;
    return pair(scene, selection->watch, error);
}

bool scene_tell_threads(struct scene *scene, struct scene_query *query, struct spur_error *error)
{
    return !scene->has_kernel || keep_records(scene, query, error);
}

static bool keeps_end_field(const struct span_rules *rules, const char *name)
{
    for (size_t i = 0; i < rules->end_field_count; i++)
        if (strcmp(rules->end_fields[i].name, name) == 0)
            return true;
    return false;
}

bool scene_serve(struct scene *scene, const struct expression *expression,
                 struct scene_query *query, struct spur_error *error)
{
    for (const struct reference *each = expression->references; each; each = each->next)
        if (each->scopes == IN_END &&
            !keeps_end_field(&scene->folding->classes.rules, each->steps->name))
            return fail(error, SPUR_EUSAGE,
                        "the viewer has not kept event.end.%s; it keeps the fields that its own "
                        "--where names",
                        each->steps->name);
    return expression_uses(expression, OWN_THREAD_NAME)
               ? keep_records(scene, query, error)
               : !expression_uses(expression, OWN_THREAD) ||
                     scene_tell_threads(scene, query, error);
}

bool scene_select(struct scene *scene, struct time_range range, const char *where, bool folds,
                  struct watch *watch, struct scene_query *query, struct spur_error *error)
{
    const struct scene_options *options = scene->options;
    *query = (struct scene_query){.selection = scene->bounds};
    struct selection *selection = &query->selection;
    selection->range = ranges_intersect(selection->range, range);
    selection->watch = watch;
    if (!parse_filters(scene, options->where, where, query, error))
        return false;
    query->asks_for_spans =
        options->folds || (query->filter && expression_needs_spans(query->filter));
    selection->spares_threads = !scene->has_kernel;
    if (folds || query->asks_for_spans) {
        if (!pair(scene, watch, error))
            return false;
        selection->folding = scene->folding;
    }
    if (query->filter && !scene_serve(scene, query->filter, query, error))
        return false;
    struct notices repeated = {0};
    bool is_made =
        !query->filter ||
        selection_set_filter(selection, (const struct expression *const *)&query->filter);
    for (size_t i = 0; i < options->pattern_count && is_made; i++)
        is_made = selection_add_names(selection, options->patterns[i], &repeated);
    notices_free(&repeated);
    return is_made || fail_memory(error);
}

void scene_query_free(struct scene_query *query)
{
    query->selection.folding = NULL;
    query->selection.stream_ranges = NULL;
    selection_free(&query->selection);
    expression_free(query->filter);
    query->filter = NULL;
}

uint64_t scene_estimate(struct scene *scene, struct time_range range)
{
    struct trace_summary *summary = &scene->summary;
    const struct scene_options *options = scene->options;
    uint64_t count = 0;
    summary_lock(summary);
    bool is_counted =
        summary->totals.reached_ns >= range.end_ns && !options->where && !options->pattern_count;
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
    all.watch = &scene->watch;
    return summary_add_state(&scene->summary, &all, options->rules,
                             options->state_glob ? options->state_glob : "cpu[*]/name",
                             options->threads, error);
}

/* A selection can take one record of a span and leave the other, so then each has its own pass. */
static bool add_events(struct scene *scene, struct spur_error *error)
{
    unsigned threads = scene->options->threads;
    struct scene_query records, spans = {0};
    bool is_added = scene_select(scene, ALL_TIME, NULL, false, &scene->watch, &records, error);
    bool is_all = selection_is_all(&records.selection);
    scene->watch.total_bytes += is_all ? 0 : scene->size_bytes;
    is_added = is_added && (is_all || scene_tell_threads(scene, &records, error)) &&
               (is_all || summary_add_events(&scene->summary, &scene->placing, &records.selection,
                                             SUMMARY_RECORDS, threads, error)) &&
               scene_select(scene, ALL_TIME, NULL, true, &scene->watch, &spans, error) &&
               summary_add_events(&scene->summary, &scene->placing, &spans.selection,
                                  is_all ? SUMMARY_BOTH : SUMMARY_SPANS, threads, error);
    scene_query_free(&records);
    scene_query_free(&spans);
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
    scene->watch.total_bytes += scene->size_bytes * (1 + has_state);
    bool is_made = add_events(scene, error) && (!has_state || add_state(scene, error));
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
