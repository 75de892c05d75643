#include "formats/ctf/decoder/leap.h"

#include "base/bits.h"
#include "formats/ctf/decoder/machine.h"

enum {
    SIGHT_BYTES = 32, /* of a string, that a leap looks at without a branch */
    FARTHEST_PROBE_BYTES = 192,
    MEASURED_EVENTS = 16,
    WAYS = 4,
    SHORTEST_WAY = 16,
    LONGEST_WAY = 1023,
};

static struct leap leap_of(const struct stride_entry *entry, uint32_t header_bytes)
{
    const struct leap none = {.fixed_bytes = UINT32_MAX, .has_no_string = 1};
    const struct stride only = {.align_mask = entry->align_mask, .size_bits = entry->size_bits};
    struct leap leap = {.fixed_bytes = header_bytes, .has_no_string = 1, .class = entry->class};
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
    if (!has_tails || header->big_endian || header->align_mask != 7 || header->size_bits % 8 ||
        header->id.first_bit)
        return true;
    struct leap *leaps = ARENA_ARRAY(arena, struct leap, table->count);
    if (!leaps)
        return false;
    for (uint64_t id = 0; id < table->count; id++)
        leaps[id] = leap_of(&table->entries[id], header->size_bits / 8);
    table->leaps = leaps;
    return true;
}

/* A bit for each zero in sight. */
static ALWAYS_INLINE uint32_t zeros_in_sight(const uint8_t *bytes)
{
    uint32_t zeros = 0;
#ifdef __SSE2__
#pragma GCC unroll 2
    for (unsigned at = 0; at < SIGHT_BYTES; at += 16) {
        __m128i chunk = _mm_loadu_si128((const __m128i *)(bytes + at));
        zeros |= (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(chunk, _mm_setzero_si128())) << at;
    }
#else
    (void)bytes;
#endif
    return zeros;
}

/* The bytes of one call. Places in it are addresses. */
struct ground {
    const struct leap *leaps;
    uint64_t id_count, id_mask, id_offset;
    const uint8_t *last_start; /* from which all that a leap loads is in the data */
};

static ALWAYS_INLINE uint64_t id_at(const struct ground *ground, const uint8_t *at)
{
    return load_le64(at + ground->id_offset) & ground->id_mask;
}

/* Moves past an event, unless no leap passes it or it ends after the last start. */
static ALWAYS_INLINE bool leap_on(const struct ground *ground, const uint8_t **at)
{
    uint64_t id = id_at(ground, *at);
    if (UNLIKELY(id >= ground->id_count))
        return false;
    const struct leap *leap = &ground->leaps[id];
    const uint8_t *probe = *at + leap->probe_bytes;
    uint32_t zeros = zeros_in_sight(probe) | leap->has_no_string;
    uint64_t length = load_le64(probe) & leap->length_mask;
    if (UNLIKELY(length > STRIDE_LONGEST_SEQUENCE))
        return false;
    uint64_t left_bytes = (uint64_t)(ground->last_start - *at);
    uint64_t size =
        length * leap->element_bytes + leap->fixed_bytes +
        (LIKELY(zeros) ? (unsigned)__builtin_ctz(zeros) : find_zero(probe, left_bytes + 1));
    if (UNLIKELY(size > left_bytes))
        return false;
    *at += size;
    return true;
}

/* How far the events have been given. */
struct walk {
    struct ground ground;
    const struct header_stride *header;
    struct stride_cursor *cursor;
    const uint8_t *at;
    struct event *next;
    const struct event *end;
};

/* Gives the events that end at those places, unless a time is past the bound or room runs out. */
static NOINLINE bool give(struct walk *walk, const uint8_t *const *ends, size_t count)
{
    const struct ground ground = walk->ground;
    const struct word_field time = walk->header->time;
    const struct stride_cursor cursor = *walk->cursor;
    const uintptr_t body_origin = cursor.origin - walk->header->size_bits / 8;
    const uint8_t *at = walk->at;
    const size_t room = (size_t)(walk->end - walk->next);
    struct event *next = walk->next;
    uint64_t ticks = cursor.ticks;
    size_t given = 0;
    for (; given < count && given < room; at = ends[given++]) {
        uint64_t elapsed = (load_field_on_byte(&time, at) - ticks) & time.mask;
        if (UNLIKELY(elapsed > cursor.highest_ticks - ticks))
            break;
        ticks += elapsed;
        *next++ = (struct event){(int64_t)(cursor.offset_ns + ticks),
                                 ticks,
                                 ground.leaps[id_at(&ground, at)].class,
                                 cursor.packet,
                                 {((uintptr_t)at - body_origin) * 8}};
    }
    walk->at = at;
    walk->next = next;
    walk->cursor->ticks = ticks;
    return given == count;
}

