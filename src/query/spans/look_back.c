#include "query/spans/look_back.h"

#include "query/spans/threads.h"

enum {
    /* An end's own stream is tried first: the part in which the pass began, and the one before. */
    OWN_PARTS = 2
};

struct search {
    struct pairing *pairing;
    int64_t start_ns;
    size_t *parts_left; /* by stream */
    uint64_t wanted;    /* a bit for the number of each end */
    struct gap_set gaps;
    struct record_maker *maker;
    struct batch *batch;
    struct record_block *block;
};

static uint64_t bit_of(uint64_t match)
{
    return UINT64_C(1) << (hash_word(match) % 64);
}

static bool count_as_paired(struct pairing *pairing, const struct early_end *end)
{
    pairing->result->counts.unmatched_ends--;
    return !pairing->index ||
           span_index_amend(pairing->index, end->stream, end->position,
                            (struct index_entry){.track = end->track, .fate = FATE_PAIRED},
                            pairing->error);
}

static bool take_begin(struct search *search, const struct span_record *begin)
{
    struct pairing *pairing = search->pairing;
    const struct track *track = threads_track_at(pairing, begin->track, begin->time_ns);
    void **slot = table_find_pair(&pairing->early_ends, track->process->index, begin->match);
    const struct early_end *end = slot ? *slot : NULL;
    if (!end || end->substream != begin->scope)
        return true;
    table_remove(&pairing->early_ends, slot);
    return count_as_paired(pairing, end);
}

static bool search_block(struct search *search)
{
    const struct record_block *block = search->block;
    for (size_t i = 0; i < block->gaps.count; i++)
        if (!gap_set_add(&search->gaps, block->gaps.items[i]))
            return fail_memory(search->pairing->error);
    for (const struct span_record *record = block->records, *end = record + block->count;
         record < end; record++)
        if (record->kind == RECORD_BEGIN && search->wanted & bit_of(record->match) &&
            record->time_ns < search->start_ns && !take_begin(search, record))
            return false;
    return true;
}

static bool search_part(struct search *search, size_t stream)
{
    struct pairing *pairing = search->pairing;
    struct batch_place place = {--search->parts_left[stream], ALL_TIME, .earliest_ns = INT64_MIN,
                                .latest_ns = INT64_MIN};
    struct feed feed;
    enum scan_status status =
        feed_open_unselected(&feed, pairing->request->selection, stream, place.part, false)
            ? SCAN_BATCH
            : SCAN_FAILED;
    bool sound = true;
    while (sound && status == SCAN_BATCH && pairing->early_ends.count &&
           (status = feed_read(&feed, search->batch)) == SCAN_BATCH) {
        record_block_clear(search->block);
        if (record_maker_take(search->maker, feed.stream, search->batch, &place, search->block))
            sound = search_block(search);
        else
            status = SCAN_FAILED;
    }
    feed_close(&feed);
    return sound && (status != SCAN_FAILED || fail_memory(pairing->error));
}

/* The one whose unread parts reach the latest, or SIZE_MAX. */
static size_t latest_stream(const struct search *search)
{
    const struct inputs *inputs = search->pairing->request->selection->inputs;
    size_t latest = SIZE_MAX;
    int64_t latest_ns = INT64_MIN;
    for (size_t i = 0; i < inputs->streams.count; i++) {
        if (!search->parts_left[i])
            continue;
        int64_t end_ns =
            stream_part_times(inputs->streams.items[i], search->parts_left[i] - 1).end_ns;
        if (latest == SIZE_MAX || end_ns > latest_ns) {
            latest = i;
            latest_ns = end_ns;
        }
    }
    return latest;
}

static bool search_streams(struct search *search)
{
    const struct table *ends = &search->pairing->early_ends;
    VECTOR(size_t) own = {0};
    bool sound = true;
    void **slot;
    for (size_t at = 0; sound && (slot = table_next(ends, &at));) {
        const struct early_end *end = *slot;
        size_t i = 0;
        while (i < own.count && own.items[i] != end->stream)
            i++;
        search->wanted |= bit_of(end->match);
        sound =
            i < own.count || VECTOR_PUSH(&own, end->stream) || fail_memory(search->pairing->error);
    }
    for (size_t i = 0; sound && ends->count && i < OWN_PARTS * own.count; i++)
        sound = !search->parts_left[own.items[i % own.count]] ||
                search_part(search, own.items[i % own.count]);
    VECTOR_FREE(&own);
    for (size_t stream; sound && ends->count && (stream = latest_stream(search)) != SIZE_MAX;)
        sound = search_part(search, stream);
    return sound;
}

/* For the ends whose begins are nowhere. */
static bool settle_rest(const struct search *search)
{
    struct pairing *pairing = search->pairing;
    void **slot;
    for (size_t at = 0; (slot = table_next(&pairing->early_ends, &at));) {
        const struct early_end *end = *slot;
        const struct track *thread = tracks_get(&pairing->request->folding->tracks, end->track);
        if (!threads_inherited_span(thread, end->time_ns, &search->gaps) ||
            !threads_inherited_span(thread, end->time_ns, pairing->streams[end->stream].gaps))
            pairing->result->counts.meets_loss |= gap_set_meets(&search->gaps, ALL_TIME);
        else if (!count_as_paired(pairing, end))
            return false;
    }
    return true;
}

bool look_back(struct pairing *pairing, int64_t start_ns, size_t *parts_left)
{
    if (!pairing->early_ends.count)
        return true;
    struct search search = {pairing,
                            start_ns,
                            parts_left,
                            .maker = record_maker_new(pairing->request),
                            .batch = batch_new(USUAL_WINDOW_BYTES),
                            .block = calloc(1, sizeof *search.block)};
    bool sound = search.maker && search.batch && search.block
                     ? search_streams(&search) && settle_rest(&search)
                     : fail_memory(pairing->error);
    gap_set_free(&search.gaps);
    record_maker_free(search.maker);
    batch_free(search.batch);
    record_blocks_free(search.block);
    return sound;
}
