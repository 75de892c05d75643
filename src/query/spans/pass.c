#include "query/spans/pass.h"

#include "base/threads.h"
#include "query/spans/look_back.h"
#include "query/spans/queues.h"

enum {
    WINDOW_BUDGET_BYTES = 8 << 20, /* for a batch of each stream */
    MOST_HELD_BYTES = 48 << 20,    /* of records that are read ahead */
    /* Up to that. More would be filled only while the thread that pairs is held up. */
    HELD_BYTES_A_THREAD = 4 << 20,
    HELD_BYTES_A_STREAM = 1 << 20,
    BATCHES_A_LOAD = 4,
    RECORDS_A_QUEUE = 16, /* that make a round of pairing worth its look at each queue */
    LOOK_BACK_FACTOR = 4,
    SHORTEST_LOOK_BACK_NS = 1000000,
};

/* The reading of one part. */
struct part_read {
    size_t stream;
    int64_t reached_ns; /* nothing earlier is left in it */
    struct batch_place place;
    struct feed feed;
    bool has_begun;
    bool is_done;
    struct record_block *first, *last;
    struct part_read *next; /* of its stream */
};

struct stream_reads {
    struct part_read *first; /* that is not done, or has blocks */
    size_t end_part;
    bool has_news;
};

struct worker {
    struct record_maker *maker;
    struct batch *batch;
    const struct part_read *busy;
    struct record_block *spare;
};

struct news {
    size_t stream;
    struct record_block *blocks;
};

struct pass {
    const struct pass_request *request;
    struct pass_result *result;
    struct spur_error *error;
    int64_t earliest_ns;
    size_t window_bytes;
    const struct visitor *visitor; /* the request's, in the first attempt */
    /* These two are for the thread that is pairing. */
    struct queues queues;
    VECTOR(struct news) news;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct stream_reads *streams;
    size_t *early_parts; /* for each stream, how many may have events before earliest_ns */
    VECTOR(struct part_read *) idle; /* a heap */
    VECTOR(size_t) streams_with_news;
    struct worker workers[MOST_THREADS];
    struct record_block *pool;
    size_t held_bytes;
    size_t new_records;
    uint64_t read_events;
    bool has_news;
    bool is_pairing;
    bool is_over;
    bool has_failed;
    bool lacks_memory;
    bool was_in_vain;
};

/* Which part is next */

static bool is_earlier(const struct part_read *a, const struct part_read *b)
{
    return a->reached_ns != b->reached_ns ? a->reached_ns < b->reached_ns
           : a->stream != b->stream       ? a->stream < b->stream
                                          : a->place.part < b->place.part;
}

