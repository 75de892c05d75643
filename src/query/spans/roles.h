/* Which events begin and end spans. */
#ifndef SPUR_QUERY_SPANS_ROLES_H
#define SPUR_QUERY_SPANS_ROLES_H

#include "model/meaning.h"
#include "query/expression/expression.h"

enum {
    MOST_PAIR_RULES = 16,
    MOST_KEYS = 4,
    MOST_END_FIELDS = 32,
    /* An end and a begin for each rule, and one of the trace's own. */
    MOST_ROLES = 2 * MOST_PAIR_RULES + 1,
};

enum side {
    SIDE_BEGIN,
    SIDE_END,
};

/* One --pair. */
struct pair_rule {
    const char *names[2]; /* globs, by side */
    /* Their values pair the two. With none, they nest within a thread. */
    const struct expression *keys[2][MOST_KEYS];
    size_t key_count;
    bool fans_out; /* a begin serves every later end with its key */
};

/* With none of these set, only the records of spans count: Spur's own, and MODMED's tagged ones. */
struct span_rules {
    bool of_calls; /* also the entries and exits of functions and system calls */
    struct pair_rule pairs[MOST_PAIR_RULES];
    size_t pair_count;
    bool keeps_own;     /* beside the pairs, which otherwise are the only spans */
    bool pairs_nothing; /* only threads are wanted */
    bool tells_threads; /* each event gets its thread and that one's name */
    /* A record that is not folded says why, and a switch how long it held. Where an input has
     * events of a kernel, this also tells threads. */
    bool tells_fates;
    bool tells_schedule; /* a pass may have one */
    bool marks_unpaired; /* for an output, whose reader must not pair those records either */
    /* What a span keeps of its end. Those that are only in the payload come from bare names. */
    struct end_field {
        const char *name;
        unsigned scopes;
    } end_fields[MOST_END_FIELDS];
    size_t end_field_count;
};

static inline bool rules_keep_own(const struct span_rules *rules)
{
    return !rules->pairs_nothing && (!rules->pair_count || rules->keeps_own);
}

/* Adds what an expression may want of spans' ends. False if that is too much. */
bool span_rules_serve(struct span_rules *rules, const struct expression *expression);

/* Adds a field of the payload of ends. Returns it, or NULL if there are too many. */
struct end_field *span_rules_keep(struct span_rules *rules, const char *name);

/* Spans of one family never end those of another. */
enum span_family {
    FAMILY_NAMED,
    FAMILY_IDENTIFIED, /* the tracer has given both records one number */
    FAMILY_TAGGED,
    FAMILY_FUNCTION,
    FAMILY_SYSTEM_CALL,
    FAMILY_PAIR,
    FAMILY_KEYED,
    FAMILY_DOUBTFUL, /* an earlier conversion has found so */
};

/* Whether a role's number is part of its match. Otherwise it completes the span's name. */
static inline bool family_matches_number(enum span_family family)
{
    return family == FAMILY_IDENTIFIED || family == FAMILY_DOUBTFUL;
}

struct span_role {
    enum side side;
    enum span_family family;
    size_t rule;         /* of the two families of --pair */
    const char *name;    /* of the span; NULL for an end that does not say */
    struct place number; /* a function's address, a call's number, the span's own, or its doubt */
};

/*
 * Fills in a class's roles, ends first, and returns their number, or -1 without memory. Names live
 * in the arena or the class.
 */
int span_roles_find(const struct span_rules *rules, const struct event_class *class,
                    const struct meaning *meaning, struct arena *arena,
                    struct span_role roles[MOST_ROLES]);

#endif
