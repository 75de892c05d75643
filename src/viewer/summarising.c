/*
 * One pass pairs the spans and, where nothing is left out, also counts the events. It has a folding
 * of its own, so that requests can use the scene's meanwhile. A trace of a kernel takes three more:
 * for the schedule, for the threads of its events, and to count those.
 */
#include "viewer/summarising.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/threads.h"
#include "viewer/counting.h"
#include "viewer/stacking.h"
#include "viewer/states.h"

enum {
    /* With more on one stack after a loss, most have likely lost their ends, and hide the nesting.
     */
    MOST_NESTED_OPEN = 8,
    EXPECTED_BYTES = 1 << 30, /* of a trace that grows */
    BACKGROUND_NICENESS = 15,
};

/* What outlasts a scene. */
struct summariser {
    struct span_memory memory;
    struct stacking stacking;
    struct pairing_state *state;      /* NULL unless the summary can be added to */
    const struct stream_window *news; /* or NULL, to make it from the start */
    bool is_spoilt;                   /* by the news, so that it must be made afresh */
};

void summariser_free(struct summariser *summariser)
{
    if (!summariser)
        return;
    pairing_state_free(summariser->state);
    stacking_free(&summariser->stacking);
    span_memory_free(&summariser->memory);
    free(summariser);
}

static bool has_rows_of_state(const struct scene *scene)
{
    return scene->options->state_glob && scene->range.begin_ns != SPUR_NO_TIME;
}

/* Whether the pass for the spans sees just the events that the page shows, and their threads. */
static bool counts_in_passing(const struct scene *scene)
{
    const struct query *query = scene->options->query;
    return selection_is_all(&scene->bounds) && !scene->pairing.has_kernel && !query->where &&
           !query->patterns.count && (!query->folds || query->span_rules.pair_count);
}

/* The passes over one scene's inputs. */
struct passes {
    struct scene *scene;
    struct summariser *summariser;
    struct inputs inputs; /* a copy, since a folding adds classes to it */
    struct query query;
    struct selection selection;
    struct placing placing;
    struct notices warnings;
    struct pass_result result;
    struct spur_error *error;
};

static bool select_spans(struct passes *passes)
{
    struct scene *scene = passes->scene;
    struct notices repeated = {0};
    passes->selection = scene->bounds;
    passes->selection.inputs = &passes->inputs;
    bool sound = query_narrow(&passes->query, scene->options->query, NULL, passes->error);
    passes->query.folds = true;
    passes->query.span_memory = &passes->summariser->memory;
    sound = sound &&
            query_select(&passes->query,
                         (struct query_run){&passes->selection, scene->options->threads,
                                            .notices = &repeated},
                         QUERY_UNPAIRED, passes->error) &&
            (placing_init(&passes->placing, &passes->inputs, &passes->selection.folding->tracks,
                          &scene->summary->roster) ||
             fail_memory(passes->error));
    notices_free(&repeated);
    return sound;
}

static bool pair_with_index(struct passes *passes, struct pass_request pass)
{
    struct stacking *stacking = &passes->summariser->stacking;
    pass.sink->forget(pass.sink);
    pass.kind = PASS_FOLDED;
    pass.visitor = NULL;
    pass.state = NULL;
    selection_expect_pass(pass.selection);
    struct pass_request index = pass;
    index.kind = PASS_INDEX;
    bool sound = pass_run(&index, &passes->result, passes->error);
    stacking->keeps_open = pass.folding->is_paired = true;
    return sound && pass_run(&pass, &(struct pass_result){0}, passes->error);
}

static bool pair(struct passes *passes, const struct visitor *visitor)
{
    struct summariser *summariser = passes->summariser;
    struct selection selection = passes->selection;
    struct pass_request pass = {
        &selection,           selection.folding,  passes->scene->options->threads,
        PASS_DIRECT,          &passes->warnings,  &summariser->stacking.sink,
        .wants_places = true, .visitor = visitor, .state = summariser->state};
    if (pass_needs_index(&selection))
        return pair_with_index(passes, pass);
    selection.windows = summariser->news ? summariser->news : selection.windows;
    if (!pass_run(&pass, &passes->result, passes->error))
        return false;
    if (pass.state && (summariser->is_spoilt = passes->result.spoils_state))
        return true;
    if (summariser->stacking.deepest_open > MOST_NESTED_OPEN && passes->result.counts.meets_loss &&
        !pass.state)
        return pair_with_index(passes, pass);
    return true;
}

