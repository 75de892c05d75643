/* Each thread fills groups of its own, which are joined at the end. */
#include "query/stats/stats.h"

#include "model/run.h"

#include <inttypes.h>
#include <math.h>

#include "base/threads.h"
#include "model/formless.h"
#include "model/json_value.h"
#include "model/message.h"

enum {
    RECENT_BITS = 10
};

/* Spares the table where the one key is an integer. */
struct recent_group {
    const struct class_probe *class;
    uint64_t number;
    struct group *group;
};

struct stats_worker {
    VECTOR(struct group *) groups;
    struct table by_key;     /* its arena also holds the groups */
    struct group **by_class; /* where the class settles the keys */
    struct group *total;
    struct recent_group *recent;
    struct time_range times;
    unsigned column_shift;
    struct probing probing;
    struct runs runs;
    struct buffer key;
    struct buffer text;
    struct filter_value *results;
    char apart[64]; /* from the next worker's cache line */
};

struct job {
    const struct stats_request *request;
    struct stats *stats;
    struct probe probe; /* of the keys, then the measure */
    bool has_unstamped; /* as some stream */
    bool has_untimed;   /* that, or some stream has no clock */
};

static struct group *new_group(const struct stats_request *request, struct arena *arena,
                               bool has_chart)
{
    struct group *group =
        arena_zeroed(arena, 1, sizeof *group + request->key_count * sizeof *group->texts);
    if (!group || (has_chart && !(group->columns = ARENA_ARRAY(arena, uint64_t, COLUMN_RING))))
        return NULL;
    /* Not from the arena, which does not align for 128 bits. */
    return !request->measure || (group->measure = calloc(1, sizeof *group->measure)) ? group : NULL;
}

static void free_group(struct group *group)
{
    if (group && group->measure) {
        distribution_free(&group->measure->distribution);
        free(group->measure->bin_counts);
        free(group->measure);
    }
}

static void put_labels(struct buffer *out, const struct spur_value *value, const char *after)
{
    const char *label;
    size_t count = 0;
    for (; (label = spur_value_label(value, count)); count++)
        buffer_printf(out, "%s%s", count ? "|" : "", label);
    buffer_puts(out, count ? after : "");
}

/* 1 and 1.0 are one group, which must look the same whichever came first. */
static struct spur_value shown_value(const struct filter_value *result)
{
    struct spur_value value = value_of_result(result);
    if (value.kind == SPUR_KIND_FLOAT && fabs(value.as.f64) < 0x1p63 &&
        value.as.f64 == trunc(value.as.f64))
        return (struct spur_value){
            SPUR_KIND_SIGNED, 0, &plain_types[SPUR_KIND_SIGNED], {.i64 = (int64_t)value.as.f64}};
    return value;
}

static const char *describe_key(struct buffer *text, const struct spur_value *value,
                                struct arena *arena)
{
    text->size = 0;
    put_labels(text, value, " (");
    bool has_labels = text->size > 0;
    if (value->kind == SPUR_KIND_NULL)
        buffer_puts(text, "<none>");
    else if (value->kind == SPUR_KIND_UNSIGNED && value->type->base == 16)
        buffer_printf(text, "0x%" PRIX64, value->as.u64);
    else
        value_put_text(text, value);
    buffer_puts(text, has_labels ? ")" : "");
    /* A NUL would end it, so ASCII's substitute takes its place. */
    for (size_t i = 0; i < text->size; i++)
        text->data[i] = text->data[i] ? text->data[i] : '\x1A';
    return text->failed ? NULL : arena_string(arena, text->size ? text->data : "", text->size);
}

static bool describe_group(const struct stats_request *request, struct stats_worker *worker,
                           struct group *group)
{
    struct arena scratch = {0}, *arena = &worker->by_key.keys;
    struct member *members = ARENA_ARRAY(&scratch, struct member, request->key_count);
    struct spur_value *values = ARENA_ARRAY(&scratch, struct spur_value, request->key_count);
    bool sound = members && values;
    for (size_t i = 0; sound && i < request->key_count; i++) {
        values[i] = shown_value(&worker->results[i]);
        members[i] = (struct member){request->keys[i]->text, values[i].type};
        sound = (group->texts[i] = describe_key(&worker->text, &values[i], arena)) != NULL;
    }
    const struct json_shape *shape =
        sound ? json_compile_object(members, (uint32_t)request->key_count, &scratch) : NULL;
    struct buffer *text = &worker->text;
    text->size = 0;
    if (shape && output_finish(text, json_put_object(text, output_start(text), shape, values)))
        group->json = arena_string(arena, text->data, text->size);
    arena_free(&scratch);
    return group->json != NULL;
}

