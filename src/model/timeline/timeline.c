#include "model/timeline/timeline.h"

#include "model/formless.h"
#include "model/timeline/entries.h"

enum {
    MOST_COUNTERS = 256,
    MOST_NUMBERED_NAMES = 1 << 16,
    LONGEST_NUMBERED_NAME = 256,
    CLOCKLESS_STEP_NS = 1000,
};

/* What was looked up for a class's latest event. */
struct class_memory {
    uint32_t name_id;
    uint32_t counter_field;
    const struct row *counter;
};

static const struct member loss_members[] = {{"count", &any_type}, {"message", &any_type}};
static const struct member home_members[] = {{CONTEXT_PREFIX "tid", &any_type},
                                             {CONTEXT_PREFIX SUBSTREAM_CONTEXT, &any_type}};

static void describe(struct rows *rows, const struct row *row)
{
    struct timeline *timeline = (struct timeline *)((char *)rows - offsetof(struct timeline, rows));
    timeline->style->put_row(timeline->out, row);
}

/* Viewers take no negative times, so the first one may move the origin. */
static ALWAYS_INLINE uint64_t place_in_time(struct timeline *timeline, int64_t time_ns)
{
    if (UNLIKELY(!timeline->has_origin) && (timeline->style->counts_from_first || time_ns < 0))
        timeline->origin_ns = time_ns;
    if (UNLIKELY(!timeline->has_origin) && timeline->style->counts_from_first)
        timeline->style->put_origin(timeline->out, time_ns);
    timeline->has_origin = true;
    if (UNLIKELY(time_ns < timeline->origin_ns)) {
        timeline->has_early_times = true;
        time_ns = timeline->origin_ns;
    }
    return MIN((uint64_t)time_ns - (uint64_t)timeline->origin_ns, (uint64_t)INT64_MAX - 1);
}

static bool number_name(struct timeline *timeline, struct mark *mark)
{
    struct table *ids = &timeline->name_ids;
    size_t size = strlen(mark->name);
    mark->name_id = (uint32_t)(uintptr_t)table_get(ids, mark->name, size);
    if (mark->name_id || ids->count == MOST_NUMBERED_NAMES || size > LONGEST_NUMBERED_NAME)
        return true;
    mark->name_id = (uint32_t)ids->count + 1;
    mark->is_name_new = true;
    return table_put(ids, mark->name, size, (void *)(uintptr_t)mark->name_id);
}

static ALWAYS_INLINE int64_t end_of(const struct mark *mark)
{
    return mark->kind == MARK_SLICE ? (int64_t)(mark->time_ns + mark->duration_ns) : INT64_MAX;
}

/* For a slice of a thread that is shown on another row, so that it is read back as it was. */
static NOINLINE bool tell_home(struct timeline *timeline, const struct row *home,
                               const struct row *row, struct mark *mark, bool nests)
{
    struct spur_value thread = plain_value(SPUR_KIND_SIGNED);
    struct spur_value task = plain_value(SPUR_KIND_UNSIGNED);
    thread.as.i64 = home->tid;
    task.as.u64 = nests ? 0 : FIRST_LONE_SUBSTREAM + row->id;
    struct buffer *text = &timeline->own_text;
    text->size = 0;
    timeline->style->put_arguments(text, timeline->home_arguments,
                                   (const struct spur_value *[]){&thread, &task});
    timeline->style->join_arguments(text, mark->arguments);
    if (!buffer_reserve(text, COPY_BYTES) || text->failed)
        return false;
    mark->arguments = (struct literal){text->data, text->size};
    return true;
}

static ALWAYS_INLINE bool put_mark(struct timeline *timeline, struct row *home, struct mark *mark,
                                   bool nests)
{
    struct row *row =
        mark->kind == MARK_INSTANT
            ? home
            : rows_place_slice(&timeline->rows, home, (int64_t)mark->time_ns, end_of(mark), nests);
    if (UNLIKELY(row != home) && row && home->track && !tell_home(timeline, home, row, mark, nests))
        return false;
    if (!row || (UNLIKELY(!mark->name_id) && !number_name(timeline, mark)))
        return false;
    mark->row = row;
    timeline->style->put_mark(timeline->out, mark);
    timeline->latest_ns = mark->time_ns;
    return true;
}

