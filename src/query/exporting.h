/* Runs an exporter over the selected events. */
#ifndef SPUR_QUERY_EXPORTING_H
#define SPUR_QUERY_EXPORTING_H

#include "query/printing.h"

/* As print_events, with the format in place of the job's printer. `name` is the output's. */
bool export_events(const struct print_job *job, const struct export_format *format,
                   bool asks_for_spans, const char *name, const char *directory,
                   struct spur_error *error);

#endif
