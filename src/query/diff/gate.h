/* The rules of spur diff --fail. */
#ifndef SPUR_QUERY_DIFF_GATE_H
#define SPUR_QUERY_DIFF_GATE_H

#include "query/diff/diff.h"

struct gate_rule {
    const char *text;
    const char *glob; /* of names; or NULL */
    enum diff_figure figure;
    bool is_upper_limit;
    enum {
        LIMIT_OF_VALUE,
        LIMIT_OF_DIFFERENCE,
        LIMIT_OF_CHANGE, /* as a share of the base */
    } kind;
    double limit;
};

enum gate_outcome {
    GATE_KEPT,
    GATE_NOT_APPLIED,
    GATE_NOISE, /* it is past the limit, but only by chance */
    GATE_NO_BASE,
    /* These fail. */
    GATE_BROKEN,
    GATE_GONE,
};

/* With of_durations a limit needs a unit. Fails with SPUR_EUSAGE. */
bool gate_rule_parse(struct gate_rule *rule, const char *text, bool of_durations,
                     struct arena *arena, struct spur_error *error);

enum gate_outcome gate_rule_apply(const struct gate_rule *rule, const struct diff_row *row);

#endif
