#include "tracer/linux/plan.h"

#include <errno.h>
#include <string.h>

#include "tracer/linux/registration.h"
#include "tracer/linux/sequence.h"

enum {
    /* How long a process waits for a recorder that is alive but does not compile its conditions. */
    PATIENCE_CHECKS = 25,
    NAMING_PATIENCE_S = 120,
    CHECK_PAUSE_NS = 200 * 1000 * 1000,
};

_Static_assert(sizeof(union plan) == 8 && (int)WAY_OFF < (int)STAMP_STEP, "each is one word");

uint32_t spur_plan_add_class(const struct attachment *attachment, uint32_t index)
{
    size_t size_bytes;
    const struct class_entry *entry =
        spur_class_table_find(&spur_process.mailbox->classes, index, &size_bytes);
    return entry ? spur_class_table_add(&attachment->session.header->classes,
                                        (const char *)(entry + 1), size_bytes)
                 : NO_CLASS;
}

/* Sleeps until that word has changed, or for a while. False if the recorder is not to be waited
 * for. */
static bool await_recorder(struct attachment *attachment, _Atomic uint32_t *word, uint32_t value,
                           int64_t *deadline_ns)
{
    spur_session_ring_doorbell(&attachment->session);
    int64_t now_ns = spur_clock_ns(CLOCK_MONOTONIC);
    if (!*deadline_ns)
        *deadline_ns = now_ns + (int64_t)PATIENCE_CHECKS * CHECK_PAUSE_NS;
    if (attachment->waited_in_vain || now_ns > *deadline_ns ||
        !spur_session_has_recorder(&attachment->session)) {
        attachment->waited_in_vain = true;
        return false;
    }
    spur_futex_wait(word, value, &(struct timespec){.tv_nsec = CHECK_PAUSE_NS});
    return true;
}

static uint32_t await_conditions(struct attachment *attachment, const struct class_entry *entry)
{
    struct session_header *header = attachment->session.header;
    int64_t deadline_ns = 0;
    for (uint32_t generation = header->generation; entry->conditions == CONDITIONS_UNKNOWN;
         generation = header->generation) {
        if (!header->has_conditions)
            return CONDITIONS_NONE;
        if (header->ended)
            return CONDITIONS_NEVER;
        if (!await_recorder(attachment, &header->generation, generation, &deadline_ns))
            return CONDITIONS_FAILED;
    }
    return entry->conditions;
}

bool spur_plan_await_name(struct attachment *attachment, uint32_t id,
                          struct class_description *class)
{
    struct session_header *header = attachment->session.header;
    /* Large debug information takes a while to read. */
    int64_t deadline_ns = spur_clock_ns(CLOCK_MONOTONIC) + (int64_t)NAMING_PATIENCE_S * SECOND_NS;
    for (size_t size_bytes; header->names_classes && !header->ended;) {
        uint32_t offset = header->classes.offsets[id];
        const struct class_entry *entry = spur_class_table_find(&header->classes, id, &size_bytes);
        if (!entry || !spur_class_decode((const char *)(entry + 1), size_bytes, class))
            return false;
        if (!class->is_unnamed)
            return true;
        if (!await_recorder(attachment, &header->classes.offsets[id], offset, &deadline_ns))
            return false;
    }
    return false;
}

/* Whether the name of a class makes any difference to its plan. */
static bool needs_names(const struct attachment *attachment, const struct rules *rules)
{
    return attachment->session.header->has_conditions ||
           attachment->session.settings.group_count > 1 || rules->count != 1 ||
           strncmp(rules->items->pattern, "*", RULE_PATTERN_BYTES) != 0;
}

/* Returns the plan's conditions_end, or 0 on failure. */
static uint32_t copy_conditions(struct attachment *attachment, uint32_t offset, union plan before)
{
    struct class_table *table = &attachment->session.header->classes;
    const char *shared = table->data + offset % CLASS_TABLE_BYTES;
    uint32_t reach_bytes = spur_class_table_reach(table);
    uint64_t size_bytes = 0;
    if (offset <= reach_bytes - sizeof(struct conditions))
        memcpy(&size_bytes, shared, sizeof size_bytes);
    if (!size_bytes || size_bytes % 8 || size_bytes > reach_bytes - offset)
        return 0;
    const struct conditions *old = plan_conditions(attachment, before);
    if (old && old->size_bytes == size_bytes && memcmp(old, shared, size_bytes) == 0)
        return before.conditions_end;
    uint32_t used_bytes = attachment->conditions_bytes;
    do {
        if (size_bytes > CLASS_TABLE_BYTES - used_bytes)
            return 0;
    } while (!atomic_compare_exchange_weak(&attachment->conditions_bytes, &used_bytes,
                                           used_bytes + size_bytes));
    if (!spur_show(attachment->conditions, used_bytes + size_bytes))
        return 0;
    memcpy(attachment->conditions + used_bytes, shared, size_bytes);
    /* Pairs with detach(), after which part of the copy may be zeroes. */
    atomic_thread_fence(memory_order_seq_cst);
    return attachment->ended ? 0 : used_bytes / 8 + 1;
}

