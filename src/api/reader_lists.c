/* What a reader tells of its inputs as a whole: classes, threads and spans. */
#include "api/reader.h"
#include "base/threads.h"
#include "model/formless.h"
#include "query/spans/profile.h"

static const char *keep(struct spur_reader *reader, const char *text, bool *sound)
{
    const char *copy = text ? arena_string(&reader->arena, text, strlen(text)) : NULL;
    *sound &= copy || !text;
    return copy;
}

/* The caller gets a list of pointers, so that the items can grow in later releases. */
static void **new_list(struct spur_reader *reader, size_t count, size_t item_bytes)
{
    void **list = ARENA_ARRAY(&reader->arena, void *, count + 1);
    for (size_t i = 0; list && i < count; i++)
        if (!(list[i] = arena_zeroed(&reader->arena, 1, item_bytes)))
            return NULL;
    return list;
}

/* Classes */

static bool describe_class(struct spur_reader *reader, const struct event_class *class,
                           struct spur_class *out)
{
    uint32_t count = scope_size(class, SCOPE_PAYLOAD);
    const char **names = ARENA_ARRAY(&reader->arena, const char *, count);
    uint32_t *kinds = ARENA_ARRAY(&reader->arena, uint32_t, count);
    for (uint32_t i = 0; names && kinds && i < count; i++) {
        const struct member *member = &class->scopes[SCOPE_PAYLOAD]->members[i];
        names[i] = member->name;
        kinds[i] = member->type == &any_type ? SPUR_KIND_NULL : member->type->kind;
    }
    *out = (struct spur_class){class->name ? class->name : "",
                               class->trace->name,
                               syslog_level(class),
                               count,
                               names,
                               kinds};
    return names && kinds;
}

const struct spur_class *const *spur_reader_classes(struct spur_reader *reader,
                                                    struct spur_error *error)
{
    const trace_list *traces = &reader->inputs.traces;
    size_t count = 0;
    bool sound = tally_meet_classes(&reader->inputs, reader->threads);
    for (size_t i = 0; i < traces->count; i++)
        count += traces->items[i]->class_count;
    void **list = sound ? new_list(reader, count, sizeof(struct spur_class)) : NULL, **next = list;
    for (size_t i = 0; list && i < traces->count; i++)
        for (size_t j = 0; j < traces->items[i]->class_count; j++)
            sound &= describe_class(reader, traces->items[i]->classes[j], *next++);
    return (list && sound) || fail_memory(error) ? (const struct spur_class *const *)list : NULL;
}

/* A pass of its own, which leaves the reader where it is */

struct side_pass {
    struct spur_reader *reader;
    struct selection selection;
    struct notices notices;
    size_t class_index_count;
};

static bool open_side_pass(struct side_pass *pass, struct spur_reader *reader, struct query *query,
                           enum query_step last, struct spur_error *error)
{
    *pass = (struct side_pass){reader, selection_of_all(&reader->inputs),
                               .class_index_count = reader->inputs.class_index_count};
    reader->inputs.class_index_count = reader->own_class_count;
    return query_select(
        query, (struct query_run){&pass->selection, reader->threads, .notices = &pass->notices},
        last, error);
}

/* The events give their own notices, each at its place. */
static void close_side_pass(struct side_pass *pass)
{
    selection_free(&pass->selection);
    notices_free(&pass->notices);
    pass->reader->inputs.class_index_count = pass->class_index_count;
}

/* Threads */

struct spur_thread thread_of_track(const struct track *track, int64_t time_ns)
{
    const struct track *process = track->process;
    return (struct spur_thread){track->number,
                                process->number == NO_NUMBER_TOLD ? -1 : process->number,
                                track_name_at(track, time_ns), track->trace_name};
}

static bool note_threads(void *context, unsigned worker, const struct event *events, size_t count,
                         struct notices *faults)
{
    (void)faults;
    struct table *seen = (struct table *)context + worker;
    const struct track *latest = NULL;
    for (const struct event *event = events; event < events + count; event++) {
        const struct derivation *derivation = event->class ? event_derivation(event) : NULL;
        if (derivation && derivation->track != latest &&
            !table_slot_pair(seen, (latest = derivation->track)->index, 0))
            return false;
    }
    return true;
}

static int compare_threads(const void *a, const void *b)
{
    const struct track *left = *(struct track *const *)a, *right = *(struct track *const *)b;
    int order = strcmp(left->trace_name, right->trace_name);
    order = order ? order : COMPARE(left->process->number, right->process->number);
    order = order ? order : COMPARE(left->number, right->number);
    return order ? order : COMPARE(left->since_ns, right->since_ns);
}

