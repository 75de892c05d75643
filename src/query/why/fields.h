/* The values of fields that set slow spans apart from the rest of their name. */
#ifndef SPUR_QUERY_WHY_FIELDS_H
#define SPUR_QUERY_WHY_FIELDS_H

#include "query/spans/revisit.h"

struct field_finding {
    const char *name;
    /* Either many of the slow ones have this value, */
    const char *value; /* or NULL */
    size_t slow_count, rest_count;
    /* or their numbers are much larger or smaller. */
    double slow_median, rest_median;
    double chance; /* of such a difference, if the field had nothing to do with speed */
};

struct field_case {
    struct span span;
    bool is_slow;
    struct field_value *values; /* for this file */
    size_t value_count;
};

/* Zero it, and add the cases. */
struct field_study {
    VECTOR(struct field_case) cases;
};

typedef VECTOR(struct field_finding) field_findings;

/* These fail without memory. The first takes a revisitor with no function. */
bool field_study_read(struct field_study *study, struct revisitor revisitor);

/* The surest come first. Their texts last as long as the study. */
bool field_study_find(struct field_study *study, uint32_t name, field_findings *findings);

void field_study_free(struct field_study *study);

#endif
