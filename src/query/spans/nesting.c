#include "query/spans/nesting.h"

enum {
    FIRST_SWEEP_COUNT = 1024,
    /* Of spans that overlap without nesting, only the latest so many are tried as a parent. */
    MOST_CANDIDATES = 4096,
};

struct nesting_lane {
    struct lane_key key;
    VECTOR(struct nested_span) open;
};

static void drop_ended(struct nesting_lane *lane, int64_t now_ns)
{
    while (lane->open.count && lane->open.items[lane->open.count - 1].end_ns < now_ns)
        lane->open.count--;
}

static void free_lane(struct nesting_lane *lane)
{
    VECTOR_FREE(&lane->open);
    free(lane);
}

static bool sweep(struct nesting *nesting, int64_t now_ns)
{
    bool sound = true;
    size_t kept = 0;
    table_free(&nesting->by_key);
    for (size_t i = 0; i < nesting->lanes.count; i++) {
        struct nesting_lane *lane = nesting->lanes.items[i];
        drop_ended(lane, now_ns);
        if (lane->open.count == 0) {
            free_lane(lane);
            continue;
        }
        nesting->lanes.items[kept++] = lane;
        sound = sound && table_put(&nesting->by_key, &lane->key, sizeof lane->key, lane);
    }
    nesting->lanes.count = kept;
    nesting->sweep_count = 2 * kept + FIRST_SWEEP_COUNT;
    return sound;
}

static struct nesting_lane *find_lane(struct nesting *nesting, const struct lane_key *key,
                                      int64_t now_ns)
{
    struct nesting_lane *lane = table_get(&nesting->by_key, key, sizeof *key);
    if (lane)
        return lane;
    if ((nesting->lanes.count >= nesting->sweep_count && !sweep(nesting, now_ns)) ||
        !(lane = calloc(1, sizeof *lane)))
        return NULL;
    lane->key = *key;
    if (!VECTOR_PUSH(&nesting->lanes, lane)) {
        free(lane);
        return NULL;
    }
    return table_put(&nesting->by_key, key, sizeof *key, lane) ? lane : NULL;
}

static uint64_t length_of(const struct nested_span *span)
{
    return (uint64_t)span->end_ns - (uint64_t)span->begin_ns;
}

/* The spans that have ended are dropped on the way. Returns the parent's position plus 1, or 0. */
static size_t search_parent(struct nesting_lane *lane, const struct nested_span *span,
                            bool *is_tidy)
{
    struct nested_span *open = lane->open.items;
    size_t first = lane->open.count - MIN(lane->open.count, (size_t)MOST_CANDIDATES), kept = first,
           parent = 0;
    *is_tidy = first == 0;
    for (size_t i = first; i < lane->open.count; i++) {
        if (open[i].end_ns < span->begin_ns)
            continue;
        open[kept++] = open[i];
        bool contains = open[i].begin_ns <= span->begin_ns && open[i].end_ns >= span->end_ns;
        *is_tidy &= contains;
        if (contains && (!parent || length_of(&open[i]) <= length_of(&open[parent - 1])))
            parent = kept;
    }
    lane->open.count = kept;
    return parent;
}

static bool is_sure_parent(const struct nested_span *top, const struct nested_span *span)
{
    return top->is_tidy && top->begin_ns <= span->begin_ns && top->end_ns >= span->end_ns;
}

bool nesting_add(struct nesting *nesting, const struct lane_key *key, int64_t begin_ns,
                 uint64_t duration_ns, struct nesting_result *result)
{
    if (!nesting->latest || memcmp(&nesting->latest->key, key, sizeof *key) != 0)
        nesting->latest = find_lane(nesting, key, begin_ns);
    struct nesting_lane *lane = nesting->latest;
    if (!lane)
        return false;
    struct nested_span span = {begin_ns, (int64_t)MIN((int128_t)begin_ns + duration_ns, INT64_MAX),
                               .covered_ns = begin_ns, .is_tidy = true};
    /* One that ends just as this begins can contain it only if this has no length. */
    drop_ended(lane, begin_ns + (span.end_ns > begin_ns));
    size_t parent = lane->open.count;
    if (parent && !is_sure_parent(&lane->open.items[parent - 1], &span))
        parent = search_parent(lane, &span, &span.is_tidy);
    if (!VECTOR_PUSH(&lane->open, span))
        return false;
    struct nested_span *around = parent ? &lane->open.items[parent - 1] : NULL;
    *result = (struct nesting_result){&lane->open.items[lane->open.count - 1], around, 0};
    if (around && span.end_ns > around->covered_ns) {
        result->newly_covered_ns =
            (uint64_t)span.end_ns - (uint64_t)MAX(around->covered_ns, begin_ns);
        around->covered_ns = span.end_ns;
    }
    return true;
}

void nesting_free(struct nesting *nesting)
{
    for (size_t i = 0; i < nesting->lanes.count; i++)
        free_lane(nesting->lanes.items[i]);
    VECTOR_FREE(&nesting->lanes);
    table_free(&nesting->by_key);
}
