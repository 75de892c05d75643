/* The Trace Event Format. docs/exports.md says what is written, and docs/inputs.md what is read. */
#ifndef SPUR_FORMATS_CHROME_CHROME_H
#define SPUR_FORMATS_CHROME_CHROME_H

#include "model/exporter.h"

/* Of the first event of Spur's own files, and the key of the time that theirs count from. */
#define CHROME_OWN_CATEGORY "spur"
#define CHROME_ORIGIN_KEY "origin_ns"

extern const struct export_format chrome_export;
extern const struct source_format chrome_source;

#endif
