/*
 * A tree of losers over one key for each stream. A key is 128 bits, so that one comparison and no
 * branch orders two of them:
 *
 *     time (64) | rank of the stream (20) | rank of the class (24) | lane (20)
 *
 * Streams share a rank only if nothing but their paths tells them apart, and only then do classes
 * have one. That is Babeltrace's order for events of one instant.
 * Where a sequence number stands in for the time, it counts from the earliest that a key can hold.
 */
#include "query/merge.h"

#include <stdatomic.h>

#include "base/threads.h"
#include "query/edges.h"
#include "query/feed.h"

enum {
    LANE_BITS = 20,
    CLASS_RANK_BITS = 24,
    /* All streams' windows together. A batch is a few times its window, and a lane holds two. */
    WINDOW_BUDGET_BYTES = 8 << 20,
    USED_UP_BYTES_A_SLICE = 512 << 10,
    SUPPLIES_TRIED_AHEAD = 32,
    /* With a filter: enough for a supply to read a whole part ahead, and a bound on them all. */
    MOST_BATCHES_A_SUPPLY = 24,
    MOST_BATCHES_AHEAD = 192,
};

_Static_assert(MOST_STREAMS <= 1 << LANE_BITS, "a key has room for the lane");

#define NO_KEY (~(uint128_t)0)

/* What the merging loop touches. */
struct lane {
    const struct event *next;
    const struct event *end;
    uint64_t tie_break; /* the low half of its keys, but for the class */
    struct batch *batch;
    size_t turn; /* of its supplies */
    bool is_sequenced;
};

/*
 * What other threads share with it. Where a filter drops most events, reading is nearly all the
 * work, so a lane then has several supplies, which take its stream's parts in turn.
 */
struct supply {
    pthread_mutex_t reading; /* held by the thread that uses the next four */
    struct feed feed;
    size_t stream;
    size_t next_part;
    uint64_t read_events; /* by feeds that are closed */

    /* Under the merge's mutex. */
    enum scan_status status;
    struct batch *first;
    struct batch *last;
    size_t count;
};

struct merge {
    const struct selection *selection;
    size_t lane_count;
    struct lane *lanes;
    struct supply *supplies;
    size_t supplies_a_lane;
    size_t supply_count;
    size_t batches_a_supply; /* how far ahead each may read */
    uint128_t *tree;         /* the winner, then the loser of each match */
    uint32_t *class_ranks;   /* or NULL, and then no lane is sequenced */
    uint64_t events_left;
    struct resumption own;
    struct resumption *state; /* that or the selection's */
    bool has_begun;
    size_t given_gaps;
    bool has_told_of_gap;
    /* With tells_edges. Room for a loss of each stream, and then of each trace. */
    struct notice *edges;
    size_t starts_left; /* of the traces, which are told before the first event that has a time */
    size_t window_bytes;
    atomic_size_t next_ahead;
    pthread_mutex_t mutex;
    struct batch *pool;
};

static ALWAYS_INLINE uint128_t make_key(int64_t time_ns, uint64_t tie_break)
{
    return (uint128_t)((uint64_t)time_ns ^ UINT64_C(1) << 63) << 64 | tie_break;
}

static ALWAYS_INLINE uint128_t key_of_next(const struct lane *lane, const uint32_t *class_ranks)
{
    uint64_t tie_break = lane->tie_break;
    if (UNLIKELY(class_ranks)) {
        if (lane->is_sequenced)
            return make_key(INT64_MIN + (int64_t)MIN(lane->next->ticks, (uint64_t)INT64_MAX),
                            tie_break);
        if (lane->next->class)
            tie_break |= (uint64_t)class_ranks[lane->next->class->index] << LANE_BITS;
    }
    return make_key(lane->next->time_ns, tie_break);
}

static int compare_classes(const void *a, const void *b)
{
    const struct event_class *left = *(struct event_class *const *)a;
    const struct event_class *right = *(struct event_class *const *)b;
    int order = COMPARE(left->id, right->id);
    order = order ? order : strcmp(left->name ? left->name : "", right->name ? right->name : "");
    order = order ? order : COMPARE(left->level, right->level);
    return order ? order
                 : strcmp(left->emf_uri ? left->emf_uri : "", right->emf_uri ? right->emf_uri : "");
}

