/* Turning a query into a selection, in the one order that gives the same answer everywhere. */
#include "query/query.h"
#include "query/spans/shared_pairing.h"
#include "query/state/lookups.h"
#include "query/state_dumps.h"
#include "query/tally.h"

/* Times */

/* Finding it may take a look at the events, so it is SPUR_NO_TIME where it is not needed. */
static bool find_start(struct inputs *inputs, bool is_needed, int64_t *start_ns)
{
    *start_ns = SPUR_NO_TIME;
    return !is_needed || inputs_find_start(inputs, start_ns);
}

bool query_resolve_time(const struct query *query, struct inputs *inputs, struct time_spec *spec,
                        int64_t *time_ns)
{
    int64_t start_ns;
    if (!find_start(inputs, time_spec_needs_start(spec), &start_ns))
        return false;
    if (spec->kind)
        *time_ns = time_spec_resolve(spec, start_ns, query->in_utc);
    time_spec_fix(spec, start_ns, *time_ns);
    return true;
}

static bool resolve_expressions(const struct query *query, struct inputs *inputs,
                                struct expression *const *expressions, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int64_t start_ns;
        if (!find_start(inputs, expression_needs_start(expressions[i]), &start_ns))
            return false;
        expression_resolve_times(expressions[i], start_ns, query->in_utc);
    }
    return true;
}

static bool select_times(struct query *query, struct query_run run, struct spur_error *error)
{
    struct inputs *inputs = run.selection->inputs;
    struct time_range *range = &run.selection->range;
    if (!query_resolve_time(query, inputs, &query->begin, &range->begin_ns) ||
        !query_resolve_time(query, inputs, &query->end, &range->end_ns) ||
        !resolve_expressions(query, inputs, query->expressions.items, query->expressions.count))
        return fail_memory(error);
    if (range->begin_ns > range->end_ns)
        return fail(error, SPUR_EUSAGE, "the time range ends before it begins");
    for (size_t i = 0; i < inputs->streams.count && (query->begin.kind || query->end.kind); i++)
        if (!inputs->streams.items[i]->clock)
            notices_warn(run.notices, "%s: left out, since it has no clock to select by",
                         inputs->streams.items[i]->path);
    return !query->intersects || selection_intersect_streams(run.selection, run.notices) ||
           fail_memory(error);
}

/* The state */

static bool has_late_kernel_classes(const struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->traces.count; i++)
        if (inputs->traces.items[i]->classes_to_come && trace_is_of_kernel(inputs->traces.items[i]))
            return true;
    return false;
}

bool query_gather_rules(struct query *query, struct inputs *inputs, struct notices *notices,
                        struct spur_error *error)
{
    struct state_rules *rules = &query->rules;
    if (query->has_gathered_rules)
        return true;
    query->has_gathered_rules = true;
    for (size_t i = 0; i < inputs->traces.count; i++)
        if (!rules_add_declared(rules, inputs->traces.items[i], notices))
            return fail_memory(error);
    /* The built-in rules are made from the classes, and an entry's is wrong without its exit's. */
    if (!query->has_own_rules && has_late_kernel_classes(inputs) && !tally_meet_classes(inputs, 1))
        return fail_memory(error);
    return (query->has_own_rules || rules_add_built_in(rules, inputs, error)) &&
           (resolve_expressions(query, inputs, rules->expressions.items,
                                rules->expressions.count) ||
            fail_memory(error));
}

static bool fill_lookups(struct query *query, struct query_run run, struct spur_error *error)
{
    struct inputs *inputs = run.selection->inputs;
    return !query_looks_up(query) || !inputs->traces.count ||
           (query_gather_rules(query, inputs, run.notices, error) &&
            lookups_fill(query->expressions.items, query->expressions.count, &query->rules,
                         run.selection, run.threads, run.notices, error));
}

/* Spans and threads */

static bool asks_for_threads(const struct query *query, const struct inputs *inputs)
{
    bool has_switches = false, asks = false;
    for (size_t i = 0; i < inputs->traces.count; i++)
        has_switches |= inputs->traces.items[i]->has_switches;
    for (size_t i = 0; i < query->expressions.count; i++)
        asks |= expression_uses(query->expressions.items[i], OWN_THREAD_NAME) ||
                (has_switches && expression_uses(query->expressions.items[i], OWN_THREAD));
    return asks;
}

static bool is_key(const struct span_rules *rules, const struct expression *expression)
{
    for (const struct pair_rule *rule = rules->pairs; rule < rules->pairs + rules->pair_count;
         rule++)
        for (size_t i = 0; i < rule->key_count; i++)
            if (rule->keys[SIDE_BEGIN][i] == expression || rule->keys[SIDE_END][i] == expression)
                return true;
    return false;
}

