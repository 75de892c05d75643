/*
 * How a program that cannot join its recording tells `spur record` why: by a datagram to an
 * abstract socket, which needs neither the environment nor a file system.
 *
 * The socket is named by a token that the recorder puts into the soft RLIMIT_LOCKS. Linux has not
 * enforced that limit since 2.4, and unlike a variable or a descriptor it reaches every descendant.
 * One whose limit was reset, as by `ulimit` or PAM, finds the token in an ancestor's.
 * The token also tells which /dev/shm the recorder has.
 *
 * From another network namespace the socket is out of reach, and the cause goes with a signal.
 */
#ifndef SPUR_TRACER_LINUX_MISSED_H
#define SPUR_TRACER_LINUX_MISSED_H

#include <signal.h>

#include "tracer/linux/settings.h"

/* The recorder keeps it blocked. Any other process ignores it by default. */
#define MISSED_SIGNAL SIGURG

enum missed_cause {
    MISSED_FOR_ERROR,
    MISSED_FOR_ENVIRONMENT,
    MISSED_FOR_SET_ID,
    MISSED_FOR_CONTAINER,
    MISSED_FOR_PRELOAD,
    MISSED_FOR_STATIC_LINKING,
    MISSED_FOR_VFORK,
    MISSED_FOR_MACHINE,
    MISSED_FOR_ALLOCATOR,
    MISSED_FOR_DEFINITION,
};

struct missed_program {
    uint32_t cause;
    int32_t error; /* the errno of joining */
    char name[SYSTEM_NAME_BYTES];
    uint32_t is_withdrawn; /* the same process has said so before, and then its exec failed */
};

/* For the recorder. Returns a socket that does not block, or -1. Later children get its token. */
int spur_missed_listen(void);

/* For the recorder. Returns the first process that has sent the signal, or 0. */
pid_t spur_missed_take_signal(struct missed_program *program);

/*
 * For a program, with the errno of joining, or 0 if it knows of no session. Returns whether the
 * user should hear of it, but no recorder has.
 */
bool spur_missed_tell(int error, struct missed_program *program);

/*
 * For one that is about to be started without the libraries that the recorder preloads, and again
 * if that fails. A word that went with the signal cannot be withdrawn.
 */
void spur_missed_tell_unhooked(const char *name, enum missed_cause cause, bool is_withdrawn);

const char *spur_missed_explain(const struct missed_program *program);

#endif
