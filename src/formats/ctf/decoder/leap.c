#include "formats/ctf/decoder/leap.h"

#include "base/bits.h"
#include "formats/ctf/decoder/machine.h"

enum {
    /* NULs are sought at one place for all classes, so the search need not wait for the ID. */
    SIGHT_BYTES = 64,
    FARTHEST_PROBE_BYTES = 192,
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

struct event *leap_over_events(const struct stride_table *restrict table,
                               struct stride_cursor *restrict cursor, struct event *restrict next,
                               const struct event *end)
{
    const struct header_stride *header = &table->header;
    const uint64_t header_bytes = header->size_bits / 8, end_byte = cursor->end / 8;
    const uint64_t reach_bytes = header_bytes + FARTHEST_PROBE_BYTES + SIGHT_BYTES;
    const uintptr_t origin = cursor->origin;
    uint64_t at = cursor->position / 8, ticks = cursor->ticks;
    if (cursor->position % 8)
        return next;
    for (; next < end && at + reach_bytes <= end_byte; next++) {
        const uint8_t *start = (const uint8_t *)(origin + at);
        uint64_t id = load_field_on_byte(&header->id, start);
        uint64_t elapsed = (load_field_on_byte(&header->time, start) - ticks) & header->time.mask;
        if (UNLIKELY(id >= table->count || elapsed > cursor->highest_ticks - ticks))
            break;
        const struct leap *leap = &table->leaps[id];
        const uint8_t *body = start + header_bytes, *probe = body + leap->probe_bytes;
        uint64_t zeros =
            zeros_in_sight(body + table->sight_at_bytes) >> leap->sight_shift | leap->has_no_string;
        uint64_t length = load_le64(probe) & leap->length_mask;
        if (UNLIKELY(length > STRIDE_LONGEST_SEQUENCE))
            break;
        uint64_t body_at = at + header_bytes;
        uint64_t text_bytes = LIKELY(zeros)
                                  ? (unsigned)__builtin_ctzll(zeros)
                                  : find_zero(probe, end_byte - body_at - leap->probe_bytes);
        uint64_t after = body_at + leap->fixed_bytes + text_bytes + length * leap->element_bytes;
        if (UNLIKELY(after > end_byte))
            break;
        ticks += elapsed;
        *next = (struct event){(int64_t)(cursor->offset_ns + ticks),
                               ticks,
                               leap->class,
                               cursor->packet,
                               {body_at * 8}};
        at = after;
    }
    cursor->position = at * 8;
    cursor->ticks = ticks;
    return next;
}
