#include "query/follow/rounds.h"

#include "base/threads.h"
#include "query/follow/resting.h"

/* A writer that is idle does not move its mark, so the others wait for it only so long. */
static const int64_t patience_ns = 50 * NS_PER_S / 1000;

struct plan {
    struct rounds *rounds;
    struct batch *batch;
    struct notices *notices;
    bool is_last;
    int64_t shared_limit_ns;
    bool failed;
};

static struct part_place place_of(const struct stream *stream, size_t part)
{
    return stream->place_part ? stream->place_part(stream, part)
                              : (struct part_place){.file = stream->trace->files};
}

/* NULL for a file that is newer than the census. */
static struct followed_file *file_of(const struct stream *stream, size_t part)
{
    return (struct followed_file *)place_of(stream, part).file->extent;
}

static int64_t mark_of(const struct stream *stream)
{
    const struct followed_file *file = file_of(stream, stream->part_count - 1);
    return file && file->mark.is_known && stream->clock
               ? clock_to_ns_clamped(stream->clock, file->mark.ticks)
               : SPUR_NO_TIME;
}

static int64_t find_shared_limit(struct rounds *rounds, const struct inputs *inputs)
{
    struct time_range marks = {INT64_MAX, INT64_MIN};
    bool are_all_marked = inputs->streams.count > 0;
    for (size_t i = 0; i < inputs->streams.count; i++) {
        int64_t mark_ns = mark_of(inputs->streams.items[i]);
        are_all_marked &= mark_ns != SPUR_NO_TIME;
        if (mark_ns != SPUR_NO_TIME)
            marks = (struct time_range){MIN(marks.begin_ns, mark_ns), MAX(marks.end_ns, mark_ns)};
    }
    rounds->settled_ns = are_all_marked ? marks.begin_ns : SPUR_NO_TIME;
    int64_t now_ns = monotonic_ns();
    if (now_ns - rounds->sighting.seen_ns >= patience_ns)
        rounds->awaited_ns = rounds->sighting.mark_ns;
    if (rounds->sighting.mark_ns <= MAX(rounds->awaited_ns, marks.begin_ns))
        rounds->sighting = (struct sighting){marks.end_ns, now_ns};
    return MAX(marks.begin_ns, rounds->awaited_ns);
}

/* Removes the bookmark, since each round sets its own. False if the stream has none. */
static bool take_bookmark(const struct stream *stream, struct stream_position *position)
{
    for (size_t part = stream->part_count; part-- > 0;) {
        struct followed_file *file = file_of(stream, part);
        for (size_t i = 0; file && i < file->bookmarks.count; i++) {
            struct bookmark *bookmark = &file->bookmarks.items[i];
            if (bookmark->offset != place_of(stream, part).offset)
                continue;
            *position = (struct stream_position){part, bookmark->items};
            *bookmark = file->bookmarks.items[--file->bookmarks.count];
            return true;
        }
    }
    return false;
}

struct search {
    struct stream_position end;
    struct item_counts seen;
    int64_t limit_ns;
    int64_t stopped_ns; /* of the first event past the limit, or SPUR_NO_TIME */
    bool has_fault;     /* since the last event */
};

static void search_batch(struct search *search, const struct batch *batch)
{
    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        bool is_given = event->class ? search->seen.events < search->end.items.events
                                     : search->seen.notices < search->end.items.notices;
        if (event->time_ns > search->limit_ns && !is_given) {
            search->stopped_ns = event->time_ns;
            return;
        }
        ++*(event->class ? &search->seen.events : &search->seen.notices);
        search->has_fault = !event->class && (search->has_fault || !notice_is_loss(event->notice));
        if (!search->has_fault && !is_given)
            search->end.items =
                (struct item_counts){MAX(search->seen.events, search->end.items.events),
                                     MAX(search->seen.notices, search->end.items.notices)};
    }
}

