/* The two forms of what spur info prints. */
#ifndef SPUR_CLI_INFO_REPORT_H
#define SPUR_CLI_INFO_REPORT_H

#include "cli/reading.h"

void info_as_text(const struct reading *reading, struct buffer *out);
void info_as_json(const struct reading *reading, struct buffer *out);

#endif
