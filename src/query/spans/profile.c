#include "query/spans/profile.h"

#include "query/spans/folding.h"
#include "query/spans/nesting.h"

enum {
    TAG_NAME,
    TAG_NODE,
    DURATION_PLACE = OWNER_SUBSTREAM + 1,
};

struct profiled_class {
    struct span_name *name;
    const struct event_class *decoder;
    struct place places[DURATION_PLACE + 1]; /* the owner's parts first */
};

struct profiling {
    const struct profile_request *request;
    struct profile *profile;
    struct class_cache classes;
    struct table names;
    struct table nodes; /* by parent and name */
    VECTOR(struct call_node *) all_nodes;
    struct nesting nesting;
    struct probing probing;
    struct buffer line;
    uint64_t span_count;
};

static struct span_name *find_name(struct profiling *profiling, const char *text)
{
    struct profile *profile = profiling->profile;
    void **slot = table_slot(&profiling->names, text, strlen(text));
    if (!slot || *slot)
        return slot ? *slot : NULL;
    struct span_name *name = calloc(1, sizeof *name);
    if (name && (name->text = arena_printf(&profile->arena, "%s", text)) &&
        VECTOR_PUSH(&profile->names, name))
        return *slot = name;
    free(name);
    return NULL;
}

static const void *compile_class(void *context, const struct event_class *class,
                                 struct arena *arena)
{
    struct profiled_class *compiled = ARENA_NEW(arena, struct profiled_class);
    if (!compiled || !(compiled->name = find_name(context, class->name ? class->name : "")))
        return NULL;
    for (enum owner_part part = 0; part <= OWNER_SUBSTREAM; part++)
        compiled->places[part] = place_of_lane(class, part);
    compiled->places[DURATION_PLACE] = place_of_extra(class->duration_end, SPUR_KIND_UNSIGNED);
    return (compiled->decoder =
                class_narrow(class, compiled->places, COUNT_OF(compiled->places), arena))
               ? compiled
               : NULL;
}

static struct call_node *find_node(struct profiling *profiling, struct call_node *parent,
                                   const struct span_name *name)
{
    const void *key[] = {parent, name};
    void **slot = table_slot(&profiling->nodes, key, sizeof key);
    if (!slot || *slot)
        return slot ? *slot : NULL;
    struct call_node *node =
        arena_copy(&profiling->profile->arena, &(struct call_node){.name = name, .parent = parent},
                   sizeof *node);
    return node && VECTOR_PUSH(&profiling->all_nodes, node) ? (*slot = node) : NULL;
}

static bool add_to_tree(struct profiling *profiling, const struct span_name *name,
                        uint64_t duration_ns, const struct nesting_result *nested)
{
    struct call_node *parent =
        nested->parent ? nested->parent->tags[TAG_NODE] : &profiling->profile->root;
    struct call_node *node = find_node(profiling, parent, name);
    if (!node)
        return false;
    node->count++;
    node->total_ns += MIN(duration_ns, UINT64_MAX - node->total_ns);
    node->self_ns += MIN(duration_ns, UINT64_MAX - node->self_ns);
    parent->self_ns -= MIN(nested->newly_covered_ns, parent->self_ns);
    if (nested->span)
        nested->span->tags[TAG_NODE] = node;
    return true;
}

static int compare_slow(const void *a, const void *b)
{
    const struct slow_span *left = a, *right = b;
    int order = COMPARE(right->duration_ns, left->duration_ns);
    return order ? order : COMPARE(left->number, right->number);
}

static void trim_slowest(struct profile *profile, size_t count)
{
    VECTOR_SORT(&profile->slowest, compare_slow);
    while (profile->slowest.count > count)
        free(profile->slowest.items[--profile->slowest.count].line);
}

/* The list grows to twice its size, and is then cut back, which settles the least that can enter.
 */
static bool consider_slow(struct profiling *profiling, const struct event *event,
                          uint64_t duration_ns, struct notices *faults)
{
    struct profile *profile = profiling->profile;
    size_t wanted = profiling->request->slowest_count;
    if (profiling->span_count >= 2 * wanted &&
        duration_ns <= profile->slowest.items[wanted - 1].duration_ns)
        return true;
    struct printer *printer = profiling->request->printer;
    struct buffer *line = &profiling->line;
    line->size = 0;
    if (!printer->print(printer, &(struct slice){&event, 1, .previous_time_ns = SPUR_NO_TIME}, line,
                        faults))
        return false;
    struct slow_span span = {duration_ns, profiling->span_count, malloc(line->size + 1),
                             line->size};
    if (!span.line || !VECTOR_PUSH(&profile->slowest, span)) {
        free(span.line);
        return false;
    }
    memcpy(span.line, line->data, line->size);
    if (profile->slowest.count == 2 * wanted)
        trim_slowest(profile, wanted);
    return true;
}