static uint32_t *rank_classes(const struct inputs *inputs)
{
    size_t count = 0;
    struct event_class **sorted = calloc(inputs->class_index_count, sizeof *sorted);
    uint32_t *ranks = sorted ? calloc(inputs->class_index_count, sizeof *ranks) : NULL;
    if (ranks) {
        for (size_t i = 0; i < inputs->traces.count; i++)
            for (size_t j = 0; j < inputs->traces.items[i]->class_count; j++)
                sorted[count++] = inputs->traces.items[i]->classes[j];
        qsort(sorted, count, sizeof *sorted, compare_classes);
        for (size_t i = 0, rank = 0; i < count; i++) {
            rank += i == 0 || compare_classes(&sorted[i - 1], &sorted[i]) != 0;
            ranks[sorted[i]->index] = (uint32_t)MIN(rank, (1u << CLASS_RANK_BITS) - 1);
        }
    }
    free(sorted);
    return ranks;
}

/* Every lane starts empty and at the earliest time, so each is read when it first wins. */
static uint128_t play_first_matches(struct merge *merge, size_t node)
{
    if (node >= merge->lane_count)
        return make_key(INT64_MIN, merge->lanes[node - merge->lane_count].tie_break);
    uint128_t left = play_first_matches(merge, 2 * node);
    uint128_t right = play_first_matches(merge, 2 * node + 1);
    merge->tree[node] = MAX(left, right);
    return MIN(left, right);
}

static bool open_lanes(struct merge *merge)
{
    const struct inputs *inputs = merge->selection->inputs;
    struct stream *const *streams = inputs->streams.items;
    for (size_t i = 0, rank = 0; i < inputs->streams.count; i++) {
        if (i == 0 || streams_compare(streams[i - 1], streams[i]) != 0)
            rank = i;
        if ((rank != i || merge->lanes[i].is_sequenced) && !merge->class_ranks &&
            !(merge->class_ranks = rank_classes(inputs)))
            return false;
        merge->lanes[i].tie_break = (uint64_t)rank << (CLASS_RANK_BITS + LANE_BITS) | i;
        merge->lane_count++;
        for (size_t turn = 0; turn < merge->supplies_a_lane; turn++)
            merge->supplies[merge->supply_count++] = (struct supply){
                .reading = PTHREAD_MUTEX_INITIALIZER, .stream = i, .next_part = turn};
    }
    merge->tree[0] = merge->lane_count ? play_first_matches(merge, 1) : NO_KEY;
    return true;
}

struct merge *merge_open(const struct selection *selection, unsigned threads)
{
    size_t count = selection->inputs->streams.count;
    struct merge *merge = calloc(1, sizeof *merge);
    if (!merge)
        return NULL;
    merge->selection = selection;
    merge->events_left = selection->limit;
    merge->own.previous_time_ns = SPUR_NO_TIME;
    merge->state = selection->resumption ? selection->resumption : &merge->own;
    merge->events_left -= merge->state->given_events;
    merge->window_bytes = MAX(MIN(WINDOW_BUDGET_BYTES / (count + 1), (size_t)USUAL_WINDOW_BYTES),
                              (size_t)SMALLEST_WINDOW_BYTES);
    merge->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    merge->lanes = calloc(count + 1, sizeof *merge->lanes);
    /* Only a reading from the start can tell how often a sequence number has wrapped. */
    bool needs_start = false;
    for (size_t i = 0; merge->lanes && i < count; i++)
        needs_start |= merge->lanes[i].is_sequenced =
            stream_is_ordered_by_sequence(selection->inputs->streams.items[i]);
    bool is_sparse =
        threads > 1 && count && !needs_start && (selection->filter || selection->verdicts);
    merge->supplies_a_lane = is_sparse ? (threads + count) / count : 1;
    merge->batches_a_supply = is_sparse
                                  ? MAX(MIN(MOST_BATCHES_AHEAD / (count * merge->supplies_a_lane),
                                            (size_t)MOST_BATCHES_A_SUPPLY),
                                        1)
                                  : 1;
    merge->supplies = calloc(count * merge->supplies_a_lane + 1, sizeof *merge->supplies);
    merge->tree = calloc(count + 1, sizeof *merge->tree);
    bool has_edges = selection->tells_edges && edges_exist(selection->inputs);
    if (has_edges) {
        merge->starts_left = selection->inputs->traces.count;
        merge->edges = calloc(count + merge->starts_left, sizeof *merge->edges);
    }
    if (!merge->lanes || !merge->supplies || !merge->tree || (has_edges && !merge->edges) ||
        !open_lanes(merge)) {
        merge_close(merge);
        return NULL;
    }
    return merge;
}

