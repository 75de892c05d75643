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

/* The definition that ours hides, or NULL. */
#define NEXT(name) NEXT_AS(__typeof__(name) *, #name)
#define NEXT_AS(type, symbol)                                                 \
    __extension__({                                                           \
        static void *_Atomic next_known;                                      \
        void *next = atomic_load_explicit(&next_known, memory_order_relaxed); \
        if (SPUR_RARELY(!next))                                               \
            next_known = next = dlsym(RTLD_NEXT, symbol);                     \
        (type) next;                                                          \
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
