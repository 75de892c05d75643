#include "query/state/scheduler.h"

#include "base/digits.h"
#include "model/source.h"
#include "query/expression/values.h"

enum {
    NO_CLAIM = 0
};

enum status {
    STATUS_UNKNOWN,
    STATUS_RUNNING,
    STATUS_RUNNABLE,
    STATUS_WAITING,
    STATUS_OFF_CPU,
    STATUS_NONE, /* it has ended, or is yet to start */
};

static const char *const status_words[] = {[STATUS_RUNNING] = "running",
                                           [STATUS_RUNNABLE] = "runnable",
                                           [STATUS_WAITING] = "waiting",
                                           [STATUS_OFF_CPU] = "off-cpu"};

struct cpu {
    int64_t number;
    const struct stream *stream;
    struct thread *thread; /* NULL between the halves of an RTOS's switch, or with no claim */
    uint64_t claim;
    bool was_seen;
};

struct thread {
    int64_t number;
    enum status status;
    uint64_t claim;  /* while it runs, that of its CPU */
    struct cpu *cpu; /* while it runs */
    bool was_seen;
    bool is_exiting;
    bool was_woken;                  /* since it last ran */
    struct thread_coverage coverage; /* it lasts through both passes */
};

bool scheduler_class_of(const struct event_class *class, struct scheduler_class *out)
{
    *out = (struct scheduler_class){meaning_of(class), place_of_owner(class, OWNER_CPU)};
    enum meaning_kind kind = out->meaning.kind;
    if (kind == MEANS_SWITCH || kind == MEANS_EXEC)
        return out->cpu.type && out->meaning.parts[PART_OTHER_THREAD].type;
    return meaning_is_switch(kind) || kind == MEANS_WAKEUP || kind == MEANS_FORK ||
           kind == MEANS_EXIT || kind == MEANS_FREE;
}

/* Both kinds of entry start with their number. */
static void *find_entry(struct scheduler *scheduler, struct table *table, int64_t number,
                        size_t size)
{
    void **slot = table_slot_pair(table, (uint64_t)number, 0);
    if (slot && !*slot && (*slot = arena_zeroed(&scheduler->arena, 1, size)))
        *(int64_t *)*slot = number;
    scheduler->failed |= !slot || !*slot;
    return slot ? *slot : NULL;
}

static struct thread *find_thread(struct scheduler *scheduler, int64_t number)
{
    struct thread *thread = find_entry(scheduler, &scheduler->threads, number, sizeof *thread);
    if (thread && scheduler->thread_list.count < scheduler->threads.count)
        scheduler->failed |= !VECTOR_PUSH(&scheduler->thread_list, thread);
    return thread;
}

/* Linux's idle threads, one for each CPU, share a number. */
static bool is_idle(const struct scheduler *scheduler, const struct thread *thread)
{
    return thread->number == IDLE_THREAD && !scheduler->is_rtos;
}

/* Claims */

static void refute(struct scheduler *scheduler, uint64_t claim)
{
    if (claim == NO_CLAIM || scheduler->has_judged)
        return;
    while (scheduler->refuted.count <= claim / 64)
        if (!VECTOR_PUSH(&scheduler->refuted, 0)) {
            scheduler->failed = true;
            return;
        }
    scheduler->refuted.items[claim / 64] |= UINT64_C(1) << claim % 64;
}

static bool holds(const struct scheduler *scheduler, uint64_t claim, const struct thread *thread)
{
    bool is_refuted = claim / 64 < scheduler->refuted.count &&
                      scheduler->refuted.items[claim / 64] >> claim % 64 & 1;
    return claim != NO_CLAIM && !is_refuted &&
           (!thread || coverage_includes(scheduler->coverage, thread->coverage));
}

/* The tree */

