/*
 * A question about some inputs: which times, names, spans and values are wanted. Every front end
 * fills one in. It outlasts the inputs, and turns each opening of them into a selection.
 */
#ifndef SPUR_QUERY_QUERY_H
#define SPUR_QUERY_QUERY_H

#include "formats/formats.h"
#include "query/selection.h"
#include "query/spans/roles.h"
#include "query/state/rules.h"
#include "query/time_spec.h"
#include "symbols/modules.h"

/* A zeroed one asks for all events as they are. What it points to must outlast it. */
struct query {
    struct time_spec begin, end;
    bool in_utc; /* for times that name no zone */
    bool intersects;
    VECTOR(const char *) patterns;
    const struct expression *where;
    VECTOR(struct expression *) expressions; /* all that will be asked of the events */
    bool folds;
    enum implied_spans implied_spans;
    struct span_rules span_rules;
    struct pair_rule early_keys; /* those that come before any pair are for all */
    struct state_rules rules;
    bool has_own_rules; /* in place of the built-in ones */
    bool has_gathered_rules;
    struct shard shard;
    bool has_limit;
    uint64_t limit;
    bool is_strict;
    struct symbol_options symbols;
    bool names_addresses;            /* of any event, and not only those of functions */
    struct span_memory *span_memory; /* or NULL; see folding_new_with() */
};

/* Filling it in. What is wrong with it fails with SPUR_EUSAGE, here or when selecting. */

/* The query owns the result, and prepares for what it needs. */
const struct expression *query_parse(struct query *query, const char *text, const char *place,
                                     struct spur_error *error);

bool query_add_pair(struct query *query, const char *begin, const char *end,
                    struct spur_error *error);

/* The one to which a key belongs. */
struct pair_rule *query_latest_pair(struct query *query);

bool query_add_key(struct query *query, enum side side, const char *text, const char *place,
                   struct spur_error *error);

/* It comes after the last of those. */
bool query_settle(struct query *query, struct spur_error *error);

/*
 * Fills in one that asks for the events of `wide` for which `where` holds too. That may be NULL.
 * The times and the limit are left to the selection that `wide` has made. Free it even if this
 * fails.
 */
bool query_narrow(struct query *query, const struct query *wide, const char *where,
                  struct spur_error *error);

/* Whether it asks for spans, or for the state. */
bool query_folds(const struct query *query);
bool query_looks_up(const struct query *query);

/* Whether it may give other events than the inputs have. */
bool query_is_selective(const struct query *query);

/* Whether it reads from some time on, and nothing before that. */
bool query_only_seeks(const struct query *query);

void query_free(struct query *query);

/* Selecting */

/* How far to go. */
enum query_step {
    QUERY_WHOLE,
    QUERY_UNPAIRED, /* all but the first pass, for a caller that makes its own */
    QUERY_BOUNDS,   /* only those of time, number and shard */
};

struct query_run {
    struct selection *selection; /* of all, to begin with. It keeps its windows and its watch */
    unsigned threads;
    struct notices *notices;
    struct shared_pairing *shared; /* or NULL, for a pairing of its own */
};

/* Prepares the pairing that the queries within this one will share. */
bool query_share_pairing(const struct query *query, const struct selection *bounds,
                         struct shared_pairing *shared, struct spur_error *error);

/* Free the selection even if this fails. */
bool query_select(struct query *query, struct query_run run, enum query_step last,
                  struct spur_error *error);

/* Warns of names that nothing has. With no schema, those are known only once events were read. */
bool query_check_names(const struct query *query, const struct selection *selection,
                       struct notices *notices);

/* It leaves *time_ns as it is if no time was given. False without memory. */
bool query_resolve_time(const struct query *query, struct inputs *inputs, struct time_spec *spec,
                        int64_t *time_ns);

/* Adds the inputs' rules of state and the built-in ones, the first time that it is called. */
bool query_gather_rules(struct query *query, struct inputs *inputs, struct notices *notices,
                        struct spur_error *error);

#endif
