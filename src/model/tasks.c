#include "model/tasks.h"

enum {
    SLOTS_TRIED = 32,
    MOST_SLOTS = 16384, /* of one home; further tasks share them */
    IDLE_TASKS_KEPT = 1 << 16,
};

struct slot {
    int64_t busy_until_ns;
    uint64_t number; /* of the task that has it, or had it last */
};

struct home {
    VECTOR(struct slot) slots;
    size_t next_slot;
};

struct task {
    uint64_t key[2];
    uint32_t slot;
    int64_t busy_until_ns;
    struct task_visit latest;
    VECTOR(struct task_visit) ends; /* that are yet to come, the soonest last */
};

static bool visit(struct tasks *tasks, struct task *task, struct task_visit next)
{
    struct task_visit last = task->latest;
    if (!next.track || next.track->kind != TRACK_THREAD)
        return true;
    task->latest = next;
    return !last.track || last.track == next.track || tasks->on_hand_over(tasks, last, next);
}

static bool visit_ends(struct tasks *tasks, struct task *task, int64_t until_ns)
{
    while (task->ends.count && task->ends.items[task->ends.count - 1].time_ns <= until_ns)
        if (!visit(tasks, task, task->ends.items[--task->ends.count]))
            return false;
    return true;
}

static bool follow(struct tasks *tasks, struct task *task, const struct task_span *span)
{
    if (!visit_ends(tasks, task, span->begin.time_ns) || !visit(tasks, task, span->begin))
        return false;
    if (!span->end.track)
        return true;
    if (!VECTOR_PUSH(&task->ends, span->end))
        return false;
    struct task_visit *place = &task->ends.items[task->ends.count - 1];
    for (; place > task->ends.items && place[-1].time_ns < span->end.time_ns; place--)
        *place = place[-1];
    *place = span->end;
    return true;
}

static void free_task(struct task *task)
{
    VECTOR_FREE(&task->ends);
    free(task);
}

/* Forgets the idle tasks of the older half, so that memory does not grow with the trace. */
static bool sweep(struct tasks *tasks, int64_t time_ns)
{
    size_t kept = 0;
    bool sound = true;
    for (size_t i = 0; i < tasks->all.count; i++) {
        struct task *task = tasks->all.items[i];
        if (task->busy_until_ns > time_ns || tasks->all.count - i <= IDLE_TASKS_KEPT / 2) {
            tasks->all.items[kept++] = task;
            continue;
        }
        sound = sound && visit_ends(tasks, task, time_ns);
        table_remove(&tasks->by_number,
                     table_find_pair(&tasks->by_number, task->key[0], task->key[1]));
        free_task(task);
    }
    tasks->all.count = kept;
    tasks->next_sweep = 2 * kept;
    return sound;
}

static struct task *find_task(struct tasks *tasks, const struct task_span *span)
{
    void **known = table_find_pair(&tasks->by_number, span->home->index, span->number);
    if (known)
        return *known;
    if (tasks->all.count >= MAX(tasks->next_sweep, (size_t)IDLE_TASKS_KEPT) &&
        !sweep(tasks, span->begin.time_ns))
        return NULL;
    struct task *task = malloc(sizeof *task);
    if (!task || !VECTOR_PUSH(&tasks->all, task)) {
        free(task);
        return NULL;
    }
    *task =
        (struct task){{span->home->index, span->number}, UINT32_MAX, .busy_until_ns = INT64_MIN};
    return table_put(&tasks->by_number, task->key, sizeof task->key, task) ? task : NULL;
}

/* It tries the first few, which keeps a view compact, and then a few more in turn. */
static bool take_slot(struct home *home, int64_t time_ns, uint32_t *slot)
{
    size_t count = home->slots.count;
    for (size_t i = 0; i < MIN(count, 2 * (size_t)SLOTS_TRIED); i++) {
        *slot =
            (uint32_t)(i < SLOTS_TRIED ? i
                                       : SLOTS_TRIED + home->next_slot++ % (count - SLOTS_TRIED));
        if (home->slots.items[*slot].busy_until_ns <= time_ns)
            return true;
    }
    if (count == MOST_SLOTS)
        return true;
    *slot = (uint32_t)count;
    return VECTOR_PUSH(&home->slots, (struct slot){.busy_until_ns = INT64_MIN});
}

bool tasks_place(struct tasks *tasks, const struct task_span *span, uint32_t *slot)
{
    void **place = table_slot_pair(&tasks->homes, span->home->index, 0);
    if (!place || (!*place && !(*place = ARENA_NEW(&tasks->homes.keys, struct home))))
        return false;
    struct home *home = *place;
    struct task *task = find_task(tasks, span);
    if (!task)
        return false;
    bool keeps_slot =
        task->slot != UINT32_MAX && (task->busy_until_ns > span->begin.time_ns ||
                                     home->slots.items[task->slot].number == span->number);
    if (!keeps_slot && !take_slot(home, span->begin.time_ns, &task->slot))
        return false;
    struct slot *held = &home->slots.items[ *slot = task->slot];
    task->busy_until_ns = MAX(task->busy_until_ns, span->end.time_ns);
    *held = (struct slot){MAX(held->busy_until_ns, span->end.time_ns), span->number};
    return !tasks->on_hand_over || follow(tasks, task, span);
}

bool tasks_finish(struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->all.count; i++)
        if (!visit_ends(tasks, tasks->all.items[i], INT64_MAX))
            return false;
    return true;
}

void tasks_free(struct tasks *tasks)
{
    void **home;
    for (size_t at = 0; (home = table_next(&tasks->homes, &at));)
        if (*home)
            VECTOR_FREE(&((struct home *)*home)->slots);
    for (size_t i = 0; i < tasks->all.count; i++)
        free_task(tasks->all.items[i]);
    VECTOR_FREE(&tasks->all);
    table_free(&tasks->by_number);
    table_free(&tasks->homes);
}