static uint32_t find_node(struct state_tree *tree, const char *kind, int64_t number,
                          const char *member, bool adds)
{
    char name[sizeof "thread[]" + NUMBER_ROOM];
    char *end = put_signed(stpcpy(name, kind), number);
    *end++ = ']';
    uint32_t node =
        tree_child(tree, ROOT_NODE, (struct state_value){name, (size_t)(end - name)}, adds);
    return member ? tree_child(tree, node, (struct state_value){member, strlen(member)}, adds)
                  : node;
}

/* NULL is unknown, and a missing value is none. */
static void show(struct scheduler *scheduler, const char *kind, int64_t number, const char *member,
                 const struct filter_value *value, bool is_first)
{
    struct state_tree *tree = scheduler->tree;
    bool is_none = value && value->kind == FILTER_MISSING;
    uint32_t node = find_node(tree, kind, number, member, !is_none || is_first);
    if (is_first)
        tree_set(tree, node, STATE_UNKNOWN_SO_FAR);
    struct buffer *bytes = &scheduler->value;
    bytes->size = 0;
    if (value)
        state_value_encode(value, bytes);
    scheduler->failed |= bytes->failed;
    if (is_none)
        tree_remove(tree, node);
    else
        tree_set(tree, node,
                 value ? (struct state_value){bytes->data, bytes->size} : STATE_UNKNOWN);
}

static void set_status(struct scheduler *scheduler, struct thread *thread, enum status status,
                       uint64_t claim)
{
    if (is_idle(scheduler, thread))
        return;
    bool is_first = !thread->was_seen;
    thread->was_seen = true;
    thread->status = status;
    thread->claim = claim;
    if (!scheduler->tree)
        return;
    struct filter_value word = {0};
    bool is_known = status == STATUS_NONE || holds(scheduler, claim, thread);
    if (is_known && status != STATUS_NONE)
        word = (struct filter_value){.kind = FILTER_TEXT,
                                     .size = (uint32_t)strlen(status_words[status]),
                                     .as.text = status_words[status]};
    show(scheduler, "thread[", thread->number, "status", is_known ? &word : NULL, is_first);
}

/* A CPU whose events are missing could wake the thread, or run it, at any moment. */
static void set_off_cpu(struct scheduler *scheduler, struct thread *thread, enum status status)
{
    if (scheduler->has_open_gap)
        set_status(scheduler, thread, STATUS_UNKNOWN, NO_CLAIM);
    else
        set_status(scheduler, thread, status, ++scheduler->claim_count);
}

static void show_cpu(struct scheduler *scheduler, struct cpu *cpu, const struct spur_value *name)
{
    bool is_first = !cpu->was_seen, is_known = holds(scheduler, cpu->claim, cpu->thread);
    cpu->was_seen = true;
    if (!scheduler->tree)
        return;
    struct filter_value number = {0}, text = {0};
    if (cpu->thread)
        number = (struct filter_value){.kind = FILTER_SIGNED, .as.i64 = cpu->thread->number};
    if (name)
        text = filter_value_of(name, false);
    show(scheduler, "cpu[", cpu->number, "thread", is_known ? &number : NULL, is_first);
    show(scheduler, "cpu[", cpu->number, "name", is_known ? &text : NULL, is_first);
}

/* Events */

/* Returns the thread that was on it, or NULL. */
static struct thread *vacate(struct cpu *cpu)
{
    struct thread *thread = cpu->thread;
    if (thread)
        thread->cpu = NULL;
    cpu->thread = NULL;
    cpu->claim = NO_CLAIM;
    return thread;
}

static void lose_sight(struct scheduler *scheduler, struct cpu *cpu)
{
    struct thread *thread = vacate(cpu);
    if (thread)
        set_status(scheduler, thread, thread->is_exiting ? STATUS_NONE : STATUS_UNKNOWN, NO_CLAIM);
    show_cpu(scheduler, cpu, NULL);
}

static void refute_cpu(struct scheduler *scheduler, struct cpu *cpu)
{
    if (cpu->claim == NO_CLAIM)
        return;
    scheduler->survey.mismatch_count++;
    refute(scheduler, cpu->claim);
    lose_sight(scheduler, cpu);
}