static NOINLINE struct group *look_up_group(const struct stats_request *request,
                                            struct stats_worker *worker)
{
    struct buffer *key = &worker->key;
    key->size = 0;
    for (size_t i = 0; i < request->key_count; i++) {
        const struct spur_value *origin = worker->results[i].origin;
        result_put_key(&worker->results[i], key);
        if (origin && origin->type->labels)
            put_labels(key, origin, "\n");
        if (origin && origin->kind == SPUR_KIND_UNSIGNED && origin->type->base == 16)
            buffer_puts(key, "x");
    }
    void **slot = key->failed ? NULL : table_slot(&worker->by_key, key->data, key->size);
    if (!slot || *slot)
        return slot ? *slot : NULL;
    struct group *group = new_group(request, &worker->by_key.keys, request->charts_groups);
    if (!group || !(group->key = arena_copy(&worker->by_key.keys, key->data, key->size)) ||
        !VECTOR_PUSH(&worker->groups, group)) {
        free_group(group);
        return NULL;
    }
    group->key_size = key->size;
    return describe_group(request, worker, group) ? (*slot = group) : NULL;
}

static ALWAYS_INLINE struct recent_group *
find_recent(struct stats_worker *worker, const struct class_probe *class, uint64_t number)
{
    return &worker->recent[(number + (uintptr_t) class) * UINT64_C(0x9E3779B97F4A7C15) >>
                           (64 - RECENT_BITS)];
}

static ALWAYS_INLINE struct group *find_group(const struct stats_request *request,
                                              struct stats_worker *worker,
                                              const struct class_probe *class,
                                              const struct event *event)
{
    bool is_settled = true, is_own = event->class->index == OWN_CLASS_INDEX;
    for (size_t i = 0; i < request->key_count; i++) {
        worker->results[i] = probe_value(&class->bindings[i], &worker->probing, event);
        is_settled &= binding_is_constant(&class->bindings[i]);
    }
    if (is_settled && !is_own)
        return worker->by_class[event->class->index] = look_up_group(request, worker);
    const struct filter_value *only = worker->results;
    if (request->key_count > 1 || !filter_is_integer(only) || only->as.i64 < 0 || is_own ||
        !class->has_fixed_types)
        return look_up_group(request, worker);
    struct recent_group *recent = find_recent(worker, class, only->as.u64);
    if (recent->class != class || recent->number != only->as.u64)
        *recent = (struct recent_group){class, only->as.u64, look_up_group(request, worker)};
    return recent->group;
}

static void coarsen(struct group *group, struct time_range times, unsigned from_shift,
                    unsigned to_shift)
{
    uint64_t columns[COLUMN_RING] = {0};
    if (!group->columns)
        return;
    for (int64_t column = times.begin_ns >> from_shift,
                 left = (times.end_ns >> from_shift) - column;
         left >= 0; column += left-- > 0)
        columns[(uint64_t)(column >> (to_shift - from_shift)) % COLUMN_RING] +=
            group->columns[(uint64_t)column % COLUMN_RING];
    memcpy(group->columns, columns, sizeof columns);
}

/* Makes the columns as narrow as they can be and still hold these times too. */
static void cover(struct stats_worker *worker, struct time_range more)
{
    struct time_range before = worker->times;
    if (more.begin_ns > more.end_ns)
        return;
    worker->times =
        (struct time_range){MIN(before.begin_ns, more.begin_ns), MAX(before.end_ns, more.end_ns)};
    unsigned shift = worker->column_shift;
    while ((uint64_t)(worker->times.end_ns >> shift) -
               (uint64_t)(worker->times.begin_ns >> shift) >=
           MOST_COLUMNS)
        shift++;
    if (shift > worker->column_shift && before.begin_ns <= before.end_ns) {
        coarsen(worker->total, before, worker->column_shift, shift);
        for (size_t i = 0; i < worker->groups.count; i++)
            coarsen(worker->groups.items[i], before, worker->column_shift, shift);
    }
    worker->column_shift = shift;
}

#define NO_TIMES ((struct time_range){INT64_MAX, INT64_MIN})

static ALWAYS_INLINE struct time_range times_of(const struct event *events, size_t count,
                                                bool has_unstamped)
{
    struct time_range times = NO_TIMES;
    for (const struct event *event = events; event < events + count; event++)
        if (event->class && event->time_ns != SPUR_NO_TIME &&
            !(has_unstamped && event_is_unstamped(event)))
            times = (struct time_range){MIN(times.begin_ns, event->time_ns),
                                        MAX(times.end_ns, event->time_ns)};
    return times;
}

