/* Two sides of one or more runs each, compared by the names of their spans or by other groups. */
#ifndef SPUR_QUERY_DIFF_DIFF_H
#define SPUR_QUERY_DIFF_DIFF_H

#include "query/stats/significance.h"
#include "query/stats/stats.h"
#include "query/why/contrast.h"

/* They are a contrast's two. */
#define BASE USUAL
#define NEW ODD

/* In the order in which they are shown. */
enum diff_verdict {
    VERDICT_SLOWER,
    VERDICT_FASTER,
    VERDICT_GONE,
    VERDICT_NEW,
    VERDICT_UNSURE,
    VERDICT_SAME,
    VERDICTS,
};

enum diff_figure {
    FIGURE_COUNT,
    FIGURE_TOTAL,
    FIGURE_MIN,
    FIGURE_MEAN,
    FIGURE_P50,
    FIGURE_P90,
    FIGURE_P99,
    FIGURE_P999,
    FIGURE_MAX,
    FIGURES,
};

extern const char *const verdict_names[VERDICTS];
extern const char *const figure_names[FIGURES];

struct diff_side {
    struct distribution values;  /* of all its runs */
    VECTOR(struct summary) runs; /* those that have any */
    uint64_t open_count;         /* of begins that have no end */
    uint64_t valueless_count;    /* of events in which the measure is no number */
    struct summary summary;
    struct sample sample;    /* evenly spread over the values */
    double figures[FIGURES]; /* the count and the total are for one run */
};

struct diff_row {
    const char *name;
    const char *json; /* of a group's keys, which may be written alike in its name; or NULL */
    struct diff_side sides[2];
    struct contrast of_all, of_middle; /* the second has the half of the spans around the median */
    enum diff_verdict verdict;
    enum diff_figure figure; /* that the verdict goes by */
    double chance;
    unsigned odd_figures; /* a bit for each that has passed a test */
    bool has_odd_tail;    /* though perhaps not odd enough for a verdict */
};

struct diff_stack {
    const char *text;
    uint64_t self_ns[2]; /* of all runs */
};

/* Zero it first. It outlasts the inputs. */
struct diff {
    size_t run_counts[2];
    VECTOR(struct diff_row *) rows;
    VECTOR(struct diff_stack *) stacks;
    struct table rows_by_name, stacks_by_text;
};

struct diff_request {
    const struct selection *selection;
    unsigned threads;
    /* With a measure, groups are compared, and the selection must have paired. Without, it must
     * not. */
    const struct expression *measure;
    const struct expression *const *keys;
    size_t key_count;
    bool wants_stacks; /* and then no children or waits */
};

/* Notices are as from tally_events(). */
bool diff_add_run(struct diff *diff, enum side_of_contrast side, const struct diff_request *request,
                  struct tally *tally, struct notices *notices, struct spur_error *error);

/* Gives the verdicts, and puts the rows in their order. False without memory. */
bool diff_judge(struct diff *diff);

/* A few long spans could outweigh what has moved the median. */
static inline const struct contrast *diff_contrast(const struct diff_row *row)
{
    return row->figure == FIGURE_P50 ? &row->of_middle : &row->of_all;
}

/* As a share of the base. Both sides must have values. */
double diff_change(const struct diff_row *row, enum diff_figure figure);

/* Whether the values are enough to show a change of that figure, and show none. */
bool diff_is_noise(const struct diff_row *row, enum diff_figure figure);

void diff_free(struct diff *diff);

#endif
