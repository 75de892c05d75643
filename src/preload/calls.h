/*
 * The calls that are under way, on a stack beside the program's own. Return addresses are never
 * touched. calls.c has the compiler's hooks, and jumps.c tells it of every other way out of a call.
 *
 * A signal handler may use the stack between any two instructions. So a frame is taken before it is
 * filled, and is blank again before it is given back.
 */
#ifndef SPUR_PRELOAD_CALLS_H
#define SPUR_PRELOAD_CALLS_H

#include <signal.h>

#include "preload/code.h"

enum {
    MOST_MARKS = 64
};

struct frame {
    uintptr_t stack_pointer; /* as the function called the hook; UINTPTR_MAX if it is blank */
    const void *function;
    const void *return_address; /* an inlined function has that of the one around it */
    struct spur_site *end;
    uint32_t ticket; /* 0 if it is not recorded */
};

/* Where setjmp() or getcontext() was called. */
struct mark {
    const void *buffer;
    uintptr_t stack_pointer;
    uint32_t depth;
    uint32_t nesting; /* see spur_hooks_limit_nesting() */
};

/* A thread's own, or a task's: one that makecontext() gave a stack. */
struct call_stack {
    struct frame *top;
    struct frame *last;   /* that there is room for */
    struct frame *bottom; /* it stands for no call, and its stack pointer is 0 */
    uint64_t substream;   /* 0 for a thread's own */
    stack_t memory;       /* of a task */
    uint32_t mark_count;
    struct mark marks[MOST_MARKS];
};

struct calls {
    struct call_stack *current; /* NULL until the next hook has found out */
    struct call_stack *own;
    stack_t destination; /* of the latest switch of context */
    pid_t vfork_parent;  /* not 0 while a child may be borrowing the thread */
    struct call_stack *lent;
};

/* Not inlined, since a task may come back on another thread. */
struct calls *calls_of_thread(void);

/* The stack of code that runs at that stack pointer. NULL without memory, and after vfork(). */
struct call_stack *calls_find_stack(uintptr_t stack_pointer);

/* Ends the calls above that depth. */
void calls_unwind_to(struct call_stack *stack, uint32_t depth);

/* Ends the calls that an exception has left, in the function with that stack pointer. */
void calls_land(uintptr_t stack_pointer, bool is_caught);

/* Makes none the current one, and frees that if it is a task that has ended. */
void calls_leave_stack(void);

static inline uint32_t call_stack_depth(const struct call_stack *stack)
{
    return (uint32_t)(stack->top - stack->bottom);
}

#endif