static ALWAYS_INLINE bool add_measure(struct stats_worker *worker, struct group *group,
                                      const struct binding *binding, const struct event *event)
{
    struct filter_value number = probe_value(binding, &worker->probing, event);
    if (UNLIKELY(!filter_is_number(&number)) && number.kind != FILTER_MISSING)
        number = result_as_number(&number);
    return number.kind == FILTER_MISSING || (number.kind == FILTER_FLOAT && isnan(number.as.f64)) ||
           distribution_add(&group->measure->distribution, &number);
}

/* The events of one batch. */
struct visit {
    struct job *job;
    struct stats_worker *worker;
    struct time_range times;
    struct notices *faults;
};

static ALWAYS_INLINE void chart(const struct visit *visit, struct group *group, int64_t time_ns,
                                uint64_t count)
{
    struct stats_worker *worker = visit->worker;
    (group && group->columns ? group : worker->total)
        ->columns[(uint64_t)(time_ns >> worker->column_shift) % COLUMN_RING] += count;
}

static ALWAYS_INLINE bool take_event(const struct visit *visit, const struct event *event)
{
    const struct stats_request *request = visit->job->request;
    struct stats_worker *worker = visit->worker;
    struct group *group = worker->by_class[event->class->index];
    struct spur_error error;
    if (!group || request->measure) {
        const struct class_probe *class =
            probe_class(&visit->job->probe, &worker->probing, event->class);
        if (UNLIKELY(!class))
            return false;
        if (UNLIKELY(!probe_decode(class, &worker->probing, event, &error))) {
            notices_add_error(visit->faults, &error);
            return true;
        }
        if ((!group && !(group = find_group(request, worker, class, event))) ||
            (request->measure &&
             !add_measure(worker, group, &class->bindings[request->key_count], event)))
            return false;
    }
    group->count++;
    chart(visit, group, event->time_ns, event->time_ns >= visit->times.begin_ns);
    return true;
}

static NOINLINE bool take_events(const struct visit *visit, const struct event *const *events,
                                 size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!take_event(visit, events[i]))
            return false;
    return true;
}

/* Whether it is an integer field as it stands, or else no number in any event. */
static bool find_place(const struct binding *binding, struct place *place)
{
    *place = (struct place){0};
    if (binding_is_constant(binding))
        return filter_constant(binding->ops, binding->pool).kind == FILTER_MISSING;
    const struct load *load = binding->loads;
    if (binding->op_count != 2 || !binding->load_count || load->kind != LOAD_VALUE ||
        load->step_count)
        return false;
    *place = load->place;
    return place->type->kind == SPUR_KIND_UNSIGNED || place->type->kind == SPUR_KIND_SIGNED;
}

/* An event whose group is not at hand goes the general way, which brings that to hand. */
static ALWAYS_INLINE bool take_series(const struct visit *visit, const struct run *run,
                                      const struct class_probe *class, struct group *settled,
                                      const uint64_t *keys, const struct series *measures)
{
    uint64_t taken = 0;
    for (size_t i = 0; i < run->count; i++) {
        struct group *group = settled;
        if (!settled) {
            const struct recent_group *recent = find_recent(visit->worker, class, keys[i]);
            if (UNLIKELY(recent->class != class || recent->number != keys[i])) {
                if (!take_events(visit, &run->events[i], 1))
                    return false;
                continue;
            }
            (group = recent->group)->count++;
        }
        taken++;
        if (!measures)
            continue;
        struct distribution *distribution = &group->measure->distribution;
        struct filter_value number = {.kind = FILTER_SIGNED, .as.u64 = measures->words[i]};
        if (!(measures->type->kind == SPUR_KIND_SIGNED
                  ? distribution_add(distribution, &number)
                  : distribution_add_unsigned(distribution, number.as.u64)))
            return false;
    }
    if (settled)
        settled->count += taken;
    chart(visit, settled, visit->times.begin_ns, taken);
    return true;
}

/* The group of all these keys, if they are one and it is at hand. A context's often are. */
static struct group *find_common_group(struct stats_worker *worker, const struct class_probe *class,
                                       const uint64_t *keys, size_t count)
{
    const struct recent_group *recent = find_recent(worker, class, *keys);
    return recent->class == class && recent->number == *keys &&
                   memcmp(keys, keys + 1, (count - 1) * sizeof *keys) == 0
               ? recent->group
               : NULL;
}

