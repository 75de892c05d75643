#include "formats/ctf/decoder/leap.h"

#include "base/bits.h"
#include "formats/ctf/decoder/machine.h"

enum {
    /* NULs are sought at one place for all classes, so the search need not wait for the ID. */
    SIGHT_BYTES = 64,
    FARTHEST_PROBE_BYTES = 192,
    MEASURED_EVENTS = 16,
    FEWEST_SCOUTED = 32,
    MOST_SCOUTED = 504,
};

static struct leap leap_of(const struct stride_entry *entry)
{
    const struct leap none = {.fixed_bytes = UINT32_MAX, .has_no_string = 1};
    const struct stride only = {.align_mask = entry->align_mask, .size_bits = entry->size_bits};
    struct leap leap = {.has_no_string = 1, .class = entry->class};
    const struct word_field *length = NULL;
    uint32_t length_at = 0, tail_count = 0;
    for (const struct stride *stride = entry->strides ? entry->strides : &only;; stride++) {
        if (stride->align_mask > 7 || stride->size_bits % 8)
            return none;
        if (stride->length.mask) {
            length = &stride->length;
            length_at = leap.fixed_bytes + length->offset_bytes;
        }
        leap.fixed_bytes += stride->size_bits / 8;
        if (stride->tail == TAIL_END)
            return tail_count <= 1 && leap.probe_bytes <= FARTHEST_PROBE_BYTES ? leap : none;
        tail_count += stride->tail != TAIL_NONE;
        if (stride->tail == TAIL_STRING) {
            leap.probe_bytes = leap.fixed_bytes++;
            leap.has_no_string = 0;
        } else if (stride->tail == TAIL_SEQUENCE) {
            if (!length || length->first_bit || length->big_endian || stride->element_bits % 8)
                return none;
            leap.probe_bytes = length_at;
            leap.length_mask = length->mask;
            leap.element_bytes = stride->element_bits / 8;
        }
    }
}

bool leap_compile(struct stride_table *table, struct arena *arena)
{
    const struct header_stride *header = &table->header;
    bool has_tails = false;
    for (uint64_t id = 0; id < table->count; id++)
        has_tails |= table->entries[id].strides != NULL;
    if (!has_tails || header->big_endian || header->align_mask != 7 || header->size_bits % 8)
        return true;
    struct leap *leaps = ARENA_ARRAY(arena, struct leap, table->count);
    if (!leaps)
        return false;
    uint32_t sight_at = FARTHEST_PROBE_BYTES;
    for (uint64_t id = 0; id < table->count; id++) {
        leaps[id] = leap_of(&table->entries[id]);
        if (!leaps[id].has_no_string)
            sight_at = MIN(sight_at, leaps[id].probe_bytes);
    }
    for (uint64_t id = 0; id < table->count; id++)
        if (!leaps[id].has_no_string)
            leaps[id].sight_shift =
                (uint16_t)MIN(leaps[id].probe_bytes - sight_at, SIGHT_BYTES - 1);
    table->leaps = leaps;
    table->sight_at_bytes = sight_at;
    return true;
}

/* A bit for each zero in sight. The last is left out, so that a string beyond finds none. */
static ALWAYS_INLINE uint64_t zeros_in_sight(const uint8_t *bytes)
{
    uint64_t zeros = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
    for (unsigned at = 0; at < SIGHT_BYTES; at += 16) {
        __m128i chunk = _mm_loadu_si128((const __m128i *)(bytes + at));
        zeros |= (uint64_t)(unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(chunk, _mm_setzero_si128()))
                 << at;
    }
#else
    (void)bytes;
#endif
    return zeros & INT64_MAX;
}

/* The bytes of one call, and how far it has come. */
struct walk {
    const struct stride_table *table;
    const struct stride_cursor *cursor;
    uintptr_t origin;
    uint64_t header_bytes, end_byte;
    uint64_t last_start; /* from which all that a leap loads is in the data */
    uint64_t at, ticks;
    struct event *next;
};

/* Returns where the event at that byte ends, or 0 if no leap passes it. */
static ALWAYS_INLINE uint64_t leap_from(const struct walk *walk, uint64_t at, uint64_t *id)
{
    const struct stride_table *table = walk->table;
    const uint8_t *start = (const uint8_t *)(walk->origin + at);
    if (UNLIKELY(at > walk->last_start ||
                 (*id = load_field_on_byte(&table->header.id, start)) >= table->count))
        return 0;
    const struct leap *leap = &table->leaps[*id];
    const uint8_t *body = start + walk->header_bytes, *probe = body + leap->probe_bytes;
    uint64_t zeros =
        zeros_in_sight(body + table->sight_at_bytes) >> leap->sight_shift | leap->has_no_string;
    uint64_t length = load_le64(probe) & leap->length_mask;
    if (UNLIKELY(length > STRIDE_LONGEST_SEQUENCE))
        return 0;
    uint64_t body_at = at + walk->header_bytes;
    uint64_t text_bytes = LIKELY(zeros)
                              ? (unsigned)__builtin_ctzll(zeros)
                              : find_zero(probe, walk->end_byte - body_at - leap->probe_bytes);
    uint64_t after = body_at + leap->fixed_bytes + text_bytes + length * leap->element_bytes;
    if (UNLIKELY(after > walk->end_byte))
        return 0;
    if (!after)
        __builtin_unreachable();
    return after;
}

