#include "viewer/slots.h"

#include "model/tasks.h"

struct slot {
    int32_t row;
    int64_t time_ns; /* since when it is held, or free */
};

struct home {
    VECTOR(struct slot *) free_slots; /* in order of time */
    uint32_t slot_count;
};

static size_t count_free_by(const struct home *home, int64_t time_ns)
{
    size_t low = 0;
    for (size_t high = home->free_slots.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (home->free_slots.items[middle]->time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool free_slot(struct home *home, struct slot *slot, int64_t time_ns)
{
    size_t place = count_free_by(home, slot->time_ns = time_ns);
    if (!VECTOR_PUSH(&home->free_slots, slot))
        return false;
    struct slot **at = home->free_slots.items + place;
    memmove(at + 1, at, (home->free_slots.count - 1 - place) * sizeof *at);
    *at = slot;
    return true;
}

/* The one that became free last, so that the others stay for long tasks that are yet to end. */
static struct slot *take_free_slot(struct home *home, int64_t time_ns)
{
    size_t count = count_free_by(home, time_ns);
    if (!count)
        return NULL;
    struct slot **at = home->free_slots.items + count - 1, *slot = *at;
    memmove(at, at + 1, (home->free_slots.count-- - count) * sizeof *at);
    return slot;
}

int32_t slots_find_row(struct slots *slots, struct placing *placing, const struct span *span,
                       int64_t end_ns)
{
    /* A span that began in inputs that are closed has the number of one of their streams. */
    const struct stream *stream =
        placing->inputs->streams
            .items[MIN((size_t)span->stream, placing->inputs->streams.count - 1)];
    const struct track *track = task_home(tracks_get(placing->tracks, span->track), stream->trace);
    void **known = table_slot_pair(&slots->homes, track->index, 0);
    void **held = table_slot_pair(&slots->held, track->index, span->substream);
    if (!held || !known || (!*known && !(*known = ARENA_NEW(&slots->homes.keys, struct home))))
        return NO_NUMBER;
    struct home *home = *known;
    struct slot *slot = *held;
    bool is_stale = slot && slot->time_ns != span->outer_ns;
    if (is_stale && !free_slot(home, slot, span->outer_ns))
        return NO_NUMBER;
    if ((!slot || is_stale) && !(slot = take_free_slot(home, span->outer_ns)) &&
        (slot = ARENA_NEW(&slots->homes.keys, struct slot)))
        slot->row = placing_find_tasks(placing, track, home->slot_count++);
    if (!(*held = slot))
        return NO_NUMBER;
    slot->time_ns = span->outer_ns;
    if (span->depth > 1 || span->begin_ns != span->outer_ns || end_ns == INT64_MAX)
        return slot->row;
    table_remove(&slots->held, held);
    return free_slot(home, slot, end_ns) ? slot->row : NO_NUMBER;
}

void slots_free(struct slots *slots)
{
    void **home;
    for (size_t at = 0; (home = table_next(&slots->homes, &at));)
        if (*home)
            VECTOR_FREE(&((struct home *)*home)->free_slots);
    table_free(&slots->homes);
    table_free(&slots->held);
}
