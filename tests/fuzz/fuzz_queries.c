/* What users type: an expression, state rules or a time. It is then run on the trace "sample". */
#include <fcntl.h>
#include <unistd.h>

#include "harness.h"
#include "query/state/tracking.h"
#include "query/time_spec.h"

static void try_expression(struct inputs *inputs, const char *text, struct notices *notices,
                           struct spur_error *error)
{
    const struct expression *expression = expression_parse(text, "--where", error);
    if (expression)
        expression_resolve_times((struct expression *)expression, 0, true);
    if (!expression)
        return;
    struct selection selection = selection_of_all(inputs);
    require(selection_set_filter(&selection, &expression) &&
            selection_check_expression(&selection, expression, notices));
    harness_print(&selection, "text");
    selection_free(&selection);
    expression_free((struct expression *)expression);
}

static bool accept_change(void *context, const struct change *change)
{
    (void)context, (void)change;
    return true;
}

static void try_rules(struct inputs *inputs, struct notices *notices, struct spur_error *error)
{
    static const uint8_t stamp[STAMP_BYTES];
    struct state_rules rules = {0};
    if (rules_add_file(&rules, "rules", error)) {
        struct selection selection = selection_of_all(inputs);
        struct journal journal = {.fd = open("journal", O_RDWR | O_CREAT | O_TRUNC, 0600),
                                  .name = "journal"};
        require(state_check_rules(inputs, &rules, notices));
        if (state_track(&selection, &rules, 1, &journal, notices, error))
            require(journal_finish(&journal, stamp, error) &&
                    journal_open(&journal, stamp, ALL_TIME) &&
                    journal_replay(&journal, ALL_TIME, accept_change, NULL, error));
        close(journal.fd);
        journal_free(&journal);
    }
    rules_free(&rules);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct inputs inputs;
    struct notices notices = {0};
    struct spur_error error = {0};
    const struct input_request request = {
        .paths = (const char *[]){"sample"}, .path_count = 1, .threads = 1};
    require(inputs.traces.count ||
            (inputs_open(&inputs, &request, &notices, NULL) && inputs.streams.count));
    char *text = strndup((const char *)data, size);
    struct time_spec spec;
    if (time_spec_parse(text, &spec))
        time_spec_resolve(&spec, size % 2 ? INT64_MAX : INT64_MIN + 1, size % 3);
    duration_parse(text, &(int64_t){0});
    try_expression(&inputs, text, &notices, &error);
    harness_check_line(error.message);
    harness_write("rules", data, size);
    try_rules(&inputs, &notices, &error);
    harness_check_line(error.message);
    notices_free(&notices);
    free(text);
    return 0;
}
