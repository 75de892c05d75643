/*
 * --libc memory. A block's libc:free comes before it is given back, and its libc:alloc after it is
 * taken, so the two keep their order when another thread gets the same address.
 */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload/callers.h"
#include "preload/claims.h"
#include "preload/loaded.h"
#include "preload/sanitizers.h"
#include "preload/stub.h"

static const struct spur_site_field alloc_fields[] = {{.name = "ptr", .scalar = SPUR_SCALAR_X64},
                                                      {.name = "size", .scalar = SPUR_SCALAR_U64},
                                                      CALLER_FIELD};
static const struct spur_site_class alloc_class = {"libc:alloc", alloc_fields,    3,
                                                   LOWEST_LEVEL, SPUR_ROLE_EVENT, NULL};
static const struct spur_site_class free_class = {"libc:free",  alloc_fields,    1,
                                                  LOWEST_LEVEL, SPUR_ROLE_EVENT, NULL};

/* glibc's libc_malloc_debug.so defines its allocator only under the versions that programs ask for.
 */
#if defined(__x86_64__) && defined(__LP64__)
#define FIRST_VERSION "GLIBC_2.2.5"
#define C11_VERSION "GLIBC_2.16"
#elif defined(__aarch64__)
#define FIRST_VERSION "GLIBC_2.17"
#define C11_VERSION FIRST_VERSION
#else
#define FIRST_VERSION NULL
#define C11_VERSION NULL
#endif

#define NEXT_ALLOCATOR(name) NEXT_AS(__typeof__(name) *, #name, FIRST_VERSION, true)

CLAIM(malloc);
CLAIM(calloc);
CLAIM(realloc);
CLAIM(free);
CLAIM(posix_memalign);
CLAIM(aligned_alloc);
CLAIM(memalign);
CLAIM(valloc);

static struct spur_site free_site;
static _Atomic bool has_free_site;

/* Of a function such as operator new, which would else be the caller of every block. */
static THREAD_OWN const void *true_caller;

/*
 * The blocks of a child of vfork() are its parent's, and are recorded so. But the kernel does not
 * restart its sequences, so it must not write beside other threads. This is not 0 while such a
 * child may be borrowing the thread.
 */
static THREAD_OWN pid_t vfork_parent;

/* A sanitizer calls the allocator while it starts, when its own memcpy() and the like may fail. */
static _Atomic enum {
    SANITIZER_MAY_BE_STARTING,
    SANITIZER_IS_READY,
    SANITIZER_IS_RECORDED, /* some block has been */
} sanitizer_stage;
static bool has_missed_early_block;

#ifdef STUB
/* NOLINTNEXTLINE(bugprone-reserved-identifier): glibc's, from 2.32 on */
extern char __libc_single_threaded __attribute__((weak));

static void lend_thread(const void *first, int second, uintptr_t stack_pointer)
{
    (void)first, (void)second, (void)stack_pointer;
    preload_is_busy = true;
    spur_hooks_identify();
    preload_is_busy = false;
    if (!&__libc_single_threaded || !__libc_single_threaded)
        vfork_parent = getpid();
}

STUB(vfork, lend_thread);
#endif

static void take_thread_back(void)
{
    vfork_parent = 0;
}

__attribute__((constructor)) static void begin_process(void)
{
    preload_is_busy = true;
    /* One that is only preloaded starts at its first use. */
    if (any_sanitizer && sanitizer_stage == SANITIZER_MAY_BE_STARTING) {
        void *volatile block = malloc(1);
        free(block);
        sanitizer_stage = SANITIZER_IS_READY;
    }
    if (has_missed_early_block)
        spur_hooks_note_missing(
            "blocks were taken while a sanitizer was starting, and could not be recorded");
    /* A child of a later fork() has a number of its own too. */
    pthread_atfork(NULL, NULL, take_thread_back);
    preload_is_busy = false;
}

static bool is_lent(void)
{
    if (SPUR_RARELY(vfork_parent) && vfork_parent == getpid())
        vfork_parent = 0;
    if (!vfork_parent)
        return false;
    spur_hooks_note_unhooked(program_invocation_short_name, MISSED_FOR_VFORK);
    return true;
}

SPUR_HOT_INLINE void emit_alloc(void *block, size_t size_bytes, const void *caller)
{
    struct place *place = callers_find(caller, &alloc_class);
    if (place) {
        uint64_t words[] = {(uintptr_t)block, size_bytes, 0};
        memcpy(&words[2], &place->offset, sizeof place->offset);
        spur_tracer_emit(place->sites, words, 2 * sizeof *words + sizeof place->offset);
    }
}

SPUR_OUT_OF_LINE void emit_sanitized_alloc(void *block, size_t size_bytes, const void *caller)
{
    /* If it is at work before there is an environment, it will be ready once there is one. */
    if (preload_is_too_early())
        sanitizer_stage = SANITIZER_IS_READY;
    if (preload_is_too_early())
        return;
    if (sanitizer_stage == SANITIZER_MAY_BE_STARTING) {
        has_missed_early_block = true;
        return;
    }
    sanitizer_stage = SANITIZER_IS_RECORDED;
    /* LeakSanitizer excuses the loader's blocks by their caller, which to it is this library. */
    if (lsan_ignore_object && loaded_is_loader(caller))
        lsan_ignore_object(block);
    sanitizers_look_away();
    emit_alloc(block, size_bytes, caller);
    sanitizers_look_back();
}

static void *note_alloc(void *block, size_t size_bytes, const void *caller)
{
    caller = true_caller ? true_caller : caller;
    true_caller = NULL;
    if (!block || preload_is_busy || is_lent())
        return block;
    preload_is_busy = true;
    if (SPUR_RARELY(any_sanitizer))
        emit_sanitized_alloc(block, size_bytes, caller);
    else
        emit_alloc(block, size_bytes, caller);
    preload_is_busy = false;
    return block;
}

