#include "query/state/tracking.h"

#include "model/limits.h"
#include "query/expression/checks.h"
#include "query/state/scheduler.h"

struct bound_rule {
    const struct state_rule *rule;
    struct binding *bindings; /* of its expressions */
};

struct class_rules {
    const struct event_class *decoder; /* NULL if no rule is for the class */
    struct bound_rule *rules;
    size_t count;
    const struct scheduler_class *scheduling; /* or NULL */
    bool is_past_cut;
};

/* What the events of a stream can change, and whether some are missing just now. */
struct stream_reach {
    bool is_known;
    bool has_scheduler;
    bool *has_rule; /* for each rule */
    bool is_in_gap; /* which ends with its next event, or at gap_end_ns */
    int64_t gap_end_ns;
};

struct cut_stream {
    const struct stream *stream;
    int64_t end_ns;
    int128_t due_ns; /* a later event opens its gap */
};

struct tracking {
    const struct selection *selection;
    const struct state_rules *rules;
    bool sets_sections;
    bool lacks_stream; /* of a scheduler's trace: a gap that never closes */
    bool names_traces; /* besides streams, in the keys of sections */
    struct state_tree tree;
    struct scheduler scheduler;
    struct stream_reach *reaches; /* for each stream */
    VECTOR(const struct stream *) streams_in_gaps;
    VECTOR(struct cut_stream) cut_streams; /* whose gaps are still to open, the latest first */
    struct arena arena;
    struct class_cache classes;
    struct probing probing;
    /* The terms being worked out, the innermost last. */
    struct buffer stack;
    struct buffer name;
    const struct event *event;
    const struct binding *bindings;
    bool lacked_state; /* a key's path had no value */
    bool met_unknown;  /* the latest path that was read is unknown */
};

static const void *compile_class(void *context, const struct event_class *class,
                                 struct arena *arena)
{
    const struct state_rules *rules = ((const struct tracking *)context)->rules;
    VECTOR(struct bound_rule) bound = {0};
    VECTOR(struct place) places = {0};
    bool sound = true;
    for (size_t i = 0; sound && i < rules->list.count; i++) {
        const struct state_rule *rule = &rules->list.items[i];
        if (!rule_is_for(rule, class))
            continue;
        struct binding *bindings = ARENA_ARRAY(arena, struct binding, rule->expression_count);
        sound = bindings && VECTOR_PUSH(&bound, (struct bound_rule){rule, bindings});
        for (uint32_t j = 0; sound && j < rule->expression_count; j++) {
            sound = expression_bind(rule->expressions[j], class, arena, &bindings[j]);
            for (uint32_t k = 0; sound && k < bindings[j].load_count; k++)
                sound = VECTOR_PUSH(&places, bindings[j].loads[k].place);
        }
    }
    struct scheduler_class scheduling;
    bool schedules = rules->uses_scheduler && scheduler_class_of(class, &scheduling);
    for (int part = 0; sound && schedules && part <= MEANING_PARTS; part++)
        sound = VECTOR_PUSH(&places,
                            part < MEANING_PARTS ? scheduling.meaning.parts[part] : scheduling.cpu);
    struct class_rules *compiled = sound ? ARENA_NEW(arena, struct class_rules) : NULL;
    if (compiled && (bound.count || schedules)) {
        *compiled = (struct class_rules){
            class_narrow(class, places.items, places.count, arena),
            bound.count ? arena_copy(arena, bound.items, bound.count * sizeof *bound.items) : NULL,
            bound.count, schedules ? arena_copy(arena, &scheduling, sizeof scheduling) : NULL,
            false};
        if (!compiled->decoder || (bound.count && !compiled->rules) ||
            (schedules && !compiled->scheduling))
            compiled = NULL;
    }
    if (compiled)
        compiled->is_past_cut = class->annotations.phase == PHASE_END &&
                                place_of_name(class, IN_CONTEXT, SPAN_CUT_CONTEXT, 0).type;
    VECTOR_FREE(&bound);
    VECTOR_FREE(&places);
    return compiled;
}

static struct state_value stacked(const struct tracking *tracking, size_t from, size_t to)
{
    return (struct state_value){to > from ? tracking->stack.data + from : NULL, to - from};
}

static bool push_term(struct tracking *tracking, const struct term *term);

static uint32_t find_child(struct tracking *tracking, uint32_t parent, const char *name,
                           struct state_value key, bool adds)
{
    struct buffer *text = &tracking->name;
    text->size = 0;
    buffer_puts(text, name);
    if (key.size) {
        buffer_puts(text, "[");
        state_value_put_key(key, text);
        buffer_puts(text, "]");
    }
    return text->failed ? NO_NODE
                        : tree_child(&tracking->tree, parent,
                                     (struct state_value){text->data, text->size}, adds);
}

