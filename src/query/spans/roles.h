/* Which events begin and end spans. */
#ifndef SPUR_QUERY_SPANS_ROLES_H
#define SPUR_QUERY_SPANS_ROLES_H

#include "query/expression/expression.h"

/* With none of these set, only the records of spans count: Spur's own, and MODMED's tagged ones. */
struct span_rules {
    bool of_calls;     /* also the entries and exits of functions and system calls */
    const char *begin; /* globs: these two events, and no others */
    const char *end;
    const struct expression *key; /* pairs those two; without it, they nest within a thread */
};

/* Spans of one family never end those of another. */
enum span_family {
    FAMILY_RECORD,
    FAMILY_TAGGED,
    FAMILY_FUNCTION,
    FAMILY_SYSTEM_CALL,
    FAMILY_PAIR,
};

struct span_role {
    bool begins;
    bool ends; /* an event can do both: it ends one span and begins the next */
    enum span_family family;
    const char *name;    /* of the span; NULL for an end that does not say */
    struct place number; /* that completes the name: a function's address, or a call's number */
    /* Of a switch between threads, which neither begins nor ends: the one that runs next. */
    struct place next_thread;
};

/* The name lives in the arena or the class. False without memory. */
bool span_role_find(const struct span_rules *rules, const struct event_class *class,
                    struct arena *arena, struct span_role *role);

#endif
