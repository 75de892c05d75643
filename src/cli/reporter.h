/* Tells the user of notices, sums up their repeats, and remembers whether any was an error. */
#ifndef SPUR_CLI_REPORTER_H
#define SPUR_CLI_REPORTER_H

#include "base/table.h"
#include "model/printer.h"

/* Set times and zero the rest. */
struct reporter {
    const struct print_options *times; /* how losses show theirs */
    struct table *said;                /* or NULL. Lines in it are not printed again */
    bool color;
    bool refuses_breaches; /* of a format, so that they are errors */
    bool lacked_memory;    /* so events may be missing that the input has whole */
    bool keeps_lists;      /* as well as printing */
    bool lists_go_on;      /* from an earlier reading, so they have what was said */
    struct buffer errors;  /* JSON strings, with commas between */
    struct buffer warnings;
    struct notices *drained; /* or NULL; it gets a copy of each notice that is drained */
    uint64_t error_count;
    uint64_t breach_count; /* among the errors */
    uint64_t warning_count;
    VECTOR(struct topic_count) topics;
};

void reporter_add(struct reporter *reporter, const struct notice *notice);

/* Reports the notices and empties the list. */
void reporter_drain(struct reporter *reporter, struct notices *notices);

void reporter_add_error(struct reporter *reporter, const struct spur_error *error);

/* Says how many repeats were held back. */
void reporter_sum_up(struct reporter *reporter);

/* Appends the JSON members "errors" and "warnings". */
void reporter_put_lists(const struct reporter *reporter, struct buffer *out);

/* Makes it ready for another reading, and frees it unless the lists are to go on. */
void reporter_reset(struct reporter *reporter, bool lists_go_on);

#endif