static void give_back(struct merge *merge, struct batch *batches)
{
    lock_eagerly(&merge->mutex);
    while (batches) {
        struct batch *batch = batches;
        batches = batch->next;
        batch->next = merge->pool;
        merge->pool = batch;
    }
    pthread_mutex_unlock(&merge->mutex);
}

/* Where supplies take turns, each part ends with an empty batch that says so. */
static enum scan_status read_batch(const struct merge *merge, struct supply *supply,
                                   struct batch *batch)
{
    struct feed *feed = &supply->feed;
    size_t part_count = merge->selection->inputs->streams.items[supply->stream]->part_count,
           part = supply->next_part;
    bool takes_turns = merge->supplies_a_lane > 1;
    if (!feed->scanner) {
        if (part >= part_count)
            return SCAN_END;
        supply->next_part = takes_turns ? part + merge->supplies_a_lane : part_count;
        if (!feed_open(feed, merge->selection, supply->stream, part,
                       takes_turns ? part + 1 : part_count))
            return SCAN_FAILED;
        feed->stamps_sequence = merge->lanes[supply->stream].is_sequenced;
    }
    enum scan_status status = feed_read(feed, batch);
    batch->reached_ns = feed->reached_ns;
    batch->ends_turn = status == SCAN_END;
    if (status != SCAN_BATCH) {
        supply->read_events += feed->read_events;
        feed_close(feed);
    }
    return status == SCAN_END && takes_turns ? SCAN_BATCH : status;
}

/* Reads one batch, unless the supply has enough or another thread is at it. */
static bool try_supply(struct merge *merge, struct supply *supply)
{
    if (pthread_mutex_trylock(&supply->reading) != 0)
        return false;
    lock_eagerly(&merge->mutex);
    bool is_needed = supply->status == SCAN_BATCH && supply->count < merge->batches_a_supply;
    struct batch *batch = is_needed ? merge->pool : NULL;
    merge->pool = batch ? batch->next : merge->pool;
    pthread_mutex_unlock(&merge->mutex);
    if (is_needed) {
        batch = batch ? batch : batch_new(merge->window_bytes);
        enum scan_status status = batch ? read_batch(merge, supply, batch) : SCAN_FAILED;
        if (batch)
            batch->next = NULL;
        lock_eagerly(&merge->mutex);
        if ((supply->status = status) == SCAN_BATCH) {
            *(supply->count++ ? &supply->last->next : &supply->first) = batch;
            supply->last = batch;
        }
        pthread_mutex_unlock(&merge->mutex);
        if (status != SCAN_BATCH)
            give_back(merge, batch);
    }
    pthread_mutex_unlock(&supply->reading);
    return is_needed;
}

bool merge_read_ahead(struct merge *merge)
{
    for (size_t tries = MIN(merge->supply_count, (size_t)SUPPLIES_TRIED_AHEAD); tries > 0;
         tries--) {
        size_t number = atomic_fetch_add_explicit(&merge->next_ahead, 1, memory_order_relaxed);
        if (try_supply(merge, &merge->supplies[number % merge->supply_count]))
            return true;
    }
    return false;
}

