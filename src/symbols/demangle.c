#include <dlfcn.h>
#include <pthread.h>

#include "symbols/binary.h"

static char *(*demangle_cplusplus)(const char *name, char *room, size_t *size, int *status);

static void load_library(void)
{
    void *handle = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
    demangle_cplusplus = handle ? dlsym(handle, "__cxa_demangle") : NULL;
}

void demangle(struct buffer *out, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* A version may follow, as in "puts@GLIBC_2.2.5". */
    char *bare = strndup(name, strcspn(name, "@")), *spelt = NULL;
    if (bare && strncmp(bare, "_Z", 2) == 0 && pthread_once(&once, load_library) == 0 &&
        demangle_cplusplus)
        spelt = demangle_cplusplus(bare, NULL, NULL, &(int){0});
    buffer_puts(out, spelt ? spelt : bare ? bare : name);
    free(spelt);
    free(bare);
}