/* All its events lie in one column of the chart. */
static bool take_run(const struct visit *visit, const struct run *run)
{
    const struct stats_request *request = visit->job->request;
    struct stats_worker *worker = visit->worker;
    struct group *settled = worker->by_class[run->class->index];
    const struct class_probe *class =
        run->class->index == OWN_CLASS_INDEX
            ? NULL
            : probe_class(&visit->job->probe, &worker->probing, run->class);
    struct place places[2] = {0};
    struct series series[2];
    if (!class ||
        (!settled && (request->key_count > 1 || request->charts_groups ||
                      !find_place(class->bindings, &places[0]) || !places[0].type)) ||
        (request->measure && !find_place(&class->bindings[request->key_count], &places[1])) ||
        !run_decode(run, class->decoder, places, COUNT_OF(places), series, &worker->runs.arena,
                    NULL) ||
        series[0].form > SERIES_NUMBERS || series[1].form > SERIES_NUMBERS)
        return take_events(visit, run->events, run->count);
    const uint64_t *keys = series[0].words;
    settled = settled ? settled : find_common_group(worker, class, keys, run->count);
    return series[1].form ? !settled ? take_series(visit, run, class, NULL, keys, &series[1])
                                     : take_series(visit, run, class, settled, NULL, &series[1])
           : !settled ? take_series(visit, run, class, NULL, keys, NULL)
                          : take_series(visit, run, class, settled, NULL, NULL);
}

static bool visit_batch(void *context, unsigned number, const struct event *events, size_t count,
                        struct notices *faults)
{
    struct job *job = context;
    struct stats_worker *worker = &job->stats->workers[number];
    const struct visit visit = {job, worker,
                                job->has_unstamped ? times_of(events, count, true)
                                                   : times_of(events, count, false),
                                faults};
    cover(worker, visit.times);
    bool sound = true;
    if ((job->request->measure || !job->request->charts_groups) && !job->has_untimed &&
        visit.times.begin_ns >> worker->column_shift ==
            visit.times.end_ns >> worker->column_shift) {
        sound = runs_sort_batch(&worker->runs, events, count);
        for (size_t i = 0; sound && i < worker->runs.list.count; i++)
            sound = take_run(&visit, &worker->runs.list.items[i]);
        return sound;
    }
    for (const struct event *event = events; sound && event < events + count; event++)
        sound = UNLIKELY(!event->class) || take_event(&visit, event);
    return sound;
}

static bool join_group(struct group *group, const struct group *other)
{
    group->count += other->count;
    for (size_t i = 0; other->columns && i < COLUMN_RING; i++)
        group->columns[i] += other->columns[i];
    return !group->measure ||
           distribution_join(&group->measure->distribution, &other->measure->distribution);
}

/* The first takes over the groups that it lacks. They stay in the other's arena. */
static bool join_worker(struct stats_worker *first, struct stats_worker *worker)
{
    cover(first, worker->times);
    cover(worker, first->times);
    bool joined = join_group(first->total, worker->total);
    for (; joined && worker->groups.count; worker->groups.count -= joined) {
        struct group *group = worker->groups.items[worker->groups.count - 1];
        void **slot = table_slot(&first->by_key, group->key, group->key_size);
        if (!slot || !*slot)
            joined = slot && VECTOR_PUSH(&first->groups, group) && (*slot = group);
        else if ((joined = join_group(*slot, group)))
            free_group(group);
    }
    return joined;
}

static bool add_up(const struct stats_request *request, struct stats *stats)
{
    struct stats_worker *first = stats->workers;
    free_group(stats->total);
    arena_reset(&stats->arena);
    stats->groups.count = 0;
    bool sound = (stats->total = new_group(request, &stats->arena, true)) &&
                 join_group(stats->total, first->total);
    for (size_t i = 0; i < first->groups.count && sound; i++)
        sound = VECTOR_PUSH(&stats->groups, first->groups.items[i]) &&
                join_group(stats->total, first->groups.items[i]);
    stats->column_shift = first->column_shift;
    stats->times = first->times.begin_ns <= first->times.end_ns
                       ? first->times
                       : (struct time_range){SPUR_NO_TIME, SPUR_NO_TIME};
    return sound;
}

static void sum_up_group(void *context, size_t item, unsigned worker)
{
    (void)worker;
    const struct job *job = context;
    const struct stats *stats = job->stats;
    struct group_measure *measure = (item ? stats->groups.items[item - 1] : stats->total)->measure;
    measure->summary = distribution_sum_up(&measure->distribution);
    free(measure->bin_counts);
    if ((measure->bin_counts = calloc(stats->bins.count + 1, sizeof *measure->bin_counts)))
        distribution_count_bins(&measure->distribution, &stats->bins, measure->bin_counts);
    if (!job->request->may_resume)
        distribution_free(&measure->distribution);
}

