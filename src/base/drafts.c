#include "base/drafts.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/directory.h"

enum {
    MOST_DRAFTS = 64
};

static const char *_Atomic drafts[MOST_DRAFTS];
static atomic_bool is_dying;

static void exchange(const char *before, const char *after)
{
    for (int i = 0; i < MOST_DRAFTS; i++)
        if (atomic_compare_exchange_strong(&drafts[i], &(const char *){before}, after))
            break;
    /* Pairs with drafts_remove_all(), which may be reading the text or have passed its place. */
    while (is_dying)
        pause();
}

void drafts_add(const char *path)
{
    exchange(NULL, path);
}

void drafts_drop(const char *path)
{
    exchange(path, NULL);
}

void drafts_remove_all(void)
{
    is_dying = true;
    for (int i = 0; i < MOST_DRAFTS; i++) {
        const char *path = drafts[i];
        if (path)
            directory_remove(path);
    }
}
