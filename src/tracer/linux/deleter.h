/*
 * Deletes a stream's file without waiting for the disk. The names go at once. Freeing the blocks
 * can take a second, in which the buffers would overflow, so a thread does that.
 */
#ifndef SPUR_TRACER_LINUX_DELETER_H
#define SPUR_TRACER_LINUX_DELETER_H

#include <pthread.h>
#include <stdbool.h>

enum {
    DELETED_NAMES = 2, /* a file and its index */
    MOST_DELETIONS = 4,
};

/* Starts zeroed, and must not move while it is busy. */
struct deleter {
    struct deletion {
        bool is_running;
        pthread_t thread;
        int fds[DELETED_NAMES];
    } deletions[MOST_DELETIONS];
    unsigned next;
};

/* Waits only if the most are still under way. */
void spur_deleter_delete(struct deleter *deleter, int directory_fd,
                         const char *const names[DELETED_NAMES]);

/* Waits until all of the space is free. False if nothing had been under way. */
bool spur_deleter_await(struct deleter *deleter);

#endif
