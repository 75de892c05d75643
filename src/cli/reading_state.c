/* The state's part in any reading command: its rules, and what expressions look up in it. */
#include "cli/reading.h"
#include "query/state/lookups.h"

bool reading_gather_rules(struct reading *reading, struct spur_error *error)
{
    struct state_rules *rules = &reading->rules;
    if (reading->has_gathered_rules)
        return true;
    reading->has_gathered_rules = true;
    for (size_t i = 0; i < reading->inputs.traces.count; i++)
        if (!rules_add_declared(rules, reading->inputs.traces.items[i], &reading->notices))
            return fail_memory(error);
    reporter_drain(&reading->reporter, &reading->notices);
    return (reading->has_own_rules || rules_add_built_in(rules, &reading->inputs, error)) &&
           (reading_resolve_expressions(reading, rules->expressions.items,
                                        rules->expressions.count) ||
            fail_memory(error));
}

bool reading_looks_up(const struct reading *reading)
{
    for (size_t i = 0; i < reading->expressions.count; i++)
        if (reading->expressions.items[i]->lookups)
            return true;
    return false;
}

bool reading_fill_lookups(struct reading *reading, struct spur_error *error)
{
    return !reading_looks_up(reading) || !reading->inputs.traces.count ||
           (reading_gather_rules(reading, error) &&
            lookups_fill(reading->expressions.items, reading->expressions.count, &reading->rules,
                         &reading->selection, reading->request.threads, &reading->notices, error));
}