static uint32_t find_section(struct tracking *tracking, const struct stream *stream, bool adds)
{
    size_t start = tracking->stack.size;
    state_value_encode(&(struct filter_value){.kind = FILTER_TEXT, .as.text = ""},
                       &tracking->stack);
    if (tracking->names_traces)
        buffer_printf(&tracking->stack, "%s/", stream->trace->name);
    buffer_puts(&tracking->stack, stream->name);
    uint32_t node = find_child(tracking, ROOT_NODE, "section",
                               stacked(tracking, start, tracking->stack.size), adds);
    tracking->stack.size = start;
    return node;
}

/* All keys are worked out before any node is added, so that a rule that is skipped leaves none. */
static bool find_node(struct tracking *tracking, const struct term *term, bool adds, uint32_t *node)
{
    size_t ends[LIMIT_EXPRESSION_DEPTH + 1], count = 0;
    ends[0] = tracking->stack.size;
    bool has_keys = true;
    for (const struct path_segment *segment = term->path; segment && has_keys;
         segment = segment->next) {
        size_t start = tracking->stack.size;
        bool is_known = !segment->key.kind || push_term(tracking, &segment->key);
        has_keys = !segment->key.kind || tracking->stack.size > start;
        tracking->lacked_state |= is_known && !has_keys;
        ends[++count] = tracking->stack.size;
    }
    *node = has_keys ? ROOT_NODE : NO_NODE;
    if (has_keys && term->kind == TERM_SECTION)
        *node = find_section(tracking, tracking->event->packet->stream, adds);
    const struct path_segment *segment = term->path;
    for (size_t i = 0; i < count && *node != NO_NODE; i++, segment = segment->next)
        *node = find_child(tracking, *node, segment->name, stacked(tracking, ends[i], ends[i + 1]),
                           adds);
    tracking->stack.size = ends[0];
    return has_keys;
}

/* Pushes nothing if there is no value. False if that is because the event lacks it. */
static bool push_term(struct tracking *tracking, const struct term *term)
{
    uint32_t node = NO_NODE;
    if (term->kind == TERM_PATH || (term->kind == TERM_SECTION && tracking->sets_sections))
        find_node(tracking, term, false, &node);
    struct state_value value = tree_value(&tracking->tree, node);
    if ((tracking->met_unknown = state_value_is_unknown(value)))
        return true;
    buffer_append(&tracking->stack, value.bytes, value.size);
    if (value.size || (term->kind != TERM_EVENT && term->kind != TERM_SECTION))
        return true;
    struct filter_value result =
        probe_value(&tracking->bindings[term->expression], &tracking->probing, tracking->event);
    state_value_encode(&result, &tracking->stack);
    return result.kind != FILTER_MISSING;
}

static bool condition_holds(struct tracking *tracking, const struct state_rule *rule)
{
    if (!rule->condition[0].kind)
        return true;
    bool is_known = push_term(tracking, &rule->condition[0]);
    size_t middle = tracking->stack.size;
    if (!rule->condition[1].kind)
        return state_value_is_true(stacked(tracking, 0, middle));
    return push_term(tracking, &rule->condition[1]) && is_known &&
           state_values_are_equal(stacked(tracking, 0, middle),
                                  stacked(tracking, middle, tracking->stack.size)) !=
               rule->wants_unequal;
}

static void run_rule(struct tracking *tracking, const struct state_rule *rule)
{
    tracking->stack.size = 0;
    if (!condition_holds(tracking, rule))
        return;
    tracking->stack.size = 0;
    if (!push_term(tracking, &rule->value))
        return;
    if (tracking->met_unknown)
        buffer_append(&tracking->stack, STATE_UNKNOWN.bytes, STATE_UNKNOWN.size);
    size_t size = tracking->stack.size;
    uint32_t node;
    tracking->lacked_state = false;
    if (!find_node(tracking, &rule->target, size > 0, &node))
        tracking->tree.journal->ending.unplaced += tracking->lacked_state;
    else if (rule->value.kind == TERM_NULL)
        tree_remove(&tracking->tree, node);
    else
        tree_set(&tracking->tree, node, stacked(tracking, 0, size));
}

/* Gaps */

static void forget_subtree(struct state_tree *tree, uint32_t node)
{
    tree_forget(tree, node);
    for (uint32_t child = NO_NODE; (child = tree_next_child(tree, node, child)) != NO_NODE;)
        forget_subtree(tree, child);
}

