/* What each library needs that stands in for functions of the program's own libraries. */
#ifndef SPUR_PRELOAD_PRELOAD_H
#define SPUR_PRELOAD_PRELOAD_H

#include <dlfcn.h>
#include <stdatomic.h>

#include "tracer/core/hints.h"
#include "tracer/linux/hooks.h"

#define EXPORTED __attribute__((visibility("default")))

/* Any other kind may call malloc() when a thread first uses it. */
#define THREAD_OWN _Thread_local __attribute__((tls_model("initial-exec")))

#define CALLER() __builtin_return_address(0)

/* While it is set, the thread's calls are this library's own, and not the program's. */
extern THREAD_OWN bool preload_is_busy;

/*
 * The loader calls the allocator before there is an environment that names the session. A program
 * may clear its environment later, so that alone does not tell.
 */
extern bool preload_has_begun;

static inline bool preload_is_too_early(void)
{
    return SPUR_RARELY(!preload_has_begun) && !environ;
}

/* next.c goes through all of them, so no padding may come between. */
struct __attribute__((aligned(32))) next_symbol {
    const char *name;
    const char *version;  /* or NULL */
    bool is_of_allocator; /* the search itself may call it, and then finds no address */
    void *_Atomic address;
};

void *next_find(struct next_symbol *symbol);

#define NEXT_SYMBOL(...)                  \
    static struct next_symbol next_symbol \
        __attribute__((section("spur_next"), used)) = {__VA_ARGS__}

/* The definition that ours hides, or NULL. Other constructors may ask before it has been found. */
#define NEXT(name) NEXT_AS(__typeof__(name) *, #name)
#define NEXT_AS(type, ...)                                                             \
    __extension__({                                                                    \
        NEXT_SYMBOL(__VA_ARGS__);                                                      \
        void *next = atomic_load_explicit(&next_symbol.address, memory_order_relaxed); \
        (type)(SPUR_RARELY(!next) ? next_find(&next_symbol) : next);                   \
    })

/*
 * The same for a library that a plug-in brought, and that RTLD_NEXT therefore does not see. `code`
 * lies in a module that uses it.
 */
static inline void *find_next_for(const char *symbol, const void *code)
{
    void *next = dlsym(RTLD_NEXT, symbol);
    Dl_info user;
    /* The handle stays open, so that what it leads to stays loaded. */
    void *handle =
        !next && dladdr(code, &user) ? dlopen(user.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return handle ? dlsym(handle, symbol) : next;
}

/* As the macros ask. */
SPUR_HOT_INLINE bool site_is_on(struct spur_site *site)
{
    return spur_was_on(site) || (site->shortcut != spur_watch_read() && spur_tracer_wants(site));
}

#endif
