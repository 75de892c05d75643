#include "query/state/answers.h"

#include "base/table.h"

struct replayed_node {
    char *path; /* NULL while there is no such node */
    struct buffer value;
    int64_t since_ns;
    bool matches;
};

struct replaying {
    const struct state_question *question;
    struct state_answer *answer;
    struct spur_error *error;
    int64_t start_ns; /* of the events */
    struct buffer pattern;
    VECTOR(struct replayed_node) nodes;
    struct table totals; /* by path and value: the position, plus 1 */
    struct buffer key;
};

static bool add_to_total(struct replaying *replaying, const struct stay *stay)
{
    struct state_answer *answer = replaying->answer;
    struct buffer *key = &replaying->key;
    size_t path_size = strlen(stay->path) + 1;
    key->size = 0;
    buffer_append(key, stay->path, path_size);
    buffer_append(key, stay->value.bytes, stay->value.size);
    void **slot = key->failed ? NULL : table_slot(&replaying->totals, key->data, key->size);
    if (slot && !*slot) {
        const char *copy = arena_copy(&answer->arena, key->data, key->size);
        if (!copy ||
            !VECTOR_PUSH(&answer->totals,
                         (struct stay_total){copy, {copy + path_size, stay->value.size}, 0, 0, 0}))
            return false;
        *slot = (void *)(uintptr_t)answer->totals.count;
    }
    if (!slot)
        return false;
    struct stay_total *total = &answer->totals.items[(uintptr_t)*slot - 1];
    total->count++;
    total->total_ns +=
        stay->begin_ns == SPUR_NO_TIME ? 0 : (uint64_t)stay->end_ns - (uint64_t)stay->begin_ns;
    return true;
}

static bool end_stay(struct replaying *replaying, struct stay stay)
{
    const struct state_question *question = replaying->question;
    int64_t from_ns = question->times.begin_ns;
    if (stay.end_ns < from_ns || (stay.end_ns == from_ns && stay.begin_ns < from_ns))
        return true;
    stay.begin_ns = MAX(stay.begin_ns, from_ns);
    bool is_unknown = state_value_is_unknown(stay.value);
    if (is_unknown && stay.begin_ns == stay.end_ns)
        return true;
    if (question->wants_totals && !add_to_total(replaying, &stay))
        return fail_memory(replaying->error);
    return is_unknown || !question->on_stay || question->on_stay(question->context, &stay) ||
           fail(replaying->error, 0, "stopped");
}

static struct stay stay_of(const struct replayed_node *node, int64_t end_ns)
{
    return (struct stay){node->path, {node->value.data, node->value.size}, node->since_ns, end_ns};
}

static bool add_node(struct replaying *replaying, const struct change *change)
{
    while (replaying->nodes.count <= MAX(change->node, change->parent))
        if (!VECTOR_PUSH(&replaying->nodes, (struct replayed_node){0}))
            return false;
    struct replayed_node *node = &replaying->nodes.items[change->node],
                         *parent = &replaying->nodes.items[change->parent];
    struct buffer *path = &replaying->key, *pattern = &replaying->pattern;
    path->size = 0;
    if (parent->path)
        buffer_printf(path, "%s%s", parent->path,
                      change->data.size && *change->data.bytes == '[' ? "" : "/");
    buffer_append(path, change->data.bytes, change->data.size);
    if (path->failed || !path->data)
        return false;
    free(node->path);
    node->path = strndup(path->data, path->size);
    node->matches = !replaying->question->glob || parent->matches ||
                    (node->path && strcmp(replaying->question->glob, node->path) == 0) ||
                    glob_matches(pattern->data, pattern->size, path->data, path->size);
    return node->path != NULL;
}

static bool apply(void *context, const struct change *change)
{
    struct replaying *replaying = context;
    if (change->kind == CHANGE_ADD)
        return add_node(replaying, change) || fail_memory(replaying->error);
    struct replayed_node *node =
        change->node < replaying->nodes.count ? &replaying->nodes.items[change->node] : NULL;
    if (!node || !node->matches)
        return true;
    struct state_value value = change->data;
    bool is_unknown = state_value_is_unknown(value);
    if (is_unknown && state_value_is_unknown(stay_of(node, 0).value))
        return true;
    if (node->value.size && !end_stay(replaying, stay_of(node, change->time_ns)))
        return false;
    node->value.size = 0;
    node->since_ns = is_unknown && value.size == STATE_UNKNOWN_SO_FAR.size ? replaying->start_ns
                                                                           : change->time_ns;
    value = is_unknown ? STATE_UNKNOWN : value;
    buffer_append(&node->value, value.bytes, value.size);
    return !node->value.failed || fail_memory(replaying->error);
}