/* Forgets what the rule could have set below a node, with any keys. */
static void forget_targets(struct state_tree *tree, uint32_t node, const struct state_rule *rule,
                           const struct path_segment *segment)
{
    if (!segment) {
        (rule->value.kind == TERM_NULL ? forget_subtree : tree_forget)(tree, node);
        return;
    }
    size_t size = strlen(segment->name);
    for (uint32_t child = NO_NODE; (child = tree_next_child(tree, node, child)) != NO_NODE;) {
        struct state_value name = tree_name(tree, child);
        if ((segment->key.kind ? name.size > size && name.bytes[size] == '[' : name.size == size) &&
            memcmp(name.bytes, segment->name, size) == 0)
            forget_targets(tree, child, rule, segment->next);
    }
}

static bool find_reach(struct tracking *tracking, const struct stream *stream)
{
    const struct state_rules *rules = tracking->rules;
    const struct trace *trace = stream->trace;
    struct stream_reach *reach = &tracking->reaches[stream->index];
    if (reach->is_known)
        return true;
    if (!(reach->has_rule = ARENA_ARRAY(&tracking->arena, bool, rules->list.count + 1)))
        return false;
    reach->is_known = true;
    /* With no schema, any event may be among the missing. */
    reach->has_scheduler = trace->classes_to_come > 0;
    memset(reach->has_rule, reach->has_scheduler, rules->list.count);
    for (size_t i = 0; !trace->classes_to_come && i < trace->class_count; i++) {
        const struct event_class *class = trace->classes[i];
        if (class->stream_class_id != stream->class_id)
            continue;
        reach->has_scheduler |= scheduler_class_of(class, &(struct scheduler_class){0});
        for (size_t j = 0; j < rules->list.count; j++)
            reach->has_rule[j] = reach->has_rule[j] || rule_is_for(&rules->list.items[j], class);
    }
    return true;
}

static void forget_reach(struct tracking *tracking, const struct stream *stream)
{
    const struct stream_reach *reach = &tracking->reaches[stream->index];
    if (reach->has_scheduler)
        scheduler_lose(&tracking->scheduler, stream);
    for (size_t i = 0; tracking->scheduler.tree && i < tracking->rules->list.count; i++) {
        const struct state_rule *rule = &tracking->rules->list.items[i];
        uint32_t root = !reach->has_rule[i]                 ? NO_NODE
                        : rule->target.kind == TERM_SECTION ? find_section(tracking, stream, false)
                                                            : ROOT_NODE;
        if (root != NO_NODE)
            forget_targets(&tracking->tree, root, rule, rule->target.path);
    }
}

static bool open_gap(struct tracking *tracking, const struct stream *stream, int64_t end_ns)
{
    struct stream_reach *reach = &tracking->reaches[stream->index];
    if (!find_reach(tracking, stream) ||
        (!reach->is_in_gap && !VECTOR_PUSH(&tracking->streams_in_gaps, stream)))
        return false;
    reach->gap_end_ns = reach->is_in_gap ? MAX(reach->gap_end_ns, end_ns) : end_ns;
    reach->is_in_gap = true;
    tracking->scheduler.has_open_gap |= reach->has_scheduler;
    forget_reach(tracking, stream);
    return true;
}

/* What other streams set during a gap could have been changed by its end. */
static void close_gaps(struct tracking *tracking, const struct event *event)
{
    size_t kept = 0;
    tracking->scheduler.has_open_gap = tracking->lacks_stream;
    for (size_t i = 0; i < tracking->streams_in_gaps.count; i++) {
        const struct stream *stream = tracking->streams_in_gaps.items[i];
        struct stream_reach *reach = &tracking->reaches[stream->index];
        reach->is_in_gap = stream != event->packet->stream && event->time_ns <= reach->gap_end_ns;
        if (reach->is_in_gap) {
            tracking->streams_in_gaps.items[kept++] = stream;
            tracking->scheduler.has_open_gap |= reach->has_scheduler;
        } else {
            tracking->tree.now_ns =
                MAX(tracking->tree.now_ns, MIN(event->time_ns, reach->gap_end_ns));
            forget_reach(tracking, stream);
        }
    }
    tracking->streams_in_gaps.count = kept;
}

static bool hear(void *context, const struct notice *notice, int64_t time_ns)
{
    struct tracking *tracking = context;
    struct time_range *times = &tracking->tree.journal->ending.times;
    if (notice->shown.kind == SPUR_NOTICE_WARNING || notice->spares_events || !notice->stream)
        return true;
    /* Damage is told even past the selected time, which must not last until then. */
    if (time_ns > selection_range(tracking->selection, notice->stream->index).end_ns)
        return true;
    if (times->begin_ns != SPUR_NO_TIME)
        times->end_ns = tracking->tree.now_ns = MAX(tracking->tree.now_ns, time_ns);
    return open_gap(tracking, notice->stream,
                    notice->shown.end_ns == SPUR_NO_TIME ? INT64_MAX : notice->shown.end_ns);
}

