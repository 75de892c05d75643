#include "formats/ctf/reader/snapshots.h"

#include "tracer/core/packet.h"

enum {
    LEADING_PACKETS = 2
};

/* What one snapshot has of a buffer. */
struct run {
    const struct ctf_stream *stream;
    segment_list segments;
    size_t first; /* of those that are the buffer's own packets */
    uint64_t overwritten_events;
    uint64_t begin_ticks; /* of its own packets */
    uint64_t end_ticks;
};

static bool environments_are_equal(const struct environment *a, const struct environment *b)
{
    for (size_t i = 0; i < a->count; i++) {
        const struct environment_entry *entry = &a->entries[i];
        const char *text = environment_text(b, entry->name, entry->is_integer);
        if (!text || strcmp(text, entry->text) != 0)
            return false;
    }
    return a->count == b->count;
}

bool snapshots_may_be_related(const struct ctf_schema *a, const struct ctf_schema *b)
{
    return environment_has_tracer(&a->environment, "spur") &&
           environment_text(&a->environment, "command_pid", true) && a->has_uuid && b->has_uuid &&
           a->dialect == b->dialect && a->clock_count == 1 && b->clock_count == 1 &&
           a->clocks[0]->offset_s == b->clocks[0]->offset_s &&
           a->clocks[0]->offset_ticks == b->clocks[0]->offset_ticks &&
           environments_are_equal(&a->environment, &b->environment);
}

/* Cuts the segments that have a packet's begin in that range, after their first, into packets. */
static bool split(struct run *run, uint64_t low_ticks, uint64_t high_ticks)
{
    struct survey pieces = {0};
    struct walker walker = {.program = run->stream->program};
    for (size_t i = 0; i < run->segments.count; i++) {
        const struct segment *segment = &run->segments.items[i];
        survey_split(&pieces, &walker, segment,
                     segment->first.begin_ticks <= high_ticks &&
                         segment->last.begin_ticks >= low_ticks);
    }
    walker_close(&walker);
    return survey_hand_over(&pieces, &run->segments);
}

static bool is_empty(const struct run *run, const struct segment *segment)
{
    struct walker walker = {.program = run->stream->program};
    struct stretch stretch;
    struct spur_error finding;
    walker_examine(&walker, segment->file, segment->offset, segment->end_offset, &stretch,
                   &finding);
    walker_close(&walker);
    return stretch.kind == STRETCH_PACKET && stretch.head.content_bits == stretch.head.head_bits;
}

static bool run_init(struct run *run, const struct ctf_stream *stream)
{
    *run = (struct run){.stream = stream};
    for (size_t i = 0; i < stream->segment_count; i++)
        if (!VECTOR_PUSH(&run->segments, stream->segments[i]))
            return false;
    uint64_t start_ticks = stream->segments->first.begin_ticks;
    if (!split(run, start_ticks, start_ticks + 1))
        return false;
    const struct segment *items = run->segments.items;
    if (run->segments.count > LEADING_PACKETS && items[1].first.begin_ticks == start_ticks + 1 &&
        items[1].first.discarded_events && items[1].first.end_ticks <= items[2].first.begin_ticks &&
        is_empty(run, &items[0]) && is_empty(run, &items[1])) {
        run->first = LEADING_PACKETS;
        run->overwritten_events = items[1].first.discarded_events;
    }
    run->begin_ticks = items[run->first].first.begin_ticks;
    run->end_ticks = items[run->segments.count - 1].last.end_ticks;
    return true;
}

static uint64_t start_of(const struct run *run)
{
    return run->stream->segments->first.begin_ticks;
}

/* How many of its segments are left if it is cut where the later one begins. SIZE_MAX without
 * memory. */
static size_t count_before(struct run *run, const struct run *later)
{
    if (!split(run, later->begin_ticks, later->begin_ticks))
        return SIZE_MAX;
    size_t count = run->first;
    while (count < run->segments.count &&
           run->segments.items[count].first.begin_ticks < later->begin_ticks)
        count++;
    return count;
}

/* Recognising */

static bool may_grow_into(struct run *run, const struct run *later, bool *failed)
{
    if (run->overwritten_events || !later->overwritten_events || start_of(later) > start_of(run) ||
        later->begin_ticks < run->begin_ticks)
        return false;
    size_t count = count_before(run, later);
    *failed |= count == SIZE_MAX;
    return count == run->segments.count
               ? run->segments.items[count - 1].last.begin_ticks < later->begin_ticks
               : count != SIZE_MAX &&
                     run->segments.items[count].first.begin_ticks == later->begin_ticks;
}

