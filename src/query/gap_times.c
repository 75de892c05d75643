#include "query/gap_times.h"

struct found_gap {
    int64_t place_ns;
    struct time_range range;
};

/* Gaps are asked for in their order, so each part is read at most once. */
struct damaged_stream {
    size_t next_part;
    int64_t latest_ns; /* of the last event before that part, if it was read; else SPUR_NO_TIME */
    VECTOR(struct found_gap) gaps;
    size_t first_wanted;
    size_t first_unended;
};

static bool take_item(struct damaged_stream *found, const struct event *item)
{
    if (item->class) {
        while (found->first_unended < found->gaps.count)
            found->gaps.items[found->first_unended++].range.end_ns = item->time_ns;
        found->latest_ns = item->time_ns;
        return true;
    }
    int64_t begin_ns = found->latest_ns == SPUR_NO_TIME ? item->time_ns : found->latest_ns;
    return !notice_hides_events(item->notice) || item->notice->shown.end_ns != SPUR_NO_TIME ||
           VECTOR_PUSH(&found->gaps, (struct found_gap){item->time_ns, {begin_ns, SPUR_NO_TIME}});
}

static bool read_part(struct gap_times *times, const struct stream *stream,
                      struct damaged_stream *found)
{
    size_t part = found->next_part++;
    struct scanner *scanner = stream->open(
        stream,
        &(struct scan_request){.first_part = part, .end_part = part + 1, .range = ALL_TIME});
    if (!scanner)
        return false;
    struct batch *batch = times->batch;
    enum scan_status status = SCAN_BATCH;
    while (status == SCAN_BATCH) {
        batch_clear(batch);
        status = scanner->read(scanner, batch);
        for (uint32_t i = 0; i < batch->count && status != SCAN_FAILED; i++)
            status = take_item(found, &batch->events[i]) ? status : SCAN_FAILED;
    }
    scanner->close(scanner);
    return status == SCAN_END;
}

static bool find_trace_end(struct gap_times *times, const struct trace *trace, int64_t *end_ns)
{
    bool sound = true;
    for (size_t i = 0; i < trace->stream_count && sound; i++) {
        const struct stream *stream = trace->streams[i];
        struct damaged_stream last = {.latest_ns = stream->range.end_ns};
        for (size_t part = stream->part_count; sound && part && last.latest_ns == SPUR_NO_TIME;) {
            last.next_part = --part;
            sound = read_part(times, stream, &last);
        }
        VECTOR_FREE(&last.gaps);
        *end_ns = MAX(*end_ns, last.latest_ns);
    }
    return sound;
}

static bool read_until_ended(struct gap_times *times, const struct stream *stream,
                             struct damaged_stream *found, int64_t place_ns)
{
    for (;;) {
        while (found->first_wanted < found->gaps.count &&
               found->gaps.items[found->first_wanted].place_ns < place_ns)
            found->first_wanted++;
        if (found->first_wanted < found->first_unended || found->next_part == stream->part_count)
            return true;
        bool is_begun = found->first_wanted < found->gaps.count;
        if (!is_begun && found->latest_ns > place_ns)
            return true;
        for (; !is_begun && found->next_part + 1 < stream->part_count &&
               !stream_part_may_meet(stream, found->next_part,
                                     (struct time_range){place_ns, INT64_MAX});
             found->next_part++)
            found->latest_ns = SPUR_NO_TIME;
        if (!read_part(times, stream, found))
            return false;
    }
}

bool gap_times_find(struct gap_times *times, const struct stream *stream, struct time_range *gap,
                    bool *is_last)
{
    void **slot = table_slot_pair(&times->streams, (uintptr_t)stream, 0);
    if (slot && !*slot)
        *slot =
            arena_copy(&times->streams.keys, &(struct damaged_stream){.latest_ns = SPUR_NO_TIME},
                       sizeof(struct damaged_stream));
    struct damaged_stream *found = slot ? *slot : NULL;
    if (!found || (!times->batch && !(times->batch = batch_new(USUAL_WINDOW_BYTES))) ||
        !read_until_ended(times, stream, found, gap->begin_ns))
        return false;
    if (found->first_wanted == found->gaps.count ||
        found->gaps.items[found->first_wanted].place_ns != gap->begin_ns)
        return true;
    struct time_range range = found->gaps.items[found->first_wanted].range;
    *is_last = range.end_ns == SPUR_NO_TIME;
    if (*is_last && !find_trace_end(times, stream->trace, &range.end_ns))
        return false;
    *gap =
        (struct time_range){MIN(range.begin_ns, gap->begin_ns), MAX(range.end_ns, gap->begin_ns)};
    return true;
}

void gap_times_free(struct gap_times *times)
{
    void **slot;
    for (size_t at = 0; (slot = table_next(&times->streams, &at));)
        if (*slot)
            VECTOR_FREE(&((struct damaged_stream *)*slot)->gaps);
    table_free(&times->streams);
    batch_free(times->batch);
}
