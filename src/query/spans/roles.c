#include "query/spans/roles.h"

#include "base/unicode.h"
#include "model/name_pattern.h"
#include "model/spelling.h"

struct end_field *span_rules_keep(struct span_rules *rules, const char *name)
{
    struct end_field *field = rules->end_fields, *end = field + rules->end_field_count;
    while (field < end && strcmp(field->name, name) != 0)
        field++;
    if (field == rules->end_fields + MOST_END_FIELDS)
        return NULL;
    if (field == end)
        rules->end_fields[rules->end_field_count++] = (struct end_field){name, IN_PAYLOAD};
    return field;
}

bool span_rules_serve(struct span_rules *rules, const struct expression *expression)
{
    for (const struct reference *reference = expression->references; reference;
         reference = reference->next) {
        if (!(reference->scopes & IN_END))
            continue;
        struct end_field *field = span_rules_keep(rules, reference->steps->name);
        if (!field)
            return false;
        field->scopes |= reference->is_bare ? 0 : IN_CONTEXT;
    }
    return true;
}

/* "shop:load_start" and "shop:load_stop" give "shop:load". With no such stem it is the first name.
 */
static const char *name_pair(const struct pair_rule *rule, const char *name, struct arena *arena)
{
    const char *begin = rule->names[SIDE_BEGIN], *end = rule->names[SIDE_END];
    size_t size = 0;
    while (begin[size] && begin[size] == end[size] && begin[size] == name[size])
        size++;
    while (size > 0 && name[size] && !strchr("_-.: ", name[size]))
        size--;
    const char *colon = strchr(name, ':');
    bool is_stem = size > 0 && (!colon || name + size > colon || !strpbrk(colon + 1, "_-.: "));
    bool is_provider = colon == name + size && !name_matches("*[Bb]egin", name) &&
                       !name_matches("*[Ss]tart", name) && !name_matches("*[Ee]nt[er][ry]", name);
    return is_stem && !is_provider && !strpbrk(begin, "*?[") ? arena_string(arena, name, size)
                                                             : name;
}

/* Drops the tag, and the " field=%s" that a format made from another trace has for each field. */
static const char *without_tag(const char *name, const char *tag, const char *after,
                               struct arena *arena)
{
    char *rest = arena_printf(arena, "%.*s%s", (int)(tag - name), name, after + (*after == ' '));
    size_t size = rest ? strlen(rest) : 0;
    for (size_t start; size > 3 && strncmp(rest + size - 3, "=%s", 3) == 0; size = start - 1) {
        for (start = size - 3; start > 0 && is_word_character(rest[start - 1]);)
            start--;
        if (start == 0 || rest[start - 1] != ' ')
            break;
    }
    while (size > 0 && rest[size - 1] == ' ')
        size--;
    if (rest)
        rest[size] = '\0';
    return rest;
}

static bool find_tag(const char *name, struct arena *arena, struct span_role *role)
{
    for (const char *tag = name; (tag = strchr(tag, '#')); tag++) {
        size_t size = 0;
        while (is_word_character(tag[1 + size]))
            size++;
        bool ends = spells_word(tag + 1, size, "Stop");
        if (ends || spells_word(tag + 1, size, "Start")) {
            *role = (struct span_role){ends ? SIDE_END : SIDE_BEGIN, FAMILY_TAGGED,
                                       .name = without_tag(name, tag, tag + 1 + size, arena)};
            return true;
        }
    }
    return false;
}

/* Returns 1, 0, or -1 without memory. */
static int find_call(const struct meaning *meaning, struct arena *arena, struct span_role *role)
{
    enum meaning_kind kind = meaning->kind;
    bool is_function = kind == MEANS_FUNCTION_ENTRY || kind == MEANS_FUNCTION_EXIT;
    *role = (struct span_role){
        kind == MEANS_CALL_EXIT || kind == MEANS_FUNCTION_EXIT ? SIDE_END : SIDE_BEGIN,
        is_function ? FAMILY_FUNCTION : FAMILY_SYSTEM_CALL, .number = meaning->parts[PART_NUMBER]};
    role->name = !is_function                                    ? meaning->call
                 : role->side == SIDE_BEGIN || role->number.type ? "function"
                                                                 : NULL;
    if (meaning->call && !(role->name = arena_string(arena, meaning->call, meaning->call_size)))
        return -1;
    return is_function || kind == MEANS_CALL_ENTRY || kind == MEANS_CALL_EXIT;
}

/* Returns how many it has found, or -1 without memory. */
static int find_own(const struct span_rules *rules, const struct event_class *class,
                    const struct meaning *meaning, struct arena *arena, struct span_role *role)
{
    const char *name = class->name ? class->name : "";
    enum phase phase = class->annotations.phase;
    if (phase != PHASE_WHOLE)
        *role = (struct span_role){phase == PHASE_END ? SIDE_END : SIDE_BEGIN, FAMILY_NAMED,
                                   .name = arena_string(arena, name, span_name_size(class))};
    else if (class->duration_end || class->annotations.format || !strchr(name, '#'))
        return !class->duration_end && rules->of_calls ? find_call(meaning, arena, role) : 0;
    else if (!find_tag(name, arena, role)) /* MODMED's, whose names outlast a conversion */
        return 0;
    if (place_of_name(class, IN_CONTEXT, SPAN_BY_NAME_CONTEXT, 0).type)
        role->family = FAMILY_NAMED;
    if ((role->number = place_of_name(class, IN_CONTEXT, SPAN_DOUBT_CONTEXT, 0)).type)
        role->family = FAMILY_DOUBTFUL;
    else if ((role->number = place_of_name(class, IN_CONTEXT, SPAN_ID_CONTEXT, 0)).type)
        role->family = FAMILY_IDENTIFIED;
    return role->name ? 1 : -1;
}

int span_roles_find(const struct span_rules *rules, const struct event_class *class,
                    const struct meaning *meaning, struct arena *arena,
                    struct span_role roles[MOST_ROLES])
{
    const char *name = class->name ? class->name : "";
    struct span_role own;
    int own_count = rules_keep_own(rules) ? find_own(rules, class, meaning, arena, &own) : 0;
    int count = 0;
    for (int side = SIDE_END; side >= SIDE_BEGIN && own_count >= 0; side--) {
        if (own_count && (int)own.side == side)
            roles[count++] = own;
        for (size_t i = 0; i < rules->pair_count; i++) {
            const struct pair_rule *rule = &rules->pairs[i];
            if (!name_matches(rule->names[side], name))
                continue;
            roles[count] = (struct span_role){side, rule->key_count ? FAMILY_KEYED : FAMILY_PAIR, i,
                                              .name = NULL};
            if (side == SIDE_BEGIN && !(roles[count].name = name_pair(rule, name, arena)))
                return -1;
            count++;
        }
    }
    return own_count < 0 ? -1 : count;
}
