/*
 * The tracer's mappings. They are large and mostly unused, so they have to stay out of the way of
 * mlockall(), which would give every page memory: they are made unlocked whatever the process has
 * asked for, and what is not in use yet is kept hidden (PROT_NONE), which a later call passes over.
 *
 * All of this is safe in signal handlers, and may change errno. Failure gives NULL or false.
 */
#ifndef SPUR_TRACER_LINUX_MEMORY_H
#define SPUR_TRACER_LINUX_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Maps part of a file, shared, or with an fd of -1 zeroed private memory. The rest is hidden. */
void *spur_map_partly(int fd, uint64_t offset_bytes, size_t size_bytes, size_t shown_bytes);

static inline void *spur_map(int fd, uint64_t offset_bytes, size_t size_bytes)
{
    return spur_map_partly(fd, offset_bytes, size_bytes, size_bytes);
}

/* It costs nothing until it is touched. */
static inline void *spur_map_private(size_t size_bytes)
{
    return spur_map(-1, 0, size_bytes);
}

/*
 * Maps more of a shared file with no descriptor, from a hidden page of it. The offset counts from
 * that page. The result is hidden too.
 */
void *spur_map_again(void *hidden_page, uint64_t offset_bytes, size_t size_bytes);

/*
 * A hidden view of a shared file, which core files include. They leave shared files out, unless the
 * process asks for all of them, but take in any private mapping that has been written to. So this
 * is a private one, with one page written to, and its other pages follow the file.
 *
 * That page of the file, `spare_offset_bytes` into the view, must have no other use.
 */
void *spur_map_for_cores(int fd, uint64_t offset_bytes, size_t size_bytes,
                         size_t spare_offset_bytes);

/* These two act on every page that the range touches. */
bool spur_show(void *memory, size_t size_bytes);
void spur_hide(void *memory, size_t size_bytes);

/* Gives a shown part of a shared mapping its pages now, so that no later access raises SIGBUS. */
bool spur_populate(void *memory, size_t size_bytes);

/* Puts a mapping in the place of another, in one step. On failure it unmaps it. */
bool spur_move_mapping(void *memory, size_t size_bytes, void *place);

/* Puts zeroed memory in the place of a mapping, for the sake of threads that still use it. */
void spur_replace_mapping(void *memory, size_t size_bytes);

#endif