static int compare_ends_latest_first(const void *a, const void *b)
{
    return COMPARE(((const struct cut_stream *)b)->due_ns, ((const struct cut_stream *)a)->due_ns);
}

static bool add_cut_streams(struct tracking *tracking, const struct trace *trace, bool is_whole)
{
    int64_t end_ns = streams_range(trace->streams, trace->stream_count).end_ns;
    for (size_t i = 0; i < trace->stream_count; i++) {
        int64_t own_ns = is_whole ? end_ns : trace->streams[i]->range.end_ns;
        struct cut_stream cut = {trace->streams[i], own_ns,
                                 (int128_t)own_ns + (is_whole ? MOST_STOP_SKEW_NS : 0)};
        if (cut.end_ns != SPUR_NO_TIME && !VECTOR_PUSH(&tracking->cut_streams, cut))
            return false;
    }
    return true;
}

/*
 * In a trace that is unfinished or lacks packets, any stream may have gone on past its end. A
 * kernel surely has, if its programs' traces go on.
 */
static bool list_cut_streams(struct tracking *tracking, const struct inputs *inputs)
{
    const struct trace *listed = NULL;
    tracking->cut_streams.count = 0;
    for (size_t i = 0; i < inputs->gaps.list.count; i++) {
        const struct trace *trace = inputs->gaps.list.items[i].trace;
        if (trace && trace != listed && !add_cut_streams(tracking, trace, false))
            return false;
        listed = trace;
    }
    const trace_list *traces = &inputs->traces;
    bool has_others =
        traces->count > 1 && traces_count_schedules(traces->items, traces->count) == 1;
    for (size_t i = 0; has_others && i < traces->count; i++)
        if (traces->items[i]->has_switches && !add_cut_streams(tracking, traces->items[i], true))
            return false;
    VECTOR_SORT(&tracking->cut_streams, compare_ends_latest_first);
    return true;
}

static bool pass_cut_ends(struct tracking *tracking, int64_t time_ns)
{
    for (size_t *count = &tracking->cut_streams.count; *count; --*count) {
        struct cut_stream cut = tracking->cut_streams.items[*count - 1];
        if (cut.due_ns >= time_ns)
            break;
        if (tracking->tree.now_ns != SPUR_NO_TIME)
            tracking->tree.now_ns = MAX(tracking->tree.now_ns, cut.end_ns);
        if (!open_gap(tracking, cut.stream, INT64_MAX))
            return false;
    }
    return true;
}

/* Passes */

static bool visit(void *context, unsigned worker, const struct event *events, size_t count,
                  struct notices *faults)
{
    (void)worker;
    struct tracking *tracking = context;
    struct state_tree *tree = &tracking->tree;
    struct scheduler *scheduler = &tracking->scheduler;
    struct time_range *times = &tree->journal->ending.times;
    struct spur_error error;
    for (const struct event *event = events; event < events + count && !tree->failed; event++) {
        if (event->class->index == OWN_CLASS_INDEX)
            arena_reset(&tracking->probing.own_arena);
        const struct class_rules *class =
            class_cache_get(&tracking->classes, event->class, &tracking->probing.own_arena);
        if (!class)
            return false;
        if (UNLIKELY(class->is_past_cut) && !class->decoder)
            continue;
        if (UNLIKELY(tracking->cut_streams.count) && !pass_cut_ends(tracking, event->time_ns))
            return false;
        if (UNLIKELY(tracking->streams_in_gaps.count))
            close_gaps(tracking, event);
        /* A journal is searched by time, so its time never goes back. */
        times->end_ns = tree->now_ns = MAX(tree->now_ns, event->time_ns);
        times->begin_ns = times->begin_ns == SPUR_NO_TIME ? event->time_ns : times->begin_ns;
        if (class->decoder &&
            !decoding_run_as(&tracking->probing.decoding, class->decoder, event, &error)) {
            notices_add_error(faults, &error);
            continue;
        }
        if (class->scheduling)
            scheduler_take(scheduler, class->scheduling, event, tracking->probing.decoding.values);
        tracking->event = event;
        for (size_t i = 0; scheduler->tree && i < class->count; i++) {
            tracking->bindings = class->rules[i].bindings;
            run_rule(tracking, class->rules[i].rule);
        }
    }
    /* Once a second pass is certain, the first need write no more. */
    if (scheduler->refuted.count && !scheduler->has_judged)
        scheduler->tree = NULL;
    if (journal_wants_checkpoint(tree->journal))
        tree_write_checkpoint(tree);
    return !tree->failed && !scheduler->failed && !tracking->stack.failed && !tracking->name.failed;
}

