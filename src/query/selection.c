#include "query/selection.h"

#include <fnmatch.h>

#include "query/spans/folding.h"

static bool name_matches(const char *pattern, const char *name)
{
    name = name ? name : "";
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

static bool make_verdicts(struct selection *selection)
{
    if (!selection->verdicts)
        selection->verdicts =
            calloc(selection->inputs->class_index_count, sizeof *selection->verdicts);
    return selection->verdicts != NULL;
}

/* The name of a span that has a number in it is known only from its events. */
static bool may_match_class(const struct selection *selection, const char *pattern,
                            const struct event_class *class)
{
    const struct span_class *span =
        selection->folding ? class_cache_get(&selection->folding->classes, class, NULL) : NULL;
    return name_matches(pattern, class->name) ||
           (span && span->role.begins &&
            (!span->folded || name_matches(pattern, span->folded->name)));
}

void selection_check_pattern(const struct selection *selection, const char *pattern,
                             struct notices *notices)
{
    const struct inputs *inputs = selection->inputs;
    bool may_match = inputs->traces.count == 0;
    for (size_t i = 0; i < inputs->traces.count && !may_match; i++) {
        const struct trace *trace = inputs->traces.items[i];
        may_match = trace->classes_to_come;
        for (size_t j = 0; j < trace->class_count && !may_match; j++)
            may_match = may_match_class(selection, pattern, trace->classes[j]);
    }
    if (!may_match)
        notices_warn(notices, "no event name matches \"%s\"; spur info lists them", pattern);
}

bool selection_add_names(struct selection *selection, const char *pattern, struct notices *notices)
{
    selection_check_pattern(selection, pattern, notices);
    return make_verdicts(selection) && VECTOR_PUSH(&selection->patterns, pattern);
}

bool selection_judge_classes(struct selection *selection, class_judge *judge, void *context)
{
    selection->judge = judge;
    selection->judge_context = context;
    return make_verdicts(selection);
}

bool selection_set_filter(struct selection *selection, const struct expression *const *filter)
{
    selection->filter = calloc(1, sizeof *selection->filter);
    return selection->filter &&
           probe_init(selection->filter, filter, 1, selection->inputs->class_index_count);
}

bool selection_ask_about(const struct selection *selection, const struct event_class *class)
{
    bool wanted = selection->patterns.count == 0;
    for (size_t i = 0; i < selection->patterns.count && !wanted; i++)
        wanted = name_matches(selection->patterns.items[i], class->name);
    wanted = wanted && (!selection->judge || selection->judge(selection->judge_context, class));
    if (class->index != OWN_CLASS_INDEX)
        atomic_store_explicit(&selection->verdicts[class->index], wanted ? WANTED : UNWANTED,
                              memory_order_relaxed);
    return wanted;
}

static struct time_range common_time(const struct trace *trace, struct notices *notices)
{
    struct time_range common = ALL_TIME;
    for (size_t i = 0; i < trace->stream_count; i++)
        if (trace->streams[i]->range.begin_ns != SPUR_NO_TIME)
            common = ranges_intersect(common, trace->streams[i]->range);
    if (common.begin_ns > common.end_ns) {
        struct spur_error error;
        error_set(&error, SPUR_EINVALID,
                  "%s: its streams have no time in common, so their intersection is empty",
                  trace->path);
        notices_add_error(notices, &error);
    }
    return common;
}

bool selection_intersect_streams(struct selection *selection, struct notices *notices)
{
    struct inputs *inputs = selection->inputs;
    selection->stream_ranges = calloc(inputs->streams.count + 1, sizeof(struct time_range));
    if (!selection->stream_ranges || !inputs_measure(inputs, true))
        return false;
    for (size_t i = 0; i < inputs->traces.count; i++) {
        struct time_range common = common_time(inputs->traces.items[i], notices);
        for (size_t j = 0; j < inputs->streams.count; j++)
            if (inputs->streams.items[j]->trace == inputs->traces.items[i])
                selection->stream_ranges[j] = inputs->streams.items[j]->clock ? common : ALL_TIME;
    }
    return true;
}

bool selection_is_all(const struct selection *selection)
{
    return selection->range.begin_ns == INT64_MIN && selection->range.end_ns == INT64_MAX &&
           !selection->stream_ranges && !selection->verdicts && !selection->filter &&
           !selection->folding && selection->shard.count <= 1 && selection->limit == NO_LIMIT;
}

void selection_expect_pass(const struct selection *selection)
{
    for (size_t i = 0; selection->watch && i < selection->inputs->streams.count; i++)
        selection->watch->total_bytes += selection->inputs->streams.items[i]->size_bytes;
}

bool selection_check_names(const struct selection *selection, const struct expression *expression,
                           struct notices *notices)
{
    VECTOR(const struct event_class *) classes = {0};
    bool listed = true;
    for (size_t i = 0; i < selection->inputs->traces.count; i++) {
        const struct trace *trace = selection->inputs->traces.items[i];
        for (size_t j = 0; j < trace->class_count && listed; j++)
            listed = VECTOR_PUSH(&classes, trace->classes[j]);
    }
    if (listed)
        expression_check_names(expression, classes.items, classes.count, notices);
    VECTOR_FREE(&classes);
    return listed;
}

void selection_free(struct selection *selection)
{
    folding_free(selection->folding);
    if (selection->filter)
        probe_free(selection->filter);
    free(selection->filter);
    free(selection->stream_ranges);
    free(selection->verdicts);
    VECTOR_FREE(&selection->patterns);
    *selection = selection_of_all(selection->inputs);
}