static bool put_hand_over(struct tasks *tasks, struct task_visit from, struct task_visit to)
{
    struct timeline *timeline =
        (struct timeline *)((char *)tasks - offsetof(struct timeline, tasks));
    struct hand_over hand_over = {.id = ++timeline->hand_over_count,
                                  .from.time_ns = (uint64_t)from.time_ns,
                                  .to.time_ns = (uint64_t)to.time_ns};
    if (!(hand_over.from.row = rows_find(&timeline->rows, from.track, NULL, 0)) ||
        !(hand_over.to.row = rows_find(&timeline->rows, to.track, NULL, 0)))
        return false;
    timeline->style->put_hand_over(timeline->out, &hand_over);
    return true;
}

/* For a span that is a task's, or that ends on another thread. Returns its row, or NULL. */
static NOINLINE struct row *follow_span(struct timeline *timeline, const struct entry *entry,
                                        const struct mark *mark, struct row *thread)
{
    const struct standing *standing = &entry->standing;
    struct task_span span = {task_home(standing->track, entry->class->trace),
                             standing->task,
                             {standing->track, (int64_t)mark->time_ns},
                             {standing->end_track, end_of(mark)}};
    if (!standing->task || !standing->nests) {
        bool is_handed_over = span.end.track && span.end.track != span.begin.track &&
                              span.begin.track->kind == TRACK_THREAD &&
                              span.end.track->kind == TRACK_THREAD;
        return !is_handed_over || put_hand_over(&timeline->tasks, span.begin, span.end) ? thread
                                                                                        : NULL;
    }
    uint32_t slot;
    struct row *home = rows_find(&timeline->rows, span.home, NULL, 0);
    return home && tasks_place(&timeline->tasks, &span, &slot)
               ? rows_find_tasks(&timeline->rows, home, slot)
               : NULL;
}

static bool put_count(struct timeline *timeline, const struct event_class *class,
                      struct row *process, const struct mark *mark, const struct count *count)
{
    struct class_memory *memory = &timeline->memories[class->index];
    if (!memory->counter || memory->counter->parent != process ||
        memory->counter_field != count->field || class->index == OWN_CLASS_INDEX) {
        struct row *counter;
        if (!rows_find_counter(&timeline->rows, process, mark->name,
                               class->scopes[SCOPE_PAYLOAD]->members[count->field].name,
                               timeline->rows.counter_count < MOST_COUNTERS, &counter))
            return false;
        memory->counter = counter;
        memory->counter_field = count->field;
    }
    if (memory->counter)
        timeline->style->put_count(timeline->out, memory->counter, mark->time_ns, &count->value);
    else
        timeline->has_too_many_counters = true;
    return true;
}

