#include "formats/ctf/decoder/leap.h"

#include "base/bits.h"
#include "formats/ctf/decoder/machine.h"

enum {
    SIGHT_BYTES = 32, /* of a string, that a leap looks at without a branch */
    FARTHEST_PROBE_BYTES = 192,
    MEASURED_EVENTS = 16,
    CONVINCING_EVENTS = 8, /* with many classes, wrong bytes often pass for a few */
    WAYS = 4,
    SHORTEST_WAY = 16,
    LONGEST_WAY = 1023,
};

static bool can_probe(uint64_t offset_bits)
{
    return offset_bits % 8 == 0 && offset_bits / 8 <= FARTHEST_PROBE_BYTES;
}

/* The event starts on a byte and its tails are whole bytes, so its padding is always the same. */
static struct leap leap_of(const struct stride_entry *entry, uint64_t header_bits)
{
    const struct leap none = {.fixed_bytes = UINT32_MAX, .has_no_string = 1, .has_no_second = 1};
    const struct stride only = {.align_mask = entry->align_mask, .size_bits = entry->size_bits};
    struct leap leap = {.has_no_string = 1, .has_no_second = 1, .class = entry->class};
    const struct word_field *length = NULL;
    uint64_t bits = header_bits, length_bits = 0;
    unsigned tail_count = 0;
    for (const struct stride *stride = entry->strides ? entry->strides : &only;; stride++) {
        if (stride->align_mask > 7 || stride->size_bits == UINT32_MAX)
            return none;
        bits = (bits + stride->align_mask) & ~(uint64_t)stride->align_mask;
        if (stride->length.mask) {
            length = &stride->length;
            length_bits = bits + length->offset_bits;
        }
        bits += stride->size_bits;
        if (stride->tail == TAIL_END) {
            leap.fixed_bytes = (uint32_t)(bits / 8);
            return bits % 8 ? none : leap;
        }
        tail_count += stride->tail != TAIL_NONE;
        if (stride->tail == TAIL_STRING) {
            if (tail_count > 2 || !can_probe(bits))
                return none;
            *(tail_count == 1 ? &leap.probe_bytes : &leap.second_bytes) = (uint16_t)(bits / 8);
            *(tail_count == 1 ? &leap.has_no_string : &leap.has_no_second) = 0;
            bits += 8;
        } else if (stride->tail == TAIL_SEQUENCE) {
            if (tail_count > 1 || !length || !can_probe(length_bits) || length->big_endian ||
                stride->element_bits % 8)
                return none;
            leap.probe_bytes = (uint16_t)(length_bits / 8);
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
    if (!has_tails || header->big_endian || header->align_mask != 7 || header->id.first_bit)
        return true;
    struct leap *leaps = ARENA_ARRAY(arena, struct leap, table->count);
    if (!leaps)
        return false;
    for (uint64_t id = 0; id < table->count; id++) {
        leaps[id] = leap_of(&table->entries[id], header->size_bits);
        table->has_second_strings |= !leaps[id].has_no_second;
    }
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
    bool has_second_strings;
};

static ALWAYS_INLINE uint64_t id_at(const struct ground *ground, const uint8_t *at)
{
    return load_le64(at + ground->id_offset) & ground->id_mask;
}

/* Without its NUL. It is past the most if the string is longer. */
static ALWAYS_INLINE uint64_t string_size(const uint8_t *text, uint32_t is_absent, uint64_t most)
{
    uint32_t zeros = zeros_in_sight(text) | is_absent;
    return LIKELY(zeros) ? (unsigned)__builtin_ctz(zeros) : find_zero(text, most + 1);
}

/* Moves past an event, unless no leap passes it or it ends after the last start. */
static ALWAYS_INLINE bool leap_on(const struct ground *ground, const uint8_t **at)
{
    uint64_t id = id_at(ground, *at);
    if (UNLIKELY(id >= ground->id_count))
        return false;
    const struct leap *leap = &ground->leaps[id];
    const uint8_t *probe = *at + leap->probe_bytes;
    uint64_t length = load_le64(probe) & leap->length_mask;
    if (UNLIKELY(length > STRIDE_LONGEST_SEQUENCE))
        return false;
    uint64_t left_bytes = (uint64_t)(ground->last_start - *at);
    uint64_t size =
        length * leap->element_bytes + string_size(probe, leap->has_no_string, left_bytes);
    if (ground->has_second_strings && LIKELY(size <= left_bytes))
        size +=
            string_size(*at + leap->second_bytes + size, leap->has_no_second, left_bytes - size);
    size += leap->fixed_bytes;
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
    const uint64_t header_bits = walk->header->size_bits;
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
                                 {((uintptr_t)at - cursor.origin) * 8 + header_bits}};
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

/* The first place from which some events seem to follow, in time; or NULL. */
static const uint8_t *guess_start(const struct walk *walk, const uint8_t *from, size_t tries,
                                  uint64_t most_ticks)
{
    const struct ground *ground = &walk->ground;
    for (const uint8_t *at = from; at < from + tries && at <= ground->last_start; at++) {
        const uint8_t *after = at;
        int count = 0;
        while (count < CONVINCING_EVENTS && ticks_until(walk, after) <= most_ticks &&
               leap_on(ground, &after))
            count++;
        if (count == CONVINCING_EVENTS)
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
    struct walk walk = {
        {table->leaps, table->count, table->header.id.mask, table->header.id.offset_bytes,
         byte_at(cursor->origin, cursor->end) - reach_bytes, table->has_second_strings},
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
