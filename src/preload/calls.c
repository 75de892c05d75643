#include "preload/calls.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/claims.h"
#include "preload/sanitizers.h"
#include "tracer/linux/class_table.h"

enum {
    FIRST_FRAMES = 150, /* with the stack itself, two pages */
    GROWTH = 8,
};

/* A program numbers its own substreams from 1. */
#define FIRST_TASK (UINT64_C(1) << 52)

#define STACK_POINTER() ((uintptr_t)__builtin_dwarf_cfa())
#define KEEP_ORDER() atomic_signal_fence(memory_order_seq_cst)

static THREAD_OWN struct calls calls;
static pthread_key_t thread_end;

static const struct spur_site_class declarations[] = {{.name = "", .role = SPUR_ROLE_BEGIN},
                                                      {.name = "", .role = SPUR_ROLE_END}};

__attribute__((noinline)) struct calls *calls_of_thread(void)
{
    struct calls *own = &calls;
    __asm__ volatile("" : "+r"(own));
    return own;
}

/* Functions */

static bool register_sites(const struct place *place, struct spur_site *sites, bool has_substream)
{
    for (int i = 0; i < 2; i++) {
        sites[i].declaration = &declarations[i];
        if (!code_register(place, &sites[i],
                           (struct class_description){.name = i ? "function_end" : "function_begin",
                                                      .level = LOWEST_LEVEL,
                                                      .role = declarations[i].role,
                                                      .has_span_id = true,
                                                      .lacks_substream = !has_substream}))
            return false;
    }
    /* The exit hook has no time to make ThreadSanitizer look away while the tracer meets a site. */
    if (thread_sanitizer)
        spur_tracer_wants(&sites[1]);
    return true;
}

static int compare_addresses(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static bool is_left_out(const struct module *module, const void *function)
{
    const struct module_verdict *verdict = &module->verdict;
    uint32_t offset = (uint32_t)((uintptr_t)function - module->bias);
    return verdict->is_selective !=
           (verdict->count &&
            bsearch(&offset, module->listed, verdict->count, sizeof offset, compare_addresses));
}

static bool prepare_function(struct place *place)
{
    const struct module_verdict *verdict = &place->module->verdict;
    place->most_depth = verdict->most_depth ? verdict->most_depth : UINT32_MAX;
    place->is_left_out = is_left_out(place->module, place->address);
    if (place->is_left_out || !register_sites(place, place->sites, false))
        return place->is_left_out;
    if (place->sites[1].index == CLASS_TABLE_IDS)
        spur_hooks_note_missing("the program called more functions than a recording has classes "
                                "for; choose some with --function or --module");
    return true;
}

static struct spur_site *find_task_sites(struct place *place)
{
    struct spur_site *sites = place->more_sites;
    if (!sites && (sites = code_take_memory(2 * sizeof *sites)) &&
        register_sites(place, sites, true))
        place->more_sites = sites;
    return place->more_sites;
}

/* Stacks */

static void *map(size_t size_bytes)
{
    void *memory =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        spur_hooks_note_missing("there was no memory to follow some calls");
    return memory == MAP_FAILED ? NULL : memory;
}

static void use_frames(struct call_stack *stack, struct frame *frames, size_t count, uint32_t depth)
{
    for (size_t i = depth + 1; i < count; i++)
        frames[i].stack_pointer = UINTPTR_MAX;
    stack->bottom = frames;
    stack->top = frames + depth;
    stack->last = frames + count - 1;
}

static struct call_stack *make_stack(void)
{
    struct call_stack *stack = map(sizeof *stack + FIRST_FRAMES * sizeof *stack->top);
    if (stack)
        use_frames(stack, (struct frame *)(stack + 1), FIRST_FRAMES, 0);
    return stack;
}

/* Only the latest frames are freed, since a hook that was interrupted may be using earlier ones. */
static void free_stack(struct call_stack *stack)
{
    if (stack->bottom != (struct frame *)(stack + 1))
        munmap(stack->bottom, (stack->last + 1 - stack->bottom) * sizeof *stack->top);
    munmap(stack, sizeof *stack + FIRST_FRAMES * sizeof *stack->top);
}

static bool grow(struct call_stack *stack)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    size_t count = stack->last + 1 - stack->bottom;
    struct frame *frames = map(GROWTH * count * sizeof *frames);
    if (frames)
        use_frames(stack, memcpy(frames, stack->bottom, count * sizeof *frames), GROWTH * count,
                   call_stack_depth(stack));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return frames;
}

static bool lies_in(stack_t memory, uintptr_t stack_pointer)
{
    return stack_pointer - (uintptr_t)memory.ss_sp <= memory.ss_size;
}