static bool sum_up_measures(struct job *job)
{
    struct stats *stats = job->stats;
    stats->bins = bins_for(&stats->total->measure->distribution);
    threads_for_each(job->request->threads, stats->groups.count + 1, sum_up_group, job);
    bool sound = stats->total->measure->bin_counts != NULL;
    for (size_t i = 0; i < stats->groups.count; i++)
        sound &= stats->groups.items[i]->measure->bin_counts != NULL;
    return sound;
}

static int compare_groups(const void *a, const void *b)
{
    const struct group *left = *(struct group *const *)a, *right = *(struct group *const *)b;
    int order = COMPARE(right->count, left->count);
    order = order ? order : strverscmp(left->json, right->json);
    return order ? order : strcmp(left->texts[0], right->texts[0]);
}

static bool start_workers(const struct stats_request *request, struct stats *stats)
{
    if (!(stats->workers = calloc(request->threads, sizeof *stats->workers)))
        return false;
    while (stats->worker_count < request->threads) {
        struct stats_worker *worker = &stats->workers[stats->worker_count++];
        struct arena *arena = &worker->by_key.keys;
        worker->times = NO_TIMES;
        worker->by_class =
            calloc(request->selection->inputs->class_index_count, sizeof(struct group *));
        worker->results = ARENA_ARRAY(arena, struct filter_value, request->key_count);
        worker->recent = ARENA_ARRAY(arena, struct recent_group, 1 << RECENT_BITS);
        if (!worker->by_class || !worker->results || !worker->recent ||
            !(worker->total = new_group(request, arena, true)))
            return false;
    }
    return true;
}

/* The classes are those of other inputs now. One thread keeps up with any writer. */
static bool resume_worker(const struct stats_request *request, struct stats_worker *worker)
{
    free(worker->by_class);
    memset(worker->recent, 0, sizeof *worker->recent << RECENT_BITS);
    return (worker->by_class =
                calloc(request->selection->inputs->class_index_count, sizeof(struct group *)));
}

bool stats_gather(const struct stats_request *request, struct stats *stats, struct notices *notices)
{
    struct job job = {.request = request, .stats = stats};
    const struct inputs *inputs = request->selection->inputs;
    for (size_t i = 0; i < inputs->streams.count; i++) {
        job.has_unstamped |= inputs->streams.items[i]->has_unstamped;
        job.has_untimed |= job.has_unstamped || !inputs->streams.items[i]->clock;
    }
    const struct expression **expressions =
        calloc(request->key_count + 1, sizeof(const struct expression *));
    if (!expressions)
        return false;
    memcpy(expressions, request->keys, request->key_count * sizeof(const struct expression *));
    expressions[request->key_count] = request->measure;
    bool resumes = stats->workers != NULL;
    unsigned threads = resumes ? 1 : request->threads;
    struct tally tally = {0};
    bool gathered =
        probe_init(&job.probe, expressions, request->key_count + (request->measure != NULL),
                   request->selection->inputs->class_index_count) &&
        (resumes ? resume_worker(request, stats->workers) : start_workers(request, stats)) &&
        tally_events(request->selection, threads, &(struct visitor){visit_batch, &job}, &tally,
                     notices);
    tally_add(&stats->gathered, &tally);
    stats->tally = stats->gathered;
    for (unsigned i = 1; i < threads && gathered; i++)
        gathered = join_worker(stats->workers, &stats->workers[i]);
    gathered = gathered && add_up(request, stats) && (!request->measure || sum_up_measures(&job));
    if (gathered)
        VECTOR_SORT(&stats->groups, compare_groups);
    probe_free(&job.probe);
    free(expressions);
    return gathered;
}

void stats_free(struct stats *stats)
{
    for (struct stats_worker *worker = stats->workers;
         worker && worker < stats->workers + stats->worker_count; worker++) {
        for (size_t i = 0; i < worker->groups.count; i++)
            free_group(worker->groups.items[i]);
        free_group(worker->total);
    }
    for (struct stats_worker *worker = stats->workers;
         worker && worker < stats->workers + stats->worker_count; worker++) {
        VECTOR_FREE(&worker->groups);
        table_free(&worker->by_key);
        free(worker->by_class);
        probing_free(&worker->probing);
        runs_free(&worker->runs);
        buffer_free(&worker->key);
        buffer_free(&worker->text);
    }
    free(stats->workers);
    free_group(stats->total);
    arena_free(&stats->arena);
    VECTOR_FREE(&stats->groups);
    *stats = (struct stats){0};
}