static bool add_spans(struct passes *passes)
{
    struct scene *scene = passes->scene;
    struct trace_summary *summary = scene->summary;
    struct stacking *stacking = &passes->summariser->stacking;
    bool counts = counts_in_passing(scene);
    struct counting *counting = counts ? counting_new(summary, &passes->placing) : NULL;
    struct visitor visitor = counting_visitor(counting);
    /* The pass knows of no other cause than memory. */
    struct spur_error cause = {0};
    bool sound = (!counts || counting || fail_memory(passes->error)) &&
                 stacking_begin(stacking, passes->selection.folding, &passes->placing, &cause) &&
                 pair(passes, counts ? &visitor : NULL) && stacking_end(stacking);
    if (cause.code)
        *passes->error = cause;
    summary_lock(summary);
    summary->totals.unmatched_count =
        passes->result.counts.unmatched_begins + passes->result.counts.unmatched_ends;
    summary->totals.doubtful_count = passes->result.counts.doubtful;
    for (size_t i = 0; i < passes->warnings.list.count; i++)
        summary_warn(summary, passes->warnings.list.items[i].shown.message);
    summary_unlock(summary);
    return (!counting || counting_finish(counting) || fail_memory(passes->error)) && sound;
}

static bool add_spans_and_schedule(struct scene *scene, struct spur_error *error)
{
    struct passes *passes = calloc(1, sizeof *passes);
    if (!passes)
        return fail_memory(error);
    *passes = (struct passes){scene, scene->summariser, scene->inputs, .error = error};
    passes->inputs.class_index_count = scene->pairing.folding->classes.own_count;
    bool has_switches = false;
    for (size_t i = 0; i < scene->inputs.traces.count; i++)
        has_switches |= scene->inputs.traces.items[i]->has_switches;
    bool sound = select_spans(passes) && add_spans(passes) &&
                 (!has_switches || summary_add_schedule(scene->summary, &passes->selection,
                                                        scene->options->threads, error)) &&
                 (placing_refresh(&passes->placing) || fail_memory(error));
    class_cache_free(&passes->placing.classes);
    notices_free(&passes->warnings);
    passes->selection.stream_ranges = NULL;
    selection_free(&passes->selection);
    query_free(&passes->query);
    free(passes);
    return sound;
}

static bool add_events(struct scene *scene, struct spur_error *error)
{
    struct scene_query query;
    bool sound = scene_select(scene, (struct scene_question){ALL_TIME, .wants_rows = true},
                              &scene->watch, &query, error) &&
                 (count_selection(scene->summary, &scene->placing, &query.selection,
                                  scene->options->threads) ||
                  fail_memory(error));
    scene_query_free(&query);
    return sound;
}

static bool add_state(struct scene *scene, struct spur_error *error)
{
    const struct scene_options *options = scene->options;
    /* The state at a time comes from all the events before it. */
    struct selection all = scene->bounds;
    all.range.begin_ns = INT64_MIN;
    selection_expect_pass(&all);
    return summary_add_state(scene->summary, &all, &options->query->rules, options->state_glob,
                             options->threads, error);
}

static void *summarise(void *argument)
{
    struct scene *scene = argument;
    struct trace_summary *summary = scene->summary;
    struct spur_error *error = &scene->failure;
    bool is_made = add_spans_and_schedule(scene, error) &&
                   (counts_in_passing(scene) || add_events(scene, error)) &&
                   (!has_rows_of_state(scene) || add_state(scene, error));
    bool is_kept = is_made && scene->cache.draft_path;
    summary_lock(summary);
    is_kept = is_kept && span_store_flush(&summary->spans, NULL);
    summary->totals.is_whole = is_made;
    summary->roster.version += !scene->summariser->news;
    summary_unlock(summary);
    /* Nothing changes it any more. A cache that cannot be written costs only time. */
    if (is_kept && summary_save(summary, scene->cache.stamp, NULL))
        cache_keep_draft(&scene->cache);
    error->code = is_made ? 0 : error->code;
    scene->is_summarised = true;
    return NULL;
}

