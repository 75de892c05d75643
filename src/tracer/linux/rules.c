#include "tracer/linux/rules.h"

#include <errno.h>
#include <string.h>

#include "tracer/core/glob.h"

bool spur_pattern_matches(const char *pattern, size_t pattern_bytes,
                          const struct class_description *class)
{
    const char *suffix = role_is_span(class->role) ? strrchr(class->name, '_') : NULL;
    return glob_matches(pattern, pattern_bytes, class->name, strlen(class->name)) ||
           (suffix && glob_matches(pattern, pattern_bytes, class->name, suffix - class->name));
}

/* The globs have commas between them. */
static bool patterns_match(const char *patterns, const struct class_description *class)
{
    for (size_t size; *patterns; patterns += size + (patterns[size] == ',')) {
        size = glob_find(patterns, strlen(patterns), ',');
        if (spur_pattern_matches(patterns, size, class))
            return true;
    }
    return false;
}

static bool covers_level(const struct rule *rule, uint8_t level)
{
    return rule->enables ? level <= rule->level : level >= rule->level;
}

bool spur_rules_want(const struct rules *rules, const struct class_description *class)
{
    uint32_t count = *(const volatile uint32_t *)&rules->count;
    for (uint32_t i = count < MOST_RULES ? count : MOST_RULES; i--;) {
        const struct rule *rule = &rules->items[i];
        if (covers_level(rule, class->level) &&
            spur_pattern_matches(rule->pattern, strnlen(rule->pattern, RULE_PATTERN_BYTES), class))
            return rule->enables;
    }
    return false;
}

static bool hides(const struct rule *rule, const struct rule *earlier)
{
    bool is_hidden =
        strcmp(rule->pattern, "*") == 0 || strcmp(rule->pattern, earlier->pattern) == 0;
    for (int level = 0; is_hidden && level <= LOWEST_LEVEL; level++)
        is_hidden = covers_level(rule, level) || !covers_level(earlier, level);
    return is_hidden;
}

bool spur_rules_add(struct rules *rules, bool enables, const char *pattern, uint8_t level)
{
    struct rule rule = {.enables = enables, .level = level};
    errno = ENAMETOOLONG;
    if (strlen(pattern) >= sizeof rule.pattern)
        return false;
    memcpy(rule.pattern, pattern, strlen(pattern));
    uint32_t kept = 0;
    for (uint32_t i = 0; i < rules->count; i++)
        if (!hides(&rule, &rules->items[i]))
            rules->items[kept++] = rules->items[i];
    errno = ENOSPC;
    if (kept == MOST_RULES)
        return false;
    rules->items[kept] = rule;
    rules->count = kept + 1;
    return true;
}

uint32_t spur_rules_choose_group(const struct settings *settings,
                                 const struct class_description *class)
{
    for (uint32_t group = 1; group < settings->group_count; group++)
        if (patterns_match(settings->groups[group].patterns, class))
            return group;
    return 0;
}
