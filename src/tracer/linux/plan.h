/*
 * What one session wants done with a site's events, and the shortcut that sums up all sessions.
 * Each is one word that names the state that it was made for, so threads and signal handlers may
 * make them at the same time, and one that is out of date is simply made again.
 */
#ifndef SPUR_TRACER_LINUX_PLAN_H
#define SPUR_TRACER_LINUX_PLAN_H

#include "tracer/linux/conditions.h"
#include "tracer/linux/member.h"

enum verdict {
    VERDICT_OFF,
    VERDICT_RECORD,
    VERDICT_LOSE, /* the session has no room for the class, or no conditions for it */
};

union plan {
    uint64_t word;
    struct {
        uint64_t id : 16;
        uint64_t verdict : 2;
        uint64_t group : 3;
        uint64_t conditions_end : 21; /* 1 more than their offset in the copies, in words; or 0 */
        uint64_t generation : GENERATION_BITS;
    };
};

/* How an event gets to its sessions. On the first three ways it goes to one lane, as it is. */
enum way {
    WAY_FIRST_LANE, /* by its CPU's ring in lane 0, as in nearly all recordings */
    WAY_FIRST_SEAT,
    WAY_LANE,
    WAY_DISPATCH,
    WAY_OFF,
};

/*
 * A shortcut, from its lowest bit: the way and the stamp, in 32 bits; the ID in 16; the lane.
 *
 * While a process has at most one session, a site that is off holds a refusal instead: the
 * generations of that session and of the mailbox, as spur_watch_read() gives them. So the program
 * sees for itself that nothing has changed. A refusal lacks STAMP_BIT. No two states of a process
 * have the same one, since joining a session changes the mailbox's generation.
 */
struct shortcut {
    uint64_t word;
};

enum {
    SHORTCUT_ID_SHIFT = 32,
    SHORTCUT_LANE_SHIFT = 48,
};

/* Any number past WAY_OFF if it was not made for that stamp. */
SPUR_HOT_INLINE uint32_t shortcut_way(struct shortcut shortcut, uint32_t stamp)
{
    return (uint32_t)shortcut.word ^ stamp;
}

SPUR_HOT_INLINE uint32_t shortcut_id(struct shortcut shortcut)
{
    return (uint16_t)(shortcut.word >> SHORTCUT_ID_SHIFT);
}

/* That of a refusal means nothing, but is within bounds. */
SPUR_HOT_INLINE uint32_t shortcut_lane(struct shortcut shortcut)
{
    return (shortcut.word >> SHORTCUT_LANE_SHIFT) % MOST_LANES;
}

/* Gives the session the class of a site with that index. Returns its ID there, or NO_CLASS. */
uint32_t spur_plan_add_class(const struct attachment *attachment, uint32_t index);

/* The rest are safe in signal handlers, and keep errno. */

/* Decodes the session's class of that ID, once it has a name. It changes errno. See hooks.h. */
bool spur_plan_await_name(struct attachment *attachment, uint32_t id,
                          struct class_description *class);

union plan spur_plan_renew(struct attachment *attachment, uint32_t index);

SPUR_HOT_INLINE bool plan_is_current(const struct attachment *attachment, union plan plan)
{
    return plan.generation == attachment->session.header->generation % (1 << GENERATION_BITS);
}

SPUR_HOT_INLINE union plan plan_of(struct attachment *attachment, uint32_t index)
{
    /* Pairs with the store in spur_plan_renew(), for the sake of the conditions. */
    union plan plan = {index < CLASS_TABLE_IDS
                           ? atomic_load_explicit(&attachment->plans[index], memory_order_acquire)
                           : 0};
    if (SPUR_RARELY(!plan_is_current(attachment, plan)))
        return spur_plan_renew(attachment, index);
    return plan;
}

static inline const struct conditions *plan_conditions(const struct attachment *attachment,
                                                       union plan plan)
{
    return plan.conditions_end ? (const struct conditions *)(attachment->conditions +
                                                             (size_t)(plan.conditions_end - 1) * 8)
                               : NULL;
}

SPUR_HOT_INLINE struct shortcut shortcut_of(const struct spur_site *site)
{
    /* Pairs with the store in spur_shortcut_renew(), for the sake of the lane. */
    return (struct shortcut){__atomic_load_n(&site->shortcut, __ATOMIC_ACQUIRE)};
}

/* Returns whether the site is on. */
bool spur_shortcut_renew(struct spur_site *site, uint32_t stamp);

/* The same, after it has acted on any change of the sessions. */
SPUR_HOT_INLINE bool shortcut_refresh(struct spur_site *site)
{
    uint32_t stamp = member_refresh();
    uint32_t way = shortcut_way(shortcut_of(site), stamp);
    return SPUR_RARELY(way > WAY_OFF) ? spur_shortcut_renew(site, stamp) : way != WAY_OFF;
}

#endif
