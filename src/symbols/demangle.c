#include <pthread.h>

#include "base/library.h"
#include "symbols/binary.h"

static char *(*demangle_cplusplus)(const char *name, char *room, size_t *size, int *status);

static void load_library(void)
{
    library_load("libstdc++.so.6", (const char *const[]){"__cxa_demangle", NULL},
                 (void *)&demangle_cplusplus);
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
