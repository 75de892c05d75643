#include "query/spans/roles.h"

#include "model/spelling.h"
#include "query/name_pattern.h"

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static struct place field(const struct event_class *class, const char *name)
{
    return place_of_name(class, IN_PAYLOAD, name, 0);
}

/* "shop:load_start" and "shop:load_stop" give "shop:load". With no such stem it is the first name.
 */
static const char *name_pair(const struct span_rules *rules, const char *name, struct arena *arena)
{
    size_t size = 0;
    while (rules->begin[size] && rules->begin[size] == rules->end[size] &&
           rules->begin[size] == name[size])
        size++;
    while (size > 0 && name[size] && !strchr("_-.: ", name[size]))
        size--;
    const char *colon = strchr(name, ':');
    bool is_stem = size > 0 && (!colon || name + size > colon || !strpbrk(colon + 1, "_-.: "));
    bool is_provider = colon == name + size && !name_matches("*[Bb]egin", name) &&
                       !name_matches("*[Ss]tart", name) && !name_matches("*[Ee]nt[er][ry]", name);
    return is_stem && !is_provider && !strpbrk(rules->begin, "*?[")
               ? arena_string(arena, name, size)
               : name;
}

static bool is_word_character(char character)
{
    return character == '_' || (character >= '0' && character <= '9') ||
           ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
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
        role->begins = spells_word(tag + 1, size, "Start");
        role->ends = spells_word(tag + 1, size, "Stop");
        if (role->begins || role->ends) {
            role->family = FAMILY_TAGGED;
            return (role->name = without_tag(name, tag, tag + 1 + size, arena)) != NULL;
        }
    }
    return true;
}

/* As LTTng's modules name them, now and before 2.6, and as perf does. */
static void find_system_call(const struct event_class *class, const char *name,
                             struct span_role *role)
{
    static const char *const providers[] = {"raw_syscalls:", "syscalls:", "compat_"};
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        name = after_prefix(name, providers[i]) ? name + strlen(providers[i]) : name;
    const char *domain = environment_text(&class->trace->environment, "domain", false);
    const char *call = after_prefix(name, "syscall_entry_");
    call = call ? call : after_prefix(name, "sys_enter_");
    role->family = FAMILY_SYSTEM_CALL;
    role->ends = after_prefix(name, "syscall_exit_") || strcmp(name, "exit_syscall") == 0 ||
                 (after_prefix(name, "sys_exit") && field(class, "ret").type);
    if (!call && !role->ends && domain && strcmp(domain, "kernel") == 0)
        call = after_prefix(name, "sys_");
    if (strcmp(name, "sys_enter") == 0 || (call && strcmp(call, "unknown") == 0)) {
        role->number = field(class, "id");
        call = "syscall";
    }
    role->begins = call != NULL;
    role->name = call;
}

static void find_call(const struct event_class *class, const char *name, struct span_role *role)
{
    if (after_prefix(name, "lttng_ust_cyg_profile")) {
        role->family = FAMILY_FUNCTION;
        role->begins = name_matches("*:func_entry", name);
        role->ends = name_matches("*:func_exit", name);
        role->number = field(class, "addr");
        role->name = role->begins || role->number.type ? "function" : NULL;
    } else if (strcmp(name, "sched_switch") == 0 || strcmp(name, "sched:sched_switch") == 0) {
        role->next_thread = field(class, field(class, "next_tid").type ? "next_tid" : "next_pid");
    } else {
        find_system_call(class, name, role);
    }
}

bool span_role_find(const struct span_rules *rules, const struct event_class *class,
                    struct arena *arena, struct span_role *role)
{
    const char *name = class->name ? class->name : "";
    enum phase phase = class->annotations.phase;
    *role = (struct span_role){0};
    if (rules->begin) {
        find_call(class, name, role);
        *role = (struct span_role){name_matches(rules->begin, name), name_matches(rules->end, name),
                                   FAMILY_PAIR, .next_thread = role->next_thread};
        return !role->begins || (role->name = name_pair(rules, name, arena));
    }
    if (phase != PHASE_WHOLE) {
        *role = (struct span_role){phase == PHASE_BEGIN, phase == PHASE_END, FAMILY_RECORD,
                                   .name = arena_string(arena, name, span_name_size(class))};
        return role->name != NULL;
    }
    if (class->duration_end)
        return true;
    if (class->message_end && !class->annotations.format)
        return find_tag(name, arena, role);
    if (rules->of_calls)
        find_call(class, name, role);
    return true;
}
