#include "query/diff/gate.h"

#include <math.h>

#include "model/name_pattern.h"
#include "query/time_spec.h"

static void trim_end(char *text)
{
    for (size_t size = strlen(text); size && text[size - 1] == ' ';)
        text[--size] = '\0';
}

static bool parse_limit(struct gate_rule *rule, char *text, bool needs_unit)
{
    char *unit;
    int64_t duration_ns;
    text += strspn(text, " ");
    rule->kind = *text == '+' || *text == '-' ? LIMIT_OF_DIFFERENCE : LIMIT_OF_VALUE;
    rule->limit = strtod(text, &unit);
    if (unit == text || !isfinite(rule->limit))
        return false;
    memmove(unit, unit + strspn(unit, " "), strlen(unit + strspn(unit, " ")) + 1);
    trim_end(unit);
    if (strcmp(unit, "%") == 0) {
        rule->kind = LIMIT_OF_CHANGE;
        rule->limit /= 100;
        /* Every unchanged figure would break "count < 10%". */
        return rule->is_upper_limit || *text == '-';
    }
    if (!*unit)
        return !needs_unit || rule->limit == 0;
    if (rule->figure == FIGURE_COUNT || !duration_parse(text, &duration_ns))
        return false;
    rule->limit = (double)duration_ns;
    return true;
}

bool gate_rule_parse(struct gate_rule *rule, const char *text, bool of_durations,
                     struct arena *arena, struct spur_error *error)
{
    char *copy = arena_printf(arena, "%s", text + strspn(text, " "));
    if (!copy)
        return fail_memory(error);
    char *sign = copy + strlen(copy);
    while (sign > copy && *sign != '<' && *sign != '>')
        sign--;
    if (sign == copy)
        return fail(error, SPUR_EUSAGE,
                    "--fail takes a rule such as 'p99 > 10%%', 'max > 5ms' or 'shop:* mean > "
                    "+1ms', not \"%s\"",
                    text);
    *rule = (struct gate_rule){text, .is_upper_limit = *sign == '>'};
    *sign = '\0';
    trim_end(copy);
    char *space = strrchr(copy, ' '), *word = space ? space + 1 : copy;
    while (rule->figure < FIGURES && strcmp(word, figure_names[rule->figure]) != 0)
        rule->figure++;
    if (rule->figure == FIGURES)
        return fail(error, SPUR_EUSAGE,
                    "--fail: \"%s\" is no figure; take count, total, min, mean, p50, p90, p99, "
                    "p99.9 or max",
                    word);
    if (space) {
        *space = '\0';
        trim_end(copy);
        rule->glob = copy;
    }
    return parse_limit(rule, sign + 1, of_durations && rule->figure != FIGURE_COUNT) ||
           fail(error, SPUR_EUSAGE,
                "--fail: \"%s\" has no proper limit; give a change such as 10%% or -10%%, a "
                "difference such as +1ms, or a value such as 5ms",
                text);
}

enum gate_outcome gate_rule_apply(const struct gate_rule *rule, const struct diff_row *row)
{
    if (rule->glob && strcmp(rule->glob, row->name) != 0 && !name_matches(rule->glob, row->name))
        return GATE_NOT_APPLIED;
    if (row->verdict == VERDICT_GONE)
        return GATE_GONE;
    if (row->verdict == VERDICT_NEW && rule->kind != LIMIT_OF_VALUE)
        return GATE_NO_BASE;
    double base = row->sides[BASE].figures[rule->figure],
           new = row->sides[NEW].figures[rule->figure];
    double value = rule->kind == LIMIT_OF_VALUE        ? new
                   : rule->kind == LIMIT_OF_DIFFERENCE ? new - base
                                                       : diff_change(row, rule->figure);
    if (rule->is_upper_limit ? value <= rule->limit : value >= rule->limit)
        return GATE_KEPT;
    /* Noise is no excuse if the rule asks for a change, as "p50 > -10%" does. */
    bool allows_no_change = rule->kind != LIMIT_OF_VALUE &&
                            (rule->is_upper_limit ? rule->limit >= 0 : rule->limit <= 0);
    return allows_no_change && diff_is_noise(row, rule->figure) ? GATE_NOISE : GATE_BROKEN;
}
