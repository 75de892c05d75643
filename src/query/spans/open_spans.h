/*
 * The spans that have begun and not ended. Each thread and each task has a stack of them. Most ends
 * belong to the top of their stack, so a span gets into the table of matches only when some end has
 * had to look further.
 */
#ifndef SPUR_QUERY_SPANS_OPEN_SPANS_H
#define SPUR_QUERY_SPANS_OPEN_SPANS_H

#include "query/spans/pass.h"

struct open_span {
    struct span span; /* the duration of a whole one is known already */
    uint64_t match;
    struct open_span *below;
    struct open_span *above;
    struct span_stack *stack; /* NULL for one that is paired by a key */
    uint64_t position;        /* in the index */
    bool is_whole;
    bool is_listed; /* in the table of matches */
    bool has_children;
    bool outlived_parent;
    bool has_served; /* an end, by fanning out */
    bool is_visible;
    bool is_counted;
    bool is_in_range;
    bool is_awaited;  /* the pass may not end before its fate is known */
    uint64_t details; /* of the latest span that it has served, or 0 */
    /* These mean nothing until it is listed. */
    uint64_t key[2];
    struct open_span *older; /* with the same key */
};

struct span_stack {
    struct open_span *top;
    int64_t reached_ns; /* up to which self time has been given out */
    uint64_t substream; /* 0 for a thread's */
    uint32_t owner;     /* the track that is the thread, or the task's process */
    uint32_t process;
    uint32_t depth;
    bool has_unlisted;
    struct open_span *system_call;
    struct span_stack *next_free;
};

/* A zeroed one is empty and ready. */
struct open_spans {
    struct table by_match;
    struct table tasks;                     /* stacks, by owner and substream */
    VECTOR(struct span_stack *) of_threads; /* by track */
    VECTOR(struct span_stack *) unlisted;   /* those that may have spans that are not listed */
    struct open_span *free_spans;
    struct span_stack *free_stacks;
    struct arena arena;
};

/* All that return a pointer or a truth fail without memory, unless they say otherwise. */

struct span_stack *open_spans_find_stack(struct open_spans *open, const struct track *track,
                                         uint64_t substream, bool is_per_thread);

/* Gives up a task's stack if it is empty. */
void open_spans_release_stack(struct open_spans *open, struct span_stack *stack);

static ALWAYS_INLINE struct open_span *open_spans_take(struct open_spans *open)
{
    struct open_span *span = open->free_spans;
    if (UNLIKELY(!span))
        return arena_take(&open->arena, sizeof *span);
    open->free_spans = span->below;
    return span;
}

static ALWAYS_INLINE bool open_spans_push(struct open_spans *open, struct span_stack *stack,
                                          struct open_span *span)
{
    span->stack = stack;
    span->above = NULL;
    if ((span->below = stack->top))
        span->below->above = span;
    stack->top = span;
    stack->depth++;
    span->span.depth = (uint16_t)MIN(stack->depth, (uint32_t)UINT16_MAX);
    span->span.outer_ns = span->below ? span->below->span.outer_ns : span->span.begin_ns;
    return LIKELY(stack->has_unlisted) ||
           (stack->has_unlisted = VECTOR_PUSH(&open->unlisted, stack));
}

void open_spans_unlist(struct open_spans *open, struct open_span *span);

/* Takes it off its stack and out of the table, and frees it. */
static ALWAYS_INLINE void open_spans_remove(struct open_spans *open, struct open_span *span)
{
    if (UNLIKELY(span->is_listed))
        open_spans_unlist(open, span);
    struct span_stack *stack = span->stack;
    if (LIKELY(stack)) {
        stack->depth--;
        *(span->above ? &span->above->below : &stack->top) = span->below;
        if (span->below)
            span->below->above = span->above;
        if (UNLIKELY(stack->system_call == span))
            stack->system_call = NULL;
    }
    span->below = open->free_spans;
    open->free_spans = span;
}

/* The key under which a span with that match is listed, if it is on that stack. */
void open_spans_key(const struct span_stack *stack, uint64_t match, uint64_t key[2]);

/* For a span whose key is set. */
bool open_spans_list(struct open_spans *open, struct open_span *span);

/* Lists all of a stack, or with NULL of all stacks. */
bool open_spans_list_stack(struct open_spans *open, struct span_stack *stack);

/* The latest that is listed with that key, or NULL. */
static inline struct open_span *open_spans_find(const struct open_spans *open,
                                                const uint64_t key[2])
{
    void **slot = table_find_pair(&open->by_match, key[0], key[1]);
    return slot ? *slot : NULL;
}

void open_spans_free(struct open_spans *open);

#endif
