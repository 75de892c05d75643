/* Why the slowest of the selected spans were slow. */
#ifndef SPUR_QUERY_WHY_WHY_H
#define SPUR_QUERY_WHY_WHY_H

#include "query/spans/profile.h"
#include "query/why/contrast.h"
#include "query/why/fields.h"
#include "query/why/inquiry.h"
#include "query/why/sampler.h"

struct why_request {
    const struct selection *selection; /* with a folding that has not paired yet */
    unsigned threads;
    size_t count;
    struct printer *printer;
    int64_t at_ns; /* unless it is SPUR_NO_TIME, the spans that begin then stand for the slowest */
};

/* The explained spans of one name, against the others. */
struct why_name {
    uint32_t number;
    const char *text;
    uint64_t count;
    uint64_t median_ns;
    uint64_t longest_typical_ns, shortest_typical_ns;
    struct account typical;        /* the middle half, by duration */
    size_t typical_count;          /* 0 if the others are too few */
    struct contrast contrast;      /* those, and the ones that are explained */
    size_t slow_count, rest_count; /* whose fields were compared */
    field_findings findings;
};

/* Zero it first. */
struct why {
    struct profile profile;
    struct sampler sampler;
    struct slowest slowest; /* the first inquiries are into these, in order */
    bool has_only_waits;    /* nothing was asked for, and all names are to be passed over */
    struct account *accounts;
    struct why_name *names;
    size_t name_count;
    struct inquiries inquiries;
    struct field_study study;
};

/* Notices are as from profile_gather(). Free the result even if this fails. */
bool why_gather(const struct why_request *request, struct why *why, struct notices *notices,
                struct spur_error *error);

/*
 * Whether spans of that name count only if they are asked for, or are all that there is: system
 * calls, and waits in the C library. A thread that has nothing to do spends as long as it likes in
 * those.
 */
bool why_passes_over(struct folding *folding, uint32_t name);

/* As profile_gather(), but it may leave out the names that are passed over. */
bool why_profile(struct profile_request request, struct profile *profile, struct notices *notices,
                 struct spur_error *error);

/* Takes one of the spans that are explained. */
const struct why_name *why_name_of(const struct why *why, const struct inquiry *inquiry);

void why_free(struct why *why);

#endif
