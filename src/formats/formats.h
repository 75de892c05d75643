/* The one table of formats. */
#ifndef SPUR_FORMATS_FORMATS_H
#define SPUR_FORMATS_FORMATS_H

#include "model/exporter.h"
#include "model/writer.h"

/* Which pairs of events become one with a duration, unasked, for a format that has durations. */
enum implied_spans {
    IMPLIES_NO_SPANS,
    IMPLIES_RECORDS,
    IMPLIES_CALLS, /* also functions and system calls, at the cost of their exits' fields */
};

/* The source, sink, printer and exporter may each be NULL. Rows that share a source follow each
 * other. */
struct format {
    const char *name;
    const char *extension; /* that asks for it in an output's name, or NULL; spaces part several */
    const struct source_format *source;
    const struct sink_format *sink;
    printer_opener *open_printer;
    const struct export_format *exporter;
    enum implied_spans spans;
};

enum {
    MOST_FORMATS = 24
};

/* Ends with a zeroed row. */
extern const struct format formats[];

/* These return NULL if there is none. */
const struct format *format_named(const char *name);
const struct format *format_for_path(const char *path);

enum format_use {
    FORMAT_READ = 1,
    FORMAT_STORE = 2,
    FORMAT_PRINT = 4,
};

static inline unsigned format_uses(const struct format *format)
{
    return (format->source ? FORMAT_READ : 0) | (format->sink ? FORMAT_STORE : 0) |
           (format->open_printer ? FORMAT_PRINT : 0) |
           (!format->exporter              ? 0
            : format->exporter->is_for_cat ? FORMAT_PRINT
                                           : FORMAT_STORE);
}

static inline bool format_is_first_of_its_source(const struct format *format)
{
    return format->source && (format == formats || format[-1].source != format->source);
}

#endif
