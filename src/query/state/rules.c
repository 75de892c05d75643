/* Where rules come from. */
#include "query/state/rules.h"

#include "base/encoding.h"
#include "base/file.h"
#include "model/limits.h"
#include "model/name_pattern.h"

bool rules_add_file(struct state_rules *rules, const char *path, struct spur_error *error)
{
    struct buffer raw = {0}, text = {0};
    bool added = file_load(path, LIMIT_RULE_FILE_BYTES, &raw, error) &&
                 text_decode(path, raw.data, raw.size, &text, error);
    buffer_append(&text, "", 1);
    added = added && (!text.failed || fail_memory(error)) &&
            ((strlen(text.data) + 1 == text.size && utf8_is_valid(text.data, text.size)) ||
             fail(error, SPUR_EINVALID,
                  "%s: this is not text in UTF-8 or UTF-16; save the rules as UTF-8", path)) &&
            rules_add_text(rules, text.data, path, NULL, error);
    buffer_free(&raw);
    buffer_free(&text);
    return added;
}

const char *rules_glob_of(struct state_rules *rules, const char *name)
{
    char *glob = arena_take(&rules->arena, 2 * strlen(name) + 1), *out = glob;
    for (; glob && (*out = *name); name++, out++)
        if (strchr("*?[\\", *name)) {
            *out++ = '\\';
            *out = *name;
        }
    return glob;
}

static bool has_rule(const struct state_rules *rules, size_t count, const struct state_rule *rule)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(rules->list.items[i].events, rule->events) == 0 &&
            strcmp(rules->list.items[i].text, rule->text) == 0)
            return true;
    return false;
}

bool rules_add_new(struct state_rules *rules, const char *text, const char *place,
                   const char *events, struct spur_error *error)
{
    size_t before = rules->list.count, kept = before, expressions = rules->expressions.count;
    bool added = rules_add_text(rules, text, place, events, error);
    for (size_t i = before; i < rules->list.count; i++)
        if (!has_rule(rules, before, &rules->list.items[i]))
            rules->list.items[kept++] = rules->list.items[i];
    rules->list.count = kept;
    while (kept == before && rules->expressions.count > expressions)
        expression_free(rules->expressions.items[--rules->expressions.count]);
    return added;
}

bool rules_add_declared(struct state_rules *rules, const struct trace *trace,
                        struct notices *notices)
{
    for (size_t i = 0; i < trace->class_count; i++) {
        const struct event_class *class = trace->classes[i];
        if (!class->annotations.state_rules || !class->name)
            continue;
        struct spur_error error;
        const char *place =
            arena_printf(&rules->arena, "%s: the rules of %s", trace->path, class->name);
        const char *events = rules_glob_of(rules, class->name);
        if (!place || !events)
            return false;
        /* Each stream class, and each process, declares the event again. */
        if (!rules_add_new(rules, class->annotations.state_rules, place, events, &error))
            notices_add_error(notices, &error);
    }
    return true;
}

bool rule_is_for(const struct state_rule *rule, const struct event_class *class)
{
    return name_matches(rule->events, class->name);
}

void rules_put(const struct state_rules *rules, struct buffer *out)
{
    for (size_t i = 0; i < rules->list.count; i++)
        buffer_printf(out, "%s => %s\n", rules->list.items[i].events, rules->list.items[i].text);
    buffer_puts(out, rules->uses_scheduler ? "use scheduler\n" : "");
}

void rules_free(struct state_rules *rules)
{
    for (size_t i = 0; i < rules->expressions.count; i++)
        expression_free(rules->expressions.items[i]);
    VECTOR_FREE(&rules->expressions);
    VECTOR_FREE(&rules->list);
    arena_free(&rules->arena);
}
