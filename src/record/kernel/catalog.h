/* The kernel events that a recording has chosen. Each is a class of the session. */
#ifndef SPUR_RECORD_KERNEL_CATALOG_H
#define SPUR_RECORD_KERNEL_CATALOG_H

#include "record/kernel/condition.h"
#include "record/kernel/instance.h"

struct kernel_event {
    uint32_t class_id;
    uint32_t group;
    struct kernel_condition filter;
    struct kernel_condition trigger;
    struct kernel_format format;
    const char *name;      /* SYSTEM:EVENT */
    const char *directory; /* in the instance */
    bool is_unreadable;
    bool is_for_scheduler; /* and so needed whatever --where says */
    bool is_on;
    bool was_on;
    bool has_kernel_filter;
    bool is_gone;
    struct arena conditions;
};

/* Zeroed but for the first four. */
struct catalog {
    const struct kernel_options *options;
    const struct instance *instance;
    struct recorder *recorder;
    const struct compiler *compiler;

    struct kernel_event **by_number;
    VECTOR(struct kernel_event *) events;
    struct rules rules; /* those of spur enable and spur disable */
    bool *matched;      /* for each pattern */
    bool has_told_of_filter;
    bool has_told_of_array;
    struct arena arena;
};

/* Whether a pattern of --kernel matches an event, given by both its names. */
bool catalog_matches(const char *pattern, const char *kernel_name, const char *trace_name);

/* Turns on the events that are there now. Free it after a failure too. */
bool catalog_begin(struct catalog *catalog, struct spur_error *error);

/* Adds a class to the session. Returns its ID, or NO_CLASS. */
uint32_t catalog_declare(const struct catalog *catalog, const struct class_description *class,
                         struct spur_error *error);

/* The rest tell the recorder of what goes wrong. */

/* Follows modules. Returns true if one has left, for the kernel has then emptied our buffers. */
bool catalog_refresh(struct catalog *catalog);

/* As `steer` in tracer/linux/feeder.h. */
void catalog_steer(struct catalog *catalog, const struct rule *rule);

/* Tells of calls that a probe missed. */
void catalog_review(const struct catalog *catalog);

void catalog_free(struct catalog *catalog);

#endif
