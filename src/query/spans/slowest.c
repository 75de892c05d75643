#include "query/spans/slowest.h"

#include "query/spans/revisit.h"

/* Those that have their lines come last. */
static int compare_needs(const void *a, const void *b)
{
    int order = COMPARE(((const struct slow_span *)a)->line != NULL,
                        ((const struct slow_span *)b)->line != NULL);
    return order ? order : spans_compare_places(a, b);
}

static int compare_spans(const void *a, const void *b)
{
    const struct span *left = a, *right = b;
    int order = COMPARE(right->duration_ns, left->duration_ns);
    order = order ? order : COMPARE(left->begin_ns, right->begin_ns);
    return order ? order : spans_compare_places(a, b);
}

static int compare_by_lots(const void *a, const void *b)
{
    const struct span *left = a, *right = b;
    int order =
        left->duration_ns == right->duration_ns ? COMPARE(span_lot(left), span_lot(right)) : 0;
    return order ? order : compare_spans(a, b);
}

bool slowest_has(const struct slowest *slowest, size_t count, const struct span *span)
{
    return bsearch(span, slowest->spans.items, count, sizeof *slowest->spans.items,
                   slowest->draws_lots ? compare_by_lots : compare_spans);
}

void slowest_sort(struct slowest *slowest)
{
    VECTOR_SORT(&slowest->spans, slowest->draws_lots ? compare_by_lots : compare_spans);
    while (slowest->spans.count > slowest->wanted)
        free(slowest->spans.items[--slowest->spans.count].line);
}

bool slowest_can_print(struct slowest *slowest)
{
    slowest_sort(slowest);
    for (size_t i = 0; i < slowest->spans.count; i++)
        if (!slowest->spans.items[i].line && slowest->spans.items[i].span.part == EARLIER_PART)
            return false;
    return true;
}

/* The list grows to twice its size and is cut back, which settles the least that can enter. */
bool slowest_add(struct slowest *slowest, const struct span *span)
{
    if (!VECTOR_PUSH(&slowest->spans, (struct slow_span){.span = *span}))
        return false;
    if (slowest->spans.count == 2 * slowest->wanted + 64) {
        slowest_sort(slowest);
        slowest->least_ns = slowest->spans.items[slowest->wanted - 1].span.duration_ns;
    }
    return true;
}

struct printing {
    struct revisitor base;
    struct slow_span *spans;
    struct printer *printer;
    struct notices *notices;
};

static bool print_span(struct revisitor *base, size_t index, const struct event *event,
                       unsigned worker)
{
    (void)worker;
    struct printing *printing = (struct printing *)base;
    struct buffer line = {0};
    bool sound = printing->printer->print(
        printing->printer, &(struct slice){&event, 1, .previous_time_ns = SPUR_NO_TIME}, &line,
        printing->notices);
    struct slow_span *slow = &printing->spans[index];
    if ((sound = sound && (slow->line = malloc(line.size + 1))) && (slow->size = line.size))
        memcpy(slow->line, line.data, slow->size);
    buffer_free(&line);
    return sound;
}

bool slowest_print(struct slowest *slowest, const struct selection *selection, bool are_folded,
                   struct printer *printer, struct notices *notices)
{
    slowest_sort(slowest);
    VECTOR_SORT(&slowest->spans, compare_needs);
    size_t count = 0;
    while (count < slowest->spans.count && !slowest->spans.items[count].line)
        count++;
    struct printing printing = {
        {print_span, selection, are_folded, 1}, slowest->spans.items, printer, notices};
    bool sound =
        spans_revisit(&printing.base, slowest->spans.items, count, sizeof *slowest->spans.items);
    slowest_sort(slowest);
    return sound;
}

void slowest_free(struct slowest *slowest)
{
    for (size_t i = 0; i < slowest->spans.count; i++)
        free(slowest->spans.items[i].line);
    VECTOR_FREE(&slowest->spans);
    *slowest = (struct slowest){.wanted = slowest->wanted};
}
