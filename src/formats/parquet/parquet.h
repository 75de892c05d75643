/* A directory with a Parquet table for each event name. docs/exports.md describes it. */
#ifndef SPUR_FORMATS_PARQUET_PARQUET_H
#define SPUR_FORMATS_PARQUET_PARQUET_H

#include "model/exporter.h"

extern const struct export_format parquet_export;

#endif
