/* A timeline in the Trace Event Format, which is JSON. docs/exports.md describes it. */
#ifndef SPUR_FORMATS_CHROME_CHROME_H
#define SPUR_FORMATS_CHROME_CHROME_H

#include "model/exporter.h"

extern const struct export_format chrome_export;

#endif
