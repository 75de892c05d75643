/*
 * Recording the Linux kernel's events beside a program's. docs/kernel.md describes it.
 *
 *     instance.c    a private tracefs instance, and probes
 *     catalog.c     the events that are chosen, also as modules come and go
 *     format.c      an event's format as a class, and its records as payloads
 *     condition.c   --where and --trigger, in the kernel and after it
 *     pump.c        from the kernel's pages to the session's rings, through outlet.c
 *     scheduling.c  what --scheduler adds
 *     lookout.c     wakes the recorder when events begin again
 *
 * A build without libtracefs has absent.c in the place of them all.
 */
#ifndef SPUR_RECORD_KERNEL_KERNEL_H
#define SPUR_RECORD_KERNEL_KERNEL_H

#include "base/buffer.h"
#include "record/compiler.h"
#include "record/user_probes.h"

#define KERNEL_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct kernel_names {
    char **items;
    size_t count;
    size_t capacity;
};

struct kernel_options {
    struct kernel_names patterns;
    struct kernel_names probes;
    struct user_probes user_probes;
    bool is_system_wide;
    bool has_scheduler;
    bool keeps_data;     /* what programs write */
    bool shares_session; /* with another user, who must not see the kernel's events */
};

static inline bool kernel_is_wanted(const struct kernel_options *options)
{
    return options->has_scheduler || options->patterns.count || options->probes.count ||
           options->user_probes.list.count;
}

/* Appends a line for each event that the patterns match, or for all if there are none. */
bool kernel_list(const struct kernel_options *options, struct buffer *out,
                 struct spur_error *error);

/* Makes the instance and the probes. The options must last. */
struct kernel *kernel_open(const struct kernel_options *options, const struct settings *settings,
                           struct spur_error *error);

/* Chooses the events, and becomes the feeder of a recorder that is open and not yet running. */
bool kernel_join(struct kernel *kernel, struct recorder *recorder, const struct compiler *compiler,
                 struct spur_error *error);

/* Call it in the command's process, after vfork() and just before the exec. Fails with errno. */
bool kernel_start(struct kernel *kernel);

/* The same for a process that is running, with all its threads. */
bool kernel_attach(struct kernel *kernel, pid_t process_id, struct spur_error *error);

/* Removes the instance and the probes. Accepts NULL. */
bool kernel_close(struct kernel *kernel, struct spur_error *error);

#endif