/* NULL at the end, and after a failure, which sets *status. */
static struct batch *take_batch(struct merge *merge, struct supply *supply,
                                enum scan_status *status)
{
    for (;;) {
        lock_eagerly(&merge->mutex);
        struct batch *batch = supply->count ? supply->first : NULL;
        enum scan_status ending = supply->status;
        if (batch) {
            supply->count--;
            supply->first = batch->next;
            batch->next = NULL;
        }
        pthread_mutex_unlock(&merge->mutex);
        if (!batch && ending == SCAN_FAILED)
            *status = SCAN_FAILED;
        if (batch || ending != SCAN_BATCH)
            return batch;
        if (try_supply(merge, supply) || (merge->batches_a_supply > 1 && merge_read_ahead(merge)))
            continue;
        lock_eagerly(&supply->reading);
        pthread_mutex_unlock(&supply->reading);
    }
}

/* Gives an empty lane its next batch, and returns its new key. */
static NOINLINE uint128_t refill(struct merge *merge, struct lane *lane, struct merged *out,
                                 enum scan_status *status)
{
    if (lane->batch && lane->batch->count) {
        lane->batch->next = out->used_up;
        out->used_up = lane->batch;
    } else {
        give_back(merge, lane->batch);
    }
    struct supply *supplies =
        &merge->supplies[(size_t)(lane - merge->lanes) * merge->supplies_a_lane];
    struct batch *batch = lane->batch = take_batch(merge, &supplies[lane->turn], status);
    if (!batch)
        return NO_KEY;
    lane->turn = (lane->turn + batch->ends_turn) % merge->supplies_a_lane;
    lane->next = batch->events;
    lane->end = batch->events + batch->count;
    /* Where nothing was kept, the other lanes may go on until they have caught up. */
    return batch->count ? key_of_next(lane, merge->class_ranks)
                        : make_key(batch->reached_ns, lane->tie_break);
}

static ALWAYS_INLINE uint128_t replay(uint128_t *tree, size_t leaf, uint128_t key)
{
    for (size_t node = leaf / 2; node > 0; node /= 2) {
        uint128_t other = tree[node];
        uint128_t swap = (key ^ other) & (uint128_t)(int128_t) - (int64_t)(other < key);
        tree[node] = other ^ swap;
        key ^= swap;
    }
    return key;
}

/* Takes events until the slice is full, or the winner is an empty lane or a notice. */
static size_t take_events(struct merge *merge, const struct event **events, size_t room)
{
    uint128_t *const tree = merge->tree;
    const uint32_t *const class_ranks = merge->class_ranks;
    struct lane *const lanes = merge->lanes;
    const size_t lane_count = merge->lane_count;
    uint128_t key = tree[0];
    size_t count = 0;
    while (count < room) {
        size_t index = (size_t)key & ((1u << LANE_BITS) - 1);
        struct lane *lane = &lanes[index];
        if (UNLIKELY(lane->next == lane->end || !lane->next->class))
            break;
        events[count++] = lane->next++;
        if (UNLIKELY(lane->next == lane->end))
            break;
        key = replay(tree, lane_count + index, key_of_next(lane, class_ranks));
    }
    tree[0] = key;
    return count;
}

static enum scan_status give_gap(struct merge *merge, struct slice *slice)
{
    const struct notices *gaps = &merge->selection->inputs->gaps;
    if (merge->given_gaps < gaps->list.count)
        slice->notice = &gaps->list.items[merge->given_gaps++];
    else if (merge->has_told_of_gap || !merge->selection->tells_edges ||
             !(slice->notice =
                   edges_find_outside(merge->selection, merge->state->previous_time_ns)))
        return SCAN_END;
    merge->has_told_of_gap = true;
    slice->notice_time_ns = SPUR_NO_TIME;
    return SCAN_BATCH;
}

/* Returns false if the winner is no event. Until one has a time, they are taken one by one. */
static COLD bool approach_start(struct merge *merge, struct slice *slice)
{
    const struct selection *selection = merge->selection;
    const struct lane *lane = &merge->lanes[(size_t)merge->tree[0] & ((1u << LANE_BITS) - 1)];
    if (lane->next == lane->end || !lane->next->class)
        return false;
    int64_t first_ns = lane->next->time_ns;
    if (first_ns == SPUR_NO_TIME) {
        slice->count += take_events(merge, slice->events + slice->count, 1);
        return true;
    }
    size_t trace = selection->inputs->traces.count - merge->starts_left--;
    struct notice *loss = &merge->edges[merge->lane_count + trace];
    if (edges_find_start(selection, selection->inputs->traces.items[trace], first_ns, loss)) {
        slice->notice = loss;
        slice->notice_time_ns = first_ns;
    }
    return true;
}

