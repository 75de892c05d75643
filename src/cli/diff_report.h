/* The answer of spur diff, in each of its forms. */
#ifndef SPUR_CLI_DIFF_REPORT_H
#define SPUR_CLI_DIFF_REPORT_H

#include "cli/ranking.h"
#include "query/diff/gate.h"

struct diff_report {
    struct diff diff;
    bool of_durations;
    VECTOR(struct gate_rule) rules;
    struct ranking ranking;
    size_t shown;
    struct tally tally;             /* of all runs */
    struct buffer errors, warnings; /* as a reporter keeps them */
    VECTOR(const char *) incomplete_paths;

    /* What the rules have found. */
    VECTOR(struct gate_note {
        bool fails;
        char *text;
    })
    notes;
    bool has_failed;
};

/* Fills in the notes. False without memory. */
bool diff_report_apply_rules(struct diff_report *report);

void diff_report_put_text(struct buffer *out, const struct diff_report *report, bool as_markdown);
void diff_report_put_json(struct buffer *out, const struct diff_report *report);
void diff_report_put_folded(struct buffer *out, const struct diff_report *report);

void diff_report_free(struct diff_report *report);

#endif