static bool put_entry(struct timeline *timeline, const struct entry *entry)
{
    static const enum mark_kind kinds[] = {
        [NO_SPAN] = MARK_INSTANT, [SPAN_WHOLE] = MARK_SLICE, [SPAN_OPEN] = MARK_UNENDED};
    const struct event_class *class = entry->class;
    const struct standing *standing = &entry->standing;
    const struct scheduling *scheduling = (const struct scheduling *)(entry + 1);
    const struct count *counts = (const struct count *)(scheduling + entry->has_scheduling);
    const char *thread_name = (const char *)(counts + entry->count_count);
    struct class_memory *memory = &timeline->memories[class->index];
    bool has_class_name = class->index != OWN_CLASS_INDEX && standing->state != SPAN_OPEN;
    struct row *thread =
        rows_find(&timeline->rows, standing->track, thread_name, entry->thread_name_size);
    struct mark mark = {
        .kind = kinds[standing->state],
        .time_ns = LIKELY(entry->time_ns != SPUR_NO_TIME)
                       ? place_in_time(timeline, entry->time_ns)
                       : timeline->clockless_count++ * CLOCKLESS_STEP_NS,
        .name = standing->name,
        .name_id = has_class_name ? memory->name_id : 0,
        .arguments = {thread_name + entry->thread_name_size, entry->arguments_size},
    };
    mark.duration_ns = MIN(standing->duration_ns, (uint64_t)INT64_MAX - 1 - mark.time_ns);
    struct row *row = thread;
    if (row && standing->state != NO_SPAN &&
        (standing->task || (standing->end_track && standing->end_track != standing->track)))
        row = follow_span(timeline, entry, &mark, thread);
    if (!row || !put_mark(timeline, row, &mark, standing->nests))
        return false;
    if (has_class_name)
        memory->name_id = mark.name_id;
    timeline->has_left_streams_out |=
        standing->track->kind == TRACK_THREAD && !entry->is_of_first_stream;
    for (unsigned i = 0; i < entry->count_count; i++)
        if (!put_count(timeline, class, row_process(thread), &mark, &counts[i]))
            return false;
    return !entry->has_scheduling || switch_chain_take(timeline, scheduling, thread, mark.time_ns);
}

static bool put_loss(struct timeline *timeline, const struct notice *notice)
{
    const struct spur_notice *loss = &notice->shown;
    struct arena arena = {0};
    struct spur_value count = plain_value(loss->count ? SPUR_KIND_UNSIGNED : SPUR_KIND_NULL);
    struct spur_value message = plain_value(SPUR_KIND_STRING);
    count.as.u64 = loss->count;
    message.count = (uint32_t)strlen(loss->message);
    /* The copy may be read past its end. */
    if (!(message.as.text = arena_string(&arena, loss->message, message.count)))
        return false;
    struct buffer *text = &timeline->own_text;
    text->size = 0;
    timeline->style->put_arguments(text, timeline->loss_arguments,
                                   (const struct spur_value *[]){&count, &message});
    arena_free(&arena);
    if (!buffer_reserve(text, COPY_BYTES) || text->failed)
        return false;
    struct mark mark = {.time_ns = timeline->latest_ns,
                        .name = loss->kind == SPUR_NOTICE_LOST_EVENTS    ? "lost events"
                                : loss->kind == SPUR_NOTICE_LOST_PACKETS ? LOST_PACKETS_NAME
                                                                         : "damaged input",
                        .arguments = {text->data, text->size}};
    if (loss->begin_ns != SPUR_NO_TIME) {
        mark.kind = MARK_SLICE;
        mark.time_ns = place_in_time(timeline, loss->begin_ns);
        mark.duration_ns =
            place_in_time(timeline, MAX(loss->begin_ns, loss->end_ns)) - mark.time_ns;
    }
    struct row *row =
        rows_find_extra(&timeline->rows, LOSS_PROCESS_NAME, ROW_THREAD, notice->stream,
                        notice->stream ? notice->stream->name : "input");
    return row && put_mark(timeline, row, &mark, true);
}

static bool fail_to_add(const struct timeline *timeline, struct spur_error *error)
{
    if (timeline->rows.all.count < MOST_TIMELINE_ROWS)
        return fail_memory(error);
    return fail(error, SPUR_ELIMIT,
                "%s: the timeline needs more than %d tracks; select fewer events",
                timeline->request->name, MOST_TIMELINE_ROWS);
}

static bool collect(struct exporter *exporter, const struct slice *slice, const struct buffer *page,
                    struct buffer *out, struct spur_error *error)
{
    struct timeline *timeline = (struct timeline *)exporter;
    timeline->out = out;
    bool sound = true;
    for (size_t at = 0; at < page->size && sound;) {
        const struct entry *entry = (const struct entry *)(page->data + at);
        sound = put_entry(timeline, entry);
        at += entry->size_bytes;
    }
    if (sound && slice->notice && slice->notice->shown.kind != SPUR_NOTICE_WARNING)
        sound = put_loss(timeline, slice->notice);
    return (sound && !out->failed) || fail_to_add(timeline, error);
}

