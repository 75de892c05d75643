#include "record/kernel/catalog.h"

#include <errno.h>

#include "record/kernel/scheduling.h"

#define SAY(catalog, ...) (catalog)->recorder->options.say(__VA_ARGS__)

static void note_fault(struct catalog *catalog, const struct spur_error *error)
{
    spur_transcript_note_fault(&catalog->recorder->transcript, "%s", error->message);
}

bool catalog_matches(const char *pattern, const char *kernel_name, const char *trace_name)
{
    size_t size = strlen(pattern), system_size = strcspn(kernel_name, ":");
    const char *event = kernel_name + system_size + (kernel_name[system_size] == ':');
    if (glob_find(pattern, size, ':') < size)
        return glob_matches(pattern, size, kernel_name, strlen(kernel_name));
    return glob_matches(pattern, size, kernel_name, system_size) ||
           glob_matches(pattern, size, event, strlen(event)) ||
           glob_matches(pattern, size, trace_name, strlen(trace_name));
}

/* Turning on and off */

static bool switch_event(struct catalog *catalog, struct kernel_event *event,
                         struct spur_error *error)
{
    bool is_wanted = event->filter.kind != CONDITION_NEVER &&
                     spur_rules_want(&catalog->rules, &event->format.class);
    if (is_wanted != event->is_on &&
        !instance_write(catalog->instance, is_wanted ? "1" : "0", "%s/enable", event->directory))
        return fail(error, SPUR_EIO,
                    "%s: the kernel cannot turn it %s: %s; leave it out of --kernel", event->name,
                    is_wanted ? "on" : "off", strerror(errno));
    event->was_on |= event->is_on = is_wanted;
    return true;
}

static bool set_kernel_filter(struct catalog *catalog, struct kernel_event *event,
                              struct spur_error *error)
{
    bool is_whole = true;
    const char *text = event->filter.kind == CONDITION_TESTED
                           ? condition_translate(&event->filter, &event->conditions, &is_whole)
                           : NULL;
    bool is_set = text && instance_write(catalog->instance, text, "%s/filter", event->directory);
    if (!is_set && (text || event->has_kernel_filter) &&
        !instance_write(catalog->instance, "0", "%s/filter", event->directory))
        return fail_errno(error, "%s: cannot remove its filter", event->name);
    event->has_kernel_filter = is_set;
    if ((!is_whole || (text && !is_set)) && !catalog->has_told_of_filter) {
        SAY(catalog,
            "--where: the kernel cannot test %s of it for %s, so spur does that afterwards, which "
            "costs more; it can compare a field with a constant",
            is_set ? "part" : "any", event->format.class.name);
        catalog->has_told_of_filter = true;
    }
    return true;
}

static bool bind_conditions(struct catalog *catalog, struct kernel_event *event,
                            struct spur_error *error)
{
    const struct expression *expressions[] = {
        event->is_for_scheduler ? NULL : catalog->compiler->filter, catalog->compiler->trigger};
    struct kernel_condition *conditions[] = {&event->filter, &event->trigger};
    const enum condition_kind defaults[] = {CONDITION_ALWAYS, CONDITION_NEVER};
    bool has_memory = true;
    arena_reset(&event->conditions);
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        bool is_bound = expressions[i] &&
                        condition_bind(conditions[i], expressions[i], &event->format,
                                       &catalog->recorder->session.settings, &event->conditions);
        has_memory &= is_bound || !expressions[i];
        bool is_beyond = is_bound && conditions[i]->kind == CONDITION_BEYOND_RECORDER;
        if (is_beyond && !catalog->has_told_of_array)
            SAY(catalog, COMPILER_WHOLE_ARRAY, event->format.class.name);
        catalog->has_told_of_array |= is_beyond;
        if (!is_bound || is_beyond)
            conditions[i]->kind = defaults[i];
    }
    return set_kernel_filter(catalog, event, error) && (has_memory || fail_memory(error));
}

static bool is_usable(const struct kernel_event *event)
{
    return !event->is_gone && !event->is_unreadable;
}

