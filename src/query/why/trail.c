#include "query/why/trail.h"

enum {
    BUDGET_BYTES = 64 << 20,
    FEWEST_PIECES = 16,
};

const struct piece *trail_find(const trail *pieces, int64_t time_ns)
{
    const struct piece *piece = pieces->items;
    for (size_t left = pieces->count; left;) {
        size_t half = left / 2;
        bool is_before = piece[half].times.end_ns <= time_ns;
        piece += is_before ? half + 1 : 0;
        left = is_before ? left - half - 1 : half;
    }
    return piece;
}

bool trail_make_room(trail *pieces, int64_t needed_ns, size_t *all_bytes)
{
    size_t old_capacity = pieces->capacity, half = pieces->count / 2;
    size_t useless = pieces->count ? (size_t)(trail_find(pieces, needed_ns) - pieces->items) : 0;
    if (old_capacity < FEWEST_PIECES ||
        (useless < half && *all_bytes + old_capacity * sizeof *pieces->items <= BUDGET_BYTES)) {
        bool has_grown = vector_grow(&pieces->items, &pieces->capacity, sizeof *pieces->items);
        *all_bytes += (pieces->capacity - old_capacity) * sizeof *pieces->items;
        return has_grown;
    }
    useless = MAX(useless, half);
    pieces->count -= useless;
    memmove(pieces->items, pieces->items + useless, pieces->count * sizeof *pieces->items);
    return true;
}