static void search_part(struct plan *plan, const struct stream *stream, struct search *search)
{
    size_t part = search->end.part;
    struct scanner *scanner = stream->open(
        stream,
        &(struct scan_request){.first_part = part, .end_part = part + 1, .range = ALL_TIME});
    enum scan_status status = scanner ? SCAN_BATCH : SCAN_FAILED;
    search->seen = (struct item_counts){0};
    search->has_fault = false;
    while (status == SCAN_BATCH && search->stopped_ns == SPUR_NO_TIME) {
        batch_clear(plan->batch);
        status = scanner->read(scanner, plan->batch);
        search_batch(search, plan->batch);
    }
    plan->failed |= status == SCAN_FAILED;
    if (scanner)
        scanner->close(scanner);
}

/* A part that a later one begins within the limit is within it too, and need not be read here. */
static struct stream_position find_end(struct plan *plan, const struct stream *stream,
                                       struct stream_position from, int64_t *stopped_ns)
{
    int64_t mark_ns = mark_of(stream);
    struct search search = {
        .end = from,
        .limit_ns = mark_ns == SPUR_NO_TIME ? INT64_MAX : MIN(mark_ns, plan->shared_limit_ns),
        .stopped_ns = SPUR_NO_TIME};
    for (;; search.end = (struct stream_position){.part = search.end.part + 1}) {
        bool is_last_part = search.end.part + 1 == stream->part_count;
        if (is_last_part || place_of(stream, search.end.part + 1).times.begin_ns > search.limit_ns)
            search_part(plan, stream, &search);
        if (is_last_part || search.stopped_ns != SPUR_NO_TIME || plan->failed)
            break;
    }
    plan->rounds->holds_events |= search.stopped_ns != SPUR_NO_TIME && search.stopped_ns <= mark_ns;
    plan->rounds->holds_fault |= search.has_fault;
    if (search.has_fault && mark_ns != SPUR_NO_TIME)
        plan->rounds->damaged_path = stream->path;
    *stopped_ns = search.stopped_ns;
    return search.end;
}

/* The part before the bookmark stays, for the counters by which losses show. */
static void keep_needed_parts(const struct stream *stream, size_t end_part, bool has_stopped)
{
    for (size_t part = 0; part < stream->part_count; part++) {
        struct part_place place = place_of(stream, part);
        struct followed_file *file = file_of(stream, part);
        if (file && (part + 1 >= end_part || place_of(stream, part + 1).file != place.file))
            file->next_start = MIN(file->next_start, place.offset);
        if (file)
            file->has_unread_events |= has_stopped && part >= end_part;
    }
}

/* Returns whether that has ever happened to a stream whose own counters tell of it. */
static bool warn_if_outrun(struct plan *plan, const struct stream *stream, bool has_bookmark)
{
    const uint64_t key[] = {hash_bytes(stream->trace->path, strlen(stream->trace->path)),
                            stream->class_id, stream->id};
    void **slot = table_slot(&plan->rounds->streams, key, sizeof key);
    plan->failed |= !slot;
    bool is_outrun = slot && *slot && !has_bookmark;
    if (is_outrun)
        plan->rounds->news = NULL;
    if (is_outrun && stream->lacks_start)
        notices_warn(plan->notices,
                     "%s: the files before it were deleted, so events may be missing here",
                     stream->path);
    static char was_met, was_outrun;
    if (slot && (is_outrun || !*slot))
        *slot = is_outrun ? &was_outrun : &was_met;
    return slot && *slot == &was_outrun && !stream->lacks_start;
}

static struct stream_window plan_stream(struct plan *plan, const struct stream *stream)
{
    struct rounds *rounds = plan->rounds;
    struct stream_window window = {.end = {stream->part_count - 1, {UINT64_MAX, UINT64_MAX}}};
    struct followed_file *file = file_of(stream, 0);
    if (!file)
        return (struct stream_window){0};
    if (file->extent.sorted_end) {
        rounds->has_news |= file->extent.sorted_end != file->sorted_end;
        rounds->news = NULL;
        file->next_start = file->sorted_end = file->extent.sorted_end;
        return window;
    }
    window.is_outrun = warn_if_outrun(plan, stream, take_bookmark(stream, &window.begin)) &&
                       !window.begin.part && !rounds->gives_all;
    if (!plan->is_last) {
        int64_t stopped_ns;
        window.end = find_end(plan, stream, window.begin, &stopped_ns);
        struct bookmark bookmark = {place_of(stream, window.end.part).offset, window.end.items};
        plan->failed |= !VECTOR_PUSH(&file_of(stream, window.end.part)->bookmarks, bookmark);
        keep_needed_parts(stream, window.end.part,
                          stopped_ns != SPUR_NO_TIME && !rounds->gives_all);
    }
    rounds->has_news |= memcmp(&window.begin, &window.end, sizeof window.end) != 0;
    return window;
}

