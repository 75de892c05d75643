#include "query/why/sampler.h"

#include "query/spans/revisit.h"

enum {
    LARGEST_SAMPLE = 2000,
    SMALLEST_SAMPLE = 50,
    ALL_SAMPLES = 100000, /* unless the names are very many */
};

static int compare_lots(const void *a, const void *b)
{
    int order = COMPARE(span_lot(a), span_lot(b));
    return order ? order : spans_compare_places(a, b);
}

static int compare_durations(const void *a, const void *b)
{
    int order =
        COMPARE(((const struct span *)a)->duration_ns, ((const struct span *)b)->duration_ns);
    return order ? order : compare_lots(a, b);
}

static size_t sample_size(const struct sampler *sampler)
{
    return MAX(MIN(ALL_SAMPLES / sampler->name_count, (size_t)LARGEST_SAMPLE),
               (size_t)SMALLEST_SAMPLE);
}

static NOINLINE void cut_back(struct sampled_name *name, size_t size)
{
    if (name->sample.count <= size)
        return;
    VECTOR_SORT(&name->sample, compare_lots);
    name->sample.count = size;
    name->bar = ~span_lot(&name->sample.items[size - 1]);
}

static NOINLINE bool take_begun(struct sampler *sampler, const struct span *span)
{
    sampler->has_begun_others |= span->fate != FATE_PAIRED;
    return span->fate != FATE_PAIRED || sampler->at_ns == SPUR_NO_TIME ||
           slowest_consider(&sampler->begun, span);
}

static bool take_spans(struct span_sink *sink, const struct span *spans, size_t count)
{
    struct sampler *sampler = (struct sampler *)sink;
    for (const struct span *span = spans; span < spans + count; span++) {
        while (UNLIKELY(sampler->by_name.count <= span->name))
            if (!VECTOR_PUSH(
                    &sampler->by_name,
                    (struct sampled_name){.slowest = {sampler->slowest_count, .draws_lots = true}}))
                return false;
        struct sampled_name *name = &sampler->by_name.items[span->name];
        if (UNLIKELY(span->begin_ns == sampler->at_ns) && !take_begun(sampler, span))
            return false;
        if (UNLIKELY(span->fate != FATE_PAIRED))
            continue;
        sampler->name_count += name->count++ == 0;
        if (name->slowest.wanted && !slowest_consider(&name->slowest, span))
            return false;
        if (LIKELY(span_lot(span) > ~name->bar))
            continue;
        if (!VECTOR_PUSH(&name->sample, *span))
            return false;
        if (name->sample.count >= 2 * sample_size(sampler))
            cut_back(name, sample_size(sampler));
    }
    return true;
}

static void forget_spans(struct span_sink *sink)
{
    sampler_free((struct sampler *)sink);
}

void sampler_init(struct sampler *sampler, size_t slowest_count, int64_t at_ns)
{
    *sampler = (struct sampler){{take_spans, forget_spans},
                                .slowest_count = slowest_count,
                                .at_ns = at_ns,
                                .begun.wanted = slowest_count};
}

void sampler_settle(struct sampler *sampler)
{
    for (size_t i = 0; sampler->name_count && i < sampler->by_name.count; i++) {
        struct sampled_name *name = &sampler->by_name.items[i];
        slowest_sort(&name->slowest);
        cut_back(name, sample_size(sampler));
        VECTOR_SORT(&name->sample, compare_durations);
    }
}

void sampler_free(struct sampler *sampler)
{
    for (size_t i = 0; i < sampler->by_name.count; i++) {
        slowest_free(&sampler->by_name.items[i].slowest);
        VECTOR_FREE(&sampler->by_name.items[i].sample);
    }
    VECTOR_FREE(&sampler->by_name);
    slowest_free(&sampler->begun);
    sampler->name_count = 0;
    sampler->has_begun_others = false;
}
