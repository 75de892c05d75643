/* Gathering the runs. verdicts.c judges them. */
#include "query/diff/diff.h"

#include "query/why/why.h"

const char *const verdict_names[VERDICTS] = {"slower", "faster", "gone", "new", "unsure", "same"};
const char *const figure_names[FIGURES] = {"count", "total", "min",   "mean", "p50",
                                           "p90",   "p99",   "p99.9", "max"};

/* NULL without memory. Both kinds of item start with their text, which is their key too unless a
 * group is given: two of those may be written alike, as 200 and "200" are. */
static void *find_item(struct table *table, const struct group *group, const char *text,
                       size_t size, size_t item_bytes, bool *is_new)
{
    void **slot = group ? table_slot(table, group->key, group->key_size)
                        : table_slot(table, size ? text : "", size);
    if (!(*is_new = slot && !*slot))
        return slot ? *slot : NULL;
    const char *copy = arena_string(&table->keys, size ? text : "", size);
    const char **item = *slot = copy ? calloc(1, item_bytes) : NULL;
    if (item)
        *item = copy;
    return item;
}

static void free_items(struct table *table)
{
    void **slot;
    for (size_t at = 0; (slot = table_next(table, &at));)
        free(*slot);
    table_free(table);
}

static struct diff_row *add_values(struct diff *diff, enum side_of_contrast side,
                                   const struct group *group, const char *name, size_t size,
                                   const struct distribution *values, const struct summary *summary)
{
    bool is_new;
    struct diff_row *row = find_item(&diff->rows_by_name, group, name, size, sizeof *row, &is_new);
    if (row && group && !row->json &&
        !(row->json = arena_printf(&diff->rows_by_name.keys, "%s", group->json)))
        return NULL;
    return row && (!is_new || VECTOR_PUSH(&diff->rows, row)) &&
                   distribution_join(&row->sides[side].values, values) &&
                   VECTOR_PUSH(&row->sides[side].runs, *summary)
               ? row
               : NULL;
}

static bool add_groups(struct diff *diff, enum side_of_contrast side,
                       const struct diff_request *request, struct tally *tally,
                       struct notices *notices)
{
    struct stats stats = {0};
    struct buffer name = {0};
    bool sound = stats_gather(
        &(struct stats_request){request->selection, request->keys, request->key_count,
                                request->measure, .threads = request->threads, .may_resume = true},
        &stats, notices);
    for (size_t i = 0; sound && i < stats.groups.count; i++, name.size = 0) {
        const struct group *group = stats.groups.items[i];
        for (size_t k = 0; k < request->key_count; k++)
            buffer_printf(&name, "%s%s", k ? ", " : "", group->texts[k]);
        if (!group->measure || !group->measure->summary.count)
            continue;
        struct diff_row *row =
            name.failed ? NULL
                        : add_values(diff, side, group, name.data, name.size,
                                     &group->measure->distribution, &group->measure->summary);
        if ((sound = row))
            row->sides[side].valueless_count += group->count - group->measure->summary.count;
    }
    *tally = stats.tally;
    buffer_free(&name);
    stats_free(&stats);
    return sound;
}

struct stacking {
    struct diff *diff;
    enum side_of_contrast side;
};

static bool add_stack(void *context, const struct buffer *text, uint64_t self_ns)
{
    struct stacking *stacking = context;
    bool is_new;
    struct diff_stack *stack = find_item(&stacking->diff->stacks_by_text, NULL, text->data,
                                         text->size, sizeof *stack, &is_new);
    if (stack)
        stack->self_ns[stacking->side] += self_ns;
    return stack && (!is_new || VECTOR_PUSH(&stacking->diff->stacks, stack));
}

/* What one run has of a name. */
struct run_name {
    struct diff_row *row; /* NULL if it is left out */
    /* Of its sample's middle half, and of the rest. */
    struct account accounts[2];
    uint64_t counts[2];
};

