/* The small C-like language of --where, --by, --of and --key. docs/expressions.md describes it. */
#ifndef SPUR_QUERY_EXPRESSION_EXPRESSION_H
#define SPUR_QUERY_EXPRESSION_EXPRESSION_H

#include <stdatomic.h>

#include "model/place.h"
#include "model/source.h"
#include "tracer/core/filter.h"

/* What an event has besides fields. The first five need no "event." before them. */
enum own_value {
    OWN_NAME,
    OWN_TIME,
    OWN_DURATION,
    OWN_LEVEL,
    OWN_STREAM,
    OWN_TRACE,
    OWN_PROCESS,
    OWN_THREAD,
    OWN_CPU,
    OWN_MESSAGE,
    OWN_PHASE,
    OWN_COUNT,
    BARE_OWN_COUNT = OWN_TRACE,
};

extern const char *const own_value_names[OWN_COUNT];

struct path_step {
    const char *name; /* NULL for an index */
    uint32_t index;
};

/* A use of a value of the event. */
struct reference {
    unsigned scopes; /* IN_PAYLOAD and IN_CONTEXT; 0 for one of the event's own */
    enum own_value own;
    bool is_bare;
    const struct path_step *steps; /* the first is a name */
    uint32_t step_count;
    atomic_bool was_found; /* in some class */
    struct reference *next;
};

/* Its code is FILTER_CONSTANT, FILTER_LOAD or an operator's. */
struct node {
    enum filter_code code;
    uint32_t stack; /* how many values it needs at once */
    const struct node *left;
    const struct node *right;
    struct filter_value constant;
    struct reference *reference;
};

struct expression {
    struct arena arena;
    const char *text;
    const char *place; /* for messages, such as "--where" */
    const struct node *root;
    struct reference *references;
};

/* Returns NULL with SPUR_EUSAGE and "PLACE: column N: cause" for wrong syntax. */
struct expression *expression_parse(const char *text, const char *place, struct spur_error *error);

/* Accepts NULL. */
void expression_free(struct expression *expression);

bool expression_uses(const struct expression *expression, enum own_value own);

/* Whether its value is a length of time, and so is best shown with a unit. */
bool expression_is_duration(const struct expression *expression);

/*
 * Warns of names that no class has, and of fields that the event's own names hide. Call it once all
 * classes are known, which for a format with no schema is after reading.
 */
void expression_check_names(const struct expression *expression,
                            const struct event_class *const *classes, size_t class_count,
                            struct notices *notices);

#endif
