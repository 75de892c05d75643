#include "query/state/tracking.h"

#include "model/limits.h"
#include "query/expression/checks.h"
#include "query/state/tree.h"

struct bound_rule {
    const struct rule *rule;
    struct binding *bindings; /* of its expressions */
};

struct class_rules {
    const struct event_class *decoder; /* NULL if no rule is for the class */
    struct bound_rule *rules;
    size_t count;
};

struct tracking {
    const struct rules *rules;
    bool sets_sections;
    bool names_traces; /* besides streams, in the keys of sections */
    struct state_tree tree;
    struct class_cache classes;
    struct probing probing;
    /* The terms being worked out, the innermost last. */
    struct buffer stack;
    struct buffer name;
    const struct event *event;
    const struct binding *bindings;
    bool lacked_state; /* a key's path had no value */
};

static const void *compile_class(void *context, const struct event_class *class,
                                 struct arena *arena)
{
    const struct rules *rules = ((const struct tracking *)context)->rules;
    VECTOR(struct bound_rule) bound = {0};
    VECTOR(struct place) places = {0};
    bool sound = true;
    for (size_t i = 0; sound && i < rules->list.count; i++) {
        const struct rule *rule = &rules->list.items[i];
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
    struct class_rules *compiled = sound ? ARENA_NEW(arena, struct class_rules) : NULL;
    if (compiled && bound.count) {
        *compiled = (struct class_rules){
            class_narrow(class, places.items, places.count, arena),
            arena_copy(arena, bound.items, bound.count * sizeof *bound.items), bound.count};
        compiled = compiled->decoder && compiled->rules ? compiled : NULL;
    }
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
    if (has_keys && term->kind == TERM_SECTION) {
        const struct stream *stream = tracking->event->packet->stream;
        size_t start = tracking->stack.size;

        state_value_encode(&(struct filter_value){.kind = FILTER_TEXT, .as.text = ""},
                           &tracking->stack);
        if (tracking->names_traces)
            buffer_printf(&tracking->stack, "%s/", stream->trace->name);
        buffer_puts(&tracking->stack, stream->name);
        *node = find_child(tracking, ROOT_NODE, "section",
                           stacked(tracking, start, tracking->stack.size), adds);
    }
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
    buffer_append(&tracking->stack, value.bytes, value.size);
    if (value.size || (term->kind != TERM_EVENT && term->kind != TERM_SECTION))
        return true;
    struct filter_value result =
        probe_value(&tracking->bindings[term->expression], &tracking->probing, tracking->event);
    state_value_encode(&result, &tracking->stack);
    return result.kind != FILTER_MISSING;
}

static bool condition_holds(struct tracking *tracking, const struct rule *rule)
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

static void run_rule(struct tracking *tracking, const struct rule *rule)
{
    tracking->stack.size = 0;
    if (!condition_holds(tracking, rule))
        return;
    tracking->stack.size = 0;
    if (!push_term(tracking, &rule->value))
        return;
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

static bool visit(void *context, unsigned worker, const struct event *events, size_t count,
                  struct notices *faults)
{
    (void)worker;
    struct tracking *tracking = context;
    struct state_tree *tree = &tracking->tree;
    struct time_range *times = &tree->journal->ending.times;
    struct spur_error error;
    for (const struct event *event = events; event < events + count && !tree->failed; event++) {
        /* A journal is searched by time, so its time never goes back. */
        times->end_ns = tree->now_ns = MAX(tree->now_ns, event->time_ns);
        times->begin_ns = times->begin_ns == SPUR_NO_TIME ? event->time_ns : times->begin_ns;
        if (event->class->index == OWN_CLASS_INDEX)
            arena_reset(&tracking->probing.own_arena);
        const struct class_rules *class =
            class_cache_get(&tracking->classes, event->class, &tracking->probing.own_arena);
        if (!class)
            return false;
        if (class->decoder &&
            !decoding_run_as(&tracking->probing.decoding, class->decoder, event, &error)) {
            notices_add_error(faults, &error);
            continue;
        }
        tracking->event = event;
        for (size_t i = 0; i < class->count; i++) {
            tracking->bindings = class->rules[i].bindings;
            run_rule(tracking, class->rules[i].rule);
        }
    }
    if (journal_wants_checkpoint(tree->journal))
        tree_write_checkpoint(tree);
    return !tree->failed && !tracking->stack.failed && !tracking->name.failed;
}

bool state_track(const struct selection *selection, const struct rules *rules, unsigned threads,
                 struct journal *journal, struct notices *notices, struct spur_error *error)
{
    struct tracking tracking = {
        .rules = rules,
        .tree = {.journal = journal, .error = error, .now_ns = SPUR_NO_TIME},
        .names_traces = selection->inputs->traces.count > 1};
    for (size_t i = 0; i < rules->list.count; i++)
        tracking.sets_sections |= rules->list.items[i].target.kind == TERM_SECTION;
    journal->ending.times = (struct time_range){SPUR_NO_TIME, SPUR_NO_TIME};
    bool tracked = class_cache_init(&tracking.classes, selection->inputs->class_index_count,
                                    compile_class, &tracking) &&
                   tally_in_order(selection, threads, &(struct visitor){visit, &tracking},
                                  &journal->ending.tally, notices);
    if (!tracked && !tracking.tree.failed)
        error_set(error, SPUR_ENOMEM, "out of memory");
    class_cache_free(&tracking.classes);
    tree_free(&tracking.tree);
    probing_free(&tracking.probing);
    buffer_free(&tracking.stack);
    buffer_free(&tracking.name);
    return tracked;
}

bool state_check_rules(const struct inputs *inputs, const struct rules *rules,
                       struct notices *notices)
{
    VECTOR(const struct event_class *) classes = {0};
    bool sound = true;
    for (const struct rule *rule = rules->list.items;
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