void rounds_prepare(struct rounds *rounds, struct input_request *request, bool is_last)
{
    request->extents = &rounds->census.extents;
    rounds->census.extents.may_grow = !is_last && rounds->census.has_writer;
    for (size_t i = 0; i < rounds->census.files.count; i++) {
        struct followed_file *file = rounds->census.files.items[i];
        file->extent.may_grow = !is_last;
        file->extent.sorted_end = 0;
        file->extent.start = rounds->gives_all ? 0 : file->extent.start;
        file->next_start = UINT64_MAX;
        file->has_unread_events = false;
    }
}

bool rounds_plan(struct rounds *rounds, struct selection *selection, bool is_last,
                 struct notices *notices)
{
    struct inputs *inputs = selection->inputs;
    if (!rounds->has_begun)
        rounds->resumption.previous_time_ns = rounds->awaited_ns = rounds->sighting.mark_ns =
            SPUR_NO_TIME;
    rounds->has_begun = true;
    rounds->has_news = rounds->holds_events = rounds->holds_fault = false;
    rounds->damaged_path = NULL;
    struct plan plan = {rounds,  batch_new(USUAL_WINDOW_BYTES),     notices,
                        is_last, find_shared_limit(rounds, inputs), false};
    struct stream_window *windows =
        ARENA_ARRAY(&inputs->arena, struct stream_window, inputs->streams.count);
    plan.failed = !plan.batch || !windows;
    rounds->news = rounds->gives_all
                       ? ARENA_ARRAY(&inputs->arena, struct stream_window, inputs->streams.count)
                       : NULL;
    for (size_t i = 0; i < inputs->streams.count && !plan.failed; i++) {
        windows[i] = plan_stream(&plan, inputs->streams.items[i]);
        if (rounds->news)
            rounds->news[i] = windows[i];
        if (rounds->gives_all)
            windows[i].begin = (struct stream_position){0};
    }
    /* A file that has nothing but damage is no stream's. */
    for (size_t i = 0; i < inputs->traces.count; i++)
        if (inputs->traces.items[i]->known_damage) {
            rounds->holds_fault = true;
            rounds->damaged_path = inputs->traces.items[i]->path;
        }
    for (size_t i = 0; i < rounds->census.files.count; i++) {
        struct followed_file *file = rounds->census.files.items[i];
        file->extent.start = file->next_start == UINT64_MAX ? file->extent.start : file->next_start;
    }
    selection->windows = windows;
    selection->resumption = rounds->lists_events ? &rounds->resumption : NULL;
    batch_free(plan.batch);
    return !plan.failed;
}

/* Spur's own writers keep a ".live" while they write, so without one they have ended. */
static bool trace_has_ended(const struct trace *trace)
{
    bool has_ended = environment_has_tracer(&trace->environment, "spur");
    for (size_t i = 0; i < trace->file_count && has_ended; i++) {
        const struct followed_file *file = (const struct followed_file *)trace->files[i].extent;
        has_ended = file && !file->mark.has_writer;
    }
    return has_ended;
}

bool rounds_rest(struct rounds *rounds, const struct input_request *request,
                 const struct selection *selection)
{
    const struct inputs *inputs = selection->inputs;
    bool sound = true;
    for (size_t i = 0; i < inputs->traces.count && sound && !rounds->gives_all; i++) {
        const struct trace *trace = inputs->traces.items[i];
        bool is_spent = trace->stream_count && !trace->known_damage && trace_has_ended(trace);
        for (size_t j = 0; j < trace->file_count && is_spent; j++)
            is_spent = strncmp(trace->files[j].path, trace->path, strlen(trace->path)) == 0 &&
                       !((const struct followed_file *)trace->files[j].extent)->has_unread_events;
        sound = !is_spent || resting_add(&rounds->census, request, inputs, trace);
    }
    return sound;
}

void rounds_free(struct rounds *rounds)
{
    census_free(&rounds->census);
    table_free(&rounds->streams);
}
