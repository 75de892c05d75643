/* Finds the definitions that the library hides, before the program can have a dlerror() to lose. */
#include <link.h>

#include "preload/preload.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names */
extern __attribute__((visibility("hidden"))) struct next_symbol __start_spur_next[],
    __stop_spur_next[];

THREAD_OWN bool preload_is_busy;
bool preload_has_begun;

static const struct link_map *module_of(const void *address)
{
    Dl_info info;
    void *module;
    return dladdr1(address, &info, &module, RTLD_DL_LINKMAP) ? module : NULL;
}

static bool is_in_earlier_module(const void *address, const void *other)
{
    const struct link_map *wanted = module_of(address), *module = module_of(other);
    while (module && (module = module->l_prev) && module != wanted)
        continue;
    return module;
}

/*
 * The program's own call would take the first of either kind. But dlvsym() passes over a definition
 * with no version, as a sanitizer's, and dlsym() over one that has only an old version.
 */
static void look_up(struct next_symbol *symbol)
{
    void *exact = symbol->version ? dlvsym(RTLD_NEXT, symbol->name, symbol->version) : NULL;
    void *plain = dlsym(RTLD_NEXT, symbol->name);
    bool is_plain = !exact || (plain && plain != exact && is_in_earlier_module(plain, exact));
    symbol->address = is_plain ? plain : exact;
}

/*
 * A search frees the message of the last one that failed, even while dlerror() is at work on it.
 * So all of the allocator is found at its first use, before there can be such a message.
 */
static void find_allocator(void)
{
    /* The C library declares that dlsym() never calls back. */
    static THREAD_OWN volatile bool is_seeking;
    if (is_seeking)
        return;
    is_seeking = true;
    for (struct next_symbol *symbol = __start_spur_next; symbol < __stop_spur_next; symbol++)
        if (symbol->is_of_allocator)
            look_up(symbol);
    is_seeking = false;
}

void *next_find(struct next_symbol *symbol)
{
    if (symbol->is_of_allocator)
        find_allocator();
    else
        look_up(symbol);
    return symbol->address;
}

__attribute__((constructor)) static void find_all(void)
{
    preload_has_begun = preload_is_busy = true;
    for (struct next_symbol *symbol = __start_spur_next; symbol < __stop_spur_next; symbol++)
        if (!symbol->address)
            next_find(symbol);
    /* The first call gives any message of ours, and the second frees it. */
    while (dlerror())
        continue;
    preload_is_busy = false;
}
