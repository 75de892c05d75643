#include "query/why/account.h"

bool place_times_add(struct place_times *places, uint32_t base, uint32_t path, uint64_t time_ns)
{
    void **slot = table_slot_pair(&places->positions, base, path);
    if (slot && !*slot && VECTOR_PUSH(&places->list, (struct place_time){base, path, 0}))
        *slot = (void *)(uintptr_t)places->list.count;
    if (slot && *slot)
        places->list.items[(uintptr_t)*slot - 1].total_ns += time_ns;
    return slot && *slot;
}

static void place_times_free(struct place_times *places)
{
    VECTOR_FREE(&places->list);
    table_free(&places->positions);
}

struct cause *account_add(struct account *account, enum thread_state state, enum cause_kind kind,
                          uint32_t thread, uint64_t time_ns)
{
    void **slot = table_slot_pair(&account->positions, kind, thread);
    if (slot && !*slot &&
        VECTOR_PUSH(&account->causes, (struct cause){.kind = kind, .thread = thread}))
        *slot = (void *)(uintptr_t)account->causes.count;
    if (!slot || !*slot)
        return NULL;
    struct cause *cause = &account->causes.items[(uintptr_t)*slot - 1];
    account->states_ns[state] += time_ns;
    cause->total_ns += time_ns;
    cause->count++;
    return cause;
}

static int compare_causes(const void *a, const void *b)
{
    const struct cause *left = a, *right = b;
    int order = COMPARE(right->total_ns, left->total_ns);
    return order ? order : COMPARE(left->kind, right->kind);
}

bool account_close(struct account *account)
{
    uint64_t left_ns = account->total_ns;
    for (enum thread_state state = 0; state < THREAD_STATES; state++)
        left_ns -= MIN(account->states_ns[state], left_ns);
    if (left_ns && !account_add(account, THREAD_UNKNOWN, CAUSE_UNKNOWN, 0, left_ns))
        return false;
    table_free(&account->positions);
    VECTOR_SORT(&account->causes, compare_causes);
    return true;
}

void account_forget_causes(struct account *account)
{
    for (size_t i = 0; i < account->causes.count; i++) {
        struct cause *cause = &account->causes.items[i];
        place_times_free(&cause->places);
        if (cause->meanwhile)
            account_free(cause->meanwhile);
        free(cause->meanwhile);
    }
    VECTOR_FREE(&account->causes);
    table_free(&account->positions);
    memset(account->states_ns, 0, sizeof account->states_ns);
    memset(account->interrupted_ns, 0, sizeof account->interrupted_ns);
}

uint64_t account_total_of(const struct account *account, enum cause_kind kind)
{
    uint64_t total_ns = 0;
    for (size_t i = 0; i < account->causes.count; i++)
        total_ns += account->causes.items[i].kind == kind ? account->causes.items[i].total_ns : 0;
    return total_ns;
}

uint64_t account_interrupted_ns(const struct account *account)
{
    uint64_t total_ns = 0;
    for (enum cause_kind kind = 0; kind < CAUSE_KINDS; kind++)
        total_ns += account->interrupted_ns[kind];
    return total_ns;
}

void account_free(struct account *account)
{
    account_forget_causes(account);
    place_times_free(&account->places);
    *account = (struct account){0};
}