static union plan make_plan(struct attachment *attachment, uint32_t index, uint32_t generation)
{
    struct session_header *header = attachment->session.header;
    union plan plan = {.verdict = VERDICT_LOSE};
    struct class_description class = {.fields = NULL};
    size_t size_bytes;
    const struct class_entry *entry =
        spur_class_table_find(&spur_process.mailbox->classes, index, &size_bytes);
    if (!entry || !spur_class_decode((const char *)(entry + 1), size_bytes, &class))
        return plan;
    struct class_description named = {.fields = NULL};
    if (class.is_unnamed && needs_names(attachment, &header->rules[generation % 2]) &&
        spur_plan_await_name(attachment, spur_plan_add_class(attachment, index), &named))
        class = named;
    /* A span ends in the sessions in which it began, whatever has changed since. */
    bool is_end = class.role == SPUR_ROLE_END;
    if (!is_end && !spur_rules_want(&header->rules[generation % 2], &class))
        return (union plan){.verdict = VERDICT_OFF};
    plan.group = spur_rules_choose_group(&attachment->session.settings, &class);
    plan.id = spur_plan_add_class(attachment, index);
    if (!(entry = spur_class_table_find(&header->classes, plan.id, &size_bytes)))
        return plan;
    uint32_t conditions = await_conditions(attachment, entry);
    if (conditions > CONDITIONS_FAILED)
        plan.conditions_end =
            copy_conditions(attachment, conditions, (union plan){attachment->plans[index]});
    if (conditions == CONDITIONS_NEVER)
        plan.verdict = VERDICT_OFF;
    else if (conditions == CONDITIONS_NONE || plan.conditions_end)
        plan.verdict = VERDICT_RECORD;
    return plan;
}

union plan spur_plan_renew(struct attachment *attachment, uint32_t index)
{
    int saved_errno = errno;
    uint32_t generation;
    union plan plan;
    do {
        generation = attachment->session.header->generation;
        plan = make_plan(attachment, index, generation);
        /* Pairs with the fence in spur_session_announce(): the rules were not being rewritten. */
        atomic_thread_fence(memory_order_seq_cst);
    } while (generation != attachment->session.header->generation);
    plan.generation = generation % (1 << GENERATION_BITS);
    if (index < CLASS_TABLE_IDS)
        atomic_store_explicit(&attachment->plans[index], plan.word, memory_order_release);
    errno = saved_errno;
    return plan;
}

static enum way choose_way(const struct spur_site *site, const struct settings *settings,
                           union plan plan, uint32_t lane)
{
    if (plan.verdict != VERDICT_RECORD || plan.conditions_end || plan.id >= EVENT_ESCAPE_ID ||
        settings->contexts || settings->is_aligned)
        return WAY_DISPATCH;
    if (lane || site->has_precision)
        return WAY_LANE;
    return settings->is_per_thread || !sequences_are_offered() ? WAY_FIRST_SEAT : WAY_FIRST_LANE;
}

bool spur_shortcut_renew(struct spur_site *site, uint32_t stamp)
{
    uint32_t index = site_index(site);
    /* Each generation is read before what depends on it, so a refusal can only be too old. */
    uint64_t refusal = (uint64_t)spur_process.seen_generation << 32;
    uint32_t active = spur_process.active;
    uint64_t word = stamp | WAY_OFF;
    bool is_on = false;
    for (uint32_t left = active; left; left &= left - 1) {
        uint32_t slot = __builtin_ctz(left);
        struct attachment *attachment = spur_process.attachments[slot];
        refusal |= attachment->seen_generation;
        union plan plan = plan_of(attachment, index);
        if (plan.verdict == VERDICT_OFF)
            continue;
        uint32_t lane = lane_index(slot, plan.group);
        word =
            stamp |
            (is_on ? WAY_DISPATCH : choose_way(site, &attachment->session.settings, plan, lane)) |
            (uint64_t)plan.id << SHORTCUT_ID_SHIFT | (uint64_t)lane << SHORTCUT_LANE_SHIFT;
        is_on = true;
    }
    if (!is_on && !(active & (active - 1)) && !(refusal & STAMP_BIT))
        word = refusal;
    __atomic_store_n(&site->shortcut, word, __ATOMIC_RELEASE);
    return is_on;
}