static bool run_pass(struct tracking *tracking, const struct selection *selection, unsigned threads,
                     struct journal *journal, struct notices *notices, struct spur_error *error)
{
    const struct inputs *inputs = selection->inputs;
    tree_free(&tracking->tree);
    tracking->tree =
        (struct state_tree){.journal = journal, .error = error, .now_ns = SPUR_NO_TIME};
    tracking->scheduler.tree = &tracking->tree;
    tracking->scheduler.has_open_gap = tracking->lacks_stream;
    tracking->streams_in_gaps.count = 0;
    journal->ending.times = (struct time_range){SPUR_NO_TIME, SPUR_NO_TIME};
    for (size_t i = 0; i < inputs->streams.count; i++) {
        const struct stream *stream = inputs->streams.items[i];
        tracking->reaches[i].is_in_gap = false;
        if (stream->lacks_start && !open_gap(tracking, stream, stream->range.begin_ns))
            return false;
    }
    return list_cut_streams(tracking, inputs) &&
           tally_listening(selection, threads, &(struct visitor){visit, tracking}, hear,
                           &journal->ending.tally, notices);
}

bool state_track(const struct selection *selection, const struct state_rules *rules,
                 unsigned threads, struct journal *journal, struct notices *notices,
                 struct spur_error *error)
{
    const struct inputs *inputs = selection->inputs;
    struct tracking tracking = {
        .selection = selection, .rules = rules, .names_traces = inputs->traces.count > 1};
    struct notices repeated = {0};
    for (size_t i = 0; i < rules->list.count; i++)
        tracking.sets_sections |= rules->list.items[i].target.kind == TERM_SECTION;
    for (size_t i = 0; i < inputs->traces.count; i++)
        tracking.lacks_stream |=
            inputs->traces.items[i]->lacks_stream && inputs->traces.items[i]->has_switches;
    tracking.reaches = ARENA_ARRAY(&tracking.arena, struct stream_reach, inputs->streams.count + 1);
    bool tracked =
        class_cache_init(&tracking.classes, inputs->class_index_count, compile_class, &tracking) &&
        tracking.reaches && run_pass(&tracking, selection, threads, journal, notices, error);
    if (tracked && scheduler_judge(&tracking.scheduler)) {
        selection_expect_pass(selection);
        tracking.tree.failed = !journal_restart(journal, error);
        tracked = !tracking.tree.failed &&
                  run_pass(&tracking, selection, threads, journal, &repeated, error) &&
                  !notices_lack_memory(&repeated);
    }
    tracked = tracked && !tracking.scheduler.failed && !tracking.tree.failed;
    if (!tracked && !tracking.tree.failed)
        error_set(error, SPUR_ENOMEM, "out of memory");
    class_cache_free(&tracking.classes);
    tree_free(&tracking.tree);
    scheduler_free(&tracking.scheduler);
    notices_free(&repeated);
    VECTOR_FREE(&tracking.streams_in_gaps);
    VECTOR_FREE(&tracking.cut_streams);
    arena_free(&tracking.arena);
    probing_free(&tracking.probing);
    buffer_free(&tracking.stack);
    buffer_free(&tracking.name);
    return tracked;
}

bool state_check_rules(const struct inputs *inputs, const struct state_rules *rules,
                       struct notices *notices)
{
    VECTOR(const struct event_class *) classes = {0};
    bool sound = true;
    for (const struct state_rule *rule = rules->list.items;
         sound && rule && rule < rules->list.items + rules->list.count; rule++) {
        classes.count = 0;
        for (size_t i = 0; i < inputs->traces.count && !rule->is_built_in; i++)
            for (size_t j = 0; j < inputs->traces.items[i]->class_count && sound; j++)
                if (rule_is_for(rule, inputs->traces.items[i]->classes[j]))
                    sound = VECTOR_PUSH(&classes, inputs->traces.items[i]->classes[j]);
        if (!rule->is_built_in && classes.count == 0)
            notices_warn(notices, "no event name matches \"%s\", so the rule %s never applies",
                         rule->events, rule->text);
        for (uint32_t i = 0; i < rule->expression_count; i++)
            expression_check(
                rule->expressions[i],
                &(struct vocabulary){.classes = classes.items, .class_count = classes.count},
                notices);
    }
    VECTOR_FREE(&classes);
    return sound;
}
