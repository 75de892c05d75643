/* A reader's options, as a query. */
#include "api/reader.h"

_Static_assert((int)SPUR_MOST_KEYS == (int)MOST_KEYS, "a pair has room for all its keys");

static const char *keep(struct spur_reader *reader, const char *text)
{
    return arena_string(&reader->arena, text, strlen(text));
}

static bool take_time(const char *text, const char *member, struct time_spec *spec,
                      struct spur_error *error)
{
    return !text || time_spec_parse(text, spec) ||
           fail(error, SPUR_EUSAGE, "%s: \"%s\" is no time; " TIME_SPEC_FORMS, member, text);
}

static bool take_pair(struct spur_reader *reader, const struct spur_pair *pair,
                      struct spur_error *error)
{
    struct query *query = &reader->query;
    if (!pair->begin || !pair->end)
        return fail(error, SPUR_EUSAGE, "pairs: each needs a begin and an end");
    const char *begin = keep(reader, pair->begin), *end = keep(reader, pair->end);
    if (!begin || !end)
        return fail_memory(error);
    if (!query_add_pair(query, begin, end, error))
        return false;
    query_latest_pair(query)->fans_out = pair->fan_out != 0;
    for (size_t i = 0; i < MOST_KEYS; i++)
        if ((pair->keys[i] && !query_add_key(query, SIDE_BEGIN, pair->keys[i], "keys", error)) ||
            (pair->end_keys[i] &&
             !query_add_key(query, SIDE_END, pair->end_keys[i], "end_keys", error)))
            return false;
    return true;
}

bool reader_fill_query(struct spur_reader *reader, struct spur_error *error)
{
    const struct spur_reader_options *options = &reader->options;
    struct query *query = &reader->query;
    if (options->flags >= 2 * SPUR_READER_NO_CACHE)
        return fail(error, SPUR_EUNSUPPORTED, "a flag of the reader is newer than this library");
    if ((options->name_count && !options->names) || (options->pair_count && !options->pairs))
        return fail(error, SPUR_EUSAGE, "names and pairs must have as many items as their counts");
    if (options->shard_index >= MAX(options->shard_count, 1u))
        return fail(error, SPUR_EUSAGE, "a shard's index must be below the count of shards");
    query->shard = (struct shard){options->shard_index, options->shard_count};
    query->has_limit = (query->limit = options->limit);
    query->is_strict = options->flags & SPUR_READER_STRICT;
    query->in_utc = options->flags & SPUR_READER_UTC;
    query->intersects = options->flags & SPUR_READER_INTERSECTION;
    if ((query->has_own_rules = options->rules) &&
        !rules_add_text(&query->rules, options->rules, "rules", NULL, error))
        return false;
    query->folds = query->span_rules.keeps_own = options->flags & SPUR_READER_SPANS;
    query->span_rules.tells_threads = options->flags & SPUR_READER_THREADS;
    if (!take_time(options->begin, "begin", &query->begin, error) ||
        !take_time(options->end, "end", &query->end, error) ||
        (options->where && !(query->where = query_parse(query, options->where, "where", error))))
        return false;
    for (size_t i = 0; i < options->name_count; i++) {
        const char *name = keep(reader, options->names[i]);
        if (!name || !VECTOR_PUSH(&query->patterns, name))
            return fail_memory(error);
    }
    for (size_t i = 0; i < options->pair_count; i++)
        if (!take_pair(reader, &options->pairs[i], error))
            return false;
    return query_settle(query, error);
}