void catalog_steer(struct catalog *catalog, const struct rule *rule)
{
    struct spur_error error;
    /* The recorder has room for the same rules, and for more. */
    if (rule)
        spur_rules_add(&catalog->rules, rule->enables, rule->pattern, rule->level);
    catalog->has_told_of_filter &= rule != NULL;
    for (size_t i = 0; i < catalog->events.count; i++) {
        struct kernel_event *event = catalog->events.items[i];
        /* Those that are gone have to let go of the old expression too. */
        if (!is_usable(event))
            event->filter.kind = rule ? event->filter.kind : CONDITION_ALWAYS;
        else if (!(rule || bind_conditions(catalog, event, &error)) ||
                 !switch_event(catalog, event, &error))
            note_fault(catalog, &error);
    }
}

/* Adding */

uint32_t catalog_declare(const struct catalog *catalog, const struct class_description *class,
                         struct spur_error *error)
{
    char *data = malloc(spur_class_encode(class, NULL));
    uint32_t id = data ? spur_class_table_add(&catalog->recorder->session.header->classes, data,
                                              spur_class_encode(class, data))
                       : NO_CLASS;
    free(data);
    if (id == NO_CLASS)
        error_set(error, SPUR_EIO, "%s: no room for its class; is /dev/shm full?", class->name);
    return id;
}

static bool add_class(struct catalog *catalog, struct kernel_event *event, struct spur_error *error)
{
    const struct session *session = &catalog->recorder->session;
    struct class_description *class = &event->format.class;
    const char *probe = strstr(event->name, ":" USER_PROBE_PREFIX);
    size_t index = probe ? strtoul(probe + strlen(":" USER_PROBE_PREFIX), NULL, 10) : SIZE_MAX;
    if (index < catalog->options->user_probes.list.count)
        class->name = catalog->options->user_probes.list.items[index].name;
    event->class_id = catalog_declare(catalog, class, error);
    event->group = spur_rules_choose_group(&session->settings, class);
    if (event->format.fields_left_out)
        SAY(catalog, "%s: only its first %d fields are recorded", event->name, KERNEL_MOST_FIELDS);
    return event->class_id != NO_CLASS;
}

/* One that fails stays in the list, so that it is not tried again. */
static bool add_event(struct catalog *catalog, const char *name, struct spur_error *error)
{
    struct kernel_event *event = ARENA_NEW(&catalog->arena, struct kernel_event);
    char *directory = arena_printf(&catalog->arena, "events/%s", name);
    if (!event || !directory || !(event->name = arena_printf(&catalog->arena, "%s", name)) ||
        !VECTOR_PUSH(&catalog->events, event))
        return fail_memory(error);
    directory[strcspn(directory, ":")] = '/';
    event->directory = directory;
    event->is_for_scheduler = catalog->options->has_scheduler &&
                              (scheduling_needs_of_all(name) || scheduling_needs_of_command(name));
    char *text = instance_read(catalog->instance, "%s/format", directory);
    event->is_unreadable =
        !(text ? format_parse(&event->format, name, text, THIS_MACHINE,
                              catalog->options->keeps_data, &catalog->arena, error)
               : fail_errno(error, "%s: cannot read its format", name)) ||
        !add_class(catalog, event, error);
    free(text);
    if (event->is_unreadable)
        return false;
    catalog->by_number[event->format.number] = event;
    return bind_conditions(catalog, event, error) && switch_event(catalog, event, error);
}

static bool is_chosen(struct catalog *catalog, const char *name, struct arena *scratch)
{
    if (catalog->instance->scope == OF_ALL)
        return scheduling_needs_of_all(name);
    /* Another recording could not remove its probes while we had them on. */
    if (format_is_probe_group(name))
        return strncmp(name, catalog->instance->name, INSTANCE_NAME_BYTES - 1) == 0;
    const struct kernel_names *patterns = &catalog->options->patterns;
    const char *trace_name = format_name_event(name, scratch);
    bool matches = false;
    for (size_t i = 0; i < patterns->count; i++)
        if (catalog_matches(patterns->items[i], name, trace_name ? trace_name : name))
            matches = catalog->matched[i] = true;
    return catalog->options->has_scheduler
               ? (matches || scheduling_needs_of_command(name)) && !scheduling_needs_of_all(name)
               : matches;
}

static bool is_known(const struct catalog *catalog, const char *name)
{
    for (size_t i = 0; i < catalog->events.count; i++)
        if (!catalog->events.items[i]->is_gone && strcmp(catalog->events.items[i]->name, name) == 0)
            return true;
    return false;
}

