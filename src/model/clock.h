/* Clocks, and exact conversion of their ticks to nanoseconds. */
#ifndef SPUR_MODEL_CLOCK_H
#define SPUR_MODEL_CLOCK_H

#include "base/compiler.h"

#define NS_PER_S INT64_C(1000000000)

/* What a clock or trace is known by. Any part may be NULL. */
struct identity {
    const char *name_space;
    const char *name;
    const char *uid; /* a UUID is in its lower-case text form */
};

struct clock {
    struct identity identity;
    const char *description; /* or NULL */
    uint64_t frequency_hz;   /* above 0 */
    int64_t offset_s;        /* from the origin to tick 0, with offset_ticks */
    uint64_t offset_ticks;   /* below the frequency */
    uint64_t precision_ticks;
    uint64_t accuracy_ticks;
    bool from_epoch;
    struct identity origin; /* where it is named and not the Unix epoch */
    int64_t shift_ns;       /* the user's correction */
};

/* Rounds down. The result may lie outside int64_t. */
int128_t clock_to_ns(const struct clock *clock, uint64_t ticks);

/* Gives the ticks whose times fit int64_t and are not SPUR_NO_TIME. False if there are none. */
bool clock_usable_ticks(const struct clock *clock, uint64_t *lowest, uint64_t *highest);

/* Whether the two are known to count from the same instant. */
bool clocks_comparable(const struct clock *a, const struct clock *b);

/* Orders by each part in turn, bytewise; one that is present comes before one that is not. */
int identity_compare(const struct identity *a, const struct identity *b);

#endif
