/* Clocks, and exact conversion of their ticks to nanoseconds. */
#ifndef SPUR_MODEL_CLOCK_H
#define SPUR_MODEL_CLOCK_H

#include "base/compiler.h"
#include "base/json_writer.h"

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
    const char *attributes; /* see formats/ctf/schema.h; or NULL */
};

/* Rounds down. The result may lie outside int64_t. */
int128_t clock_to_ns(const struct clock *clock, uint64_t ticks);

/* The same, held within the times that exist. */
int64_t clock_to_ns_clamped(const struct clock *clock, uint64_t ticks);

/* The same exact conversion without 128-bit division, by measuring from a recent reading. */
struct clock_scale {
    const struct clock *clock;
    /* The ticks whose times fit int64_t and are not SPUR_NO_TIME. If none, lowest > highest. */
    uint64_t lowest_ticks;
    uint64_t highest_ticks;
    uint64_t numerator; /* nanoseconds a tick, as a reduced fraction */
    uint64_t denominator;
    uint64_t reach_ticks; /* how far past the base 64 bits are enough */
    uint64_t base_ticks;
    uint64_t base_ns;
    uint64_t base_remainder;
};

void clock_scale_init(struct clock_scale *scale, const struct clock *clock);
void clock_scale_rebase(struct clock_scale *scale, uint64_t ticks);

static inline int64_t clock_scale_to_ns(struct clock_scale *scale, uint64_t ticks)
{
    if (UNLIKELY(ticks < scale->base_ticks || ticks - scale->base_ticks > scale->reach_ticks))
        clock_scale_rebase(scale, ticks);
    uint64_t scaled = (ticks - scale->base_ticks) * scale->numerator + scale->base_remainder;
    return (int64_t)(scale->base_ns + scaled / scale->denominator);
}

/* Whether the two are known to count from the same instant. */
bool clocks_comparable(const struct clock *a, const struct clock *b);

/* The same, or the user has moved one against the other. */
static inline bool clocks_are_lined_up(const struct clock *a, const struct clock *b)
{
    return clocks_comparable(a, b) || a->shift_ns != b->shift_ns;
}

/* Orders by each part in turn, bytewise; one that is present comes before one that is not. */
int identity_compare(const struct identity *a, const struct identity *b);

/* As json_add_integer, but SPUR_NO_TIME is null. */
void json_add_time(struct buffer *out, const char *key, int64_t time_ns);

#endif
