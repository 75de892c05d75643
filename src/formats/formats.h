/* The one table of formats. */
#ifndef SPUR_FORMATS_FORMATS_H
#define SPUR_FORMATS_FORMATS_H

#include "model/printer.h"

struct format {
    const char *name;
    const struct source_format *source; /* NULL if it cannot be read */
    printer_opener *open_printer;       /* NULL if it cannot be printed */
};

/* Ends with a zeroed row. */
extern const struct format formats[];

#endif
