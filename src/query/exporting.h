/* Runs an exporter over the selected events. */
#ifndef SPUR_QUERY_EXPORTING_H
#define SPUR_QUERY_EXPORTING_H

#include "query/printing.h"

/* As print_events, with the format in place of the job's printer. `name` is the output's. */
bool export_events(const struct print_job *job, const struct export_format *format,
                   bool asks_for_spans, const char *name, const char *directory,
                   struct spur_error *error);

/* A thread cannot move once it is shown. Giving events their threads finds all the processes. */
bool export_find_processes(const struct selection *selection, unsigned threads,
                           struct spur_error *error);

/* Shows the exporter all events. The notices are left to the pass that prints. */
bool export_survey(const struct selection *selection, unsigned threads, struct exporter *exporter,
                   struct spur_error *error);

#endif
