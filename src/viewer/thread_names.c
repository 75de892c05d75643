#include "viewer/thread_names.h"

#include <stdio.h>

#include "query/state/answers.h"

#define PATH_START "thread["

struct nameless_row {
    struct row *row;
    char number[LABEL_BYTES];  /* the label after NAMELESS_THREAD */
    struct nameless_row *next; /* another substream's */
};

struct naming {
    struct trace_summary *summary;
    struct table rows; /* by thread */
    struct buffer name;
};

static bool take_name(void *context, const struct stay *stay)
{
    struct naming *naming = context;
    int64_t thread = strtoll(stay->path + strlen(PATH_START), NULL, 10);
    naming->name.size = 0;
    state_value_put_key(stay->value, &naming->name);
    summary_lock(naming->summary);
    for (const struct nameless_row *each = table_get(&naming->rows, &thread, sizeof thread);
         each && naming->name.size; each = each->next)
        snprintf(each->row->label, LABEL_BYTES, "%.*s %.*s",
                 (int)MIN(naming->name.size, (size_t)LABEL_BYTES / 4), naming->name.data,
                 LABEL_BYTES / 3 * 2, each->number);
    summary_unlock(naming->summary);
    return true;
}

static bool note_row(struct naming *naming, struct row *row)
{
    struct nameless_row *nameless = ARENA_NEW(&naming->rows.keys, struct nameless_row);
    void **slot =
        nameless ? table_slot(&naming->rows, &row->key.thread, sizeof row->key.thread) : NULL;
    if (!slot)
        return false;
    *nameless = (struct nameless_row){.row = row, .next = *slot};
    snprintf(nameless->number, LABEL_BYTES, "%s", row->label + strlen(NAMELESS_THREAD));
    *slot = nameless;
    return true;
}

bool name_threads(struct trace_summary *summary, struct journal *journal, size_t trace_number,
                  struct spur_error *error)
{
    struct naming naming = {.summary = summary};
    struct state_question question = {PATH_START "*]/name", summary->grid.range, take_name, &naming,
                                      false};
    struct state_answer answer = {0};
    bool is_named = true;
    for (size_t i = 0; i < summary->roster.row_count && is_named; i++) {
        struct row *row = &summary->roster.rows[i];
        if (row->key.kind == ROW_THREAD && row->key.trace == (int64_t)trace_number &&
            strncmp(row->label, NAMELESS_THREAD, strlen(NAMELESS_THREAD)) == 0)
            is_named = note_row(&naming, row) || fail_memory(error);
    }
    is_named = is_named && (!naming.rows.count || state_answer(journal, &question, &answer, error));
    state_answer_free(&answer);
    table_free(&naming.rows);
    buffer_free(&naming.name);
    return is_named;
}
