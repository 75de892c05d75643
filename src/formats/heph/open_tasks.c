#include "formats/heph/open_tasks.h"

enum {
    FIRST_SWEEP = 4096
};

struct open_task {
    uint64_t key[4];
    uint64_t id_end;
    int64_t end_ns;
};

static struct open_task *find_task(struct table *table, const struct open_task *like)
{
    void **slot = table_slot(table, like->key, sizeof like->key);
    if (slot && !*slot)
        *slot = arena_copy(&table->keys, like, sizeof *like);
    return slot ? *slot : NULL;
}

static bool sweep(struct open_tasks *tasks, int64_t time_ns)
{
    struct table kept = {0};
    bool sound = true;
    size_t at = 0;
    for (void **slot; sound && (slot = table_next(&tasks->by_number, &at));) {
        const struct open_task *task = *slot;
        sound = task->end_ns <= time_ns || find_task(&kept, task);
    }
    table_free(&tasks->by_number);
    tasks->by_number = kept;
    tasks->sweep_count = 2 * kept.count + FIRST_SWEEP;
    return sound;
}

bool open_tasks_place(struct open_tasks *tasks, const struct trace *trace, uint64_t substream,
                      struct time_range span, struct stream_owner *owner)
{
    if (tasks->by_number.count >= tasks->sweep_count && !sweep(tasks, span.begin_ns))
        return false;
    struct open_task own = {
        {(uintptr_t)trace, (uint64_t)owner->process, (uint64_t)owner->instance, substream},
        owner->id_end,
        span.end_ns};
    struct open_task *task = find_task(&tasks->by_number, &own);
    if (!task)
        return false;
    if (task->end_ns <= span.begin_ns)
        *task = own;
    task->end_ns = MAX(task->end_ns, span.end_ns);
    owner->id_end = task->id_end;
    return true;
}

void open_tasks_free(struct open_tasks *tasks)
{
    table_free(&tasks->by_number);
}
