/* Where rules come from. */
#include "query/state/rules.h"

#include "base/file.h"
#include "base/unicode.h"
#include "model/limits.h"
#include "query/name_pattern.h"

/* LTTng calls a thread's number "tid". The kernel itself, and so perf, calls it "pid". */
#define SCHEDULING(provider, id)                                                                   \
    provider "sched_switch => cpu[section/cpu]/thread = field/next_" id "\n" provider              \
             "sched_switch => cpu[section/cpu]/name = field/next_comm\n" provider                  \
             "sched_switch => thread[field/prev_" id "]/name = field/prev_comm if field/prev_" id  \
             "\n" provider "sched_switch => thread[field/prev_" id                                 \
             "]/status = \"waiting\" if (prev_" id " && prev_state & 255)\n" provider              \
             "sched_switch => thread[field/prev_" id "]/status = \"runnable\" if (prev_" id        \
             " && !(prev_state & 255))\n" provider "sched_switch => thread[field/next_" id         \
             "]/name = field/next_comm if field/next_" id "\n" provider                            \
             "sched_switch => thread[field/next_" id "]/status = \"running\" if field/next_" id    \
             "\n" provider "sched_switch => thread[field/next_" id                                 \
             "]/cpu = section/cpu if field/next_" id "\n" provider                                 \
             "sched_wak* => thread[field/" id "]/status = \"runnable\" if thread[field/" id        \
             "]/status != \"running\"\n" provider "sched_process_fork => thread[field/child_" id   \
             "]/name = field/child_comm\n" provider "sched_process_fork => thread[field/child_" id \
             "]/parent = field/parent_" id "\n" provider "sched_process_free => thread[field/" id  \
             "] = null\n"

#define SYSTEM_CALLS(thread)                                            \
    "*syscall_entry_* => thread[" thread "]/syscall = event/name\n"     \
    "syscalls:sys_enter_* => thread[" thread "]/syscall = event/name\n" \
    "*sys_enter => thread[" thread "]/syscall = field/id\n"             \
    "*syscall_exit_* => thread[" thread "]/syscall = null\n"            \
    "*sys_exit* => thread[" thread "]/syscall = null\n"                 \
    "exit_syscall => thread[" thread "]/syscall = null\n"

static const char *const built_in[] = {
    SCHEDULING("", "tid"),
    SCHEDULING("sched:", "pid"),
    SYSTEM_CALLS("cpu[section/cpu]/thread"),
    SYSTEM_CALLS("section/tid"),
    "*irq_handler_entry => cpu[section/cpu]/irq = field/irq\n"
    "*irq_handler_exit => cpu[section/cpu]/irq = null\n"
    "*softirq_entry => cpu[section/cpu]/softirq = field/vec\n"
    "*softirq_exit => cpu[section/cpu]/softirq = null\n"
    "lttng_statedump_process_state => thread[field/tid]/name = field/name\n"
    "lttng_statedump_process_state => thread[field/tid]/pid = field/pid\n"
    "lttng_statedump_process_state => thread[field/tid]/parent = field/ppid\n",
};

bool rules_add_built_in(struct rules *rules, struct spur_error *error)
{
    size_t first = rules->list.count;
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (!rules_add_text(rules, built_in[i], "the built-in rules", NULL, error))
            return false;
    for (size_t i = first; i < rules->list.count; i++)
        rules->list.items[i].is_built_in = true;
    return true;
}

/* Returns the text with no byte order mark, or NULL without memory. */
static char *as_utf8(const struct buffer *raw, struct arena *arena, size_t *size)
{
    const uint8_t *bytes = (const uint8_t *)raw->data;
    bool is_big = raw->size >= 2 && (bytes[0] == 0 || (bytes[0] == 0xFE && bytes[1] == 0xFF));
    bool is_little = raw->size >= 2 && (bytes[1] == 0 || (bytes[0] == 0xFF && bytes[1] == 0xFE));
    char *text = arena_take(arena, 2 * raw->size + 4);
    if (!text)
        return NULL;
    *size = raw->size;
    if (is_big || is_little)
        *size =
            utf8_from_wide(text, bytes, raw->size, is_big ? ENCODING_UTF16BE : ENCODING_UTF16LE);
    else if (raw->size)
        memcpy(text, bytes, raw->size);
    text[*size] = '\0';
    size_t mark = *size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    *size -= mark;
    return text + mark;
}

bool rules_add_file(struct rules *rules, const char *path, struct spur_error *error)
{
    struct buffer raw = {0};
    size_t size = 0;
    bool is_loaded = file_load(path, LIMIT_RULE_FILE_BYTES, &raw, error);
    const char *text = is_loaded ? as_utf8(&raw, &rules->arena, &size) : NULL;
    buffer_free(&raw);
    if (!text)
        return is_loaded && fail_memory(error);
    if (strlen(text) != size || !utf8_is_valid(text, size))
        return fail(error, SPUR_EINVALID,
                    "%s: this is not text in UTF-8 or UTF-16; save the rules as UTF-8", path);
    return rules_add_text(rules, text, path, NULL, error);
}

/* A glob for just this name. */
static const char *escape(const char *name, struct arena *arena)
{
    char *glob = arena_take(arena, 2 * strlen(name) + 1), *out = glob;
    for (; glob && (*out = *name); name++, out++)
        if (strchr("*?[\\", *name)) {
            *out++ = '\\';
            *out = *name;
        }
    return glob;
}

static bool has_rule(const struct rules *rules, size_t count, const struct rule *rule)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(rules->list.items[i].events, rule->events) == 0 &&
            strcmp(rules->list.items[i].text, rule->text) == 0)
            return true;
    return false;
}

bool rules_add_declared(struct rules *rules, const struct trace *trace, struct notices *notices)
{
    for (size_t i = 0; i < trace->class_count; i++) {
        const struct event_class *class = trace->classes[i];
        if (!class->annotations.state_rules || !class->name)
            continue;
        struct spur_error error;
        size_t before = rules->list.count, kept = before;
        const char *place =
            arena_printf(&rules->arena, "%s: the rules of %s", trace->path, class->name);
        const char *events = escape(class->name, &rules->arena);
        if (!place || !events)
            return false;
        if (!rules_add_text(rules, class->annotations.state_rules, place, events, &error))
            notices_add_error(notices, &error);
        /* Each stream class, and each process, declares the event again. */
        for (size_t j = before; j < rules->list.count; j++)
            if (!has_rule(rules, before, &rules->list.items[j]))
                rules->list.items[kept++] = rules->list.items[j];
        rules->list.count = kept;
    }
    return true;
}

bool rule_is_for(const struct rule *rule, const struct event_class *class)
{
    return name_matches(rule->events, class->name);
}

void rules_put(const struct rules *rules, struct buffer *out)
{
    for (size_t i = 0; i < rules->list.count; i++)
        buffer_printf(out, "%s => %s\n", rules->list.items[i].events, rules->list.items[i].text);
}

void rules_free(struct rules *rules)
{
    for (size_t i = 0; i < rules->expressions.count; i++)
        expression_free(rules->expressions.items[i]);
    VECTOR_FREE(&rules->expressions);
    VECTOR_FREE(&rules->list);
    arena_free(&rules->arena);
}