void calls_leave_stack(void)
{
    struct call_stack *stack = calls.current;
    calls.current = NULL;
    KEEP_ORDER();
    if (stack && stack->substream && stack->top == stack->bottom)
        free_stack(stack);
}

static struct call_stack *begin_task(void)
{
    static _Atomic uint64_t task_count;
    struct call_stack *stack = make_stack();
    if (stack) {
        stack->substream = FIRST_TASK + task_count++;
        stack->memory = calls.destination;
    }
    return stack;
}

struct call_stack *calls_find_stack(uintptr_t stack_pointer)
{
    if (calls.vfork_parent && calls.vfork_parent != getpid())
        return NULL;
    if (calls.vfork_parent)
        calls.current = calls.lent;
    calls.vfork_parent = 0;
    struct call_stack *stack = calls.current;
    /* A task that returns goes on to its uc_link by a way that nobody sees. */
    if (stack && stack->substream && stack->top == stack->bottom &&
        !lies_in(stack->memory, stack_pointer))
        calls_leave_stack();
    if (calls.current)
        return calls.current;
    if (lies_in(calls.destination, stack_pointer))
        return calls.current = begin_task();
    if (!calls.own && (calls.own = make_stack()) && thread_end)
        pthread_setspecific(thread_end - 1, calls.own);
    return calls.current = calls.own;
}

/* Ending */

SPUR_HOT_INLINE void pop(struct call_stack *stack)
{
    struct frame *frame = stack->top;
    struct spur_site *end = frame->end;
    uint32_t ticket = frame->ticket;
    frame->ticket = 0;
    frame->function = NULL;
    frame->stack_pointer = UINTPTR_MAX;
    KEEP_ORDER();
    stack->top--;
    if (SPUR_RARELY(!ticket))
        return;
    if (SPUR_RARELY(stack->substream))
        spur_tracer_end_span(end, stack->substream, ticket);
    else
        spur_hooks_end_span(end, ticket);
}

void calls_unwind_to(struct call_stack *stack, uint32_t depth)
{
    while (call_stack_depth(stack) > depth)
        pop(stack);
}

static bool is_inlined(const struct frame *frame)
{
    return frame->return_address == frame[-1].return_address &&
           frame->function != frame[-1].function;
}

/* The stack pointer may move within a function, so what is inlined in a live one is not judged by
 * it. */
static void unwind_below(struct call_stack *stack, uintptr_t stack_pointer)
{
    struct frame *live = stack->top;
    while (live > stack->bottom && live->stack_pointer < stack_pointer)
        live--;
    while (live < stack->top && is_inlined(live + 1))
        live++;
    calls_unwind_to(stack, (uint32_t)(live - stack->bottom));
}

/*
 * Clang calls no exit hook for an exception. Of the functions that were inlined into the one that
 * catches it, nothing tells which holds the handler. It is taken to be the outermost, until one of
 * them returns after all.
 */
void calls_land(uintptr_t stack_pointer, bool is_caught)
{
    struct call_stack *stack = calls.current;
    if (!stack)
        return;
    unwind_below(stack, stack_pointer);
    while (is_caught && stack->top > stack->bottom && is_inlined(stack->top)) {
        const struct place *place = code_find(stack->top->function, NULL);
        if (!place || !place->module->verdict.is_from_clang || place->catches)
            break;
        pop(stack);
    }
}

/* After pthread_exit() or exit(), the calls that were under way are over. */
static void end_thread(void *own)
{
    if (calls.vfork_parent && !calls_find_stack(0))
        return;
    if (calls.current)
        calls_unwind_to(calls.current, 0);
    calls_leave_stack();
    if (!own)
        return;
    calls_unwind_to(own, 0);
    calls.own = NULL;
    KEEP_ORDER();
    free_stack(own);
}

/* A child of fork() would else pass for that of an earlier vfork(). */
static void take_thread_back(void)
{
    if (calls.vfork_parent == getpid())
        calls_find_stack((uintptr_t)__builtin_frame_address(0));
}

__attribute__((constructor)) static void begin_process(void)
{
    pthread_atfork(take_thread_back, NULL, NULL);
    pthread_key_t key;
    /* It is kept as 1 more, so that 0 is none. */
    if (pthread_key_create(&key, end_thread) == 0)
        thread_end = key + 1;
}

__attribute__((destructor)) static void end_process(void)
{
    end_thread(calls.own);
}

/* The hooks */

SPUR_HOT_INLINE struct frame *push(struct call_stack *stack, const void *function,
                                   const void *return_address, uintptr_t stack_pointer)
{
    struct frame *frame = ++stack->top;
    KEEP_ORDER();
    frame->function = function;
    frame->return_address = return_address;
    frame->stack_pointer = stack_pointer;
    return frame;
}