static bool are_one_buffer(const struct ctf_stream *a, const struct ctf_stream *b, bool *failed)
{
    if (a->segments->first.begin_ticks == b->segments->first.begin_ticks)
        return true;
    struct run one = {0}, other = {0};
    *failed |= !run_init(&one, a) || !run_init(&other, b);
    bool are_one =
        !*failed && (may_grow_into(&one, &other, failed) || may_grow_into(&other, &one, failed));
    VECTOR_FREE(&one.segments);
    VECTOR_FREE(&other.segments);
    return are_one;
}

/* Both lists go by ID, and a later snapshot only adds to them. */
static bool classes_agree(const struct trace *a, const struct trace *b)
{
    for (size_t i = 0, j = 0; i < a->class_count && j < b->class_count;) {
        const struct event_class *one = a->classes[i], *other = b->classes[j];
        if (one->id == other->id &&
            (!one->name || !other->name || strcmp(one->name, other->name) != 0))
            return false;
        i += one->id <= other->id;
        j += one->id >= other->id;
    }
    return true;
}

static bool was_rescued_from(const struct stream *rescued, const struct stream *buffer)
{
    return rescued->id == buffer->id + RESCUED_STREAMS &&
           rescued->range.begin_ns >= buffer->range.begin_ns &&
           rescued->range.begin_ns <= buffer->range.end_ns;
}

bool snapshots_share_buffer(const struct trace *a, const struct trace *b, bool *failed)
{
    if (!classes_agree(a, b))
        return false;
    for (size_t i = 0; i < a->stream_count; i++)
        for (size_t j = 0; j < b->stream_count; j++)
            if (a->streams[i]->id == b->streams[j]->id
                    ? are_one_buffer((const struct ctf_stream *)a->streams[i],
                                     (const struct ctf_stream *)b->streams[j], failed)
                    : was_rescued_from(a->streams[i], b->streams[j]) ||
                          was_rescued_from(b->streams[j], a->streams[i]))
                return true;
    return false;
}

/* Joining */

struct contents {
    uint64_t event_count;
    uint64_t last_ticks;
    bool is_whole;
};

static bool read_contents(const struct run *run, struct contents *contents)
{
    const struct stream *stream = &run->stream->stream;
    struct batch *batch = batch_new(USUAL_WINDOW_BYTES);
    struct scanner *scanner =
        batch ? stream->open(stream, &(struct scan_request){.end_part = stream->part_count,
                                                            .range = ALL_TIME})
              : NULL;
    *contents =
        (struct contents){0, run->begin_ticks, !stream->lost_packets && !stream->lacks_start};
    enum scan_status status = scanner ? SCAN_BATCH : SCAN_FAILED;
    while (status == SCAN_BATCH) {
        batch_clear(batch);
        status = scanner->read(scanner, batch);
        for (const struct event *event = batch->events; event < batch->events + batch->count;
             event++) {
            contents->event_count += event->class != NULL;
            if (event->class)
                contents->last_ticks = event->ticks;
            else
                contents->is_whole &= event->notice->shown.kind != SPUR_NOTICE_ERROR;
        }
    }
    if (scanner)
        scanner->close(scanner);
    batch_free(batch);
    return status == SCAN_END;
}

/* Gives a packet the counters that it would have in the next run, just before that segment. */
static void count_on(struct packet_marks *marks, const struct segment *next,
                     uint64_t discarded_events)
{
    marks->sequence_number = next->first.sequence_number - 1;
    marks->discarded_events = discarded_events;
}

/*
 * The events between two runs are those that the later counts as overwritten, less those that the
 * earlier has or counts. Its empty packet is kept to tell of them.
 */
static bool bridge_gap(const struct run *run, const struct run *later, uint64_t dropped_events,
                       segment_list *joined)
{
    struct contents contents;
    if (!read_contents(run, &contents))
        return false;
    struct segment *last = &joined->items[joined->count - 1];
    /* A snapshot's time is taken once all its buffers are copied. */
    if (last->last.end_ticks >= later->begin_ticks)
        last->last.end_ticks = MIN(contents.last_ticks, later->begin_ticks);
    uint64_t known_events = run->overwritten_events + contents.event_count;
    last->last.precedes_loss = !contents.is_whole || known_events > later->overwritten_events;
    if (!later->first) {
        count_on(&last->last, later->segments.items, dropped_events);
        return true;
    }
    struct segment seam = later->segments.items[later->first - 1];
    count_on(&last->last, &seam,
             last->last.precedes_loss ? later->overwritten_events : known_events);
    seam.is_seam = true;
    seam.first.begin_ticks = seam.last.begin_ticks = last->last.end_ticks;
    seam.last.discarded_events += dropped_events;
    return VECTOR_PUSH(joined, seam);
}

