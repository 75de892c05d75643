/* The ways out of a call that pass no exit hook: long jumps, exceptions, other contexts, vfork().
 */
#include <errno.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include "preload/calls.h"
#include "preload/stub.h"

/* Marks */

static void add_mark(const void *buffer, int unused, uintptr_t stack_pointer)
{
    (void)unused;
    int saved_errno = errno;
    struct call_stack *stack = calls_find_stack(stack_pointer);
    errno = saved_errno;
    if (!stack)
        return;
    /* Those of functions that have returned are of no more use. */
    uint32_t count = stack->mark_count, depth = call_stack_depth(stack);
    while (count && (stack->marks[count - 1].stack_pointer < stack_pointer ||
                     stack->marks[count - 1].buffer == buffer))
        count--;
    /* The latest are the likeliest to be jumped to. */
    count -= count == MOST_MARKS;
    stack->mark_count = count + 1;
    stack->marks[count] =
        (struct mark){buffer, stack_pointer, depth, spur_hooks_limit_nesting(UINT32_MAX)};
}

/* With a stack pointer of 0, any will do. */
static bool return_to_mark(const void *buffer, uintptr_t stack_pointer)
{
    struct calls *calls = calls_of_thread();
    struct call_stack *stacks[] = {calls->current, calls->own};
    for (int i = 0; i < 2 && !calls->vfork_parent; i++) {
        for (uint32_t left = stacks[i] ? stacks[i]->mark_count : 0; left--;) {
            const struct mark *mark = &stacks[i]->marks[left];
            if (mark->buffer != buffer || (stack_pointer && mark->stack_pointer != stack_pointer))
                continue;
            if (i) {
                calls_leave_stack();
                calls->current = stacks[i];
            }
            spur_hooks_limit_nesting(mark->nesting);
            calls_unwind_to(stacks[i], mark->depth);
            return true;
        }
    }
    return false;
}

#if defined(__x86_64__)
#define STACK_POINTER_OF(context) ((uintptr_t)(context)->uc_mcontext.gregs[REG_RSP])
#elif defined(__aarch64__)
#define STACK_POINTER_OF(context) ((uintptr_t)(context)->uc_mcontext.sp)
#else
#define STACK_POINTER_OF(context) ((uintptr_t)1)
#endif

#ifdef STUB

/* The child runs on this thread's memory, where it must record nothing. */
static void lend_thread(const void *first, int second, uintptr_t stack_pointer)
{
    (void)first, (void)second;
    struct calls *calls = calls_of_thread();
    calls->lent = calls_find_stack(stack_pointer);
    calls->vfork_parent = getpid();
    calls->current = NULL;
}

STUB(setjmp, add_mark);
STUB(_setjmp, add_mark);
STUB(__sigsetjmp, add_mark);
STUB(getcontext, add_mark);
STUB(vfork, lend_thread);
#endif

/* The names are given apart, since the C library's header may turn one into another. */
#define JUMP(name)                                                                  \
    EXPORTED _Noreturn void jump_by_##name(void *buffer, int value) __asm__(#name); \
    void jump_by_##name(void *buffer, int value)                                    \
    {                                                                               \
        return_to_mark(buffer, 0);                                                  \
        NEXT_AS(__typeof__(jump_by_##name) *, #name)(buffer, value);                \
        __builtin_unreachable();                                                    \
    }

JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)

/* Contexts */

static void go_to(const ucontext_t *context)
{
    if (return_to_mark(context, STACK_POINTER_OF(context)))
        return;
    calls_leave_stack();
    calls_of_thread()->destination = context->uc_stack;
}

EXPORTED int setcontext(const ucontext_t *context)
{
    go_to(context);
    return NEXT(setcontext)(context);
}

EXPORTED int swapcontext(ucontext_t *restrict old, const ucontext_t *restrict context)
{
    struct calls *calls = calls_of_thread();
    struct call_stack *stack = calls_find_stack((uintptr_t)__builtin_dwarf_cfa());
    calls->current = NULL;
    go_to(context);
    int result = NEXT(swapcontext)(old, context);
    calls = calls_of_thread();
    if (calls->current != stack)
        calls_leave_stack();
    calls->destination = (stack_t){0};
    calls->current = stack;
    return result;
}

/*
 * Exceptions. Just before a frame's handler or destructors run, the language's library gives them
 * the handler's number, or 0. It does so through the unwinder, even if it is linked statically.
 */

#ifndef __arm__
/* NOLINTBEGIN(bugprone-reserved-identifier): the ABI's names */
EXPORTED void _Unwind_SetGR(struct _Unwind_Context *context, int index, _Unwind_Word value)
{
    static __typeof__(_Unwind_SetGR) *_Atomic next;
    static __typeof__(_Unwind_GetCFA) *_Atomic get_stack_pointer;
    if (!next) {
        get_stack_pointer = find_next_for("_Unwind_GetCFA", CALLER());
        next = find_next_for("_Unwind_SetGR", CALLER());
    }
    next(context, index, value);
    if (index == __builtin_eh_return_data_regno(1))
        calls_land(get_stack_pointer(context), value);
}
/* NOLINTEND(bugprone-reserved-identifier) */
#endif