static COLD void give_end(struct merge *merge, size_t stream, struct slice *slice)
{
    struct notice *loss = &merge->edges[stream];
    if (edges_find_end(merge->selection, merge->selection->inputs->streams.items[stream], loss)) {
        slice->notice = loss;
        slice->notice_time_ns = loss->shown.begin_ns;
    }
}

enum scan_status merge_next(struct merge *merge, struct merged *out)
{
    struct slice *slice = &out->slice;
    *slice = (struct slice){.events = out->storage,
                            .previous_time_ns = merge->state->previous_time_ns,
                            .previous_ticks = merge->state->previous_ticks};
    out->used_up = NULL;
    if (merge->tree[0] == NO_KEY || merge->events_left == 0)
        return give_gap(merge, slice);
    enum scan_status status = SCAN_BATCH;
    size_t room = MIN(merge->events_left, (uint64_t)SLICE_EVENTS), used_up_bytes = 0;
    while (merge->tree[0] != NO_KEY && status == SCAN_BATCH && !slice->notice &&
           used_up_bytes < USED_UP_BYTES_A_SLICE) {
        if (UNLIKELY(merge->starts_left) && slice->count < room && approach_start(merge, slice))
            continue;
        slice->count += take_events(merge, slice->events + slice->count, room - slice->count);
        if (slice->count == room)
            break;
        size_t index = (size_t)merge->tree[0] & ((1u << LANE_BITS) - 1);
        struct lane *lane = &merge->lanes[index];
        uint128_t key = merge->tree[0];
        if (lane->next == lane->end) {
            used_up_bytes += lane->batch ? MAX(lane->batch->data_capacity, merge->window_bytes) : 0;
            key = refill(merge, lane, out, &status);
            if (UNLIKELY(merge->edges) && key == NO_KEY && status == SCAN_BATCH)
                give_end(merge, index, slice);
        } else {
            slice->notice_time_ns = lane->next->time_ns;
            slice->notice = lane->next++->notice;
            key = lane->next == lane->end ? key : key_of_next(lane, merge->class_ranks);
        }
        merge->tree[0] = replay(merge->tree, merge->lane_count + index, key);
    }
    merge->has_told_of_gap |= slice->notice && notice_hides_events(slice->notice);
    merge->events_left -= slice->count;
    merge->state->given_events += slice->count;
    if (slice->notice && slice->notice->shown.kind == SPUR_NOTICE_ERROR &&
        merge->selection->stops_at_fault)
        merge->events_left = 0;
    /* Events with no clock all come first, so the last one is the one to remember. */
    if (slice->count) {
        merge->state->went_back |=
            !merge->has_begun && slice->events[0]->time_ns < slice->previous_time_ns;
        merge->has_begun = true;
        merge->state->previous_time_ns = slice->events[slice->count - 1]->time_ns;
        merge->state->previous_ticks = slice->events[slice->count - 1]->ticks;
    }
    return status;
}

void merge_release(struct merge *merge, struct merged *done)
{
    if (done->used_up)
        give_back(merge, done->used_up);
    done->used_up = NULL;
}

uint64_t merge_count_read(struct merge *merge)
{
    uint64_t count = 0;
    for (size_t i = 0; i < merge->supply_count; i++)
        count += merge->supplies[i].read_events;
    return count;
}

void merge_close(struct merge *merge)
{
    if (!merge)
        return;
    for (size_t i = 0; i < merge->supply_count; i++) {
        feed_close(&merge->supplies[i].feed);
        batch_free(merge->supplies[i].first);
        pthread_mutex_destroy(&merge->supplies[i].reading);
    }
    for (size_t i = 0; i < merge->lane_count; i++)
        batch_free(merge->lanes[i].batch);
    batch_free(merge->pool);
    pthread_mutex_destroy(&merge->mutex);
    free(merge->lanes);
    free(merge->supplies);
    free(merge->tree);
    free(merge->edges);
    free(merge->class_ranks);
    free(merge);
}
