/*
 * Buffers that a program of this or an earlier release has left, in /dev/shm or in a core file.
 *
 * Layout 2 is that of release 1.0. Its header lacks the members from `ring_holders` up to the
 * classes, its rings have no gaps between them, and all of a usable slot has memory.
 */
#ifndef SPUR_TRACER_LINUX_MIGRATION_H
#define SPUR_TRACER_LINUX_MIGRATION_H

#include "tracer/linux/session.h"

enum {
    /* Of a magic, without the layout's version. */
    MAGIC_NAME_BYTES = 7
};

/*
 * Copies the header that starts those bytes, which need not be aligned, in today's layout, and lets
 * the session adopt the copy. False if they hold none, or not all of it.
 */
bool spur_migrate_header(struct session *session, struct session_header *copy, const char *stored,
                         size_t size_bytes);

/* For a ring's header. Returns how much of the ring may be in use, or 0 for an unknown layout. */
size_t spur_migrate_ring_bytes(const struct ring *ring, size_t whole_bytes);

#endif