/* An event that the kernel will not give is a fault of the recording, but does not end it. */
static void add_new_events(struct catalog *catalog, char *available)
{
    struct arena scratch = {0};
    struct spur_error error;
    for (const char *name; (name = take_line(&available));)
        if (strchr(name, ':') && is_chosen(catalog, name, &scratch) && !is_known(catalog, name) &&
            !add_event(catalog, name, &error))
            note_fault(catalog, &error);
    arena_free(&scratch);
}

bool catalog_begin(struct catalog *catalog, struct spur_error *error)
{
    const struct kernel_names *patterns = &catalog->options->patterns;
    catalog->by_number = calloc(RECORD_NUMBERS, sizeof *catalog->by_number);
    catalog->matched = ARENA_ARRAY(&catalog->arena, bool, patterns->count);
    if (!catalog->by_number || !catalog->matched)
        return fail_memory(error);
    char *available = instance_read(NULL, "available_events");
    if (!available)
        return fail_errno(error, "tracefs: available_events");
    spur_rules_add(&catalog->rules, true, "*", LOWEST_LEVEL);
    add_new_events(catalog, available);
    free(available);
    for (size_t i = 0; i < patterns->count; i++)
        if (!catalog->matched[i] && catalog->instance->scope != OF_ALL)
            SAY(catalog,
                "--kernel: no event matches \"%s\", unless a module brings one; spur record "
                "--kernel-list lists them",
                patterns->items[i]);
    return true;
}

/* Modules */

/* A module that has left and come back has its events off. */
static bool drop_old_events(struct catalog *catalog, const char *available, const char *enabled)
{
    const struct kernel_event *emptier = NULL;
    for (size_t i = 0; i < catalog->events.count; i++) {
        struct kernel_event *event = catalog->events.items[i];
        if (event->is_gone || has_line(event->is_on ? enabled : available, event->name))
            continue;
        event->is_gone = true;
        emptier = event->was_on ? event : emptier;
    }
    if (emptier)
        SAY(catalog,
            "%s: its module was unloaded, so the kernel threw away the events that spur had not "
            "yet read; the trace says that some are missing",
            emptier->name);
    return emptier;
}

bool catalog_refresh(struct catalog *catalog)
{
    char *available = instance_read(NULL, "available_events");
    char *enabled = available ? instance_read(catalog->instance, "set_event") : NULL;
    bool was_emptied = enabled && drop_old_events(catalog, available, enabled);
    size_t old_count = catalog->events.count;
    if (enabled)
        add_new_events(catalog, available);
    else
        spur_transcript_note_fault(&catalog->recorder->transcript,
                                   "tracefs: cannot look for the events of new modules: %s",
                                   strerror(errno));
    if (catalog->events.count > old_count)
        SAY(catalog,
            "%s%s: recorded from now on; to have what a module emits at once, load it first",
            catalog->events.items[old_count]->name,
            catalog->events.count > old_count + 1 ? " and other new events" : "");
    free(available);
    free(enabled);
    return was_emptied;
}

/* The end */

/* A line has the probe's name without its group, its hits and its misses. */
static void review_probe(const struct catalog *catalog, const char *name)
{
    char *text = instance_read(NULL, "kprobe_profile");
    unsigned long long misses = 0;
    for (char *rest = text, *line; !misses && (line = take_line(&rest));) {
        line += strspn(line, " ");
        if (strncmp(line, name, strlen(name)) == 0 && line[strlen(name)] == ' ')
            misses = strtoull(strrchr(line, ' '), NULL, 10);
    }
    if (misses)
        SAY(catalog,
            "--kprobe %s: the kernel missed %llu calls, of any process, that came during another "
            "probe",
            name, misses);
    free(text);
}

void catalog_review(const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->events.count; i++)
        if (format_is_probe_group(catalog->events.items[i]->name))
            review_probe(catalog, catalog->events.items[i]->name + INSTANCE_NAME_BYTES);
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->events.count; i++)
        arena_free(&catalog->events.items[i]->conditions);
    VECTOR_FREE(&catalog->events);
    free(catalog->by_number);
    arena_free(&catalog->arena);
}
