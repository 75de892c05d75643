/* Gathers a run of events: each block for all of them, before the next. */
#include "formats/ctf/decoder/blocks.h"

struct gathering {
    size_t count;
    uintptr_t *origins;
    uint64_t *positions; /* of the present block's start, or past its run */
    uintptr_t *starts;   /* the address of that start, where its words are whole bytes */
    struct series *series;
    struct arena *arena;
};

static ALWAYS_INLINE bool take_word(const struct gathering *g, const struct word *given,
                                    enum word_form form)
{
    const struct word word = *given;
    struct series *series = &g->series[word.place_bytes / sizeof(struct spur_value)];
    if (!series_start(series, SERIES_NUMBERS, word.type, g->count, g->arena))
        return false;
    uint64_t *restrict words = series->words;
    const uintptr_t *restrict origins = g->origins, *restrict starts = g->starts;
    const uint64_t *restrict positions = g->positions;
    const size_t count = g->count;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        words[i] = form == WHOLE_BYTES_LE ? word_read(&word, starts[i], 0, form)
                                          : word_read(&word, origins[i], positions[i], form);
    return true;
}

static bool take_scalars(const struct gathering *g, const struct op *op)
{
    struct series *series = &g->series[op->place];
    struct spur_value *values = arena_take(g->arena, g->count * sizeof *values);
    if (!values || !series_start(series, SERIES_VALUES, &op->type->shown, g->count, g->arena))
        return false;
    for (size_t i = 0; i < g->count; i++) {
        series->pointers[i] = &values[i];
        if (!scalar_load_fixed(op->type, g->origins[i], g->positions[i] + op->bits, g->arena,
                               &values[i]))
            return false;
    }
    return true;
}

static ALWAYS_INLINE uint64_t length_at(const struct gathering *g, const struct gather_block *block,
                                        size_t at)
{
    if (block->length_place == NO_VALUE)
        return block->op->type->length;
    const struct series *lengths = &g->series[block->length_place];
    return lengths->form == SERIES_NUMBERS
               ? lengths->words[at]
               : ((const struct spur_value *)lengths->pointers[at])->as.u64;
}

static ALWAYS_INLINE bool take_texts(const struct gathering *g, const struct gather_block *block,
                                     enum block_tail tail)
{
    const struct op *op = block->op;
    struct series *series = &g->series[op->place];
    if (!series_start(series, SERIES_TEXTS, &op->type->shown, g->count, g->arena))
        return false;
    for (size_t i = 0; i < g->count; i++) {
        const uint8_t *bytes =
            byte_at(g->origins[i], g->positions[i] + (tail == THEN_TEXT ? op->bits : 0));
        size_t most = tail == THEN_TEXT     ? op->count
                      : tail == THEN_STRING ? SIZE_MAX
                                            : length_at(g, block, i);
        size_t size = find_zero(bytes, most);
        series->pointers[i] = bytes;
        series->words[i] = MIN(size, most);
        if (tail != THEN_TEXT)
            g->positions[i] += 8 * (tail == THEN_STRING ? size + 1 : most);
    }
    return true;
}

static ALWAYS_INLINE bool take_lists(const struct gathering *g, const struct gather_block *block,
                                     enum word_form form)
{
    struct series *series = &g->series[block->op->place];
    const struct word element = *block->words_end;
    const uint64_t stride_bits = block->op->stride_bits;
    uint64_t total = 0;
    if (!series_start(series, SERIES_LISTS, &block->op->type->shown, g->count, g->arena))
        return false;
    for (size_t i = 0; i < g->count; i++)
        total += series->words[i] = length_at(g, block, i);
    uint64_t *restrict next = arena_take(g->arena, total * sizeof *next);
    for (size_t i = 0; next && i < g->count; i++) {
        uint64_t position = g->positions[i];
        series->pointers[i] = next;
        for (uint64_t left = series->words[i]; left; left--, position += stride_bits)
            *next++ = word_read(&element, g->origins[i], position, form);
        g->positions[i] = position;
    }
    return next;
}

/* From the events' starts if they are given, or else from the end of the block before. */
static ALWAYS_INLINE void enter_block(const struct gathering *g, const struct event *const *events,
                                      uint64_t align_mask, enum word_form form)
{
    uintptr_t *restrict origins = g->origins, *restrict starts = g->starts;
    uint64_t *restrict positions = g->positions;
    for (size_t i = 0, count = g->count; i < count; i++) {
        uintptr_t origin = events ? events[i]->packet->origin : origins[i];
        uint64_t position = events ? events[i]->position : positions[i];
        origins[i] = origin;
        positions[i] = position = (position + align_mask) & ~align_mask;
        if (form == WHOLE_BYTES_LE)
            starts[i] = (uintptr_t)byte_at(origin, position);
    }
}

static ALWAYS_INLINE bool gather_run(const struct event_class *class, const struct run *run,
                                     struct series *series, struct arena *arena,
                                     enum word_form form)
{
    const size_t count = run->count;
    const struct gathering g = {count,
                                arena_take(arena, count * sizeof *g.origins),
                                arena_take(arena, count * sizeof *g.positions),
                                arena_take(arena, count * sizeof *g.starts),
                                series,
                                arena};
    if (!g.origins || !g.positions || !g.starts)
        return false;
    const struct gather_block *const first = ((const struct event_program *)class)->blocks;
    for (const struct gather_block *block = first;; block++) {
        const uint64_t align_mask = block->align_mask, advance_bits = block->advance_bits;
        if (block == first)
            enter_block(&g, run->events, align_mask, form);
        else if (align_mask || block->words < block->words_end)
            enter_block(&g, NULL, align_mask, form);
        for (const struct word *word = block->words; word < block->words_end; word++)
            if (!take_word(&g, word, form))
                return false;
        if (block->tail == THEN_END)
            return true;
        if ((block->tail == THEN_TEXT && !take_texts(&g, block, THEN_TEXT)) ||
            (block->tail == THEN_SCALAR && !take_scalars(&g, block->op)))
            return false;
        for (size_t i = 0; advance_bits && i < count; i++)
            g.positions[i] += advance_bits;
        for (size_t i = 0; block->tail == THEN_PASS_NUMBERS && i < count; i++)
            g.positions[i] += length_at(&g, block, i) * block->op->stride_bits;
        if ((block->tail == THEN_STRING && !take_texts(&g, block, THEN_STRING)) ||
            (block->tail == THEN_SIZED_TEXT && !take_texts(&g, block, THEN_SIZED_TEXT)) ||
            (block->tail == THEN_NUMBERS && !take_lists(&g, block, form)))
            return false;
    }
}

#define DEFINE_VARIANT(name, form)                                           \
    static bool name(const struct event_class *class, const struct run *run, \
                     struct series *series, struct arena *arena)             \
    {                                                                        \
        return gather_run(class, run, series, arena, form);                  \
    }

DEFINE_VARIANT(gather_bytes_le, WHOLE_BYTES_LE)
DEFINE_VARIANT(gather_bits_le, ANY_BITS_LE)
DEFINE_VARIANT(gather_bits_be, ANY_BITS_BE)

run_decoder *const gather_runs[] = {gather_bytes_le, gather_bits_le, gather_bits_be};
