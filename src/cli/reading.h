/* What every reading command shares: its inputs, the options that select events, and its ending. */
#ifndef SPUR_CLI_READING_H
#define SPUR_CLI_READING_H

#include "cli/arguments.h"
#include "cli/reporter.h"
#include "formats/formats.h"
#include "query/selection.h"
#include "query/time_spec.h"

/* A command's own options are numbered from here. */
enum {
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
    struct print_options print;

    struct input_request request;
    struct inputs inputs;
    struct selection selection;
    struct notices notices;
    struct reporter reporter;
};

/* Returns the id of the command's next own option, or ARGUMENTS_END. It takes in all others. */
int reading_next_option(struct reading *reading, struct arguments *arguments);

/* The format that the latest option names, if it has one of the uses; else a usage error. */
const struct format *arguments_format(const struct arguments *arguments, unsigned uses);

/* Opens the inputs, sets up the selection, and reports. False if there is nothing to read. */
bool reading_open(struct reading *reading, bool merges);

/* Writes all of a buffer to standard output, frees it, and reports a failure. */
void reading_write(struct reading *reading, struct buffer *text);

void reading_out_of_memory(struct reading *reading);

/* Frees everything and returns the exit status. */
int reading_finish(struct reading *reading);

#endif
