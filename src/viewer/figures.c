/* The figures of a selected range: counts by name, the percentiles of spans, and the slowest ones.
 */
#include "query/spans/slowest.h"
#include "query/stats/stats.h"
#include "viewer/request.h"

enum {
    MOST_LISTED = 100
};

bool answer_counts(struct request *request)
{
    struct buffer *out = &request->json;
    struct time_range range = ALL_TIME;
    if (!request_range(request, &range))
        return false;
    const struct expression *by_name = expression_parse("name", "", &request->error);
    struct scene_query query;
    struct stats stats = {0};
    struct notices repeated = {0};
    struct stats_request wanted = {.selection = &query.selection,
                                   .keys = &by_name,
                                   .key_count = 1,
                                   .threads = request->scene->options->threads};
    bool is_counted =
        request_select(request, (struct scene_question){.range = range}, &query) &&
        ((by_name && stats_gather(&wanted, &stats, &repeated)) || fail_memory(&request->error));
    json_open_object(out, NULL);
    json_add_integer(out, "events", is_counted ? (int64_t)stats.total->count : 0);
    json_add_integer(out, "name_count", stats.groups.count);
    put_json_losses(out, &stats.tally);
    json_open_array(out, "names");
    for (size_t i = 0; is_counted && i < MIN(stats.groups.count, (size_t)MOST_LISTED); i++) {
        json_open_object(out, NULL);
        json_add_string(out, "name", stats.groups.items[i]->texts[0]);
        json_add_integer(out, "count", stats.groups.items[i]->count);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
    stats_free(&stats);
    notices_free(&repeated);
    scene_query_free(&query);
    expression_free((struct expression *)by_name);
    return is_counted;
}

/* Goes over the spans that begin in a range. */
struct span_walk {
    struct request *request;
    struct time_range range;
    bool (*take)(struct span_walk *walk, const struct stored_span *span);
    struct placer placer;
};

static bool take_stored(void *context, const struct stored_span *spans, size_t count)
{
    struct span_walk *walk = context;
    uint32_t name_count = walk->request->scene->summary->roster.name_count;
    for (const struct stored_span *span = spans; span < spans + count; span++)
        if (span->begin_ns >= walk->range.begin_ns && span->begin_ns <= walk->range.end_ns &&
            !span->is_open && span->name < name_count && !walk->take(walk, span))
            return false;
    return !walk->request->watch.is_stopped;
}

static bool take_folded(void *context, unsigned worker, const struct event *events, size_t count,
                        struct notices *faults)
{
    (void)worker, (void)faults;
    struct span_walk *walk = context;
    for (const struct event *event = events; event < events + count; event++) {
        struct placed placed;
        if (!event->class || !event->class->duration_end)
            continue;
        struct placing *placing = &walk->request->scene->placing;
        if (!placing_place(placing, &walk->placer, event, &placed))
            return false;
        /* Which row a task has is known only to the summary, so its thread's stands in. */
        if (placed.state == SPAN_WHOLE &&
            !walk->take(walk, &(struct stored_span){event->time_ns, placed.duration_ns,
                                                    (uint32_t)placed.name, (uint16_t)placed.row,
                                                    (uint16_t)placed.row, .end_row = NO_ROW,
                                                    .is_minor = placed.is_of_kernel}))
            return false;
    }
    return true;
}

/* The store has no fields to filter by, and not all spans until the summary is whole. */
static bool walk_spans(struct span_walk *walk, uint64_t least_ns)
{
    struct request *request = walk->request;
    struct scene *scene = request->scene;
    walk->range = ALL_TIME;
    if (!request_range(request, &walk->range))
        return false;
    if (!request_filter(request) && scene->is_summarised && !scene->failure.code) {
        struct span_extract extract = {0};
        summary_lock(scene->summary);
        span_store_extract(&scene->summary->spans,
                           (struct span_wish){walk->range, least_ns, STORED_SPANS}, &extract);
        summary_unlock(scene->summary);
        return span_extract_read(&extract, take_stored, walk) || fail_memory(&request->error);
    }
    struct scene_query query;
    struct notices repeated = {0};
    bool is_walked =
        request_select(request, (struct scene_question){walk->range, .wants_spans = true},
                       &query) &&
        (tally_events(&query.selection, 1, &(struct visitor){take_folded, walk}, &(struct tally){0},
                      &repeated) ||
         fail_memory(&request->error));
    placer_free(&walk->placer);
    scene_query_free(&query);
    notices_free(&repeated);
    return is_walked;
}

struct named_durations {
    const char *name;
    bool is_minor;
    struct distribution durations;
};

struct duration_walk {
    struct span_walk walk;
    struct named_durations **by_number;
    VECTOR(struct named_durations *) all;
    struct arena arena;
};

static bool add_duration(struct span_walk *base, const struct stored_span *span)
{
    struct duration_walk *walk = (struct duration_walk *)base;
    struct named_durations **named = &walk->by_number[span->name];
    if (!*named && !((*named = ARENA_NEW(&walk->arena, struct named_durations)) &&
                     VECTOR_PUSH(&walk->all, *named)))
        return false;
    (*named)->is_minor = span->is_minor;
    (*named)->name = base->request->scene->summary->roster.names[span->name];
    return distribution_add(
        &(*named)->durations,
        &(struct filter_value){.kind = FILTER_UNSIGNED, .as.u64 = span->duration_ns});
}

/* The longest system calls are those of idle threads, so the program's own spans come first. */
static int compare_totals(const void *a, const void *b)
{
    const struct named_durations *left = *(struct named_durations *const *)a,
                                 *right = *(struct named_durations *const *)b;
    int order = COMPARE(left->is_minor, right->is_minor);
    order = order ? order : COMPARE(right->durations.integer_sum, left->durations.integer_sum);
    return order ? order : strcmp(left->name, right->name);
}

static void put_durations(struct buffer *out, struct named_durations *named)
{
    struct summary summary = distribution_sum_up(&named->durations);
    struct bins bins = bins_for(&named->durations);
    uint64_t counts[MOST_BINS];
    distribution_count_bins(&named->durations, &bins, counts);
    json_open_object(out, NULL);
    json_add_string(out, "name", named->name);
    json_add_integer(out, "count", summary.count);
    json_add_bool(out, "exact", summary.is_exact);
    json_add_float(out, "total", summary.sum);
    json_add_float(out, "max", filter_to_double(&summary.highest));
    for (size_t i = 0; i < PERCENTILES; i++)
        json_add_float(out, percentile_names[i], filter_to_double(&summary.percentiles[i]));
    json_open_array(out, "histogram_edges");
    for (size_t i = 0; i <= bins.count; i++)
        json_add_float(out, NULL, bins.edges[i]);
    json_close_array(out);
    json_open_array(out, "histogram");
    for (size_t i = 0; i < bins.count; i++)
        json_add_integer(out, NULL, counts[i]);
    json_close_array(out);
    json_close_object(out);
}

bool answer_spans(struct request *request)
{
    struct duration_walk walk = {.walk = {.request = request, .take = add_duration},
                                 .by_number = calloc(MOST_NAMES, sizeof *walk.by_number)};
    bool is_walked = walk.by_number ? walk_spans(&walk.walk, 0) : fail_memory(&request->error);
    VECTOR_SORT(&walk.all, compare_totals);
    json_open_object(&request->json, NULL);
    json_add_integer(&request->json, "name_count", walk.all.count);
    json_open_array(&request->json, "names");
    for (size_t i = 0; i < walk.all.count; i++) {
        if (is_walked && i < MOST_LISTED)
            put_durations(&request->json, walk.all.items[i]);
        distribution_free(&walk.all.items[i]->durations);
    }
    json_close_array(&request->json);
    json_close_object(&request->json);
    VECTOR_FREE(&walk.all);
    arena_free(&walk.arena);
    free(walk.by_number);
    return is_walked;
}

struct slow_walk {
    struct span_walk walk;
    const char *name;
    int64_t least_ns, below_ns;
    uint64_t match_count;
    struct slowest slowest; /* with the roster's numbers of names, and of rows for tracks */
};

static bool consider(struct span_walk *base, const struct stored_span *span)
{
    struct slow_walk *walk = (struct slow_walk *)base;
    if (span->duration_ns < (uint64_t)walk->least_ns ||
        (walk->below_ns && span->duration_ns >= (uint64_t)walk->below_ns) ||
        (walk->name &&
         strcmp(base->request->scene->summary->roster.names[span->name], walk->name) != 0))
        return true;
    walk->match_count++;
    return slowest_consider(&walk->slowest, &(struct span){.begin_ns = span->begin_ns,
                                                           .duration_ns = span->duration_ns,
                                                           .name = span->name,
                                                           .track = span->begin_row});
}

bool answer_slowest(struct request *request)
{
    struct buffer *out = &request->json;
    struct slow_walk walk = {.walk = {.request = request, .take = consider},
                             .name = request_text(request, "name"),
                             .slowest.wanted = MOST_LISTED};
    bool is_walked = request_integer(request, "least", 0, INT64_MAX, &walk.least_ns) &&
                     request_integer(request, "below", 1, INT64_MAX, &walk.below_ns) &&
                     walk_spans(&walk.walk, (uint64_t)walk.least_ns);
    slowest_sort(&walk.slowest);
    json_open_object(out, NULL);
    json_add_integer(out, "count", walk.match_count);
    json_open_array(out, "spans");
    for (size_t i = 0; i < walk.slowest.spans.count; i++) {
        const struct span *span = &walk.slowest.spans.items[i].span;
        request_put_span(request, &(struct stored_span){span->begin_ns, span->duration_ns,
                                                        span->name, (uint16_t)span->track,
                                                        (uint16_t)span->track, .end_row = NO_ROW});
    }
    json_close_array(out);
    json_close_object(out);
    slowest_free(&walk.slowest);
    return is_walked;
}

/* Those that began by the range's end are open in it. The earliest come first. */
bool answer_open(struct request *request)
{
    struct trace_summary *summary = request->scene->summary;
    struct time_range range = ALL_TIME;
    if (!request_range(request, &range))
        return false;
    uint64_t count = 0;
    json_open_object(&request->json, NULL);
    json_open_array(&request->json, "spans");
    summary_lock(summary);
    for (size_t i = 0; i < summary->open_spans.count; i++) {
        struct stored_span span = summary->open_spans.items[i];
        span.duration_ns = summary_open_for(summary, &span, summary->totals.times.end_ns);
        if (span.begin_ns <= range.end_ns && count++ < MOST_LISTED)
            request_put_span(request, &span);
    }
    count += summary->totals.open_count - summary->open_spans.count;
    summary_unlock(summary);
    json_close_array(&request->json);
    json_add_integer(&request->json, "count", count);
    json_close_object(&request->json);
    return true;
}