static bool add_span(struct profiling *profiling, const struct profiled_class *class,
                     const struct event *event, struct notices *faults)
{
    const struct profile_request *request = profiling->request;
    const struct stream *stream = event->packet->stream;
    const struct spur_value *values[DURATION_PLACE + 1];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = place_value(class->places[i], event->packet->context,
                                profiling->probing.decoding.values);
    uint64_t duration_ns = (uint64_t)owner_number(values[DURATION_PLACE], 0);
    int64_t thread = owner_number(values[OWNER_THREAD], -1 - (int64_t)stream->index);
    struct lane_key key = {(uintptr_t)stream->trace, owner_number(values[OWNER_PROCESS], -1),
                           thread, owner_number(values[OWNER_SUBSTREAM], 0)};
    /* Spans that are paired by a key overlap by chance, not because one causes the other. */
    struct nesting_result nested = {0};
    if (!request->selection->folding->rules.key &&
        !nesting_add(&profiling->nesting, &key, event->time_ns, duration_ns, &nested))
        return false;
    class->name->self_ns += duration_ns;
    if (nested.span)
        nested.span->tags[TAG_NAME] = class->name;
    if (nested.parent)
        ((struct span_name *)nested.parent->tags[TAG_NAME])->self_ns -= nested.newly_covered_ns;
    bool added =
        distribution_add(&class->name->durations,
                         &(struct filter_value){.kind = FILTER_UNSIGNED, .as.u64 = duration_ns}) &&
        (!request->wants_tree || add_to_tree(profiling, class->name, duration_ns, &nested)) &&
        (!request->slowest_count || consider_slow(profiling, event, duration_ns, faults));
    profiling->span_count++;
    return added;
}

static bool visit(void *context, unsigned worker, const struct event *events, size_t count,
                  struct notices *faults)
{
    (void)worker;
    struct profiling *profiling = context;
    struct probing *probing = &profiling->probing;
    struct spur_error error;
    for (const struct event *event = events; event < events + count; event++) {
        if (event->class->index == OWN_CLASS_INDEX)
            arena_reset(&probing->own_arena);
        const struct profiled_class *class =
            class_cache_get(&profiling->classes, event->class, &probing->own_arena);
        if (class && !decoding_run_as(&probing->decoding, class->decoder, event, &error))
            notices_add_error(faults, &error);
        else if (!class || !add_span(profiling, class, event, faults))
            return false;
    }
    return true;
}

static bool is_span(void *context, const struct event_class *class)
{
    const struct folding *folding = context;
    return folding->rules.begin ? class_is_folded(class) : class->duration_end != 0;
}

static int compare_names(const void *a, const void *b)
{
    const struct span_name *left = *(struct span_name *const *)a,
                           *right = *(struct span_name *const *)b;
    int order = COMPARE(right->summary.integer_sum, left->summary.integer_sum);
    return order ? order : strcmp(left->text, right->text);
}

static int compare_nodes(const void *a, const void *b)
{
    const struct call_node *left = *(struct call_node *const *)a,
                           *right = *(struct call_node *const *)b;
    int order = COMPARE(right->total_ns, left->total_ns);
    return order ? order : strcmp(left->name->text, right->name->text);
}

static void put_in_order(struct profiling *profiling)
{
    struct profile *profile = profiling->profile;
    for (size_t i = 0; i < profile->names.count; i++)
        profile->names.items[i]->summary = distribution_sum_up(&profile->names.items[i]->durations);
    VECTOR_SORT(&profile->names, compare_names);
    VECTOR_SORT(&profiling->all_nodes, compare_nodes);
    for (size_t i = profiling->all_nodes.count; i-- > 0;) {
        struct call_node *node = profiling->all_nodes.items[i];
        node->next = node->parent->first_child;
        node->parent->first_child = node;
    }
    trim_slowest(profile, profiling->request->slowest_count);
}

bool profile_gather(const struct profile_request *request, struct profile *profile,
                    struct notices *notices)
{
    struct selection *selection = request->selection;
    struct profiling profiling = {.request = request, .profile = profile};
    bool gathered = class_cache_init(&profiling.classes, selection->inputs->class_index_count,
                                     compile_class, &profiling) &&
                    selection_judge_classes(selection, is_span, selection->folding) &&
                    tally_in_order(selection, request->threads,
                                   &(struct visitor){visit, &profiling}, &profile->tally, notices);
    if (gathered)
        put_in_order(&profiling);
    class_cache_free(&profiling.classes);
    table_free(&profiling.names);
    table_free(&profiling.nodes);
    VECTOR_FREE(&profiling.all_nodes);
    nesting_free(&profiling.nesting);
    probing_free(&profiling.probing);
    buffer_free(&profiling.line);
    return gathered;
}

void profile_free(struct profile *profile)
{
    for (size_t i = 0; i < profile->names.count; i++) {
        distribution_free(&profile->names.items[i]->durations);
        free(profile->names.items[i]);
    }
    trim_slowest(profile, 0);
    VECTOR_FREE(&profile->names);
    VECTOR_FREE(&profile->slowest);
    arena_free(&profile->arena);
}

const struct call_node *call_node_after(const struct call_node *node, size_t *depth)
{
    if (node->first_child) {
        ++*depth;
        return node->first_child;
    }
    for (; node && !node->next; node = node->parent)
        --*depth;
    return node ? node->next : NULL;
}