/* Gives that many events, or those that start before the goal. False if it cannot. */
static NOINLINE bool walk_alone(struct walk *walk, size_t count, const uint8_t *goal)
{
    const struct ground ground = walk->ground;
    const uint8_t *ends[LONGEST_WAY], *at = walk->at;
    size_t found = 0;
    count = MIN(count, (size_t)(walk->end - walk->next) + 1);
    while (found < count && at < goal && leap_on(&ground, &at))
        ends[found++] = at;
    return (!found || give(walk, ends, found)) && (found == count || at >= goal);
}

static ALWAYS_INLINE uint64_t ticks_until(const struct walk *walk, const uint8_t *at)
{
    const struct word_field *time = &walk->header->time;
    return (load_field_on_byte(time, at) - walk->cursor->ticks) & time->mask;
}

/* The first place at which two events seem to start, in time; or NULL. */
static const uint8_t *guess_start(const struct walk *walk, const uint8_t *from, size_t tries,
                                  uint64_t most_ticks)
{
    const struct ground *ground = &walk->ground;
    for (const uint8_t *at = from, *after; at < from + tries && at <= ground->last_start; at++) {
        after = at;
        if (ticks_until(walk, at) <= most_ticks && leap_on(ground, &after) &&
            ticks_until(walk, after) <= most_ticks && leap_on(ground, &after))
            return at;
    }
    return NULL;
}

/* Each has its start, and then the end of each event. */
typedef const uint8_t *way[LONGEST_WAY + 1];

/* Returns how many events each has passed. */
static NOINLINE size_t scout(const struct ground ground, way ways[restrict WAYS], size_t count)
{
    const uint8_t *at[WAYS];
    for (int i = 0; i < WAYS; i++)
        at[i] = ways[i][0];
    for (size_t found = 0; found < count; found++) {
#pragma GCC unroll WAYS
        for (int i = 0; i < WAYS; i++) {
            if (!leap_on(&ground, &at[i]))
                return found;
            ways[i][found + 1] = at[i];
        }
    }
    return count;
}

/*
 * Each leap waits for the one before, which leaves most of the processor idle. So scouts leap side
 * by side, the first from the walk's place and the others from guesses further on. Where the walk
 * lands on a place that a scout has been at, the rest of that way is the walk's own. A wrong guess
 * only wastes the scouts.
 */
static bool walk_with_scouts(struct walk *walk, uint64_t event_bytes, uint64_t event_ticks)
{
    uint64_t likely = (uint64_t)(walk->ground.last_start - walk->at) / event_bytes;
    size_t count = (size_t)MIN(MIN((uint64_t)(walk->end - walk->next), likely - likely / 64) / WAYS,
                               (uint64_t)LONGEST_WAY);
    way ways[WAYS];
    ways[0][0] = walk->at;
    for (size_t i = 1; i < WAYS; i++)
        if (count < SHORTEST_WAY ||
            !(ways[i][0] = guess_start(walk, walk->at + i * count * event_bytes, 4 * event_bytes,
                                       16 * i * count * event_ticks)))
            return walk_alone(walk, LONGEST_WAY, walk->ground.last_start);
    size_t found = scout(walk->ground, ways, count);
    if (found < SHORTEST_WAY)
        return walk_alone(walk, LONGEST_WAY, walk->ground.last_start);
    for (size_t i = 0; i < WAYS; i++) {
        size_t taken = 0;
        while (taken < found && walk->at != ways[i][taken])
            if (walk->at > ways[i][taken])
                taken++;
            else if (!walk_alone(walk, LONGEST_WAY, ways[i][taken]))
                return false;
        if (!give(walk, &ways[i][taken + 1], found - taken))
            return false;
    }
    return true;
}

struct event *leap_over_events(const struct stride_table *table, struct stride_cursor *cursor,
                               struct event *next, const struct event *end)
{
    const uint64_t reach_bytes = table->header.size_bits / 8 + FARTHEST_PROBE_BYTES + SIGHT_BYTES;
    if (cursor->position % 8 || cursor->end / 8 < cursor->position / 8 + reach_bytes)
        return next;
    const uint8_t *const first = byte_at(cursor->origin, cursor->position);
    const uint64_t first_ticks = cursor->ticks;
    struct walk walk = {{table->leaps, table->count, table->header.id.mask,
                         table->header.id.offset_bytes,
                         byte_at(cursor->origin, cursor->end) - reach_bytes},
                        &table->header,
                        cursor,
                        first,
                        next,
                        end};
    bool goes_on = walk_alone(&walk, MEASURED_EVENTS, walk.ground.last_start);
    while (goes_on && walk.next > next && walk.next < end && walk.at < walk.ground.last_start) {
        uint64_t count = (uint64_t)(walk.next - next);
        goes_on = walk_with_scouts(&walk, ((uint64_t)(walk.at - first) + count / 2) / count,
                                   (cursor->ticks - first_ticks) / count + 1);
    }
    cursor->position = ((uintptr_t)walk.at - cursor->origin) * 8;
    return walk.next;
}
