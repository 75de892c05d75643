/*
 * A recording's own part of tracefs: an instance, and a group of probes with the same name.
 *
 * The kernel refuses to remove an instance while one of its files is open, and that is how a live
 * one is told from one whose recorder was killed. A lock on the directory of instances covers the
 * moment between making one and opening its files.
 */
#ifndef SPUR_RECORD_KERNEL_INSTANCE_H
#define SPUR_RECORD_KERNEL_INSTANCE_H

#include <limits.h>

#include "formats/ftrace/format.h"
#include "record/kernel/kernel.h"

/* With its number among the options' user probes, it names the event of one. */
#define USER_PROBE_PREFIX "spur_user_probe_"

enum instance_scope {
    OF_COMMAND,
    OF_ALL_BUT_US,
    OF_ALL,
};

struct instance {
    struct tracefs_instance *handle;
    char name[INSTANCE_NAME_BYTES];
    int switch_fd;  /* tracing_on */
    int threads_fd; /* of those to follow, or of those to leave out if it is system-wide */
    int release_fd; /* free_buffer: when we die, the kernel stops tracing and frees the memory */
    enum instance_scope scope;
};

/* Fails, with the remedy, unless tracefs is mounted and open to us. It never mounts it. */
bool instance_check_access(struct spur_error *error);

/* First removes what killed recordings left. Close it after a failure too. */
bool instance_open(struct instance *instance, enum instance_scope scope, size_t buffer_bytes,
                   struct spur_error *error);

bool instance_add_probes(struct instance *instance, const struct kernel_options *options,
                         struct spur_error *error);

/* Turns tracing on, for the calling process and its children. Fails with errno. */
bool instance_start(const struct instance *instance);
/* The same for all the threads of a process that is running. */
bool instance_attach(const struct instance *instance, pid_t process_id, struct spur_error *error);
void instance_halt(const struct instance *instance);

/* A file of the instance, or with NULL of tracefs itself. Free the text. They fail with errno. */
int instance_open_file(const struct instance *instance, const char *name, int flags);
char *instance_read(const struct instance *instance, const char *format, ...) PRINTF_LIKE(2, 3);
bool instance_write(const struct instance *instance, const char *text, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Cuts the next line off a text, in place. NULL after the last. */
static inline char *take_line(char **rest)
{
    return *rest && **rest ? strsep(rest, "\n") : NULL;
}

static inline bool has_line(const char *text, const char *line)
{
    size_t size = strlen(line);
    for (const char *at = text; (at = strstr(at, line)); at++)
        if ((at == text || at[-1] == '\n') && at[size] == '\n')
            return true;
    return false;
}

/* Every other file of the instance must be closed by now. */
bool instance_close(struct instance *instance, struct spur_error *error);

#endif
