/* What a trace says of where it was recorded: the host, the process, the tracer. */
#ifndef SPUR_MODEL_ENVIRONMENT_H
#define SPUR_MODEL_ENVIRONMENT_H

#include <inttypes.h>
#include <string.h>

#include "base/compiler.h"

/* The name of the entry for a process's name, in a trace of many. It takes the process's number. */
#define PROCESS_NAME_ENTRY "procname_%" PRId64

/* Says that a scheduler's switches are to come, in a format that declares no classes. */
#define SWITCHES_ENTRY "spur_has_switches"

/* In a copy of a recording that may lack the switches of other threads, this has its command. */
#define FOLLOWED_ENTRY "spur_followed_pid"

struct environment_entry {
    const char *name;
    const char *text; /* an integer is here too, in decimal */
    bool is_integer;
};

/* In order of declaration. Names are unique. */
struct environment {
    const struct environment_entry *entries;
    size_t count;
};

static inline const struct environment_entry *
environment_find(const struct environment *environment, const char *name)
{
    for (size_t i = 0; i < environment->count; i++)
        if (strcmp(environment->entries[i].name, name) == 0)
            return &environment->entries[i];
    return NULL;
}

/* Returns the entry's text if it is there and of that kind, else NULL. */
static inline const char *environment_text(const struct environment *environment, const char *name,
                                           bool is_integer)
{
    const struct environment_entry *entry = environment_find(environment, name);
    return entry && entry->is_integer == is_integer ? entry->text : NULL;
}

static inline bool environment_has_tracer(const struct environment *environment, const char *name)
{
    const char *tracer = environment_text(environment, "tracer_name", false);
    return tracer && strcmp(tracer, name) == 0;
}

static inline bool environment_is_of_kernel(const struct environment *environment)
{
    const char *domain = environment_text(environment, "domain", false);
    return domain && strcmp(domain, "kernel") == 0;
}

#endif