static bool keep_end_fields(const struct query *query, struct span_rules *rules,
                            struct spur_error *error)
{
    for (size_t i = 0; i < query->expressions.count; i++)
        if (!is_key(rules, query->expressions.items[i]) &&
            !span_rules_serve(rules, query->expressions.items[i]))
            return fail(error, SPUR_EUSAGE,
                        "with spans, the expressions can name at most %d fields", MOST_END_FIELDS);
    return true;
}

bool query_share_pairing(const struct query *query, const struct selection *bounds,
                         struct shared_pairing *shared, struct spur_error *error)
{
    struct span_rules rules = query->span_rules;
    return (state_dumps_read(bounds->inputs, query->symbols, false, 1) || fail_memory(error)) &&
           keep_end_fields(query, &rules, error) &&
           shared_pairing_init(shared, bounds, rules, error);
}

/* It has paired everything and told every thread, of which the selection takes what it needs. */
static bool borrow_folding(const struct query *query, const struct span_rules *rules,
                           struct query_run run, struct spur_error *error)
{
    struct selection *selection = run.selection;
    selection->folding = run.shared->folding;
    selection->keeps_records = rules->pairs_nothing;
    selection->spares_threads = !rules->tells_threads && !run.shared->has_kernel;
    for (size_t i = 0; i < query->expressions.count; i++)
        if (!shared_pairing_check(run.shared, query->expressions.items[i], error))
            return false;
    return true;
}

static bool make_folding(const struct query *query, struct span_rules *rules,
                         struct selection *selection, struct spur_error *error)
{
    return (rules->pairs_nothing || keep_end_fields(query, rules, error)) &&
           ((selection->folding = folding_new_with(selection->inputs, rules, query->span_memory)) ||
            fail_memory(error)) &&
           span_classes_check_keys(&selection->folding->classes, selection->inputs, error);
}

static bool plan_spans(struct query *query, struct query_run run, struct spur_error *error)
{
    struct span_rules rules = query->span_rules;
    query->folds = query_folds(query);
    rules.of_calls = query->folds || query->implied_spans == IMPLIES_CALLS;
    rules.pairs_nothing = !query->folds && !query->implied_spans;
    rules.tells_threads |= asks_for_threads(query, run.selection->inputs);
    /* Heph has a stream for each thread, and no CPUs whose switches could tell them later. */
    rules.tells_threads |= rules.marks_unpaired && query->implied_spans &&
                           inputs_have_scheduler(run.selection->inputs);
    if ((rules.of_calls || query->names_addresses) &&
        !state_dumps_read(run.selection->inputs, query->symbols, query->names_addresses,
                          run.threads))
        return fail_memory(error);
    if (rules.pairs_nothing && !rules.tells_threads)
        return true;
    for (size_t i = 0; i < 2 * rules.pair_count; i++)
        selection_check_pattern(run.selection, rules.pairs[i / 2].names[i % 2], run.notices);
    return run.shared ? borrow_folding(query, &rules, run, error)
                      : make_folding(query, &rules, run.selection, error);
}

static bool pair(struct query_run run, struct spur_error *error)
{
    struct selection *selection = run.selection;
    if (run.shared)
        return shared_pairing_await(run.shared, run.threads, selection->watch, error);
    if (!folding_pair(selection->folding, selection, run.threads, NULL, run.notices, error))
        return false;
    folding_warn_of_doubt(selection->folding, run.notices);
    return true;
}

bool query_select(struct query *query, struct query_run run, enum query_step last,
                  struct spur_error *error)
{
    struct selection *selection = run.selection;
    selection->limit = query->has_limit ? query->limit : NO_LIMIT;
    selection->shard = query->shard;
    selection->stops_at_fault = query->is_strict;
    selection_expect_pass(selection);
    if (!select_times(query, run, error) || !fill_lookups(query, run, error))
        return false;
    if (last == QUERY_BOUNDS)
        return true;
    /* Only who asks for the events folded can expect the names of begins to be gone. */
    for (size_t i = 0; i < query->expressions.count; i++)
        query->expressions.items[i]->takes_begin_names |=
            query->expressions.items[i] == query->where &&
            (!query->folds || last == QUERY_UNPAIRED);
    selection->takes_begin_names = !query_folds(query);
    if (!plan_spans(query, run, error) ||
        (selection->folding && last == QUERY_WHOLE && !pair(run, error)))
        return false;
    for (size_t i = 0; i < query->patterns.count; i++)
        if (!selection_add_names(selection, query->patterns.items[i], run.notices))
            return fail_memory(error);
    return !query->where || selection_set_filter(selection, &query->where) || fail_memory(error);
}

bool query_check_names(const struct query *query, const struct selection *selection,
                       struct notices *notices)
{
    selection_check_late_patterns(selection, notices);
    if (query->folds)
        selection_check_span_patterns(selection, notices);
    for (size_t i = 0; i < query->expressions.count; i++)
        if (!selection_check_expression(selection, query->expressions.items[i], notices))
            return false;
    return true;
}
