/* What every reading command shares: its inputs, the options that select events, and its ending. */
#ifndef SPUR_CLI_READING_H
#define SPUR_CLI_READING_H

#include "cli/arguments.h"
#include "cli/ranking.h"
#include "cli/reporter.h"
#include "query/query.h"
#include "query/tally.h"

/* A command's own options are numbered from here. */
enum {
    OPTION_FOLLOW = 99,
    FIRST_COMMAND_OPTION = 100
};

extern const struct option selection_options[];
extern const struct option clock_options[];

struct shift {
    const char *text; /* INPUT=TIME */
    size_t path_size;
    int64_t ns;
};

/* Zero it first. */
struct reading {
    VECTOR(const char *) paths;
    VECTOR(struct shift) shifts;
    const char *metadata_path;
    const char *key_path;
    const struct format *format;
    struct query query;
    bool has_timerange;
    uint64_t threads;
    int64_t offset_s, offset_ns;
    bool clocks_agree;
    bool fixes_clocks;
    bool keeps_damaged;
    struct print_options print;
    struct ranking ranking;
    bool follows;
    struct arena arena;

    /* For the command to set before opening. */
    enum query_step last_step;
    bool only_reads_events; /* and has no use for the streams' counts */
    bool shows_progress;
    bool shows_arrivals; /* as they come, even without --follow */

    struct input_request request;
    struct inputs inputs;
    struct selection selection;
    struct notices notices;
    struct reporter reporter;
    /* For a command that builds each answer of --follow on the one before. */
    bool
        resumes; /* the selection has only the new events. The command sets it for the next round */
    const struct stream_window *news; /* of the round: see struct rounds */
    bool has_given_up;                /* on this answer, for one that is made afresh */
    struct notices standing_gaps;     /* in place of the inputs', which each round meets again */
    const char *preface;              /* for reading_write to put first, or NULL */
    bool has_checked_names;
    bool has_checked_files;
};

/* Returns the id of the command's next own option, or ARGUMENTS_END. It takes in all others. */
int reading_next_option(struct reading *reading, struct arguments *arguments);

/* The format that the latest option names, if it is among its choices; else a usage error. */
const struct format *arguments_format(const struct arguments *arguments);

/* The latest option's value as an expression, which the reading owns; else a usage error. */
const struct expression *reading_parse_expression(struct reading *reading,
                                                  const struct arguments *arguments);

/* Parses a time that the latest option gives; else a usage error. */
void arguments_time(const struct arguments *arguments, const char *text, struct time_spec *spec);

/* As query_gather_rules(), and reports. */
bool reading_gather_rules(struct reading *reading, struct spur_error *error);

/* Opens the inputs, sets up the selection, and reports. False if there is nothing to read. */
bool reading_open(struct reading *reading, bool merges);

/* The same in steps, around inputs_open. The first starts URLs, and may wait for their end. */
bool reading_await_inputs(struct reading *reading, bool waits, struct spur_error *error);
bool reading_select(struct reading *reading, bool merges);

/* Closes the inputs and forgets what was reported, so that they can be opened again. */
void reading_close(struct reading *reading);

/* Writes all of a buffer to standard output, frees it, and reports a failure. False if no more can
 * follow. */
bool reading_write(struct reading *reading, struct buffer *text);

/* These say nothing where the cause is that a signal stopped the work. */
void reading_fail(struct reading *reading, const struct spur_error *error);
void reading_out_of_memory(struct reading *reading);

/* Gives the last warnings, once the events have been read. */
void reading_sum_up(struct reading *reading);

/* The same, and adds to the tally the faults that it did not meet itself, such as those of opening.
 */
void reading_close_tally(struct reading *reading, struct tally *tally);

/* Frees everything and returns the exit status. */
int reading_finish(struct reading *reading);

#endif
