/* The event model as one table of text. docs/exports.md describes it. */
#ifndef SPUR_FORMATS_CSV_CSV_H
#define SPUR_FORMATS_CSV_CSV_H

#include "model/exporter.h"

extern const struct export_format csv_export;

#endif
