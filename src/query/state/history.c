#include "query/state/history.h"

struct change_at {
    int64_t time_ns;
    const struct filter_value *value; /* or NULL */
};

/* It ends with a change to no value, unless it was left open. */
struct path_history {
    VECTOR(struct change_at) changes;
};

bool history_add(struct history *history, const char *path, struct state_value value,
                 int64_t begin_ns, int64_t end_ns)
{
    void **decoded = table_slot(&history->values, value.bytes, value.size);
    void **slot = table_slot(&history->paths, path, strlen(path));
    if (!decoded || !slot ||
        (!*decoded && !(*decoded = state_value_decode(value, &history->arena))) ||
        (!*slot && !(*slot = ARENA_NEW(&history->arena, struct path_history))))
        return false;
    struct path_history *past = *slot;
    if (past->changes.count && past->changes.items[past->changes.count - 1].time_ns == begin_ns)
        past->changes.count--;
    return VECTOR_PUSH(&past->changes, (struct change_at){begin_ns, *decoded}) &&
           VECTOR_PUSH(&past->changes, (struct change_at){end_ns, NULL});
}

void history_leave_open(struct history *history, const char *path)
{
    struct path_history *past = table_get(&history->paths, path, strlen(path));
    if (past && !past->changes.items[past->changes.count - 1].value)
        past->changes.count--;
}

struct filter_value history_find(const struct history *history, const char *path, size_t path_size,
                                 int64_t time_ns)
{
    const struct path_history *past = table_get(&history->paths, path, path_size);
    size_t low = 0, high = past ? past->changes.count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (past->changes.items[middle].time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    const struct filter_value *value = low ? past->changes.items[low - 1].value : NULL;
    return value ? *value : (struct filter_value){.kind = FILTER_MISSING};
}

void history_free(struct history *history)
{
    void **slot;
    for (size_t at = 0; (slot = table_next(&history->paths, &at));)
        if (*slot)
            VECTOR_FREE(&((struct path_history *)*slot)->changes);
    table_free(&history->paths);
    table_free(&history->values);
    arena_free(&history->arena);
}
