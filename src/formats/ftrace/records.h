/* Turns the records of a trace.dat into drafts. */
#ifndef SPUR_FORMATS_FTRACE_RECORDS_H
#define SPUR_FORMATS_FTRACE_RECORDS_H

#include "formats/ftrace/dat_file.h"

/* Zero it first. */
struct records {
    struct dat_file *file;
    struct table kinds;    /* by number */
    struct table messages; /* trace_printk()'s formats, by address */
    struct table names;    /* of threads */
    struct buffer text;
};

bool records_init(struct records *records, struct dat_file *file);
void records_free(struct records *records);

enum record_outcome {
    RECORD_DRAFTED,
    RECORD_UNKNOWN, /* the file has no format for it, or it does not fit that */
    RECORD_FAILED,
};

/* Fills in the name, the thread, the fields and the message. */
enum record_outcome records_draft(struct records *records, const char *record, size_t size);

#endif