static ALWAYS_INLINE uint64_t ticks_until(const struct walk *walk, uint64_t at)
{
    const struct word_field *time = &walk->table->header.time;
    return (load_field_on_byte(time, (const uint8_t *)(walk->origin + at)) - walk->ticks) &
           time->mask;
}

/* Gives the next event, unless its time is past the bound. */
static ALWAYS_INLINE bool give(struct walk *walk, uint64_t id, uint64_t after)
{
    const struct stride_cursor *cursor = walk->cursor;
    uint64_t elapsed = ticks_until(walk, walk->at);
    if (UNLIKELY(elapsed > cursor->highest_ticks - walk->ticks))
        return false;
    walk->ticks += elapsed;
    *walk->next++ = (struct event){(int64_t)(cursor->offset_ns + walk->ticks),
                                   walk->ticks,
                                   walk->table->leaps[id].class,
                                   cursor->packet,
                                   {(walk->at + walk->header_bytes) * 8}};
    walk->at = after;
    return true;
}

static ALWAYS_INLINE bool step(struct walk *walk)
{
    uint64_t id = 0, after = leap_from(walk, walk->at, &id);
    return after && give(walk, id, after);
}

/* The first byte from there on at which two events seem to start, in time; or 0. */
static ALWAYS_INLINE uint64_t guess_start(const struct walk *walk, uint64_t from, uint64_t to,
                                          uint64_t most_ticks)
{
    for (uint64_t at = from, id, after; at < to && at <= walk->last_start; at++)
        if (ticks_until(walk, at) <= most_ticks && (after = leap_from(walk, at, &id)) &&
            leap_from(walk, after, &id) && ticks_until(walk, after) <= most_ticks)
            return at;
    return 0;
}

/*
 * Each leap waits for the one before, which leaves most of the processor idle. So a scout leaps
 * meanwhile from a guess further on. Where the walk lands on a place that the scout has been at,
 * the rest of the scout's way is the walk's own. A wrong guess only wastes the scout.
 */
static ALWAYS_INLINE bool walk_with_scout(struct walk *walk, const struct event *end, uint64_t goal,
                                          size_t count)
{
    struct {
        uint64_t id, after;
    } way[MOST_SCOUTED];
    size_t found = 0, taken = 0;
    uint64_t scout = goal;
    for (; found < count && walk->at < goal; found++) {
        if (UNLIKELY(!step(walk)))
            return false;
        if (UNLIKELY(!(way[found].after = scout = leap_from(walk, scout, &way[found].id))))
            break;
    }
    while (walk->at != goal && walk->next < end && taken < found) {
        if (walk->at > goal)
            goal = way[taken++].after;
        else if (!step(walk))
            return false;
    }
    for (; taken < found && walk->next < end; taken++)
        if (UNLIKELY(!give(walk, way[taken].id, way[taken].after)))
            return false;
    return true;
}

struct event *leap_over_events(const struct stride_table *restrict table,
                               struct stride_cursor *restrict cursor, struct event *restrict next,
                               const struct event *end)
{
    const uint64_t header_bytes = table->header.size_bits / 8, end_byte = cursor->end / 8;
    const uint64_t reach_bytes = header_bytes + FARTHEST_PROBE_BYTES + SIGHT_BYTES;
    if (cursor->position % 8 || end_byte < reach_bytes)
        return next;
    struct walk walk = {table,
                        cursor,
                        cursor->origin,
                        header_bytes,
                        end_byte,
                        end_byte - reach_bytes,
                        cursor->position / 8,
                        cursor->ticks,
                        next};
    bool goes_on = true;
    while (goes_on && walk.next < end && walk.next < next + MEASURED_EVENTS)
        goes_on = step(&walk);
    uint64_t event_bytes = (walk.at - cursor->position / 8) / MEASURED_EVENTS;
    if (goes_on && event_bytes && walk.at < walk.last_start) {
        size_t count = (size_t)MIN(
            MIN((uint64_t)(end - walk.next), (walk.last_start - walk.at) / event_bytes) / 2,
            (uint64_t)MOST_SCOUTED);
        uint64_t from = walk.at + count * event_bytes;
        uint64_t goal = count < FEWEST_SCOUTED ? 0
                                               : guess_start(&walk, from, from + 4 * event_bytes,
                                                             (walk.ticks - cursor->ticks) * count);
        goes_on = !goal || walk_with_scout(&walk, end, goal, count);
    }
    while (goes_on && walk.next < end)
        goes_on = step(&walk);
    cursor->position = walk.at * 8;
    cursor->ticks = walk.ticks;
    return walk.next;
}