static bool add_names(struct diff *diff, enum side_of_contrast side,
                      const struct selection *selection, const struct profile *profile,
                      struct run_name *names)
{
    bool takes_all = true;
    for (size_t i = 0; !selection->patterns.count && i < profile->names.count; i++)
        takes_all &= why_passes_over(
            selection->folding, (uint32_t)(profile->names.items[i] - profile->by_number.items));
    for (size_t i = 0; i < profile->names.count; i++) {
        const struct span_name *name = profile->names.items[i];
        uint32_t number = (uint32_t)(name - profile->by_number.items);
        if (!takes_all && why_passes_over(selection->folding, number))
            continue;
        if (!(names[number].row = add_values(diff, side, NULL, name->text, strlen(name->text),
                                             &name->durations, &name->summary)))
            return false;
        names[number].row->sides[side].open_count += name->open.count;
    }
    return true;
}

static bool add_inquiries(struct inquiries *inquiries, const struct sampled_name *sampled,
                          struct run_name *name)
{
    for (size_t i = 0, count = sampled->sample.count; i < count; i++) {
        bool is_outer = i < count / 4 || i >= count - count / 4;
        name->counts[is_outer]++;
        if (!VECTOR_PUSH(&inquiries->list, (struct inquiry){sampled->sample.items[i],
                                                            .account = &name->accounts[is_outer]}))
            return false;
    }
    return true;
}

static bool add_accounts(const struct run_name *name, enum side_of_contrast side,
                         struct place_names places)
{
    struct diff_row *row = name->row;
    return contrast_add(&row->of_middle, side, &name->accounts[0], name->counts[0], places) &&
           contrast_add(&row->of_all, side, &name->accounts[0], name->counts[0], places) &&
           contrast_add(&row->of_all, side, &name->accounts[1], name->counts[1], places);
}

static bool add_contrasts(enum side_of_contrast side, const struct diff_request *request,
                          const struct sampler *sampler, struct run_name *names,
                          struct spur_error *error)
{
    struct inquiries inquiries = {0};
    struct place_names places = {&inquiries.paths, &request->selection->folding->classes};
    bool sound = true;
    for (size_t number = 0; sound && number < sampler->by_name.count; number++)
        sound = !names[number].row ||
                add_inquiries(&inquiries, &sampler->by_name.items[number], &names[number]) ||
                fail_memory(error);
    sound = sound && inquiries_run(&inquiries, request->selection, request->threads, error);
    for (size_t number = 0; number < sampler->by_name.count; number++) {
        sound = sound && (!names[number].row || add_accounts(&names[number], side, places) ||
                          fail_memory(error));
        account_free(&names[number].accounts[0]);
        account_free(&names[number].accounts[1]);
    }
    inquiries_free(&inquiries);
    return sound;
}

static bool add_spans(struct diff *diff, enum side_of_contrast side,
                      const struct diff_request *request, struct tally *tally,
                      struct notices *notices, struct spur_error *error)
{
    struct profile profile = {0};
    struct sampler sampler;
    struct run_name *names = NULL;
    sampler_init(&sampler, 0, SPUR_NO_TIME);
    bool sound = why_profile(
        (struct profile_request){request->selection, request->threads, request->wants_stacks,
                                 .sink = request->wants_stacks ? NULL : &sampler.sink},
        &profile, notices, error);
    sampler_settle(&sampler);
    sound = sound &&
            (((names = calloc(profile.by_number.count + 1, sizeof *names)) &&
              add_names(diff, side, request->selection, &profile, names) &&
              profile_fold_stacks(&profile, add_stack, &(struct stacking){diff, side})) ||
             fail_memory(error)) &&
            add_contrasts(side, request, &sampler, names, error);
    *tally = profile.tally;
    free(names);
    sampler_free(&sampler);
    profile_free(&profile);
    return sound;
}

bool diff_add_run(struct diff *diff, enum side_of_contrast side, const struct diff_request *request,
                  struct tally *tally, struct notices *notices, struct spur_error *error)
{
    diff->run_counts[side]++;
    return request->measure ? add_groups(diff, side, request, tally, notices) || fail_memory(error)
                            : add_spans(diff, side, request, tally, notices, error);
}

void diff_free(struct diff *diff)
{
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct diff_row *row = diff->rows.items[i];
        for (struct diff_side *side = row->sides; side < row->sides + 2; side++) {
            distribution_free(&side->values);
            VECTOR_FREE(&side->runs);
            free(side->sample.numbers);
        }
        contrast_free(&row->of_all);
        contrast_free(&row->of_middle);
    }
    VECTOR_FREE(&diff->rows);
    VECTOR_FREE(&diff->stacks);
    free_items(&diff->rows_by_name);
    free_items(&diff->stacks_by_text);
}
