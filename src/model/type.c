#include "model/type.h"

#include <stdlib.h>

#include "base/bits.h"

/* The ends are biased, so that signed ones too compare as unsigned. */
struct sorted_range {
    uint64_t low;
    uint64_t high;
    uint32_t label;
};

static uint64_t bias_of(const struct labels *labels)
{
    return labels->is_signed ? UINT64_C(1) << 63 : 0;
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct sorted_range *)a)->low, ((const struct sorted_range *)b)->low);
}

const struct labels *labels_new(struct arena *arena, const struct label *items, uint32_t count,
                                bool is_signed)
{
    size_t range_count = 0;
    for (uint32_t i = 0; i < count; i++)
        range_count += items[i].range_count;
    struct labels *labels = ARENA_NEW(arena, struct labels);
    struct sorted_range *sorted = ARENA_ARRAY(arena, struct sorted_range, range_count);
    if (!labels || !sorted)
        return NULL;
    *labels = (struct labels){items, count, is_signed, sorted, (uint32_t)range_count};

    uint64_t bias = bias_of(labels);
    struct sorted_range *next = sorted;
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < items[i].range_count; j++)
            *next++ = (struct sorted_range){items[i].ranges[j].low ^ bias,
                                            items[i].ranges[j].high ^ bias, i};
    qsort(sorted, range_count, sizeof *sorted, compare_ranges);
    for (size_t i = 1; i < range_count; i++)
        if (sorted[i].low <= sorted[i - 1].high)
            labels->sorted = NULL;
    return labels;
}

static uint32_t search_sorted(const struct labels *labels, uint64_t biased)
{
    const struct sorted_range *range = labels->sorted;
    for (uint32_t left = labels->sorted_count; left > 1; left -= left / 2)
        range += range[left / 2].low <= biased ? left / 2 : 0;
    return biased >= range->low && biased <= range->high ? range->label : labels->count;
}

uint32_t labels_find(const struct labels *labels, uint64_t value, uint32_t from)
{
    if (labels->sorted && labels->sorted_count) {
        uint32_t found = search_sorted(labels, value ^ bias_of(labels));
        return found >= from ? found : labels->count;
    }
    for (uint32_t i = from; i < labels->count; i++) {
        const struct label *label = &labels->items[i];
        for (uint32_t j = 0; j < label->range_count; j++)
            if (value - label->ranges[j].low <= label->ranges[j].high - label->ranges[j].low)
                return i;
    }
    return labels->count;
}

static bool has_bit_in(const struct spur_value *value, struct range bits)
{
    if (value->kind != SPUR_KIND_WIDE_INTEGER)
        return bits.low < 64 &&
               (value->as.u64 & bit_mask((unsigned)MIN(bits.high, 63) + 1)) >> bits.low;
    for (uint64_t bit = bits.low; bit <= bits.high && bit / 8 < value->count; bit++)
        if (value->as.bytes[bit / 8] >> bit % 8 & 1)
            return true;
    return false;
}

/* Labels hold 64-bit values, so a wide integer can have one only if it fits. */
static bool narrow_wide_integer(const struct spur_value *value, bool is_signed, uint64_t *out)
{
    *out = load_le64(value->as.bytes);
    uint8_t fill = is_signed && (int64_t)*out < 0 ? 0xFF : 0;
    for (uint32_t i = 8; i < value->count; i++)
        if (value->as.bytes[i] != fill)
            return false;
    return true;
}

uint32_t value_find_label(const struct spur_value *value, uint32_t from)
{
    const struct labels *labels = value->type->labels;
    if (value->type->flavor == FLAVOR_BIT_MAP) {
        for (uint32_t i = from; i < labels->count; i++)
            for (uint32_t j = 0; j < labels->items[i].range_count; j++)
                if (has_bit_in(value, labels->items[i].ranges[j]))
                    return i;
        return labels->count;
    }
    uint64_t number = value->as.u64;
    if (value->kind == SPUR_KIND_WIDE_INTEGER &&
        !narrow_wide_integer(value, labels->is_signed, &number))
        return labels->count;
    return labels_find(labels, number, from);
}
