/* Compiles an expression for the events of one class. */
#ifndef SPUR_QUERY_EXPRESSION_BIND_H
#define SPUR_QUERY_EXPRESSION_BIND_H

#include "query/expression/expression.h"

enum load_kind {
    LOAD_VALUE, /* at the place, then along the steps */
    LOAD_TIME,
    LOAD_STREAM,
    LOAD_STATE, /* the loads of its keys follow it, so that their places are decoded */
};

/* What a FILTER_LOAD asks its host for. */
struct load {
    enum load_kind kind;
    uint32_t step_count;
    const struct path_step
        *steps; /* a structure's member has a name only where its type is not known */
    struct place place;
    const struct lookup *lookup;
    const struct binding *keys;
    bool is_loose;     /* see class_is_loose_at() */
    bool wants_number; /* for arithmetic, of what may be a wide integer or MODMED's text */
};

/*
 * All that the class settles is worked out, labels included. So a program whose only operation is a
 * constant needs no look at the events.
 */
struct binding {
    const struct filter_op *ops;
    uint32_t op_count; /* with the FILTER_END */
    const char *pool;
    size_t pool_size;
    const struct load *loads;
    uint32_t load_count;
};

/* The binding lives in the arena, and points into the expression. False without memory. */
bool expression_bind(const struct expression *expression, const struct event_class *class,
                     struct arena *arena, struct binding *binding);

static inline bool binding_is_constant(const struct binding *binding)
{
    return binding->op_count == 2 && binding->ops->code == FILTER_CONSTANT;
}

/*
 * Follows a reference to a field as far as the class's types tell, and returns how many steps led
 * somewhere: all of them if events may have the value. `type` is the last that was reached, or NULL
 * where only the value can tell. `resolved` has room for the reference's steps, or is NULL.
 */
uint32_t reference_follow(const struct reference *reference, const struct event_class *class,
                          struct load *load, struct path_step *resolved,
                          const struct spur_type **type);

#endif