/* The requests and the browser come first. On Linux a thread's niceness is its own, and its
 * workers'. */
static void *summarise_in_background(void *scene)
{
    setpriority(PRIO_PROCESS, (id_t)gettid(),
                MAX(getpriority(PRIO_PROCESS, 0), BACKGROUND_NICENESS));
    return summarise(scene);
}

static bool load(struct scene *scene)
{
    struct trace_summary *summary = summary_new(scene->range, scene->size_bytes);
    bool is_loaded = summary && (summary->spans.fd = cache_open(&scene->cache)) >= 0 &&
                     summary_load(summary, scene->cache.stamp);
    if (!is_loaded)
        summary_release(summary);
    return (scene->summary = is_loaded ? summary : NULL);
}

static bool start_afresh(struct scene *scene, bool takes_state, struct spur_error *error)
{
    summariser_free(scene->summariser);
    summary_release(scene->summary);
    struct summariser *summariser = scene->summariser = calloc(1, sizeof *summariser);
    uint64_t size_bytes = MAX(scene->size_bytes, takes_state ? (uint64_t)EXPECTED_BYTES : 0);
    if (!(scene->summary = summary_new(scene->range, size_bytes)) || !summariser ||
        (takes_state && !(summariser->state = pairing_state_new())))
        return fail_memory(error);
    summariser->stacking.summary = scene->summary;
    struct span_store *spans = &scene->summary->spans;
    spans->name = scene->cache.path;
    if ((spans->fd = cache_open_draft(&scene->cache)) < 0) {
        spans->name = "the temporary file";
        spans->fd = file_open_temporary(error);
    }
    return spans->fd >= 0;
}

static bool prepare_placing(struct scene *scene, struct spur_error *error)
{
    class_cache_free(&scene->placing.classes);
    return placing_init(&scene->placing, &scene->inputs, &scene->pairing.folding->tracks,
                        &scene->summary->roster) ||
           fail_memory(error);
}

static bool can_grow(const struct scene *scene)
{
    return scene->bounds.windows && counts_in_passing(scene) && !has_rows_of_state(scene) &&
           pass_can_resume(&scene->bounds);
}

/* What a file that rotates has lost must leave the summary too, so the start has to stay. */
static bool inherit(struct scene *scene, struct scene *before, const struct stream_window *news)
{
    if (!before || !news || !before->summariser || !before->summariser->state ||
        before->failure.code || before->range.begin_ns != scene->range.begin_ns || !can_grow(scene))
        return false;
    scene->summariser = before->summariser;
    before->summariser = NULL;
    scene->summariser->news = news;
    scene->summary = before->summary;
    scene->summary->user_count++;
    summary_lock(scene->summary);
    grid_reach(&scene->summary->grid, scene->range.end_ns);
    summary_unlock(scene->summary);
    return true;
}

/* A pass with a state may find that it should have had none, or should have started afresh. */
static bool summarise_growing(struct scene *scene, bool has_inherited, struct spur_error *error)
{
    for (bool takes_state = has_inherited;; takes_state = false) {
        if (!prepare_placing(scene, error))
            return false;
        summarise(scene);
        if (!scene->summariser->is_spoilt)
            return true;
        scene->shuns_state = !takes_state;
        if (!start_afresh(scene, takes_state, error))
            return false;
    }
}

bool scene_summarise(struct scene *scene, struct scene *before, const struct stream_window *news,
                     struct spur_error *error)
{
    if (inherit(scene, before, news))
        return summarise_growing(scene, true, error);
    if (load(scene)) {
        scene->is_summarised = true;
        return prepare_placing(scene, error);
    }
    /* The first is shown while it is being made, and so cannot start again. */
    scene->shuns_state = before && before->shuns_state;
    if (!start_afresh(scene, before && can_grow(scene) && !scene->shuns_state, error))
        return false;
    if (before)
        return summarise_growing(scene, false, error);
    if (!prepare_placing(scene, error))
        return false;
    if (!(scene->has_thread = thread_start(&scene->thread, summarise_in_background, scene)))
        summarise(scene);
    return true;
}
