/* Numbers in reports, for people and as JSON. */
#ifndef SPUR_CLI_FIGURES_H
#define SPUR_CLI_FIGURES_H

#include "base/digits.h"
#include "cli/columns.h"
#include "model/printer.h"
#include "query/stats/distribution.h"
#include "query/tally.h"

/* Returned by value, so that figure_...().text lasts to the end of the statement. */
struct figure {
    char text[2 * NUMBER_ROOM];
};

struct figure figure_integer(int128_t number);

/* To about four digits: 12.34, 1234 or 1.234e+20. Whole numbers are not rounded. */
struct figure figure_number(double number);

/* To four digits, with a unit from ns to s. */
struct figure figure_duration(double duration_ns);

/* With every digit: 7.042712 ms. */
struct figure figure_exact_duration(uint64_t duration_ns);

struct figure figure_time(int64_t time_ns, const struct print_options *options);

/* It is 0% or 100% only if that is exact. */
struct figure figure_share(double part, double whole);

/* A bar of a height for each count. A count of 0 is a space, and any other is not. */
void put_sparkline(struct buffer *out, const uint64_t *counts, size_t count);

/* A bar as long as the share of the width. */
void put_bar(struct buffer *out, uint64_t count, uint64_t highest, unsigned width);

/* The seven cells from "min" to "max". Estimates start with a tilde. */
void columns_add_summary_titles(struct columns *columns);
void columns_add_summary(struct columns *columns, const struct summary *summary, bool of_durations);

/* A missing one is null. */
void json_add_number(struct buffer *out, const char *key, struct filter_value number);

/* The JSON members from "min" to "max", and "exact". */
void put_json_summary(struct buffer *out, const struct summary *summary);

/* A line that says how far off an estimate may be. */
void put_estimate_note(struct buffer *out);

/* A line that says how many records are in no span. */
void put_pairing(struct buffer *out, const struct pairing_counts *counts);

/* A line that says what the answer is missing, if it is missing anything. */
void put_losses(struct buffer *out, const struct tally *tally);

#endif
