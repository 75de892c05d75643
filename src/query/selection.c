#include "query/selection.h"

#include "base/nearest.h"
#include "model/name_pattern.h"
#include "query/expression/checks.h"
#include "query/spans/folding.h"

static bool make_verdicts(struct selection *selection)
{
    if (!selection->verdicts)
        selection->verdicts =
            calloc(selection->inputs->class_index_count, sizeof *selection->verdicts);
    return selection->verdicts != NULL;
}

/*
 * Fills in the names of events, and returns false without memory. They stay unknown where a file
 * with no schema has more classes than are kept.
 */
static bool list_event_names(const struct selection *selection, struct vocabulary *vocabulary)
{
    const struct inputs *inputs = selection->inputs;
    struct word_list *names = &vocabulary->event_names;
    for (size_t i = 0; i < inputs->traces.count; i++) {
        const struct trace *trace = inputs->traces.items[i];
        if (trace->classes_to_come && trace->class_count >= trace->classes_to_come) {
            names->count = 0;
            return true;
        }
        for (size_t j = 0; j < trace->class_count; j++) {
            const struct event_class *class = trace->classes[j];
            const struct span_class *span =
                selection->folding ? span_class_of(&selection->folding->classes, class, NULL)
                                   : NULL;
            if (!VECTOR_PUSH(names, class->name ? class->name : ""))
                return false;
            for (size_t k = 0; span && k < span->role_count; k++) {
                const struct class_role *role = &span->roles[k];
                vocabulary->has_numbered_names |= role->role.side == SIDE_BEGIN && !role->folded;
                if (role->folded && !VECTOR_PUSH(names, role->folded->name))
                    return false;
            }
        }
    }
    return true;
}

static void check_pattern(const struct selection *selection, const char *pattern,
                          struct notices *notices)
{
    struct vocabulary vocabulary = {0};
    const struct word_list *names = &vocabulary.event_names;
    struct nearest nearest = {.wanted = pattern};
    bool may_match = !list_event_names(selection, &vocabulary) || !names->count ||
                     vocabulary_may_number(&vocabulary, pattern);
    for (size_t i = 0; i < names->count && !may_match; i++)
        may_match = name_matches(pattern, names->items[i]);
    for (size_t i = 0; i < names->count && !may_match; i++)
        nearest_consider(&nearest, names->items[i]);
    if (!may_match)
        notices_warn(notices, "no event name matches \"%s\"; spur info lists them%s%s%s", pattern,
                     nearest.word ? ", and the nearest is \"" : "",
                     nearest.word ? nearest.word : "", nearest.word ? "\"" : "");
    vocabulary_free(&vocabulary);
}

void selection_check_pattern(const struct selection *selection, const char *pattern,
                             struct notices *notices)
{
    if (!inputs_have_late_classes(selection->inputs))
        check_pattern(selection, pattern, notices);
}

void selection_check_late_patterns(const struct selection *selection, struct notices *notices)
{
    for (size_t i = 0; i < selection->patterns.count && inputs_have_late_classes(selection->inputs);
         i++)
        check_pattern(selection, selection->patterns.items[i], notices);
}

/* Those that the end can close. */
static void consider_spans(const struct selection *selection, const struct class_role *record,
                           struct nearest *nearest)
{
    const struct inputs *inputs = selection->inputs;
    for (size_t i = 0; i < inputs->traces.count; i++)
        for (size_t j = 0; j < inputs->traces.items[i]->class_count; j++) {
            const struct span_class *span = span_class_of(
                &selection->folding->classes, inputs->traces.items[i]->classes[j], NULL);
            for (size_t k = 0; span && k < span->role_count; k++)
                if (span->roles[k].folded && span->roles[k].match == record->match)
                    nearest_consider(nearest, span->roles[k].folded->name);
        }
}

static void check_span_pattern(const struct selection *selection, const char *pattern,
                               struct notices *notices)
{
    const struct inputs *inputs = selection->inputs;
    const struct class_role *record = NULL;
    for (size_t i = 0; i < inputs->traces.count; i++)
        for (size_t j = 0; j < inputs->traces.items[i]->class_count; j++) {
            const struct event_class *class = inputs->traces.items[i]->classes[j];
            const struct span_class *span =
                span_class_of(&selection->folding->classes, class, NULL);
            bool matches = name_matches(pattern, class->name);
            if (!span || (matches && !span->role_count))
                return;
            for (const struct class_role *role = span->roles; role < span->roles + span->role_count;
                 role++) {
                if (role->folded && name_matches(pattern, role->folded->name))
                    return;
                record = matches && (!record || !record->folded) ? role : record;
            }
        }
    struct nearest nearest = {.wanted = pattern,
                              .word = record && record->folded ? record->folded->name : NULL};
    if (record && !nearest.word)
        consider_spans(selection, record, &nearest);
    if (nearest.word)
        notices_warn(notices,
                     "\"%s\" matches only begins or ends of spans, which are folded into one "
                     "event; the span's name is \"%s\"",
                     pattern, nearest.word);
}

