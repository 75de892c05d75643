/*
 * What each class of events has to do with spans and threads, worked out once, and the names of
 * spans. Any thread may use all of this.
 */
#ifndef SPUR_QUERY_SPANS_SPAN_CLASSES_H
#define SPUR_QUERY_SPANS_SPAN_CLASSES_H

#include "model/tracks.h"
#include "query/expression/probe.h"
#include "query/inputs.h"
#include "query/spans/roles.h"
#include "symbols/modules.h"

/* An end belongs to a begin with the same match. From its highest bit: family, name and number. */
enum {
    MATCH_FAMILY_SHIFT = 60,
    MATCH_NAME_SHIFT = 32,
    SPAN_NAME_BITS = 24,
    NO_SPAN_NAME = 0,
};

static inline enum span_family match_family(uint64_t match)
{
    return (enum span_family)(match >> MATCH_FAMILY_SHIFT);
}

struct class_role {
    struct span_role role;
    uint64_t match; /* but for what the role's number adds */
    uint32_t name;
    bool is_numbered;                 /* its number completes its name */
    const struct event_class *folded; /* of a begin that is not numbered */
    const struct place *end_places;   /* of an end that has some of the rules' end_fields */
};

struct span_class {
    const struct event_class *decoder; /* of all these places; NULL if the class has no part */
    struct owner_places owner;
    struct meaning meaning; /* it means nothing unless that bears on the threads that are wanted */
    struct place duration;  /* of a span that is one event */
    bool is_inferred;       /* only its CPU's switches tell its thread */
    bool has_own_entry;     /* in the span index, before those of its roles */
    const struct event_class *annotated; /* for an event that is not folded, or NULL */
    const struct event_class *unpaired;  /* in place of that for its roles, with marks_unpaired */
    size_t role_count;
    struct class_role roles[];
};

/* Static functions of several files may share a name. The list is sorted. */
struct span_source {
    const char *text; /* FILE:LINE */
    struct span_source *next;
};

/* What outlasts the inputs. A zeroed one is empty and ready. */
struct span_names {
    struct table by_text;
    VECTOR(const char *) texts; /* by number, less 1 */
    struct table sources;       /* by number */
    struct table system_calls;  /* a set of numbers */
};

struct span_classes {
    struct span_rules rules;
    struct span_names *names;
    struct class_cache cache;
    /* These are under the cache's mutex, as the names are. */
    struct table numbered; /* by class and number */
    struct table end_types;
    uint32_t own_count; /* of the inputs' classes, before which none is derived */
    uint32_t next_index;
    uint32_t index_end;
    bool has_formless_ends;
    bool has_loose_keys; /* in all inputs, since any may pair with one of MODMED */
    bool infers_threads; /* of some events, from the switches */
    struct probe keys[MOST_PAIR_RULES][2];
};

/*
 * Adds to the inputs' class_index_count, so it comes before all that is sized by that. What the
 * rules point to must outlast it. False without memory; free it all the same.
 */
bool span_classes_init(struct span_classes *classes, struct inputs *inputs,
                       const struct span_rules *rules, struct span_names *names);
void span_classes_free(struct span_classes *classes);
void span_names_free(struct span_names *names);

/* Whether some event of the inputs may have a role, or may bear on the threads that are wanted. */
bool span_classes_need_pass(struct span_classes *classes, const struct inputs *inputs);

/* Fails with SPUR_EUSAGE for a key that cannot pair anything. */
bool span_classes_check_keys(struct span_classes *classes, const struct inputs *inputs,
                             struct spur_error *error);

/* What is compiled for a class that only one event has goes into own_arena. NULL without memory. */
static ALWAYS_INLINE const struct span_class *span_class_of(struct span_classes *classes,
                                                            const struct event_class *class,
                                                            struct arena *own_arena)
{
    return class_cache_get(&classes->cache, class, own_arena);
}

struct numbered_span {
    uint32_t name;
    const struct event_class *folded; /* of a begin */
    bool is_kept;                     /* else it lives in own_arena */
};

/* A function's address gives way to a number that is the same in every process. */
static inline uint64_t class_role_number(const struct span_class *class,
                                         const struct class_role *role, const struct event *event,
                                         const struct spur_value *frame)
{
    uint64_t number = (uint64_t)number_told(role->role.number, event->packet, frame);
    struct module_map *modules = event->class->trace->modules;
    return modules && role->role.family == FAMILY_FUNCTION
               ? module_map_number(
                     modules,
                     (struct process_address){
                         number_told(class->owner.parts[OWNER_PROCESS], event->packet, frame),
                         event->time_ns, number})
               : number;
}

/* For a role that is numbered. NULL without memory. */
const struct numbered_span *span_classes_number(struct span_classes *classes,
                                                const struct event_class *class,
                                                const struct class_role *role, uint64_t number,
                                                struct arena *own_arena);

/* These take the mutex. The first gives NO_SPAN_NAME without memory, and sources may be NULL. */
uint32_t span_classes_name(struct span_classes *classes, const char *text);
const char *span_classes_text(struct span_classes *classes, uint32_t name);
const struct span_source *span_classes_sources(struct span_classes *classes, uint32_t name);
bool span_classes_is_system_call(struct span_classes *classes, uint32_t name);

#endif
