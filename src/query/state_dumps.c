#include "query/state_dumps.h"

#include "model/decoding.h"
#include "model/meaning.h"
#include "model/tracks.h"
#include "query/tally.h"

enum news {
    NEWS_NONE,
    NEWS_DUMP,
    NEWS_LOAD,
    NEWS_BUILD_ID,
    NEWS_UNLOAD,
};

struct reading {
    struct decoding decoding;
    struct buffer text;
    struct table unnumbered; /* the traces that have had a dump of a process with no number */
    VECTOR(struct trace *) doubtful;
};

static enum news news_of(const struct event_class *class)
{
    static const struct {
        const char *name;
        enum news news;
    } rows[] = {{"statedump:start", NEWS_DUMP},
                {"statedump:bin_info", NEWS_LOAD},
                {"statedump:build_id", NEWS_BUILD_ID},
                {"dl:dlopen", NEWS_LOAD},
                {"dl:dlmopen", NEWS_LOAD},
                {"dl:build_id", NEWS_BUILD_ID},
                {"lib:load", NEWS_LOAD},
                {"lib:build_id", NEWS_BUILD_ID},
                {"lib:unload", NEWS_UNLOAD}};
    const size_t prefix = strlen("lttng_ust_");
    for (size_t i = 0;
         class->name && strncmp(class->name, "lttng_ust_", prefix) == 0 && i < COUNT_OF(rows); i++)
        if (strcmp(class->name + prefix, rows[i].name) == 0)
            return rows[i].news;
    return NEWS_NONE;
}

static bool is_news(void *context, const struct event_class *class)
{
    (void)context;
    return class->trace->modules && news_of(class);
}

static const struct spur_value *field_of(const struct reading *reading, const struct event *event,
                                         const char *name)
{
    return place_value(place_of_name(event->class, IN_PAYLOAD, name, 0), event->packet->context,
                       reading->decoding.values);
}

/* Of a path, or of the bytes of a build ID. NULL without memory. */
static const char *spell(struct buffer *text, const struct spur_value *value)
{
    text->size = 0;
    for (uint32_t i = 0;
         value && (value->kind == SPUR_KIND_ARRAY || value->kind == SPUR_KIND_BLOB) &&
         i < value->count;
         i++)
        buffer_printf(text, "%02x",
                      value->kind == SPUR_KIND_BLOB
                          ? value->as.bytes[i]
                          : (uint8_t)owner_number(&value->as.items[i], 0));
    if (value && value->kind == SPUR_KIND_STRING)
        buffer_append(text, value->as.text, value->count);
    buffer_append(text, "", 1);
    return text->failed ? NULL : text->data;
}

/* Where events do not name their process, the dumps of two cannot be told apart. */
static bool begin_dump(struct reading *reading, struct trace *trace, struct process_address at)
{
    bool is_unnumbered = at.process == NO_NUMBER_TOLD && trace_process(trace) < 0;
    void **slot = is_unnumbered ? table_slot_pair(&reading->unnumbered, (uintptr_t)trace, 0) : NULL;
    if (is_unnumbered && (!slot || (*slot && !VECTOR_PUSH(&reading->doubtful, trace))))
        return false;
    if (slot)
        *slot = trace;
    return module_map_begin_dump(trace->modules, at);
}

static bool take_event(struct reading *reading, const struct event *event)
{
    struct trace *trace = (struct trace *)event->class->trace;
    struct spur_error error;
    if (!decoding_run_as(&reading->decoding, event->class, event, &error))
        return error.code != SPUR_ENOMEM;
    struct process_address at = {number_told(place_of_owner(event->class, OWNER_PROCESS),
                                             event->packet, reading->decoding.values),
                                 event->time_ns,
                                 (uint64_t)owner_number(field_of(reading, event, "baddr"), 0)};
    enum news news = news_of(event->class);
    const char *text =
        spell(&reading->text, field_of(reading, event, news == NEWS_LOAD ? "path" : "build_id"));
    if (news == NEWS_UNLOAD)
        module_map_unload(trace->modules, at);
    return text &&
           (news == NEWS_DUMP ? begin_dump(reading, trace, at)
            : news == NEWS_LOAD
                ? module_map_load(trace->modules, at,
                                  (uint64_t)owner_number(field_of(reading, event, "memsz"), 0),
                                  text, owner_number(field_of(reading, event, "is_pic"), 1),
                                  owner_number(field_of(reading, event, "has_build_id"), 0))
                : news != NEWS_BUILD_ID || module_map_identify(trace->modules, at, text));
}

static bool visit(void *context, unsigned worker, const struct event *events, size_t count,
                  struct notices *faults)
{
    (void)worker, (void)faults;
    for (size_t i = 0; i < count; i++)
        if (events[i].class && !take_event(context, &events[i]))
            return false;
    return true;
}

static bool needs_modules(const struct trace *trace, bool of_all)
{
    bool has_dump = false, has_calls = of_all;
    for (size_t i = 0; !trace->classes_to_come && i < trace->class_count; i++)
        has_dump |= news_of(trace->classes[i]) == NEWS_LOAD;
    for (size_t i = 0; has_dump && !has_calls && i < trace->class_count; i++)
        has_calls = meaning_of(trace->classes[i]).kind == MEANS_FUNCTION_ENTRY;
    return has_dump && has_calls;
}

bool state_dumps_read(struct inputs *inputs, struct symbol_options options, bool of_all,
                      unsigned threads)
{
    bool has_work = false;
    if (inputs->has_read_dumps)
        return true;
    inputs->has_read_dumps = true;
    for (size_t i = 0; i < inputs->traces.count; i++) {
        struct trace *trace = inputs->traces.items[i];
        if (needs_modules(trace, of_all) && !(trace->modules = module_map_new(options)))
            return false;
        has_work |= trace->modules != NULL;
    }
    struct reading reading = {0};
    struct selection selection = selection_of_all(inputs);
    /* The pass that follows meets the same faults, and tells of them. */
    struct notices unheard = {0};
    bool is_read =
        !has_work || (selection_judge_classes(&selection, is_news, NULL) &&
                      tally_in_order(&selection, threads, &(struct visitor){visit, &reading},
                                     &(struct tally){0}, &unheard));
    for (size_t i = 0; i < reading.doubtful.count; i++) {
        module_map_free(reading.doubtful.items[i]->modules);
        reading.doubtful.items[i]->modules = NULL;
    }
    selection_free(&selection);
    notices_free(&unheard);
    decoding_free(&reading.decoding);
    buffer_free(&reading.text);
    table_free(&reading.unnumbered);
    VECTOR_FREE(&reading.doubtful);
    return is_read;
}

void state_dumps_warn(const struct inputs *inputs, struct notices *notices)
{
    for (size_t i = 0; i < inputs->traces.count; i++) {
        const struct module_map *modules = inputs->traces.items[i]->modules;
        if (modules && module_map_problem(modules))
            notices_warn_once(notices,
                              "%s, so its functions have no names; see --debug-info-target-prefix",
                              module_map_problem(modules));
    }
}
