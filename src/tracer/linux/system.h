/*
 * The system calls of the event path. All are safe in signal handlers, and none is a cancellation
 * point unless it says so. They may change errno.
 */
#ifndef SPUR_TRACER_LINUX_SYSTEM_H
#define SPUR_TRACER_LINUX_SYSTEM_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

enum {
    MILLISECOND_NS = 1000 * 1000,
    SECOND_NS = 1000 * MILLISECOND_NS,
    STAT_BLOCK_BYTES = 512, /* the unit of st_blocks */
};

int64_t spur_clock_ns(clockid_t clock);

/* Sleeps while the word, which may be shared between processes, has that value. */
void spur_futex_wait(_Atomic uint32_t *word, uint32_t value, const struct timespec *limit);
void spur_futex_wake_one(_Atomic uint32_t *word);
void spur_futex_wake_all(_Atomic uint32_t *word);

/* Whether that thread of this process has ended. */
bool spur_thread_is_gone(int32_t thread_id);

/* Whether a file may be given that size. The limit counts holes, and passing it raises SIGXFSZ. */
bool spur_file_may_have(uint64_t size_bytes);

/* Moves a new descriptor out of the place of a closed standard stream. Passes -1 on. */
int spur_avoid_standard_streams(int fd);

/* Like openat(), but closed on exec, and never in the place of a closed standard stream. */
int spur_open(int directory_fd, const char *path, int flags, mode_t mode);
void spur_close(int fd);
void spur_close_between(unsigned first, unsigned last);

/* Reads the start of a small file, and ends it with a NUL. False if there is nothing to read. */
bool spur_read_text(const char *path, char *text, size_t size_bytes);

/*
 * Locks on one byte of a file, of type F_RDLCK or F_WRLCK. A lock belongs to the open file, not to
 * the descriptor, so it lasts for as long as any process has a mapping made through it.
 */
bool spur_lock_try(int fd, off_t byte, short type);
/* A cancellation point. */
bool spur_lock_await(int fd, off_t byte, short type);
/* The type of a lock that another open file holds there, or F_UNLCK. */
int spur_lock_holder(int fd, off_t byte);

#endif
