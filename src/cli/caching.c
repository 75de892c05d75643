#include "cli/caching.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/directory.h"
#include "cli/arrivals.h"

static void put_optional(struct buffer *out, const char *text)
{
    buffer_printf(out, "%zu:%s", text ? strlen(text) : 0, text ? text : "");
}

/* The same text is another time in another zone. */
static void put_times(struct buffer *out, struct expression *const *expressions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < expressions[i]->times.count; j++)
            buffer_printf(out, "%" PRId64 "\n",
                          expressions[i]->times.items[j].node->constant.as.i64);
}

static void describe_question(const struct reading *reading, struct buffer *out)
{
    const struct span_rules *spans = &reading->query.span_rules;

    buffer_printf(out, "%d %d %" PRIu64 " %" PRIu32 "/%" PRIu32 " %zu\n", reading->query.intersects,
                  reading->query.folds, reading->selection.limit, reading->query.shard.index,
                  reading->query.shard.count, reading->query.patterns.count);
    buffer_printf(out, "%d %d %d\n", reading->query.is_strict, reading->fixes_clocks,
                  reading->keeps_damaged);
    for (size_t i = 0; i < reading->query.patterns.count; i++)
        put_optional(out, reading->query.patterns.items[i]);
    const char *texts[] = {reading->query.where ? reading->query.where->text : NULL,
                           reading->format ? reading->format->name : NULL, reading->metadata_path};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        put_optional(out, texts[i]);
    buffer_printf(out, "%d %zu\n", spans->keeps_own, spans->pair_count);
    for (const struct pair_rule *rule = spans->pairs; rule < spans->pairs + spans->pair_count;
         rule++) {
        buffer_printf(out, "%d %zu\n", rule->fans_out, rule->key_count);
        for (enum side side = SIDE_BEGIN; side <= SIDE_END; side++) {
            put_optional(out, rule->names[side]);
            for (size_t i = 0; i < rule->key_count; i++)
                put_optional(out, rule->keys[side][i]->text);
        }
    }
    for (size_t i = 0; i < reading->paths.count; i++) {
        put_optional(out, reading->paths.items[i]);
        buffer_printf(out, " %" PRId64 "\n", reading->request.shifts_ns[i]);
    }
}

/* A file that is named can stand for the CTF trace around it, or need the metadata beside it. */
void caching_locate(struct reading *reading, struct buffer *question, struct cache_entry *cache)
{
    const struct state_rules *rules = &reading->query.rules;
    struct directory paths = {0};
    bool listed = !reading->metadata_path || VECTOR_PUSH(&paths, reading->metadata_path);
    for (size_t i = 0; i < reading->paths.count && listed; i++) {
        const char *path = reading->paths.items[i],
                   *parent = path_parent(&reading->inputs.arena, path);
        const char *metadata =
            parent ? path_join(&reading->inputs.arena, parent, "metadata") : NULL;
        listed = metadata && VECTOR_PUSH(&paths, access(metadata, F_OK) == 0 ? parent : path);
    }
    rules_put(rules, question);
    describe_question(reading, question);
    put_times(question, rules->expressions.items, rules->expressions.count);
    put_times(question, reading->query.expressions.items, reading->query.expressions.count);
    if (listed && !reading->key_path && !arrivals_are_used())
        cache_locate(cache, question, paths.items, paths.count);
    VECTOR_FREE(&paths);
}