/* Adds a run from that segment on, up to where the later one, which may be NULL, takes over. */
static bool add_run(struct run *run, size_t first, const struct run *later, segment_list *joined)
{
    size_t end = later ? count_before(run, later) : run->segments.count;
    if (end == SIZE_MAX)
        return false;
    for (size_t i = first; i < end; i++)
        if (!VECTOR_PUSH(joined, run->segments.items[i]))
            return false;
    if (!later)
        return true;
    struct packet_marks *last = &joined->items[joined->count - 1].last;
    uint64_t dropped_events =
        last->discarded_events - MIN(last->discarded_events, run->overwritten_events);
    if (end == run->segments.count)
        return bridge_gap(run, later, dropped_events, joined);
    count_on(last, &later->segments.items[later->first],
             later->overwritten_events + dropped_events);
    return true;
}

/* Of those that begin together, the one that reaches furthest comes first. */
static int compare_runs(const void *a, const void *b)
{
    const struct run *left = a, *right = b;
    int order = COMPARE(left->begin_ticks, right->begin_ticks);
    order = order ? order : COMPARE(right->end_ticks, left->end_ticks);
    return order ? order : COMPARE(left->stream->segments->file, right->stream->segments->file);
}

bool snapshots_join(struct ctf_stream *const *streams, size_t count, segment_list *joined)
{
    struct run *runs = calloc(count, sizeof *runs);
    bool sound = runs != NULL;
    for (size_t i = 0; i < count && sound; i++)
        sound = run_init(&runs[i], streams[i]);
    if (sound)
        qsort(runs, count, sizeof *runs, compare_runs);
    for (size_t at = 0, next; at < count && sound; at = next) {
        for (next = at + 1; next < count && runs[next].end_ticks <= runs[at].end_ticks;)
            next++;
        sound =
            add_run(&runs[at], at ? runs[at].first : 0, next < count ? &runs[next] : NULL, joined);
    }
    for (size_t i = 0; runs && i < count; i++)
        VECTOR_FREE(&runs[i].segments);
    free(runs);
    return sound;
}

/* Rescued events */

/* As for a buffer that is not overwritten, which no snapshot has but the recording itself. */
static bool is_in_packets(const struct ctf_stream *buffer, uint64_t ticks, bool *failed)
{
    struct run run;
    bool is_there = false;
    *failed |= !run_init(&run, buffer);
    for (size_t i = run.first; !*failed && i < run.segments.count; i++)
        is_there |= ticks >= run.segments.items[i].first.begin_ticks &&
                    ticks <= run.segments.items[i].last.end_ticks;
    VECTOR_FREE(&run.segments);
    return is_there;
}

/* Asks each snapshot, since a packet's end may be later than the copy of its buffer. */
static bool is_in_buffer(const struct ctf_stream *buffer, uint64_t ticks, bool *failed)
{
    bool is_there = !buffer->snapshot_count && is_in_packets(buffer, ticks, failed);
    for (size_t i = 0; i < buffer->snapshot_count && !is_there && !*failed; i++) {
        struct run run;
        struct contents contents;
        *failed = !run_init(&run, buffer->snapshots[i]);
        if (!*failed && ticks >= run.begin_ticks && ticks <= run.end_ticks) {
            *failed = !read_contents(&run, &contents);
            is_there = contents.event_count && ticks <= contents.last_ticks;
        }
        VECTOR_FREE(&run.segments);
    }
    return is_there;
}

static int compare_begins(const void *a, const void *b)
{
    return COMPARE(((const struct segment *)a)->first.begin_ticks,
                   ((const struct segment *)b)->first.begin_ticks);
}

bool snapshots_join_rescued(struct ctf_stream *const *streams, size_t count,
                            const struct ctf_stream *buffer, segment_list *joined)
{
    bool failed = false;
    for (size_t i = 0; i < count && !failed; i++) {
        struct run run;
        failed = !run_init(&run, streams[i]) || !split(&run, 0, UINT64_MAX);
        for (size_t k = 0; k < run.segments.count && !failed; k++)
            if (!is_in_buffer(buffer, run.segments.items[k].first.begin_ticks, &failed))
                failed |= !VECTOR_PUSH(joined, run.segments.items[k]);
        VECTOR_FREE(&run.segments);
    }
    VECTOR_SORT(joined, compare_begins);
    for (size_t i = 0; i < joined->count; i++)
        joined->items[i].first.sequence_bits = joined->items[i].last.sequence_bits = 0;
    return !failed;
}