static bool start(struct exporter *exporter, struct buffer *out, struct spur_error *error)
{
    struct timeline *timeline = (struct timeline *)exporter;
    timeline->style->put_head(timeline, out);
    timeline->loss_arguments = timeline->style->compile_arguments(
        timeline, loss_members, COUNT_OF(loss_members), &timeline->arena);
    timeline->home_arguments = timeline->style->compile_arguments(
        timeline, home_members, COUNT_OF(home_members), &timeline->arena);
    return (timeline->loss_arguments && timeline->home_arguments &&
            rows_reserve_numbers(&timeline->rows, timeline->request->tracks)) ||
           fail_memory(error);
}

static bool finish(struct exporter *exporter, struct buffer *out, struct spur_error *error)
{
    struct timeline *timeline = (struct timeline *)exporter;
    struct notices *warnings = timeline->request->warnings;
    const char *name = timeline->request->name;
    timeline->out = out;
    if (!tasks_finish(&timeline->tasks))
        return fail_to_add(timeline, error);
    switch_chain_finish(timeline);
    if (timeline->style->put_tail)
        timeline->style->put_tail(timeline, out);
    if (timeline->has_left_streams_out)
        notices_warn(warnings,
                     "%s: events are on the tracks of their threads; their streams were left out",
                     name);
    if (timeline->clockless_count)
        notices_warn(warnings, "%s: events with no clock were placed 1 microsecond apart", name);
    if (timeline->origin_ns && !timeline->style->counts_from_first)
        notices_warn(warnings, "%s: times cannot be negative, so they count from the first", name);
    if (timeline->has_early_times)
        notices_warn(warnings, "%s: times before the timeline's start were moved to it", name);
    if (timeline->has_spelled_labels)
        notices_warn(warnings, "%s: enumerations became text, such as \"FAIL (2)\"", name);
    if (timeline->has_spelled_integers)
        notices_warn(warnings, "%s: integers of over 64 bits became text", name);
    if (timeline->has_cut_names)
        notices_warn(warnings, "%s: names of threads were cut to %d bytes", name,
                     LONGEST_THREAD_NAME);
    if (timeline->has_too_many_counters)
        notices_warn(warnings, "%s: values past the first %d counters are only arguments", name,
                     MOST_COUNTERS);
    return true;
}

static void close_timeline(struct exporter *exporter)
{
    struct timeline *timeline = (struct timeline *)exporter;
    class_cache_free(&timeline->plans);
    table_free(&timeline->argument_ids);
    table_free(&timeline->name_ids);
    tasks_free(&timeline->tasks);
    switch_chain_free(&timeline->chain);
    rows_free(&timeline->rows);
    buffer_free(&timeline->own_text);
    arena_free(&timeline->arena);
    free(timeline->memories);
    free(timeline);
}

struct exporter *timeline_open(const struct export_request *request,
                               const struct timeline_style *style)
{
    struct timeline *timeline = calloc(1, sizeof *timeline);
    if (!timeline)
        return NULL;
    timeline->exporter = (struct exporter){.start = start,
                                           .open_printer = entries_open_printer,
                                           .collect = collect,
                                           .finish = finish,
                                           .close = close_timeline};
    timeline->request = request;
    timeline->style = style;
    timeline->rows.describe = describe;
    timeline->rows.has_one_scheduler =
        traces_count_schedules(request->traces, request->trace_count) == 1;
    timeline->tasks.on_hand_over = put_hand_over;
    timeline->memories = calloc(request->class_index_count, sizeof *timeline->memories);
    if (class_cache_init(&timeline->plans, request->class_index_count, entries_compile_plan,
                         timeline) &&
        timeline->memories)
        return &timeline->exporter;
    close_timeline(&timeline->exporter);
    return NULL;
}
