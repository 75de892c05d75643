/* Filling in a query. */
#include "query/query.h"

const struct expression *query_parse(struct query *query, const char *text, const char *place,
                                     struct spur_error *error)
{
    struct expression *expression = expression_parse(text, place, error);
    if (!expression || VECTOR_PUSH(&query->expressions, expression))
        return expression;
    expression_free(expression);
    (void)fail_memory(error);
    return NULL;
}

bool query_add_pair(struct query *query, const char *begin, const char *end,
                    struct spur_error *error)
{
    struct span_rules *rules = &query->span_rules;
    if (rules->pair_count == MOST_PAIR_RULES)
        return fail(error, SPUR_EUSAGE, "--pair can be given at most %d times", MOST_PAIR_RULES);
    rules->pairs[rules->pair_count++] = (struct pair_rule){.names = {begin, end}};
    return query->folds = true;
}

struct pair_rule *query_latest_pair(struct query *query)
{
    struct span_rules *rules = &query->span_rules;
    return rules->pair_count ? &rules->pairs[rules->pair_count - 1] : &query->early_keys;
}

static size_t count_keys(const struct pair_rule *rule, enum side side)
{
    size_t count = 0;
    while (count < MOST_KEYS && rule->keys[side][count])
        count++;
    return count;
}

bool query_add_key(struct query *query, enum side side, const char *text, const char *place,
                   struct spur_error *error)
{
    struct pair_rule *rule = query_latest_pair(query);
    size_t count = count_keys(rule, side);
    if (count == MOST_KEYS)
        return fail(error, SPUR_EUSAGE, "a --pair can have at most %d keys", MOST_KEYS);
    const struct expression *key = rule->keys[side][count] = query_parse(query, text, place, error);
    return key && (!expression_needs_spans(key) ||
                   fail(error, SPUR_EUSAGE,
                        "%s is needed before a span's end is known, so it cannot use duration or "
                        "event.end; --end-key gives the end's value",
                        place));
}

static bool settle_pair(struct pair_rule *rule, const struct pair_rule *early,
                        struct spur_error *error)
{
    for (enum side side = SIDE_BEGIN; side <= SIDE_END; side++)
        if (!rule->keys[side][0])
            memcpy(rule->keys[side], early->keys[side], sizeof rule->keys[side]);
    rule->fans_out |= early->fans_out;
    rule->key_count = count_keys(rule, SIDE_BEGIN);
    if (!rule->keys[SIDE_END][0])
        memcpy(rule->keys[SIDE_END], rule->keys[SIDE_BEGIN], sizeof rule->keys[SIDE_END]);
    if (count_keys(rule, SIDE_END) != rule->key_count)
        return fail(error, SPUR_EUSAGE, "--pair %s,%s needs one --key for each --end-key",
                    rule->names[SIDE_BEGIN], rule->names[SIDE_END]);
    return !rule->fans_out || rule->key_count ||
           fail(error, SPUR_EUSAGE, "--fan-out needs a --key for --pair %s,%s",
                rule->names[SIDE_BEGIN], rule->names[SIDE_END]);
}

bool query_settle(struct query *query, struct spur_error *error)
{
    struct span_rules *rules = &query->span_rules;
    const struct pair_rule *early = &query->early_keys;
    const char *lone = early->keys[SIDE_BEGIN][0] ? "key"
                       : early->keys[SIDE_END][0] ? "end-key"
                       : early->fans_out          ? "fan-out"
                                                  : NULL;
    if (lone && !rules->pair_count)
        return fail(error, SPUR_EUSAGE, "--%s goes with --pair BEGIN,END", lone);
    for (size_t i = 0; i < rules->pair_count; i++)
        if (!settle_pair(&rules->pairs[i], early, error))
            return false;
    return true;
}

bool query_narrow(struct query *query, const struct query *wide, const char *where,
                  struct spur_error *error)
{
    *query = (struct query){.in_utc = wide->in_utc,
                            .folds = wide->folds,
                            .span_rules = wide->span_rules,
                            .shard = wide->shard,
                            .symbols = wide->symbols};
    for (size_t i = 0; i < wide->patterns.count; i++)
        if (!VECTOR_PUSH(&query->patterns, wide->patterns.items[i]))
            return fail_memory(error);
    const char *text = where ? where : wide->where ? wide->where->text : NULL;
    /* The new one is parsed alone first, so that an error has its column. */
    if (text && !(query->where = query_parse(query, text, "filter", error)))
        return false;
    if (!where || !wide->where)
        return true;
    struct expression *alone = query->expressions.items[0];
    const char *both = arena_printf(&alone->arena, "(%s) && (%s)", wide->where->text, where);
    return both ? (query->where = query_parse(query, both, "filter", error)) != NULL
                : fail_memory(error);
}

bool query_folds(const struct query *query)
{
    bool folds = query->folds;
    for (size_t i = 0; i < query->expressions.count; i++)
        folds |= expression_needs_spans(query->expressions.items[i]);
    return folds;
}

bool query_looks_up(const struct query *query)
{
    for (size_t i = 0; i < query->expressions.count; i++)
        if (query->expressions.items[i]->lookups)
            return true;
    return false;
}

bool query_is_selective(const struct query *query)
{
    return query->begin.kind || query->end.kind || query->intersects || query->patterns.count ||
           query->has_limit || query->where || query->folds || query->shard.count;
}

bool query_only_seeks(const struct query *query)
{
    return query->begin.kind && !query_folds(query) && !query->implied_spans &&
           !query_looks_up(query) && !query->shard.count;
}

void query_free(struct query *query)
{
    VECTOR_FREE(&query->patterns);
    rules_free(&query->rules);
    for (size_t i = 0; i < query->expressions.count; i++)
        expression_free(query->expressions.items[i]);
    VECTOR_FREE(&query->expressions);
}