static void **list_threads(struct spur_reader *reader, const struct track_table *tracks,
                           const struct table *seen)
{
    VECTOR(const struct track *) threads = {0};
    bool sound = true;
    for (uint32_t index = 1; index <= tracks->count; index++) {
        bool is_seen = false;
        for (unsigned worker = 0; worker < reader->threads; worker++)
            is_seen |= table_find_pair(&seen[worker], index, 0) != NULL;
        if (is_seen && tracks_get(tracks, index)->kind == TRACK_THREAD)
            sound &= VECTOR_PUSH(&threads, tracks_get(tracks, index));
    }
    VECTOR_SORT(&threads, compare_threads);
    void **list = new_list(reader, threads.count, sizeof(struct spur_thread));
    for (size_t i = 0; list && i < threads.count; i++) {
        struct spur_thread *thread = list[i];
        *thread = thread_of_track(threads.items[i], INT64_MAX);
        thread->name = keep(reader, thread->name, &sound);
        thread->trace = keep(reader, thread->trace, &sound);
    }
    VECTOR_FREE(&threads);
    return sound ? list : NULL;
}

const struct spur_thread *const *spur_reader_threads(struct spur_reader *reader,
                                                     struct spur_error *error)
{
    struct query *query = &reader->query;
    bool tells_threads = query->span_rules.tells_threads;
    struct table seen[MOST_THREADS] = {0};
    struct side_pass pass;
    struct tally tally;
    void **list = NULL;
    query->span_rules.tells_threads = true;
    if (open_side_pass(&pass, reader, query, QUERY_WHOLE, error) &&
        (!tally_events(&pass.selection, reader->threads, &(struct visitor){note_threads, seen},
                       &tally, &pass.notices) ||
         !(list = list_threads(reader, &pass.selection.folding->tracks, seen))))
        (void)fail_memory(error);
    query->span_rules.tells_threads = tells_threads;
    close_side_pass(&pass);
    for (size_t i = 0; i < COUNT_OF(seen); i++)
        table_free(&seen[i]);
    return (const struct spur_thread *const *)list;
}

/* Spans */

static uint64_t clamped(int128_t number)
{
    return (uint64_t)MIN(number, (int128_t)UINT64_MAX);
}

static bool describe_name(struct spur_reader *reader, const struct span_name *name,
                          struct spur_span_figures *out)
{
    const struct summary *summary = &name->summary;
    bool sound = true;
    *out = (struct spur_span_figures){keep(reader, name->text, &sound),
                                      summary->count,
                                      name->open.count,
                                      clamped(summary->integer_sum),
                                      clamped(name->self_ns),
                                      summary->lowest.as.u64,
                                      summary->percentiles[0].as.u64,
                                      summary->percentiles[1].as.u64,
                                      summary->percentiles[2].as.u64,
                                      summary->percentiles[3].as.u64,
                                      summary->highest.as.u64};
    return sound;
}

static struct spur_spans *describe_spans(struct spur_reader *reader, struct profile *profile,
                                         const struct pairing_counts *counts)
{
    bool sound = true;
    for (size_t i = 0; i < profile->open.count; i++)
        if (!profile->open.items[i]->summary.count)
            sound &= VECTOR_PUSH(&profile->names, profile->open.items[i]);
    void **list = new_list(reader, profile->names.count, sizeof(struct spur_span_figures));
    for (size_t i = 0; list && i < profile->names.count; i++)
        sound &= describe_name(reader, profile->names.items[i], list[i]);
    profile->tally.pairing = *counts;
    struct spur_spans spans = {(const struct spur_span_figures *const *)list,
                               counts->unmatched_begins, counts->unmatched_ends, counts->doubtful,
                               tally_is_complete(&profile->tally)};
    return list && sound ? arena_copy(&reader->arena, &spans, sizeof spans) : NULL;
}

const struct spur_spans *spur_reader_spans(struct spur_reader *reader, struct spur_error *error)
{
    struct query *query = &reader->query;
    bool folds = query->folds;
    struct side_pass pass;
    struct profile profile = {0};
    const struct spur_spans *spans = NULL;
    query->folds = true;
    if (open_side_pass(&pass, reader, query, QUERY_UNPAIRED, error) &&
        profile_gather(&(struct profile_request){&pass.selection, .threads = reader->threads},
                       &profile, &pass.notices, error) &&
        !(spans = describe_spans(reader, &profile, &pass.selection.folding->counts)))
        (void)fail_memory(error);
    query->folds = folds;
    profile_free(&profile);
    close_side_pass(&pass);
    return spans;
}
