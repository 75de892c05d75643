#include "query/spans/profile.h"

#include "base/quote.h"
#include "base/threads.h"
#include "model/name_pattern.h"

enum {
    FEWEST_SPANS_FOR_THREADS = 100000
};

struct profiling {
    struct span_sink sink;
    struct profile *profile;
    struct span_sink *other;
    bool keeps_open; /* the pass before has found those */
};

static NOINLINE bool make_room(struct profile *profile, const struct span *span)
{
    bool sound = true;
    while (sound && profile->by_number.count <= span->name)
        sound = VECTOR_PUSH(&profile->by_number, (struct span_name){0});
    while (sound && profile->by_path.count <= span->path)
        sound = VECTOR_PUSH(&profile->by_path, (struct call_node){0});
    return sound;
}

static void count_open(struct open_begins *begins, const struct span *span)
{
    begins->since_ns = begins->count++ ? MIN(begins->since_ns, span->begin_ns) : span->begin_ns;
}

static bool take_spans(struct span_sink *sink, const struct span *spans, size_t count)
{
    struct profile *profile = ((struct profiling *)sink)->profile;
    for (const struct span *span = spans; span < spans + count; span++) {
        if (UNLIKELY(span->name >= profile->by_number.count ||
                     span->path >= profile->by_path.count) &&
            !make_room(profile, span))
            return false;
        struct span_name *name = &profile->by_number.items[span->name];
        if (UNLIKELY(span->fate == FATE_OPEN)) {
            count_open(&name->open, span);
            if (span->duration_ns)
                count_open(&name->left, span);
            continue;
        }
        name->self_ns += span->self_ns;
        if (span->path) {
            struct call_node *node = &profile->by_path.items[span->path];
            node->count++;
            node->total_ns += MIN(span->duration_ns, UINT64_MAX - node->total_ns);
            node->self_ns += MIN(span->self_ns, UINT64_MAX - node->self_ns);
        }
        if (!distribution_add_unsigned(&name->durations, span->duration_ns) ||
            (profile->slowest.wanted && !slowest_consider(&profile->slowest, span)))
            return false;
    }
    struct span_sink *other = ((struct profiling *)sink)->other;
    return !other || other->take(other, spans, count);
}

static void forget_spans(struct span_sink *sink)
{
    struct profiling *profiling = (struct profiling *)sink;
    struct profile *profile = profiling->profile;
    for (size_t i = 0; i < profile->by_number.count; i++) {
        struct span_name *name = &profile->by_number.items[i];
        distribution_free(&name->durations);
        name->self_ns = 0;
        name->summary.count = 0;
        if (!profiling->keeps_open)
            name->open.count = name->left.count = 0;
    }
    profile->by_path.count = profile->paths.count = 0;
    slowest_free(&profile->slowest);
    if (profiling->other)
        profiling->other->forget(profiling->other);
}

/* Putting in order */

static int compare_totals(const void *a, const void *b)
{
    const struct span_name *left = *(struct span_name *const *)a,
                           *right = *(struct span_name *const *)b;
    int order = COMPARE(right->summary.integer_sum, left->summary.integer_sum);
    return order ? order : strcmp(left->text, right->text);
}

static int compare_open(const void *a, const void *b)
{
    const struct span_name *left = *(struct span_name *const *)a,
                           *right = *(struct span_name *const *)b;
    int order = COMPARE(left->open.since_ns, right->open.since_ns);
    return order ? order : strcmp(left->text, right->text);
}

static int compare_nodes(const void *a, const void *b)
{
    const struct call_node *left = *(struct call_node *const *)a,
                           *right = *(struct call_node *const *)b;
    int order = COMPARE(right->total_ns, left->total_ns);
    return order ? order : strcmp(left->name, right->name);
}

static bool is_wanted(const struct selection *selection, const char *name)
{
    bool wanted = !selection->patterns.count;
    for (size_t i = 0; i < selection->patterns.count && !wanted; i++)
        wanted = name_matches(selection->patterns.items[i], name);
    return wanted;
}

static void sum_up_name(void *context, size_t number, unsigned worker)
{
    (void)worker;
    struct span_name *name = &((struct profile *)context)->by_number.items[number];
    if (name->summary.count != name->durations.count)
        name->summary = distribution_sum_up(&name->durations);
}

static bool list_names(struct profile *profile, const struct selection *selection, unsigned threads)
{
    threads_for_each(profile->tally.events < FEWEST_SPANS_FOR_THREADS ? 1 : threads,
                     profile->by_number.count, sum_up_name, profile);
    for (uint32_t number = 1; number < profile->by_number.count; number++) {
        struct span_name *name = &profile->by_number.items[number];
        name->text = span_classes_text(&selection->folding->classes, number);
        name->sources = span_classes_sources(&selection->folding->classes, number);
        if ((name->summary.count && !VECTOR_PUSH(&profile->names, name)) ||
            (name->open.count && is_wanted(selection, name->text) &&
             !VECTOR_PUSH(&profile->open, name)))
            return false;
    }
    VECTOR_SORT(&profile->names, compare_totals);
    VECTOR_SORT(&profile->open, compare_open);
    return true;
}

/* A path's number is above its parent's. Those with no selected span at or below them stay out. */
static bool link_tree(struct profile *profile, const span_paths *paths, struct folding *folding)
{
    VECTOR(struct call_node *) nodes = {0};
    bool sound = true;
    for (size_t number = profile->by_path.count; sound && number-- > 1;) {
        struct call_node *node = &profile->by_path.items[number];
        struct span_path path = paths->items[number - 1];
        if (!node->count && !node->name)
            continue;
        node->name = span_classes_text(&folding->classes, path.name);
        node->parent = path.parent ? &profile->by_path.items[path.parent] : &profile->root;
        node->parent->name = "";
        sound = VECTOR_PUSH(&nodes, node);
    }
    VECTOR_SORT(&nodes, compare_nodes);
    for (size_t i = nodes.count; i-- > 0;) {
        struct call_node *node = nodes.items[i];
        node->next = node->parent->first_child;
        node->parent->first_child = node;
    }
    VECTOR_FREE(&nodes);
    return sound;
}

