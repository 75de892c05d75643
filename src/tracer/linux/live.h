/*
 * The file `.live`, by which a trace directory says that it is being written.
 *
 * It is there before the metadata, with an exclusive flock() on it, and is unlinked when the trace
 * is complete. If it is there with no lock, its writer has died. It is empty, or holds the mark: 20
 * digits and a line feed, rewritten in place. The mark is a time in the clock's ticks, and every
 * event at or before it is in the files.
 */
#ifndef SPUR_TRACER_LINUX_LIVE_H
#define SPUR_TRACER_LINUX_LIVE_H

#include <stdint.h>

#define LIVE_FILE ".live"

/* Returns a descriptor that holds the lock, or -1 with errno. */
int spur_live_begin(int directory_fd);

void spur_live_mark(int fd, uint64_t time_ticks);

/* Accepts an fd of -1. */
void spur_live_end(int directory_fd, int fd);

#endif
