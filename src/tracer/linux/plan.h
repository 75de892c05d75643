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

/* With a lane, the event goes to that alone, as it is packed. */
union shortcut {
    uint64_t word;
    struct {
        uint8_t lane;
        bool is_on;
        uint16_t id;
        uint32_t stamp;
    };
};

/* Gives the session the class of a site with that index. Returns its ID there, or NO_CLASS. */
uint32_t spur_plan_add_class(const struct attachment *attachment, uint32_t index);

/* The rest are safe in signal handlers, and keep errno. */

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

SPUR_HOT_INLINE union shortcut shortcut_of(const struct spur_site *site)
{
    /* Pairs with the store in spur_shortcut_renew(), for the sake of the lane. */
    return (union shortcut){__atomic_load_n(&site->shortcut, __ATOMIC_ACQUIRE)};
}

union shortcut spur_shortcut_renew(struct spur_site *site, uint32_t stamp);

/* Acts on any change of the sessions first. */
SPUR_HOT_INLINE union shortcut shortcut_refresh(struct spur_site *site)
{
    uint32_t stamp = member_refresh();
    union shortcut shortcut = shortcut_of(site);
    return SPUR_RARELY(shortcut.stamp != stamp) ? spur_shortcut_renew(site, stamp) : shortcut;
}

#endif