void selection_check_span_patterns(const struct selection *selection, struct notices *notices)
{
    for (size_t i = 0; i < selection->patterns.count && selection->folding; i++)
        check_span_pattern(selection, selection->patterns.items[i], notices);
}

static bool names_only_spans(const struct selection *selection, const struct node *node)
{
    if (!node)
        return false;
    if (!node_tests_name(node))
        return names_only_spans(selection, node->left) || names_only_spans(selection, node->right);
    const trace_list *traces = &selection->inputs->traces;
    bool names_span = false;
    for (size_t i = 0; i < traces->count; i++)
        for (size_t j = 0; !traces->items[i]->classes_to_come && j < traces->items[i]->class_count;
             j++) {
            const struct event_class *class = traces->items[i]->classes[j];
            const struct span_class *span =
                span_class_of(&selection->folding->classes, class, NULL);
            if (node_test_takes(node, class->name ? class->name : ""))
                return false;
            for (size_t k = 0; span && k < span->role_count; k++)
                names_span |= span->roles[k].folded
                                  ? node_test_takes(node, span->roles[k].folded->name)
                                  : span->roles[k].role.side == SIDE_BEGIN;
        }
    return names_span;
}

bool selection_needs_spans_for(const struct selection *selection, const struct expression *filter)
{
    return names_only_spans(selection, filter->root);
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
    /* Pairing may have asked before. */
    free(selection->verdicts);
    selection->verdicts = NULL;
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
        wanted = name_matches(selection->patterns.items[i], class->name) ||
                 (selection->takes_begin_names && class->begin_name &&
                  name_matches(selection->patterns.items[i], class->begin_name));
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
    return !range_is_bounded(selection->range) && !selection->stream_ranges &&
           !selection->verdicts && !selection->filter && !selection->folding &&
           selection->shard.count <= 1 && selection->limit == NO_LIMIT;
}

void selection_expect_pass(const struct selection *selection)
{
    for (size_t i = 0; selection->watch && i < selection->inputs->streams.count; i++)
        selection->watch->total_bytes += selection->inputs->streams.items[i]->size_bytes;
}

typedef VECTOR(const struct event_class *) class_list;

/* The class, and those of its spans that have fields of their ends. */
static bool list_classes(const struct selection *selection, const struct event_class *class,
                         class_list *classes)
{
    struct span_classes *spans = selection->folding ? &selection->folding->classes : NULL;
    const struct span_class *span = spans ? span_class_of(spans, class, NULL) : NULL;
    for (size_t i = 0; span && i < span->role_count; i++) {
        const struct class_role *role = &span->roles[i];
        const struct event_class *folded = role->folded;
        if (folded && folded->end_fields && !VECTOR_PUSH(classes, folded))
            return false;
    }
    return VECTOR_PUSH(classes, class);
}

bool selection_check_expression(const struct selection *selection,
                                const struct expression *expression, struct notices *notices)
{
    const struct inputs *inputs = selection->inputs;
    struct vocabulary vocabulary = {
        .start_ns = streams_range(inputs->streams.items, inputs->streams.count).begin_ns};
    class_list classes = {0};
    bool listed = list_event_names(selection, &vocabulary);
    for (size_t i = 0; i < inputs->streams.count && listed; i++)
        listed = VECTOR_PUSH(&vocabulary.stream_names, inputs->streams.items[i]->name);
    for (size_t i = 0; i < inputs->traces.count && listed; i++) {
        const struct trace *trace = inputs->traces.items[i];
        listed = VECTOR_PUSH(&vocabulary.trace_names, trace->name);
        for (size_t j = 0; j < trace->class_count && listed; j++)
            listed = list_classes(selection, trace->classes[j], &classes);
    }
    vocabulary.classes = classes.items;
    vocabulary.class_count = classes.count;
    if (listed)
        expression_check(expression, &vocabulary, notices);
    VECTOR_FREE(&classes);
    vocabulary_free(&vocabulary);
    return listed;
}

void selection_free(struct selection *selection)
{
    if (!selection->is_within_another) {
        folding_free(selection->folding);
        free(selection->stream_ranges);
    }
    if (selection->filter)
        probe_free(selection->filter);
    free(selection->filter);
    free(selection->verdicts);
    VECTOR_FREE(&selection->patterns);
    *selection = selection_of_all(selection->inputs);
}
