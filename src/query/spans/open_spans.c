#include "query/spans/open_spans.h"

static struct span_stack *make_stack(struct open_spans *open, const struct track *track,
                                     uint32_t owner, uint64_t substream)
{
    struct span_stack *stack = open->free_stacks;
    if (stack)
        open->free_stacks = stack->next_free;
    else if (!(stack = ARENA_NEW(&open->arena, struct span_stack)))
        return NULL;
    *stack = (struct span_stack){.reached_ns = INT64_MIN,
                                 .substream = substream,
                                 .owner = owner,
                                 .process = track->process->index,
                                 .has_unlisted = stack->has_unlisted};
    return stack;
}

struct span_stack *open_spans_find_stack(struct open_spans *open, const struct track *track,
                                         uint64_t substream, bool is_per_thread)
{
    if (substream) {
        uint32_t owner = is_per_thread ? track->index : track->process->index;
        void **slot = table_slot_pair(&open->tasks, owner, substream);
        if (slot && !*slot && !(*slot = make_stack(open, track, owner, substream))) {
            table_remove(&open->tasks, slot);
            return NULL;
        }
        return slot ? *slot : NULL;
    }
    while (open->of_threads.count <= track->index)
        if (!VECTOR_PUSH(&open->of_threads, NULL))
            return NULL;
    struct span_stack **place = &open->of_threads.items[track->index];
    if (!*place)
        *place = make_stack(open, track, track->index, 0);
    /* Beside the kernel's events, a thread's process is told only by its own. */
    if (*place)
        (*place)->process = track->process->index;
    return *place;
}

void open_spans_release_stack(struct open_spans *open, struct span_stack *stack)
{
    if (!stack->substream || stack->top)
        return;
    table_remove(&open->tasks, table_find_pair(&open->tasks, stack->owner, stack->substream));
    stack->substream = 0;
    stack->next_free = open->free_stacks;
    open->free_stacks = stack;
}

/* No stack lies at an odd address. */
void open_spans_key(const struct span_stack *stack, uint64_t match, uint64_t key[2])
{
    key[0] = match_family(match) == FAMILY_IDENTIFIED ? (uint64_t)stack->process << 1 | 1
                                                      : (uintptr_t)stack;
    key[1] = match;
}

bool open_spans_list(struct open_spans *open, struct open_span *span)
{
    void **slot = table_slot_pair(&open->by_match, span->key[0], span->key[1]);
    if (!slot)
        return false;
    span->older = *slot;
    *slot = span;
    return span->is_listed = true;
}

void open_spans_unlist(struct open_spans *open, struct open_span *span)
{
    void **slot = table_find_pair(&open->by_match, span->key[0], span->key[1]);
    struct open_span *newer = *slot;
    if (newer == span && !span->older) {
        table_remove(&open->by_match, slot);
    } else if (newer == span) {
        *slot = span->older;
    } else {
        while (newer->older != span)
            newer = newer->older;
        newer->older = span->older;
    }
}

static bool list_stack(struct open_spans *open, struct span_stack *stack)
{
    struct open_span *first = NULL;
    for (struct open_span *span = stack->top; span && !span->is_listed; span = span->below)
        first = span;
    for (struct open_span *span = first; span; span = span->above) {
        open_spans_key(stack, span->match, span->key);
        if (!open_spans_list(open, span))
            return false;
    }
    return true;
}

bool open_spans_list_stack(struct open_spans *open, struct span_stack *stack)
{
    if (stack)
        return list_stack(open, stack);
    for (; open->unlisted.count; open->unlisted.count--) {
        stack = open->unlisted.items[open->unlisted.count - 1];
        stack->has_unlisted = false;
        if (!list_stack(open, stack))
            return false;
    }
    return true;
}

void open_spans_free(struct open_spans *open)
{
    table_free(&open->by_match);
    table_free(&open->tasks);
    VECTOR_FREE(&open->of_threads);
    VECTOR_FREE(&open->unlisted);
    arena_free(&open->arena);
}