static void note_late_ends(void)
{
    spur_hooks_note_missing("the program left some calls in a way that Spur cannot see, so they "
                            "end too late; for exceptions, link libgcc dynamically");
}

static void note_call_in_vfork(const void *function)
{
    const struct module *module = code_known_module((uintptr_t)function);
    if (!module || !is_left_out(module, function))
        spur_hooks_note_unhooked(program_invocation_short_name, MISSED_FOR_VFORK);
}

static bool is_on_signal_stack(uintptr_t stack_pointer, uintptr_t other)
{
    stack_t memory;
    return sigaltstack(NULL, &memory) == 0 && lies_in(memory, stack_pointer) &&
           !lies_in(memory, other);
}

SPUR_OUT_OF_LINE void enter_anyhow(const void *function, const void *return_address,
                                   uintptr_t stack_pointer)
{
    int saved_errno = errno;
    sanitizers_look_away();
    struct call_stack *stack = calls_find_stack(stack_pointer);
    struct place *place = stack ? code_find(function, NULL) : NULL;
    if (!stack && calls.vfork_parent)
        note_call_in_vfork(function);
    if (stack && !place)
        place = code_add(function, NULL, prepare_function);
    uint32_t depth = stack ? call_stack_depth(stack) : 0;
    if (place && stack->top > stack->bottom && stack_pointer > stack->top->stack_pointer &&
        return_address != stack->top->return_address &&
        !is_on_signal_stack(stack_pointer, stack->top->stack_pointer))
        unwind_below(stack, stack_pointer);
    if (stack && call_stack_depth(stack) < depth)
        note_late_ends();
    if (place && !place->is_left_out && (stack->top < stack->last || grow(stack))) {
        struct spur_site *sites = stack->substream ? find_task_sites(place) : place->sites;
        struct frame *frame = push(stack, function, return_address, stack_pointer);
        if (sites && call_stack_depth(stack) <= place->most_depth && site_is_on(sites)) {
            frame->end = sites + 1;
            frame->ticket = spur_tracer_begin_short(sites, stack->substream, 0,
                                                    stack->substream ? SUBSTREAM_BYTES : 0);
        }
    }
    sanitizers_look_back();
    errno = saved_errno;
}

SPUR_OUT_OF_LINE void exit_anyhow(struct place *place, uintptr_t stack_pointer)
{
    int saved_errno = errno;
    struct call_stack *stack = calls_find_stack(stack_pointer);
    const struct frame *frame = stack ? stack->top : NULL;
    while (frame && frame > stack->bottom && frame->function != place->address)
        frame--;
    if (frame && frame > stack->bottom && frame < stack->top)
        note_late_ends();
    if (frame && frame > stack->bottom)
        calls_unwind_to(stack, (uint32_t)(frame - 1 - stack->bottom));
    else if (frame && place->module->verdict.is_from_clang && !place->catches)
        place->catches = true;
    else if (frame)
        spur_hooks_note_missing(
            "the program switches stacks by means of its own, so some calls were ended too early");
    errno = saved_errno;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the compilers' names */
CLAIM(__cyg_profile_func_enter);
CLAIM(__cyg_profile_func_exit);

EXPORTED void __cyg_profile_func_enter(void *function, void *return_address);
EXPORTED void __cyg_profile_func_exit(void *function, void *return_address);

void __cyg_profile_func_enter(void *function, void *return_address)
{
    struct place *place = code_find(function, NULL);
    if (place && place->is_left_out)
        return;
    struct call_stack *stack = calls.current;
    if (SPUR_RARELY(!place || !stack || STACK_POINTER() > stack->top->stack_pointer ||
                    stack->top == stack->last || stack->substream)) {
        enter_anyhow(function, return_address, STACK_POINTER());
        return;
    }
    struct frame *frame = push(stack, function, return_address, STACK_POINTER());
    if (SPUR_RARELY((size_t)((char *)frame - (char *)stack->bottom) >
                        place->most_depth * sizeof *frame ||
                    !site_is_on(place->sites)))
        return;
    frame->end = &place->sites[1];
    frame->ticket = spur_tracer_begin_short(place->sites, 0, 0, 0);
}

void __cyg_profile_func_exit(void *function, void *return_address)
{
    (void)return_address;
    struct call_stack *stack = calls.current;
    if (stack && stack->top->function == function) {
        pop(stack);
        return;
    }
    struct place *place = code_find(function, NULL);
    if (place && SPUR_RARELY(!place->is_left_out))
        exit_anyhow(place, STACK_POINTER());
}
/* NOLINTEND(bugprone-reserved-identifier) */