static int compare_stays(const void *a, const void *b)
{
    return strverscmp(((const struct stay *)a)->path, ((const struct stay *)b)->path);
}

static int compare_totals(const void *a, const void *b)
{
    const struct stay_total *left = a, *right = b;
    int order = strverscmp(left->path, right->path);
    order = order ? order : COMPARE(right->total_ns, left->total_ns);
    order = order ? order
                  : memcmp(left->value.bytes, right->value.bytes,
                           MIN(left->value.size, right->value.size));
    return order ? order : COMPARE(left->value.size, right->value.size);
}

static void add_up_paths(struct stay_total *totals, size_t count)
{
    uint64_t path_ns = 0;
    for (size_t i = 0, end = 0; i < count; i++) {
        if (i == end)
            for (path_ns = 0; end < count && strcmp(totals[end].path, totals[i].path) == 0; end++)
                path_ns += totals[end].total_ns;
        totals[i].path_ns = path_ns;
    }
}

static bool end_all_stays(struct replaying *replaying, int64_t end_ns)
{
    struct state_answer *answer = replaying->answer;
    for (size_t i = 0; i < replaying->nodes.count; i++) {
        struct stay stay = stay_of(&replaying->nodes.items[i], end_ns);
        if (stay.value.size == 0)
            continue;
        stay.path = arena_printf(&answer->arena, "%s", stay.path);
        stay.value.bytes = arena_copy(&answer->arena, stay.value.bytes, stay.value.size);
        if (!stay.path || !stay.value.bytes || !VECTOR_PUSH(&answer->at_end, stay))
            return fail_memory(replaying->error);
    }
    VECTOR_SORT(&answer->at_end, compare_stays);
    size_t known = 0;
    for (size_t i = 0; i < answer->at_end.count; i++) {
        struct stay stay = answer->at_end.items[i];
        if (!end_stay(replaying, stay))
            return false;
        if (!state_value_is_unknown(stay.value))
            answer->at_end.items[known++] = stay;
    }
    answer->at_end.count = known;
    VECTOR_SORT(&answer->totals, compare_totals);
    add_up_paths(answer->totals.items, answer->totals.count);
    return true;
}

/* Brackets after a name enclose its key, as in "cpu[0]", unless a class follows: "[[:digit:]]". */
static void escape_keys(const char *glob, struct buffer *out)
{
    bool is_in_key = false;
    for (const char *at = glob, *end = glob + strlen(glob); at < end;) {
        const char *start = at;
        if (!is_in_key && *at == '[' && at > glob && at[-1] != '/' && strncmp(at, "[[:", 3) != 0) {
            is_in_key = true;
            buffer_puts(out, "\\");
            at++;
        } else {
            glob_take_single(&at, end, 0);
            is_in_key &= *start == '[' || at[-1] != ']';
        }
        buffer_append(out, start, (size_t)(at - start));
    }
}

bool state_answer(struct journal *journal, const struct state_question *question,
                  struct state_answer *answer, struct spur_error *error)
{
    struct replaying replaying = {.question = question,
                                  .answer = answer,
                                  .error = error,
                                  .start_ns = journal->ending.times.begin_ns};
    if (question->glob)
        escape_keys(question->glob, &replaying.pattern);
    bool answered =
        ((buffer_reserve(&replaying.pattern, 1) && !replaying.pattern.failed) ||
         fail_memory(error)) &&
        journal_replay(journal, question->times, apply, &replaying, error) &&
        end_all_stays(&replaying, MIN(question->times.end_ns, journal->ending.times.end_ns));
    for (size_t i = 0; i < replaying.nodes.count; i++) {
        free(replaying.nodes.items[i].path);
        buffer_free(&replaying.nodes.items[i].value);
    }
    VECTOR_FREE(&replaying.nodes);
    table_free(&replaying.totals);
    buffer_free(&replaying.pattern);
    buffer_free(&replaying.key);
    return answered;
}

void state_answer_free(struct state_answer *answer)
{
    VECTOR_FREE(&answer->at_end);
    VECTOR_FREE(&answer->totals);
    arena_free(&answer->arena);
}