SPUR_HOT_INLINE void emit_free(void *block)
{
    static _Atomic bool is_registering;
    /* Threads that come while it is being registered have a site of their own for once. */
    struct spur_site own = {0}, *site = has_free_site || !atomic_exchange(&is_registering, true)
                                            ? &free_site
                                            : &own;
    bool is_known = site == &free_site && has_free_site;
    if (!is_known && (is_known = callers_register_plain(site, &free_class)) && site == &free_site)
        has_free_site = true;
    if (is_known && site_is_on(site))
        spur_tracer_emit_short(site, (uintptr_t)block, 0, sizeof(uint64_t));
}

SPUR_OUT_OF_LINE void emit_sanitized_free(void *block)
{
    /* It may be the message of one of its searches, which the tracer's start would free again. */
    if (sanitizer_stage != SANITIZER_IS_RECORDED)
        return;
    sanitizers_look_away();
    emit_free(block);
    sanitizers_look_back();
}

static void note_free(void *block)
{
    if (!block || preload_is_busy || preload_is_too_early() || is_lent())
        return;
    preload_is_busy = true;
    if (SPUR_RARELY(any_sanitizer))
        emit_sanitized_free(block);
    else
        emit_free(block);
    preload_is_busy = false;
}

/* Before glibc 2.34, dlsym() asks for a block of its own, and does without. */
EXPORTED void *calloc(size_t count, size_t size_bytes)
{
    __typeof__(calloc) *found = NEXT_ALLOCATOR(calloc);
    return found ? note_alloc(found(count, size_bytes), count * size_bytes, CALLER()) : NULL;
}

EXPORTED void *malloc(size_t size_bytes)
{
    return note_alloc(NEXT_ALLOCATOR(malloc)(size_bytes), size_bytes, CALLER());
}

/* If malloc() is another library's, the search for this one may have a message to free. */
EXPORTED void free(void *block)
{
    __typeof__(free) *found = NEXT_ALLOCATOR(free);
    if (SPUR_RARELY(!found))
        return;
    note_free(block);
    found(block);
}

EXPORTED void *realloc(void *block, size_t size_bytes)
{
    note_free(block);
    void *moved = NEXT_ALLOCATOR(realloc)(block, size_bytes);
    /* The old block is still there. */
    if (!moved && block && size_bytes)
        note_alloc(block, malloc_usable_size(block), CALLER());
    return note_alloc(moved, size_bytes, CALLER());
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size_bytes)
{
    int result = NEXT_ALLOCATOR(posix_memalign)(block, alignment, size_bytes);
    note_alloc(result ? NULL : *block, size_bytes, CALLER());
    return result;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size_bytes)
{
    __typeof__(aligned_alloc) *found =
        NEXT_AS(__typeof__(found), "aligned_alloc", C11_VERSION, true);
    return note_alloc(found(alignment, size_bytes), size_bytes, CALLER());
}

EXPORTED void *memalign(size_t alignment, size_t size_bytes)
{
    return note_alloc(NEXT_ALLOCATOR(memalign)(alignment, size_bytes), size_bytes, CALLER());
}

EXPORTED void *valloc(size_t size_bytes)
{
    return note_alloc(NEXT_ALLOCATOR(valloc)(size_bytes), size_bytes, CALLER());
}

#ifdef __GLIBC__
CLAIM(pvalloc);

EXPORTED void *pvalloc(size_t size_bytes)
{
    return note_alloc(NEXT_ALLOCATOR(pvalloc)(size_bytes), size_bytes, CALLER());
}
#endif

/* The libraries of jemalloc and the sanitizers have an operator new that calls none of the above.
 */
SPUR_OUT_OF_LINE void note_unseen_block(void)
{
    static _Atomic bool is_told;
    if (!is_told && !claims_have_failed && !preload_is_busy && !atomic_exchange(&is_told, true))
        spur_hooks_note_unhooked(program_invocation_short_name, MISSED_FOR_ALLOCATOR);
}

/* Each of these has up to three arguments in registers, and makes one block. The outermost counts.
 */
typedef void *allocator(uintptr_t first, uintptr_t second, uintptr_t third);

#define ON_BEHALF(name)                                                        \
    EXPORTED allocator on_behalf_##name __asm__(#name);                        \
    void *on_behalf_##name(uintptr_t first, uintptr_t second, uintptr_t third) \
    {                                                                          \
        NEXT_SYMBOL(#name);                                                    \
        allocator *next = next_symbol.address;                                 \
        if (SPUR_RARELY(!next))                                                \
            next_symbol.address = next = find_next_for(#name, CALLER());       \
        true_caller = true_caller ? true_caller : CALLER();                    \
        void *block = next(first, second, third);                              \
        if (SPUR_RARELY(true_caller) && block)                                 \
            note_unseen_block();                                               \
        true_caller = NULL;                                                    \
        return block;                                                          \
    }

ON_BEHALF(strdup)
ON_BEHALF(strndup)
ON_BEHALF(reallocarray)
#ifdef __LP64__
ON_BEHALF(_Znwm)
ON_BEHALF(_Znam)
ON_BEHALF(_ZnwmRKSt9nothrow_t)
ON_BEHALF(_ZnamRKSt9nothrow_t)
ON_BEHALF(_ZnwmSt11align_val_t)
ON_BEHALF(_ZnamSt11align_val_t)
ON_BEHALF(_ZnwmSt11align_val_tRKSt9nothrow_t)
ON_BEHALF(_ZnamSt11align_val_tRKSt9nothrow_t)
#endif
