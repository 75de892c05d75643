/* Makes the built-in rules from what the inputs' events mean. */
#include "model/meaning.h"
#include "model/name_pattern.h"
#include "query/state/rules.h"

/*
 * In a rule, "$" and a letter stand for the field of a part, and "$w" for the thread that made the
 * event. A class that lacks one of them does without the rule.
 */
static const char part_letters[MEANING_PARTS] = {
    [PART_THREAD] = 't', [PART_THREAD_NAME] = 'n', [PART_PROCESS] = 'p',
    [PART_NUMBER] = '#', [PART_OTHER_NAME] = 'm',  [PART_OTHER_THREAD] = 'o'};

static const struct {
    enum meaning_kind kind;
    const char *text;
} forms[] = {
    {MEANS_SWITCH, "thread[$o]/name = $m if $o"},
    {MEANS_SWITCH, "thread[$t]/name = $n if $t"},
    {MEANS_SWITCH, "thread[$t]/cpu = section/cpu if $t"},
    {MEANS_SWITCH_IN, "thread[$t]/name = $n"},
    {MEANS_SWITCH_OUT, "thread[$t]/name = $n"},
    {MEANS_FORK, "thread[$t]/name = $n"},
    {MEANS_FORK, "thread[$t]/parent = $o"},
    {MEANS_EXIT, "thread[$t]/syscall = null"},
    {MEANS_NAME, "thread[$t]/name = $n"},
    {MEANS_NAME, "thread[$t]/pid = $p"},
    {MEANS_NAME, "thread[$t]/parent = $o"},
    {MEANS_CALL_ENTRY, "thread[$w]/syscall = $#"},
    {MEANS_CALL_EXIT, "thread[$w]/syscall = null"},
    {MEANS_IRQ_ENTRY, "cpu[section/cpu]/irq = $#"},
    {MEANS_IRQ_EXIT, "cpu[section/cpu]/irq = null"},
    {MEANS_SOFTIRQ_ENTRY, "cpu[section/cpu]/softirq = $#"},
    {MEANS_SOFTIRQ_EXIT, "cpu[section/cpu]/softirq = null"},
};

static bool put_term(struct buffer *out, char letter, const struct event_class *class,
                     const struct meaning *meaning)
{
    if (letter == 'w') {
        buffer_puts(out, place_of_owner(class, OWNER_THREAD).type ? "section/tid"
                                                                  : "cpu[section/cpu]/thread");
        return true;
    }
    struct place place =
        meaning->parts[(const char *)memchr(part_letters, letter, MEANING_PARTS) - part_letters];
    uint32_t first =
        scope_size(class, SCOPE_COMMON_CONTEXT) + scope_size(class, SCOPE_SPECIFIC_CONTEXT);
    if (place.type)
        buffer_printf(out, "field/%s",
                      class->scopes[SCOPE_PAYLOAD]->members[place.index - first].name);
    else if (meaning->call)
        buffer_puts(out, "event/name");
    return place.type || meaning->call;
}

static void put_rules(struct buffer *out, const struct event_class *class,
                      const struct meaning *meaning)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        size_t start = out->size;
        bool applies = forms[i].kind == meaning->kind;
        for (const char *at = forms[i].text; applies && *at; at++)
            if (*at == '$')
                applies = put_term(out, *++at, class, meaning);
            else
                buffer_append(out, at, 1);
        buffer_puts(out, "\n");
        out->size = applies ? out->size : start;
    }
    buffer_append(out, "", 1);
}

static bool is_in_family(const struct state_rules *rules, const struct event_class *class)
{
    for (const struct state_rule *rule = rules->list.items;
         rule && rule < rules->list.items + rules->list.count; rule++)
        if (rule->is_built_in && strchr(rule->events, '*') && rule_is_for(rule, class))
            return true;
    return false;
}

/* One rule serves a whole family of system calls, and those outside any family come after it. */
enum stage {
    STAGE_THREADS,
    STAGE_FAMILIES,
    STAGE_OTHER_CALLS,
    STAGES,
};

static bool add_class(struct state_rules *rules, const struct event_class *class, enum stage stage,
                      struct spur_error *error)
{
    struct meaning meaning = meaning_of(class);
    bool of_families = meaning.family_size > 0,
         is_call = meaning.kind == MEANS_CALL_ENTRY || meaning.kind == MEANS_CALL_EXIT;
    enum stage own = of_families ? STAGE_FAMILIES : is_call ? STAGE_OTHER_CALLS : STAGE_THREADS;
    if (!meaning.kind || stage != own || (own == STAGE_OTHER_CALLS && is_in_family(rules, class)))
        return true;
    struct buffer text = {0};
    put_rules(&text, class, &meaning);
    const char *events =
        of_families ? arena_printf(&rules->arena, "%.*s*", (int)meaning.family_size, class->name)
                    : rules_glob_of(rules, class->name);
    size_t first = rules->list.count;
    bool added = events && !text.failed
                     ? rules_add_new(rules, text.data, "the built-in rules", events, error)
                     : fail_memory(error);
    for (size_t i = first; i < rules->list.count; i++)
        rules->list.items[i].is_built_in = true;
    buffer_free(&text);
    return added;
}

bool rules_add_built_in(struct state_rules *rules, const struct inputs *inputs,
                        struct spur_error *error)
{
    rules->uses_scheduler = true;
    for (enum stage stage = 0; stage < STAGES; stage++)
        for (size_t i = 0; i < inputs->traces.count; i++)
            for (size_t j = 0; j < inputs->traces.items[i]->class_count; j++)
                if (!add_class(rules, inputs->traces.items[i]->classes[j], stage, error))
                    return false;
    return true;
}
