#include "query/copy_risks.h"

#include "query/spans/folding.h"

/* What the names and the filter leave of a class's events. */
enum share {
    SHARE_NONE,
    SHARE_ALL,
    SHARE_THREADS, /* all of some threads, and none of the others */
    SHARE_SOME,
};

struct survey {
    const struct selection *selection;
    struct arena arena;
    struct probing probing;
    bool drops_switches;
    bool needs_switches; /* to tell the thread of a record that is kept */
};

static bool loads_owner(const struct load *load, const struct event_class *class)
{
    static const enum owner_part parts[] = {OWNER_THREAD, OWNER_PROCESS, OWNER_NAMESPACE};
    for (size_t i = 0; load->kind == LOAD_VALUE && i < COUNT_OF(parts); i++) {
        struct place place = place_of_owner(class, parts[i]);
        if (place.type && place.index == load->place.index &&
            place.in_packet == load->place.in_packet)
            return true;
    }
    return false;
}

static enum share share_of(struct survey *survey, const struct event_class *class)
{
    const struct selection *selection = survey->selection;
    if (!selection_wants_class(selection, class))
        return SHARE_NONE;
    if (!selection->filter)
        return SHARE_ALL;
    /* The filter sees the event with the thread that the switches tell. */
    const struct span_class *told =
        selection->folding ? span_class_of(&selection->folding->classes, class, &survey->arena)
                           : NULL;
    class = told && told->annotated ? told->annotated : class;
    const struct class_probe *probe = probe_class(selection->filter, &survey->probing, class);
    if (!probe || probe->is_never_true)
        return probe ? SHARE_NONE : SHARE_SOME;
    for (uint32_t i = 0; i < probe->bindings->load_count; i++)
        if (!loads_owner(&probe->bindings->loads[i], class))
            return SHARE_SOME;
    return probe->bindings->load_count ? SHARE_THREADS : SHARE_ALL;
}

static bool puts_at_risk(struct survey *survey, const struct event_class *class)
{
    const struct selection *selection = survey->selection;
    struct meaning meaning = meaning_of(class);
    struct span_role roles[MOST_ROLES];
    int count = span_roles_find(&(struct span_rules){.of_calls = true}, class, &meaning,
                                &survey->arena, roles);
    bool is_switch = meaning_is_switch(meaning.kind);
    if (count < 0 || (selection->shard.count > 1 && (count || is_switch || class->duration_end)))
        return true;
    enum share of_switches = is_switch ? share_of(survey, class) : SHARE_ALL;
    /* A thread that ran where the switches are left out would seem to have waited. */
    if (of_switches > SHARE_ALL)
        return true;
    survey->drops_switches |= of_switches == SHARE_NONE;
    /* A record with a number cannot take another's partner, and a folded one needs none. */
    if (!count || family_matches_number(roles->family) ||
        (selection->folding && span_roles_find(&selection->folding->classes.rules, class, &meaning,
                                               &survey->arena, roles) > 0))
        return false;
    enum share share = share_of(survey, class);
    survey->needs_switches |= share != SHARE_NONE && class->trace->has_switches &&
                              !place_of_owner(class, OWNER_THREAD).type;
    return share == SHARE_SOME;
}

bool copy_may_mislead(const struct selection *selection)
{
    const trace_list *traces = &selection->inputs->traces;
    struct survey survey = {.selection = selection};
    bool is_thinned = selection->shard.count > 1 || selection->filter || selection->patterns.count;
    bool is_at_risk = false;
    for (size_t i = 0; is_thinned && !is_at_risk && i < traces->count; i++)
        for (size_t j = 0; !is_at_risk && j < traces->items[i]->class_count; j++)
            is_at_risk = puts_at_risk(&survey, traces->items[i]->classes[j]);
    arena_free(&survey.arena);
    probing_free(&survey.probing);
    return is_at_risk || (survey.drops_switches && survey.needs_switches);
}
