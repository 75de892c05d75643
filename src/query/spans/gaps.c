#include "query/spans/gaps.h"

/* Of the first that does not end before that time. */
static size_t position_of(const struct gap_set *set, int64_t time_ns)
{
    size_t low = 0;
    for (size_t high = set->ranges.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (set->ranges.items[middle].end_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool gap_set_add(struct gap_set *set, struct time_range gap)
{
    if (gap.end_ns == INT64_MAX)
        return VECTOR_PUSH(&set->unended_ns, gap.begin_ns);
    size_t first = position_of(set, gap.begin_ns), end = first, count = set->ranges.count;
    for (; end < count && set->ranges.items[end].begin_ns <= gap.end_ns; end++)
        gap = (struct time_range){MIN(gap.begin_ns, set->ranges.items[end].begin_ns),
                                  MAX(gap.end_ns, set->ranges.items[end].end_ns)};
    if (!VECTOR_PUSH(&set->ranges, gap))
        return false;
    struct time_range *items = set->ranges.items;
    memmove(items + first + 1, items + end, (count - end) * sizeof gap);
    items[first] = gap;
    set->ranges.count = count + 1 - (end - first);
    return true;
}

bool gap_set_end(struct gap_set *set, struct time_range gap)
{
    for (size_t i = 0; i < set->unended_ns.count; i++) {
        if (set->unended_ns.items[i] == gap.begin_ns) {
            set->unended_ns.items[i] = set->unended_ns.items[--set->unended_ns.count];
            break;
        }
    }
    return gap_set_add(set, (struct time_range){gap.begin_ns, MAX(gap.begin_ns, gap.end_ns)});
}

/* Only to touch a gap is no harm: a record at its very edge was not lost. */
bool gap_set_search(const struct gap_set *set, struct time_range range)
{
    for (size_t i = 0; i < set->unended_ns.count; i++)
        if (set->unended_ns.items[i] < range.end_ns)
            return true;
    size_t at =
        range.begin_ns == INT64_MAX ? set->ranges.count : position_of(set, range.begin_ns + 1);
    return at < set->ranges.count && set->ranges.items[at].begin_ns < range.end_ns;
}

int64_t gap_set_whole_until(const struct gap_set *set, struct time_range range)
{
    size_t at =
        range.begin_ns == INT64_MAX ? set->ranges.count : position_of(set, range.begin_ns + 1);
    int64_t until_ns =
        at < set->ranges.count ? MIN(set->ranges.items[at].begin_ns, range.end_ns) : range.end_ns;
    for (size_t i = 0; i < set->unended_ns.count; i++)
        until_ns = MIN(until_ns, set->unended_ns.items[i]);
    return MAX(until_ns, range.begin_ns);
}

void gap_set_free(struct gap_set *set)
{
    VECTOR_FREE(&set->ranges);
    VECTOR_FREE(&set->unended_ns);
}
