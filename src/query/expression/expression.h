/* The small C-like language of --where, --by, --of and --key. docs/expressions.md describes it. */
#ifndef SPUR_QUERY_EXPRESSION_EXPRESSION_H
#define SPUR_QUERY_EXPRESSION_EXPRESSION_H

#include <stdatomic.h>

#include "model/place.h"
#include "model/source.h"
#include "query/state/history.h"
#include "query/time_spec.h"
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
    OWN_THREAD_NAME,
    OWN_COUNT,
    BARE_OWN_COUNT = OWN_TRACE,
};

extern const char *const own_value_names[OWN_COUNT];
extern const char *const level_words[SYSLOG_DEBUG + 1];

struct path_step {
    const char *name; /* NULL for an index */
    uint32_t index;
};

/* A use of a value of the event. */
struct reference {
    unsigned scopes; /* IN_PAYLOAD, IN_CONTEXT and IN_END; 0 for one of the event's own */
    enum own_value own;
    bool is_bare;
    const struct path_step *steps; /* the first is a name */
    uint32_t step_count;
    atomic_bool was_found; /* in some class */
    struct reference *next;
    struct lookup *lookup; /* or NULL; then `own` is OWN_COUNT, and it is in no list */
};

struct lookup_step {
    const char *name; /* with the slash before it; empty for a second key */
    size_t name_size;
    const struct node *key; /* or NULL */
    const struct lookup_step *next;
};

/* A state(PATH). */
struct lookup {
    const char *text;
    const struct lookup_step *steps;
    uint32_t key_count;
    struct history history; /* see state/lookups.h */
    struct lookup *next;
};

/* Its code is FILTER_CONSTANT, FILTER_LOAD or an operator's. */
struct node {
    enum filter_code code;
    uint32_t stack; /* how many values it needs at once */
    struct node *left;
    struct node *right;
    struct filter_value constant;
    struct reference *reference;
    const char *source; /* its part of the expression's text */
    uint32_t source_bytes;
};

/* A text that stands beside `time`, and whose node is a number instead. */
struct time_constant {
    struct time_spec spec;
    struct node *node;
};

struct expression {
    struct arena arena;
    const char *text;
    const char *place; /* for messages, such as "--where" */
    const struct node *root;
    struct reference *references;
    struct lookup *lookups;
    VECTOR(struct time_constant) times;
    bool takes_begin_names; /* a span also answers to the name of its begin */
};

/* Returns NULL with SPUR_EUSAGE and "PLACE: column N: cause" for wrong syntax. */
struct expression *expression_parse(const char *text, const char *place, struct spur_error *error);

/* Accepts NULL. */
void expression_free(struct expression *expression);

bool expression_uses(const struct expression *expression, enum own_value own);

/* Whether it has an "event.end.NAME". */
bool expression_uses_end(const struct expression *expression);

/* Whether it can be known only once spans are paired. */
static inline bool expression_needs_spans(const struct expression *expression)
{
    return expression_uses(expression, OWN_DURATION) || expression_uses_end(expression);
}

/* The event's own value that a node loads, else OWN_COUNT. */
static inline enum own_value node_own_value(const struct node *node)
{
    return node->code == FILTER_LOAD && !node->reference->scopes ? node->reference->own : OWN_COUNT;
}

/* Whether it sets the event's name against a text, with ==, != or ~. */
bool node_tests_name(const struct node *node);

/* Whether the text of such a test stands for that name. */
bool node_test_takes(const struct node *test, const char *name);

/* Whether its value is a length of time, and so is best shown with a unit. */
bool expression_is_duration(const struct expression *expression);

/* Whether it can only be true or false. */
bool expression_is_truth(const struct expression *expression);

/* Whether it has a time that counts from the trace's start, such as "+1s" or "12:00". */
bool expression_needs_start(const struct expression *expression);

/* Gives its times their values, as time_spec_resolve() does. It comes before binding. */
void expression_resolve_times(struct expression *expression, int64_t start_ns, bool in_utc);

#endif