/* Passes */

static void drop_state(struct profile *profile)
{
    pairing_state_free(profile->state);
    profile->state = NULL;
}

/* The state goes if the result is wrong. */
static bool run_with_state(struct profile *profile, struct pass_request pass,
                           struct spur_error *error)
{
    struct pass_result result;
    profile->names.count = profile->open.count = 0;
    profile->root.first_child = NULL;
    for (size_t i = 0; i < profile->by_number.count; i++)
        profile->by_number.items[i].open = profile->by_number.items[i].left;
    for (size_t i = 0; i < profile->by_path.count; i++)
        profile->by_path.items[i].first_child = NULL;
    if (!(pass.state = profile->state = profile->state ? profile->state : pairing_state_new()))
        return fail_memory(error);
    if (!pass_run(&pass, &result, error))
        return false;
    tally_add(&profile->gathered, &result.tally);
    profile->tally = profile->gathered;
    pass.folding->counts = result.counts;
    if (result.needs_index || result.spoils_state || !slowest_can_print(&profile->slowest))
        drop_state(profile);
    return true;
}

static bool run_passes(struct profiling *profiling, struct pass_request *pass,
                       struct spur_error *error)
{
    struct folding *folding = pass->folding;
    struct pass_result result = {.needs_index = pass_needs_index(pass->selection)};
    if (!result.needs_index && !pass_run(pass, &result, error))
        return false;
    folding->counts = result.counts;
    if (result.needs_index) {
        notices_free(pass->notices);
        forget_spans(pass->sink);
        if (!folding_pair(folding, pass->selection, pass->threads, pass->sink, pass->warnings,
                          error))
            return false;
        profiling->keeps_open = true;
        pass->kind = PASS_FOLDED;
        pass->skips_system_calls = false;
        if (!pass_run(pass, &result, error))
            return false;
        folding->counts.meets_loss |= result.counts.meets_loss;
    }
    profiling->profile->tally = result.tally;
    return true;
}

bool profile_gather(const struct profile_request *request, struct profile *profile,
                    struct notices *notices, struct spur_error *error)
{
    struct profiling profiling = {
        {take_spans, forget_spans}, .profile = profile, .other = request->sink};
    struct notices met = {0};
    struct pass_request pass = {.selection = request->selection,
                                .folding = request->selection->folding,
                                .threads = request->threads,
                                .kind = PASS_DIRECT,
                                .warnings = notices,
                                .sink = &profiling.sink,
                                .paths = request->wants_tree ? &profile->paths : NULL,
                                .wants_places = request->slowest_count > 0 || request->sink,
                                .skips_system_calls = request->may_skip_system_calls,
                                .notices = &met};
    profile->slowest.wanted = request->slowest_count;
    bool resumes = profile->state != NULL, sound = true;
    if (request->may_resume && pass_can_resume(request->selection))
        sound = run_with_state(profile, pass, error);
    else
        drop_state(profile);
    if (sound && !profile->state) {
        notices_free(&met);
        if (resumes)
            return true;
        sound = run_passes(&profiling, &pass, error);
    }
    sound =
        sound &&
        ((list_names(profile, request->selection, request->threads) &&
          link_tree(profile, &profile->paths, pass.folding) &&
          slowest_print(&profile->slowest, request->selection,
                        profile->was_folded = pass.kind == PASS_FOLDED, request->printer, &met)) ||
         fail_memory(error));
    for (size_t i = 0; i < met.list.count; i++)
        notices_add(notices, &met.list.items[i]);
    notices_free(&met);
    return sound;
}

void profile_free(struct profile *profile)
{
    for (size_t i = 0; i < profile->by_number.count; i++)
        distribution_free(&profile->by_number.items[i].durations);
    slowest_free(&profile->slowest);
    VECTOR_FREE(&profile->names);
    VECTOR_FREE(&profile->open);
    VECTOR_FREE(&profile->by_number);
    VECTOR_FREE(&profile->by_path);
    VECTOR_FREE(&profile->paths);
    drop_state(profile);
    *profile = (struct profile){0};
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

/* A semicolon parts the frames, so one in a name becomes a colon. */
bool profile_fold_stacks(const struct profile *profile,
                         bool (*take)(void *context, const struct buffer *stack, uint64_t self_ns),
                         void *context)
{
    struct buffer stack = {0};
    VECTOR(size_t) ends = {0};
    size_t depth = 0;
    bool sound = true;
    for (const struct call_node *node = &profile->root;
         sound && (node = call_node_after(node, &depth));) {
        ends.count = MIN(ends.count, depth - 1);
        stack.size = ends.count ? ends.items[ends.count - 1] : 0;
        buffer_puts(&stack, ends.count ? ";" : "");
        size_t start = stack.size;
        buffer_put_printable(&stack, node->name);
        for (size_t i = start; i < stack.size; i++)
            stack.data[i] = stack.data[i] == ';' ? ':' : stack.data[i];
        sound = !stack.failed && VECTOR_PUSH(&ends, stack.size) &&
                (!node->self_ns || take(context, &stack, node->self_ns));
    }
    buffer_free(&stack);
    VECTOR_FREE(&ends);
    return sound;
}