static void switch_out(struct scheduler *scheduler, struct cpu *cpu, struct thread *thread,
                       const struct spur_value *state)
{
    if (cpu->thread != thread) {
        refute_cpu(scheduler, cpu);
        if (thread->cpu)
            refute_cpu(scheduler, thread->cpu);
        refute(scheduler, thread->claim);
    }
    vacate(cpu);
    thread->was_woken = false;
    enum leaving leaving = leaving_of(owner_number(state, INT64_MIN));
    bool is_runnable = leaving == LEAVES_RUNNABLE;
    if (!is_runnable && (thread->is_exiting || leaving == LEAVES_DEAD))
        set_status(scheduler, thread, STATUS_NONE, NO_CLAIM);
    else
        set_off_cpu(scheduler, thread,
                    is_runnable ? STATUS_RUNNABLE
                    : state     ? STATUS_WAITING
                                : STATUS_OFF_CPU);
}

static void switch_in(struct scheduler *scheduler, struct cpu *cpu, struct thread *thread,
                      const struct spur_value *name)
{
    if (cpu->thread)
        refute_cpu(scheduler, cpu);
    if (thread->cpu)
        refute_cpu(scheduler, thread->cpu);
    /* Nothing tells when its wait ended. */
    if (thread->status == STATUS_WAITING && scheduler->has_wakeups)
        refute(scheduler, thread->claim);
    thread->was_woken = false;
    cpu->thread = thread;
    cpu->claim = ++scheduler->claim_count;
    thread->cpu = is_idle(scheduler, thread) ? NULL : cpu;
    set_status(scheduler, thread, STATUS_RUNNING, cpu->claim);
    show_cpu(scheduler, cpu, name);
}

static void take_wakeup(struct scheduler *scheduler, struct thread *thread, bool is_early)
{
    scheduler->has_wakeups = true;
    /* Linux wakes only a thread that has gone to sleep, so this one has run unseen. */
    bool has_run = is_early && thread->status == STATUS_RUNNABLE && thread->was_woken;
    if (has_run)
        refute(scheduler, thread->claim);
    if (thread->cpu || (thread->status == STATUS_RUNNABLE && !has_run))
        return;
    thread->was_woken = true;
    set_off_cpu(scheduler, thread, STATUS_RUNNABLE);
}

static void take_exit(struct scheduler *scheduler, struct thread *thread, bool is_of_rtos)
{
    thread->is_exiting = thread->coverage.is_followed = true;
    if (thread->cpu)
        return;
    if (!is_of_rtos)
        refute(scheduler, thread->claim);
    set_status(scheduler, thread, STATUS_NONE, NO_CLAIM);
}

/* Its number is free for another thread. */
static void reset_thread(struct scheduler *scheduler, struct thread *thread)
{
    thread->was_seen = true;
    if (thread->cpu)
        return;
    thread->is_exiting = false;
    set_status(scheduler, thread, STATUS_NONE, NO_CLAIM);
}

static void free_thread(struct scheduler *scheduler, struct thread *thread)
{
    reset_thread(scheduler, thread);
    if (scheduler->tree)
        tree_remove(scheduler->tree,
                    find_node(scheduler->tree, "thread[", thread->number, NULL, false));
}

/* The thread goes on under the number of its process's first, which has ended. */
static void take_exec(struct scheduler *scheduler, struct cpu *cpu, struct thread *old,
                      struct thread *first)
{
    vacate(cpu);
    free_thread(scheduler, old);
    free_thread(scheduler, first);
    switch_in(scheduler, cpu, first, NULL);
}

