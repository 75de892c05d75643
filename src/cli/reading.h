/* What every reading command shares: its inputs, the options that select events, and its ending. */
#ifndef SPUR_CLI_READING_H
#define SPUR_CLI_READING_H

#include "cli/arguments.h"
#include "cli/ranking.h"
#include "cli/reporter.h"
#include "formats/formats.h"
#include "query/selection.h"
#include "query/spans/roles.h"
#include "query/state/rules.h"
#include "query/tally.h"
#include "query/time_spec.h"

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
    VECTOR(const char *) patterns;
    VECTOR(struct shift) shifts;
    const char *metadata_path;
    const char *key_path;
    const struct format *format;
    struct time_spec begin, end;
    bool has_timerange;
    bool intersects;
    bool has_limit;
    uint64_t limit;
    uint64_t threads;
    int64_t offset_s, offset_ns;
    bool clocks_agree;
    bool fixes_clocks;
    bool is_strict;
    bool keeps_damaged;
    struct print_options print;
    const struct expression *where;
    VECTOR(struct expression *) expressions; /* all that were parsed */
    struct span_rules span_rules;
    struct pair_rule early_keys; /* those that come before any --pair are for all */
    bool folds;
    struct state_rules rules;
    bool has_own_rules; /* from options, in place of the built-in ones */
    bool has_gathered_rules;
    struct ranking ranking;
    struct shard shard;
    bool follows;
    struct arena arena;

    /* For the command to set before opening. */
    enum implied_spans implied_spans;
    bool shows_progress;
    bool pairs_itself;   /* the selection gets a folding that has not paired yet */
    bool only_opens;     /* the selection gets only its bounds: of time, number and shard */
    bool shows_arrivals; /* as they come, even without --follow */

    struct input_request request;
    struct inputs inputs;
    struct selection selection;
    struct notices notices;
    struct reporter reporter;
    const char *preface; /* for reading_write to put first, or NULL */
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

/* For open inputs. It leaves *time_ns as it is if no time was given. False without memory. */
bool reading_resolve_time(struct reading *reading, struct time_spec *spec, int64_t *time_ns);
/* The same for the times in expressions. Selecting does it for the reading's own. */
bool reading_resolve_expressions(struct reading *reading, struct expression *const *expressions,
                                 size_t count);

/* For open inputs: adds their rules of state and the built-in ones, the first time it is called. */
bool reading_gather_rules(struct reading *reading, struct spur_error *error);

/* Whether any expression has a state(...). Selecting gives those their values. */
bool reading_looks_up(const struct reading *reading);
bool reading_fill_lookups(struct reading *reading, struct spur_error *error);

/* Opens the inputs, sets up the selection, and reports. False if there is nothing to read. */
bool reading_open(struct reading *reading, bool merges);

/* The same in steps, around inputs_open. The first starts URLs, and may wait for their end. */
bool reading_await_inputs(struct reading *reading, bool waits, struct spur_error *error);
bool reading_select(struct reading *reading, bool merges);

/* Closes the inputs and forgets what was reported, so that they can be opened again. */
void reading_close(struct reading *reading);

/* Whether the options ask for spans. */
bool reading_folds(const struct reading *reading);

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