static bool push_idle(struct pass *pass, struct part_read *read)
{
    if (!VECTOR_PUSH(&pass->idle, read))
        return false;
    struct part_read **heap = pass->idle.items;
    size_t at = pass->idle.count - 1;
    for (; at && is_earlier(read, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = read;
    return true;
}

static struct part_read *pop_idle(struct pass *pass)
{
    struct part_read **heap = pass->idle.items, *first = heap[0], *moved = heap[--pass->idle.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < pass->idle.count; at = child) {
        child += child + 1 < pass->idle.count && is_earlier(heap[child + 1], heap[child]);
        if (!is_earlier(heap[child], moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    return first;
}

/* The one that holds the horizon back, or NULL. */
static const struct part_read *earliest_read(const struct pass *pass)
{
    const struct part_read *earliest = pass->idle.count ? pass->idle.items[0] : NULL;
    for (unsigned i = 0; i < pass->request->threads; i++)
        if (pass->workers[i].busy && (!earliest || is_earlier(pass->workers[i].busy, earliest)))
            earliest = pass->workers[i].busy;
    return earliest;
}

static const struct stream *stream_at(const struct pass *pass, size_t stream)
{
    return pass->request->selection->inputs->streams.items[stream];
}

/* A loss that a part reports begins where the part before it ends. */
static int64_t start_of_part(const struct stream *stream, size_t part)
{
    if (!part)
        return stream->range.begin_ns;
    struct time_range before = stream_part_times(stream, part - 1);
    return before.end_ns != SPUR_NO_TIME
               ? MIN(before.end_ns, stream_part_times(stream, part).begin_ns)
               : before.begin_ns;
}

static struct part_read *add_read(struct pass *pass, size_t stream, size_t part)
{
    struct part_read *read = malloc(sizeof *read);
    if (!read)
        return NULL;
    int64_t start_ns = start_of_part(stream_at(pass, stream), part);
    *read = (struct part_read){
        stream, start_ns,
        .place = {part, selection_range(pass->request->selection, stream), .latest_ns = start_ns}};
    if (push_idle(pass, read))
        return read;
    free(read);
    return NULL;
}

static bool plan_reads(struct pass *pass, int64_t start_ns)
{
    const struct selection *selection = pass->request->selection;
    for (size_t i = 0; i < selection->inputs->streams.count; i++) {
        const struct stream *stream = stream_at(pass, i);
        struct stream_reads *reads = &pass->streams[i];
        size_t first = selection->windows ? selection->windows[i].begin.part : 0, part = first;
        reads->end_part = stream->part_count;
        if (selection->windows)
            reads->end_part = MIN(reads->end_part, selection->windows[i].end.part + 1);
        if (first >= reads->end_part ||
            (!stream->clock && range_is_bounded(selection_range(selection, i))))
            continue;
        while (part + 1 < reads->end_part &&
               !stream_part_may_meet(stream, part, (struct time_range){start_ns, INT64_MAX}))
            part++;
        /* Pairing starts at one time in all streams: the earliest that costs no more reading. */
        if (part > first)
            pass->earliest_ns =
                MAX(pass->earliest_ns, MAX(stream_part_times(stream, part - 1).end_ns,
                                           stream_part_times(stream, part).begin_ns) +
                                           1);
        pass->early_parts[i] = part + 1;
        if (!(reads->first = add_read(pass, i, part)))
            return false;
    }
    pass->earliest_ns = MIN(pass->earliest_ns, start_ns);
    pass->queues.pairing.starts_late = pass->earliest_ns != INT64_MIN && !selection->windows;
    return true;
}

/* Reading, without the mutex */

static size_t size_of_block(const struct record_block *block)
{
    return sizeof *block + block->capacity * sizeof *block->records + block->end_values.size;
}

static struct record_block *add_block(struct worker *worker, struct record_block ***end)
{
    struct record_block *block = worker->spare ? worker->spare : calloc(1, sizeof *block);
    if (!block)
        return NULL;
    worker->spare = block->next;
    record_block_clear(block);
    **end = block;
    *end = &block->next;
    return block;
}

static bool equip(const struct pass *pass, struct worker *worker)
{
    return (worker->maker || (worker->maker = record_maker_new(pass->request))) &&
           (worker->batch || (worker->batch = batch_new(pass->window_bytes)));
}

static enum scan_status load(const struct pass *pass, struct worker *worker, struct part_read *read,
                             struct record_block **blocks)
{
    const struct pass_request *request = pass->request;
    struct record_block *block = equip(pass, worker) ? add_block(worker, &blocks) : NULL;
    if (!block)
        return SCAN_FAILED;
    if (!read->feed.selection) {
        read->place.earliest_ns = pass->earliest_ns;
        block->begins_part = true;
        block->part = read->place.part;
        if (!feed_open_unselected(&read->feed, request->selection, read->stream, read->place.part,
                                  request->kind == PASS_FOLDED))
            return SCAN_FAILED;
    }
    enum scan_status status = SCAN_BATCH;
    for (int i = 0; i < BATCHES_A_LOAD; i++) {
        if ((status = feed_read(&read->feed, worker->batch)) != SCAN_BATCH)
            break;
        if (pass->visitor &&
            !pass->visitor->visit(pass->visitor->context, (unsigned)(worker - pass->workers),
                                  worker->batch->events, worker->batch->count, NULL))
            return SCAN_FAILED;
        /* Few records are not worth a block of their own. */
        if (block->count >= worker->batch->capacity / 4 || block->gaps.count)
            block = add_block(worker, &blocks);
        if (!block || !record_maker_take(worker->maker, stream_at(pass, read->stream),
                                         worker->batch, &read->place, block))
            return SCAN_FAILED;
    }
    return status;
}

/* Taking turns. These are called with the mutex, and give it up while they work. */

static void fail_for_memory(struct pass *pass)
{
    pass->is_over = pass->lacks_memory = true;
}

static void give_blocks(struct pass *pass, struct part_read *read, struct record_block *blocks)
{
    struct stream_reads *reads = &pass->streams[read->stream];
    if (blocks)
        *(read->first ? &read->last->next : &read->first) = blocks;
    for (; blocks; blocks = blocks->next) {
        pass->held_bytes += size_of_block(read->last = blocks);
        pass->new_records += blocks->count;
    }
    pass->has_news = true;
    if (!reads->has_news &&
        !(reads->has_news = VECTOR_PUSH(&pass->streams_with_news, read->stream)))
        fail_for_memory(pass);
}

static void read_some(struct pass *pass, struct worker *worker)
{
    struct part_read *read = pop_idle(pass);
    size_t next_part = read->place.part + 1;
    if (!read->has_begun && next_part < pass->streams[read->stream].end_part &&
        !(read->next = add_read(pass, read->stream, next_part)))
        fail_for_memory(pass);
    read->has_begun = true;
    worker->busy = read;
    size_t spare_count = 0;
    for (const struct record_block *spare = worker->spare; spare; spare = spare->next)
        spare_count++;
    for (struct record_block *block; spare_count++ < BATCHES_A_LOAD && (block = pass->pool);) {
        pass->pool = block->next;
        block->next = worker->spare;
        worker->spare = block;
    }
    pthread_mutex_unlock(&pass->mutex);

    struct record_block *blocks = NULL;
    enum scan_status status = load(pass, worker, read, &blocks);
    if (status != SCAN_BATCH)
        feed_close(&read->feed);

    lock_eagerly(&pass->mutex);
    worker->busy = NULL;
    read->reached_ns = MAX(read->reached_ns, read->place.latest_ns);
    read->is_done = status == SCAN_END;
    give_blocks(pass, read, blocks);
    if (status == SCAN_FAILED || (status == SCAN_BATCH && !push_idle(pass, read)))
        fail_for_memory(pass);
}

/* What a later part has read waits until the parts before it are done. */
static bool collect_news(struct pass *pass, size_t stream)
{
    struct stream_reads *reads = &pass->streams[stream];
    reads->has_news = false;
    for (struct part_read *read; (read = reads->first); free(read)) {
        if (read->first && !VECTOR_PUSH(&pass->news, (struct news){stream, read->first}))
            return false;
        read->first = NULL;
        if (!read->is_done)
            break;
        pass->read_events += read->feed.read_events;
        reads->first = read->next;
    }
    return true;
}

static void pair_some(struct pass *pass)
{
    struct queues *queues = &pass->queues;
    const struct part_read *earliest = earliest_read(pass);
    struct horizon horizon =
        earliest ? (struct horizon){earliest->reached_ns, earliest->stream} : LAST_HORIZON;
    for (size_t i = 0; i < pass->streams_with_news.count; i++)
        if (!collect_news(pass, pass->streams_with_news.items[i]))
            fail_for_memory(pass);
    pass->streams_with_news.count = pass->new_records = 0;
    pass->has_news = false;
    pass->is_pairing = true;
    pthread_mutex_unlock(&pass->mutex);

    bool sound = true;
    for (size_t i = 0; i < pass->news.count; i++)
        sound &= queues_accept(queues, pass->news.items[i].stream, pass->news.items[i].blocks);
    pass->news.count = 0;
    sound = sound && queues_advance(queues, horizon);

    lock_eagerly(&pass->mutex);
    pass->is_pairing = false;
    for (struct record_block *block; (block = queues->spent);) {
        queues->spent = block->next;
        pass->held_bytes -= size_of_block(block);
        block->next = pass->pool;
        pass->pool = block;
    }
    pass->has_failed |= !sound;
    pass->is_over |= !sound || !earliest || queues_have_all(queues, horizon.time_ns) ||
                     (queues->pairing.needs_earlier && pass->earliest_ns != INT64_MIN);
}

static bool may_read(const struct pass *pass)
{
    size_t enough_bytes = (size_t)pass->request->threads * HELD_BYTES_A_THREAD +
                          pass->request->selection->inputs->streams.count * HELD_BYTES_A_STREAM;
    return pass->idle.count &&
           (pass->held_bytes < MIN(enough_bytes, (size_t)MOST_HELD_BYTES) ||
            (!pass->is_pairing && !pass->has_news && earliest_read(pass) == pass->idle.items[0]));
}

static bool may_pair(const struct pass *pass)
{
    return pass->has_news && !pass->is_pairing &&
           (pass->new_records >= RECORDS_A_QUEUE * pass->queues.waiting.count || !may_read(pass));
}

static void work(void *context, unsigned worker)
{
    struct pass *pass = context;
    pthread_mutex_lock(&pass->mutex);
    while (!pass->is_over) {
        if (may_pair(pass)) {
            pair_some(pass);
        } else if (may_read(pass)) {
            read_some(pass, &pass->workers[worker]);
        } else {
            pthread_cond_wait(&pass->changed, &pass->mutex);
            continue;
        }
        pthread_cond_broadcast(&pass->changed);
    }
    pthread_mutex_unlock(&pass->mutex);
}

/* One attempt */

static void free_reads(struct pass *pass)
{
    for (size_t i = 0; pass->streams && i < pass->request->selection->inputs->streams.count; i++) {
        for (struct part_read *read = pass->streams[i].first, *next; read; read = next) {
            next = read->next;
            pass->read_events += read->feed.read_events;
            feed_close(&read->feed);
            record_blocks_free(read->first);
            free(read);
        }
    }
    for (struct worker *worker = pass->workers; worker < pass->workers + MOST_THREADS; worker++) {
        record_maker_free(worker->maker);
        batch_free(worker->batch);
        record_blocks_free(worker->spare);
    }
    record_blocks_free(pass->pool);
    free(pass->streams);
    free(pass->early_parts);
    VECTOR_FREE(&pass->idle);
    VECTOR_FREE(&pass->streams_with_news);
    VECTOR_FREE(&pass->news);
}

/* One that was in vain has to be made again, from *look_back_ns before the range. */
static bool attempt(struct pass *pass, uint64_t *look_back_ns)
{
    const struct pass_request *request = pass->request;
    struct queues *queues = &pass->queues;
    size_t stream_count = request->selection->inputs->streams.count;
    if (!queues_init(queues, request, pass->result, pass->error))
        return false;
    int64_t begin_ns = queues->range.begin_ns;
    if (!(pass->streams = calloc(stream_count + 1, sizeof *pass->streams)) ||
        !(pass->early_parts = calloc(stream_count + 1, sizeof *pass->early_parts)) ||
        (queues->pairing.index && !span_index_init(queues->pairing.index, stream_count)) ||
        !plan_reads(pass, (int64_t)MAX((int128_t)begin_ns - *look_back_ns, (int128_t)INT64_MIN)))
        return fail_memory(pass->error);
    threads_run(request->threads, work, pass);
    if (pass->has_failed || pass->lacks_memory)
        return !pass->has_failed && fail_memory(pass->error);
    /* These two keep the tracks of the pass that paired their spans. */
    bool follows_another = request->schedule || request->kind == PASS_FOLDED;
    if (!follows_another && tracks_settle_claims(&request->folding->tracks))
        *(request->state ? &pass->result->spoils_state : &pass->was_in_vain) = true;
    if (queues->pairing.needs_earlier && pass->earliest_ns != INT64_MIN) {
        uint128_t further_ns =
            (uint128_t)LOOK_BACK_FACTOR * ((uint64_t)begin_ns - (uint64_t)pass->earliest_ns);
        *look_back_ns = (uint64_t)MIN(further_ns + SHORTEST_LOOK_BACK_NS, (uint128_t)UINT64_MAX);
        pass->was_in_vain = true;
    }
    return pass->was_in_vain ||
           (look_back(&queues->pairing, pass->earliest_ns, pass->early_parts) &&
            queues_finish(queues));
}

bool pass_needs_index(const struct selection *selection)
{
    return selection->filter || selection->shard.count > 1 || selection->limit != NO_LIMIT ||
           selection->stops_at_fault;
}

bool pass_can_resume(const struct selection *selection)
{
    bool can = !pass_needs_index(selection) && !range_is_bounded(selection->range);
    for (size_t i = 0; i < selection->inputs->streams.count; i++)
        can &= selection->inputs->streams.items[i]->deals_packets;
    return can;
}

bool pass_run(const struct pass_request *request, struct pass_result *result,
              struct spur_error *error)
{
    struct pass *pass = malloc(sizeof *pass);
    size_t share_bytes = WINDOW_BUDGET_BYTES / (request->selection->inputs->streams.count + 1);
    uint64_t look_back_ns = 0;
    const struct visitor *visitor = request->visitor;
    bool sound = pass || fail_memory(error);
    while (sound) {
        *result = (struct pass_result){0};
        *pass = (struct pass){
            request,
            result,
            error,
            INT64_MIN,
            MAX(MIN(share_bytes, (size_t)USUAL_WINDOW_BYTES), (size_t)SMALLEST_WINDOW_BYTES),
            visitor,
            .mutex = PTHREAD_MUTEX_INITIALIZER,
            .changed = PTHREAD_COND_INITIALIZER,
            .has_news = true};
        if (request->kind == PASS_INDEX) {
            span_index_free(&request->folding->index);
            table_free(&request->folding->surveys);
        }
        if (request->sink && !request->state)
            request->sink->forget(request->sink);
        sound = attempt(pass, &look_back_ns);
        free_reads(pass);
        /* Past a limit, how much was read ahead depends on the threads. */
        result->tally.read_events =
            pass->queues.pairing.is_cut ? result->tally.events : pass->read_events;
        result->reached_ns = pass->queues.pairing.reached_ns;
        queues_free(&pass->queues);
        if (!pass->was_in_vain)
            break;
        visitor = NULL;
    }
    free(pass);
    return sound;
}
