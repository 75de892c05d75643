/* The two forms of what spur info prints. */
#ifndef SPUR_CLI_INFO_REPORT_H
#define SPUR_CLI_INFO_REPORT_H

#include "cli/reading.h"
#include "query/tally.h"

/* The events that the options select. */
struct selected {
    struct tally tally;
    struct time_range times;
};

enum wholeness {
    SEEMS_WHOLE,
    NOT_WHOLE,
    NOT_CHECKED, /* nothing is known to be missing, but checksums were not compared */
};

/* As ranking_choose. Each list goes by the column if it has it. */
void info_choose_column(struct ranking *ranking);

/* Selected is NULL where no option selects. */
void info_as_text(const struct reading *reading, const struct selected *selected,
                  enum wholeness wholeness, struct buffer *out);
void info_as_json(const struct reading *reading, const struct selected *selected,
                  enum wholeness wholeness, struct buffer *out);

#endif
