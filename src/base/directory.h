/* Paths and directory listings. Results live in the arena, and are NULL without memory. */
#ifndef SPUR_BASE_DIRECTORY_H
#define SPUR_BASE_DIRECTORY_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

/* A vector of paths. */
struct directory {
    const char **items;
    size_t count;
    size_t capacity;
};

/* Appends the path of each entry that is not hidden, in bytewise order. */
bool directory_list(const char *path, struct arena *arena, struct directory *directory,
                    struct spur_error *error);

/* Appends the name of each entry, hidden or not, in bytewise order. Fails with errno. */
bool directory_list_names(int directory_fd, struct arena *arena, struct directory *names);

enum {
    DEEPEST_REMOVAL = 36
};

/*
 * Removes a file, or a directory with all in it, as far as it can: so only what we have just made.
 * It follows no link, and is safe in a signal handler.
 */
void directory_remove(const char *path);

/* With an empty directory, the result is just the name. */
char *path_join(struct arena *arena, const char *directory, const char *name);
char *path_parent(struct arena *arena, const char *path);

static inline size_t path_size_without_final_slashes(const char *path, size_t size)
{
    while (size > 1 && path[size - 1] == '/')
        size--;
    return size;
}

/* What follows the last slash. */
const char *path_name(const char *path);

#endif
