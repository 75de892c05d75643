/* Which events a session wants, by name and level, and in which group. */
#ifndef SPUR_TRACER_LINUX_RULES_H
#define SPUR_TRACER_LINUX_RULES_H

#include "tracer/linux/settings.h"

enum {
    MOST_RULES = 128,
    RULE_PATTERN_BYTES = 126,
};

/* One that enables covers its level and those more severe; one that disables, those less severe. */
struct rule {
    uint8_t enables;
    uint8_t level;
    char pattern[RULE_PATTERN_BYTES];
};

/* The last rule that covers an event decides. With none, the event is off. */
struct rules {
    uint32_t count;
    struct rule items[MOST_RULES];
};

/* Both events of a span also go by the span's own name. */
bool spur_pattern_matches(const char *pattern, size_t pattern_bytes,
                          const struct class_description *class);

bool spur_rules_want(const struct rules *rules, const struct class_description *class);

/* Drops the rules that the new one hides. Fails with ENAMETOOLONG or ENOSPC. */
bool spur_rules_add(struct rules *rules, bool enables, const char *pattern, uint8_t level);

uint32_t spur_rules_choose_group(const struct settings *settings,
                                 const struct class_description *class);

#endif
