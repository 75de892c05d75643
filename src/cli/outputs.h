/* What the commands that write events share. */
#ifndef SPUR_CLI_OUTPUTS_H
#define SPUR_CLI_OUTPUTS_H

#include "cli/reading.h"

enum color_choice {
    COLOR_AUTO,
    COLOR_NEVER,
    COLOR_ALWAYS,
};

struct output_choice {
    const struct format *format;
    const char *path; /* NULL for standard output */
    bool force;
    enum color_choice color;
    bool iso_times;
    struct seal_options seal;
};

/* Of --time-format, in the order of iso_times. */
extern const char *const time_format_choices[];

/* Sets the defaults for printing. */
void outputs_prepare(struct reading *reading);

/* Opens the inputs, prints or stores their events, and returns the exit status. */
int outputs_write(struct reading *reading, const struct output_choice *choice);

#endif
