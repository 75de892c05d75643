/* Times and lengths of time as users write them. */
#ifndef SPUR_QUERY_TIME_SPEC_H
#define SPUR_QUERY_TIME_SPEC_H

#include <time.h>

#include "base/compiler.h"
#include "spur/spur.h"

enum time_kind {
    TIME_SPEC_NONE,
    TIME_SPEC_FROM_ORIGIN, /* 1700000000.5, or a date with a zone */
    TIME_SPEC_FROM_START,  /* +1.5s */
    TIME_SPEC_DATE,        /* 2023-11-14 22:13:20.5 */
    TIME_SPEC_OF_DAY,      /* 22:13:20.5, on the day of the trace's start */
};

struct time_spec {
    enum time_kind kind;
    int128_t ns; /* the whole, or the fraction of a second that goes with `parts` */
    struct tm parts;
};

/* For the end of a message. */
#define TIME_SPEC_FORMS                                                                         \
    "write hh:mm[:ss[.f]], YYYY-MM-DD [hh:mm[:ss[.f]]], ISO 8601, seconds from the origin, or " \
    "+1.5s from the start"

bool time_spec_parse(const char *text, struct time_spec *spec);

static inline bool time_spec_needs_start(const struct time_spec *spec)
{
    return spec->kind == TIME_SPEC_FROM_START || spec->kind == TIME_SPEC_OF_DAY;
}

/* The result is held within the times that exist. A start of SPUR_NO_TIME counts as 0. */
int64_t time_spec_resolve(const struct time_spec *spec, int64_t start_ns, bool in_utc);

/* Keeps what it was resolved to, once the start is known: a follower's later rounds do not see it.
 */
static inline void time_spec_fix(struct time_spec *spec, int64_t start_ns, int64_t time_ns)
{
    if (spec->kind && start_ns != SPUR_NO_TIME)
        *spec = (struct time_spec){.kind = TIME_SPEC_FROM_ORIGIN, .ns = time_ns};
}

/* A signed number with a unit: ns, us, ms, s, min or h. With none it is seconds. */
bool duration_parse(const char *text, int64_t *duration_ns);

#endif
