#include "query/schedule/sweep.h"

bool sweep_run(const struct sweep *sweep, struct tally *tally, struct spur_error *error)
{
    struct inputs *inputs = sweep->selection->inputs;
    struct folding *lender = sweep->selection->folding;
    struct span_rules rules = {.of_calls = sweep->watcher != NULL,
                               .keeps_own = true,
                               .pairs_nothing = !sweep->watcher,
                               .tells_schedule = true};
    /* A pair with a key is on no stack. */
    for (size_t i = 0; sweep->watcher && i < lender->classes.rules.pair_count; i++)
        if (!lender->classes.rules.pairs[i].key_count)
            rules.pairs[rules.pair_count++] = lender->classes.rules.pairs[i];
    struct span_memory *loan = malloc(sizeof *loan);
    if (!loan)
        return fail_memory(error);
    loan->names = lender->names;
    loan->tracks = lender->tracks;
    size_t class_index_count = inputs->class_index_count;
    inputs->class_index_count = lender->classes.own_count;
    struct selection all = selection_of_all(inputs);
    all.watch = sweep->selection->watch;
    all.windows = sweep->selection->windows;
    all.folding = folding_new_with(inputs, &rules, loan);
    struct pass_result result = {0};
    selection_expect_pass(&all);
    bool sound = all.folding ? pass_run(&(struct pass_request){.selection = &all,
                                                               .folding = all.folding,
                                                               .threads = sweep->threads,
                                                               .kind = PASS_DIRECT,
                                                               .warnings = sweep->warnings,
                                                               .paths = sweep->paths,
                                                               .notices = sweep->notices,
                                                               .schedule = sweep->schedule,
                                                               .watcher = sweep->watcher,
                                                               .focus = sweep->focus},
                                        &result, error)
                             : fail_memory(error);
    *tally = result.tally;
    if (all.folding) {
        table_free(&lender->surveys);
        lender->surveys = all.folding->surveys;
        all.folding->surveys = (struct table){0};
    }
    folding_free(all.folding);
    lender->names = loan->names;
    lender->tracks = loan->tracks;
    inputs->class_index_count = class_index_count;
    free(loan);
    return sound;
}
