#include "viewer/span_store.h"

#include "base/file.h"
#include "viewer/roster.h"

static enum stored_kinds kind_of_tier(size_t tier)
{
    return tier < SPAN_TIERS ? STORED_SPANS : STORED_STATES;
}

static bool write_page(struct span_store *store, size_t tier, struct spur_error *error)
{
    const struct stored_span *spans = store->open_pages[tier].items;
    struct span_page page = {{INT64_MAX, INT64_MIN},
                             0,
                             store->size_bytes,
                             (uint32_t)store->open_pages[tier].count,
                             kind_of_tier(tier)};
    for (const struct stored_span *span = spans; span < spans + page.count; span++) {
        page.times = (struct time_range){MIN(page.times.begin_ns, span->begin_ns),
                                         MAX(page.times.end_ns, span_end(span))};
        page.longest_ns = MAX(page.longest_ns, span->is_in_grid ? span->duration_ns : UINT64_MAX);
    }
    if (!file_write_all(store->fd, spans, page.count * sizeof *spans))
        return fail_errno(error, "%s", store->name);
    store->size_bytes += page.count * sizeof *spans;
    store->open_pages[tier].count = 0;
    return VECTOR_PUSH(&store->pages, page) || fail_memory(error);
}

bool span_store_add(struct span_store *store, const struct stored_span *span,
                    struct spur_error *error)
{
    size_t tier = (size_t)(63 - __builtin_clzll(span->duration_ns | 1)) / 3;
    tier += span->lane >= LANE_STAY ? SPAN_TIERS : 0;
    return (VECTOR_PUSH(&store->open_pages[tier], *span) || fail_memory(error)) &&
           (store->open_pages[tier].count < PAGE_SPANS || write_page(store, tier, error));
}

bool span_store_flush(struct span_store *store, struct spur_error *error)
{
    for (size_t tier = 0; tier < COUNT_OF(store->open_pages); tier++)
        if (store->open_pages[tier].count && !write_page(store, tier, error))
            return false;
    return true;
}

void span_store_free(struct span_store *store)
{
    VECTOR_FREE(&store->pages);
    for (size_t tier = 0; tier < COUNT_OF(store->open_pages); tier++)
        VECTOR_FREE(&store->open_pages[tier]);
}

void span_store_extract(const struct span_store *store, struct span_wish wish,
                        struct span_extract *extract)
{
    extract->fd = store->fd;
    for (size_t i = 0; i < store->pages.count; i++) {
        const struct span_page *page = &store->pages.items[i];
        if (page->longest_ns < wish.least_ns || !(page->kind & wish.kinds) ||
            page->times.end_ns < wish.range.begin_ns || page->times.begin_ns > wish.range.end_ns)
            continue;
        extract->failed |= !VECTOR_PUSH(&extract->pages, *page);
        extract->most_count += page->count;
    }
    for (size_t tier = 0; tier < COUNT_OF(store->open_pages); tier++)
        for (size_t i = 0; kind_of_tier(tier) & wish.kinds && i < store->open_pages[tier].count;
             i++)
            extract->failed |= !VECTOR_PUSH(&extract->spans, store->open_pages[tier].items[i]);
    extract->most_count += extract->spans.count;
}

bool span_extract_read(struct span_extract *extract,
                       bool (*take)(void *context, const struct stored_span *spans, size_t count),
                       void *context)
{
    struct stored_span spans[PAGE_SPANS];
    bool is_read = !extract->failed && (!extract->spans.count ||
                                        take(context, extract->spans.items, extract->spans.count));
    for (size_t i = 0; is_read && i < extract->pages.count; i++) {
        const struct span_page *page = &extract->pages.items[i];
        size_t size = page->count * sizeof *spans;
        is_read = file_read_at(extract->fd, spans, size, page->offset) == (ssize_t)size &&
                  take(context, spans, page->count);
    }
    span_extract_free(extract);
    return is_read;
}

void span_extract_free(struct span_extract *extract)
{
    VECTOR_FREE(&extract->pages);
    VECTOR_FREE(&extract->spans);
    *extract = (struct span_extract){0};
}
