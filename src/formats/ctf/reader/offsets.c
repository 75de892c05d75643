#include "formats/ctf/reader/offsets.h"

#include "base/buffer.h"

/* Two measurements of one offset differ by less. */
#define TOLERATED_NS 1000000

struct claimed_clock {
    struct offset_claim *claim;
    struct clock *clock;
    bool is_kernels;
    int128_t offset_ns;
};

static int compare_clocks(const struct claimed_clock *a, const struct claimed_clock *b)
{
    int order = strcmp(a->clock->identity.uid, b->clock->identity.uid);
    order = order ? order : COMPARE(a->clock->frequency_hz, b->clock->frequency_hz);
    order = order ? order : COMPARE(a->clock->from_epoch, b->clock->from_epoch);
    return order ? order : COMPARE(a->claim->shift_ns, b->claim->shift_ns);
}

/* The one to follow comes first, whatever the order of the inputs: a kernel's, or else the latest.
 */
static int compare_claims(const void *left, const void *right)
{
    const struct claimed_clock *a = left, *b = right;
    int order = compare_clocks(a, b);
    order = order ? order : COMPARE(b->is_kernels, a->is_kernels);
    order = order ? order : COMPARE(b->offset_ns, a->offset_ns);
    return order ? order : strcmp(a->claim->path, b->claim->path);
}

static void follow(const struct claimed_clock *leader, const struct claimed_clock *follower,
                   struct notices *notices)
{
    int128_t move_ns = leader->offset_ns - follower->offset_ns;
    if ((move_ns >= -TOLERATED_NS && move_ns <= TOLERATED_NS) || move_ns != (int64_t)move_ns ||
        leader->claim == follower->claim)
        return;
    follower->clock->offset_s = leader->clock->offset_s;
    follower->clock->offset_ticks = leader->clock->offset_ticks;
    follower->claim->schema->has_odd_text = true;
    follower->claim->moved_ns = (int64_t)move_ns;
    notices_warn(notices,
                 "%s: it has the clock of %s with another offset; its times were moved by %+.6f s "
                 "to agree",
                 follower->claim->path, leader->claim->path, (double)move_ns / NS_PER_S);
}

bool offsets_reconcile(struct offset_claim *claims, size_t count, struct notices *notices)
{
    VECTOR(struct claimed_clock) all = {0};
    bool has_memory = true;
    for (struct offset_claim *claim = claims; claim < claims + count; claim++)
        for (size_t i = 0; claim->schema && i < claim->schema->clock_count; i++) {
            struct clock unshifted = *claim->schema->clocks[i];
            unshifted.shift_ns = 0;
            struct claimed_clock claimed = {claim, claim->schema->clocks[i],
                                            environment_is_of_kernel(&claim->schema->environment),
                                            clock_to_ns(&unshifted, 0)};
            has_memory &= !unshifted.identity.uid || VECTOR_PUSH(&all, claimed);
        }
    VECTOR_SORT(&all, compare_claims);
    for (size_t leader = 0, i = 1; i < all.count; i++)
        if (compare_clocks(&all.items[leader], &all.items[i]) == 0)
            follow(&all.items[leader], &all.items[i], notices);
        else
            leader = i;
    VECTOR_FREE(&all);
    return has_memory;
}
