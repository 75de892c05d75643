/* The rules that turn events into changes of state. docs/state.md describes their language. */
#ifndef SPUR_QUERY_STATE_RULES_H
#define SPUR_QUERY_STATE_RULES_H

#include "query/expression/expression.h"
#include "query/inputs.h"

enum term_kind {
    TERM_ABSENT,
    TERM_NULL,
    TERM_EVENT,   /* an expression: a field, a constant, or anything in parentheses */
    TERM_SECTION, /* a path below the stream's own node; where that has no value, the expression */
    TERM_PATH,
};

struct term {
    enum term_kind kind;
    uint32_t expression; /* its position among the rule's */
    const struct path_segment *path;
};

struct path_segment {
    const char *name; /* empty for a second pair of brackets */
    struct term key;
    const struct path_segment *next;
};

struct state_rule {
    const char *events; /* a glob */
    const char *text;   /* what follows the "=>" */
    struct term target;
    struct term value;
    /* It applies if the first is true; or, if there is a second, equal or unequal to that. */
    struct term condition[2];
    bool wants_unequal;
    bool is_built_in;
    struct expression **expressions;
    uint32_t expression_count;
};

/* A zeroed set is empty and ready. */
struct state_rules {
    VECTOR(struct state_rule) list;
    VECTOR(struct expression *) expressions;
    bool uses_scheduler; /* see scheduler.h */
    struct arena arena;
};

/*
 * Adds the rules of a text, one a line. With `events`, the lines have no "EVENT =>" and are for
 * those. An error names the place, the line and the column.
 */
bool rules_add_text(struct state_rules *rules, const char *text, const char *place,
                    const char *events, struct spur_error *error);

/* The same for given events, but it leaves out the rules that the set has already. */
bool rules_add_new(struct state_rules *rules, const char *text, const char *place,
                   const char *events, struct spur_error *error);

/* A glob for just this name, which lasts as long as the rules. NULL without memory. */
const char *rules_glob_of(struct state_rules *rules, const char *name);

/* The file may be in UTF-8 or UTF-16, with any line ends. */
bool rules_add_file(struct state_rules *rules, const char *path, struct spur_error *error);

/* Those that a trace's metadata declares. One that is wrong becomes a notice. False without memory.
 */
bool rules_add_declared(struct state_rules *rules, const struct trace *trace,
                        struct notices *notices);

/* Those for the inputs' events of threads, interrupts and system calls. */
bool rules_add_built_in(struct state_rules *rules, const struct inputs *inputs,
                        struct spur_error *error);

bool rule_is_for(const struct state_rule *rule, const struct event_class *class);

/* Appends them as a file would have them. */
void rules_put(const struct state_rules *rules, struct buffer *out);

void rules_free(struct state_rules *rules);

#endif