void scheduler_take(struct scheduler *scheduler, const struct scheduler_class *class,
                    const struct event *event, const struct spur_value *frame)
{
    const struct spur_value *parts[MEANING_PARTS], *context = event->packet->context;
    for (enum meaning_part part = 0; part < MEANING_PARTS; part++)
        parts[part] = place_value(class->meaning.parts[part], context, frame);
    enum meaning_kind kind = class->meaning.kind;
    struct thread *thread = find_thread(scheduler, owner_number(parts[PART_THREAD], 0));
    struct thread *other = parts[PART_OTHER_THREAD]
                               ? find_thread(scheduler, owner_number(parts[PART_OTHER_THREAD], 0))
                               : NULL;
    struct cpu *cpu =
        meaning_is_switch(kind) || kind == MEANS_EXEC
            ? find_entry(scheduler, &scheduler->cpus,
                         owner_number(place_value(class->cpu, context, frame), 0), sizeof *cpu)
            : NULL;
    if (scheduler->failed || !thread)
        return;
    if (kind == MEANS_EXEC) {
        if (cpu && other && other != thread && cpu->thread == other)
            take_exec(scheduler, cpu, other, thread);
    } else if (cpu) {
        cpu->stream = event->packet->stream;
        scheduler->is_rtos = kind != MEANS_SWITCH;
        if (other && !scheduler->has_judged)
            coverage_take_switch(&scheduler->survey, cpu->stream->trace, other->number,
                                 &other->coverage, thread->number, &thread->coverage);
        if (kind != MEANS_SWITCH_IN)
            switch_out(scheduler, cpu, other ? other : thread, parts[PART_OTHER_STATE]);
        if (kind != MEANS_SWITCH_OUT) {
            switch_in(scheduler, cpu, thread, parts[PART_THREAD_NAME]);
        } else {
            cpu->claim = ++scheduler->claim_count;
            show_cpu(scheduler, cpu, NULL);
        }
    } else if (kind == MEANS_WAKEUP) {
        take_wakeup(scheduler, thread, class->meaning.is_early);
    } else if (kind == MEANS_EXIT) {
        take_exit(scheduler, thread, class->meaning.is_of_rtos);
    } else if (kind == MEANS_FORK) {
        refute(scheduler, thread->cpu ? NO_CLAIM : thread->claim);
        reset_thread(scheduler, thread);
        thread->coverage.is_followed = true;
        if (other)
            other->coverage.is_followed = true;
    } else {
        free_thread(scheduler, thread);
    }
}

void scheduler_lose(struct scheduler *scheduler, const struct stream *stream)
{
    void **slot;
    for (size_t at = 0; (slot = table_next(&scheduler->cpus, &at));) {
        struct cpu *cpu = *slot;
        if (cpu && cpu->stream == stream)
            lose_sight(scheduler, cpu);
    }
    for (size_t i = 0; i < scheduler->thread_list.count; i++) {
        struct thread *thread = scheduler->thread_list.items[i];
        if (!thread->cpu && thread->claim != NO_CLAIM)
            set_status(scheduler, thread, STATUS_UNKNOWN, NO_CLAIM);
    }
}

bool scheduler_judge(struct scheduler *scheduler)
{
    scheduler->coverage = scheduler->claim_count && !scheduler->is_rtos
                              ? coverage_judge(&scheduler->survey)
                              : COVERS_ALL;
    for (size_t i = 0; i < scheduler->thread_list.count; i++) {
        struct thread *thread = scheduler->thread_list.items[i];
        /* Nothing would have told that it was switched in, or that it had gone. */
        if (scheduler->coverage == COVERS_DEPARTURES)
            refute(scheduler, thread->claim);
        *thread = (struct thread){.number = thread->number, .coverage = thread->coverage};
    }
    table_free(&scheduler->cpus);
    scheduler->claim_count = 0;
    scheduler->is_rtos = scheduler->has_open_gap = scheduler->has_wakeups = false;
    scheduler->has_judged = true;
    return scheduler->refuted.count || scheduler->coverage != COVERS_ALL;
}

void scheduler_free(struct scheduler *scheduler)
{
    table_free(&scheduler->cpus);
    table_free(&scheduler->threads);
    VECTOR_FREE(&scheduler->thread_list);
    arena_free(&scheduler->arena);
    buffer_free(&scheduler->value);
    VECTOR_FREE(&scheduler->refuted);
}
