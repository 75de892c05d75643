/* Finds the definitions that the library hides, before the program can have a dlerror() to lose. */
#include "preload/preload.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names */
extern __attribute__((visibility("hidden"))) struct next_symbol __start_spur_next[],
    __stop_spur_next[];

THREAD_OWN bool preload_is_busy;

void *next_find(struct next_symbol *symbol)
{
    void *address = symbol->version ? dlvsym(RTLD_NEXT, symbol->name, symbol->version) : NULL;
    address = address ? address : dlsym(RTLD_NEXT, symbol->name);
    symbol->address = address;
    return address;
}

__attribute__((constructor)) static void find_all(void)
{
    preload_is_busy = true;
    for (struct next_symbol *symbol = __start_spur_next; symbol < __stop_spur_next; symbol++)
        next_find(symbol);
    /* The first call gives any message of ours, and the second frees it. */
    while (dlerror())
        continue;
    preload_is_busy = false;
}
